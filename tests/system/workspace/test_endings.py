"""The agent's work outlives every ending, and a lack of room is never passed over."""
import os
import pty
import signal
import subprocess

import pytest

from harness.site import NOBODY, PYTHON, wait_until
from harness.workspace import PAUSE, Project, kill_everything, paused, project_kept

WORK = "echo saved | tee work >~/notes; git add work; git commit -qm second; echo more >>work; touch last"
FAULTS = {
    "all killed": kill_everything,
    "all terminated": lambda run: kill_everything(run, signal.SIGTERM),
    "bridge terminated": lambda run: run.four()["bridge"].send(signal.SIGTERM),
    "guard killed": lambda run: run.four()["gatewayd"].send(signal.SIGKILL),
    "bridge stalled": lambda run: run.four()["bridge"].send(signal.SIGSTOP),
    "quit": lambda run: run.inspector.send(signal.SIGQUIT),
}


def with_home(make_site, way):
    project = project_kept(make_site, way).write({"old": ""}).commit()
    project.site.config["home"] = {"ceiling": "confidential"}
    return project


def assert_nothing_is_lost(project, run):
    project.site.config["limits"] = {}
    resumed = project.run("cat ~/notes work; git log --format=%s", "--resume", run.folder)
    assert resumed.stdout == "saved\nsaved\nmore\nsecond\nfirst\n"
    assert resumed.report["labels"] == ["confidential"] and resumed.report["untrusted"]
    project.apply(run, "--commits")
    assert project.read("work") == "saved\nmore\n" and project.shell("git log --format=%s") == "second\nfirst\n"


@pytest.mark.parametrize("way, fault", [
    *((way, "all killed") for way in ("root", "root-memory", "rootless-copy")),
    *((way, fault) for way in ("rootless", "rootless-memory") for fault in FAULTS)])
def test_work_survives_a_fault(make_site, way, fault):
    project = with_home(make_site, way)
    run = project.start(f"{WORK}; {PAUSE}")
    paused(run)
    if way not in ("root", "rootless"):
        wait_until(lambda: {row["sink"] for row in run.audit("outcome")} >= {"workspace", "home"})
        project.await_checkpoint(run, "b/last")
    FAULTS[fault](run)
    if not hasattr(run, "code"):
        run.wait()
    assert run.code != 0 and (run.code < 0 or "cordon apply" in run.stderr)
    assert project.site.cordon("prune", "--older-than", "0s").returncode == 0 and run.folder.exists()
    assert_nothing_is_lost(project, run)


@pytest.mark.parametrize("ending, then, limits", [
    ("agent_failed", "exit 3", {}),
    ("deadline", "sleep 60", {"duration": "3s"}),
    ("output_limit", "yes", {"output": "1KiB"}),
    ("memory_limit", "exec tail /dev/zero", {"memory": "32MiB"}),
    ("stopped", PAUSE, {}),
])
def test_an_orderly_ending_takes_a_last_checkpoint(make_site, ending, then, limits):
    project = with_home(make_site, "root-memory")
    project.site.config["limits"].update(limits)
    run = project.start(f"{WORK}; {then}")
    if ending == "stopped":
        paused(run)
        project.site.cordon("stop", run.folder)
    assert run.wait().ending == ending and "2 files changed, 1 commit" in run.stderr
    assert_nothing_is_lost(project, run)


def test_a_denied_checkpoint_stores_nothing_leaves_the_earlier_ones_and_is_reported_at_once(project):
    site = project.site
    site.policy("""permit (principal, action, resource);
        forbid (principal, action, resource)
        when { context has arguments && context.arguments has paths && context.arguments.paths.contains("no") };""")
    run = project.start(f"echo fine >early; {PAUSE}; echo {site.canary} | tee no >late; sleep 600")
    waiting = paused(run)
    project.await_checkpoint(run, "b/early")
    waiting.send(signal.SIGUSR1)
    assert run.child.stderr.readline() == "cordon: the agent's work is not being saved: policy\n"
    site.cordon("stop", run.folder)
    assert "not released, but an earlier checkpoint is kept" in run.wait().stderr
    assert site.canary.encode() not in project.stored()
    assert "an earlier checkpoint" in project.apply(run).stderr and os.listdir(project.path) == ["early"]


def test_a_journal_starts_afresh_and_does_not_grow_without_end(make_site):
    project = project_kept(make_site, "root-memory")
    run = project.start(f"for n in 1 2 3 4 5; do head -c 12M /dev/urandom >big; touch round-$n; {PAUSE}; done\n"
                        "cksum <big")
    for number in range(1, 6):
        project.await_checkpoint(run, f"round-{number}", "--stat")
        paused(run).send(signal.SIGUSR1)
    assert run.wait().code == 0, run.stderr
    sizes = [file.stat().st_size for file in (run.folder / "released/work").glob("changes.*")]
    assert len(sizes) == 2 and min(sizes) > 0
    project.apply(run)
    assert project.shell("cksum <big") == run.stdout


def test_a_rule_that_wants_approval_makes_apply_ask(project):
    site = project.site
    site.policy("""permit (principal, action, resource);
        @approval forbid (principal, action, resource == Resource::"workspace");""")
    run = project.run("touch new")
    assert "wants a person to approve" in project.apply(run, code=1).stderr
    del site.config["policy"]
    assert "wants a person" in project.apply(project.run("true", "--resume", run.folder), code=1).stderr
    for answer, code in ((b"n\n", 1), (b"y\n", 0)):
        ours, theirs = pty.openpty()
        os.write(ours, answer)
        assert "new | 0" in project.apply(run, stdin=theirs, code=code).stdout
        for end in (ours, theirs):
            os.close(end)
    assert os.listdir(project.path) == ["new"]


@pytest.mark.parametrize("script", [
    "head -c 2M /dev/zero >big || true; seq 9000 >cut || true; sleep 600",
    "head -c 2M /dev/zero >big || true; seq 9000 >cut || true; rm big",
    "mkdir many; touch many/{1..3000} 2>/dev/null || true; sleep 600"], ids=["bytes", "for a moment", "files"])
def test_a_full_workspace_ends_the_run_and_what_it_cut_is_not_applied(make_site, script):
    project = Project(make_site(NOBODY), size="1MiB").write({"cut": "precious\n"})
    run = project.run(f"echo kept >work; {script}", code=4)
    assert run.ending == "workspace_full" and "the workspace is full" in run.stderr
    assert "may have cut it short" in project.apply(run).stderr
    assert (project.read("work"), project.read("cut")) == ("kept\n", "precious\n")
    assert not (project.path / "big").exists()


def test_the_size_binds_on_disk_too(either_project):
    project = either_project
    project.site.config["limits"]["tmp"] = "1MiB"
    project.site.config["workspace"]["size"] = "8MiB"
    fill = f"{PYTHON} -S -c 'import os; os.posix_fallocate(1, 0, 1 << 20)' >small; ! fallocate -l 1G huge"
    flood = "while :; do head -c 1M /dev/zero; sleep 0.01; done >big"
    run = project.run(f"echo kept >work; {fill}; sleep 0.5; {flood}", code=4)
    assert (run.ending, run.report["layers"]) == ("workspace_full", "disk")
    assert "left out: big" in project.apply(run).stderr and project.read("work") == "kept\n"
    assert not (project.path / "big").exists()
    project.apply(run, "--", "big")
    assert (project.path / "big").stat().st_size > 6 << 20


def test_work_survives_a_full_state_disk(project):
    site = project.site
    site.state.mkdir()
    script = f"""mount -t tmpfs -o size=8m tmpfs '{site.state}'; head -c 4M /dev/zero >'{site.state}/ballast'
        "$@" || echo "exit $?"; rm '{site.state}/ballast'; "$1" apply last"""
    site.write("input", "echo kept >work; sleep 0.5; cat /dev/zero >big || sleep 600")
    command = [site.programs / "cordon", "run", site.save(), "--input", site.folder / "input"]
    done = subprocess.run(["unshare", "--mount", "sh", "-ec", script, "sh", *command], env=site.env,
                          cwd=site.folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0 and "exit" in done.stdout and "the workspace is full" in done.stderr, done.stderr
    assert os.listdir(project.path) == ["work"]


def test_a_file_that_was_cut_stays_in_doubt_after_a_resume_until_it_is_written_again(make_site):
    project = Project(make_site(NOBODY), size="1MiB").write({"cut": "precious\n", "gone": ""})
    project.run("rm gone; head -c 2M /dev/zero >big || true; seq 9000 >cut || true; sleep 600", code=4)
    project.site.config["workspace"]["size"] = "64MiB"
    untouched = project.run("test ! -e gone; rm big", "--resume", "last", code=4)
    assert "left out: cut" in project.apply(untouched).stderr and project.read("cut") == "precious\n"
    project.apply(project.run("echo whole >cut", "--resume", "last"))
    assert os.listdir(project.path) == ["cut"] and project.read("cut") == "whole\n"
