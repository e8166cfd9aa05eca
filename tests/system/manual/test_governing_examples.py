"""The examples of approvals.md, policy.md, hidden.md, commands.md and configuration.md."""
import json
import re
import shutil
import socket
import tomllib

from harness.approvals import decide, pending, sent
from harness.handles import HANDLE
from harness.http_sink import CLIENT
from harness.manual import audit, example, shell
from harness.remote import Listener
from harness.site import ROOT, wait_until

PERMIT = "permit(principal, action, resource);\n"


def copy_example(site, name):
    """Not in the source tree itself, where the script would take whichever build it finds."""
    return shutil.copytree(ROOT / "config" / name, site.folder / "config" / name)


def tried(site, sink, *arguments):
    """The decision of `cordon try` on each of these calls to the sink."""
    calls = "".join(json.dumps({"sink": sink, "arguments": each}) + "\n" for each in arguments)
    done = site.cordon("try", site.save(), site.write("calls.jsonl", calls))
    assert done.returncode == 0, done.stderr
    return [line.split()[3] for line in done.stdout.splitlines()]


@example("approvals.md", session="config/desk/play.py")
def test_the_desk_plays_as_shown(site, session):
    copy_example(site, "desk")
    session.replay(site)


@example("approvals.md", config="[tools.refund]", session="cordon pending")
def test_a_refund_waits_only_in_an_untrusted_run(site, config, session):
    site.server("billing")
    config.configure(site)
    site.config["tools"]["refund"]["name"] = "echo"
    refund = {"customer": "c-17", "amount": 19.99}
    site.config["labels"]["input_trusted"] = True
    assert site.cordon("pin", site.save()).returncode == 0
    site.config = tomllib.loads((site.folder / "cordon.toml").read_text())
    assert site.replies(("refund", refund))[0]["allowed"]

    site.config["labels"]["input_trusted"] = False
    run = site.start([("refund", refund)])
    pending(site)
    assert sent(site, "billing") == [refund]
    session.where({"297": "…", "approve 3f2a": f"approve {run.folder.name[:8]}"}).replay(site)
    assert run.wait().result["replies"][0]["allowed"] and sent(site, "billing") == [refund, refund]


@example("approvals.md", config="[http.search]")
def test_each_request_above_the_ceiling_needs_its_own_release(site, config):
    web = Listener()
    try:
        web.intercept = lambda exchange: exchange.reply(200, b"found")
        config.where({"https://search.example": web.url}).configure(site)
        site.agent(CLIENT + "result(seen=[fetch('GET', '/find', None, {}, 'SEARCH')['status'] for _ in range(2)])")
        run = site.start()
        for number, verb in ((1, "approve"), (2, "deny")):
            wait_until(lambda: pending(site)[0]["call"] == number)
            assert len(web.requests) == number - 1 and decide(site, pending(site)[0], verb) == 0
        assert run.wait().result["seen"] == [200, 403] and len(web.requests) == 1
    finally:
        web.close()
    assert re.search(r"intent +1 +search", shell(site, "cordon audit search --reason above_ceiling").stdout)


@example("approvals.md", session="cordon policy", update='"allow":', answer='"accepted":')
def test_a_live_run_is_narrowed_by_the_command_and_by_the_socket(site, session, update, answer):
    for alias in ("lookup", "main", "refund"):
        site.tool(alias, "echo")
    site.agent("""
        def allowed():
            return [alias for alias in ("lookup", "main", "refund") if call(alias)["allowed"]]
        for expected in (["lookup", "main"], ["lookup"]):
            while allowed() != expected:
                time.sleep(0.1)
            result(allowed=expected)""")
    site.config["limits"]["calls"] = 10_000
    run = site.start()
    wait_until(site.received)
    session.where({"3f2a": run.folder.name}).replay(site)
    assert json.loads(run.child.stdout.readline()) == {"allowed": ["lookup", "main"]}
    with socket.socket(socket.AF_UNIX) as control:
        control.connect(str(run.folder / "control.sock"))
        control.sendall(update.text.encode())
        answer.is_in(control.recv(4096).decode())
    assert run.wait().result == {"allowed": ["lookup"]}


@example("policy.md", config="[policy]", rules='@id("large-refund")', approvals="[approvals]", calls='"expect"',
         session="--set customer=c-17", values="One NAME=VALUE")
def test_the_refund_policy_decides_as_shown(site, config, rules, approvals, calls, session, values):
    site.server("billing")
    config.configure(site)
    approvals.configure(site)
    site.save()
    site.write("policy.cedar", rules.text)
    site.write("calls.jsonl", calls.text)
    session.replay(site)
    site.write("values", values.text)
    session.where({"--set customer=c-17": "--set-file values"}).replay(site)
    shell(site, "cordon try cordon.toml calls.jsonl --set customer=c-99", code=1)


@example("policy.md", rule="lessThan")
def test_a_fraction_compares_as_a_decimal(site, rule):
    site.tool("order")
    site.policy(PERMIT + rule.text)
    prices = [{"price": price} for price in (9.98, 9.99, 5, 1.00001)]
    assert tried(site, "order", *prices) == ["allow", "deny", "deny", "deny"]


@example("policy.md", config="[tools.mail]", rule="containsAll")
def test_every_recipient_is_held(site, config, rule):
    site.server("office")
    config.configure(site)
    site.policy(PERMIT + rule.text)
    assert tried(site, "mail", {"to": 'a@corp.example, "Doe, Jo" <jo@CORP.example>'}) == ["allow"]
    assert tried(site, "mail", {"to": "eve@evil.example, bob@corp.example"},
                 {"to": "bob@corp.example", "bcc": "eve@evil.example"},
                 {"to": "bob@corp.example", "Reply-To": "eve@evil.example"}) == ["deny"] * 3


@example("policy.md", rules="context has egress")
def test_a_response_needs_its_own_permit(site, rules):
    site.tool("list")
    site.policy(rules.text)
    assert tried(site, "list", {"limit": 10}, {"limit": 100}, {"limit": "10"}) == ["allow", "deny", "deny"]
    site.policy(rules.text.partition("\n\n")[0])
    assert tried(site, "list", {"limit": 10}) == ["withheld"]


@example("policy.md", rule='@id("no-mail")', session="matches no sink")
def test_a_misspelt_forbid_is_refused(site, rule, session):
    site.tool("mail")
    site.policy(PERMIT + rule.text)
    site.save()
    site.write("calls.jsonl", '{"sink": "mail", "arguments": {}}')
    session.replay(site, code=2)


@example("hidden.md", session="config/mail/play.py", config="[tools.inbox]", seen='"_hidden"', calls='"expect"')
def test_the_mail_assistant_is_configured_and_plays_as_shown(site, session, config, seen, calls):
    folder = copy_example(site, "mail")
    whole = tomllib.loads((folder / "cordon.toml").read_text())
    assert config.tables == {"tools": {name: whole["tools"][name] for name in ("inbox", "reply")},
                             "hidden": whole["hidden"]}
    command, _, shown = session.text.partition("\n")
    printed = shell(site, command.removeprefix("$ ")).stdout
    assert printed.endswith(shown.removeprefix("…\n"))
    assert re.sub(HANDLE, "HANDLE", seen.text.strip()) in re.sub(HANDLE, "HANDLE", printed)
    done = site.cordon("try", folder / "cordon.toml", site.write("calls.jsonl", calls.text))
    assert done.returncode == 0 and "sink_ceiling" in done.stdout, done.stdout + done.stderr


@example("commands.md", session="cordon init demo", batch="--output result.json")
def test_the_first_commands_and_a_batch_job(site, session, batch):
    session.replay(site)
    assert batch.run(site).stdout == ""
    assert json.loads((site.folder / "result.json").read_text())["publish"] == "sink_ceiling"
    assert json.loads((site.folder / "report.json").read_text())["ending"] == "completed"


@example("configuration.md", config="[agent]", session="three secret words")
def test_the_smallest_configuration_runs(site, config, session):
    host = site.config["sandbox"].get("piped_core_handler")
    site.write("cordon.toml", config.text + (f'[sandbox]\npiped_core_handler = "{host}"\n' if host else ""))
    session.replay(site)
    assert audit(site, "admit")[0]["labels"] == "confidential"
