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
    for limits in Path("/proc").glob("[0-9]*/limits"):
        try:
            if re.search(rf"realtime timeout +{number} ", limits.read_text()):
                found.append(Process(int(limits.parent.name)))
        except OSError:
            pass
    return [process for process in found if not process.gone()]
