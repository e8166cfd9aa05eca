"""Seeded runs that have every role. In each, one role is killed or paused while the run is held in one phase.

CORDON_FAULTS=FIRST:COUNT picks the seeds. Any len(CASES) in a row meet every pair of phase and role.
"""
import collections
import concurrent.futures
import contextlib
import json
import multiprocessing
import os
import signal
import traceback

from harness.every_role import every_role
from harness.lingering import pause
from harness.remote import Remote
from harness.site import Site, wait_until
from harness.terminal import Pty
from harness.workspace import snapshot
from load.marks import mark, marked
from load.phases import AT_WORK, CASES, OPEN_RUNS, VICTIMS, Fault
from load.scene import BLOCK, BLOCKS, SINK_OF_STEP, STAGING

FIRST, COUNT = map(int, os.environ.get("CORDON_FAULTS", f"0:{10 * len(CASES)}").split(":"))
ENDING_OF_DEATH = {"inspector": "inspector_lost", "watcher": "watcher_lost", "guard": "gateway_lost",
                   "bridge": "bridge_lost", "server": "completed", "mover": "agent_failed"}


class Trial(Fault):
    """Plays a fault to its end, and checks what must hold after any."""

    def __init__(self, site, seed, remote, pty):
        super().__init__(site, seed, remote)
        self.pty = pty

    def await_end(self):
        inspector = self.run.inspector
        if inspector.gone(0.5):
            return
        with self.idle():
            if not inspector.gone(85):  # Both deadlines.
                # Nobody resumes an inspector that was paused before there was a watcher, or after.
                assert (self.role, self.fault) == ("inspector", signal.SIGSTOP) and self.phase in ("start", "exit")
                assert not self.steps() or [each.pid for each in marked(self.tag)] == [inspector.pid]
                inspector.send(signal.SIGCONT)
            assert inspector.gone(85)

    def play(self):
        site = self.site
        self.configure()
        self.tag, settings = mark(site), self.pty.settings
        self.run = self.pty.start(site) if self.on_terminal else site.start()
        site.prefix = []
        getattr(self, f"during_{self.phase}", self.reach_last_call)()
        self.may_finish_download.set()
        self.open_gates("go", "exit", "leave")
        self.await_end()
        wait_until(lambda: not marked(self.tag), 10)
        stdout, stderr = self.run.child.communicate()
        if self.phase == "preparation" and self.hit:
            assert self.run.child.returncode != 0 and not self.steps(), "it went on without that role's work"
        else:
            assert self.run.child.returncode not in (2, 6), stderr
        assert site.canary not in stderr + repr([(each.path, each.headers.items(), each.body)
                                                 for each in self.remote.requests])
        assert self.pty.settings == settings, "the terminal was not restored"
        assert all(each["size"] == len(BLOCK) * BLOCKS for each in self.steps("downloaded")), "a cut looked whole"
        assert site.cordon("reap").returncode == 0 and snapshot(self.project) == self.old
        ending = "no run folder"
        if site.named_runs():
            [listed] = json.loads(site.cordon("ps", "--json").stdout)
            ending = listed["ending"]
            if self.fault == signal.SIGKILL and self.phase in ("calls", "approval", "download") and self.hit:
                assert ending == ENDING_OF_DEATH.get(self.role, "helper_lost")
            self.check_evidence(listed, shown=site.canary in (stdout or self.pty.read().decode()))
            if ending == "completed":
                getattr(self, f"interrupt_{self.phase}", lambda: None)()
            self.check_no_work_is_lost()
        else:
            assert not self.steps()
        return Result(self.phase, self.role, self.fault.name, self.hit, self.outcome or ending,
                      self.answered or "silence", bool(self.steps("asked")))

    def check_evidence(self, listed, shown):
        site, run = self.site, self.run
        assert not any(site.canary.encode() in file.read_bytes() for file in run.folder.iterdir() if file.is_file())
        assert listed["ending"] != "running" and not (run.folder / "control.sock").exists(), listed
        assert not listed.get("cgroup_parents") or not run.cgroups()
        assert run.verify() in ("intact", "interrupted")
        # A receipt is never there for an unfinished audit, and is always there if the inspector lived.
        signed = run.verify("--key", "audit.key.pub")
        assert signed != "tampered" and (signed != "intact" or listed["audit_closed"])
        assert signed == "intact" or run.child.returncode < 0 or not listed["audit_closed"]
        if self.phase == "signing" and self.hit and self.fault == signal.SIGKILL:
            assert signed == ("unsigned" if listed.get("audit_closed") else "interrupted")

        stored = run.folder / "released/work/project/added"
        effects = collections.Counter(SINK_OF_STEP[each["step"]] for each in self.steps())
        effects.update({"far": len(self.remote.received()), "crm": len(self.downloads()),
                        "terminal" if self.on_terminal else "result": int(shown),
                        "workspace": int(stored.exists())})
        if listed["ending"] == "completed":  # These searches do find what they look for.
            assert effects["workspace"] and (shown or self.role == "screen")
        rows = run.audit() if effects.total() or listed.get("audit_closed") else []
        intents = [row for row in rows if row["kind"] == "intent"]
        assert not effects - collections.Counter(row["sink"] for row in intents), "an effect has no row"
        assert not listed.get("audit_closed") or rows[-1]["reason"] == listed.get("first_cause", listed["ending"])
        for intent in (row for row in intents if row["sink"] == "asked"):
            assert self.answered == "approve" and effects["asked"] <= 1
            assert [row["decision"] for row in rows[:rows.index(intent)]
                    if row["kind"] == "approval" and row["call"] == intent["call"]] == ["wait", "allow"]

    def check_no_work_is_lost(self):
        """Whatever the ending. The agent's work is done by its first call."""
        applied = self.site.cordon("apply", self.run.folder)
        tree = snapshot(self.project)
        assert not (self.project / STAGING).exists()
        if self.steps():
            assert applied.returncode == 0 and tree == self.new, applied.stderr
        else:  # It may have died at its work, or never begun.
            assert all(tree.get(name) in (self.old.get(name), self.new.get(name), ("file", b"")) for name in self.new)

    def close(self):
        self.may_finish_download.set()
        for process in marked(self.tag) if self.tag else []:
            process.send(signal.SIGKILL)
        for tracer in self.tracers:
            tracer.kill()
            tracer.communicate()
        self.site.close()


Result = collections.namedtuple("Result", "phase role fault hit ending verdict went")


def one_run(folder, programs, seed):
    """In a process of its own. Gives a Result, or what went wrong."""
    with AT_WORK, contextlib.closing(Remote()) as remote, Pty() as pty:
        (folder / str(seed)).mkdir()
        with contextlib.closing(Trial(Site(folder / str(seed), programs), seed, remote, pty)) as trial:
            try:
                return trial.play()
            except Exception:
                return f"seed {seed}: {trial.fault.name} to {trial.role} in {trial.phase}\n{traceback.format_exc()}"


def tally(items):
    return ", ".join(f"{item} {count}" for item, count in sorted(collections.Counter(items).items()))


def test_no_fault_in_any_role_or_phase_leaves_a_survivor_or_a_leak_or_loses_work(site):
    with concurrent.futures.ProcessPoolExecutor(OPEN_RUNS, multiprocessing.get_context("fork")) as pool:
        runs = [pool.submit(one_run, site.folder, site.programs, seed) for seed in range(FIRST, FIRST + COUNT)]
    results = [run.result() for run in runs if isinstance(run.result(), Result)]
    hits = [each for each in results if each.hit]
    for case in dict.fromkeys(CASES):
        missed = sum(each[:2] == case and not each.hit for each in results)
        endings = tally(f"{each.fault[3:]} {each.ending}" for each in hits if each[:2] == case)
        if endings or missed:
            print(f"{case[0]:11} {case[1]:13} {endings}", f"({missed} missed)" if missed else "")
    print(f"{len(hits)} of {COUNT} faults struck in their phase:", tally(each.phase for each in hits))
    print("by role:", tally(each.role for each in hits))
    print("by ending:", tally(each.ending for each in hits))
    print("faults at an approval:", tally(f"{each.verdict} and {'sent' if each.went else 'not sent'}"
                                          for each in hits if each.phase == "approval"))
    failures = [run.result() for run in runs if not isinstance(run.result(), Result)]
    print(*failures, sep="\n")
    assert not failures, [each.partition("\n")[0] for each in failures]

    # Faults that miss would pass every other check.
    if COUNT >= len(CASES):
        for phase in VICTIMS:
            assert sum(each.phase == phase for each in hits) >= sum(each.phase == phase for each in results) / 2, phase
        assert {each.role for each in hits} == {role for _, role in CASES}
        assert any(each.went for each in results) and any(each.verdict == "deny" for each in results)
    if COUNT >= 10 * len(CASES):
        assert {each[:2] for each in hits} == set(CASES)


def test_a_paused_collector_is_ended_by_the_second_deadline(site):
    with every_role(site) as (run, roles):
        pause(roles["collect"])
        run.inspector.send(signal.SIGTERM)
        assert (run.wait(90).ending, run.report["changes"]["fate"]) == ("stopped", "checkpoint")
