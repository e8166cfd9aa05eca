"""Workspaces at and beyond the collector's limits."""
import pytest

from harness.site import PYTHON
from harness.workspace import Project, snapshot


def roomy(site):
    site.config["limits"].update(duration="10m", memory="4GiB")
    return Project(site).write({"edited": "old\n", "deleted": ""})


@pytest.mark.parametrize("count", [51_000, 1_000_000])
def test_a_flood_of_files_does_not_cost_the_other_changes(any_site, count):
    project = roomy(any_site)
    run = project.run(f"""
        {PYTHON} -S -c 'import os; [os.mknod(f"file{{n}}") for n in range({count})]'
        echo new >edited; rm deleted; echo done >report.md
    """, code=4)
    assert run.ending == "changes_incomplete" and f"3 files changed, {count} left out" in run.stderr
    assert "file* (more than 50,000 such files)" in any_site.cordon("diff", "last").stderr
    project.apply(run)
    assert snapshot(project.path) == {b"edited": ("file", b"new\n"), b"report.md": ("file", b"done\n")}


def test_many_sparse_files_do_not_cost_the_other_changes(site):
    project = roomy(site).write({f"a{n}": "" for n in range(1000)})
    run = project.run("truncate -s 60M a{1..2000}; echo new >edited; echo done >report.md", code=4)
    assert run.ending == "changes_incomplete" and {"edited", "report.md"} <= project.changed(run)


def test_a_patch_near_its_limits_applies(site):
    project = roomy(site)
    run = project.run("""
        for n in 1 2 3; do head -c 60M /dev/urandom >large$n; done
        mkdir many; cd many; for n in {1..49000}; do echo $n >$n; done
        cd ..; cat large* many/* | sha256sum
    """)
    project.apply(run)
    assert project.shell("cat large* many/* | sha256sum") == run.stdout
