"""A run that has every role: a courier, the dialer, a relay, the collector and the screen."""
import contextlib
import os

from harness.remote import Remote
from harness.site import wait_until
from harness.terminal import Pty, use_terminal

# By the first argument of each.
HELPERS = ("courier", "dialer", "relay", "collect", "screen")
AGENT = """
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_IGN)
    open("work", "w").write("done")
    out(b"at work")
    while True:
        time.sleep(60)
"""


def add_helpers(site, remote):
    """All but the screen. Both the URL and the scoped network lead only to the test's own server."""
    site.server("main", network=[f"127.0.0.1:{remote.port}"])
    site.config["servers"]["far"] = {"url": remote.url + "/mcp"}
    site.tool("echo")
    site.tool("far", "echo", server="far")
    project = site.folder / "project"
    project.mkdir()
    if site.user is not None:
        os.chown(project, site.user, site.user)
    site.config["workspace"] = {"path": "./project", "ceiling": "confidential"}


@contextlib.contextmanager
def every_role(site, **options):
    """Gives the admitted run, and its processes by role."""
    with contextlib.closing(Remote()) as remote, Pty() as pty:
        add_helpers(site, remote)
        run = pty.start(use_terminal(site, AGENT), **options)
        wait_until(lambda: b"at work" in pty.read() or run.inspector.gone())
        assert not run.inspector.gone(), run.child.communicate()
        run.known = run.inspector.descendants()
        roles = {"inspector": run.inspector}
        for child in run.inspector.children():
            program, first = child.read("cmdline").split("\0")[:2]
            if "/cordon-" in program:
                roles[first if first in HELPERS else program.rpartition("/cordon-")[2]] = child
        yield run, roles
