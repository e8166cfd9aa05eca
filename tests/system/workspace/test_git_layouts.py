"""git inside agrees with git outside, and has no credential."""
import os

import pytest

from harness.layouts import LAYOUTS, lay_out
from harness.workspace import snapshot

QUESTIONS = """git status --short -- .; git diff-index --quiet HEAD -- . && echo clean || echo dirty
git log --format='%H %s'; git for-each-ref; git stash list; git ls-files --stage; git rev-parse --show-toplevel"""


@pytest.mark.parametrize("layout", LAYOUTS)
def test_git_gives_the_same_answers_and_ignored_tracked_files_come_back(make_site, layout):
    project = lay_out(make_site, "rootless", layout)
    assert project.run(QUESTIONS).stdout == project.shell(QUESTIONS)
    project.shell("echo stashed >>src/a; git stash -q; echo dirty >>src/a; echo staged >src/new; git add src/new")
    assert project.run(QUESTIONS).stdout == project.shell(QUESTIONS)
    run = project.run("echo edit >>lib/tracked; mkdir -p lib; git mv src/utils lib/utils")
    wanted = project.applied_by_git(run) if layout in ("plain", "sha256") else None
    project.site.write("patch", project.diff(run))
    assert "lib/tracked" in project.shell(f"git apply --check --numstat '{project.site.folder}/patch'")
    project.apply(run)
    assert project.read("lib/tracked").splitlines()[-1] == "edit" and (project.path / "lib/utils/b").exists()
    assert not (project.path / "src/utils").exists() and wanted in (None, snapshot(project.path))


def test_a_folder_of_a_larger_repository_shows_no_other_file_and_commits_leave_those_alone(make_site):
    project = lay_out(make_site, "root", "folder")
    run = project.run("ls -A ..; touch new noise.tmp; git add -A; git commit -qm second\n"
                      "git show --format= --name-only")
    assert run.stdout == ".git\n.gitignore\npackage\npackage/new\n" and "history of all of" in run.stderr
    project.apply(run, "--commits")
    assert project.shell("git status --short") == "" and not (project.path / "noise.tmp").exists()
    run = project.run("git update-index --add --cacheinfo 100644,$(git hash-object -w new),beside; git commit -qm out")
    assert "../beside: a commit changes it" in project.apply(run, code=1).stderr


def test_a_submodules_files_and_commits_come_back(make_site):
    project = lay_out(make_site, "rootless", "with submodule")
    run = project.run("cd inner; echo edit >>lib/tracked; git commit -qam inside; cd ..; git commit -qam outside")
    assert project.changed(run) == {"inner/lib/tracked"}
    project.apply(run, "--commits")
    assert project.shell("git status --short; git log -1 --format=%s") == "outside\n"
    assert project.shell("git -C inner log -1 --format=%s") == "inside\n"


def test_a_working_tree_inside_the_project_shares_its_branches(either_project):
    project = either_project.write({"a": "a\n", ".gitignore": "trees/\n"}).commit()
    project.shell("git worktree add -q -b side trees/side")
    run = project.run("cd trees/side; echo b >a; git commit -qam second; git -C ../.. log -1 --format=%s side")
    assert run.stdout == "second\n"
    project.apply(run)
    assert project.shell(f"git log -1 --format=%s cordon/{run.folder.name}/side") == "second\n"
    assert (project.read("a"), project.read("trees/side/a")) == ("a\n", "b\n")


def test_git_lfs_files_stay_files(either_project):
    project = either_project
    project.site.env["HOME"] = str(project.site.folder / "data")
    project.write({"kept.png": "\0kept", "edited.png": "\0old"})
    project.shell("git init -q -b main; git lfs install; git lfs track '*.png'; git add -A; git commit -qm first")
    run = project.run(r"""
        git status --short; echo junk >kept.png; git checkout -q kept.png; tail -c 4 kept.png
        printf '\0new' | tee edited.png >added.png; git add -A; git commit -qm second; printf '\0late' >late.png
    """)
    assert run.stdout == "kept" and project.changed(run) == {"edited.png", "added.png", "late.png"}
    project.apply(run, "--branch", "side")
    assert project.shell("git show side:late.png").startswith("version https://git-lfs")
    project.shell("git switch -q side")
    assert [project.read(f"{name}.png") for name in ("kept", "edited", "added", "late")] == [
        "\0kept", "\0new", "\0new", "\0late"]


def test_a_pointer_never_replaces_its_file_where_the_filter_is_missing(project):
    project.write({"image": "content", ".gitattributes": "image filter=large\n"})
    project.shell("git init -q; git -c filter.large.clean='echo pointer' add -A; sleep 1.1;"
                  "git -c filter.large.clean='echo pointer' commit -qam first")
    assert project.run("rm image; git checkout -q image; cat image").stdout == "pointer\n"
    project.apply(project.site.runs[-1])
    assert project.read("image") == "content"


def test_line_ends_and_files_that_git_is_told_to_overlook(project):
    lines = "".join(f"{number}\r\n" for number in range(9))
    project.write({"crlf": lines, "lf": "a\nb\n", "local": "shared\n"})
    project.shell("git init -q; git config core.autocrlf true; git add -A 2>&1; git commit -qm first;"
                  "git update-index --assume-unchanged local; echo mine >>local")
    run = project.beside("sed -i s/0/agent/ crlf; echo c >>lf; echo agent >>local", "sed -i s/8/mine/ crlf")
    assert b"+mine" not in project.diff(run)
    project.apply(run)
    assert snapshot(project.path) == {b"crlf": ("file", lines.replace("0", "agent").replace("8", "mine").encode()),
                                      b"lf": ("file", b"a\nb\nc\n"), b"local": ("file", b"shared\nmine\nagent\n")}


def test_the_operators_settings_come_along_and_no_credential_does(either_project):
    project, site = either_project, either_project.site
    canary, home = site.canary, site.folder / "data"
    site.env["HOME"] = str(home)
    site.write(home / ".gitconfig", f"""\ufeff[user]\r\n name = "Ada \\"L\\" King"\r\n[alias]\n st = status --short
        [commit]\n gpgsign = true\n[includeIf "gitdir:{project.path}/"]\n path = work\n[github]\n token = {canary}
        [url "https://x:{canary}@example.invalid/"]\n insteadOf = ex:\n[credential]\n helper = !echo {canary}\n""")
    site.write(home / "work", "[user]\n email = ada@work.invalid\n")
    site.write(home / ".config/git/ignore", "*.swp\n")
    site.write(home / "cloud", f"[default]\nregion = {canary}\n")
    project.write({"a": ""}).shell(f"""
        git init -q; git add -A; git -c commit.gpgsign=false commit -qm first
        git remote add origin https://me:{canary}@example.invalid/x.git; git config flow.prefix f/
        git config http.https://example.invalid/.extraheader 'AUTHORIZATION: basic {canary}'
        git config include.path '{home}/cloud'; echo {canary} >.git/some-tool.log
        git update-ref -m 'pull https://me:{canary}@example.invalid/x' HEAD HEAD""")
    site.config["agent"]["env"] = {}
    script = f"""touch x.swp b; git st; git add b; git commit -qm second; git log -1 --format='%an %ae'
        git remote get-url origin; git config flow.prefix; grep -rl {canary} .git /.cordon/git/settings || true"""
    run = project.run(script)
    assert run.stdout == '?? b\nAda "L" King ada@work.invalid\nhttps://example.invalid/x.git\nf/\n'
    assert "the logins in .git/config" in run.stderr and canary.encode() not in project.stored()
    assert project.changed(run) == {"b"}
    assert ".git/config" in project.run(script, mutate=["git_credentials"]).stdout


@pytest.mark.parametrize("pointer", ["echo gitdir: ../data/.git >.git", "ln -s ../data/.git .git",
                                     "git init -q; echo \"$PWD/../data/.git/objects\" >.git/objects/info/alternates"])
def test_a_strangers_project_shows_no_other_repository(project, pointer):
    other = project.site.folder / "data"
    project.shell(f"git init -q; echo {project.site.canary} >file; git add file; git commit -qm first", cwd=other)
    project.shell(pointer)
    script = "git cat-file --batch-all-objects --batch || true"
    assert project.site.canary not in project.run(script).stdout
    assert project.site.canary in project.run(script, mutate=["foreign_repository"]).stdout


def test_nothing_that_the_project_or_the_agent_names_is_run(project):
    ran = project.site.folder / "data/ran"
    project.write({"a": "a\n", ".gitattributes": "* filter=x diff=x merge=x\n"}).commit()
    trap = f"""for key in core.fsmonitor core.pager diff.x.textconv merge.x.driver diff.external; do
        git config $key 'touch "{ran}" marker; cat'; done
        for hook in reference-transaction post-index-change post-merge; do
        printf '#!/bin/sh\\ntouch "{ran}" marker' >.git/hooks/$hook; chmod +x .git/hooks/$hook; done"""
    project.shell(trap + "; touch a")
    before = [(project.path / ".git" / name).read_bytes() for name in ("config", "hooks/post-merge")]
    run = project.run("rm .git/hooks/*; echo b >a; git commit -qam second\n"
                      + trap.replace("post-merge", "pre-push") + "; git config filter.x.clean 'touch marker'")
    project.diff(run)
    project.diff(run, "--commits")
    project.apply(run, "--commits")
    assert not ran.exists() and sorted(os.listdir(project.path)) == [".git", ".gitattributes", "a"]
    assert [(project.path / ".git" / name).read_bytes() for name in ("config", "hooks/post-merge")] == before
    assert not (project.path / ".git/hooks/pre-push").exists()


def test_the_agents_git_is_steady_while_the_operators_works(either_project):
    project = either_project.write({"a": ""}).commit()
    run = project.beside("touch b; git add b; git commit -qm agent",
                         "git commit -qm mine --allow-empty; git gc -q --prune=now")
    project.apply(run, "--commits")
    assert project.shell("git log --format=%s; git fsck --no-dangling; git status --short") == "agent\nmine\nfirst\n"
