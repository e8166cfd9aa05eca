"""What the collector could do if the agent's files took it over, and what happens without it."""
import errno
import os
import platform
import signal
import struct
import subprocess

import pytest

from harness.site import FIXTURES, PYTHON
from harness.workspace import PAUSE, Project, named, paused

CALLS = {"write": 1, "socket": 41, "execve": 59, "kill": 62, "mkdirat": 258, "unlinkat": 263, "fchmodat": 268,
         "openat": 257, "openat2": 437, "clock_gettime": 228}
GUARD, PROJECT, WORKSPACE = 4, 6, 7
pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the injector knows only x86-64's registers")


def hold(project, script="", **options):
    run = project.start(f"{script}\n{PAUSE}", **options)
    agent = paused(run)
    return run, agent, named(run, lambda process: "\0collect\0" in process.read("cmdline"))


def attempt(process, name, *arguments):
    words = [PYTHON, "-S", FIXTURES / "inject.py", process.pid, CALLS[name], *arguments]
    return subprocess.check_output(list(map(str, words)), text=True).strip()


def place(process, data):
    """Puts bytes at the far end of the process's stack, and returns their address."""
    start = int(next(line for line in process.read("maps").splitlines() if "[stack]" in line).split("-")[0], 16)
    with open(f"/proc/{process.pid}/mem", "r+b", buffering=0) as memory:
        os.pwrite(memory.fileno(), data, start)
    return start


def try_open(process, folder, path, flags=os.O_RDONLY):
    return int(attempt(process, "openat2", folder, path, place(process, struct.pack("QQQ", flags, 0, 0)), 24))


@pytest.mark.parametrize("call", [("socket", 2, 1), ("execve", "/bin/true"), ("kill", 0, 0), ("write", 2, "x", 1),
                                  ("mkdirat", WORKSPACE, "x"), ("unlinkat", PROJECT, "x"), ("openat", PROJECT, ".")],
                         ids=lambda call: call[0])
def test_its_filter_kills_it_and_the_run_fails(site, call):
    run, _, collector = hold(Project(site))
    assert attempt(collector, "clock_gettime", 1, "x") == "0", "the injector must be able to succeed"
    assert attempt(collector, *call) == "killed"
    assert run.wait().ending == "helper_lost"


def test_it_reads_what_the_agent_could_and_writes_nothing(any_site):
    project = Project(any_site, exclude=[".env"]).write({".env": "secret", "file": ""})
    bystander = any_site.write("data/bystander", "")
    bystander.chmod(0o666)
    _, _, collector = hold(project)
    assert collector.status("Uid")[0] != "0" and collector.status("CapEff") == ["0" * 16]
    for tree in (PROJECT, WORKSPACE):
        assert try_open(collector, tree, "file") > 0
        assert try_open(collector, tree, ".env") == try_open(collector, tree, "../data") == -errno.ENOENT
        assert try_open(collector, tree, "file", os.O_WRONLY) in (-errno.EROFS, -errno.EACCES)
    for flags in (os.O_RDONLY, os.O_WRONLY):
        assert try_open(collector, -100, bystander, flags) == -errno.EACCES
    assert try_open(hold(project, mutate=["collector_landlock"])[2], -100, bystander, os.O_WRONLY) > 0


@pytest.mark.parametrize("forged", [
    b"--- a/x\n+++ b/.github/x\n@@ -0,0 +1,1 @@\n+x\n",
    b"diff --git a/x b/y\nrename from x\nrename to y\n",
    b"diff --git a/.git/x b/.git/x\nnew file mode 100644\nindex " + b"0" * 40 + b".." + b"1" * 40 + b"\n",
], ids=["unlisted", "rename", "git"])
def test_the_guard_stores_no_patch_whose_paths_it_cannot_tell(site, forged):
    run, agent, collector = hold(Project(site))
    parcel = struct.pack("QQQ", len(forged), 0, 0) + forged
    assert attempt(collector, "write", GUARD, place(collector, parcel), len(parcel)) == str(len(parcel))
    agent.send(signal.SIGUSR1)
    assert run.wait().ending == "changes_lost" and "could not be saved" in run.stderr
    assert not (run.folder / "released/changes.patch").read_bytes()
