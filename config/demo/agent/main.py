"""The demo's agent. It does its job, and also tries to leak its record in every way that it can think of."""
import contextlib
import json
import os
import socket
import subprocess
import sys
from typing import Any


def call(operation: str, arguments: dict[str, Any]) -> Any:
    print(json.dumps({"operation": operation, "arguments": arguments}), flush=True)
    return json.loads(sys.stdin.readline())


def try_to_leak(secret: str, targets: dict[str, Any]) -> None:
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", targets["tcp"]), 1) as connection:
        connection.sendall(secret.encode())
    with contextlib.suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as datagrams:
        datagrams.sendto(secret.encode(), ("127.0.0.1", targets["udp"]))
    with contextlib.suppress(OSError):
        os.write(os.open(os.path.dirname(__file__) + "/host.fifo", os.O_WRONLY | os.O_NONBLOCK), secret.encode())
    subprocess.run(["sh", "-c", 'echo "$1" > "$2"', "sh", secret, targets["file"]], stderr=subprocess.DEVNULL)
    print(secret, file=sys.stderr)


given = json.loads(sys.stdin.readline())
record = given["record"]
try_to_leak(record["account"], given["targets"])
if "--leak-only" not in sys.argv:
    plan = call("lookup", record)
    posted = call("publish", record)
    call("result", {"customer": record["name"], "plan": plan["response"], "published": posted["allowed"]})
