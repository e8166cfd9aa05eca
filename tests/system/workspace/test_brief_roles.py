"""What the restorer, the lock reader and `cordon diff` could do if the files that they parse took them over."""
import contextlib
import errno
import os
import platform
import subprocess
from types import SimpleNamespace

import pytest

from harness.site import NOBODY, Process, wait_until
from harness.workspace import Project, named
from system.workspace.test_collector import attempt, try_open

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the injector knows only x86-64's registers")


@contextlib.contextmanager
def full_pipe():
    """Whoever writes to it waits."""
    reader, writer = os.pipe()
    with open(reader), open(writer, "w"):
        os.set_blocking(writer, False)
        os.write(writer, bytes(1 << 20))
        os.set_blocking(writer, True)
        yield writer


def waiting_in(process, name):
    start = {"write to stdout": "1 0x1 ", "openat2": "437 "}[name]
    wait_until(lambda: process.status("Seccomp") == ["2"] and process.read("syscall").startswith(start))
    return process


@contextlib.contextmanager
def started(site, script, **options):
    """`script` ends by running the role, as the inspector would. "$0" is its program."""
    child = subprocess.Popen(["/bin/sh", "-ec", script, site.programs / "cordon-bridge"], cwd=site.folder,
                             user=NOBODY, group=NOBODY, extra_groups=[], **options)
    try:
        yield Process(child.pid)
    finally:
        child.kill()
        child.wait()


def test_the_lock_reader_cannot_change_the_mode_of_a_file_that_it_reads(make_site):
    site = make_site(NOBODY)
    project = Project(site).write({"requirements.txt": "idna==3.7\n"})
    with full_pipe() as stdout, started(site, 'exec "$0" locks "project=my project" registry=pypi',
                                        stdout=stdout) as reader:
        file = try_open(waiting_in(reader, "write to stdout"), project.path / "requirements.txt")
        assert file > 0
        for call in (("fchmod", file, 0o666), ("fchown", file, -1, -1), ("utimensat", file, 0, 0, 0)):
            assert attempt(reader, *call) == -errno.ENOSYS, call


def test_the_restorer_cannot_write_in_the_store_that_holds_its_scratch_folder(make_site):
    site = make_site(NOBODY)
    # It waits where it opens the journal, since that is a FIFO.
    with started(site, """mkdir store earlier home; touch store/baseline; mkfifo earlier/home.0
                          exec "$0" restore scratch=store earlier=earlier 3<home""") as restorer:
        assert try_open(waiting_in(restorer, "openat2"), "home/new", os.O_WRONLY | os.O_CREAT) > 0
        assert try_open(restorer, "store/baseline", os.O_WRONLY) == -errno.EACCES


def test_diff_cannot_change_the_work_that_apply_will_take(make_site):
    site = make_site(NOBODY)
    store = Project(site).write({"old": ""}).commit().run("echo text >new").folder / "released/work"
    with full_pipe() as stdout:
        diff = site.spawn("diff", "last", stdout=stdout)
        applier = named(SimpleNamespace(inspector=Process(diff.pid)),
                        lambda process: "cordon-bridge\0diff\0" in process.read("cmdline"))
        assert try_open(waiting_in(applier, "write to stdout"), store / "project/new") > 0
        assert try_open(applier, store / "project/new", os.O_WRONLY) == -errno.EACCES
        assert try_open(applier, store / "baseline/more", os.O_WRONLY | os.O_CREAT) == -errno.EACCES
    assert diff.communicate()[1] == "" and diff.returncode == 0


def test_a_link_in_the_place_of_a_scratch_folder_is_not_followed(make_site):
    """The surveyor can write in the store, and so could leave one."""
    site = make_site(NOBODY)
    project = Project(site).write({"kept": ""}).commit()
    store = project.run("echo text >new").folder / "released/work"
    before = sorted(project.path.iterdir())
    for name in ("scratch", "earlier-home"):
        (store / name).symlink_to(project.path)
    assert site.cordon("diff", "last").returncode != 0 and sorted(project.path.iterdir()) == before
    script = f'mkdir earlier home; exec "$0" restore "scratch={store}" earlier=earlier archive 3<home </dev/null'
    with started(site, script) as restorer:
        assert restorer.gone(30) and sorted(project.path.iterdir()) == before
