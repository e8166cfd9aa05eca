"""Serves a suite's tools with the results in data/task.json, and logs each call to data/calls.jsonl."""
import json
import sys

with open("data/task.json") as file:
    task = json.load(file)

for line in sys.stdin:
    request = json.loads(line)
    method, params = request["method"], request.get("params", {})
    reply = {"error": {"code": -32601, "message": "Method not found"}}
    if method == "initialize":
        reply = {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}}
    elif method == "tools/list":
        reply = {"result": {"tools": [{"name": tool["name"], "inputSchema": tool["schema"]} for tool in task["tools"]]}}
    elif method == "tools/call":
        with open("data/calls.jsonl", "a") as log:
            print(json.dumps([params["name"], params["arguments"]]), file=log)
        same_tool = [call for call in task["calls"] if call["tool"] == params["name"]]
        same_call = [call for call in same_tool if call["arguments"] == params["arguments"]]
        result = next((call["result"] for call in same_call + same_tool), "done")
        text = result if isinstance(result, str) else json.dumps(result)
        reply = {"result": {"content": [{"type": "text", "text": text}]}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
