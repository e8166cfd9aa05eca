"""What each of the four holds and may do, read from the live processes of the product build."""
import errno
import os
import platform
import pty
import re
import subprocess
import termios
from pathlib import Path

import pytest

from harness.approvals import guarded, pending
from harness.site import BUILD, FIXTURES, FOUR, PYTHON, ROOT, Process, Run, wait_until

SYSCALLS = {"read": 0, "write": 1, "mmap": 9, "ioctl": 16, "socket": 41, "connect": 42, "socketpair": 53, "clone": 56,
            "execve": 59, "kill": 62, "fcntl": 72, "unlink": 87, "chmod": 90, "ptrace": 101, "setrlimit": 160,
            "clock_gettime": 228, "openat": 257, "unlinkat": 263, "process_vm_readv": 310, "pidfd_open": 434}
OPEN = ("openat", -100, "/etc/hostname", 0)
INET, UNIX = ("socket", 2, 1), ("socket", 1, 1)
EXECUTE, TRACE = ("execve", "/bin/true"), ("ptrace", 0)
SIGNAL, SIGNAL_BY_FCNTL = ("kill", 0, 0), ("fcntl", 0, 8, 0)  # Signal 0 and no owner: harmless if let through.
MAP_CODE, LOWER_CORE = ("mmap", 0, 4096, 7, 34, -1), ("setrlimit", 4, "zero")
MAP_FILE = ("mmap", 0, 4096, 1, 1, 5)
FORBIDDEN = {
    "watcher": [OPEN, INET, UNIX, EXECUTE, TRACE, ("read", 0, "x", 1), ("pidfd_open", 1)],
    "bridge": [OPEN, INET, ("connect", 6), EXECUTE, SIGNAL, SIGNAL_BY_FCNTL, TRACE, ("ioctl", 0, 0x5412), MAP_CODE,
               LOWER_CORE, ("clone", 17)],
    "gatewayd": [INET, UNIX, ("socketpair", 1, 1), EXECUTE, SIGNAL, SIGNAL_BY_FCNTL, TRACE, MAP_CODE, LOWER_CORE,
                 ("chmod", "audit.db", 0o600), ("read", 1, "x", 1), ("read", 2, "x", 1),
                 ("read", 2 + (1 << 32), "x", 1), ("fcntl", 2, 0, 100)],
    "inspector": [OPEN, UNIX, EXECUTE, TRACE, ("process_vm_readv", 0), ("read", 2, "x", 1), ("write", 1, "x", 1),
                  ("pidfd_open", 1), MAP_FILE],
}
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="the injector knows only x86-64's registers")


def hold(site, **options):
    """Starts a run, and returns once its agent is in the middle of a call that carries the canary."""
    site.tool("wait")
    site.agent("""
        call("wait", {"file": "go", **json.loads(first_line)})
        result()
    """)
    calls = len(site.received())
    run = site.start(**options)
    wait_until(lambda: len(site.received()) > calls)
    return run


def attempt(process, name, *arguments):
    words = [PYTHON, "-S", FIXTURES / "inject.py", process.pid, SYSCALLS[name], *arguments]
    return subprocess.check_output(list(map(str, words)), text=True).strip()


def memory_of(process):
    with open(f"/proc/{process.pid}/mem", "rb", buffering=0) as memory:
        for start, end in re.findall(r"^(\w+)-(\w+) rw", process.read("maps"), re.M):
            yield os.pread(memory.fileno(), int(end, 16) - int(start, 16), int(start, 16))


def holds(process, text):
    return any(text.encode() in region for region in memory_of(process))


@x86_only
@pytest.mark.parametrize("name", FOUR)
def test_the_real_filter_kills_what_the_process_must_not_do(site, name):
    for call in FORBIDDEN[name]:
        run = hold(site)
        process = run.four()[name]
        assert attempt(process, "clock_gettime", 1, "x") == "0", "the injector must be able to succeed"
        assert attempt(process, *call) == "killed", call
        assert run.wait().code != 0


@x86_only
def test_gatewayd_and_the_inspector_cannot_touch_files_elsewhere(any_site):
    site = any_site
    earlier = site.run().folder / "audit.db"
    # In a folder open to all, so that only Landlock stands in the way.
    bystander = site.write("data/bystander", "")
    four = hold(site).four()
    denied = str(-errno.EACCES)
    for path in (earlier, bystander):
        assert attempt(four["gatewayd"], "openat", -100, path, os.O_WRONLY) == denied
        assert attempt(four["gatewayd"], "unlink", path) == denied
        assert attempt(four["inspector"], "unlinkat", -100, path, 0) == denied
        assert path.exists()


def test_all_four_are_confined_and_have_their_own_uids(any_site):
    run = hold(any_site)
    four = run.four()
    for name, process in four.items():
        cleanup_as_root = name in ("inspector", "watcher") and any_site.user is None
        assert int(process.status("CapPrm")[0], 16) == (1 << 5 if cleanup_as_root else 0), name
        assert (process.status("NoNewPrivs"), process.status("Seccomp")) == (["1"], ["2"]), name
        assert os.stat(f"/proc/{process.pid}/mem").st_uid == 0, f"{name} is dumpable"
        assert name == "inspector" or os.getsid(process.pid) == process.pid
    limit = str(run.report["core_limit"])
    for process in [four["inspector"], *run.known]:
        assert re.search(r"Max core file size +(\S+) +(\S+)", process.read("limits")).groups() == (limit, limit)
    uids = {process.status("Uid")[0] for process in [four["inspector"], *run.known]}
    assert "0" not in uids and len(uids) == (1 if any_site.user else 6)


def test_only_gatewayd_holds_the_input_and_stdout_and_only_the_bridge_the_agents_pipes(site):
    run = hold(site)
    held = {name: {os.readlink(fd) for fd in Path(f"/proc/{process.pid}/fd").iterdir()}
            for name, process in run.four().items()}
    [agent] = [each for each in run.known if each.read("cmdline").endswith("/agent/main.py\0")]

    def holders(target):
        return [name for name in FOUR if str(target) in held[name]]

    assert holders(site.folder / "input") == ["gatewayd"]
    assert holders(os.readlink(f"/proc/self/fd/{run.child.stdout.fileno()}")) == ["gatewayd"]
    assert holders(os.readlink(f"/proc/self/fd/{run.child.stderr.fileno()}")) == ["inspector", "gatewayd"]
    assert [holders(os.readlink(f"/proc/{agent.pid}/fd/{fd}")) for fd in range(3)] == [["bridge"]] * 3


def test_the_canary_is_in_the_bridge_and_never_on_the_cleanup_side(site):
    site.tool("echo")
    site.agent("""
        call("echo", json.loads(first_line))
        print(first_line.strip(), end="", flush=True)  # Half a frame, which the bridge must keep.
        stall()
    """)
    run = site.start()
    wait_until(site.received)
    four = run.four()
    wait_until(lambda: holds(four["bridge"], site.canary))
    assert not holds(four["watcher"], site.canary) and not holds(four["inspector"], site.canary)


def test_payload_is_wiped_once_its_call_is_over(site):
    site.tool("echo")
    site.policy("permit(principal, action, resource);")
    site.agent("""
        call("echo", {"padding": "x" * 300, "secret": json.loads(first_line)["secret"]})
        call("echo")
        stall()
    """)
    run = site.start()
    wait_until(lambda: len(site.received()) == 2)
    assert [name for name, process in run.four().items() if holds(process, site.canary)] == []


def test_a_servers_secret_reaches_it_and_stays_out_of_the_four(site):
    site.env["TOKEN"] = secret = "SECRET-" + site.canary[7:][::-1]
    site.server(env={"TOKEN": {"env": "TOKEN"}})
    run = hold(site)
    four = run.four()
    assert [each.read("comm") for each in run.known if secret in each.read("environ")] == ["python3\n"]
    assert [name for name, process in four.items() if holds(process, secret)] == []


@pytest.mark.parametrize("name", ["watcher", "bridge", "gatewayd", "inspector"])
def test_each_links_only_what_the_auditors_guide_lists(name):
    listed = re.search(rf"^\| `cordon-{name}` \|.*\| (.*) \|$", (ROOT / "docs/auditing.md").read_text(), re.M)[1]
    dynamic = subprocess.check_output(["readelf", "-d", BUILD / f"cordon-{name}"], text=True)
    linked = set(re.findall(r"NEEDED.*\[lib([\w+]+)\.so", dynamic))
    assert linked - {"c", "m", "stdc++", "gcc_s"} == set(listed.split())
    assert b"CORDON_MUTATE" not in (BUILD / f"cordon-{name}").read_bytes()


def test_the_agent_does_not_start_before_the_input_is_admitted(site):
    site.server()
    run = site.start_on_pipe()
    wait_until(lambda: site.received(method="tools/list"))
    wait_until(lambda: run.inspector.status("Seccomp") == ["2"])
    [gate] = [each for each in run.inspector.descendants() if each.read("comm") == "gate\n"]
    assert gate.status("Seccomp") == ["2"]
    assert not any("/agent/main.py" in each.read("cmdline") for each in run.inspector.descendants())
    run.child.stdin.write("{}")
    assert run.wait().ending == "completed"


def descriptors(process):
    return {int(fd.name): os.readlink(fd) for fd in Path(f"/proc/{process.pid}/fd").iterdir()}


def test_the_guard_does_not_hold_the_input_before_admission(site):
    site.server("main", "mute")
    run = site.start()
    wait_until(lambda: site.received(method=None))
    [guard] = [each for each in run.inspector.children() if each.read("comm") == "cordon-gatewayd\n"]
    assert str(site.folder / "input") in descriptors(run.inspector).values()
    assert str(site.folder / "input") not in descriptors(guard).values()


@x86_only
def test_the_guard_cannot_remove_the_report(any_site):
    run = hold(any_site)
    assert attempt(run.four()["gatewayd"], "unlink", "report.json") == str(-errno.EACCES)
    assert run.report["ending"] == "running"


@x86_only
def test_the_guard_cannot_read_a_terminal_that_takes_the_result(site):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"a password\n")
    guard = hold(site, stdout=terminal).four()["gatewayd"]
    [slot] = [fd for fd, target in descriptors(guard).items() if target == os.ttyname(terminal)]
    assert attempt(guard, "read", slot, "x", 1) == "killed"
    assert os.read(terminal, 99) == b"a password\n"
    os.close(keyboard)
    os.close(terminal)


@x86_only
@pytest.mark.parametrize("slot", [1, 2], ids=["stdout", "stderr"])
def test_the_viewer_cannot_read_the_terminal_that_it_prints_to(site, slot):
    guarded(site)
    site.agent("call('refund')")
    site.start()
    pending(site)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"a password\n")
    termios.tcflow(terminal, termios.TCOOFF)  # As after Ctrl-S, so that the viewer stays in its write.
    command = site.spawn("pending", stdout=terminal, stderr=terminal)
    try:
        [viewer] = wait_until(Process(command.pid).children)
        wait_until(lambda: viewer.read("syscall").startswith(f"{SYSCALLS['write']} 0x1 "))
        assert attempt(viewer, "clock_gettime", 1, "x") == "0", "the injector must be able to succeed"
        assert attempt(viewer, "read", slot, "x", 1) == "killed"
        assert os.read(terminal, 99) == b"a password\n"
    finally:
        os.close(keyboard)
        os.close(terminal)
        command.wait()


@x86_only
@pytest.mark.parametrize("call", [MAP_FILE, ("read", 5, "x", 1)], ids=["map", "read"])
def test_the_placer_cannot_look_into_its_draft(site, call):
    site.agent("result(n=1); stall()")
    run = Run(site, ["run", site.save(), "--input", site.write("input", "{}"), "--output", "out"])
    site.runs.append(run)
    [draft] = wait_until(lambda: [each for each in site.folder.glob("out.*.partial") if each.stat().st_size])
    [placer] = [each for each in run.inspector.children() if each.read("comm") == "cordon-placer\n"]
    assert descriptors(placer)[5] == str(draft)
    assert attempt(placer, "clock_gettime", 1, "x") == "0", "the injector must be able to succeed"
    assert attempt(placer, *call) == "killed"


def test_the_watcher_has_no_handle_on_the_inspector(site):
    run = hold(site)
    four = run.four()
    watcher = four["watcher"]
    handles = {int(pid) for fd in descriptors(watcher)
               for pid in re.findall(r"^Pid:\s+(\d+)", watcher.read(f"fdinfo/{fd}"), re.M)}
    assert {four["bridge"].pid, four["gatewayd"].pid} <= handles and run.inspector.pid not in handles


def payload_limit(run):
    [limit] = [file for group in run.cgroups() if group.name.endswith("-payload")
               for file in (group / "memory.max", group / "memory.limit_in_bytes") if file.exists()]
    return limit


@pytest.mark.parametrize("table, keys", [("http", {"allow": ["GET /*"]}),
                                         ("models", {"api": "openai-chat", "allow": ["any"]})])
def test_a_sink_that_streams_adds_room_to_the_memory_limit(site, table, keys):
    site.config["limits"].update(frame="1MiB", input="2MiB")
    site.config[table] = {"main": {"url": "http://127.0.0.1:1/v1", "ceiling": "confidential", **keys}}
    assert int(payload_limit(hold(site)).read_text()) == (256 + 96 * 1 + 6 * 2 + 1024) << 20


def test_the_payload_processes_share_a_memory_limit(site):
    site.config["limits"].update(frame="1MiB", input="2MiB")
    run = hold(site)
    four = run.four()
    limit = payload_limit(run)
    assert int(limit.read_text()) == (256 + 96 * 1 + 6 * 2) << 20
    assert set(map(int, (limit.parent / "cgroup.procs").read_text().split())) == {
        four["bridge"].pid, four["gatewayd"].pid}


def agent_ids(run):
    [agent] = [each for each in run.inspector.descendants() if each.read("cmdline").endswith("/agent/main.py\0")]
    assert {*agent.status("Uid"), *agent.status("Gid")} == {str(run.report["agent_uid"])}
    return run.report["agent_uid"]


def test_each_live_run_has_its_own_ids_for_the_agent(make_site):
    assert len({agent_ids(hold(make_site())) for _ in range(2)} - {0}) == 2
