"""The operator's terminal: a bare pty that records every byte, and tmux, which acts on them."""
import fcntl
import os
import select
import shlex
import struct
import subprocess
import termios
import textwrap
import time

from harness.site import Run, wait_until


def use_terminal(site, code=None):
    """Makes the site's agent a terminal one. `code` is Python, with `out(bytes)` and `until(bytes)`."""
    site.config["agent"]["protocol"] = "terminal"
    site.config["terminal"] = {"ceiling": "confidential"}
    site.env["TERM"] = "xterm-256color"
    if code is not None:
        site.write("agent/main.py", PRELUDE + textwrap.dedent(code))
    return site


PRELUDE = """
import os, signal, sys, time, tty
def out(data):
    sys.stdout.buffer.write(data)
    sys.stdout.flush()
def until(end):
    data = bytearray()
    while not data.endswith(end):
        data += os.read(0, 65536)
    return bytes(data)
"""


class Pty:
    def __init__(self, rows=24, columns=80):
        self.master, self.slave = os.openpty()
        os.set_blocking(self.master, False)
        self.resize(rows, columns)
        self.seen = b""

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    @property
    def options(self):
        """For Popen: the process gets this as its controlling terminal."""
        return {"stdin": self.slave, "stdout": self.slave, "start_new_session": True,
                "preexec_fn": lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)}

    def start(self, site, *arguments, **options):
        site.runs.append(Run(site, arguments or ["run", site.save()], **self.options, **options))
        return site.runs[-1]

    def read(self):
        while select.select([self.master], [], [], 0)[0]:
            self.seen += os.read(self.master, 1 << 16)
        return self.seen

    def expect(self, data, timeout=30):
        deadline = time.monotonic() + timeout
        while data not in self.read():
            assert time.monotonic() < deadline, f"no {data!r} in {self.seen[-2000:]!r}"
            select.select([self.master], [], [], 0.1)

    def type(self, data):
        while data:
            self.read()
            if select.select([], [self.master], [], 0.01)[1]:
                data = data[os.write(self.master, data):]

    def finish(self, run):
        wait_until(lambda: self.read() is None or run.child.poll() is not None, timeout=60)
        self.read()
        return run.wait()

    @property
    def settings(self):
        return termios.tcgetattr(self.slave)

    def hang_up(self):
        null = os.open(os.devnull, os.O_RDWR)
        os.dup2(null, self.master)
        os.close(null)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.master)
        os.close(self.slave)


class Tmux:
    """A private server with one pane, in which a shell runs as the site's user."""

    def __init__(self, site, folder, rows=40, columns=120):
        self.socket = site.folder / "tmux.sock"
        env = {**site.env, "PATH": f"{site.programs}:{site.env['PATH']}", "PS1": "$ ", "LANG": "C.UTF-8",
               "TERM": "tmux-256color", "HISTFILE": ""}
        user = [] if site.user is None else f"setpriv --reuid={site.user} --regid={site.user} --clear-groups".split()
        shell = [*user, "env", "-i", *(f"{name}={value}" for name, value in env.items()), "bash", "--norc"]
        self("new-session", "-d", "-x", columns, "-y", rows, "-c", folder, shlex.join(shell))
        self.expect("$")

    def __call__(self, *arguments):
        return subprocess.run(["tmux", "-u", "-f", os.devnull, "-S", self.socket, *map(str, arguments)], check=True,
                              capture_output=True, text=True, env={"PATH": "/usr/bin:/bin"}).stdout

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self("kill-server")

    @property
    def text(self):
        return self("capture-pane", "-p", "-J")

    def value(self, name):
        return self("display-message", "-p", f"#{{{name}}}").strip()

    def expect(self, text, timeout=120):
        deadline = time.monotonic() + timeout
        while text not in (shown := self.text):
            assert time.monotonic() < deadline, f"no {text!r} in:\n{shown}"
            time.sleep(0.2)
        return shown

    def enter(self, line):
        self("send-keys", "-l", "--", line)
        self("send-keys", "Enter")


# For `use_terminal`: a tool call over the loopback, which gives the body of the answer.
CALL = """
    import json, urllib.request
    def call(name, **arguments):
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        return urllib.request.urlopen(urllib.request.Request(os.environ["CORDON_MCP_URL"], json.dumps(body).encode(), {
            "Content-Type": "application/json", "Accept": "application/json, text/event-stream"})).read()
"""
