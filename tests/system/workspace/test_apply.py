"""cordon diff, apply and discard."""
import hashlib
import os
import pty
import shutil

import pytest

from harness.site import FIXTURES, NOBODY
from harness.workspace import PAUSE, Project, paused, snapshot


@pytest.fixture
def project(site):
    return Project(site)


def store(run, patch):
    """As if the guard had released it."""
    (run.folder / "released/changes.patch").write_text(f"cordon-changes 1 {len(patch)}\n{patch}")


def creation(path, content="x\n", mode="100644"):
    blob = hashlib.sha1(f"blob {len(content)}\0{content}".encode()).hexdigest()
    end = "" if content.endswith("\n") else "\n\\ No newline at end of file\n"
    return (f"diff --git a/{path} b/{path}\nnew file mode {mode}\nindex {'0' * 40}..{blob}\n"
            f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,1 @@\n+{content}{end}")


@pytest.mark.parametrize("meanwhile, name", [
    ("echo far away >>edited", "edited"), ("rm edited", "edited"), ("chmod +x edited", "edited"),
    ("echo more >>deleted", "deleted"), ("echo other >new", "new"), ("mkdir new; touch new/file", "new"),
    ("rm edited; mkfifo edited", "edited"),
])
def test_a_file_that_changed_on_the_host_stops_everything(project, meanwhile, name):
    project.write({"edited": "1\n2\n3\n4\n5\n6\n", "deleted": "x", "calm": "old"})
    run = project.run("sed -i s/1/one/ edited; rm deleted; mkdir fresh; echo new | tee new fresh/file >calm")
    project.shell(meanwhile)
    assert f"cordon: {name}: " in project.apply(run, code=1).stderr
    assert not (project.path / "fresh").exists()


def test_without_the_check_the_operators_work_is_lost(project):
    run = project.write({"file": "old"}).run("rm file")
    project.write({"file": "precious"}).apply(run, mutate=["apply_conflicts"])
    assert not snapshot(project.path)


def test_a_failure_half_way_is_rolled_back(make_site):
    project = Project(make_site(NOBODY)).write({"a": "old", "b/gone": "old", "z/kept": ""})
    run = project.run("echo new >a; rm -r b; mkdir c; touch c/new z/new")
    project.shell("chmod 555 z")
    assert "z/new: Permission denied" in project.apply(run, code=1).stderr
    assert sorted(os.listdir(project.path)) == ["a", "b", "z"]
    project.shell("chmod 755 z")
    project.apply(run)


def test_nothing_is_written_through_a_link(any_site):
    project, outside = Project(any_site).write({"dir/file": "old"}), any_site.folder / "data"
    run = project.run("touch dir/new")
    project.shell("rm -r dir; ln -s ../data dir")
    assert "dir/new: a folder above it is now a link" in project.apply(run, code=1).stderr
    store(run, creation("link", "../data", "120000") + creation("link/new"))
    project.apply(run, code=1)
    project.path.rename(any_site.folder / "away")
    project.path.symlink_to("data")
    store(run, creation("new"))
    assert "now a link" in project.apply(run, code=2).stderr
    assert not os.listdir(outside)


def test_no_path_leads_outside_or_into_git(project):
    run = project.write({"sub/.git/config": "", "file": ""}).commit().run(
        "mkdir -p other/.GIT; touch work .git/hooks/post-commit sub/.git/new other/.GIT/config other/.git")
    assert project.changed(run) == {"work"}
    for path in ("../data/new", f"{project.site.folder}/data/new", ".git/hooks/new", "sub/.git/new", "x/.git",
                 ".Git/new", ".git./new", "GIT~1/new", "a/../.git/new", ".cordon-apply/new-0"):
        store(run, creation(path))
        assert "damaged" in project.apply(run, "--allow", "*", code=1).stderr, path
    assert not list(project.site.folder.rglob("new"))
    store(run, creation("plain/new"))
    project.apply(run)
    assert project.read("plain/new") == "x\n"


def test_files_that_run_later_need_allow(project):
    later = [".github/workflows/ci.yml", "web/package.json", "CLAUDE.md", ".envrc", ".VSCode/tasks.json", "bare/HEAD"]
    script = "".join(f"mkdir -p $(dirname {name}); touch {name}; " for name in later)
    run = project.run(script + "touch main.py; ln -s web .claude")
    refusal = project.apply(run, code=1).stderr
    assert all(f"cordon: {name}: " in refusal for name in [*later, ".claude"]) and "main.py" not in refusal
    allowed = [word for name in [".github/", "*.json", "./CLAUDE.md", ".claude", "bare"] for word in ("--allow", name)]
    assert project.apply(run, *allowed, code=1).stderr.count("needs --allow") == 1
    project.apply(run, *allowed, "--allow", ".envrc")
    run = project.run("touch .mcp.json bare/config")
    assert project.apply(run, code=1).stderr.count("needs --allow") == 2
    project.apply(run, mutate=["apply_protection"])


def test_cordons_own_configuration_needs_allow(project):
    site = project.site
    project.write({"setup/rules.txt": "permit (principal, action, resource);"})
    site.config["policy"] = {"files": ["./rules.txt"]}
    site.config["workspace"]["path"] = ".."
    del site.config["sandbox"]["read_only"]
    site.write(project.path / "setup/agent.toml", site.save().read_text())
    site.save = lambda: project.path / "setup/agent.toml"
    refusal = project.apply(project.run("echo | tee -a setup/* >setup/other"), code=1).stderr
    assert "setup/agent.toml" in refusal and "setup/rules.txt" in refusal and "other" not in refusal


def test_root_applies_as_the_projects_owner_and_keeps_permissions(project):
    project.write({"private": "old", "script": "old"})
    project.shell(f"chmod 600 private; chmod 640 script; chown -R {NOBODY}:{NOBODY} .")
    project.apply(project.run("echo new | tee private script >new; chmod +x script"))
    found = {file.name: (file.stat().st_uid, file.stat().st_mode & 0o777) for file in project.path.iterdir()}
    assert found == {"private": (NOBODY, 0o600), "script": (NOBODY, 0o750), "new": (NOBODY, 0o644)}


def test_diff_escapes_on_a_terminal_and_is_exact_in_a_pipe(project):
    run = project.run(r"printf 'a\033]52;c;eA==\007 \342\200\256b\rc\n' >$'\033[2Jname'")
    assert b"+a\x1b]52;c;eA==\x07 \xe2\x80\xaeb\rc\n" in project.diff(run)
    ours, theirs = pty.openpty()
    assert project.site.cordon("diff", "last", stdout=theirs, env={**project.site.env, "NO_COLOR": "1"}).returncode == 0
    shown = os.read(ours, 4096)
    for end in (ours, theirs):
        os.close(end)
    assert rb"+a\u001b]52;c;eA==\u0007 \u202eb\u000dc" in shown and b"\x1b" not in shown


def test_a_small_edit_of_a_large_file_is_a_small_patch(project):
    project.write({"big": "".join(f"{n % 1000}\n" for n in range(50_000))})
    run = project.run("sed -i '10s/$/x/; 25000d; 49000i new' big")
    assert project.diff(run).count(b"@@ -") == 3 and len(project.diff(run)) < 500
    run = project.run("sort -o big big; sha256sum <big")
    project.apply(run)
    assert project.shell("sha256sum <big") == run.stdout


def test_applying_twice_and_discarding(project):
    site = project.site
    run = project.run("echo once >>file")
    project.apply(run)
    assert "already applied" in project.apply(run).stdout and project.read("file") == "once\n"
    assert project.changed(run) == {"file"}
    run = project.run(f"echo {site.canary} >file")
    assert site.cordon("discard", "last").returncode == 0
    assert site.canary.encode() not in project.stored()
    assert "discarded" in project.apply(run, code=2).stderr


def test_a_live_run_and_one_without_a_workspace_are_named(project):
    site = project.site
    run = project.start(PAUSE)
    paused(run)
    for command in ("diff", "apply", "discard"):
        assert "still live" in site.cordon(command, run.folder).stderr
    del site.config["workspace"]
    assert "had no workspace" in site.cordon("diff", project.run("true").folder).stderr


def test_format_1_applies_and_a_cut_or_newer_file_does_not(project):
    run = project.write({"notes.txt": "one\ntwo\n", "old": "gone\n"}).run("touch x")
    stored, sample = run.folder / "released/changes.patch", (FIXTURES / "released-1/changes.patch").read_bytes()
    for spoiled in (sample[:sample.rindex(b"diff --git")], sample.replace(b"changes 1", b"changes 2")):
        stored.write_bytes(spoiled)
        assert "damaged, or from a newer Cordon" in project.apply(run, code=1).stderr
        assert project.site.cordon("diff", "last").returncode == 1
    shutil.copy(FIXTURES / "released-1/changes.patch", stored)
    project.apply(run)
    assert snapshot(project.path) == {b"notes.txt": ("executable", b"one\n2\n"), b"chart.bin": ("file", b"\0\1"),
                                      b"link": ("link", b"notes.txt")}


def apply_killed_at(project, run, call, count):
    """Each applier is killed in place of that call."""
    site = project.site
    site.prefix = ["strace", "-f", "-o", site.folder / "trace", f"--trace={call}",
                   f"--inject={call}:signal=KILL:when={count}"]
    applied = site.cordon("apply", run.folder)
    site.prefix = []
    return applied, (site.folder / "trace").read_text().count("killed by SIGKILL")


@pytest.mark.parametrize("call, counts", [("fchmod", [2]), ("renameat", range(1, 11)), ("unlinkat", [1, 3, 7])])
def test_the_work_of_a_killed_applier_is_finished(project, call, counts):
    old = {"edited": "old", "edited too": "older", "file": "x", "folder/file": "y", "gone/file": "z"}
    run = project.write(old).run("""
        echo new | tee edited* >added
        rm -r file folder gone; mkdir file; echo new | tee file/in >folder""")
    new, patch, kills_survived = project.applied_by_git(run), project.diff(run).decode(), 0
    for count in counts:
        applied, kills = apply_killed_at(project, run, call, count)
        assert (kills, applied.returncode) in ((1, 0), (2, 1)), applied.stderr
        if kills == 2:
            assert "partly changed" in applied.stderr
            project.apply(run)
        kills_survived += kills == 1
        assert snapshot(project.path) == new and sorted(os.listdir(project.path)) == [
            "added", "edited", "edited too", "file", "folder"]
        project.shell("rm -r *")
        project.write(old)
        store(run, patch)
    assert kills_survived or call != "renameat"


def test_the_old_files_of_a_killed_apply_outlast_a_conflict_and_another_patch(project):
    project.write({"a": "old a", "b": "old b", "c": "old c"})
    run, other = project.run("rm a; echo new | tee b >c"), project.run("touch d")
    assert apply_killed_at(project, run, "renameat", 2)[1] == 2
    project.write({"c": "mine"})
    for each, advice in ((other, "apply that run again"), (run, "partly changed")):
        assert advice in project.site.cordon("apply", each.folder).stderr
        assert {b"old a", b"old b", b"mine"} <= {content for _, content in snapshot(project.path).values()}
    project.write({"c": "old c"}).apply(run)
    project.apply(other)
    assert snapshot(project.path) == {b"b": ("file", b"new\n"), b"c": ("file", b"new\n"), b"d": ("file", b"")}


def test_one_apply_at_a_time(project):
    run = project.run("touch new")
    project.site.prefix = ["flock", project.path]
    assert "another `cordon apply` is at work" in project.apply(run, code=1).stderr
