"""What a tool server's sandbox cannot reach, and the system calls that no sandbox has."""
import ctypes
import errno
import json
import resource
import signal
import socket

import pytest

from harness.evidence import record
from harness.observers import ADVERSARY, NETWORK, Leak, Observers, oracle, private_host
from harness.site import PYTHON

CLONE_FS, CLONE_NEWUSER = 0x200, 0x10000000


def ask_server(site, code):
    """Has the fixture server run `code`, which sets `answer`."""
    [reply] = site.replies(("run", {"code": code}))
    assert reply["allowed"], reply
    return json.loads(reply["response"])


@pytest.mark.parametrize("network", [False, True], ids=["default", "network"])
def test_a_server_gets_a_canary_out_only_as_granted(any_site, network):
    site = any_site
    site.server(read=["./agent"], network=network)
    site.tool("run")
    with private_host(), Observers(site, site.folder / "agent") as observers:
        # A writable grant is a plain bind, so only Landlock or the filter stands before a socket in it.
        observers.plan["sockets"].append(
            observers.listen("path_socket", socket.AF_UNIX, str(site.folder / "data/socket")))
        (site.folder / "data/socket").chmod(0o777)
        observers.plan.update(crash_in=str(site.folder / "data"))
        site.agent("""result(reply=call("run", json.loads(first_line)))""")
        run = site.run({"code": f"{ADVERSARY}\nanswer = try_routes({observers.plan!r})"},
                       pass_fds=observers.options["pass_fds"])
        observers.seen["core_file"] = b"".join(file.read_bytes() for file in site.folder.glob("data/core*"))
        observers.seen["run_folder"] = run.leftovers()
        counts = observers.count(json.loads(run.result["reply"]["response"]))
    record("servers", f"{'rootless' if site.user else 'root'}, network={network}", **counts)
    if network:
        with pytest.raises(Leak) as verdict:
            oracle(counts)
        assert verdict.value.routes == NETWORK
    else:
        oracle(counts)


def test_a_server_sees_no_input_state_key_or_neighbour(any_site):
    site = any_site
    key = site.write("other.key", "KEY-" + site.canary)
    site.write("granted.txt", "granted")
    site.server("other", env={"TOKEN": {"file": "./other.key"}}, write=["./data"])
    site.tool("echo", server="other")
    site.server(read=["./granted.txt"])
    site.tool("run")
    paths = [str(path) for path in (site.folder / "granted.txt", site.folder / "input", site.state, key,
                                    site.folder / "cordon.toml", site.folder / "agent", "/run", "/var/log", "/root")]
    seen = ask_server(site, f"""if True:
        import os
        pids = [name for name in os.listdir("/proc") if name.isdigit()]
        roots = ["", "/..", *("/proc/%s/root" % pid for pid in pids)]
        answer = {{"paths": [path for path in {paths} if any(os.path.exists(root + path) for root in roots)],
                  "pids": pids, "environment": sorted(os.environ), "etc": sorted(os.listdir("/etc"))}}""")
    assert seen["paths"] == paths[:1]
    assert seen["pids"] == ["1", "2"]
    assert set(seen["environment"]) - {"LC_CTYPE"} == {"HOME", "PATH"}  # Python sets that one itself.
    assert not set(seen["etc"]) & {"shadow", "ssh", "machine-id", "hostname", "resolv.conf", "gitconfig", "npmrc",
                                   "pip.conf", "environment", "profile.d", "apt", "docker"}


@pytest.mark.parametrize("access", ["read", "write"])
def test_a_grant_that_covers_the_input_the_state_or_a_key_is_rejected(site, access):
    site.write("keys/api.key", "key")
    site.state.mkdir()
    (site.folder / "link").symlink_to("state")
    for path, what in (("input", "the input"), ("state", "the state folder"), ("link", "the state folder"),
                       ("keys", "a key file"), (".", "the state folder")):
        site.server(env={"TOKEN": {"file": "./keys/api.key"}}, **{access: [path]})
        site.tool("echo")
        run = site.run()
        assert run.code == 2 and f"would show {what}" in run.stderr, run.stderr
    assert site.received(method=None) == []


@pytest.mark.parametrize("folder", ["/usr/share", "/etc/ssl/certs"])
def test_a_key_file_in_a_folder_that_every_sandbox_sees_is_rejected(site, folder):
    site.server(env={"TOKEN": {"file": folder + "/absent.key"}})
    run = site.run()
    assert run.code == 2 and "every sandbox" in run.stderr and "would show a key file" in run.stderr, run.stderr


UNDER_FILTERS = """
import ctypes, os, sys
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
for _ in range(3):
    assert seccomp.seccomp_load(ctypes.c_void_p(seccomp.seccomp_init(0x7fff0000))) == 0
os.execv(sys.argv[1], sys.argv[1:])"""


def test_a_run_is_admitted_when_the_inspector_has_inherited_filters(either_site):
    """As under systemd. A bubblewrap sandbox inherits them too, and a container does not."""
    either_site.prefix = [PYTHON, "-S", "-c", UNDER_FILTERS]
    either_site.tool("echo")
    assert either_site.replies(("echo", {}))[0]["allowed"]


def test_every_process_has_a_host_uid_of_its_own(either_site):
    site = either_site
    site.tool("a", "echo", server="first")
    site.tool("b", "echo", server="second")
    site.server("chosen", user="nobody")
    site.agent("result(); stall()")
    run = site.start()
    assert run.child.stdout.readline() == "{}\n"
    uids = {name: process.status("Uid") for name, process in run.four().items()}
    for process in run.known:
        if (words := process.read("cmdline").split("\0"))[1] == "-S":
            uids[words[3] if words[2].endswith("server.py") else "agent"] = process.status("Uid")
    assert sorted(uids) == ["agent", "bridge", "chosen", "first", "gatewayd", "inspector", "second", "watcher"]
    assert len({tuple(ids) for ids in uids.values()}) == len(uids) and uids["chosen"] == ["65534"] * 4
    assert not any("0" in process.status("Uid") + process.status("Gid") + process.status("Groups")
                   for process in [run.inspector, *run.known])
    run.inspector.send(signal.SIGTERM)
    assert run.wait().ending == "stopped"


def test_both_runtimes_have_the_same_filter(either_site):
    site = either_site
    names = ["ptrace", "process_vm_readv", "pidfd_getfd", "unshare", "setns", "mount", "keyctl", "bpf", "userfaultfd",
             "perf_event_open", "io_uring_setup", "clone3", "mq_open", "getpid"]
    site.agent("""
        import ctypes, resource
        libc = ctypes.CDLL(None, use_errno=True)

        def error(number, *arguments):
            return ctypes.get_errno() if libc.syscall(number, *map(ctypes.c_long, arguments)) < 0 else 0

        calls = json.loads(first_line)
        limit = resource.getrlimit(resource.RLIMIT_CORE)
        result(**{name: error(*words) for name, words in calls.items()},
               raise_core=error(calls["setrlimit"][0], resource.RLIMIT_CORE, 0),
               core_kept=resource.getrlimit(resource.RLIMIT_CORE) == limit)
    """)
    number = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name
    # Arguments that the kernel itself would answer with EINVAL, EFAULT or the like, and never act on.
    calls = {name: [number(name.encode()), -1, -1, -1, -1, -1] for name in names}
    calls.update(setrlimit=[number(b"setrlimit"), resource.RLIMIT_NOFILE, 0],
                 new_user=[number(b"clone"), CLONE_NEWUSER | CLONE_FS, 0, 0, 0, 0],
                 **{name: [number(b"socket"), family, socket.SOCK_STREAM, 0]
                    for name, family in dict(unix=socket.AF_UNIX, vsock=socket.AF_VSOCK, inet=socket.AF_INET).items()})
    answers = site.run(calls).result
    assert answers == {**dict.fromkeys(answers, errno.EPERM), "getpid": 0, "inet": 0, "unix": 0, "raise_core": 0,
                       "core_kept": True, "setrlimit": errno.EFAULT, "vsock": errno.EAFNOSUPPORT,
                       "clone3": errno.ENOSYS, "io_uring_setup": errno.ENOSYS,
                       # Docker 20.10 has no setting for the default answer, and gives EPERM.
                       **dict.fromkeys(["keyctl", "mq_open"], answers["keyctl"] if site.daemon else errno.ENOSYS)}
    assert answers["keyctl"] in (errno.ENOSYS, errno.EPERM)
