"""`home.carry`: what an agent has learnt in a project is never lost to pruning, or to a run beside it."""
import signal

from harness.workspace import PAUSE, kill_everything, paused

RECALL = "cd ~/memory; grep -r '' . | sort"


def with_memory(project):
    project.site.config["home"] = {"ceiling": "confidential", "carry": ["/memory/"]}
    return project


def prune(site, *arguments):
    done = site.cordon("prune", "--older-than", "2999-01-01", *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_prune_keeps_the_latest_memory_of_each_project_and_says_why(project):
    site, other = with_memory(project).site, project.site.folder / "other"
    other.mkdir()
    first = project.run("mkdir ~/memory; echo one >~/memory/a").folder
    theirs = project.run("mkdir ~/memory; echo two >~/memory/a", "--workspace", other).folder
    second = project.run("true").folder
    said = prune(site, "--unapplied")
    assert f"keeping run {second.name}: it holds what the agent has learnt" in said and "--memory" in said
    assert [folder.exists() for folder in (first, theirs, second)] == [False, True, True]
    assert project.run(RECALL).stdout == "./a:one\n"
    prune(site, "--memory")
    assert not list(site.state.glob("*/report.json"))


def test_runs_at_once_all_pass_their_memory_on(any_project):
    project = with_memory(any_project)
    project.run("mkdir ~/memory; cd ~/memory; echo old | tee both early late db")
    slow = project.start(f"cd ~/memory; echo slow | tee both early slow db-wal; {PAUSE}; echo slow >late")
    waiting = paused(slow)
    project.run("cd ~/memory; echo quick | tee both late quick db")
    waiting.send(signal.SIGUSR1)
    assert slow.wait().code == 0
    assert prune(project.site).count("keeping run") == 2
    merged = ["./both:quick", "./db:quick", "./early:slow", "./late:slow", "./quick:quick", "./slow:slow"]
    assert project.run(RECALL + "; rm slow").stdout.split() == merged
    assert project.run(RECALL).stdout.split() == merged[:-1], "what was merged once is not merged again"


def test_a_killed_run_passes_on_its_memory_and_its_labels_beside_a_later_one(project):
    site = with_memory(project).site
    site.config["labels"] = {"input": "pii"}
    killed = project.start(f"mkdir ~/memory; echo killed >~/memory/a; {PAUSE}")
    paused(killed)
    site.config["labels"] = {"input": "public"}
    project.run("mkdir ~/memory; echo later >~/memory/b")
    kill_everything(killed)
    run = project.run(RECALL)
    assert run.stdout == "./a:killed\n./b:later\n" and "pii" in run.report["labels"]


def test_resuming_an_old_run_loses_no_memory_and_a_fresh_start_leaves_all_behind(project):
    old = with_memory(project).run("mkdir ~/memory; touch ~/memory/empty")
    project.run("echo newer >~/memory/a")
    project.run("echo resumed >~/memory/b", "--resume", old.folder)
    assert project.run(RECALL).stdout == "./a:newer\n./b:resumed\n"
    project.site.config["home"]["carry"] = []
    project.run("mkdir ~/memory; echo fresh >~/memory/c")
    assert with_memory(project).run(RECALL).stdout == "./c:fresh\n"
