"""Finds a run's processes wherever they were reparented: each inherits an unusual, harmless limit."""
import itertools
import os
import re
import signal
from pathlib import Path

from harness.site import Process

numbers = itertools.count()
# Patterns for how the command line begins.
ROLES = {"cordon run": "inspector", "cordon-watcher": "watcher", "cordon-bridge pipes": "bridge",
         "cordon-gatewayd serve": "guard", "cordon-gatewayd courier": "courier", "cordon-gatewayd dialer": "dialer",
         "cordon-gatewayd relay": "relay", "cordon-gatewayd screen": "screen", "cordon-bridge collect": "collector",
         "cordon apply": "command", "cordon-bridge apply": "applier", "cordon-gatewayd reader": "reader",
         "cordon-inspector keeper files": "keeper", "cordon-inspector keeper active": "active keeper",
         "cordon-inspector keeper refresh": "refresher", "cordon-gatewayd fetcher": "fetcher",
         "cordon-gatewayd ports-inner": "ports-inner", "cordon-gatewayd ports-outer": "ports-outer",
         "cordon-bridge survey": "surveyor", "cordon-bridge locks": "lock reader", "cordon-bridge restore": "restorer",
         "cordon-bridge authority": "authority", "cordon-inspector secret": "secret",
         r"python3 -S .*/server\.py": "server"}
# These keep their parent's command line, and are known by their name.
FORKED = {"cordon-mover\n": "mover", "cordon-placer\n": "placer"}


def mark(site, *more_limits):
    number = os.getpid() * 10 ** 9 + next(numbers)
    site.prefix = ["prlimit", f"--rttime={number}", *more_limits]
    return number


def marked(number):
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            if re.search(rf"realtime timeout +{number} ", Path(f"/proc/{pid}/limits").read_text()):
                found.append(Process(int(pid)))
        except OSError:
            pass
    return [process for process in found if not process.gone()]


def role_of(process):
    try:
        if role := FORKED.get(process.read("comm")):
            return role
        program, *arguments = process.read("cmdline").split("\0")
    except OSError:
        return None
    line = " ".join([os.path.basename(program), *arguments])
    return next((role for start, role in ROLES.items() if re.match(start, line)), None)


def catch(root, role, too_late):
    """Pauses a role that lives only for a moment. None if it was gone by then."""
    while not too_late() and not root.gone():
        for process in root.children():
            if role_of(process) == role:
                process.send(signal.SIGSTOP)
                return None if process.gone(0.02) else process
    return None
