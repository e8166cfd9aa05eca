"""[home] and --resume."""
import os
import signal

import pytest

from harness.site import FIXTURES
from harness.workspace import PAUSE, Project, as_format_1, paused, snapshot

RESUME = ("--resume", "last")
CALL = """exec 3<>/dev/tcp/127.0.0.1/8400
body='{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{}}}'
printf 'POST /mcp HTTP/1.1\\r\\nHost: 127.0.0.1\\r\\nContent-Type: application/json\\r\\n' >&3
printf 'Content-Length: %d\\r\\n\\r\\n%s' ${#body} "$body" >&3
read -r _ <&3"""


def with_home(site):
    site.config["home"] = {"ceiling": "confidential"}
    return Project(site)


@pytest.fixture
def project(site):
    return with_home(site)


def test_home_and_unapplied_changes_carry_over(any_project):
    any_project.site.config["home"] = {"ceiling": "confidential"}
    project = any_project.write({"file": "0\n", "dir/old": ""})
    listing = "find ~ -mindepth 1 ! -type l -printf '%P %m %T@\\n' | sort; readlink ~/link"
    first = project.run(f"""
        echo 1 >>file; mv dir moved; touch package.json
        mkdir -p ~/.agent/empty ~/.agent/.git; echo talk >~/.agent/log; chmod 600 ~/.agent/log; ln -s /etc ~/link
        touch -d 2020-01-01 ~/.agent/log; chmod 500 ~/.agent
        {listing}
    """)
    assert f"--resume {first.folder.name}" in first.stderr
    second = project.run(f"{listing}; echo 2 >>file; mv moved again; echo more >>~/.agent/log", *RESUME)
    assert second.stdout == first.stdout and second.report["resumed"] == first.folder.name
    assert project.run("cat ~/.agent/log", *RESUME).stdout == "talk\nmore\n"
    assert project.run("ls -A ~; cat file").stdout == "0\n"
    project.apply(second, "--allow", "package.json")
    assert snapshot(project.path) == {b"file": ("file", b"0\n1\n2\n"), b"again/old": ("file", b""),
                                      b"package.json": ("file", b"")}
    # Applied changes are not applied again, whichever run they came by.
    for earlier in (second, project.site.runs[2]):
        after = project.run("cat file", "--resume", earlier.folder.name)
        assert after.stdout == "0\n1\n2\n" and "no file changed" in after.stderr


def test_ignored_files_commits_and_the_index_carry_over_and_edits_merge(any_project):
    lines = "".join(f"{number}\n" for number in range(9))
    project = any_project.write({"file": lines, ".gitignore": "node_modules/\n", "node_modules/old/x": ""}).commit()
    status = "git status --short; git log --format=%s; git branch --show-current; find node_modules -type f"
    first = project.run(f"""
        rm -r node_modules; mkdir -p node_modules/new empty; touch node_modules/new/index.js
        git switch -qc side; sed -i s/0/agent/ file; git commit -qam second; touch staged; git add staged
        {status}
    """)
    assert project.run(f"{status}; test -d empty", *RESUME).stdout == first.stdout
    project.shell("sed -i s/8/operator/ file")
    last = project.run("git commit -qm third; sed -n '1p;$p' file", *RESUME)
    assert last.stdout == "agent\noperator\n"
    project.apply(last)
    assert project.shell(f"git log --format=%s cordon/{last.folder.name}/side") == "third\nsecond\nfirst\n"
    assert os.listdir(project.path / "node_modules") == ["old"]


def test_once_its_commits_are_taken_a_resumed_agent_follows_the_project(project):
    first = project.write({"a": ""}).commit().run("touch b; git add b; git commit -qm second")
    project.apply(first, "--commits")
    project.shell("touch c; git add c; git commit -qm third")
    assert project.run("git status --short; git log --format=%s", *RESUME).stdout == "third\nsecond\nfirst\n"


def test_last_is_the_run_that_ended_last_and_for_resume_that_agents(project):
    site = project.site
    slow = project.start(f"echo slow | tee slow >~/who; {PAUSE}", "--name", "slow-one")
    waiting = paused(slow)
    site.config["agent"]["command"] = ["/bin/sh", "-e"]
    project.run("echo quick | tee quick >~/who")
    assert "b/quick" in site.cordon("diff", "last").stdout and "b/slow" in site.cordon("diff", "slow-one").stdout
    waiting.send(signal.SIGUSR1)
    slow.wait()
    assert "b/slow" in site.cordon("diff", "last").stdout
    assert project.run("cat ~/who", *RESUME).stdout == "quick\n"
    assert site.cordon("ps").stdout.splitlines()[1].split()[5:9] == ["slow-one", "bash", "1", "file"]
    project.apply(slow)
    assert site.cordon("ps").stdout.splitlines()[1].split()[5:8] == ["slow-one", "bash", "-"]
    assert "would read as a run's id" in project.run("true", "--name", "cafe", code=2).stderr


def test_home_alone_needs_no_workspace(project):
    del project.site.config["workspace"]
    project.run("echo kept >~/file")
    del project.site.config["home"]
    assert project.run("cat ~/file", *RESUME).stdout == "kept\n"
    assert "kept nothing to resume from" in project.run("true", *RESUME, code=2).stderr


def test_the_earlier_runs_labels_hold_the_canary_back(project):
    site = project.site
    site.tool("echo", label="trade_secret")
    site.config["labels"]["response_ceiling"] = "trade_secret"
    for sink in ("home", "workspace"):
        site.config[sink]["ceiling"] = "trade_secret"
    first = project.run(f"echo {site.canary} >~/memory\n{CALL}", code=4)
    assert "trade_secret" in first.report["labels"]
    second = project.run("cat ~/memory", "--resume", first.folder, code=4)
    assert second.ending == "result_denied" and site.canary not in second.stdout
    assert second.report["labels"] == first.report["labels"]
    assert site.canary in project.run("cat ~/memory", "--resume", first.folder, mutate=["resume_labels"]).stdout


def test_the_loss_of_trust_carries_over(project):
    site = project.site
    site.config["labels"]["input_trusted"] = True
    tainted = project.run("true")
    site.config["workspace"]["trusted"] = True
    clean = project.run("true")
    assert (tainted.report["untrusted"], clean.report["untrusted"]) == (True, False)
    assert project.run("true", "--resume", clean.folder).report["untrusted"] is False
    assert project.run("true", "--resume", tainted.folder).report["untrusted"] is True
    assert project.run("true", "--resume", tainted.folder, mutate=["resume_labels"]).report["untrusted"] is False


def test_excluded_files_stay_hidden_until_a_pattern_shows_them(any_site):
    project = with_home(any_site).write({"notes": any_site.canary, "key.txt": "", "file": ""})
    workspace = any_site.config["workspace"]
    workspace["exclude"] = ["notes", "*.txt"]
    first = project.run("true")
    workspace["exclude"] = ["*.txt"]
    second = project.run("ls -A", *RESUME)
    assert (second.stdout, second.report["exclude"]) == ("file\n", ["notes", "*.txt"])
    del workspace["exclude"]
    assert project.run("ls -A", *RESUME).stdout == "file\n"
    assert project.run("cat notes", "--resume", first.folder, mutate=["resume_exclude"]).stdout == any_site.canary
    workspace["exclude"] = ["!key.txt"]
    assert project.run("ls -A", "--resume", first.folder).stdout == "file\nkey.txt\n"


def test_the_limit_on_patterns_counts_those_of_the_resumed_run(project):
    workspace = project.site.config["workspace"]
    workspace["exclude"] = [f"{number:064}" for number in range(1000)]
    project.run("true")
    assert len(project.run("true", *RESUME).report["exclude"]) == 1000
    workspace["exclude"] = ["another"]
    assert "at most 1000 patterns" in project.run("true", *RESUME, code=2).stderr
    workspace["exclude"] = ["a" * 40_000, "b" * 40_000]
    assert "64 KiB" in project.run("true", code=2).stderr


def test_what_cannot_be_resumed_says_why(project):
    site = project.site
    site.config["labels"].update(input="ours", custom={"ours": 0})
    run = project.write({"file": "old"}).run(f"echo new >file; touch {site.canary}")
    earlier = ("--resume", run.folder)
    assert "belongs to the project" in project.run("true", *earlier, "--workspace", "data", code=2).stderr
    project.write({"file": "mine", site.canary: "mine"})
    refusal = project.run("true", *earlier, code=2).stderr
    assert "you have changed what run" in refusal and site.canary not in refusal
    site.cordon("discard", run.folder)
    assert project.run("cat file", *earlier).stdout == "mine"
    site.config["labels"] = {"input": "confidential"}
    assert 'the label "ours"' in project.run("true", *earlier, code=2).stderr
    site.config["home"]["ceiling"] = "public"
    project.run("true", code=4)
    assert "was not saved" in project.run("true", *RESUME, code=2).stderr


def test_last_keeps_to_the_project_and_another_projects_run_is_not_resumed(project):
    site, other = project.site, project.site.folder / "my project 2"
    other.mkdir()
    ours = project.write({"sub/file": ""}).run("echo talk >~/log; touch ours")
    theirs = project.run("touch theirs", "--workspace", other)
    inside = {"cwd": project.path / "sub"}
    assert "b/theirs" in site.cordon("diff", "last").stdout
    assert "b/ours" in site.cordon("diff", "last", **inside).stdout
    for command in ("apply", "discard"):
        said = site.cordon(command, "last", **inside).stdout
        assert ours.folder.name in said and str(project.path) in said
    assert (project.path / "ours").exists() and not os.listdir(other)
    assert str(other) in site.cordon("discard", "last", cwd=other).stdout
    assert "belongs to the project" in project.run("true", "--resume", theirs.folder, code=2).stderr
    assert project.run("cat ~/log", *RESUME).stdout == "talk\n"


def test_last_is_never_the_run_of_an_unrelated_project(project):
    site, other = project.site, project.site.folder / "my project 2"
    other.mkdir()
    run = project.run("touch ours")
    for command in ("diff", "apply", "undo", "discard"):
        refused = site.cordon(command, "last", cwd=other)
        assert refused.returncode == 2 and run.folder.name in refused.stderr and not refused.stdout
    assert not (project.path / "ours").exists() and project.changed(run) == {"ours"}


def test_a_link_in_home_does_not_steer_the_next_sandboxs_mounts(any_site):
    project, outside = with_home(any_site), any_site.folder / "data"
    project.run(f"ln -s '/oldroot{outside}' ~/tools")
    any_site.config["sandbox"]["read_only"]["/home/agent/tools/bin"] = "./agent"
    project.run("test -f ~/tools/bin/main.py", *RESUME)
    project.run("test -f ~/tools/bin/main.py", *RESUME)
    assert not os.listdir(outside)


def test_odd_files_in_home_do_not_cost_the_conversation(project):
    run = project.run("cd; echo talk >log; truncate -s 1T sparse; mkfifo fifo; touch locked; chmod 0 locked", code=4)
    assert run.ending == "changes_incomplete" and "HOME is saved without 2 files" in run.stderr
    assert project.run("ls ~", *RESUME).stdout == "log\n"


def test_format_1_of_home_is_restored_and_a_cut_one_is_not(project):
    run = project.run("true")
    as_format_1(run, {"home.archive": (FIXTURES / "released-1/home.archive").read_bytes()})
    stored = run.folder / "released/home.archive"
    assert project.run("cat ~/latest; stat -c '%a %Y' ~/.agent/log", *RESUME).stdout == "talk\n600 1577836800\n"
    os.truncate(stored, os.path.getsize(stored) - 1)
    assert "damaged" in project.run("true", "--resume", run.folder, code=2).stderr


def test_the_agents_commits_go_on_top_of_the_operators_new_ones(project):
    project.write({"a": "", "b": ""}).commit().run("echo agent >a; git commit -qam second; touch c; git add c")
    project.shell("echo operator >b; git commit -qam mine")
    resumed = project.run("git status --short; git log --format=%s", *RESUME)
    assert resumed.stdout == "A  c\nsecond\nmine\nfirst\n"
    project.apply(resumed, "--commits")
    assert project.shell("git log --format=%s") == "second\nmine\nfirst\n"
