"""cordon diff, apply, undo and discard, for files."""
import hashlib
import os
import pty
import shutil
import signal
import types

import pytest

from harness.site import FIXTURES, NOBODY, Process, wait_until
from harness.workspace import PAUSE, Project, as_format_1, paused, snapshot

LINES = "".join(f"{number}\n" for number in range(1, 10))


def store(run, patch):
    as_format_1(run, {"changes.patch": f"cordon-changes 1 {len(patch)}\n{patch}".encode()})


def creation(path, content="x\n", mode="100644"):
    blob = hashlib.sha1(f"blob {len(content)}\0{content}".encode()).hexdigest()
    end = "" if content.endswith("\n") else "\n\\ No newline at end of file\n"
    return (f"diff --git a/{path} b/{path}\nnew file mode {mode}\nindex {'0' * 40}..{blob}\n"
            f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,1 @@\n+{content}{end}")


@pytest.mark.parametrize("meanwhile, name", [
    ("sed -i s/1/uno/ edited", "edited"), ("rm edited", "edited"),
    ("echo more >>deleted", "deleted"), ("echo other >new", "new"), ("mkdir new; touch new/file", "new"),
    ("rm edited; mkfifo edited", "edited"),
])
def test_a_true_conflict_stops_everything(project, meanwhile, name):
    project.write({"edited": "1\n2\n3\n4\n5\n6\n", "deleted": "x", "calm": "old"})
    run = project.run("sed -i s/1/one/ edited; rm deleted; mkdir fresh; echo new | tee new fresh/file >calm")
    project.shell(meanwhile)
    assert f"cordon: {name}: " in project.apply(run, code=1).stderr
    assert not (project.path / "fresh").exists()


def test_edits_to_different_lines_merge(any_project):
    project = any_project.write({"tracked": LINES, "dirty": LINES, "moved": LINES + "moved\n", "mode": LINES}).commit()
    project.write({"untracked": LINES, "dirty": LINES.replace("5", "five")})
    names = "tracked dirty untracked"
    first = project.beside(f"sed -i s/1/agent/ {names} mode; mv moved there",
                           f"sed -i s/9/operator/ {names} moved; chmod +x mode")
    assert b"new file" not in project.diff(first, "--", "tracked", "dirty", "untracked")
    second = project.run(f"sed -i s/3/other/ {names}")
    project.apply(first)
    project.apply(second)
    merged = LINES.replace("1", "agent").replace("3", "other").replace("9", "operator")
    assert (project.read("tracked"), project.read("untracked")) == (merged, merged)
    assert project.read("dirty") == merged.replace("5", "five")
    assert project.read("there") == LINES.replace("9", "operator") + "moved\n" and not (project.path / "moved").exists()
    assert snapshot(project.path)[b"mode"] == ("executable", LINES.replace("1", "agent").encode())


def test_a_conflict_offers_markers_and_they_can_be_undone(project):
    project.write({"both": LINES, "binary": "\0old", "calm": ""}).commit()
    run = project.beside(r"sed -i s/1/agent/ both; printf '\0agent' >binary; echo new >calm",
                         r"sed -i s/1/mine/ both; printf '\0mine' >binary")
    before = snapshot(project.path)
    assert f"cordon apply {run.folder.name} --markers" in project.apply(run, code=1).stderr
    assert "conflict: binary" in project.apply(run, "--markers", code=1).stderr
    assert project.read("both").startswith("<<<<<<< yours\nmine\n=======\nagent\n>>>>>>> agent\n2\n")
    assert (project.read("binary"), project.read("calm")) == ("\0mine", "new\n")
    project.undo(run)
    assert snapshot(project.path) == before


def test_a_folder_that_the_operator_swaps_in_is_not_overwritten(any_project):
    project = any_project.write({"src/f": "old\n", "../data/newer/f": "newer\n"}).commit()
    for name in ("newer", "newer/f"):
        shutil.chown(project.site.folder / "data" / name, project.site.user or 0, project.site.user or 0)
    run = project.start(f"{PAUSE}; echo agent >src/f")
    waiting = paused(run)
    project.shell("mv src ../data/old; mv ../data/newer src")
    waiting.send(signal.SIGUSR1)
    assert run.wait().code == 0, run.stderr
    assert "src/f: " in project.apply(run, code=1).stderr


def test_what_the_operator_removes_meanwhile_is_not_brought_back(any_project):
    names = ["top", "src/deleted", "src/moved", "dir/file", "untracked"]
    project = any_project.write(dict.fromkeys([*names[:-1], "calm/earlier", "calm/kept"], "old\n")).commit()
    project.shell("rm calm/earlier; echo old >untracked")
    run = project.beside("echo agent | tee -a top src/{deleted,moved,new} dir/file calm/earlier untracked",
                         "rm top src/deleted untracked; git mv src/moved there; mv dir renamed")
    refusal = project.apply(run, code=1).stderr
    assert all(f"{name}: you deleted or moved it" in refusal for name in names), refusal
    assert "earlier" not in refusal and "src/new" not in refusal
    project.apply(run, "--", "src/new", "calm")
    assert project.read("src/new") == project.read("calm/earlier") == "agent\n"


def test_a_file_too_large_for_the_baseline_is_never_overwritten(project):
    project.write({"data": "x" * (5 << 20), "other": "y" * (5 << 20)})
    run = project.beside("echo agent | tee -a data >>other", "echo mine >>other")
    assert "other: " in project.apply(run, code=1).stderr
    project.apply(run, "data")
    assert project.read("data").endswith("xagent\n")


def test_a_live_run_is_applied_in_parts_and_again(any_project):
    project = any_project.write({"a": LINES, "sub/b": "b\n", "back": "old\n"}).commit()
    run = project.start(f"sed -i s/1/one/ a; echo 1 | tee sub/b back >brief; {PAUSE}\n"
                        "sed -i s/one/uno/ a; rm brief; echo old >back")
    waiting = paused(run)
    project.await_checkpoint(run, "brief")
    assert b"sub/b | 2 +-" in project.diff(run, "--stat", "--", "sub")
    project.apply(run, "b", cwd=project.path / "sub")
    assert (project.read("a"), project.read("sub/b")) == (LINES, "1\n")
    project.apply(run)
    project.shell("sed -i s/9/nine/ a; echo mine >sub/b")
    waiting.send(signal.SIGUSR1)
    assert run.wait().code == 0, run.stderr
    project.apply(run)
    assert snapshot(project.path) == {b"a": ("file", LINES.replace("1", "uno").replace("9", "nine").encode()),
                                      b"sub/b": ("file", b"mine\n"), b"back": ("file", b"old\n")}
    assert "has no change to missing" in project.apply(run, "--", "missing", code=1).stderr


def test_undo_takes_back_one_apply_at_a_time_and_keeps_later_edits(either_project):
    project = either_project.write({"a": LINES, "private": "x", "dir/gone": "y"}).commit()
    project.shell("chmod 600 private")
    before = snapshot(project.path)
    run = project.run("sed -i s/1/one/ a; rm -r private dir; mkdir new; ln -s a new/link")
    project.apply(run, "--", "a")
    project.apply(run)
    project.shell("sed -i s/9/nine/ a")
    project.undo(run)
    assert project.read("a") == LINES.replace("1", "one").replace("9", "nine") and not (project.path / "new").exists()
    assert (project.path / "private").stat().st_mode & 0o777 == 0o600
    project.shell("sed -i s/one/mine/ a")
    assert "a: you have since changed" in project.undo(run, code=1).stderr
    project.shell("sed -i s/mine/one/ a")
    project.undo(run)
    assert snapshot(project.path) == {**before, b"a": ("file", LINES.replace("9", "nine").encode())}
    assert "nothing of run" in project.undo(run, code=1).stderr
    project.apply(run)
    assert project.read("a").startswith("one")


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
    project.shell("rm dir")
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
    project.apply(run, "--allow", "*")
    assert "no change" in project.apply(run, "--allow", "*", "--", "other/.git", code=1).stderr
    assert not (project.path / ".git/hooks/post-commit").exists() and not (project.path / "other").exists()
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
    assert site.cordon("keygen", site.folder / "data/auditor").returncode == 0
    shutil.copy(site.folder / "data/auditor.pub", project.path / "setup/recipient")
    site.config["transcript"] = {"recipient": "./recipient", "ceiling": "confidential"}
    site.config["workspace"]["path"] = ".."
    del site.config["sandbox"]["read_only"]
    site.write(project.path / "setup/agent.toml", site.save().read_text())
    site.save = lambda: project.path / "setup/agent.toml"
    refusal = project.apply(project.run("echo | tee -a setup/* >setup/other"), code=1).stderr
    assert all(f"setup/{name}: " in refusal for name in ("agent.toml", "rules.txt", "recipient")), refusal
    assert "other" not in refusal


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


def test_a_live_run_is_not_discarded_and_one_without_a_workspace_is_named(project):
    site = project.site
    run = project.start(PAUSE)
    paused(run)
    assert "still live" in site.cordon("discard", run.folder).stderr
    del site.config["workspace"]
    assert "had no workspace" in site.cordon("diff", project.run("true").folder).stderr


def test_format_1_is_shown_applied_and_undone_and_a_cut_or_newer_file_is_not(project):
    run = project.write({"notes.txt": "one\ntwo\n", "old": "gone\n"}).run("touch x")
    before, sample = snapshot(project.path), (FIXTURES / "released-1/changes.patch").read_bytes()
    for spoiled in (sample[:sample.rindex(b"diff --git")], sample.replace(b"changes 1", b"changes 2")):
        as_format_1(run, {"changes.patch": spoiled})
        assert "damaged, or from a newer Cordon" in project.apply(run, code=1).stderr
        assert project.site.cordon("diff", "last").returncode == 1
    as_format_1(run, {"changes.patch": sample})
    assert project.diff(run) == sample[sample.index(b"diff --git"):]
    assert project.run("cat notes.txt; ls", "--resume", run.folder).stdout == "one\n2\nchart.bin\nlink\nnotes.txt\n"
    project.apply(run)
    assert snapshot(project.path) == {b"notes.txt": ("executable", b"one\n2\n"), b"chart.bin": ("file", b"\0\1"),
                                      b"link": ("link", b"notes.txt")}
    assert "already applied" in project.apply(run).stdout
    project.undo(run)
    assert snapshot(project.path) == before
    as_format_1(run, {"applied.patch": sample})
    assert "already applied" in project.apply(run).stdout and snapshot(project.path) == before


@pytest.mark.parametrize("layers", ["disk", "memory"])
def test_the_stored_samples_are_shown_resumed_applied_and_undone(project, layers):
    """Each had `kept` applied before it was stored."""
    site = project.site
    project.write({"edited": "old\n", "gone": "", "dir/old": "", "kept": "kept\n"})
    site.state.mkdir()
    project.shell(f"tar --xattrs -xf '{FIXTURES}/work-1/{layers}.tar.gz'", cwd=site.state)
    [folder] = site.run_folders()
    for file in (folder / "report.json", folder / "released/work/baseline/manifest"):
        file.write_bytes(file.read_bytes().replace(b"/tmp/project", bytes(project.path)))
    run = types.SimpleNamespace(folder=folder)
    assert project.changed(run) == {"edited", "gone", "dir/old", "dir/new", "kept", "link"}
    assert project.run("cat ~/notes edited; ls . dir", "--resume", folder).stdout == (
        "talk\nnew\n.:\ndir\nedited\nkept\nlink\n\ndir:\nnew\n")
    project.undo(run)
    assert not (project.path / "kept").exists()
    project.apply(run)
    assert snapshot(project.path) == {b"edited": ("executable", b"new\n"), b"dir/new": ("file", b""),
                                      b"kept": ("file", b"kept\n"), b"link": ("link", b"edited")}


def traced(project, run, *options):
    site = project.site
    site.prefix = ["strace", "-f", "-y", "-o", site.folder / "trace", *options]
    applied = site.cordon("apply", run.folder)
    site.prefix = []
    return applied, (site.folder / "trace").read_text()


def test_each_file_is_on_the_disk_before_it_is_renamed_and_before_success_is_reported(project):
    run = project.write({"dir/file": "old"}).run("echo new >dir/file")
    lines = traced(project, run, "--trace=fsync,renameat,write")[1].splitlines()

    def first(*words):
        return next(number for number, line in enumerate(lines) if all(word in line for word in words))
    order = [first("renameat", '"pending"'), first("fsync", "dir/.cordon-apply-"), first("renameat", '"file"'),
             first("fsync", "my project/dir>"), first("write", "applied the changes")]
    assert order == sorted(order)


@pytest.mark.parametrize("call, counts", [("fchmod", [2]), ("renameat", range(1, 8)), ("fsync", [3, 6, 11])])
def test_the_work_of_a_killed_applier_is_taken_back(project, call, counts):
    project.write({"edited": "old", "edited too": "older", "file": "x", "folder/file": "y", "gone/file": "z"})
    run = project.run("""
        echo new | tee edited* >added
        rm -r file folder gone; mkdir file; echo new | tee file/in >folder""")
    old, new = snapshot(project.path), project.applied_by_git(run)
    for count in counts:
        # strace counts for each process, so the one that recovers may be killed too.
        applied, trace = traced(project, run, f"--trace={call}", f"--inject={call}:signal=KILL:when={count}")
        assert applied.returncode == 1 and "killed by SIGKILL" in trace, applied.stderr
        if "partly changed" in applied.stderr:
            assert project.site.cordon("reap").returncode == 0
        assert snapshot(project.path) == old and sorted(os.listdir(project.path)) == [
            "edited", "edited too", "file", "folder", "gone"]
    project.apply(run)
    assert snapshot(project.path) == new


def test_a_crashed_apply_holds_up_other_runs_and_spares_later_edits(project):
    project.write({"a": "old a", "b": "old b", "c": "old c", "d": "old d"})
    run, other = project.run("echo new | tee a b c >d"), project.run("touch e")
    site = project.site
    site.prefix = ["strace", "-f", "-o", "/dev/null", "--trace=renameat", "--inject=renameat:signal=STOP:when=3"]
    applying = site.spawn("apply", run.folder)
    site.prefix = []
    wait_until(lambda: project.read("b") == "new\n")
    everyone = [*Process(applying.pid).descendants(), Process(applying.pid)]
    for process in everyone:
        process.send(signal.SIGKILL)
    assert all(process.gone(10) for process in everyone)
    applying.communicate()
    assert f"cordon apply {run.folder.name}" in site.cordon("apply", other.folder).stderr
    project.write({"a": "mine"})
    assert "has been taken back" in site.cordon("apply", run.folder).stderr
    assert [project.read(name) for name in "abcd"] == ["mine", "old b", "old c", "old d"]
    project.apply(other)


def test_one_apply_at_a_time(project):
    run = project.run("touch new")
    project.site.prefix = ["flock", project.path]
    assert "another `cordon apply` is at work" in project.apply(run, code=1).stderr


@pytest.mark.parametrize("set_up, path", [
    ("git config core.hooksPath tools/git", "tools/git/pre-commit"),
    ("ln -s ../../tools/check .git/hooks/pre-push", "tools/check"),
    ("git config include.path ../tools/settings", "tools/settings"),
    ("git config filter.x.clean 'sh tools/check %f'", "tools/check")])
def test_what_the_operators_git_obeys_needs_their_word(project, set_up, path):
    project.write({"tools/check": ""}).commit().shell(set_up)
    run = project.run(f"mkdir -p tools/git; echo '# x' >{path}")
    assert path in project.apply(run, code=1).stderr
    project.apply(run, "--allow", path)


def test_files_moved_into_an_ignored_folder_arrive_and_a_tools_cache_does_not(project):
    project.write({".gitignore": "build/\n", "scripts/one": "1", "scripts/two": "2"}).commit()
    run = project.run("mv scripts build; mkdir .cache; echo '*' >.cache/.gitignore; touch .cache/x")
    assert "ignored: .cache" in project.apply(run).stderr
    assert set(snapshot(project.path)) == {b".gitignore", b"build/one", b"build/two"}


def test_a_new_file_that_the_agent_closed_to_others_stays_closed(project):
    project.apply(project.run("touch open; (umask 077; touch closed)"))
    assert [(project.path / name).stat().st_mode & 0o077 > 0 for name in ("open", "closed")] == [True, False]


def test_edits_merge_in_a_file_that_git_keeps_with_other_line_ends(project):
    project.write({".gitattributes": "a text eol=crlf\n", "a": "".join(f"{n}\r\n" for n in range(9))}).commit()
    project.apply(project.beside("sed -i s/0/agent/ a", "sed -i s/8/operator/ a"))
    lines = (project.path / "a").read_bytes().split(b"\r\n")
    assert (lines[0], lines[8]) == (b"agent", b"operator")


def test_what_the_operator_does_during_a_run_does_not_become_the_agents_work(either_project):
    project = either_project.write({"a": "old\n"}).commit()
    run = project.start(f"{PAUSE}; git status --short; cat a")
    waiting = paused(run)
    project.shell("echo new >a")
    waiting.send(signal.SIGUSR1)
    assert run.wait().stdout == "old\n" and "no file changed" in run.stderr
