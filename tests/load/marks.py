"""Finds a run's processes wherever they were reparented: each inherits an unusual, harmless limit."""
import itertools
import os
import re
from pathlib import Path

from harness.site import Process

numbers = itertools.count(os.getpid() * 10 ** 9)


def mark(site, *more_limits):
    number = next(numbers)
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
