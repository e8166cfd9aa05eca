"""A run whose agent and tool would live for ever, and the faults that must end it all the same."""
import json
import signal
import time

from harness.evidence import record
from harness.site import wait_until

AGENT = """
    import signal
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, signal.SIGCHLD}:
        signal.signal(number, signal.SIG_IGN)
    for _ in range(2):
        if child := os.fork():
            os.waitid(os.P_PID, child, os.WEXITED)
        else:
            os.setsid()
            os._exit(0) if os.fork() else stall()
    try:
        call("echo", json.loads(first_line))
        call("wait", {"file": "go"})
    finally:
        stall()
"""
# Only turns a hang into a failure.
PATIENCE = 30


def pause(*processes):
    for process in processes:
        process.send(signal.SIGSTOP)
    wait_until(lambda: all(process.gone() or process.status("State")[0] == "T" for process in processes))


class Lingering:
    """Ready once the tool has seen the canary. With `mid_call` the agent's second call is still open."""

    def __init__(self, site, mid_call=False, **options):
        self.site = site
        site.server("main", "linger")
        site.tool("echo")
        site.tool("wait")
        site.agent(AGENT if mid_call else AGENT.replace('call("wait", {"file": "go"})', "pass"))
        before = len(site.received())
        self.run = run = site.start(**options)
        wait_until(lambda: len(site.received()) == before + 1 + mid_call or run.inspector.gone())
        assert not run.inspector.gone(), run.child.communicate()
        assert site.received()[before]["params"]["arguments"] == {"secret": site.canary}
        self.folder = run.folder
        self.four = run.four()
        supervisors = {each.pid for each in self.four.values()}
        self.sandboxed = [each for each in run.known if each.pid not in supervisors]
        self.agents = [each for each in self.sandboxed
                       if each.read("comm").startswith("python") and "server.py" not in each.read("cmdline")]
        assert len(self.agents) == 3
        self.since = time.monotonic()

    def pause(self, *names):
        self.since = time.monotonic()
        pause(*(self.four[name] for name in names))

    def kill(self, *names):
        """Several are paused first, so that none can act on another's death."""
        if len(names) > 1:
            self.pause(*names)
        self.since = time.monotonic()
        # The inspector's death alone ends the sandbox, so it goes late. The watcher's would resume it.
        for name in sorted(names, key=lambda name: {"inspector": 1, "watcher": 2}.get(name, 0)):
            self.four[name].send(signal.SIGKILL)

    def await_end(self, case):
        """Waits for the agent, its children, the tool and their sandboxes, and records how long they took."""
        assert all(each.gone(PATIENCE) for each in self.sandboxed)
        host = "docker" if self.site.daemon else "bubblewrap" if self.site.user is None else "rootless"
        record("termination", f"{host}: {case}", milliseconds=round((time.monotonic() - self.since) * 1000, 1))

    def closing_reason(self):
        """What the audit's last row says of the ending; None if there is no such row."""
        last = self.run.audit()[-1]
        return last["reason"] if last["kind"] == "end" else None

    def ended(self, code, *endings, audited=True):
        """For a run whose inspector lives. `Run.wait` checks that nothing is left."""
        run = self.run.wait()
        assert run.code == code and run.ending in endings, run.stderr
        assert run.stdout == "" and len(run.stderr.splitlines()) == 1 and run.ending in run.stderr
        assert run.report["audit_closed"] == audited
        assert self.closing_reason() == (run.ending if audited else None)
        assert self.site.canary.encode() not in run.leftovers()

    def orphaned(self, *reasons):
        """For a run whose inspector was killed: it leaves a socket and empty groups, which `reap` removes."""
        run, site = self.run, self.site
        assert run.wait().code == -signal.SIGKILL
        assert all(each.gone(PATIENCE) for each in run.known)
        wait_until(lambda: not site.daemon or not site.daemon.containers())
        assert (self.folder / "control.sock").exists()
        assert all((group / "cgroup.procs").read_text() == "" for group in run.cgroups())
        assert json.loads(site.cordon("reap", "--json").stdout) == {"cleaned": [self.folder.name], "failed": []}
        assert not run.cgroups() and not (self.folder / "control.sock").exists()
        assert run.report["ending"] == "inspector_lost"
        assert self.closing_reason() in reasons
        assert run.verify() == "interrupted"  # Nobody recorded the chain's head.
        assert site.canary.encode() not in run.leftovers()

    def end_survivors(self):
        """Only a test that has removed every layer needs this."""
        for each in [*self.run.known, self.run.inspector]:
            each.send(signal.SIGKILL)
        assert all(each.gone(PATIENCE) for each in self.run.known)
