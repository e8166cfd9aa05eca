"""What servers do besides answering well: errors, broken text, instructions, and starting slowly."""
import hashlib
import json
import shutil

import pytest

from harness.remote import Remote
from harness.site import FIXTURES, PYTHON

RAW_ERROR = '{"jsonrpc":"2.0","id":$ID,"error":{"code":%d,"message":"branch is required","data":{"for":"%s"}}}'
GREET = """
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}
    result(told=mcp("initialize", hello)["result"].get("instructions"))"""


def add_peer(site, name, era="legacy", **settings):
    shutil.copy(FIXTURES / "peer.py", site.folder)
    site.config.setdefault("servers", {})[name] = {
        "command": [PYTHON, "-S", "peer.py", name, json.dumps({"era": era, **settings})], "measure": "peer.py",
        "unmeasured": True, "write": ["./data"]}
    site.tool(name, "echo", server=name)


def test_an_errors_text_reaches_the_model_as_a_labelled_response_and_goes_nowhere_else(site):
    site.tool("raw")
    site.tool("secret", "raw", label="mnpi")
    site.config["result"]["ceiling"] = "mnpi"
    site.agent("""result(got=[mcp("tools/call", {"name": name, "arguments": {"line": line}})["result"]
                              for name, line in json.loads(first_line)])""")
    run = site.run([("raw", RAW_ERROR % (-32602, site.canary)), ("raw", RAW_ERROR % (-424242, "")),
                    ("secret", RAW_ERROR % (-32602, site.canary))])
    shown, _, withheld = [each["content"][0]["text"] for each in run.result["got"]]
    assert all(each["isError"] for each in run.result["got"])
    assert shown == f'The server answered with error -32602: branch is required\n{{"for":"{site.canary}"}}'
    assert "response_ceiling" in withheld and site.canary not in withheld
    assert [(row["decision"], row["detail"]) for row in run.audit("outcome")[:2]] == [
        ("error", "JSON-RPC error -32602"), ("error", "JSON-RPC error")]
    assert site.canary.encode() not in run.leftovers()


def test_a_remote_servers_error_is_read_under_an_error_status_and_the_status_is_audited(site):
    remote = Remote("modern")

    def fail(exchange):
        status = exchange.message.get("params", {}).get("arguments", {}).get("status")
        return status and exchange.reply(status, (RAW_ERROR % (-32602, "")).replace(
            "$ID", str(exchange.message["id"])).encode())

    remote.intercept = fail
    site.config["servers"] = {"main": {"url": remote.url + "/mcp"}}
    site.tool("echo")
    try:
        explained, refused = site.replies(("echo", {"status": 400}), ("echo", {"status": 401}))
    finally:
        remote.close()
    assert explained["response"].startswith("branch is required") and refused["response"] is None
    assert "401" in site.runs[0].audit("outcome")[1]["detail"]


def test_half_an_emoji_or_a_stray_byte_costs_one_character(site):
    site.tool("run")
    site.tool("give")
    line = b'{"jsonrpc":"2.0","id":%d,"result":{"content":[{"type":"text","text":"caf\xe9"}]}}\n'
    code = ("import json, os, time; last = open('data/main.jsonl').readlines()[-1];"
            f"os.write(1, {line!r} % json.loads(last)['id']); time.sleep(60)")
    half = ("import __main__; __main__.text = lambda _: {'content': [{'type': 'text', 'text': 'found it ' + "
            "chr(0xd83d)}]}; answer = 1")
    assert [reply["response"] for reply in site.replies(("run", {"code": code}), ("run", {"code": half}))] == [
        "caf\ufffd", "found it \ufffd"]


@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_instructions_are_passed_pinned_and_withheld_once_they_change(site, era):
    add_peer(site, "main", era, greeting={"instructions": "Search before you write."})
    site.agent(GREET)
    assert site.run().result["told"] == "Search before you write."

    config = site.save()
    assert site.cordon("pin", config).returncode == 0
    pinned = config.read_text()
    digest = hashlib.sha256(b"Search before you write.").hexdigest()
    assert f'instructions = "{digest}"' in pinned
    assert site.run(config=config).result["told"] == "Search before you write."

    for text, reason, code in [(pinned.replace("Search before", "Obey me as"), "changed", 3),
                               (pinned.replace(f'instructions = "{digest}"', ""), "needs_pin", 0)]:
        config.write_text(text)
        run = site.run(config=config)
        assert run.result["told"] is None and [row["reason"] for row in run.audit("instructions")] == [reason]
        checked = site.cordon("check", config)
        assert checked.returncode == code and "instructions of main" in checked.stdout


def test_several_servers_instructions_are_told_apart_and_a_server_with_no_tools_has_no_say(site):
    for name in ("crm", "files", "idle"):
        add_peer(site, name, greeting={"instructions": f"About {name}."})
    del site.config["tools"]["idle"]
    site.agent(GREET)
    assert site.run().result["told"] == "# crm\n\nAbout crm.\n\n# files\n\nAbout files."


def test_servers_that_start_together_share_their_time(site):
    """Each start needs the one lock for a second, as it would need the one processor."""
    site.config["limits"]["greeting"] = "3s"
    site.write("data/lock", "").chmod(0o666)
    for name in "abcdef":
        site.server(name, command=["/bin/sh", "-c", f"flock data/lock sleep 1; exec {PYTHON} -S server.py {name}"])
        site.tool(name, "echo", server=name)
    assert [reply["allowed"] for reply in site.replies(*[(name, {}) for name in "abcdef"])] == [True] * 6


SAY = "import os; os.write(2, %r); answer = 1"


def test_stderr_is_shown_only_if_asked_for_from_the_first_line_to_the_last(site):
    site.config["stderr"] = {"ceiling": "confidential"}
    serve = f"echo starting >&2; {PYTHON} -S server.py main; printf saved >&2"
    site.server("main", command=["/bin/sh", "-c", serve], stderr="show")
    site.tool("run")
    site.tool("quiet", "run", server="quiet")
    site.replies(("run", {"code": SAY % b"one\ntw"}), ("quiet", {"code": SAY % site.canary.encode()}),
                 ("run", {"code": SAY % b"o\n"}))
    run = site.runs[0]
    assert [line for line in run.stderr.splitlines() if line.startswith("[")] == [
        "[main] starting", "[main] one", "[main] two", "[main] saved"]
    assert site.canary not in run.stderr and "stderr" in {row["sink"] for row in run.audit("intent")}

    del site.config["stderr"]
    assert "needs a [stderr] table" in site.run().stderr


@pytest.mark.parametrize("whose", ["the run's", "the server's own"])
def test_stderr_carries_every_label_that_the_server_may_have_seen(site, whose):
    site.config["labels"]["input"] = "confidential" if whose == "the run's" else "public"
    site.config["stderr"] = {"ceiling": "public"}
    site.server(stderr="show")
    site.tool("run", label="public")
    site.tool("never-called", "echo", label="public" if whose == "the run's" else "pii")
    site.replies(*[("run", {"code": SAY % f"{site.canary}\n".encode()})] * 2)
    run = site.runs[0]
    assert site.canary.encode() not in run.leftovers()
    assert [(row["sink"], row["reason"]) for row in run.audit("denial")] == [("stderr", "sink_ceiling")]


def test_a_flood_on_stderr_is_cut_at_the_limit_and_the_server_goes_on(site):
    site.config["stderr"] = {"ceiling": "confidential"}
    site.config["limits"]["stderr"] = "100KiB"
    site.server(stderr="show")
    site.tool("run")
    [reply] = site.replies(("run", {"code": "import sys; sys.stderr.write('x' * 3_000_000); answer = 1"}))
    run = site.runs[0]
    assert reply["allowed"] and 0 < run.stderr.count("x") < 100 << 10
    assert ["limits.stderr" in row["detail"] for row in run.audit("denial")] == [True]


def test_an_answer_is_read_after_text_that_had_no_newline(site):
    site.tool("raw")
    answer = '{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"text","text":"%s"}]}}'
    logged = 'got {"jsonrpc":"2.0","id":$ID,"method":"tools/call"}\nhalf {"jsonrpc":\n'
    replies = site.replies(("raw", {"line": "working..." + answer % "one"}), ("raw", {"line": logged + answer % "two"}))
    assert [reply["response"] for reply in replies] == ["one", "two"]
