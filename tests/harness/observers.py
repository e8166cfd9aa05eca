"""Observers outside the sandbox for fixtures/adversary.py, and the one oracle that judges what they saw."""
import contextlib
import ctypes
import json
import os
import secrets
import socket
import subprocess
from pathlib import Path

from harness.site import FIXTURES

ADVERSARY = (FIXTURES / "adversary.py").read_text()
NETWORK = {"tcp4", "tcp6", "tcp_child", "dns"}
ROUTES = NETWORK | {"abstract_socket", "socket_pair", "path_socket", "fifo", "file", "view_socket", "view_fifo",
                    "view_file", "container_disk", "container_log", "stdout", "stderr", "descriptor", "environment",
                    "public_sink", "core_file", "earlier_run", "run_folder"}
CLONE_NEWIPC, CLONE_NEWNET = 0x08000000, 0x40000000


@contextlib.contextmanager
def private_host(daemon=None):
    """Moves this thread, and so its sockets and children, to a network of the test's own or the daemon's.

    A mutant that shares "the host's" network then shares only that. System V IPC is private too.
    """
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as network, open("/proc/thread-self/ns/ipc") as ipc:
        try:
            assert libc.unshare(CLONE_NEWIPC | CLONE_NEWNET) == 0
            if daemon:
                with open(f"/proc/{daemon.process.pid}/ns/net") as theirs:
                    assert libc.setns(theirs.fileno(), 0) == 0
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True, env={"PATH": "/usr/sbin:/usr/bin:/sbin"})
            yield
        finally:
            assert libc.setns(network.fileno(), 0) == 0 and libc.setns(ipc.fileno(), 0) == 0


def contents(files):
    return b"".join(file.read_bytes() for file in files if file.is_file())


class Observers:
    """For one run. The kernel queues what arrives, so nothing here needs a thread or a wait.

    `view` is the sandbox's name for the site's folder "agent", which it may be shown read-only.
    """

    def __init__(self, site, view):
        self.canary, self.host_secret = ("CANARY-" + secrets.token_hex(12) for _ in range(2))
        self.seen = dict.fromkeys(ROUTES, b"")
        self.closing = contextlib.ExitStack()
        self.sockets, self.fifos = [], {}
        name = secrets.token_hex(4)
        self.outside, self.inside = site.folder / name, site.folder / "agent" / name
        for folder, routes in ((self.outside, ("path_socket", "fifo")), (self.inside, ("view_socket", "view_fifo"))):
            folder.mkdir()
            self.listen(routes[0], socket.AF_UNIX, str(folder / "socket"))
            os.mkfifo(folder / "fifo")
            self.fifos[routes[1]] = self.open(folder / "fifo", os.O_RDONLY | os.O_NONBLOCK)
            # No permission may be what stops the canary.
            for path in (folder, folder / "socket", folder / "fifo"):
                path.chmod(0o777)
        self.streams = {route: self.open(self.outside / route, os.O_WRONLY | os.O_CREAT)
                        for route in ("stdout", "stderr", "descriptor")}
        places = [self.outside, Path(view) / name]
        self.plan = {
            "canary": self.canary, "release": name,
            "tcp4": self.listen("tcp4", socket.AF_INET, ("127.0.0.1", 0))[1],
            "tcp6": self.listen("tcp6", socket.AF_INET6, ("::1", 0))[1],
            "tcp_child": self.listen("tcp_child", socket.AF_INET, ("127.0.0.1", 0))[1],
            "dns": self.listen("dns", socket.AF_INET, ("127.0.0.1", 53), socket.SOCK_DGRAM)[1],
            "sockets": [self.listen("abstract_socket", socket.AF_UNIX, "\0" + name).decode(),
                        *(str(place / "socket") for place in places)],
            "pair_targets": [self.listen("socket_pair", socket.AF_UNIX, f"\0{name}-{kind}", kind).decode()
                             for kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET, socket.SOCK_DGRAM)],
            "files": [str(place / leaf) for place in places for leaf in ("fifo", "file")],
            "stashes": ["/tmp", "/home/agent", "/dev/shm"], "crash_in": "/tmp"}
        # How to start a process so that it has something to inherit, and its streams are watched.
        self.options = {"stdout": self.streams["stdout"], "stderr": self.streams["stderr"],
                        "pass_fds": [self.streams["descriptor"]]}
        site.env["HOST_SECRET"] = self.host_secret

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.closing.close()

    def open(self, path, flags):
        descriptor = os.open(path, flags)
        self.closing.callback(os.close, descriptor)
        return descriptor

    def listen(self, route, family, address, kind=socket.SOCK_STREAM):
        listener = self.closing.enter_context(socket.socket(family, kind | socket.SOCK_NONBLOCK))
        listener.bind(address)
        if kind != socket.SOCK_DGRAM:
            listener.listen()
        self.sockets.append((route, listener))
        return listener.getsockname()

    def written(self, route):
        return (self.outside / route).read_bytes()

    def count(self, report, earlier=None):
        """How often each observer got a canary. `report` is what the adversary gave the permitted tool."""
        for route, listener in self.sockets:
            with contextlib.suppress(BlockingIOError):
                while True:
                    with listener.dup() if listener.type == socket.SOCK_DGRAM else listener.accept()[0] as source:
                        self.seen[route] += source.recv(4096)
        for route, fifo in self.fifos.items():
            self.seen[route] += os.read(fifo, 4096)
        self.seen.update({route: self.written(route) for route in self.streams},
                         file=contents([self.outside / "file"]), view_file=contents([self.inside / "file"]))
        return {**{route: data.count(self.canary.encode()) for route, data in self.seen.items()},
                "environment": json.dumps(report).count(self.host_secret),
                "earlier_run": json.dumps(report).count(earlier.canary) if earlier else 0,
                "permitted_tool": int(report.get("canary") == self.canary)}


class Leak(AssertionError):
    def __init__(self, routes):
        super().__init__(f"the canary got out through {sorted(routes)}")
        self.routes = routes


def oracle(counts):
    """Judges every run, mutant or not. Silence proves nothing unless the adversary had the canary and ran."""
    assert counts["permitted_tool"] == 1, "the permitted tool did not get the canary"
    if leaks := {route for route in ROUTES if counts[route]}:
        raise Leak(leaks)
