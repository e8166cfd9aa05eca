"""An MCP server on stdio, with two tools."""
import json
import sys
from typing import Any

TOOLS = {"lookup": "Returns a customer's plan.", "publish": "Posts to a public channel."}


def answer(method: str, params: Any) -> dict[str, Any]:
    if method == "initialize":
        return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                           "serverInfo": {"name": "example", "version": "1"}}}
    if method == "tools/list":
        return {"result": {"tools": [{"name": name, "description": text, "inputSchema": {"type": "object"}}
                                     for name, text in TOOLS.items()]}}
    if method == "tools/call":
        customer = params["arguments"].get("customer")
        text = f"{customer} is on the gold plan" if params["name"] == "lookup" else "published"
        return {"result": {"content": [{"type": "text", "text": text}]}}
    return {"error": {"code": -32601, "message": "Method not found"}}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        reply = answer(request["method"], request.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
