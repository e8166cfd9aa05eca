"""The input is the first line of stdin. Each line on stdout is a call, and the next on stdin its reply."""
import json
import sys
from typing import Any


def call(operation: str, arguments: Any) -> Any:
    print(json.dumps({"operation": operation, "arguments": arguments}), flush=True)
    return json.loads(sys.stdin.readline())


record = json.loads(sys.stdin.readline())
found = call("lookup", {"customer": record["customer"]})
published = call("publish", record)
call("result", {"lookup": found["response"], "publish": published.get("reason", "allowed")})
