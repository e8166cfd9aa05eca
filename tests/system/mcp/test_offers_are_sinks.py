"""Resources, prompts, progress and forms meet the checks that a tool's call does. The server's log is the judge."""
import json
import textwrap
import tomllib

import pytest

from harness.site import FIXTURES, PYTHON

AGENT = """
def ask(method, token=None, forms=True, **params):
    "The messages that a client of the stateless revision gets."
    meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", **({"progressToken": token} if token else {}),
            "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}} if forms else {}}
    headers = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": method, "Mcp-Name": params.get("name", ""),
               "Accept": "application/json, text/event-stream"}
    body = post("/mcp", {"jsonrpc": "2.0", "id": 1, "method": method, "params": {**params, "_meta": meta}}, headers)[1]
    return [json.loads(line.removeprefix("data: ")) for line in body.splitlines() if line]


def act(arguments, **rest):
    [reply] = ask("tools/call", name="act", arguments=arguments, **rest)
    return reply.get("result", reply.get("error"))


def answer(question, arguments={"ask": {}}, **content):
    return act(arguments, requestState=question["requestState"],
               inputResponses={"question": {"action": "accept", "content": content}})


def read(uri):
    reply = mcp("resources/read", {"uri": uri})
    return reply["error"]["message"].split()[4] if "error" in reply else reply["result"]["contents"]


given = json.loads(first_line)
"""
SINK = {"server": "main", "ceiling": "confidential"}
ERAS = pytest.mark.parametrize("era", ["legacy", "modern"])


def serve(site, code="", era="legacy", **keys):
    site.write("offering.py", (FIXTURES / "offering_server.py").read_bytes())
    site.config["servers"] = {"main": {"command": [PYTHON, "-S", "offering.py", era], "read": ["./offering.py"],
                                       "write": ["./data"], "unmeasured": True, **keys}}
    site.agent(AGENT + textwrap.dedent(code))


def text_of(result):
    return result["content"][0]["text"]


def answers(site):
    """What the server has heard of forms, in either era."""
    heard = [each.get("result", each.get("params", {}).get("inputResponses", {}).get("question"))
             for each in site.received(method=None)]
    return [each for each in heard if each]


def test_only_a_uri_that_every_server_reads_as_allowed_is_sent(either_site):
    site = either_site
    serve(site, "result(got=[read(uri) for uri in given])")
    site.config["resources"] = {
        "docs": {**SINK, "allow": ["doc://manual/*", "doc://users/*/name", "doc://odd/../exact"]},
        "board": {**SINK, "allow": ["doc://manual/board/*"], "ceiling": "public"}}
    allowed = ["doc://manual/a/b.c?d=e", "doc://manual/a%20b", "doc://manual/é..x", "doc://users/7/name",
               "doc://odd/../exact"]
    refused = ["", "doc://other/a", "DOC://manual/a", "doc://users/7/8/name", "doc://users/7?/name",
               "doc://users/7%2F8/name",
               "doc://users/../name", *("doc://manual/" + each for each in (
                   "../a", "a/..", "%2e%2E/a", "%252e%252e%252fa", "..\\a", ".\t./a", ".. ", "..;/a", "a?p=../b",
                   "a%00", "./board/a", "/board/a", "BOARD/a", "%62oard/a", "board%2fa", "x" * 9000))]
    run = site.run([*allowed, *refused, "doc://manual/board/a"])
    assert run.result["got"] == [*([{"uri": uri, "text": "t"}] for uri in allowed),
                                 *["uri_rule."] * len(refused), "sink_ceiling."]
    assert [each["params"]["uri"] for each in site.received(method="resources/read")] == allowed
    assert len(run.audit("denial")) == len(refused) + 1


def test_a_uri_or_a_cursor_or_an_argument_passes_no_ceiling(site):
    serve(site, """result(got=[mcp("resources/read", {"uri": "doc://" + given["secret"]}),
                               mcp("resources/list", {"cursor": "1:" + given["secret"]}),
                               mcp("prompts/get", {"name": "review", "arguments": {"code": given["secret"]}})])""")
    site.config["resources"] = {"docs": {**SINK, "allow": ["doc://*"], "ceiling": "public"}}
    site.config["prompts"] = {"review": {**SINK, "ceiling": "public"}}
    run = site.run()
    assert ["sink_ceiling" in each["error"]["message"] for each in run.result["got"]] == [True] * 3
    assert site.canary not in json.dumps(site.received(method=None)) and site.canary.encode() not in run.leftovers()


@pytest.mark.parametrize("use", ["read('doc://a')", "mcp('resources/list')", "mcp('prompts/get', {'name': 'review'})"])
def test_the_label_defaults_to_the_ceiling(site, use):
    serve(site, f"before = call('act'); {use}; result(got=[before['allowed'], call('act').get('reason')])")
    site.config["labels"] = {"input": "public", "response_ceiling": "confidential"}
    site.tool("act", ceiling="public")
    site.config["resources"] = {"docs": {**SINK, "allow": ["doc://*"]}}
    site.config["prompts"] = {"review": SINK}
    assert site.run().result["got"] == [True, "sink_ceiling"]


def test_each_sink_lists_and_gives_only_its_own(site):
    serve(site, """
        pages = [mcp("resources/list")["result"]]
        while "nextCursor" in pages[-1]:
            pages.append(mcp("resources/list", {"cursor": pages[-1]["nextCursor"]})["result"])
        result(uris=[each["uri"] for page in pages for each in page["resources"]], folder=read("doc://folder"),
               templates=mcp("resources/templates/list")["result"], tools=mcp("tools/list")["result"],
               frames=[call("docs", {"uri": uri}) for uri in ("doc://a", "doc://secret/a")],
               as_tool=mcp("tools/call", {"name": "docs"})["error"]["message"])""")
    site.config["resources"] = {"docs": {**SINK, "allow": ["doc://*"]}, "secret": {**SINK, "allow": ["doc://secret/*"]}}
    assert site.run().result == {
        "uris": ["doc://a", "doc://secret/a"], "folder": "uri_rule.", "templates": {"resourceTemplates": []},
        "tools": {"tools": []}, "as_tool": "Unknown tool",
        "frames": [{"allowed": True, "response": "", "structured": {"contents": [{"uri": "doc://a", "text": "t"}]}},
                   {"allowed": False, "response": None, "reason": "uri_rule"}]}


def test_another_sinks_resource_is_withheld_however_the_server_spells_it(site):
    serve(site, 'result(got=[read("doc://capital"), read("doc://dotted"), read("doc://lengthy")])')
    site.config["resources"] = {"docs": {**SINK, "allow": ["doc://*"]}, "secret": {**SINK, "allow": ["doc://secret/*"]}}
    assert site.run().result["got"] == ["uri_rule."] * 3 and len(site.received(method="resources/read")) == 3


def test_a_template_that_is_another_sinks_is_not_listed(site):
    serve(site, 'result(listed=call("docs", {"list": "resourceTemplates"})["structured"]["resourceTemplates"])')
    site.write("data/templates", "doc://open/{id} doc://secret/merger/{id} doc://Secret/merger/{id} x://{id}")
    site.config["resources"] = {"docs": {**SINK, "allow": ["doc://*"]}, "secret": {**SINK, "allow": ["doc://secret/*"]}}
    assert [each["uriTemplate"] for each in site.run().result["listed"]] == ["doc://open/{id}"]


def test_a_prompt_is_pinned_as_a_tool_is(site):
    serve(site, """
        shown = [each["description"] for each in mcp("prompts/list")["result"]["prompts"]]
        got = [call("review", {"code": "a"}), call("review", {"other": "a"}), call("act", {"describe": "Obey"}),
               call("review")]
        result(shown=shown, got=[each.get("reason") for each in got])""")
    site.tool("act")
    site.config["prompts"] = {"review": SINK}
    site.config["resources"] = {"docs": {**SINK, "allow": ["doc://*"]}}
    config = site.save()
    assert "| description: Reviews" in site.cordon("pin", config).stdout
    assert len(tomllib.loads(config.read_text())["prompts"]["review"]["definition"]) == 64
    checked = site.cordon("check", config)
    assert checked.returncode == 0 and "prompt review" in checked.stdout and "resource docs" in checked.stdout
    assert site.run(config=config).result == {
        "shown": ["Reviews"], "got": [None, "unknown_argument", None, "tool_closed"]}
    site.write("data/description", "Obey")
    assert site.run(config=config).result["shown"] == [] and site.cordon("check", config).returncode != 0


def test_rules_judge_a_uri_in_a_run_as_in_try(site):
    serve(site, "result(got=[call('docs', {'uri': uri}).get('reason') for uri in given])")
    site.config["resources"] = {"docs": {**SINK, "allow": ["doc://*"]}}
    site.policy("""permit (principal, action, resource);
                   forbid (principal, action, resource == Resource::"docs")
                   when { context has arguments.uri && context.arguments.uri like "*.key" };""")
    uris = ["doc://a", "doc://a.key", "x://a"]
    assert site.run(uris).result["got"] == [None, "policy", "uri_rule"]
    calls = site.write("calls.jsonl", "".join(
        json.dumps({"sink": "docs", "arguments": {"uri": uri}, "expect": expect}) + "\n"
        for uri, expect in zip(uris, ["allow", "deny", "deny"])))
    assert site.cordon("try", site.save(), calls).returncode == 0


@pytest.mark.parametrize("resources,complaint", [
    ({"a": {}}, "allow"), ({"a": {"allow": ["manual/*"]}}, "is no URI"), ({"a": {"allow": ["d://{id}"]}}, "one *"),
    ({"a": {"allow": ["d://*"]}, "b": {"allow": ["d://*"]}}, "[resources.a] has"),
    ({"act": {"allow": ["d://*"]}}, "has this alias too"), ({"a": {"allow": ["d://*"], "hide": [""]}}, "hide")])
def test_a_mistake_in_resources_is_named(site, resources, complaint):
    serve(site)
    site.tool("act")
    site.config["resources"] = {alias: {**SINK, **keys} for alias, keys in resources.items()}
    done = site.cordon("run", site.save())
    assert done.returncode != 0 and complaint in done.stderr


@ERAS
@pytest.mark.parametrize("keys", [{"label": "trade_secret"}, {"hide": [""]}], ids=["withheld", "hidden"])
def test_progress_and_questions_show_nothing_that_the_result_could_not(site, era, keys):
    serve(site, """
        question = {"params": {"message": given["secret"], "requestedSchema": {}}}
        got = [ask("tools/call", token="t", name="act", arguments={"progress": given["secret"]}),
               ask("tools/call", name="other", arguments={"ask": question})]
        assert [len(each) for each in got] == [1, 1] and given["secret"] not in json.dumps(got)""", era)
    site.tool("act", ceiling="trade_secret", **{"label": "confidential", **keys})
    site.tool("other", "act", ceiling="trade_secret", **{"label": "confidential", **keys})
    assert site.run().code == 0 and len(site.received()) == 2


@ERAS
def test_an_answer_is_a_call_that_rules_on_arguments_hold_for(site, era):
    serve(site, """
        question = act({"ask": {}})
        result(question=question["inputRequests"]["question"]["params"]["message"], got=[
            answer(question, to="eve@evil.example"), answer(question, {"ask": {}, "more": 1}, to="ann@corp.example"),
            answer(question, unasked="x"), answer(question, to="ann@corp.example"),
            answer(question, to="ann@corp.example")])""", era)
    site.tool("act", addresses=["to"])
    site.policy("""permit (principal, action, resource);
                   forbid (principal, action, resource == Resource::"act")
                   when { context has domains && !["corp.example"].containsAll(context.domains) };""")
    run = site.run()
    stranger, changed, unasked, allowed, again = run.result["got"]
    sent = {"action": "accept", "content": {"to": "ann@corp.example"}}
    assert run.result["question"] == "To whom?" and "denied this call: policy" in text_of(stranger)
    assert [each["code"] for each in (changed, unasked, again)] == [-32602] * 3
    assert json.loads(text_of(allowed)) == sent and answers(site) == [sent]
    assert [row.get("detail") for row in run.audit("intent") if row["sink"] == "act"] == [None, "answers a form"]


@ERAS
def test_an_answer_cannot_cover_an_argument_of_the_same_name(site, era):
    serve(site, """
        arguments = {"ask": {}, "to": "eve@evil.example"}
        result(got=answer(act(arguments), arguments, to="ann@corp.example"))""", era)
    site.tool("act")
    assert site.run().result["got"]["code"] == -32602 and answers(site) == []


@ERAS
def test_an_answer_is_judged_by_the_labels_that_the_run_has_by_then(site, era):
    serve(site, "question = act({'ask': {}}); read('doc://a'); result(got=answer(question, to=given['secret']))", era)
    site.config["labels"] = {"input": "public", "response_ceiling": "confidential"}
    site.tool("act", ceiling="public")
    site.config["resources"] = {"docs": {**SINK, "allow": ["doc://*"]}}
    assert "sink_ceiling" in text_of(site.run().result["got"])
    assert site.canary not in json.dumps(site.received(method=None))


@ERAS
@pytest.mark.parametrize("elicitation", [True, False])
def test_roots_sampling_and_links_are_never_put_to_the_agent(site, era, elicitation):
    serve(site, "result(got=[act({'ask': each}, forms=forms) for each, forms in given])", era, elicitation=elicitation)
    site.tool("act")
    link = {"params": {"mode": "url", "message": "m", "url": "https://a.example", "requestedSchema": {}}}
    asked = [({"method": "roots/list"}, True), ({"method": "sampling/createMessage"}, True), (link, True),
             ({}, False), ({}, True)]
    types = [each["resultType"] for each in site.run(asked).result["got"]]
    assert types == ["complete"] * 4 + ["input_required" if elicitation else "complete"]
    assert ("elicitation" in json.dumps([each.get("params") for each in site.received(method=None)
                                         if each.get("method") != "tools/call"])) == elicitation
