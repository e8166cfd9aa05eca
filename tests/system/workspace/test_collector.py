"""What the collector could do if the agent's files took it over."""
import errno
import os
import platform
import signal
import struct
import subprocess

import pytest

from harness.site import FIXTURES, PYTHON
from harness.workspace import PAUSE, Project, named, paused, project_kept

CALLS = {"write": 1, "socket": 41, "kill": 62, "truncate": 76, "fchownat": 260, "openat": 257, "ptrace": 101,
         "clock_gettime": 228, "fchmod": 91, "fchown": 93, "utimensat": 280}
GUARD = 4
pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the injector knows only x86-64's registers")


def hold(project, script="", **options):
    run = project.start(f"{script}\n{PAUSE}", **options)
    agent = paused(run)
    return run, agent, named(run, lambda process: "\0collect\0" in process.read("cmdline"))


def attempt(process, name, *arguments):
    words = [PYTHON, "-S", FIXTURES / "inject.py", process.pid, CALLS[name], *arguments]
    return int(subprocess.check_output(list(map(str, words)), text=True))


def try_open(process, path, flags=os.O_RDONLY):
    return attempt(process, "openat", -100, path, flags)


def test_its_filter_allows_no_socket_signal_or_change_that_landlock_does_not_see(site):
    _, _, collector = hold(Project(site))
    assert attempt(collector, "clock_gettime", 1, "x") == 0, "the injector must be able to succeed"
    for call in (("socket", 2, 1), ("socket", 1, 1), ("kill", 0, 0), ("ptrace", 0), ("truncate", "/absent", 0),
                 ("fchownat", -100, "/absent", 0)):
        assert attempt(collector, *call) == -errno.ENOSYS, call


def test_it_reads_what_the_agent_could_and_writes_nothing(any_site):
    project = Project(any_site).write({".env": "secret", "file": ""})
    bystander = any_site.write("data/bystander", "")
    bystander.chmod(0o666)
    _, _, collector = hold(project, "touch new")
    assert collector.status("Uid")[0] != "0" and collector.status("CapEff") == ["0" * 16]
    given = f"/sys/view{project.path}"
    for file in (f"{given}/file", "/sys/layers/project/new"):
        assert try_open(collector, file) > 0
        assert try_open(collector, file, os.O_WRONLY) in (-errno.EROFS, -errno.EACCES)
    assert try_open(collector, f"{given}/.env") == -errno.ENOENT
    for flags in (os.O_RDONLY, os.O_WRONLY):
        assert try_open(collector, bystander, flags) == try_open(collector, project.path / ".env") == -errno.EACCES
    assert try_open(hold(project, mutate=["workspace_landlock"])[2], bystander, os.O_WRONLY) > 0


def test_a_path_that_it_kept_from_the_guard_is_not_applied(make_site):
    project = project_kept(make_site, "root-memory").write({"a": ""}).commit()
    run = project.run("touch open; git switch -qc side; touch kept; git add kept; git commit -qm x; touch late")
    journal = next(file for file in (run.folder / "released/work").glob("changes.*") if file.stat().st_size)
    journal.write_bytes(journal.read_bytes().replace(b"changed\0kept\0", b"changed\0else\0"))
    assert "kept: the policy was not asked" in project.apply(run, code=1).stderr
    project.apply(run, "--", "open")
    assert "the policy never saw kept" in project.site.cordon("diff", "last").stderr
    project.apply(run, mutate=["apply_judged"])
    assert (project.path / "kept").exists()


def test_a_message_beyond_the_limit_ends_the_run(make_site):
    run, agent, collector = hold(project_kept(make_site, "root-memory"))
    message = struct.pack("IIQ40x", 0, 0, 1 << 40)
    start = int(next(line for line in collector.read("maps").splitlines() if "[stack]" in line).split("-")[0], 16)
    with open(f"/proc/{collector.pid}/mem", "r+b", buffering=0) as memory:
        os.pwrite(memory.fileno(), message, start)
    assert attempt(collector, "write", GUARD, start, len(message)) == len(message)
    agent.send(signal.SIGUSR1)
    assert run.wait().ending == "changes_lost"
