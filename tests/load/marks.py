"""Finds a run's processes wherever they were reparented: each inherits an unusual, harmless limit."""
import itertools
import os
import re
from pathlib import Path

from harness.site import Process

numbers = itertools.count()
# Patterns for how the command line begins.
ROLES = {"cordon run": "inspector", "cordon-watcher": "watcher", "cordon-bridge pipes": "bridge",
         "cordon-gatewayd serve": "guard", "cordon-gatewayd courier": "courier", "cordon-gatewayd dialer": "dialer",
         "cordon-gatewayd relay": "relay", "cordon-gatewayd screen": "screen", "cordon-bridge collect": "collector",
         "cordon apply": "command", "cordon-bridge apply": "applier", "cordon-gatewayd reader": "reader",
         r"python3 -S .*/server\.py": "server"}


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
        program, *arguments = process.read("cmdline").split("\0")
    except OSError:
        return None
    line = " ".join([os.path.basename(program), *arguments])
    return next((role for start, role in ROLES.items() if re.match(start, line)), None)
