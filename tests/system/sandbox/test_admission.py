"""What is refused before any data is read: hosts, programs, digests and servers."""
import hashlib
import json
import shutil

import pytest

from harness.site import NOBODY, wait_until


def refused(run, *words):
    assert (run.code, run.ending, run.stdout) == (3, "refused", ""), run.stderr
    assert all(word in run.stderr for word in words), run.stderr
    assert [row["kind"] for row in run.audit() if row["kind"] in ("admit", "end")] == ["end"]


def fake_core_pattern(site, text):
    """In a mount namespace of the run's own, so the host's setting is untouched."""
    site.prefix = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /proc/sys/kernel/core_pattern && exec "$@"',
                   site.write("core_pattern", text)]
    site.config["sandbox"].pop("piped_core_handler", None)


@pytest.mark.parametrize("pattern, handler, cause", [
    ("|/usr/lib/handler %p\n", "refuse", "pin-limit"),
    ("@/run/dumps.sock\n", "refuse", "socket"),
    ("@/run/dumps.sock\n", "pin-limit", "socket"),
    ("@@/run/dumps.sock\n", "pin-limit", "socket"),
    ("\n", "pin-limit", "empty"),
])
def test_an_unsafe_core_pattern_is_refused_with_the_fix(site, pattern, handler, cause):
    fake_core_pattern(site, pattern)
    site.config["sandbox"]["piped_core_handler"] = handler
    refused(site.run(), cause, "sysctl kernel.core_pattern=core")


def test_an_unreadable_core_pattern_is_refused(site):
    site.prefix = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /proc/sys/kernel && exec "$@"', "sh"]
    refused(site.run(), "core_pattern cannot be read")


def test_with_pin_limit_nothing_in_a_sandbox_can_change_the_limit(site):
    fake_core_pattern(site, "|/usr/lib/handler\n")
    site.config["sandbox"]["piped_core_handler"] = "pin-limit"
    lower = "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); answer = 0"
    site.tool("run")
    site.agent(f"exec({lower!r}); call('run', {{'code': {lower!r}}}); call('run', {{'code': 'answer = 0'}}); stall()")
    run = site.start()
    wait_until(lambda: len(site.received()) == 2)
    for process in [run.four()["inspector"], *run.known]:
        assert [line.split()[4:6] for line in process.read("limits").splitlines() if "core" in line] == [["1", "1"]]


def test_a_core_pattern_that_turns_unsafe_ends_the_run(site):
    fake_core_pattern(site, "core\n")
    site.tool("echo")
    site.agent("call('echo'); stall()")
    run = site.start()
    wait_until(site.received)
    run.four()
    with open(site.folder / "core_pattern", "r+") as pattern:
        pattern.write("|/bin/cat\n")
    assert (run.wait().code, run.ending) == (5, "unsafe_core_pattern")


def test_a_missing_bubblewrap_is_refused(site):
    site.env["PATH"] = str(site.folder)
    refused(site.run(), "apt install bubblewrap")


@pytest.mark.parametrize("rootless", [False, True])
def test_forbidden_user_namespaces_are_refused(site, rootless):
    """The limit is lowered in a user namespace of the test's own, in which every uid is itself."""
    site.folder.chmod(0o777)
    site.config["sandbox"]["cgroup"] = "if-available"
    become = f"setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups" if rootless else ""
    site.write("limit.sh", f'echo 0 > /proc/sys/user/max_user_namespaces && exec {become} "$@"')
    site.prefix = ["unshare", "--user", "sh", "-c", 'until [ -e mapped ]; do sleep 0.01; done; exec sh limit.sh "$@"',
                   "sh"]
    run = site.start()
    wait_until(lambda: not run.inspector.read("uid_map"))
    for name in ("gid_map", "uid_map"):
        with open(f"/proc/{run.inspector.pid}/{name}", "w") as ids:
            ids.write("0 0 65536")
    site.write("mapped", "")
    site.prefix = []
    refused(run.wait(), "user namespaces", "max_user_namespaces")


@pytest.mark.parametrize("program", ["/agent/absent", "absent", "/agent/main.py", "/agent"])
def test_a_missing_agent_program_is_refused(site, program):
    site.config["agent"]["command"] = [program]
    refused(site.run(), f"no program {program}")


def test_a_wrong_digest_is_refused_and_the_server_never_starts(site):
    site.server()
    script = site.folder / "server.py"
    script.write_text(script.read_text() + "# changed\n")
    refused(site.run(), hashlib.sha256(script.read_bytes()).hexdigest(), "cordon pin")
    assert list((site.folder / "data").iterdir()) == []


def test_an_unpinned_server_needs_to_be_marked(site):
    site.server()
    del site.config["servers"]["main"]["sha256"]
    run = site.run()
    assert run.code == 2 and "unmeasured = true" in run.stderr
    site.config["servers"]["main"]["unmeasured"] = True
    assert site.run().audit("server")[0]["detail"].startswith("unmeasured")


@pytest.mark.parametrize("grants", [{}, {"read": ["./lib"]}])
def test_the_bytes_that_were_hashed_are_the_bytes_that_run(site, grants):
    site.server(**grants)
    real = site.folder / "lib/real.py"
    real.parent.mkdir()
    (site.folder / "server.py").rename(real)
    (site.folder / "server.py").symlink_to(real)
    original = real.read_text()
    site.tool("wait")
    site.tool("run")
    site.agent("""
        call("wait", {"file": "go"})
        result(text=call("run", {"code": "import sys; answer = open(sys.argv[0]).read()"})["response"])
    """)
    run = site.start()
    wait_until(site.received)
    real.write_text("swapped in place")
    site.write("data/go", "")
    assert run.wait().result == {"text": json.dumps(original)}


def test_by_default_the_executable_is_what_is_measured(site):
    script = site.write("tool", '#!/bin/sh\nexec /usr/bin/python3 -S server.py main\n')
    script.chmod(0o755)
    site.server(command=["./tool"], read=["server.py"], sha256=hashlib.sha256(script.read_bytes()).hexdigest())
    del site.config["servers"]["main"]["measure"]
    site.tool("echo")
    assert site.replies(("echo", {}))[0]["allowed"]


@pytest.mark.parametrize("quirk, cause", [("crash", "it exited"), ("mute", "limits.greeting")])
def test_a_server_that_does_not_greet_is_refused(site, quirk, cause):
    site.server("main", quirk)
    if quirk == "mute":
        site.config["limits"]["greeting"] = "1s"
    refused(site.run(), "server main did not greet", cause, "cordon check")


def test_a_grant_that_the_server_cannot_use_is_refused_and_user_mends_it(site):
    site.tool("echo")
    (site.folder / "data").chmod(0o700)
    shutil.chown(site.folder / "data", NOBODY)
    site.config["servers"]["main"]["user"] = "daemon"
    refused(site.run(), "cordon.toml:", "cannot write", "`user`")
    site.config["servers"]["main"]["user"] = "nobody"
    assert site.replies(("echo", {}))[0]["allowed"]


def test_root_can_run_from_a_private_folder(site):
    site.tool("echo")
    site.folder.chmod(0o700)
    assert site.replies(("echo", {}), umask=0o077)[0]["allowed"]


def test_a_script_that_the_agent_cannot_read_is_refused(site):
    (site.folder / "agent/main.py").chmod(0o200)
    for script, cause in [("/agent/main.py", "Permission denied"), ("/agent/mine.py", "No such file")]:
        site.config["agent"]["command"] = ["/usr/bin/python3", script]
        refused(site.run(), script, cause)
