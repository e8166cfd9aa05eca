"""Kills and pauses the roles that test_phase_faults.py's runs lack: those of a login, a resumed HOME and --output."""
import contextlib
import json
import signal
import threading

import pytest

from harness.oauth import Issuer, Protected, attach, log_in
from harness.site import Run, wait_until
from harness.steps import Steps
from harness.workspace import Project
from load.marks import catch, mark, marked, role_of

FAULTS = pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["kill", "pause"])


def only(tag, role):
    [found] = [each for each in marked(tag) if role_of(each) == role]
    return found


@FAULTS
@pytest.mark.parametrize("role", ["fetcher", "refresher"])
def test_a_refresh_that_is_struck_costs_at_most_a_call_and_never_the_login(site, role, fault):
    def hold_first_refresh(exchange):
        if exchange.path != "/token" or asked.is_set():
            return False
        asked.set()
        struck.wait(60)
        return exchange.reply(503)

    asked, struck = threading.Event(), threading.Event()
    with contextlib.closing(Issuer()) as issuer, contextlib.closing(Protected(issuer)) as server:
        attach(site, server)
        log_in(site)
        site.config["limits"]["call_timeout"] = "3s"
        tag = mark(site)
        steps = Steps(site, "call('echo')")
        site.prefix, issuer.intercept = [], hold_first_refresh
        [login] = (site.state / "logins").glob("*.json")
        login.write_text(json.dumps(json.loads(login.read_text()) | {"due": 1, "expires": 1}))
        steps.take()
        assert asked.wait(30)
        victim = only(tag, role)
        victim.send(fault)
        struck.set()
        assert not steps.finish()[0]["allowed"]
        # A refresher may outlive its run, so nobody but the test resumes one. It does end a paused fetcher.
        if role == "refresher":
            victim.send(signal.SIGCONT)
        wait_until(lambda: not marked(tag), 60)
        assert not any(token.encode() in steps.run.leftovers() for token in issuer.issued)
        assert site.replies(("echo",))[0]["allowed"] and not issuer.reused


@FAULTS
def test_no_agent_starts_on_half_a_home(site, fault):
    project = Project(site)
    site.config["home"] = {"ceiling": "confidential"}
    saved = project.run("cd; seq 5000 | xargs touch").folder
    site.config["limits"]["duration"] = "10s"
    tag = mark(site)
    run = project.start("ls ~ | wc -l", "--resume", saved)
    site.prefix = []
    catch(run.inspector, "restorer", lambda: False).send(fault)
    stdout, stderr = run.child.communicate(timeout=60)
    assert run.child.returncode != 0 and stdout == "", stderr
    wait_until(lambda: not marked(tag), 10)
    site.config["limits"]["duration"] = "60s"
    assert project.run("ls ~ | wc -l", "--resume", saved).stdout == "5000\n"


@FAULTS
def test_an_output_is_whole_or_its_run_fails_and_keeps_both(site, fault):
    output = site.write("out/result", "earlier")
    site.tool("wait")
    site.agent("call('wait', {'file': 'go'}); result(answer=42)")
    tag = mark(site)
    run = Run(site, ["run", site.save(), "--input", site.write("input", "{}"), "--output", output])
    site.runs.append(run)
    site.prefix = []
    wait_until(site.received)
    placer = only(tag, "placer")
    placer.send(fault)
    site.write("data/go", "")
    if fault == signal.SIGSTOP:
        # The inspector waits for it as for a slow disk, when all else has ended.
        wait_until(lambda: {each.pid for each in marked(tag)} == {run.inspector.pid, placer.pid})
        placer.send(signal.SIGCONT)
        assert run.wait().code == 0 and json.loads(output.read_text()) == {"answer": 42}
    else:
        assert run.wait().ending == "output_failed" and output.read_text() == "earlier"
        [draft] = set(output.parent.iterdir()) - {output}
        assert "42" in draft.read_text() and draft.name in run.stderr
    wait_until(lambda: not marked(tag), 10)
