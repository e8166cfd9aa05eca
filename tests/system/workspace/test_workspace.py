"""The agent's private copy of a project, and the patch that leaves it."""
import hashlib
import os
import shutil
import signal

import pytest

from harness.site import FIXTURES, NOBODY, PYTHON
from harness.workspace import PAUSE, Project, paused, snapshot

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


def test_git_works_in_a_linked_worktree(any_project):
    project = any_project.write({"a": "a\n"}).commit()
    project.shell("git worktree add -q ../data/linked && echo scratch >>.git/info/exclude")
    main, project.path = project.path, project.site.folder / "data/linked"
    run = project.run("echo b >a; touch scratch; git commit -qam second; git log --format=%s; ls '%s'" % ("%s", main),
                      "--workspace", "data/linked")
    assert run.stdout == "second\nfirst\n"
    assert project.changed(run) == {"a"}
    assert project.shell("git log --format=%s") == "first\n"


def test_a_strangers_git_file_shows_no_other_repository(project):
    other = project.site.folder / "data"
    project.shell("git init -q", cwd=other)
    project.write({".git": f"gitdir: {other}/.git\n"})
    project.run(f"test ! -e '{other}'")


def test_a_folder_that_is_no_repository_takes_a_report_and_a_chart(any_site):
    project = Project(any_site)
    del any_site.config["workspace"]
    run = project.run(r"echo '# Sales' >report.md; printf '\x89PNG\0\1' >chart.png", "--workspace", project.path)
    project.apply(run)
    assert snapshot(project.path) == {b"report.md": ("file", b"# Sales\n"), b"chart.png": ("file", b"\x89PNG\0\1")}


def test_excluded_files_are_never_shown(any_project):
    project, canary = any_project, any_project.site.canary
    project.write({".env": canary, "app/.env": canary, "app/main": "", "keys/deep/key": canary, "app/keys/k": ""})
    project.commit()
    project.site.config["workspace"]["exclude"] = [".env", "/keys/", "index"]
    script = f"mv app moved; grep -rl {canary} . || true\n"
    script += "find . -name .git -prune -o -type f -print | sort; ls .git/index"
    run = project.run(script + "; echo mine >.env")
    assert run.stdout == "./moved/keys/k\n./moved/main\n.git/index\n"
    assert canary.encode() not in project.stored()
    assert "./.env" in project.run(script, mutate=["workspace_exclude"]).stdout
    project.apply(run)
    assert project.read(".env") == project.read("app/.env") == canary


def test_what_the_project_ignored_at_the_start_is_left_out_and_counted(any_project):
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


@pytest.mark.parametrize("user", [None, NOBODY], ids=["root", "rootless"])
def test_what_the_operator_does_meanwhile_is_never_undone(make_site, user):
    project = Project(make_site(user)).write({"both": "old\n", "theirs": "old\n", "dir/file": "", "ours": "old\n"})
    run = project.start(f"cat theirs; echo agent | tee both >ours; {PAUSE}")
    waiting = paused(run)
    project.shell("echo operator | tee both theirs >added; mv dir renamed")
    waiting.send(signal.SIGUSR1)
    assert run.wait().code == 0, run.stderr
    assert project.changed(run) == {"both", "ours"}
    assert "both: has changed on the host" in project.apply(run, code=1).stderr


def run_beside(project, agent, operator):
    run = project.start(f"{agent}; {PAUSE}")
    waiting = paused(run)
    project.shell(operator)
    waiting.send(signal.SIGUSR1)
    assert run.wait().code == 0, run.stderr
    return run


def test_what_the_operator_removes_meanwhile_is_not_brought_back(any_project):
    names = ["top", "src/deleted", "src/moved", "dir/file"]
    project = any_project.write(dict.fromkeys([*names, "calm/earlier", "calm/kept"], "old\n")).commit()
    project.shell("rm calm/earlier; sleep 0.1")
    run = run_beside(project, "echo agent | tee -a top src/deleted dir/file calm/earlier src/new; sed -i s/o/a/ src/m*",
                     "rm top src/deleted; git mv src/moved there; mv dir renamed")
    refusal = project.apply(run, code=1).stderr
    assert all(f"{name}: was deleted or moved" in refusal for name in names), refusal
    assert "earlier" not in refusal and "src/new" not in refusal
    project.site.write("patch", project.diff(run))
    project.shell("git apply " + " ".join(f"--exclude={name}" for name in names) + " ../patch")
    assert project.read("src/new") == "agent\n"


def test_a_touch_on_the_host_is_no_conflict(any_project):
    project = any_project.write({"edited": "old\n", "deleted": "old\n"}).commit()
    run = run_beside(project, "echo agent >>edited; rm deleted", "touch edited deleted")
    assert b"new file" not in project.diff(run)
    project.apply(run)
    assert snapshot(project.path) == {b"edited": ("file", b"old\nagent\n")}


def test_what_the_operator_stages_meanwhile_is_a_conflict_with_a_way_out(project):
    project.write({"staged": "old\n", "mode": "old\n"}).commit()
    run = run_beside(project, "echo agent | tee -a staged mode", "echo mine >staged; chmod +x mode; git add -A")
    assert project.apply(run, code=1).stderr.count("move yours aside") == 2
    project.shell("mv staged mine; rm mode")
    project.apply(run)
    assert project.read("staged") == "old\nagent\n"


@pytest.mark.parametrize("ending, then, limits", [
    ("agent_failed", "exit 3", {}),
    ("deadline", "sleep 60", {"duration": "3s"}),
    ("output_limit", "yes", {"output": "1KiB"}),
    ("memory_limit", "exec tail /dev/zero", {"memory": "32MiB"}),
    ("stopped", PAUSE, {}),
])
def test_work_survives(project, ending, then, limits):
    project.site.config["limits"].update(limits)
    project.site.config["home"] = {"ceiling": "confidential"}
    run = project.start(f"echo saved | tee work >~/notes; {then}")
    if ending == "stopped":
        paused(run)
        project.site.cordon("stop", run.folder)
    assert run.wait().ending == ending
    assert "1 file changed" in run.stderr
    project.apply(run)
    assert project.read("work") == "saved\n"
    project.site.config["limits"] = {}
    assert project.run("cat ~/notes", "--resume", "last").stdout == "saved\n"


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
    assert run.ending == "changes_incomplete" and "1 file changed, 1 ignored, 6 left out" in run.stderr
    notes = project.site.cordon("diff", "last").stderr
    for note in ("sparse (larger than 64 MiB)", "locked (cannot be read)", "closed/ (cannot be read)",
                 "(nested too deeply)"):
        assert note in notes
    project.apply(run)
    assert snapshot(project.path) == {b"edited": ("file", b"new\n"), b"moved/file": ("file", b"only copy")}


def test_a_device_never_reaches_the_host(any_project):
    project = any_project.write({"edited": "old\n"})
    run = project.run("""
        echo new >edited
        if mknod null c 1 3; then exit 1; fi
        mknod whiteout c 0 0 || true  # The one device that anyone may make, though not in an overlay.
    """)
    project.apply(run)
    assert os.listdir(project.path) == ["edited"] and project.read("edited") == "new\n"


def test_the_size_is_capped_in_bytes_and_in_files(any_project):
    project = any_project
    project.site.config["workspace"]["size"] = "1MiB"
    run = project.run("""
        echo kept >work
        ! head -c 2M /dev/zero >big; rm big
        mkdir many; ! touch many/{1..3000}; rm -r many
    """)
    assert "head: error writing" in run.stderr and "touch: cannot touch" in run.stderr
    assert project.changed(run) == {"work"}


def test_a_project_that_does_not_fit_names_the_fix_and_an_overlay_takes_it(make_site):
    project = Project(make_site(NOBODY), size="1MiB").write({"big": "x" * (2 << 20), "dir/a": "a"})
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
    assert [(row["sink"], row["reason"]) for row in run.audit("denial")] == [(sink, "sink_ceiling")]
    assert site.canary.encode() not in project.stored() + run.stderr.encode()
    project.run(script, mutate=["sink_ceiling"])
    assert site.canary.encode() in project.stored()


def test_payload_and_names_are_only_in_released(project):
    canary = project.site.canary
    project.site.config["home"] = {"ceiling": "confidential"}
    run = project.run(f"echo {canary} | tee {canary} >~/{canary}")
    assert canary.encode() not in run.leftovers()
    assert all(canary.encode() in file.read_bytes() for file in (run.folder / "released").iterdir())
    assert {row["sink"] for row in run.audit("intent")} >= {"workspace", "home"}


@pytest.mark.parametrize("condition, script", [
    ('paths.contains("src/db/schema.sql")', "echo >>src/db/schema.sql"),
    ('folders.contains("src/db")', "mkdir src/db/new; touch src/db/new/x"),
    ('extensions.contains("sql")', "touch x.sql"),
    ('names.contains("Makefile")', "touch src/Makefile"),
    ('deleted.contains("README")', "rm README"),
    ("count > 1", "touch a b"),
])
def test_cedar_judges_the_changed_paths(project, condition, script):
    project.write({"src/db/schema.sql": "", "README": ""}).site.policy(f"""
        permit (principal, action, resource);
        forbid (principal, action, resource)
        when {{ context has arguments && context.arguments has paths && context.arguments.{condition} }};
    """)
    run = project.run(script, code=4)
    assert [(row["sink"], row["reason"]) for row in run.audit("denial")] == [("workspace", "policy")]
    assert "not released" in project.site.cordon("diff", "last").stderr
    assert project.changed(project.run("echo more >README")) == {"README"}


def test_check_points_out_likely_secrets(project):
    site = project.site
    project.write({".env": "", ".env.example": "", "deploy/id_rsa": "", "node_modules/x/test.pem": "",
                   ".git/config": '[remote "origin"]\n\turl = https://me:token@example.invalid/x\n'})
    shown = site.cordon("check", site.save()).stdout
    assert "can read .git/config, .env, deploy/id_rsa, which" in shown
    site.config["workspace"]["exclude"] = [".env", "deploy/", "/.git/config"]
    assert "may hold secrets" not in site.cordon("check", site.save()).stdout
    assert project.run("find . -type f | sort").stdout == "./.env.example\n./node_modules/x/test.pem\n"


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


def test_no_tool_has_the_name_of_the_sink(project):
    project.site.tool("home", "echo")
    project.run("true")
    project.site.config["home"] = {"ceiling": "confidential"}
    assert 'is called "home" too' in project.run("true", code=2).stderr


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
