"""Kills and pauses the roles that test_phase_faults.py's runs lack, since each needs a run or a command of its own."""
import contextlib
import fcntl
import json
import os
import pty
import signal
import termios
import threading

import pytest

from harness.approvals import decide, guarded, pending, sent
from harness.http_sink import CLIENT, sink
from harness.oauth import Issuer, Protected, attach, log_in
from harness.remote import Listener
from harness.site import Process, Run, wait_until
from harness.steps import Steps
from harness.workspace import Project
from load.marks import catch, mark, marked, role_of

FAULTS = pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["kill", "pause"])


def only(tag, role):
    [found] = [each for each in marked(tag) if role_of(each) == role]
    return found


@contextlib.contextmanager
def leased(path):
    """Whoever opens the file meanwhile has to wait."""
    with path.open() as file:
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # Unlike SIGIO, it is ignored.
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        yield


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


@FAULTS
def test_a_secret_role_that_is_struck_lets_no_run_start_without_its_secret(site, fault):
    """The role waits for as long as the test keeps its file leased."""
    with contextlib.closing(Listener()) as api:
        login = site.write("login.json", json.dumps({"key": site.canary}))
        sink(site, api.url, headers={"X-Key": {
            "command": [site.programs / "cordon-inspector", "secret", "whole", login, "key"]}})
        site.agent(CLIENT + "result(status=fetch('GET', '/customers/1')['status'])")
        site.config["limits"]["duration"] = "10s"
        tag = mark(site)
        with leased(login):
            run = site.start({})
            site.prefix = []
            [victim] = wait_until(lambda: [each for each in marked(tag) if role_of(each) == "secret"])
            victim.send(fault)
        cause = "cordon-inspector exited with" if fault == signal.SIGKILL else "limits.duration"
        assert run.wait().code != 0 and cause in run.stderr, run.stderr
        wait_until(lambda: not marked(tag), 10)
        assert not api.requests and site.canary not in run.stderr
        assert site.run({}).result == {"status": 200} and api.requests[0].headers["X-Key"] == site.canary


@FAULTS
def test_a_viewer_that_is_struck_decides_nothing_and_holds_up_nobody(site, fault):
    guarded(site)
    site.agent("result(reply=call('refund', {'sum': 7}))")
    run = site.start()
    [call] = pending(site)
    keyboard, terminal = pty.openpty()
    termios.tcflow(terminal, termios.TCOOFF)  # As after Ctrl-S, so that the viewer stays in its write.
    tag = mark(site)
    command = site.spawn("pending", stdout=terminal)
    site.prefix = []
    [viewer] = wait_until(Process(command.pid).children)
    wait_until(lambda: viewer.status("Seccomp") == ["2"])
    viewer.send(fault)
    termios.tcflow(terminal, termios.TCOON)
    assert pending(site)[0]["call"] == call["call"] and not sent(site)
    assert decide(site, call) == 0 and run.wait().result["reply"]["allowed"] and sent(site) == [{"sum": 7}]
    viewer.send(signal.SIGCONT)
    stderr = command.communicate(timeout=60)[1]
    assert (command.returncode == 0) == (fault == signal.SIGSTOP), stderr
    assert fault == signal.SIGKILL or b"refund" in os.read(keyboard, 4096)
    wait_until(lambda: not marked(tag), 10)
    os.close(keyboard)
    os.close(terminal)
