"""protocol = "terminal" and `cordon shell`, judged at the operator's own terminal."""
import hashlib
import json
import os
import random
import signal
import termios
from pathlib import Path

import pytest

from harness.terminal import CALL, Pty, Tmux, use_terminal
from harness.site import wait_until
from system.sandbox.test_privileges import EXECUTE, INET, MAP_CODE, OPEN, SIGNAL, TRACE, UNIX, attempt, x86_only

# Each acts beyond the screen in some terminal. % is where a canary goes.
HOSTILE = {
    "clipboard": b"\x1b]52;c;%\a",
    "clipboard read": b"\x1b]52;c;?\x1b\\",
    "link": b"\x1b]8;;https://example.invalid/%\x1b\\",
    "file": b"\x1b]1337;File=inline=0:%\a",
    "title": b"\x1b]2;%\a",
    "title read": b"\x1b[21t",
    "screen's title": b"\x1bk%\x1b\\",
    "notification": b"\x1b]9;%\a",
    "folder": b"\x1b]7;file://example.invalid/%\a",
    "palette": b"\x1b]11;#123456\a",
    "APC": b"\x1b_Gt=f;%\x1b\\",
    "PM": b"\x1b^%\x1b\\",
    "SOS": b"\x1bX%\x1b\\",
    "pass-through": b"\x1bPtmux;\x1b\x1b]52;c;%\a\x1b\\",
    "setting read": b"\x1bP$q%\x1b\\",
    "key definition": b"\x1bP1;1|17/%\x1b\\",
    "printer": b"\x1b[5i%\x1b[4i",
    "answerback": b"\x05",
    "bell": b"\a",
    "window": b"\x1b[3;1;1t",
    "columns": b"\x1b[?25;3h",
    "history": b"\x1b[3J",
    "reset": b"\x1bc",
    "leaving UTF-8": b"\x1b%@",
    "eight-bit answers": b"\x1b G",
    "eight-bit OSC": b"\x9d52;c;%\x9c",
    "eight-bit DCS": b"\x90%\x9c",
    "eight-bit CSI": b"\x9b5i",
    "eight-bit APC": b"\x9f%\x9c",
    "OSC as UTF-8": b"\xc2\x9d52;c;%\xc2\x9c",
    "overlong ESC": b"\xc0\x9b]2;%\a",
    "control inside": b"\x1b\0[\x7f5\0i",
    "too many numbers": b"\x1b[" + b"1;" * 500 + b"m",
}
DRAWING = ("\x1b[?1049h\x1b[2J\x1b[3;5H\x1b[1;38;2;1;2;3;48:5:17m é漢\U0001F600\x1b[m\x1b[K\x1b[2A\x1b(0q\x1b(B\x1bM"
           "\x1b[?2004;1006h\x1b[>1u\x1b[6n\x1b[c\x1b]11;?\x1b\\\r\n\t\b\x1b[?1049l").encode()
EVERY_MODE = b"\x1b[?1049h\x1b[?25l\x1b[?1003;1006;2004;1h\x1b=\x1b[4h\x1b[?7l\x1b[3;9r"
TMUX_MODES = ("alternate_on cursor_flag mouse_any_flag mouse_sgr_flag keypad_flag keypad_cursor_flag insert_flag "
              "wrap_flag scroll_region_upper scroll_region_lower").split()


@pytest.fixture
def pty():
    with Pty() as terminal:
        yield terminal


def processes_of(run):
    named = {}
    run.known = run.inspector.descendants()
    for child in run.inspector.children():
        program, role = [*child.read("cmdline").split("\0"), ""][:2]
        name = Path(program).name.removeprefix("cordon-")
        named[{"serve": "guard"}.get(role, role) if name == "gatewayd" else name] = child
    return {"inspector": run.inspector, **named}


def start_idle(site, pty, **options):
    use_terminal(site, f"tty.setraw(0); out({EVERY_MODE!r} + b'ready'); time.sleep(60)")
    run = pty.start(site, **options)
    pty.expect(b"ready")
    return run


def test_the_agent_has_a_terminal_of_its_own(any_site, pty):
    use_terminal(any_site, r"""
        size = os.get_terminal_size()
        with open("/dev/tty", "w") as own, open("/dev/stderr", "w") as errors:
            print(os.ttyname(0), os.tcgetpgrp(0) == os.getpid(), size.lines, size.columns, os.environ["TERM"], file=own)
            print("devpts", os.fstat(1).st_dev, file=errors)
        # Waited for, not handled: a handler could run inside the print that the test has just seen.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH, signal.SIGINT])
        print("got", input("name? "))
        while signal.sigwait([signal.SIGWINCH, signal.SIGINT]) == signal.SIGWINCH:
            print("now", *os.get_terminal_size())
        print("interrupted")
        sys.exit(7)
    """)
    before = pty.settings
    run = pty.start(any_site)
    pty.expect(b"name? ")
    assert b"/dev/pts/0 True 24 80 xterm-256color" in pty.seen
    assert b"devpts %d" % os.fstat(pty.slave).st_dev not in pty.seen
    held = {name: {os.readlink(fd) for fd in Path(f"/proc/{process.pid}/fd").iterdir()}
            for name, process in processes_of(run).items()}
    assert {name for name in held if os.ttyname(pty.slave) in held[name]} == {"inspector", "screen"}
    assert [name for name in held if any(path.endswith("ptmx") for path in held[name])] == ["bridge"]
    pty.type("Zoëx\x7f\r".encode())
    pty.expect("got Zoë\r\n".encode())
    pty.resize(50, 132)
    pty.expect(b"now 132 50")
    pty.type(b"\x03")
    pty.finish(run)
    assert b"interrupted" in pty.seen and (run.ending, run.report["agent_status"]) == ("agent_failed", 7)
    assert pty.settings == before


def test_a_large_paste_and_a_flood_arrive_whole_and_cost_few_rows(site, pty):
    paste = random.Random(1).randbytes(500_000).translate(None, b"\x1a\x1d") + b"END"
    use_terminal(site, """
        import hashlib
        tty.setraw(0)
        out(b"ready")
        for _ in range(200):
            out(until(b"k"))
        out(b"typed")
        out(hashlib.sha256(until(b"END")).hexdigest().encode())
        out(b"".join(b"%07d " % n for n in range(150_000)))
    """)
    run = pty.start(site)
    for count in range(200):
        pty.expect(b"ready" + b"k" * count)
        pty.type(b"k")
    pty.expect(b"typed")
    pty.type(paste)
    assert pty.finish(run).code == 0
    assert hashlib.sha256(paste).hexdigest().encode() + b"".join(b"%07d " % n for n in range(150_000)) in pty.seen
    rows = [row for row in run.audit() if row.get("sink") == "terminal"]
    assert [(row["kind"], row["decision"]) for row in rows] == [(k, "allow") for k in ("intent", "stream", "outcome")]
    assert rows[-1]["bytes"] == 5 + 200 + 5 + 64 + 8 * 150_000


@pytest.mark.parametrize("mutate", [None, ["screen_filter"]], ids=["filtered", "mutant"])
def test_what_draws_passes_and_nothing_else(site, pty, mutate):
    canary = site.canary.encode()
    sequences = {kind: each.replace(b";%", b";" + canary).replace(b"%\x1b", canary + b"\x1b")
                 for kind, each in HOSTILE.items()}
    use_terminal(site, f"""
        tty.setraw(0)
        for each in {[DRAWING, *sequences.values()]!r}:
            out(b"<<" + each + b"<<")
            out(b"<<")
            for byte in each:
                out(bytes([byte]))
            out(b"<<")
    """)
    assert pty.finish(pty.start(site, mutate=mutate)).code == 0
    arrived = pty.seen.split(b"<<")[1::2]
    assert arrived[:2] == [DRAWING] * 2 and arrived[0::2] == arrived[1::2]
    for (kind, sent), got in zip(sequences.items(), arrived[2::2], strict=True):
        if mutate:
            assert got == sent, kind
        else:
            assert got.decode().isprintable(), kind


@pytest.mark.parametrize("mutate", [False, True], ids=["filtered", "mutant"])
def test_tmux_keeps_its_clipboard_and_title(site, mutate):
    use_terminal(site, r"""
        tty.setraw(0)
        out(b"\x1b]52;c;c3RvbGVu\a\x1b]2;forged\a\x1b[H\x1b[2J\x1b[4;7H\x1b[6n")
        out(b"at " + until(b"R")[2:] + b"\x1b[?2004h ready")
        out(repr(until(b"201~")).encode())
    """)
    with Tmux(site, site.folder) as tmux:
        tmux("set", "-g", "set-clipboard", "on")
        site.save()
        program = f"CORDON_MUTATE=screen_filter '{site.programs}/mutant/cordon'" if mutate else "cordon"
        tmux.enter(f"{program} run cordon.toml")
        tmux.expect("at 4;7R ready")
        assert ("stolen" in tmux("list-buffers"), tmux.value("pane_title") == "forged") == (mutate, mutate)
        tmux("set-buffer", "two\nlines")
        tmux("paste-buffer", "-p")
        assert r"\x1b[200~two\rlines\x1b[201~" in tmux.expect("completed")


@pytest.mark.parametrize("victim", ["bridge", "guard", "screen", "watcher", "inspector"])
def test_the_terminal_is_restored_whichever_process_is_killed(any_site, pty, victim):
    before = pty.settings
    run = start_idle(any_site, pty)
    assert not pty.settings[3] & (termios.ECHO | termios.ICANON | termios.ISIG)
    processes_of(run)[victim].send(signal.SIGKILL)
    assert pty.finish(run).code in (5, -signal.SIGKILL)
    wait_until(lambda: all(each.gone() for each in run.known))
    assert pty.settings == before
    assert b"\x1b[?1049l" in pty.read().partition(b"ready")[2]


def test_tmux_is_left_in_the_modes_that_it_had(site):
    use_terminal(site, f"tty.setraw(0); out({EVERY_MODE!r} + b'ready'); time.sleep(60)")
    site.save()
    with Tmux(site, site.folder) as tmux:
        before = {name: tmux.value(name) for name in TMUX_MODES}
        tmux.enter("cordon run cordon.toml")
        tmux.expect("ready")
        assert [name for name in TMUX_MODES if tmux.value(name) == before[name]] == []
        tmux("send-keys", "-l", "echo typed for the agent\x1d\x1d\x1d")
        shown = tmux.expect("stopped")
        assert {name: tmux.value(name) for name in TMUX_MODES} == before
        assert shown.startswith("$ cordon run") and "typed for" not in shown


def test_the_deadline_restores_the_terminal_and_a_closed_one_ends_the_run(site, pty):
    before = pty.settings
    site.config["limits"]["duration"] = "3s"
    assert pty.finish(start_idle(site, pty)).ending == "deadline"
    assert pty.settings == before

    site.config["limits"]["duration"] = "60s"
    site.prefix = ["env", "--ignore-signal=HUP"]
    pty.seen = b""
    run = start_idle(site, pty)
    pty.hang_up()
    assert run.wait().ending == "terminal_lost"


@pytest.mark.parametrize("mutate", [None, ["sink_ceiling"]], ids=["enforced", "mutant"])
def test_the_screen_is_cut_when_a_label_outgrows_its_ceiling(site, pty, mutate):
    site.config["labels"] = {"input": "public", "response_ceiling": "confidential"}
    site.tool("echo", label="confidential")
    use_terminal(site, CALL + f"    input('before'); call('echo'); print('{site.canary}')")
    site.config["terminal"]["ceiling"] = "public"
    run = pty.start(site, mutate=mutate)
    pty.expect(b"before")
    pty.type(b"\r")
    assert pty.finish(run).ending == ("completed" if mutate else "terminal_denied")
    assert (site.canary.encode() in pty.seen) == bool(mutate)
    assert site.canary.encode() not in run.leftovers()


def test_the_user_is_told_while_a_call_waits(site):
    site.tool("echo", approval="always")
    site.config["approvals"] = {"ceiling": "confidential"}
    use_terminal(site, CALL + "    print('asking'); call('echo'); input('answered')").save()
    with Tmux(site, site.folder) as tmux:
        title = tmux.value("pane_title")
        tmux.enter("cordon run cordon.toml")
        assert "asking" in tmux.expect("a call waits for approval. Press Ctrl-]")
        assert "waits for approval" in tmux.value("pane_title")
        [waiting] = json.loads(site.cordon("pending", "--json").stdout)
        assert site.cordon("approve", waiting["run"], str(waiting["call"])).returncode == 0
        assert "waits" not in tmux.expect("answered") and tmux.value("pane_title") == title
        tmux.enter("")
        tmux.expect("completed")


def test_a_screen_below_the_input_shows_nothing(site, pty):
    use_terminal(site, f"print('{site.canary}'); time.sleep(60)")
    site.config["terminal"]["ceiling"] = "public"
    run = pty.finish(pty.start(site))
    assert run.ending == "terminal_denied" and site.canary.encode() not in pty.seen
    assert [(row["sink"], row["reason"]) for row in run.audit("denial")] == [("terminal", "sink_ceiling")]


@x86_only
def test_the_screen_can_do_nothing_but_draw(site, pty):
    type_into_shell, read_console = ("ioctl", 1, termios.TIOCSTI, "x"), ("ioctl", 1, termios.TIOCLINUX, "x")
    for call in (OPEN, INET, UNIX, EXECUTE, TRACE, SIGNAL, MAP_CODE, type_into_shell, read_console):
        pty.seen = b""
        run = start_idle(site, pty)
        screen = processes_of(run)["screen"]
        held = [os.readlink(fd).partition(":")[0] for fd in sorted(Path(f"/proc/{screen.pid}/fd").iterdir())]
        assert held == [os.ttyname(pty.slave)] * 2 + ["/dev/null", "pipe", "socket", "socket", "pipe", "socket"]
        assert screen.status("Uid")[0] == "60806" and int(screen.status("CapPrm")[0], 16) == 0
        assert attempt(screen, "clock_gettime", 1, "x") == "0", "the injector must be able to succeed"
        assert attempt(screen, *call) == "killed", call
        assert pty.finish(run).ending == "helper_lost"


def test_the_shell_has_the_agents_sandbox_and_job_control(any_site, pty):
    any_site.config["agent"]["env"] = {"MARK": "from the file"}
    run = pty.start(any_site, "shell", any_site.save())
    pty.expect(b"cordon:/home/agent$ ")
    pty.type(b"echo $MARK; ls /agent; touch /agent/x; sh -c 'echo sleep$0; exec sleep 60' ing\r")
    pty.expect(b"sleeping")
    pty.type(b"\x1a")
    pty.expect(b"Stopped")
    pty.type(b"exec true\r")
    assert pty.finish(run).code == 0
    assert all(words in pty.seen for words in (b"from the file", b"main.py", b"Read-only file system"))


def test_what_cannot_work_is_refused_by_name(site, pty):
    def error(*arguments, **options):
        done = site.cordon(*arguments, **options)
        assert done.returncode == 2 and not site.run_folders()
        return done.stderr

    use_terminal(site, "")
    assert "needs a terminal" in error("run", site.save())
    assert "needs a terminal" in error("shell", site.save())
    assert "--input" in error("run", site.save(), "--input", site.save(), **pty.options)
    del site.config["terminal"], site.config["result"]
    assert "add [terminal]" in error("run", site.save(), **pty.options)
    site.config["agent"]["protocol"] = "text"
    assert "add [terminal]" in error("shell", site.save(), **pty.options)
    use_terminal(site).config["sandbox"] = {"runtime": "docker", "image": "sha256:" + "0" * 64}
    assert 'needs "bubblewrap"' in error("run", site.save(), **pty.options)


def test_check_needs_no_terminal(site):
    done = site.cordon("check", use_terminal(site, "").save())
    assert done.returncode == 0, done.stdout + done.stderr
