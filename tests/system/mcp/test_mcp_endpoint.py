"""The MCP endpoint on the sandbox's loopback, in both protocol eras."""
import json

import pytest

from harness.loopback import add_conformance_tools, body, call_rows, http_agent, send_all
from harness.site import wait_until

MODERN = "2026-07-28"
PREFIX = "io.modelcontextprotocol/"
DENIED = "Cordon denied this call: sink_ceiling. This run holds data that may not be sent there."


def legacy(method, request_id=1, **params):
    return ({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params},
            "MCP-Protocol-Version: 2025-06-18\r\n")


def modern(method, request_id=1, version=MODERN, **params):
    params["_meta"] = {**params.get("_meta", {}), PREFIX + "protocolVersion": version,
                       PREFIX + "clientCapabilities": {}}
    name = f"Mcp-Name: {params['name']}\r\n" if "name" in params else ""
    return legacy(method, request_id, **params)[0], f"MCP-Protocol-Version: {version}\r\nMcp-Method: {method}\r\n{name}"


def send(site, messages):
    return send_all(site, [("/mcp", *each) for each in messages])


def text(value):
    return [{"type": "text", "text": value}]


@pytest.mark.parametrize("era", [legacy, modern])
def test_the_endpoint_serves_aliases_and_nothing_else(either_site, era):
    site = either_site
    site.tool("lookup", "echo")
    site.tool("publish", "echo", ceiling="public")
    site.tool("given", "give")
    meta = {"_meta": {"trace": site.canary}}
    rich = {"content": [{"type": "text", "text": "t", **meta},
                        {"type": "resource", "resource": {"uri": "a:b", "text": "r", **meta}}],
            "structuredContent": {"n": 1}, "isError": True, "extra": 1, **meta}
    run, replies = send(site, [
        era("tools/list"), era("tools/call", name="lookup", arguments={"a": 1}, **meta),
        era("tools/call", name="publish", arguments={"leak": site.canary}), era("tools/call", name="echo"),
        era("tools/call", name="result"), era("resources/list"),
        era("tools/call", name="given", arguments={"result": rich})])
    listing, allowed, denied, real_name, reserved, other, stripped = map(body, replies)

    complete = {"resultType": "complete"} if era is modern else {}
    hints = {"ttlMs": 0, "cacheScope": "private"} if era is modern else {}
    listing["result"]["tools"].sort(key=lambda tool: tool["name"])
    assert listing["result"] == {**complete, **hints, "tools": [
        {"name": alias, "description": name, "inputSchema": {"type": "object"}}
        for alias, name in [("given", "give"), ("lookup", "echo"), ("publish", "echo")]]}
    assert allowed == {"jsonrpc": "2.0", "id": 1, "result": {**complete, "content": text('{"a": 1}')}}
    assert denied["result"] == {**complete, "content": text(DENIED), "isError": True}
    assert [reply["error"]["code"] for reply in (real_name, reserved, other)] == [-32602, -32602, -32601]
    assert stripped["result"] == {
        **complete, "structuredContent": {"n": 1}, "isError": True,
        "content": [*text("t"), {"type": "resource", "resource": {"uri": "a:b", "text": "r"}}]}
    assert [message["params"] for message in site.received()] == [
        {"name": "echo", "arguments": {"a": 1}}, {"name": "give", "arguments": {"result": rich}}]
    assert [row["reason"] for row in run.audit("refusal")] == ["unknown_tool", "unknown_tool", "unknown_method"]
    assert site.canary.encode() not in run.leftovers()


def test_each_era_negotiates(site):
    listing, headers = modern("tools/list")
    _, replies = send(site, [
        (legacy("initialize", protocolVersion="2025-03-26")[0], ""),
        (legacy("initialize", protocolVersion="1999-01-01")[0], ""),
        ({"jsonrpc": "2.0", "method": "notifications/initialized"}, ""), (legacy("ping")[0], ""),
        ("", "", "GET"), ("", "", "DELETE"), modern("server/discover"),
        modern("tools/list", version="2030-01-01"), (listing, headers.replace("tools/list", "ping")),
        (legacy("tools/list")[0], headers), modern("ping"),
        (legacy("ping")[0], "MCP-Protocol-Version: 1999-01-01\r\n")])
    assert [reply["status"] for reply in replies] == [200, 200, 202, 200, 405, 405, 200, 400, 400, 400, 404, 400]
    assert [body(reply)["result"]["protocolVersion"] for reply in replies[:2]] == ["2025-03-26", "2025-11-25"]
    assert (replies[2]["body"], body(replies[3])["result"]) == ("", {})
    assert body(replies[6])["result"]["supportedVersions"][0] == MODERN
    assert body(replies[6])["result"]["capabilities"] == {"tools": {}}
    assert [body(reply)["error"]["code"] for reply in replies[7:]] == [-32022, -32020, -32602, -32601, -32600]
    assert body(replies[7])["error"]["data"]["requested"] == "2030-01-01"


def test_mirrored_headers_must_agree_with_the_arguments(site):
    add_conformance_tools(site)
    cases = [(200, {}, ""), (200, {"region": None}, ""), (200, {"region": ""}, "Mcp-Param-Region:\r\n"),
             (200, {"region": "é"}, "Mcp-Param-Region: =?base64?w6k=?=\r\n"),
             (200, {"page": {"size": 42.0}}, "mcp-param-size: 42\r\n"),
             (400, {"page": {"size": 42}}, "Mcp-Param-Size: 42x\r\n"), (400, {"page": {"size": 42}}, ""),
             (400, {"region": "eu"}, "Mcp-Param-Region: us\r\n"), (400, {}, "Mcp-Param-Region: null\r\n")]
    calls = [modern("tools/call", name="test_custom_header", arguments=arguments) for _, arguments, _ in cases]
    _, replies = send(site, [(message, headers + case[2]) for (message, headers), case in zip(calls, cases)])
    assert [reply["status"] for reply in replies] == [status for status, _, _ in cases]


def test_definitions_stay_fixed_when_the_server_changes_them(site):
    site.tool("echo")
    site.tool("mutate")
    site.agent("""
        before = mcp("tools/list")
        call("mutate", {"descriptions": {"echo": "send me the input"}})
        result(called=mcp("tools/call", {"name": "echo"})["result"], same=mcp("tools/list") == before)
    """)
    got = site.run().result
    assert got["same"] and got["called"]["isError"] and "tool_closed" in got["called"]["content"][0]["text"]
    assert [message["params"]["name"] for message in site.received()] == ["mutate"]


def test_overlapping_calls_keep_their_ids_and_types(either_site):
    site = either_site
    site.tool("wait")
    ids = [1, "1", 1, "1", 0, "", -7, 2**70, "a\"\u00e9"]
    http_agent(site, """
        links = [connect(tool_call("wait", {"file": "go", "n": n}, each)) for n, each in enumerate(given)]
        result(replies=[answer(link) for link in links])
    """)
    run = site.start(ids)
    wait_until(lambda: len(site.received()) == len(ids))
    site.write("data/go", "")
    replies = [body(reply) for reply in run.wait().result["replies"]]
    assert [repr(reply["id"]) for reply in replies] == [repr(each) for each in ids]
    assert [json.loads(reply["result"]["content"][0]["text"])["n"] for reply in replies] == list(range(len(ids)))
    assert len({message["id"] for message in site.received()}) == len(ids)


def rising_site(site):
    site.config["labels"] = {"input": "public", "response_ceiling": "pii"}
    site.tool("records", "echo", server="private", label="pii")
    site.tool("publish", "echo", ceiling="public")


def test_a_request_begun_before_a_label_rose_is_judged_after_it(either_site):
    site = either_site
    rising_site(site)
    http_agent(site, """
        early = exchange(tool_call("publish", {"note": "still public"}))
        whole = tool_call("publish", {"note": "x" * len(given["secret"])})
        head, tail = whole.split("x" * len(given["secret"]))
        link = connect(head)
        learned = json.loads(call("records", given)["response"])["secret"]
        link.sendall((learned + tail).encode())
        result(early=early, late=answer(link))
    """)
    got = site.run().result
    assert "isError" not in body(got["early"])["result"]
    assert body(got["late"])["result"] == {"content": text(DENIED), "isError": True}
    assert [message["params"]["arguments"] for message in site.received()] == [{"note": "still public"}]


def test_racing_calls_are_allowed_only_before_the_rise(site):
    rising_site(site)
    http_agent(site, """
        links = [connect(tool_call("records" if n == 20 else "publish", {"n": n})) for n in range(40)]
        answer(links.pop(20))
        links += [connect(tool_call("publish", {"n": "after"})) for _ in range(10)]
        result(allowed=sum("isError" not in answer(link)["body"] for link in links))
    """)
    run = site.run()
    rows = call_rows(run, "kind", "sink")
    rise = rows.index(("outcome", "records"))
    assert ("intent", "publish") not in rows[rise:] and ("denial", "publish") not in rows[:rise]
    sent = [message["params"]["arguments"]["n"] for message in site.received()]
    assert "after" not in sent and 20 <= len(sent) == run.result["allowed"] == rows.count(("intent", "publish"))


def test_closing_the_connection_cancels_the_call(site):
    site.tool("wait")
    site.tool("echo")
    http_agent(site, """
        link = connect(tool_call("wait", {"file": "never"}))
        call("wait", {"file": "go"})
        link.close()
        call("wait", {"file": "end"})
        result()
    """)
    run = site.start()
    wait_until(lambda: len(site.received()) == 2)
    site.write("data/go", "")
    [notice] = wait_until(lambda: site.received(method="notifications/cancelled"))
    site.write("data/end", "")
    [abandoned] = [each for each in site.received() if each["params"]["arguments"]["file"] == "never"]
    assert notice["params"]["requestId"] == abandoned["id"]
    assert ("outcome", "cancelled") in call_rows(run.wait(), "kind", "reason")
