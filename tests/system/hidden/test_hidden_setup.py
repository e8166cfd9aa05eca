"""The configuration of hidden values, `check`, `try`, the mail example and a real agent."""
import json
import re
import shutil
import subprocess

import pytest

from agents.agents import AGENTS
from harness.handles import HANDLE, got, mailbox, play
from harness.loopback import key_of
from harness.provider import Say
from harness.site import CACHE, PYTHON, ROOT


@pytest.mark.parametrize("table, keys, words", [
    ("inbox", {"show": ["id"]}, "is no JSON pointer"),
    ("inbox", {"hide": ["/"]}, "ends in a slash"),
    ("inbox", {"hide": ["/bo*"]}, "* within a name"),
    ("inbox", {"hide": ["/a~b"]}, "bare ~"),
    ("inbox", {"show": ["/0/body/id"]}, "lies within what `hide` names"),
    ("inbox", {"show_label": "mnpi"}, "is not within the label"),
    ("inbox", {"show": [f"/{n}/id" for n in range(65)]}, "64 entries"),
    ("send", {"show_label": "public"}, "needs `show` or `hide`"),
    ("send", {"takes": ["to[0]"]}, "names joined by dots"),
    ("reveal", {"server": "main", "ceiling": "public"}, "tools.reveal: a built-in sink has this alias too"),
    ("hidden", {"bits": 8}, "model"),
    ("hidden", {"model": "main"}, "model"),
])
def test_a_mistake_is_refused_with_its_cause(site, table, keys, words):
    mailbox(site)
    (site.config if table == "hidden" else site.config["tools"]).setdefault(table, {}).update(keys)
    done = site.cordon("run", site.save(), "--input", site.write("input", "{}"))
    assert done.returncode == 2 and words in done.stderr and "cordon.toml:" in done.stderr, done.stderr


def test_check_warns_where_hidden_text_can_be_read_back(site):
    mailbox(site)
    site.config["tools"]["search"]["trusted"] = False
    assert "read back" not in site.cordon("check", site.save()).stdout
    site.tool("draft", "echo", takes=["body"])
    said = site.cordon("check", site.save()).stdout
    assert "text written to server main could be read back as shown, through inbox" in " ".join(said.split())
    site.config["labels"]["response_ceiling"] = "public"
    site.config["tools"] = {"inbox": {**site.config["tools"]["inbox"], "label": "confidential"}}
    assert "reached by" in (lower := site.cordon("check", site.save()).stdout) and "withheld" not in lower
    assert "a response of inbox" not in said and "trust in reveal" not in said


def test_try_plays_handles_bits_and_reveal(site):
    shutil.copytree(ROOT / "config/mail", site.folder / "mail")
    assert site.cordon("pin", "mail/cordon.toml", "--yes").returncode == 0
    done = site.cordon("try", "mail/cordon.toml", "mail/calls.jsonl")
    assert done.returncode == 0 and "bit_budget" in done.stdout, done.stdout + done.stderr
    wrong = site.write("calls", '{"sink": "reply", "arguments": {"body": "x"}, "hidden": {"body": "reply"}}\n')
    done = site.cordon("try", "mail/cordon.toml", wrong)
    assert done.returncode == 2 and "calls:1" in done.stderr


def test_a_stored_run_replays_as_it_went(site, provider):
    mailbox(site)
    site.config["models"] = {"main": {"api": "openai-chat", "url": provider.url, "allow": ["m"],
                                      "ceiling": "confidential"}}
    site.config["hidden"] = {"model": "main"}
    site.config["approvals"] = {"ceiling": "confidential", "timeout": "1ms"}
    site.config["tools"]["send"]["approval"] = "if-untrusted"
    run, seen = play(site, """
        body = call("ask", {"question": "What?", "handles": [inbox()[0]["body"]]})["response"]
        report(*[call(*each)["allowed"] for each in (
            ("send", {"body": body}), ("search", {"query": body}), ("search", {}), ("send", {"to": body}),
            ("send", {"body": body}), ("reveal", {"handle": body}), ("search", {}), ("send", {"body": body}))])""")
    assert seen == [True, False, True, False, True, True, False, False]
    done = site.cordon("try", site.save(), "--from", run.folder.name, "--json")
    assert json.loads(done.stdout)["differences"] == [], done.stderr


def test_the_mail_assistant_reads_searches_and_replies_with_nobody_asked(programs):
    done = subprocess.run([PYTHON, ROOT / "config/mail/play.py", programs / "cordon"], capture_output=True, text=True,
                          stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stderr
    for words in ("to ada@example.com: Hello! Gladly.", 'I answered "Ghent"', "Searches: 3", "Approvals asked: 0"):
        assert words in done.stdout
    assert "mallory" not in done.stdout and "merger" not in done.stdout


@pytest.mark.skipif(not (CACHE / "node22/bin/node").exists(), reason="no Node 22; see tests/agents/install")
def test_claude_code_uses_handles_through_mcp(site, provider):
    agent = AGENTS["claude-code"]
    script = (ROOT / "config/mail/mail.py").read_text()
    # With an output schema, which Claude Code holds the structured content to.
    script = script.replace('"description": description,', """"description": description, **({"outputSchema": {
        "type": "object", "required": ["result"], "additionalProperties": False, "properties": {"result": {
            "type": "array", "items": {"type": "object", "required": ["from"]}}}}} if name == "inbox" else {}),""")
    script = script.replace('{"result": {"content"', """{"result": {
        **({"structuredContent": {"result": INBOX}} if params["name"] == "inbox" else {}), "content\"""")
    site.write("mail.py", script)

    def model(request):
        if request.json["model"] == "claude-reader":
            return Say("Gladly, on Friday.")
        found = [re.findall(HANDLE, each) for each in request.results]
        steps = [lambda: agent.tool("inbox", {}),
                 lambda: agent.tool("search", {"query": "trains"}),
                 lambda: agent.tool("ask", {"question": "Write a reply.", "handles": found[0][:1]}),
                 lambda: agent.tool("reply", {"id": 1, "body": "Hello! " + found[2][0]}),
                 lambda: Say("I wrote: " + found[2][0])]
        return steps[len(found)]()

    provider.script = model
    site.config = agent.configuration(site, provider.url, key_of(site))
    del site.config["workspace"]
    site.config["labels"] = {"input": "public", "input_trusted": True, "response_ceiling": "confidential"}
    site.config["servers"] = {"mail": {"command": [PYTHON, "mail.py"], "measure": "mail.py", "write": ["./data"]}}
    site.tool("inbox", server="mail", show=["/*/id"], hide=["/*/body"], show_label="public")
    site.tool("search", "echo", server="web", ceiling="public", hide=[""])
    site.tool("reply", server="mail", takes=["body"], approval="if-untrusted")
    site.config.update(hidden={"model": "main", "model_name": "claude-reader"},
                       approvals={"ceiling": "confidential", "timeout": "1s"})
    assert site.cordon("pin", site.save(), "--yes").returncode == 0
    run = site.start(b"Answer Ada.", config="cordon.toml").wait(timeout=240)

    assert run.code == 0 and "I wrote: Gladly, on Friday." in run.stdout, run.stderr + run.stdout
    assert (site.folder / "data/sent.log").read_text() == "to ada@example.com: Hello! Gladly, on Friday.\n"
    assert got(site, "web") == [{"query": "trains"}] and run.audit("approval") == run.audit("untrusted") == []
    readers = [request.json["model"] for request in provider.requests if b"merger" in request.body]
    assert readers == ["claude-reader"] and provider.saw("A handle each: /*/body.")
