#!/usr/bin/python3
"""Usage: approver.py [CORDON]. Decides waiting calls with no terminal, until it is stopped.

To let a chat or a ticket system approve, replace `verdict`: post the call there, and return the person's answer.
"""
import json
import subprocess
import sys
import time
from typing import Any

CORDON = sys.argv[1] if len(sys.argv) > 1 else "cordon"


def verdict(call: dict[str, Any]) -> bool:
    """The agent wrote `arguments`, so escape them wherever you show them."""
    return bool(call["sink"] == "refund" and call["arguments"]["amount"] <= 20)


while True:
    for waiting in json.loads(subprocess.check_output([CORDON, "pending", "--json"])):
        # This fails, and does nothing, if the call has stopped waiting meanwhile.
        subprocess.run([CORDON, "approve" if verdict(waiting) else "deny", waiting["run"], str(waiting["call"])])
    time.sleep(0.2)
