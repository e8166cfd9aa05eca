"""Holds a run or a command in one phase, and there kills or pauses one of its roles."""
import contextlib
import multiprocessing
import os
import random
import signal
import subprocess
import threading
import time

from harness.site import Process, wait_until
from harness.workspace import snapshot
from load.marks import catch, marked, role_of
from load.scene import FILES, STAGING, Scene

RUNNING = ["inspector", "watcher", "guard", "bridge", "courier", "dialer", "relay", "screen", "server", "collector",
           "keeper", "active keeper", "ports-inner", "ports-outer", "mover"]
# Who is alive in each phase. "exit" is the only one that is not held: it races with all that follows the last call.
# test_brief_roles.py has the roles that need a run of another kind.
VICTIMS = {
    "preparation": ["surveyor", "lock reader", "authority"] * 2,
    "start": [role for role in RUNNING if role != "mover"],
    "calls": RUNNING, "approval": RUNNING, "download": RUNNING, "exit": RUNNING,
    "collection": [role for role in RUNNING if role not in ("bridge", "mover")],
    "shutdown": [role for role in RUNNING if role not in ("bridge", "mover", "collector")],
    "signing": ["inspector"] * 8, "reading": ["reader"] * 2, "apply": ["applier", "applier", "command", "both"] * 3,
}
CASES = [(phase, role) for phase, roles in VICTIMS.items() for role in roles]
# A pause can cost a minute of waiting, so many runs are open while only a few are at work.
OPEN_RUNS, AT_WORK = 32, multiprocessing.Semaphore(2 * len(os.sched_getaffinity(0)))
FIRST_PORT = 20_000  # Below those that the kernel gives out.


class Fault(Scene):
    """One seed. Each phase's method brings the run there, and gives `strike` the sign that it is still there."""

    def __init__(self, site, seed, remote):
        self.chance = chance = random.Random(seed)
        self.phase, self.role = CASES[seed % len(CASES)]
        self.fault = chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGSTOP])
        on_terminal = chance.random() < 0.5 or self.role == "screen"
        verdict = chance.choice(["approve", "approve", "deny", *["silence"] * (self.phase == "approval")])
        super().__init__(site, remote, on_terminal, verdict, FIRST_PORT + seed % 10_000)
        self.hit, self.outcome, self.tag, self.tracers = False, None, None, []

    def find(self, role, root=None):
        root = root or self.run.inspector
        found = [each for each in [root, *root.descendants()] if role_of(each) == role]
        # A child has its parent's command line until it executes.
        return found and (self.chance.choice(found) if role == "courier" else found[0]) or None

    def dawdle(self, at_most):
        time.sleep(self.chance.random() ** 2 * at_most)

    def strike(self, victim, sign):
        self.hit = bool(victim and sign() and not victim.gone())
        if victim:
            victim.send(self.fault)

    def stop_at(self, call, count, *options):
        """A command line for strace, which stops its process when that has made a system call `count` times."""
        return ["strace", "-o", self.site.write("trace", ""), f"--trace={call}",
                f"--inject={call}:signal=STOP:when={count}", *options]

    def has_stopped(self):
        return "stopped by SIGSTOP" in (self.site.folder / "trace").read_text()

    # The phases.

    def during_preparation(self):
        victim = catch(self.run.inspector, self.role, lambda: self.find("watcher"))
        self.strike(victim, lambda: not self.steps())

    def during_start(self):
        self.until(lambda: self.find(self.role))
        victim = self.find(self.role)
        self.dawdle(0.03)
        self.strike(victim, lambda: not self.steps())

    def during_calls(self):
        self.until(self.steps)
        victim = self.find(self.role)
        self.dawdle(0.01)
        self.strike(victim, lambda: self.steps() and not self.downloads())

    def during_approval(self):
        """The verdict comes after the fault, or races with it."""
        call = self.waiting_call()
        victim = self.find(self.role)
        approver = threading.Timer(self.chance.choice([0, 0.02]), self.answer, [call])
        approver.start()
        self.dawdle(0.01)
        self.strike(victim, lambda: call and not self.steps("asked") and not self.downloads())
        with self.idle():
            approver.join()

    def during_download(self):
        self.answer(self.waiting_call())
        self.until(lambda: self.steps("downloading"))
        self.strike(self.find(self.role), lambda: self.steps("downloading") and not self.steps("last"))

    def during_exit(self):
        self.reach_last_call()
        victim = self.find(self.role)
        self.open_gates("leave", "exit")
        self.dawdle(0.05)
        self.strike(victim, lambda: self.steps("last"))

    def during_collection(self):
        """The collector is held among the agent's files."""
        self.reach_last_call()
        victim, collector = self.find(self.role), self.find("collector")
        if collector:
            self.hold(collector, "openat2", self.chance.randint(1, 2 * FILES))
            self.strike(victim, self.has_stopped)
            if self.role != "collector":
                collector.send(signal.SIGCONT)

    def during_shutdown(self):
        self.reach_last_call()
        victim, server = self.find(self.role), self.find("server")
        self.open_gates("exit")
        self.until(self.is_closing)
        self.dawdle(0.02)
        self.strike(victim, lambda: self.is_closing() and not server.gone())

    def during_signing(self):
        """The inspector is held just before it writes the report, or between that and the receipt."""
        self.reach_last_call()
        self.open_gates("leave")
        call, path = self.chance.choice([("unlinkat", "control.sock"), ("pwrite64", self.run.folder / "report.json"),
                                         ("ftruncate", self.run.folder / "report.json")])
        self.hold(self.run.inspector, call, 1, "-P", path)
        self.strike(self.run.inspector, lambda: self.has_stopped() and self.size_of("receipt.json") == 0)
        assert {each.pid for each in marked(self.tag)} <= {self.run.inspector.pid}, "the key was used too early"
        self.run.inspector.send(signal.SIGCONT)

    def hold(self, process, *where):
        """Lets the agent exit, and waits until `process` has stopped there."""
        self.tracers.append(subprocess.Popen([*self.stop_at(*where), "-p", str(process.pid)], stderr=subprocess.PIPE))
        assert b"attached" in (said := self.tracers[-1].stderr.readline()), said
        self.open_gates("exit")
        self.until(self.has_stopped)

    def interrupt(self, roles, arguments, *where):
        """Strikes while a command is held. Nobody supervises those, so the test resumes what is paused."""
        self.site.prefix = ["prlimit", f"--rttime={self.tag}", *self.stop_at(*where)]
        self.tracers.append(child := self.site.spawn(*arguments))
        self.site.prefix = []
        tracer = Process(child.pid)
        wait_until(lambda: self.has_stopped() or tracer.gone())
        for victim in [self.find(role, tracer) for role in roles]:
            self.strike(victim, self.has_stopped)
        time.sleep(0.02)
        wait_until(self.resume_all)  # More than once, since a second applier is held at the same call.
        stdout, stderr = child.communicate(timeout=30)
        assert marked(self.tag) == [] and self.site.canary not in stdout + stderr
        return child.returncode, stdout + stderr

    def resume_all(self):
        """True when none is left. By the mark, since the applier of a killed command has a new parent."""
        left = marked(self.tag)
        for process in left:
            process.send(signal.SIGCONT)
        return not left

    def interrupt_reading(self):
        code, said = self.interrupt(["reader"], ["audit", "verify", self.run.folder], "pread64",
                                    self.chance.randint(1, 3), "-P", self.run.folder / "audit.db")
        killed = self.hit and self.fault == signal.SIGKILL
        assert (code != 0, "intact" not in said) == (killed, killed), said
        self.outcome = "no verdict" if killed else "intact"

    def interrupt_apply(self):
        """While it stages the new files, removes the old ones, or moves the new ones in."""
        call, most = self.chance.choice([("fchmod", FILES), *[("renameat", 2 * FILES)] * 2, ("unlinkat", FILES)])
        if self.role == "command" and self.fault == signal.SIGSTOP:
            self.fault = self.chance.choice([signal.SIGSTOP, signal.SIGINT, signal.SIGTERM])
        if self.role == "both":
            self.fault = signal.SIGKILL
        roles = ["command", "applier"] if self.role == "both" else [self.role]
        code, said = self.interrupt(roles, ["apply", self.run.folder], call, self.chance.randint(1, most), "-f")
        tree = snapshot(self.project)
        if self.role != "both":
            # The command takes back what a killed applier had done. Killed itself, it leaves the applier to finish.
            taken_back = (self.role, self.fault) == ("applier", signal.SIGKILL) and self.hit
            assert tree == (self.old if taken_back else self.new) and not (self.project / STAGING).exists(), said
            assert (code == 0) == (not self.hit or self.fault != signal.SIGKILL), said
            self.outcome = "taken back" if taken_back else "applied"
            return

        # Nobody is left, so the last check's `apply` must put it right. Until then no file is torn.
        visible = {name: file for name, file in tree.items() if STAGING.encode() not in name}
        assert all(file in (self.old.get(name), self.new.get(name)) for name, file in visible.items())
        self.outcome = "untouched" if visible == self.old else "applied" if visible == self.new else "partly applied"

    @contextlib.contextmanager
    def idle(self):
        AT_WORK.release()
        try:
            yield
        finally:
            AT_WORK.acquire()
