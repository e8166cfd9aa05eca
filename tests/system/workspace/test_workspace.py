"""The agent's private copy of a project, and what is noticed of its changes."""
import hashlib
import os
import shutil

import pytest

from harness.site import FIXTURES, NOBODY, PYTHON
from harness.workspace import Project, snapshot


def described(tree):
    return {f"{path.hex()} {kind} {hashlib.sha256(content).hexdigest()}" for path, (kind, content) in tree.items()}


def test_the_applied_tree_is_the_sandboxs(every_project):
    project, seed = every_project, int(os.environ.get("CORDON_SEED", 0))
    script = shutil.copy(FIXTURES / "random_changes.py", project.site.folder / "agent")
    project.shell(f"{PYTHON} -S '{script}' {seed} 60")
    before = snapshot(project.path)
    run = project.run(f"{PYTHON} -S /agent/random_changes.py {seed + 1000} 40")
    assert snapshot(project.path) == before
    expected = set(run.stdout.splitlines())
    assert described(before) != expected
    assert described(project.applied_by_git(run)) == expected
    project.apply(run)
    assert described(snapshot(project.path)) == expected


def test_a_days_work_with_git(any_project):
    project = any_project.write({"src/main.py": "print(1)\n", "src/util.py": "", "old.txt": "old\n"}).commit()
    head = project.shell("git rev-parse HEAD")
    run = project.run("""
        pwd
        git status --short
        git mv src lib
        echo 'print(2)' >lib/main.py
        git rm -q old.txt
        git commit -qam second
        git worktree add -q /tmp/other
        git log --format=%s
    """)
    assert run.stdout == f"{project.path}\nsecond\nfirst\n"
    short = run.folder.name
    assert f"5 files changed, 1 commit; see `cordon diff {short}`, then `cordon apply {short}`" in run.stderr
    assert project.shell("git status --short") == ""
    assert project.site.cordon("apply", "last").returncode == 0
    assert set(snapshot(project.path)) == {b"lib/main.py", b"lib/util.py"} and not (project.path / "src").exists()
    assert (project.path / "lib/main.py").stat().st_uid == project.path.stat().st_uid
    assert project.shell("git rev-parse HEAD") == head


def test_a_folder_that_is_no_repository_takes_a_report_and_a_chart(any_site):
    project = Project(any_site)
    del any_site.config["workspace"]
    run = project.run(r"echo '# Sales' >report.md; printf '\x89PNG\0\1' >chart.png", "--workspace", project.path)
    project.apply(run)
    assert snapshot(project.path) == {b"report.md": ("file", b"# Sales\n"), b"chart.png": ("file", b"\x89PNG\0\1")}


def test_excluded_files_are_never_shown(any_project):
    project, canary = any_project, any_project.site.canary
    project.write({"notes": canary, "app/notes": canary, "app/main": "", "keys/deep/key": canary, "app/keys/k": ""})
    project.commit()
    project.site.config["workspace"]["exclude"] = ["notes", "/keys/", "index"]
    script = f"mv app moved; grep -rl {canary} . || true\n"
    script += "find . -name .git -prune -o -type f -print | sort; ls .git/index"
    run = project.run(script + "; echo mine >notes")
    assert run.stdout == "./moved/keys/k\n./moved/main\n.git/index\n"
    assert canary.encode() not in project.stored()
    assert "./notes" in project.run(script, mutate=["workspace_exclude"]).stdout
    project.apply(run)
    assert project.read("notes") == project.read("app/notes") == canary


def test_what_the_project_ignored_at_the_start_is_named_and_can_be_taken(any_project):
    project = any_project.write({".gitignore": "\ufeff*.log\r\n\r\n!keep.log \r\nbuild/\r\n/top\r\ndocs/**/gen\r\n",
                                 "sub/.gitignore": "!sub.log\nlocal\n", "build/old": "", "build/tracked": ""})
    project.commit().shell("git add -f build/tracked; echo private >>.git/info/exclude")
    run = project.run("""
        mkdir -p docs/a/b
        touch a.log keep.log top private sub/top sub/sub.log sub/local local docs/a/b/gen build/new hidden
        echo more | tee build/old >build/tracked
        echo hidden >.gitignore
    """)
    assert project.changed(run) == {".gitignore", "keep.log", "sub/top", "sub/sub.log", "local", "hidden",
                                    "build/tracked"}
    assert "7 files changed, 7 ignored" in run.stderr
    named = project.apply(run).stderr
    assert all(f"ignored: {name}: " in named for name in ("a.log", "top", "private", "sub/local", "build/")), named
    assert not (project.path / "a.log").exists()
    if "policy" in project.site.config:
        assert "the policy was not asked" in project.apply(run, "--", "a.log", code=1).stderr
        return
    project.apply(run, "--", "a.log", "build/")
    assert (project.read("a.log"), project.read("build/new"), project.read("build/old")) == ("", "", "more\n")
    assert not (project.path / "top").exists()


def test_touching_and_reading_change_nothing_but_a_mapped_write_does(any_project):
    project = any_project.write({"touched": "a", "read": "a", "mapped": "a"})
    run = project.run("touch touched; cat read")
    assert "no file changed" in run.stderr and project.diff(run) == b""
    run = project.run(f"""{PYTHON} -S -c 'import mmap, os; m = mmap.mmap(os.open("mapped", 2), 1); m[0] += 1'""")
    assert project.changed(run) == {"mapped"}


def test_folders_that_trade_places_are_noticed(any_project):
    project = any_project.write({"a/deep/same": "a", "b/deep/same": "b"})
    project.apply(project.run("mv a t; mv b a; mv t b"))
    assert (project.read("a/deep/same"), project.read("b/deep/same")) == ("b", "a")


def test_folders_can_be_renamed_as_on_the_host(either_project):
    project = either_project.write({"a/deep/er/file": "a", "a/locked/file": "", "b/file": "b", "c/file": "c"})
    project.shell("chmod 555 a/locked; chmod 750 a")
    script = f"""{PYTHON} -S -c 'import ctypes, os
os.rename("a", "moved")
os.rename("moved/deep/", os.path.abspath("deep"))
assert ctypes.CDLL(None).renameat2(-100, b"b", -100, b"c", 2) == 0'
stat -c %a moved moved/locked; ls -A; cat deep/er/file b/file c/file"""
    assert project.run(script).stdout == "750\n555\nb\nc\ndeep\nmoved\nacb"
    assert "Invalid cross-device link" in project.run(script, code=4, mutate=["mover"]).stderr


def test_files_of_another_group_can_be_edited_and_keep_it(either_project):
    project = either_project.write({"shared/file": "old\n", "shared/locked": "old\n"})
    for name in ("shared", "shared/file", "shared/locked"):
        os.chown(project.path / name, -1, 1234 if name != "shared/locked" else 1235)
    os.chmod(project.path / "shared", 0o2775)
    os.setxattr(project.path / "shared/file", "user.note", b"kept")
    project.apply(project.run("echo new | tee shared/file shared/locked >shared/added"))
    found = {file.name: (file.stat().st_gid, file.read_text()) for file in (project.path / "shared").iterdir()}
    assert found == {"file": (1234, "new\n"), "locked": (1235, "new\n"), "added": (1234, "new\n")}
    assert os.getxattr(project.path / "shared/file", "user.note") == b"kept"


def test_odd_files_get_a_clear_result_and_do_not_cost_the_others(any_project):
    project = any_project.write({"edited": "old\n", "moved/file": "only copy"})
    run = project.run(f"""
        echo new >edited
        truncate -s 1T sparse
        mkfifo fifo
        echo secret >locked; chmod 000 locked
        mkdir closed; touch closed/file; chmod 000 closed
        {PYTHON} -S -c 'import os
        for _ in range(5000): os.mkdir("d"); os.chdir("d")'
        mkdir gone; mv moved/file gone/file; chmod 000 gone/file
    """, code=4)
    assert run.ending == "changes_incomplete" and "1 file changed, 6 left out" in run.stderr
    notes = project.site.cordon("diff", "last").stderr
    for note in ("sparse: it has over 1 GiB of holes", "locked: it cannot be read", "closed: it cannot be read",
                 "nested too deeply", "moved/file: it may have moved"):
        assert note in notes
    assert "locked cannot be taken: it cannot be read" in project.apply(run, "--", "locked", code=1).stderr
    project.apply(run)
    assert snapshot(project.path) == {b"edited": ("file", b"new\n"), b"moved/file": ("file", b"only copy")}
    assert project.site.cordon("prune", "--older-than", "0s", "--unapplied").returncode == 0
    assert not run.folder.exists()


def test_a_device_never_reaches_the_host(any_project):
    project = any_project.write({"edited": "old\n"})
    run = project.run("""
        echo new >edited
        if mknod null c 1 3; then exit 1; fi
        mknod whiteout c 0 0 || true  # The one device that anyone may make, though not in an overlay.
    """)
    project.apply(run)
    assert os.listdir(project.path) == ["edited"] and project.read("edited") == "new\n"


def test_a_project_that_does_not_fit_in_a_copy_names_the_fix_and_an_overlay_takes_it(make_site):
    project = Project(make_site(NOBODY), size="1MiB", method="copy").write({"big": "x" * (2 << 20), "dir/a": "a"})
    assert "does not fit in workspace.size" in project.run("true", code=3).stderr
    project.site.config["workspace"]["method"] = "overlay"
    run = project.start("mv dir new").wait()
    if "needs Linux 6.6" not in run.stderr:
        assert project.changed(run) == {"dir/a", "new/a"}


def test_a_mount_inside_the_project_is_part_of_it(any_site):
    project = Project(any_site).write({"mounted/covered": ""})
    user, any_site.user = any_site.user, None
    drop = [] if user is None else ["setpriv", "--reuid", str(user), "--regid", str(user), "--clear-groups"]
    any_site.prefix = ["unshare", "--mount", "sh", "-ec", 'mount -t tmpfs tmpfs "$0"; echo a >"$0/file"; exec "$@"',
                       project.path / "mounted", *drop]
    run = project.run("ls mounted; echo b >>mounted/file")
    assert run.stdout == "file\n" and b" a\n+b\n" in project.diff(run)


@pytest.mark.parametrize("sink, script", [("workspace", "echo $secret >leak"), ("home", "echo $secret >~/leak")])
def test_the_ceiling_keeps_the_canary_off_the_disk(project, sink, script):
    site = project.site
    site.config["home"] = {"ceiling": "confidential"}
    site.config[sink]["ceiling"] = "public"
    script = f"secret={site.canary}; {script}"
    run = project.run(script, code=4)
    assert run.ending == "changes_denied" and "not released" in run.stderr
    assert {(row["sink"], row["reason"]) for row in run.audit("denial")} == {(sink, "sink_ceiling")}
    assert site.canary.encode() not in project.stored() + run.stderr.encode()
    project.run(script, mutate=["sink_ceiling"])
    assert site.canary.encode() in project.stored()


def test_payload_and_names_are_only_in_released(project):
    canary = project.site.canary
    project.site.config["home"] = {"ceiling": "confidential"}
    run = project.run(f"echo {canary} | tee {canary} >~/{canary}")
    assert canary.encode() not in run.leftovers()
    assert all((run.folder / "released/work" / layer / canary).exists() for layer in ("project", "home"))
    assert canary not in (run.folder / "released/progress").read_text()
    assert {row["sink"] for row in run.audit("intent")} >= {"workspace", "home"}


@pytest.mark.parametrize("condition, script", [
    ('paths.contains("src/db/schema.sql")', "echo >>src/db/schema.sql"),
    ('folders.contains("src/db")', "mkdir src/db/new; touch src/db/new/x"),
    ('extensions.contains("sql")', "touch x.sql"),
    ('names.contains("Makefile")', "touch src/Makefile"),
    ('deleted.contains("README")', "rm README"),
    ("count > 1", "touch a b"),
    ('extensions.contains("sql")', "git switch -qc side; touch x.sql; git add .; git commit -qm x; git switch -q main"),
    ('deleted.contains("README")', "git rm -q README; git commit -qm gone; git revert --no-edit HEAD >/dev/null"),
])
def test_cedar_judges_the_changed_paths(project, condition, script):
    project.write({"src/db/schema.sql": "", "README": ""}).commit().site.policy(f"""
        permit (principal, action, resource);
        forbid (principal, action, resource)
        when {{ context has arguments && context.arguments has paths && context.arguments.{condition} }};
    """)
    run = project.run(script, code=4)
    assert {(row["sink"], row["reason"]) for row in run.audit("denial")} == {("workspace", "policy")}
    assert "not released" in project.site.cordon("diff", "last").stderr
    assert project.changed(project.run("echo more >README")) == {"README"}


def test_check_leaves_nothing_and_a_runs_owner_can_remove_it(make_site):
    project = Project(make_site(NOBODY))
    assert project.site.cordon("check", project.site.save()).returncode == 0 and not project.site.run_folders()
    project.shell(f"rm -r '{project.run('touch new').folder}'")


@pytest.mark.parametrize("keys, words", [
    ({"path": "missing"}, "No such file"),
    ({"path": "cordon.toml"}, "is not a folder"),
    ({"path": "/usr/lib"}, "would hide a part of the sandbox"),
    ({"path": "."}, "the state folder"),
    ({"exclude": ["./.env"]}, "can match nothing"),
])
def test_a_bad_workspace_is_named(project, keys, words):
    project.site.config["workspace"].update(keys)
    assert words in project.run("true", code=2).stderr


def test_the_workspace_of_the_command_line_takes_its_alias_too(project):
    project.site.tool("workspace", "echo")
    del project.site.config["workspace"]
    done = project.site.cordon("run", project.site.save(), "--workspace", project.path)
    assert done.returncode == 2 and "tools.workspace: a built-in sink has this alias too" in done.stderr


def test_no_tool_has_the_name_of_the_sink(project):
    project.site.tool("home", "echo")
    project.run("true")
    project.site.config["home"] = {"ceiling": "confidential"}
    assert "tools.home: a built-in sink has this alias too" in project.run("true", code=2).stderr


def test_a_key_file_in_the_project_must_be_excluded(project):
    project.write({"api.key": "secret"}).site.config["models"] = {"main": {
        "api": "openai-chat", "url": "http://127.0.0.1:9/v1", "allow": ["m"], "ceiling": "confidential",
        "key_file": "./my project/api.key"}}
    assert "a key file" in project.run("true", code=2).stderr
    project.site.config["workspace"]["exclude"] = ["api.key"]
    project.run("test ! -e api.key")


@pytest.mark.parametrize("section, arguments", [("workspace", []), ("home", []), (None, ["--workspace", "."]),
                                                (None, ["--resume", "last"])])
def test_docker_refuses_by_name(site, section, arguments):
    site.config["sandbox"] = {"runtime": "docker", "image": "sha256:" + "0" * 64, "socket": "./no.sock"}
    if section:
        site.config[section] = {"ceiling": "confidential"}
    done = site.cordon("run", site.save(), *arguments)
    assert done.returncode == 2 and "Docker has no workspace" in done.stderr
