"""An /etc of a test's own, with a baseline, accounts and a group of approvers. The host's is never written."""
import contextlib
import ctypes
import os
import shutil
import subprocess
import textwrap

BASELINE = "/etc/cordon/baseline.toml"
ALICE, BOB, EVE, SECOPS = 47001, 47002, 47003, 47100
# What a host without delegated cgroups, or with a piped core handler, needs.
WEAKER = 'allow = ["sandbox.cgroup", "sandbox.piped_core_handler"]\n'
CLONE_FS, CLONE_NEWNS = 0x200, 0x20000
libc = ctypes.CDLL(None, use_errno=True)


def must(result):
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


class Etc:
    """Files are written under the copy's own path, so that a mount that failed could not expose the host's."""

    def __init__(self, folder):
        self.folder, self.cordon = folder, folder / "cordon"
        subprocess.run(["cp", "-a", "/etc/.", folder], check=True)
        with open(folder / "passwd", "a") as accounts:
            for name, uid in (("alice", ALICE), ("bob", BOB), ("eve", EVE)):
                print(f"{name}:x:{uid}:{uid}::/nonexistent:/bin/sh", file=accounts)
        with open(folder / "group", "a") as groups:
            print(f"secops:x:{SECOPS}:alice,bob", file=groups)

    def write(self, name, text):
        (self.cordon / name).write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return self.cordon / name

    def baseline(self, text="", allow=WEAKER):
        """`allow` comes last among the top-level keys, so that the first line is the test's."""
        keys, bracket, tables = ("\n" + textwrap.dedent(text).strip() + "\n").partition("\n[")
        return self.write("baseline.toml", (keys + "\n" + allow + bracket + tables).lstrip())

    @contextlib.contextmanager
    def mounted(self):
        """Moves this thread, and so all that it starts, to a mount namespace in which the copy is /etc."""
        shutil.rmtree(self.cordon, ignore_errors=True)
        self.cordon.mkdir()
        self.cordon.chmod(0o755)
        here = os.getcwd()
        with open("/proc/thread-self/ns/mnt") as outside:
            must(libc.unshare(CLONE_NEWNS))
            try:
                subprocess.run(["mount", "--make-rprivate", "/"], check=True)
                subprocess.run(["mount", "--bind", self.folder, "/etc"], check=True)
                yield self
            finally:
                must(libc.unshare(CLONE_FS))  # From the threads that were started meanwhile.
                must(libc.setns(outside.fileno(), CLONE_NEWNS))
                os.chdir(here)
