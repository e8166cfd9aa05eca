"""Cordon's own panel. What it shows is read from tmux, and what it did from the server's log."""
import json
import time

import pytest

from harness.approvals import guarded, pending, sent
from harness.loopback import add_model
from harness.provider import CHAT, Provider, Say
from harness.site import NOBODY, wait_until
from harness.terminal import CALL, Pty, Tmux, use_terminal
from harness.workspace import project_kept
from system.mcp.test_offers_are_sinks import serve

TITLE = "The agent cannot see this"


def open_panel(tmux, shows=TITLE):
    tmux("send-keys", "C-]")
    return tmux.expect(shows)


def test_a_call_is_approved_and_another_denied_and_the_agent_sees_no_key(any_site):
    site = any_site
    guarded(site, "send", approval="never", ceiling="public", above_ceiling="ask")
    use_terminal(site, CALL + r"""
    print("\nwork so far")
    answers = [b"approval_denied" in call("send", text=text) for text in ("one \x1b[2J\u202e", "two")]
    print("denied", answers, "then typed", repr(input("line? ")))
    """).save()
    with Tmux(site, site.folder) as tmux:
        tmux.enter("cordon run cordon.toml")
        tmux.expect("Press Ctrl-]")
        assert "work so far" not in open_panel(tmux, "to send: above the ceiling: the run holds confidential")
        tmux("send-keys", "y", "Enter")
        assert "y: approve" in tmux.expect(r'"text": "one \u001b[2J\u202e"') and sent(site) == []
        tmux("send-keys", "y", "Enter")
        wait_until(lambda: sent(site))
        tmux.expect(f"> call {pending(site)[0]['call']} to send")
        tmux("send-keys", "Enter")
        tmux.expect('"text": "two"')
        tmux("send-keys", "n")
        tmux.expect("send: approval_denied")
        tmux("send-keys", "Escape")
        assert "work so far" in tmux.expect("line?")
        tmux.enter("mine")
        tmux.expect("denied [False, True] then typed 'mine'")
        tmux.expect("completed")
    assert sent(site) == [{"text": "one \x1b[2J\u202e"}]


def test_the_agent_can_neither_draw_in_it_nor_answer_for_the_operator(site):
    guarded(site, "send")
    use_terminal(site, CALL + f"""
    import threading
    threading.Thread(target=call, args=["send"]).start()
    while True:
        out(b"{site.canary}")
        time.sleep(0.01)
    """)
    with Pty() as pty:
        run = pty.start(site)
        pty.expect(b"Press Ctrl-]")
        pty.type(b"\x1d")
        pty.expect(b"> call")
        pty.seen = b""
        pty.type(b"\r")
        pty.expect(b"y: approve")
        # What terminals answer to the questions that an agent may ask, in pieces. Then the operator's Enter.
        for piece in (b"\x1b[?2026;2$", b"y", b"\r", b"\x1b[0", b"n", b"\x1b]11;rgb:bb/bb/bb\x1b\\\x1b[?1;2c", b"\r"):
            pty.type(piece)
            time.sleep(0.03)
        assert len(pending(site)) == 1 and sent(site) == [] and site.canary.encode() not in pty.read()
        pty.type(b"\x1d\x1d")
        pty.expect(b"once more")
        pty.type(b"\x1b[93;5u")
        assert pty.finish(run).ending == "stopped"
    assert site.canary.encode() not in run.leftovers()


def test_a_long_request_is_approved_only_from_its_end(site):
    guarded(site, "send")
    use_terminal(site, CALL + "    call('send', text='漢字 ' * 3000, last='the catch')")
    with Pty() as pty:
        run = pty.start(site)
        pty.expect(b"Press Ctrl-]")
        pty.type(b"\x1d")
        pty.expect(b"> call")
        pty.type(b"\r")
        pty.expect(b"G: end")
        pty.type(b"y\r")
        assert len(pending(site)) == 1 and b"the catch" not in pty.read()
        pty.type(b"G")
        pty.expect(b"the catch")
        pty.type(b"y\rq")
        assert pty.finish(run).code == 0 and len(sent(site)) == 1
    assert [row["detail"] for row in run.audit("approval")][1] == "uid 0"


def test_it_explains_denials_and_names_what_the_filter_removed(site):
    site.tool("search", "echo", ceiling="public")
    with Provider() as provider:
        provider.script = [Say("hello")]
        add_model(site, provider, CHAT, "main")
        request = json.dumps({"model": "main", "messages": [], "novelty": 1}).encode()
        use_terminal(site, CALL + f"""
    call("search")
    urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", {request!r}).read()
    input("ready")
    """).save()
        with Tmux(site, site.folder) as tmux:
            tmux.enter("cordon run cordon.toml")
            tmux.expect("ready")
            shown = open_panel(tmux, "search: sink_ceiling")
    assert 'tools.search.ceiling, or tools.search.above_ceiling = "ask"' in shown
    assert "The run held confidential" in shown and 'model main: removed "novelty"' in shown


def test_it_names_the_table_of_a_resource(site):
    serve(site)
    site.config["resources"] = {"docs": {"server": "main", "allow": ["doc://*"], "ceiling": "public"}}
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "resources/read", "params": {"uri": "doc://a"}})
    use_terminal(site, CALL + f"""
    urllib.request.urlopen(urllib.request.Request(
        os.environ["CORDON_MCP_URL"], {request.encode()!r}, {{"Content-Type": "application/json"}})).read()
    input("ready")
    """).save()
    with Tmux(site, site.folder) as tmux:
        tmux.enter("cordon run cordon.toml")
        tmux.expect("ready")
        shown = open_panel(tmux, "docs: sink_ceiling")
    assert 'resources.docs.ceiling, or resources.docs.above_ceiling = "ask"' in shown


def test_a_tool_may_be_called_terminal_until_the_run_has_one(site):
    site.tool("terminal", "echo")
    site.config["terminal"] = {"ceiling": "confidential"}
    site.agent("result(reply=call('terminal', {'text': 'hello'}))")
    assert site.run().code == 0 and len(site.received()) == 1
    with Pty() as pty:
        run = pty.finish(pty.start(site, "shell", site.save()))
    assert run.code == 2 and "tools.terminal: a built-in sink has this alias too" in run.stderr + pty.seen.decode()


def test_it_is_withheld_from_a_terminal_that_the_run_has_outgrown(site):
    site.config["labels"] = {"input": "public", "response_ceiling": "confidential"}
    site.tool("echo", label="confidential")
    guarded(site, "send")
    use_terminal(site, CALL + f"    call('echo'); call('send', text='{site.canary}')")
    site.config["terminal"]["ceiling"] = "public"
    with Pty() as pty:
        run = pty.start(site)
        pty.expect(b"Press Ctrl-]")
        pty.type(b"\x1d")
        pty.expect(b"may not be shown the panel: sink_ceiling")
        pty.type(b"\r\x1d\x1d\x1d")
        pty.finish(run)
    assert site.canary.encode() not in pty.seen and sent(site) == [{}]


@pytest.mark.parametrize("ceiling", ["confidential", "public"])
def test_it_shows_a_handles_text_if_the_terminal_may_have_it(site, ceiling):
    site.config["labels"] = {"input": "public", "response_ceiling": "confidential"}
    site.tool("inbox", "echo", hide=[""], show_label="public")
    use_terminal(site, CALL + f"    call('inbox', text='{site.canary}'); input('ready')")
    site.config["terminal"]["ceiling"] = ceiling
    with Pty() as pty:
        run = pty.start(site)
        pty.expect(b"ready")
        pty.type(b"\x1d")
        pty.expect(b"> hidden_")
        pty.type(b"\r")
        pty.expect(site.canary.encode() if ceiling == "confidential" else b"may not be shown it: sink_ceiling")
        pty.type(b"\x1d" * 3)
        pty.finish(run)
    assert (site.canary.encode() in pty.seen) == (ceiling == "confidential")
    assert run.audit("end")[0]["labels"] == "public"


@pytest.mark.parametrize("way", ["rootless", "root-memory"])
def test_it_lists_the_changed_files(make_site, way):
    project = project_kept(make_site, way)
    project.write({"kept": "1", "gone": "1", "edited": "1"})
    project.commit()
    site = use_terminal(project.site)
    script = r"rm gone; echo 2 >edited; touch 'a b' $(printf 'x\033c'); echo ready; sleep 60"
    site.config["agent"]["command"] = ["sh", "-c", script]
    with Pty() as pty:
        run = pty.start(site)
        pty.expect(b"ready")
        pty.type(b"\x1d")
        pty.expect(b"Changed files: 4")
        pty.type(b"\x1d\x1d")
        pty.finish(run)
    assert all(name in pty.seen for name in (b"M a b", b"M edited", b"D gone", rb"M x\u001bc"))
    assert b"kept" not in pty.seen


def test_a_full_screen_program_gets_its_picture_and_its_modes_back(make_site):
    site = use_terminal(make_site(NOBODY), r"""
        signal.signal(signal.SIGWINCH, lambda *_: os.write(1, b"\x1b[Hpicture %d" % os.get_terminal_size().columns))
        out(b"\x1b[?1049h\x1b[?25l\x1b[?1003;1006;1h\x1b=\x1b[3;9r\x1b[Hpicture 120")
        time.sleep(60)
    """)
    site.save()
    modes = "alternate_on cursor_flag mouse_all_flag mouse_sgr_flag keypad_flag wrap_flag scroll_region_lower".split()
    with Tmux(site, site.folder) as tmux:
        tmux.enter("cordon run cordon.toml")
        tmux.expect("picture 120")
        before = [tmux.value(mode) for mode in modes]
        assert "picture" not in open_panel(tmux) and tmux.value("mouse_any_flag") == "0"
        tmux("send-keys", "q")
        assert TITLE not in tmux.expect("picture 120") and [tmux.value(mode) for mode in modes] == before
