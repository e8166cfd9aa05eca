"""Ctrl-Z and `fg`, in a real shell."""
import time

import pytest

from harness.approvals import sent
from harness.site import wait_until
from harness.terminal import CALL, Pty, Tmux, use_terminal
from harness.workspace import Project

# The child is in a session of its own, as an agent's tools often are, so only the guard can hold its call.
AGENT = CALL + r"""
    if os.fork() == 0:
        os.setsid()
        while "(stopped)" not in open(f"/proc/{os.getppid()}/status").read():
            time.sleep(0.02)
        call("echo", late=True)
        os._exit(0)
    tty.setraw(0)
    out(b"\x1b[?1003hready\r\n")
    longest, last = 0, time.monotonic()
    os.set_blocking(0, False)
    while True:
        time.sleep(0.02)
        longest, last = max(longest, time.monotonic() - last), time.monotonic()
        try:
            typed = os.read(0, 100)
            break
        except BlockingIOError:
            pass
    out(b"typed %r held %r\r\n" % (typed, longest > 2))
"""


def start(site, tmux, command="cordon run cordon.toml"):
    tmux.enter(command)
    tmux.expect("ready")


def use_agent(site):
    agent = site.config["agent"]
    site.tool("echo", timeout="2s")
    Project(site)  # With a workspace, the agent is not the sandbox's first process.
    site.config["agent"] = agent
    use_terminal(site, AGENT).save()


@pytest.mark.parametrize("key, command", [(["C-z"], "cordon run cordon.toml"),
                                          (["-l", "\x1b[122;5u"], "sh -c 'cordon run cordon.toml; true'")],
                         ids=["plain", "kitty's key, under a script"])
def test_the_agent_and_its_calls_are_held_until_fg(any_site, key, command):
    site = any_site
    use_agent(site)
    with Tmux(site, site.folder) as tmux:
        start(site, tmux, command)
        tmux("send-keys", *key)
        assert "the agent and its calls are held" in tmux.expect("Stopped") and tmux.value("mouse_any_flag") == "0"
        tmux.enter("bg; echo shell $((6 * 7))")
        tmux.expect("shell 42")
        time.sleep(2.5)  # Longer than the lease, and than the call's timeout.
        assert sent(site) == []
        tmux.enter("fg")
        wait_until(lambda: sent(site) and tmux.value("mouse_any_flag") == "1")
        tmux("send-keys", "x")
        tmux.expect("typed b'x' held True")
        tmux.expect("completed: 1 ")


@pytest.mark.parametrize("how", ["kill %1", "cordon stop last"])
def test_a_held_run_can_be_ended_and_leaves_the_shell_alone(site, how):
    use_agent(site)
    with Tmux(site, site.folder) as tmux:
        start(site, tmux)
        tmux("send-keys", "C-z")
        tmux.expect("Stopped")
        tmux.enter(how)
        tmux.expect(" stopped")
        wait_until(lambda: tmux.enter("clear; jobs; echo jobs=$(jobs -p | wc -l)") or "jobs=0" in tmux.expect("jobs="))


def test_with_no_shell_to_return_to_the_run_goes_on(site):
    use_agent(site)
    with Pty() as pty:
        run = pty.start(site)
        pty.expect(b"ready")
        pty.seen = b""
        pty.type(b"\x1a")
        pty.expect(b"\x1b[?1003h")
        pty.type(b"x")
        assert pty.finish(run).code == 0 and b"typed b'x'" in pty.seen
