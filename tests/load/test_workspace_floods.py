"""Workspaces with very many files, and large ones."""
from harness.site import PYTHON
from harness.workspace import Project, snapshot


def roomy(site):
    site.config["limits"].update(duration="10m", memory="4GiB")
    return Project(site).write({"edited": "old\n", "deleted": ""})


def test_a_flood_of_ignored_files_does_not_cost_the_other_changes(any_site):
    project = roomy(any_site).write({".gitignore": "out/\n"})
    run = project.run(f"""
        mkdir out; {PYTHON} -S -c 'import os; [os.mknod(f"out/file{{n}}") for n in range(300_000)]'
        echo new >edited; rm deleted .gitignore; echo done >report.md
    """)
    assert "4 files changed, 300000 ignored" in run.stderr
    project.apply(run)
    assert snapshot(project.path) == {b"edited": ("file", b"new\n"), b"report.md": ("file", b"done\n")}


def test_many_files_and_large_ones_apply(site):
    project = roomy(site)
    run = project.run("""
        for n in 1 2 3; do head -c 60M /dev/urandom >large$n; done
        mkdir many; cd many; for n in {1..49000}; do echo $n >$n; done
        cd ..; cat large* many/* | sha256sum
    """)
    project.apply(run)
    assert project.shell("cat large* many/* | sha256sum") == run.stdout
