#!/usr/bin/python3
"""Usage: approver.py [CORDON]. Decides waiting calls with no terminal, until it is stopped.

To let a chat or a ticket system approve, replace `verdict`: post the call there, and return the person's answer.
"""
import json
import signal
import subprocess
import sys
import time
from typing import Any

CORDON = sys.argv[1] if len(sys.argv) > 1 else "cordon"
stop_signals: list[int] = []


def verdict(call: dict[str, Any]) -> bool:
    """The agent wrote `arguments`, so escape them wherever you show them."""
    return bool(call["sink"] == "refund" and call["arguments"]["amount"] <= 20)


# It stops between rounds, so that no command is left running with nobody to read it.
signal.signal(signal.SIGTERM, lambda number, _: stop_signals.append(number))
while not stop_signals:
    for waiting in json.loads(subprocess.check_output([CORDON, "pending", "--json"])):
        # This fails, and does nothing, if the call has stopped waiting meanwhile.
        subprocess.run([CORDON, "approve" if verdict(waiting) else "deny", waiting["run"], str(waiting["call"])])
    time.sleep(0.2)
