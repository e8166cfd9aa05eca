"""The agent's commits and refs, on their way into the project."""
import pytest

LINES = "".join(f"{number}\n" for number in range(1, 10))
TWO_COMMITS = """sed -i s/1/one/ a; git commit -qam 'second

With a body.' --author 'B <b@example.invalid>' --date 2020-01-01T00:00:00+0100
touch new; git add new; git commit -qm third; echo uncommitted >>new"""


@pytest.fixture
def project(project):
    return project.write({"a": LINES}).commit()


def refs(project):
    listing = project.shell("git for-each-ref --format='%(refname) %(objectname)'")
    return dict(line.split() for line in listing.splitlines())


def test_branches_tags_notes_stashes_and_a_detached_head_arrive_and_can_be_undone(any_project):
    project = any_project.write({"a": LINES}).commit()
    project.shell("git branch doomed")
    before = refs(project)
    run = project.run("""
        git switch -qc feature/x; touch x; git add x; git commit -qm x; git tag -am note v1; git notes add -m hello
        git rev-parse HEAD v1 refs/notes/commits
        git switch -q main; echo hidden >>a; git stash -q; git rev-parse stash; git branch -qD doomed
        git switch -q --detach; git commit -qm loose --allow-empty; git rev-parse HEAD
    """)
    assert "no file changed, 5 commits" in run.stderr and project.diff(run) == b""
    assert b"+hidden" in project.diff(run, "--commits")
    assert "deleted the branch doomed" in project.apply(run).stderr
    branch, tag, notes, stash, loose = run.stdout.split()
    ours = f"cordon/{run.folder.name}"
    assert refs(project) == {**before, f"refs/heads/{ours}/feature/x": branch, f"refs/tags/{ours}/v1": tag,
                             f"refs/notes/{ours}/commits": notes, f"refs/heads/{ours}/stash-{stash[:8]}": stash,
                             f"refs/heads/{ours}/detached": loose}
    project.shell("git fsck --strict")
    assert "already applied" in project.apply(run).stdout
    project.undo(run)
    assert refs(project) == before


def test_commits_go_on_the_current_branch_as_they_are(project):
    run = project.run(TWO_COMMITS + "; git rev-parse HEAD")
    project.write({"mine": ""}).apply(run, "--commits")
    assert project.shell("git rev-parse HEAD") == run.stdout
    assert project.shell("git status --short; git branch") == " M new\n?? mine\n* main\n"
    project.undo(run)
    assert project.shell("git log --format=%s; git status --short") == "first\n?? mine\n"


def test_commits_go_on_top_of_the_operators_with_their_authors_and_messages(project):
    run = project.beside(TWO_COMMITS, "sed -i s/9/nine/ a; git commit -qam mine")
    project.apply(run)
    project.apply(run, "--commits")
    assert project.shell("git log --format=%s; git status --short") == "third\nsecond\nmine\nfirst\n M new\n"
    assert project.shell("git log -1 --format='%an %ai %b' HEAD~") == "B 2020-01-01 00:00:00 +0100 With a body.\n\n"
    assert "already applied" in project.apply(run, "--commits").stdout
    project.shell("git commit -qam later")
    assert "git revert" in project.undo(run, code=1).stderr


def test_commits_that_conflict_or_rewrite_history_change_nothing(project):
    run = project.run("sed -i s/1/one/ a; git commit -qam one; git revert --no-edit HEAD")
    amended = project.run("touch b; git add b; git commit -q --amend -m other")
    project.shell("sed -i s/1/mine/ a; git commit -qam mine")
    before = refs(project)
    assert "a: one of the agent's commits conflicts" in project.apply(run, "--commits", code=1).stderr
    assert "rewrote its history" in project.apply(amended, "--commits", code=1).stderr
    assert refs(project) == before


def test_a_new_branch_gets_everything_and_the_working_tree_nothing(project):
    project.write({"mine": ""})
    run = project.run(TWO_COMMITS + "; touch untracked; ln -s a link; git commit -qm x a --allow-empty; rm a")
    project.apply(run, "--branch", "review")
    assert project.shell("git status --short; git branch") == "?? mine\n* main\n  review\n"
    assert project.shell("git ls-tree --name-only review; git show review:new") == "link\nnew\nuntracked\nuncommitted\n"
    assert project.shell("git log --format=%s review").splitlines()[1:] == ["x", "third", "second", "first"]
    for name, words in (("main", "has commits of yours"), ("a..b", "allows no branch")):
        assert words in project.apply(run, "--branch", name, code=1).stderr


def test_allow_covers_every_commit(project):
    run = project.run("git switch -qc side; touch .envrc; git add -A; git commit -qm x; git rm -q .envrc;"
                      "git commit -qm y; git switch -q main")
    for way in ([], ["--commits"], ["--branch", "review"]):
        assert ".envrc: a commit changes it" in project.apply(run, *way, code=1).stderr
    assert list(refs(project)) == ["refs/heads/main"]
    project.apply(run, "--allow", ".envrc")
    assert len(refs(project)) == 2


@pytest.mark.parametrize("forgery", [
    "tree=$(printf '100644 blob %s\\t.git\\n' $(git hash-object -w a) | git mktree);"
    "git branch x $(git commit-tree $tree -m x)",
    "echo x >x; git add x; git commit -qm x; id=$(git rev-parse :x); other=$(echo y | git hash-object -w --stdin);"
    "cp -f .git/objects/${other::2}/${other:2} .git/objects/${id::2}/${id:2}"], ids=["a path into git", "a false name"])
def test_forged_objects_do_not_arrive_and_the_files_do(project, forgery):
    run = project.run(f"{forgery}; touch work", code=4)
    applied = project.site.cordon("apply", run.folder)
    assert applied.returncode == 1 and "left out: the commits" in applied.stderr and (project.path / "work").exists()
    assert list(refs(project)) == ["refs/heads/main"]
    project.shell("git fsck --strict")


def test_one_bad_ref_does_not_cost_the_others(project):
    run = project.run("""
        tree=$(printf '100644 blob %s\\t.git\\n' $(git hash-object -w a) | git mktree)
        git branch bad $(git commit-tree $tree -m x)
        git commit -qm good --allow-empty; git update-ref refs/agent/checkpoint HEAD
    """, code=4)
    applied = project.site.cordon("apply", run.folder)
    assert applied.returncode == 1 and "the commits of bad" in applied.stderr
    ours = f"cordon/{run.folder.name}"
    assert set(refs(project)) == {"refs/heads/main", f"refs/heads/{ours}/main", f"refs/{ours}/agent/checkpoint"}


@pytest.mark.parametrize("command, kept", [
    ('echo "$(git rev-parse HEAD) stray" >.git/packed-refs', []),
    ('echo "$(git rev-parse HEAD) a/heads/b" >.git/packed-refs', []),
    ("git update-ref refs/notes HEAD", ["notes"])], ids=["one word", "outside refs", "a kind alone"])
def test_a_ref_with_an_odd_name_does_not_cost_the_work(project, command, kept):
    run = project.run(f"git commit -qm good --allow-empty; {command}")
    project.apply(run)
    ours = f"cordon/{run.folder.name}"
    assert set(refs(project)) == {"refs/heads/main", f"refs/heads/{ours}/main",
                                  *(f"refs/{ours}/{name}" for name in kept)}


def test_a_working_tree_outside_the_project_is_named(project):
    run = project.run("git worktree add -q /tmp/side; cd /tmp/side; git commit -qm side --allow-empty")
    assert "a working tree at /tmp/side" in project.apply(run).stderr
    assert f"refs/heads/cordon/{run.folder.name}/side" in refs(project)
