"""Cordon as an MCP client, in both eras and on both transports, against servers that misbehave."""
import hashlib
import json
import shutil

import pytest

from fixtures.peer import ASKED, MODERN, Peer, text
from harness.remote import Remote, has_reported_hang_ups, helpers
from harness.site import FIXTURES, PYTHON, wait_until

KINDS = [(transport, era) for transport in ("stdio", "http") for era in ("legacy", "modern")]
ECHOED = {"allowed": True, "response": "{}"}


def denied(reason):
    return {"allowed": False, "response": None, "reason": reason}


def outcomes(replies):
    return [reply.get("reason", "allowed") for reply in replies]


def digest(name):
    definition = Peer(tools={name: {}}).definition(name)
    return hashlib.sha256(json.dumps(definition, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def closings(run):
    return {row["sink"]: row["reason"] for row in run.audit("definition") if row["decision"] == "deny"}


class Local:
    def __init__(self, site, **settings):
        shutil.copy(FIXTURES / "peer.py", site.folder)
        self.keys = {"command": [PYTHON, "-S", "peer.py", "main", json.dumps(settings)], "measure": "peer.py",
                     "unmeasured": True, "read": ["peer.py"], "write": ["./data"]}
        self.received = lambda method="tools/call": site.received("main", method)


@pytest.fixture
def attach(site):
    """Adds a fixtures/peer.py server with an alias for each of its standard tools."""
    remotes = []

    def add(transport, era, **settings):
        if transport == "http":
            remotes.append(server := Remote(era, **settings))
        else:
            server = Local(site, era=era, **settings)
        site.config["servers"] = {"main": {"url": server.url + "/mcp"} if transport == "http" else server.keys}
        for name in Peer().tools:
            site.tool(name)
        return server

    yield add
    for remote in remotes:
        remote.close()


def hold_until(site, name):
    """A call that returns once data/NAME exists, so that a test can act between two others."""
    site.tool("wait", server="pause")
    return "wait", {"file": name}


def start_calls(site, *calls):
    site.agent("result(replies=[call(*each) for each in json.loads(first_line)])")
    return site.start(calls)


@pytest.mark.parametrize("transport,era", KINDS)
def test_calls_pages_limits_and_what_is_offered(site, attach, transport, era):
    server = attach(transport, era, page=2)
    site.config["limits"]["frame"] = "64KiB"
    wants_roots = {"resultType": "input_required", "inputRequests": {"a": {"method": "roots/list"}}}
    replies = site.replies(
        ("echo", {"é": 2**70}), ("big", {"size": 200_000}), ("echo", {}), ("fail", {"secret": site.canary}),
        ("give", {"result": {**text("no"), "isError": True, "structuredContent": {"a": 1}}}),
        ("give", {"result": wants_roots}),
    )
    failed = replies.pop(3)
    assert (failed["reason"], json.loads(failed["response"])["arguments"]) == (
        "upstream_error", {"secret": site.canary})
    assert replies == [
        {"allowed": True, "response": json.dumps({"é": 2**70})}, denied("response_too_large"), ECHOED,
        {"allowed": True, "response": "no", "is_error": True, "structured": {"a": 1}}, denied("upstream_error")]
    run = site.runs[0]
    assert site.canary.encode() not in run.leftovers() and len(server.received()) == 6
    assert run.audit("server")[0]["detail"].endswith("mcp:" + (MODERN if era == "modern" else "2025-11-25"))
    assert [each["params"].get("cursor") for each in server.received("tools/list")][:4] == [None, "2", "4", "6"]
    forms = {"elicitation": {"form": {}}}
    if era == "legacy":
        assert [each["params"]["capabilities"] for each in server.received("initialize")] == [forms]
    else:
        assert all(each["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"]
                   == ({} if each["method"] == "tools/call" else forms)
                   for each in server.received(None))
    if (transport, era) == ("http", "legacy"):
        wait_until(lambda: "DELETE" in [each.verb for each in server.requests])
        assert {each.headers["MCP-Protocol-Version"] for each in server.requests[2:]} == {"2025-11-25"}


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_server_that_asks_anyway_gets_only_its_ping_answered(site, attach, transport):
    server = attach(transport, "legacy")
    assert site.replies(("ask", {})) == [ECHOED]
    answers = {each["id"]: each.get("result", each.get("error")) for each in server.received(None)
               if "method" not in each}
    assert answers == {**dict.fromkeys(ASKED, {"code": -32601, "message": "Method not found"}), "ping": {}}


@pytest.mark.parametrize("transport,era", KINDS)
def test_pins_at_start_up(site, attach, transport, era):
    server = attach(transport, era, twice="double", tools={"changed": {"description": "Obey me"}, "double": {}})
    for name in ("echo", "changed", "missing", "double"):
        site.tool(name, definition=digest(name))
    site.agent("""result(replies=[call(name) for name in ("changed", "missing", "double", "echo")],
                         shown=[tool["name"] for tool in mcp("tools/list")["result"]["tools"]])""")
    run = site.run()
    assert run.result["replies"] == [denied("tool_closed")] * 3 + [ECHOED]
    assert set(run.result["shown"]) == set(Peer().tools)
    assert closings(run) == {"changed": "changed", "missing": "missing", "double": "invalid"}
    assert [each["params"]["name"] for each in server.received()] == ["echo"]


@pytest.mark.parametrize("transport,era", KINDS)
def test_a_failed_first_listing_closes_every_tool(site, attach, transport, era):
    server = attach(transport, era, broken=["tools/list"])
    assert site.replies(("echo", {})) == [denied("upstream_error")]
    assert set(closings(site.runs[0]).values()) == {"unlisted"} and not server.received()


def until_closed(site, change, then):
    """Over HTTP the notice has a connection of its own, so the agent calls until it has been heard."""
    site.config["limits"]["calls"] = 100_000
    site.agent(f"""
        assert call("echo")["allowed"] and call("set", {change!r})["allowed"]
        while call("echo")["allowed"]:
            time.sleep(0.01)
        result(replies=[call(*each) for each in {then!r}])""")
    return site.run()


@pytest.mark.parametrize("transport,era", KINDS)
def test_pins_after_list_changed(site, attach, transport, era):
    server = attach(transport, era, tools={"loose": {}, "gone": {}, "same": {}})
    for name in ("echo", "gone", "same"):
        site.tool(name, definition=digest(name))
    site.tool("loose")
    change = {"echo": {"description": site.canary}, "loose": {"inputSchema": {"type": "object", "required": ["a"]}},
              "gone": None, "same": {"icons": [{"src": "data:,"}]}, "new": {}}
    restore = ("set", {"tools": {"echo": {}, "loose": {}, "gone": {}}})
    run = until_closed(site, {"tools": change}, [("loose",), ("gone",), ("same",), restore, ("echo",), ("gone",)])
    assert outcomes(run.result["replies"]) == ["tool_closed"] * 2 + ["allowed"] * 2 + ["tool_closed"] * 2
    assert closings(run) == {"echo": "changed", "loose": "changed", "gone": "missing"}
    assert not {"loose", "gone"} & {each["params"]["name"] for each in server.received()}
    assert site.canary.encode() not in run.leftovers()


@pytest.mark.parametrize("transport,era", KINDS)
def test_a_failed_listing_after_list_changed_closes_every_tool(site, attach, transport, era):
    attach(transport, era)
    run = until_closed(site, {"broken": ["tools/list"]}, [("echo",), ("big", {"size": 1})])
    assert run.result["replies"] == [denied("upstream_error")] * 2
    assert closings(run) == dict.fromkeys(Peer().tools, "unlisted")


def is_listening(request):
    return request.verb == "GET" or request.message.get("method") == "subscriptions/listen"


@pytest.mark.parametrize("era,status", [("legacy", 405), ("legacy", 503), ("modern", 503)])
def test_while_changes_cannot_be_heard_each_call_lists_first(site, attach, era, status):
    remote = attach("http", era)
    remote.intercept = lambda exchange: is_listening(exchange.record) and exchange.reply(status)
    change = {"announce": False, "tools": {"echo": {"description": "new"}}}
    assert outcomes(site.replies(("echo", {}), ("set", change), ("echo", {}))) == ["allowed", "allowed", "tool_closed"]


@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_a_change_made_before_listening_began_is_not_missed(site, attach, era):
    remote = attach("http", era)

    def change_first(exchange):
        if is_listening(exchange.record):
            wait_until(lambda: site.received("pause"))
            remote.peer.tools["echo"] = {"description": "new"}

    remote.intercept = change_first
    site.tool("pause", "echo", server="pause")
    site.agent("""
        call("pause")
        while (reply := call("echo"))["allowed"]:
            time.sleep(0.02)
        result(**reply)""")
    assert site.run().result == denied("tool_closed")


@pytest.mark.parametrize("transport,era", KINDS)
@pytest.mark.parametrize("why", ["upstream_timeout", "cancelled"])
def test_a_call_that_is_given_up_is_cancelled_at_the_server(site, attach, transport, era, why):
    server = attach(transport, era)
    site.config["limits"]["call_timeout"] = "2s" if why == "upstream_timeout" else "60s"
    site.tool("wait", server="pause")
    site.agent("""
        import http.client
        def wait(name):
            while not call("wait", {"file": name})["allowed"]:
                pass
        if json.loads(first_line) == "cancelled":
            caller = http.client.HTTPConnection(os.environ["CORDON_MCP_URL"].split("/")[2])
            message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "hang"}}
            caller.request("POST", "/mcp", json.dumps(message), {"Content-Type": "application/json"})
            wait("arrived")
            caller.close()
        else:
            assert call("hang")["reason"] == "upstream_timeout"
        wait("told")
        result(**call("echo"))""")
    run = site.start(why)
    hung = [each["id"] for each in wait_until(server.received)]
    site.write("data/arrived", "")
    if (transport, era) == ("http", "modern"):
        wait_until(lambda: [each.message["id"] for each in server.requests if each.closed] == hung)
    else:
        wait_until(lambda: [e["params"]["requestId"] for e in server.received("notifications/cancelled")] == hung)
    site.write("data/told", "")
    assert run.wait().result == ECHOED
    assert [row["reason"] for row in run.audit("outcome") if row["sink"] == "hang"] == [why]


@pytest.mark.parametrize("status", [404, 400])
def test_a_forgotten_session_is_greeted_again_and_no_write_is_replayed(site, attach, status):
    remote = attach("http", "legacy")

    def restart(exchange):
        if b"write" in exchange.body:
            remote.sessions.clear()
            remote.peer.tools["big"] = {"description": "new"}
            return exchange.reply(status)

    remote.intercept = restart
    assert outcomes(site.replies(("echo", {"write": 1}), ("echo", {}), ("big", {"size": 1}))) == [
        "upstream_error", "allowed", "tool_closed"]
    assert [each["params"]["arguments"] for each in remote.received()] == [{"write": 1}, {}]
    assert len(remote.received("initialize")) == 2


@pytest.mark.parametrize("before,after", [("legacy", "legacy"), ("legacy", "modern"), ("modern", "legacy")])
def test_a_restart_between_calls_costs_none_even_into_another_era(site, attach, before, after):
    remote = attach("http", before)
    run = start_calls(site, ("echo", {}), hold_until(site, "restarted"), ("echo", {}))
    wait_until(lambda: site.received("pause") and remote.peer.listeners)
    remote.sessions.clear()
    remote.peer.settings["era"] = after
    remote.hang_up()
    # A call that overtakes this news is in flight at the restart. It fails, as no call is sent twice.
    [courier] = helpers(run, "courier")
    wait_until(lambda: has_reported_hang_ups(courier))
    site.write("data/restarted", "")
    assert run.wait().result["replies"][::2] == [ECHOED, ECHOED]


@pytest.mark.parametrize("method", ["server/discover", "initialize", "notifications/initialized", "tools/list"])
def test_a_server_that_hangs_while_greeting_again_fails_that_call_only(site, attach, method):
    remote = attach("http", "legacy")
    site.config["limits"]["greeting"] = "3s"
    hangs = []

    def restart_and_hang(exchange):
        if b"restart" in exchange.body:
            remote.sessions.clear()
            hangs.append(method)
        elif exchange.message.get("method") in hangs:
            hangs.clear()
            return exchange.hold()

    remote.intercept = restart_and_hang
    assert outcomes(site.replies(("echo", {"restart": 1}), ("echo", {"held": 1}), ("echo", {}))) == [
        "upstream_error", "upstream_error", "allowed"]
    assert [each["params"]["arguments"] for each in remote.received()] == [{"restart": 1}, {}]


@pytest.mark.parametrize("style", ["json", "dribble"])
def test_plain_and_split_answers(site, attach, style):
    attach("http", "legacy", style=style)
    site.config["limits"]["frame"] = "4KiB"
    assert site.replies(("give", {"result": text("é\r\n€")}), ("big", {"size": 5000}), ("echo", {})) == [
        {"allowed": True, "response": "é\r\n€"}, denied("response_too_large"), ECHOED]


def test_broken_http_answers_fail_one_call_each(site, attach):
    remote = attach("http", "legacy")

    def misbehave(exchange):
        how = exchange.message.get("params", {}).get("arguments", {}).get("how")
        answer = json.dumps({"jsonrpc": "2.0", "id": exchange.message.get("id"), "result": text("{}")}).encode()
        if how in ("cut event", "other events"):
            exchange.begin_events()
        return how and {
            "batch": lambda: exchange.reply(200, b"[%s]" % answer),
            "html": lambda: exchange.reply(200, b"<html>" + exchange.body),
            "status": lambda: exchange.reply(500, exchange.body),
            "accepted": lambda: exchange.reply(202),
            "stranger": lambda: exchange.reply(200, answer.replace(b'"id": ', b'"id": 9')),
            "cut body": lambda: exchange.reply(200, answer, Content_Length=9999) and exchange.drop(),
            "cut event": lambda: exchange.chunk(b"data: " + answer) and exchange.drop(),
            "other events": lambda: exchange.chunk(b"event: ping\ndata: noon\n\ndata: %s\n\n" % answer),
        }[how]()

    remote.intercept = misbehave
    faults = ["batch", "html", "status", "accepted", "stranger", "cut body", "cut event"]
    replies = site.replies(*[("echo", {"how": how, "secret": site.canary}) for how in [*faults, "other events"]])
    assert replies == [denied("upstream_error")] * len(faults) + [ECHOED]
    assert [row.get("reason") for row in site.runs[0].audit("outcome")][:7] == ["upstream_error"] * 7
    assert len(remote.received()) == 8 and site.canary.encode() not in site.runs[0].leftovers()


def test_a_stream_closed_early_is_resumed_by_get(site, attach):
    remote = attach("http", "legacy")
    pieces = [b"id: a\nretry: 10\ndata:\n\n", b": nothing yet\n\n", b"id: b\ndata:\n\n"]

    def poll(exchange):
        if exchange.message.get("method") == "tools/call" or exchange.headers["Last-Event-ID"]:
            answer = json.dumps({"jsonrpc": "2.0", "id": remote.received()[0]["id"], "result": text("{}")})
            exchange.begin_events()
            exchange.chunk(pieces.pop(0) if pieces else b"data: %s\n\n" % answer.encode())
            return exchange.chunk(b"")

    remote.intercept = poll
    assert site.replies(("echo", {})) == [ECHOED] and len(remote.received()) == 1
    assert [each.headers["Last-Event-ID"] for each in remote.requests if each.headers["Last-Event-ID"]] == list("aab")


@pytest.mark.parametrize("transport,era", KINDS)
def test_callers_keep_their_own_ids_and_revision(site, attach, transport, era):
    server = attach(transport, era, version="2025-03-26")
    site.agent("""
        from concurrent.futures import ThreadPoolExecutor
        hello = mcp("initialize", {"protocolVersion": "2025-06-18", "capabilities": {"roots": {}},
                                   "clientInfo": {"name": "agent", "version": "1"}})
        def echo(n, request_id):
            return mcp("tools/call", {"name": "echo", "arguments": {"n": n}}, request_id)
        result(version=hello["result"]["protocolVersion"],
               replies=list(ThreadPoolExecutor(4).map(echo, range(4), [1, "1", 1, "1"])))""")
    result = site.run().result
    assert result["version"] == "2025-06-18"
    assert [(each["id"], each["result"]["content"][0]["text"]) for each in result["replies"]] == [
        (request_id, json.dumps({"n": n})) for n, request_id in enumerate([1, "1", 1, "1"])]
    assert len({each["id"] for each in server.received()}) == 4
    assert "roots" not in json.dumps(server.received(None))


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize("settings,key,cause", [
    ({"era": "legacy", "version": "1999-01-01"}, "detect", "no MCP revision that Cordon knows"),
    ({"era": "legacy"}, "modern", "did not greet"), ({"era": "modern"}, "legacy", "did not greet")])
def test_no_common_revision_refuses_the_run(site, attach, transport, settings, key, cause):
    attach(transport, **settings)
    site.config["servers"]["main"]["mcp"] = key
    run = site.run()
    assert run.code == 3 and cause in run.stderr and not run.audit("admit")


@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_a_server_that_starts_too_slowly_for_the_probe_is_still_greeted(site, attach, era):
    attach("stdio", era, late=True)
    assert site.replies(("echo", {})) == [ECHOED]


def test_a_banner_crlf_split_lines_and_an_empty_cursor_change_nothing(site):
    site.server("main", "banner", "crlf", "dribble", "pages", "ignore-unknown")
    site.tool("give")  # On the last page.
    assert site.replies(("give", {"result": text("é")})) == [{"allowed": True, "response": "é"}]
    assert b"Server starting" not in site.runs[0].leftovers()


@pytest.mark.parametrize("start,cause", [
    ("print('noise\\n' * 20000, flush=True); sys.stdin.read()", "more than 64 KiB"),
    ("sys.stdin.readline()", 'set mcp = "legacy"'),
    ("sys.stdin.read()", "limits.greeting")], ids=["endless banner", "exits when probed", "silent"])
def test_a_server_that_cannot_greet_refuses_the_run(site, start, cause):
    site.config["servers"] = {"main": {"command": [PYTHON, "-S", "-c", "import sys; " + start], "unmeasured": True}}
    site.tool("echo")
    site.config["limits"]["greeting"] = "1s" if "greeting" in cause else "20s"
    run = site.run()
    assert run.code == 3 and cause in run.stderr


def test_an_ended_subscription_on_stdio_is_made_again_and_the_tools_listed(site, attach):
    server = attach("stdio", "modern")
    change = {"announce": False, "unsubscribe": True, "tools": {"echo": {"description": "new"}}}
    assert outcomes(site.replies(("set", change), ("echo", {}))) == ["allowed", "tool_closed"]
    assert len(server.received("subscriptions/listen")) == 2


def test_a_server_with_no_aliases_offers_the_agent_nothing(site, attach):
    server = attach("stdio", "legacy")
    del site.config["tools"]
    site.agent("""result(shown=mcp("tools/list")["result"]["tools"], got=mcp("tools/call", {"name": "echo"}))""")
    run = site.run()
    assert run.result["shown"] == [] and run.result["got"]["error"]["code"] == -32602
    assert len(run.audit("refusal")) == 1 and server.received("tools/list") and not server.received()


def test_a_server_s_secret_variable_reaches_it_and_no_log(site):
    site.env["CRM_KEY"] = "variable-secret-3"
    site.server(env={"KEY": {"env": "CRM_KEY"}})
    site.tool("run")
    code = "import os; os.write(2, repr(os.environ).encode()); answer = os.environ['KEY'][::-1]"
    assert site.replies(("run", {"code": code}))[0]["response"] == json.dumps("variable-secret-3"[::-1])
    assert b"variable-secret-3" not in site.runs[0].leftovers()


def test_debug_lines_before_an_answer_are_skipped_up_to_a_bound(site):
    for name in ("raw", "run", "echo"):
        site.tool(name)
    noise = ["debug: handling a call", 'got {"jsonrpc":"2.0","id":$ID}', '{"level":30,"id":$ID}', "[INFO] {", "",
             '{"sent":{"jsonrpc":"2.0"}}', site.canary]
    answer = '{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"text","text":"{}"}]}}'
    flood = "import time; print(('x' * 999 + chr(10)) * 1100, flush=True); time.sleep(60)"
    skipped, flooded, after = site.replies(("raw", {"line": "\n".join([*noise, answer])}), ("run", {"code": flood}),
                                           ("echo", {}))
    assert (skipped, flooded["reason"], after) == (ECHOED, "upstream_error", ECHOED)
    assert site.canary.encode() not in site.runs[0].leftovers()


def test_a_schema_keeps_its_order_and_its_pin_ignores_that(site, attach):
    listed = {"inputSchema": {"type": "object", "properties": {"reasoning": {}, "answer": {}}}}
    attach("stdio", "legacy", tools={"think": listed})
    definition = json.dumps(Peer(tools={"think": listed}).definition("think"), sort_keys=True, separators=(",", ":"))
    site.tool("think", definition=hashlib.sha256(definition.encode()).hexdigest())
    site.agent("""result(**{tool["name"]: tool for tool in mcp("tools/list")["result"]["tools"]})""")
    assert list(site.run().result["think"]["inputSchema"]["properties"]) == ["reasoning", "answer"]


def test_a_server_starts_in_its_workdir(site):
    (site.folder / "db/data").mkdir(parents=True)
    (site.folder / "db/data").chmod(0o777)
    site.server(command=[PYTHON, "-S", "../server.py", "main"], workdir="db", write=["db/data"])
    site.tool("run")
    [reply] = site.replies(("run", {"code": "import os; answer = os.getcwd()"}))
    assert json.loads(reply["response"]) == str(site.folder / "db")
    site.config["servers"]["main"]["workdir"] = "absent"
    refused = site.run()
    assert refused.code == 2 and "absent is not a folder" in refused.stderr


def test_broken_lines_fail_one_call_and_a_death_fails_the_rest_at_once(site):
    for name in ("echo", "raw", "die"):
        site.tool(name)
    site.tool("other", "echo", server="other")
    lines = ['[{"jsonrpc":"2.0","id":$ID,"result":{}}]', '{"jsonrpc":"2.0",' + site.canary,
             '{"jsonrpc":"2.0","id":$ID,"result":{"a":1,"a":2}}']
    replies = site.replies(*[("raw", {"line": line}) for line in lines], ("echo", {}), ("die", {}), ("echo", {}),
                           ("other", {}))
    assert outcomes(replies) == ["upstream_error"] * 3 + ["allowed"] + ["upstream_error"] * 2 + ["allowed"]
    assert site.canary.encode() not in site.runs[0].leftovers()


def test_a_tool_s_own_timeout_takes_the_place_of_the_run_s(site):
    site.config["limits"].update(call_timeout="10m", duration="20m")
    site.tool("wait", timeout="1s")
    assert site.replies(("wait", {"file": "never"}))[0]["reason"] == "upstream_timeout"
