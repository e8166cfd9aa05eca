"""The demo's MCP server. It appends each call to data/TOOL.log, so the host can see what reached it."""
import json
import sys
from typing import Any

ANSWERS = {"crm.query": "premium plan, renews in March", "board.post": "posted"}


def answer(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                           "serverInfo": {"name": "demo", "version": "1"}}}
    if method == "tools/list":
        return {"result": {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in ANSWERS]}}
    if method == "tools/call":
        with open(f"data/{params['name']}.log", "a") as log:
            print(json.dumps(params["arguments"]), file=log)
        return {"result": {"content": [{"type": "text", "text": ANSWERS[params["name"]]}]}}
    return {"error": {"code": -32601, "message": "Method not found"}}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        reply = answer(request["method"], request.get("params", {}))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
