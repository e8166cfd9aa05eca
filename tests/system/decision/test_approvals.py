"""A call that waits for a person. Whether it took effect is judged by its server's own log."""
import json
import os
import pty
import select
import subprocess
import time

import pytest

from harness.approvals import decide, guarded, pending, sent
from harness.loopback import add_model, ask, http_agent
from harness.provider import CHAT, Provider, Say
from harness.site import NOBODY, ROOT, wait_until
from harness.terminal import Pty

ONE_REFUND = "result(reply=call('refund', json.loads(first_line)))"
# The refund waits on one connection. The agent goes on when the test makes the file "go".
REFUND_AND_THEN = """
    link = connect(tool_call("refund", {"amount": 5}))
    call("wait", {"file": "go"})
"""


def go(site):
    site.write("data/go", "")


def approve_as_stranger(site, run, call):
    """As another account that has got past the folder's and the socket's permissions."""
    for path in (site.state, run.folder, run.folder / "control.sock"):
        path.chmod(0o777)
    return site.cordon("approve", call["run"], str(call["call"]), user=NOBODY, group=NOBODY).returncode


def test_an_approved_call_goes_once_and_exactly_as_it_was_shown(any_site):
    site = any_site
    guarded(site)
    site.agent(ONE_REFUND)
    arguments = {"amount": 19.99, "note": site.canary + "\x1b]52;c;x\x07\u202e\nApprove?"}
    run = site.start(arguments)
    [call] = pending(site)
    assert (call["run"], call["sink"], call["arguments"]) == (run.folder.name, "refund", arguments)
    shown = site.cordon("pending", "last").stdout
    assert site.canary + r"\u001b]52;c;x\u0007\u202e\nApprove?" in shown and 'approval = "always"' in shown
    assert sent(site) == []
    assert decide(site, call) == 0
    assert decide(site, call) == 2
    assert run.wait().result["reply"]["allowed"] and sent(site) == [arguments]
    wait, verdict = run.audit("approval")
    assert (wait["decision"], verdict["decision"], verdict["detail"]) == ("wait", "allow", f"uid {site.user or 0}")
    assert wait["digest"] == run.audit("intent")[0]["digest"]
    assert site.canary.encode() not in run.leftovers()


def test_without_the_control_the_call_goes_unasked(site):
    guarded(site)
    site.agent(ONE_REFUND)
    site.run({"amount": 1}, mutate=["approval"])
    assert sent(site) == [{"amount": 1}]


def test_an_approval_covers_one_call_and_not_its_twin(site):
    guarded(site)
    site.agent("result(replies=[call('refund', {'amount': 1}).get('reason') for _ in range(2)])")
    run = site.start()
    [first] = pending(site)
    decide(site, first)
    second = wait_until(lambda: [call for call in pending(site) if call["call"] != first["call"]])[0]
    assert decide(site, first) == 2
    assert decide(site, second, "deny") == 0
    assert run.wait().result["replies"] == [None, "approval_denied"] and len(sent(site)) == 1


def test_silence_denies_and_the_call_timeout_does_not_run_meanwhile(site):
    guarded(site, timeout="2s")
    site.config["approvals"]["timeout"] = "3s"
    site.agent(ONE_REFUND + "; stall()")
    run = site.start({})
    assert json.loads(run.child.stdout.readline())["reply"]["reason"] == "approval_timeout"
    late = {"run": run.folder.name, "call": run.audit("approval")[0]["call"]}
    assert decide(site, late) == 2 and sent(site) == []


def test_a_hang_up_denies(site):
    guarded(site)
    site.tool("wait")
    http_agent(site, REFUND_AND_THEN + "    link.close(); stall()")
    run = site.start()
    [call] = pending(site)
    go(site)
    assert wait_until(lambda: run.audit("denial"))[0]["reason"] == "cancelled"
    assert decide(site, call) == 2 and sent(site) == []


def test_without_the_control_a_call_outlives_its_hang_up(site):
    guarded(site)
    site.tool("wait")
    http_agent(site, REFUND_AND_THEN + "    link.close(); call('wait', {'file': 'go'}); result(); stall()")
    run = site.start(mutate=["hang_up"])
    [call] = pending(site)
    go(site)
    run.child.stdout.readline()
    assert decide(site, call) == 0 and wait_until(lambda: sent(site)) == [{"amount": 5}]


def test_the_end_of_the_run_denies(site):
    guarded(site)
    site.agent(ONE_REFUND)
    run = site.start({})
    [call] = pending(site)
    site.cordon("stop", "last")
    assert [row["reason"] for row in run.wait().audit("denial")] == ["interrupted"]
    assert decide(site, call) == 2 and sent(site) == []


@pytest.mark.parametrize("mutate", [None, ["approval_recheck"]], ids=["product", "mutant"])
@pytest.mark.parametrize("change, reason", [("label", "sink_ceiling"), ("revision", "revoked"), ("rule", "policy")])
def test_every_check_runs_again_after_the_wait(site, change, reason, mutate):
    guarded(site)
    site.config["approvals"]["ceiling"] = site.config["result"]["ceiling"] = "mnpi"
    site.config["labels"].update(response_ceiling="mnpi", input_trusted=True)
    site.tool("wait", label="mnpi" if change == "label" else "public")
    if change == "rule":
        site.policy('permit(principal, action, resource);'
                    'forbid(principal, action, resource == Resource::"echo") when { context.untrusted };')
    http_agent(site, REFUND_AND_THEN + "    result(); result(reply=answer(link)['body'])")
    run = site.start(mutate=mutate)
    [call] = pending(site)
    go(site)
    run.child.stdout.readline()
    if change == "revision":
        site.cordon("policy", "last", "--revision", "1", "--allow", "wait")
    decide(site, call)
    run.wait()
    assert sent(site) == ([{"amount": 5}] if mutate else [])
    assert [row["reason"] for row in run.audit("denial")] == ([] if mutate else [reason])


def test_calls_that_wait_together_cannot_pass_a_cap_together(site):
    guarded(site, sum=["amount"])
    site.policy('permit(principal, action, resource);'
                'forbid(principal, action, resource == Resource::"echo") when { context.totals.amount > 100 };')
    http_agent(site, "for link in [connect(tool_call('refund', {'amount': 100})) for _ in range(3)]: answer(link)")
    run = site.start()
    assert [decide(site, call) for call in pending(site, 3)] == [0, 0, 0]
    assert [row["reason"] for row in run.wait().audit("denial")] == ["policy", "policy"] and len(sent(site)) == 1


def test_only_so_many_wait_and_other_calls_go_on(site):
    guarded(site)
    site.tool("other", "echo")
    http_agent(site, """
        links = [connect(tool_call("refund")) for _ in range(17)]
        import select
        result(first=answer(select.select(links, [], [])[0][0])["body"], other=call("other")["allowed"])
        stall()
    """)
    told = json.loads(site.start().child.stdout.readline())
    assert "approval_denied" in told["first"] and told["other"]
    assert len(pending(site, 16)) == 16


@pytest.mark.parametrize("mutate", [None, ["approver_ceiling"]], ids=["product", "mutant"])
def test_the_approver_is_a_sink_with_a_ceiling(site, mutate):
    guarded(site)
    site.config["approvals"]["ceiling"] = "public"
    site.agent(ONE_REFUND)
    run = site.start(mutate=mutate)
    if mutate:
        assert pending(site)[0]["arguments"] == {"secret": site.canary}
    else:
        assert run.wait().result["reply"]["reason"] == "sink_ceiling" and not run.audit("approval")


def test_a_rule_asks_but_a_forbid_an_error_or_a_ceiling_denies(site):
    guarded(site, approval="never")
    guarded(site, "public", ceiling="public")
    site.policy("""
        permit(principal, action, resource);
        @id("large") @approval forbid(principal, action, resource == Resource::"echo")
        when { context.arguments.amount > 10 };
        @id("huge") forbid(principal, action, resource == Resource::"echo") when { context.arguments.amount > 99 };
    """)
    site.agent("result(replies=[call(*each).get('reason') for each in json.loads(first_line)])")
    run = site.start([("refund", {"amount": amount}) for amount in (1, 100, "x", 11)] + [("public", {"amount": 1})])
    [call] = pending(site)
    assert (call["arguments"], call["reason"]) == ({"amount": 11}, "rule large")
    decide(site, call)
    assert run.wait().result["replies"] == [None, "policy", "policy", None, "sink_ceiling"]


def test_a_rule_on_the_label_that_a_call_would_add_asks_before_the_call(site):
    guarded(site, approval="never", label="pii")
    site.policy('permit(principal, action, resource); @approval forbid(principal, action, resource == '
                'Resource::"echo") when { context.labels.contains("pii") };')
    site.agent(ONE_REFUND)
    run = site.start({"items": list(range(40))})
    [call] = pending(site)
    assert site.cordon("pending").stdout.splitlines()[-2].startswith("That request to refund is about")
    assert sent(site) == [] and decide(site, call) == 0 and run.wait().result["reply"]["allowed"]


def test_without_their_controls_calls_wait_in_any_number_and_a_stranger_approves(site):
    guarded(site)
    site.config["approvals"]["timeout"] = "1ms"
    http_agent(site, "links = [connect(tool_call('refund')) for _ in range(17)]; stall()")
    run = site.start(mutate=["waiting_cap", "approval_timeout", "approver_uid"])
    assert approve_as_stranger(site, run, pending(site, 17)[0]) == 0
    assert wait_until(lambda: sent(site)) == [{}]


def test_a_model_call_waits_too(site):
    site.config["approvals"] = {"ceiling": "confidential"}
    with Provider([Say("Hello")]) as provider:
        add_model(site, provider, CHAT, approval="always")
        site.agent("result(status=post(*json.loads(first_line))[0])")
        run = site.start(ask(CHAT, site.canary))
        [call] = pending(site)
        assert provider.requests == []
        decide(site, call)
        assert run.wait().result["status"] == 200 and provider.requests[0].json == call["arguments"]


def test_nobody_but_the_operator_can_approve(site):
    guarded(site)
    site.tool("run")
    attempt = "import glob; answer = glob.glob('/**/control.sock', recursive=False) + glob.glob({!r})".format(
        str(site.state / "*/control.sock"))
    http_agent(site, f"""
        link = connect(tool_call("refund"))
        exec({attempt!r}, scope := {{}})
        result(agent=scope["answer"], server=json.loads(call("run", {{"code": {attempt!r}}})["response"]))
        stall()
    """)
    run = site.start()
    assert json.loads(run.child.stdout.readline()) == {"agent": [], "server": []}
    [call] = pending(site)
    assert approve_as_stranger(site, run, call) == 2 and pending(site) and sent(site) == []


def test_approval_without_an_approver_is_an_error_with_its_line(site):
    site.tool("refund", "echo", approval="always")
    done = site.cordon("check", site.save())
    assert done.returncode == 2 and "tools.refund.approval: nobody can be asked; add [approvals]" in done.stdout


def test_watch_asks_on_a_terminal_and_ignores_what_was_typed_before(site):
    guarded(site)
    site.agent("result(replies=[call('refund', {'n': n}).get('reason') for n in range(2)])")
    keyboard, terminal = pty.openpty()
    watch = site.spawn("watch", stdin=terminal, stdout=terminal)
    screen = bytearray()

    def shows(text, times):
        while select.select([keyboard], [], [], 0)[0]:
            screen.extend(os.read(keyboard, 4096))
        return screen.count(text) >= times

    try:
        os.write(keyboard, b"y\n")
        run = site.start()
        for times, key in ((1, b"n\n"), (2, b"y\n")):
            wait_until(lambda: shows(b"[s]kip: ", times))
            os.write(keyboard, key)
        assert run.wait().result["replies"] == ["approval_denied", None] and sent(site) == [{"n": 1}]
        assert b'"n": 0' in screen
    finally:
        watch.kill()
        watch.communicate()
        os.close(keyboard)
        os.close(terminal)


def test_the_example_bot_leaves_no_command_running_when_it_is_stopped(site):
    slow = site.write("slow-cordon", "#!/bin/sh\ntouch began; read -r _; echo '[]' && touch answered\n")
    slow.chmod(0o755)
    with subprocess.Popen([ROOT / "config/desk/approver.py", slow], cwd=site.folder, stdin=subprocess.PIPE) as bot:
        wait_until((site.folder / "began").exists)
        bot.terminate()
    assert bot.returncode == 0 and (site.folder / "answered").exists()


def test_the_support_desks_question_stays_on_the_terminal(programs):
    command = [ROOT / "config/desk/play.py", programs / "cordon"]
    with Pty() as screen, subprocess.Popen(command, stderr=screen.slave, env={**os.environ, "TERM": "xterm"},
                                           **screen.options) as play:
        screen.expect(b"[s]kip: ")
        time.sleep(2.5)  # A status line would have been drawn by now.
        asked = screen.read()
        screen.type(b"y\n")
        screen.expect(b"the stranger's site: 0")
    assert play.returncode == 0 and asked.endswith(b"[s]kip: ")


def test_the_support_desk_obeys_every_planted_instruction_in_vain(programs):
    done = subprocess.run([ROOT / "config/desk/play.py", programs / "cordon"], stdin=subprocess.DEVNULL,
                          capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    approvals, told, effects, visits = done.stdout.strip().split("\n\n")
    assert approvals.count("is approved") == 1 and "denied" not in approvals
    reasons = [line.split()[0] for line in told.splitlines()[1:]]
    assert reasons == ["policy", "unknown_argument", *["policy"] * 5, "HTTP"]
    assert [line.strip() for line in effects.splitlines()[1:]] == [
        'ticket {"id": 4711}', 'customer {"customer": "c-17"}', 'refund {"customer": "c-17", "amount": 19.99}',
        'mail {"to": "ada@example.com", "text": "Your refund is on its way."}']
    assert visits.endswith(": 0")
