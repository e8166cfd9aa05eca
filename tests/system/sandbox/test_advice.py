"""A host that withholds something is told the true cause, and a container's memory limit can stand in for a cgroup."""
import contextlib
import json
import os
import re
import secrets
from pathlib import Path

import pytest

from harness.roles import calls
from harness.site import NOBODY, PYTHON, ROOT

# Starts a program under a seccomp profile in the engines' format, which must have no conditions on arguments.
UNDER_PROFILE = """
import ctypes, json, os, sys
profile, library = json.loads(sys.argv[1]), ctypes.CDLL("libseccomp.so.2")
library.seccomp_init.restype = ctypes.c_void_p
context = ctypes.c_void_p(library.seccomp_init(0x50000 | profile["defaultErrnoRet"]))
for name in {name for rule in profile["syscalls"] for name in rule["names"]}:
    library.seccomp_rule_add(context, 0x7fff0000, library.seccomp_syscall_resolve_name(name.encode()), 0)
assert library.seccomp_load(context) == 0
os.execv(sys.argv[2], sys.argv[2:])
"""


def shipped_profile():
    return json.loads((ROOT / "config/packaging/cordon.seccomp.json").read_text())


def complaints(site):
    """What `run` and `check` each say of a host that they must refuse."""
    run, check = site.cordon("run", site.save()), site.cordon("check", site.save())
    assert (run.returncode, check.returncode) == (3, 3), run.stderr + check.stdout
    return run.stderr, check.stdout + check.stderr


@pytest.mark.parametrize("name", ["sys_admin", "sys_ptrace", "kill", "setuid"])
def test_root_without_a_capability_is_told_which(site, name):
    site.prefix = ["setpriv", "--inh-caps=-all", f"--bounding-set=-{name}"]
    for said in complaints(site):
        assert f"root lacks CAP_{name.upper()} here" in said


@pytest.mark.parametrize("error", [1, 38])
def test_a_profile_without_clone3_is_named(any_site, error):
    profile = shipped_profile() | {"defaultErrnoRet": error}
    profile["syscalls"][0]["names"].remove("clone3")
    any_site.prefix = [PYTHON, "-c", UNDER_PROFILE, json.dumps(profile)]
    # The process that places this file starts before the host is checked.
    to_file = any_site.cordon("run", any_site.save(), "--output", "data/result")
    for said in (*complaints(any_site), to_file.stderr):
        assert "a seccomp filter denies clone3" in said


def test_the_shipped_profile_lets_a_run_through(any_site):
    any_site.tool("echo")
    any_site.prefix = [PYTHON, "-c", UNDER_PROFILE, json.dumps(shipped_profile())]
    assert "seven" in json.dumps(any_site.replies(("echo", {"text": "seven"})))


def test_the_shipped_profile_has_every_call_that_cordon_allows_or_makes():
    sources = "".join(path.read_text() for folder in ("inspector", "watcher", "bridge", "gatewayd", "common")
                      for path in (ROOT / folder).rglob("*.[ch]pp") if "selftest" not in path.parts)
    listed = re.search(r"always_allowed =(.*?)\";", sources, re.S)[1] + '"'
    used = {*re.findall(r"(?:\bSYS_|allow\(SCMP_SYS\()([a-z]\w+)", sources),
            *" ".join(re.findall(r'^ +"(.*)"', listed, re.M)).split(), *calls("bridge/workspace/role.cpp")}
    allowed = {name for rule in shipped_profile()["syscalls"] for name in rule["names"]}
    assert {"clone3", "futex", "sendmmsg"} <= used and used - allowed == set()
    assert not allowed & {"bpf", "ptrace", "keyctl", "io_uring_setup", "userfaultfd", "perf_event_open", "init_module"}


def test_root_without_a_cgroup_is_not_told_to_be_root(site):
    site.prefix = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o ro none /sys/fs/cgroup && exec "$@"', "sh"]
    for said in complaints(site):
        assert "no cgroup can limit" in said and "mount /sys/fs/cgroup writable" in said and "as root" not in said


def test_a_write_folder_on_a_read_only_mount_is_not_blamed_on_permissions(site):
    site.tool("echo")
    site.prefix = ["unshare", "--mount", "sh", "-c", 'mount --bind -o ro data data && exec "$@"', "sh"]
    for said in complaints(site):
        assert "data is on a read-only mount" in said and "ReadWritePaths=" in said and "permissions" not in said


def test_the_descriptor_limit_that_is_advised_is_enough(site):
    for name in "abc":
        site.tool(name, "echo", server=name)
    for limit in (16, 48, 100):
        site.prefix = ["prlimit", f"--nofile={limit}"]
        [needed] = {re.search(rf"open files is {limit}, and this run needs (\d+); raise `ulimit -n`", said)[1]
                    for said in complaints(site)}
    for limit in range(4, 9):
        site.prefix = ["prlimit", f"--nofile={limit}"]
        said = site.start().child.communicate()[1]
        assert "open files" in said and "--state-dir" not in said and "sudo" not in said, said
    site.prefix = ["prlimit", f"--nofile=32:{needed}"]
    assert site.run().code == 0


def test_an_exhausted_process_limit_is_named_wherever_it_strikes(make_site):
    site = make_site(70000 + os.getpid() % 10000)  # A uid whose only processes are these.
    site.config["limits"]["processes"] = 4
    for limit in range(1, 40):
        site.prefix = ["prlimit", f"--nproc={limit}"]
        run = site.cordon("run", site.save(), "--input", site.write("input", "{}"))
        if run.returncode == 0:
            break
        assert run.returncode == 3 and "a process limit is used up; raise `ulimit -u`" in run.stderr, (limit, run)
    assert limit > 4 and run.returncode == 0


@contextlib.contextmanager
def container(site, memory):
    """Starts Cordon in a new memory cgroup, which its user cannot divide."""
    groups = dict(line.split(":")[1:] for line in Path("/proc/self/cgroup").read_text().split())
    if "memory" in groups:
        parent, setting = Path("/sys/fs/cgroup/memory" + groups["memory"]), "memory.limit_in_bytes"
    else:
        parent, setting = Path("/sys/fs/cgroup" + groups[""]).parent, "memory.max"
    group = parent / f"container-{secrets.token_hex(4)}"
    group.mkdir()
    try:
        if memory:
            (group / setting).write_text(str(memory))
        site.env["CORDON_CGROUP"] = "container"
        site.prefix = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', group]
        yield group
    finally:
        site.prefix = []
        group.rmdir()


@pytest.mark.parametrize("user", [0, NOBODY], ids=["privileged", "unprivileged"])
def test_a_containers_limit_stands_in_for_the_cgroup_and_binds_the_agent(site, user):
    os.chown(site.folder, user, user)
    with container(site, 256 << 20):
        site.prefix += ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
        run = site.run()
        assert run.code == 0 and "unenforced" not in run.stderr, run.stderr
        assert [run.report[key] for key in ("memory_enforced", "container_memory_limit", "cgroup_parents")] == [
            True, 256 << 20, []]
        site.agent("held = b'x' * (400 << 20); result()")
        run = site.run()
        assert run.code != 0 and run.stdout == ""


def test_a_container_without_a_limit_is_refused(site):
    with container(site, None):
        for said in complaints(site):
            assert "this container has no memory limit" in said
