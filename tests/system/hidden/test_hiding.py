"""What reaches the agent of a response that is hidden."""
import gzip
import json
import random

import pytest

from harness.handles import mailbox, play, program, state
from harness.http_sink import sink

SECRET = "planted words"


def text(value):
    return {"content": [{"type": "text", "text": value if isinstance(value, str) else json.dumps(value)}]}


def shown(site, results, mutate=None, **keys):
    """What an MCP client gets of each of these results."""
    mailbox(site)
    site.tool("give", **{"show": ["/*/id"], "hide": ["/*/body"], **keys})
    return play(site, f"""
        report(*[mcp("tools/call", {{"name": "give", "arguments": {{"result": each}}}})["result"]
                 for each in json.loads({json.dumps(results)!r})])""", mutate=mutate)[1]


def test_only_what_is_shown_arrives_and_the_run_gains_nothing(any_site):
    mailbox(any_site)
    run, seen = play(any_site, 'report(inbox(), call("search", {"query": "trains"})["allowed"])')
    assert seen == [[{"id": 1, "body": "HANDLE", "_hidden": "HANDLE"}], True]
    assert state(run) == ("public", True)


def test_without_the_veil_the_text_arrives(site):
    mailbox(site)
    assert site.canary in play(site, "report(inbox())", mutate=["hide"])[0].stdout


def test_the_visible_part_has_the_sinks_label_by_default(site):
    mailbox(site)
    del site.config["tools"]["inbox"]["show_label"]
    assert state(play(site, "report(inbox())")[0]) == ("public,confidential", True)


def test_every_form_of_result_is_hidden(site):
    mail = {"id": 1, "body": SECRET}
    veiled = [{"id": 1, "body": "HANDLE"}]
    compact = json.dumps(veiled, separators=(",", ":"))
    image = {"type": "image", "data": SECRET, "mimeType": "image/png"}
    cases = [
        (text(SECRET), text("HANDLE")),
        (text([SECRET]), text("HANDLE")),
        (text([[mail]]), text("HANDLE")),
        (text([mail, SECRET]), text("HANDLE")),
        (text({"error": SECRET}), text("HANDLE")),
        (text({SECRET: mail}), text('{"HANDLE":{"id":1,"body":"HANDLE"}}')),
        (text([{SECRET: 1, "_hidden": SECRET}]), text('[{"_hidden":"HANDLE"}]')),
        ({**text([mail]), "isError": True}, {**text("HANDLE"), "isError": True}),
        ({"content": [image]}, text("HANDLE")),
        ({**text([mail]), "_meta": {"note": SECRET}, "other": SECRET}, text(compact)),
        ({**text([mail]), "structuredContent": {"result": [mail]}},
         {**text(compact), "structuredContent": {"result": veiled}}),
        ({**text(SECRET), "structuredContent": {"result": [mail]}},
         {"content": text(compact)["content"] + text("HANDLE")["content"], "structuredContent": {"result": veiled}}),
        ({"content": [], "structuredContent": {"note": SECRET}},
         {**text("HANDLE"), "structuredContent": {"_hidden": "HANDLE"}}),
    ]
    assert shown(site, [given for given, _ in cases]) == [expected for _, expected in cases]


@pytest.mark.parametrize("mutant, value", [("shape", [SECRET]), ("hidden_keys", {SECRET: {"id": 1}})])
def test_shapes_and_keys_leak_without_their_control(site, mutant, value):
    assert SECRET in json.dumps(shown(site, [text(value)], mutate=[mutant]))


def test_hide_wins_within_what_is_shown(site):
    [seen] = shown(site, [text({"a/b": SECRET, "list": [1, SECRET], "n": 2})], show=[""], hide=["/a~1b", "/list/1"])
    assert json.loads(seen["content"][0]["text"]) == {"a/b": "HANDLE", "list": [1, "HANDLE"], "n": 2}


def test_random_documents_show_only_what_is_listed_and_lose_nothing(site):
    chance = random.Random(25)
    leaves = []

    def document(path):
        kind = chance.choice(["leaf", "list", "object", "object"]) if len(path) < 3 else "leaf"
        if kind == "list":
            return [document([*path, index]) for index in range(chance.randrange(3))]
        if kind == "object":
            return {key: document([*path, key]) for key in chance.sample(["id", "body", "secret-key"], 2)}
        leaves.append(f"{'open' if path[1:2] == ['id'] else 'secret'}-{len(leaves)}.")
        return leaves[-1]

    results = [text(document([])) for _ in range(150)]
    mailbox(site)
    site.tool("give", show=["/*/id"], hide=["/*/body"])
    program(site, f"""
        seen = json.dumps([call("give", {{"result": each}}) for each in {results!r}])
        result(leaked=re.findall(r"secret-\\d", seen), opened="open-" in seen, expanded=seen)""")
    result = site.run({}).result
    assert (result["leaked"], result["opened"]) == ([], True)
    assert [leaf for leaf in leaves if leaf not in result["expanded"]] == []


def test_a_servers_error_is_hidden(site):
    mailbox(site)
    site.tool("fail", hide=[""])
    run, [seen] = play(site, f'report(call("fail", {{"text": "{SECRET}"}}))')
    assert seen == {"allowed": False, "response": "HANDLE", "reason": "upstream_error"}
    assert state(run) == ("public", True)


def test_equal_values_get_different_handles(site):
    mailbox(site)
    assert play(site, 'report(inbox()[0]["body"] == inbox()[0]["body"])')[1] == [False]


@pytest.mark.parametrize("mutate, reason", [(None, "hidden_limit"), (["handle_limit"], None)])
def test_handles_are_bounded_in_number(site, mutate, reason):
    mailbox(site)
    site.tool("many", "run", hide=["/*"])
    code = 'report(*[call("many", {"code": "answer = [0] * 50_001"}).get("reason") for _ in range(2)])'
    assert play(site, code, mutate=mutate)[1] == [None, reason]


def test_handles_are_bounded_in_size(site):
    mailbox(site)
    site.tool("big", hide=[""])
    site.config["limits"]["frame"] = "40MiB"
    code = 'report(*[call("big", {"size": 33 << 20}).get("reason") for _ in range(2)])'
    assert play(site, code)[1] == [None, "hidden_limit"]


def test_an_http_reply_is_hidden_with_its_headers(site, api):
    mails = json.dumps([{"id": 1, "body": SECRET + "." * 300_000}]).encode()

    def answer(exchange):
        if "gzip" in exchange.headers["Accept-Encoding"]:
            return exchange.reply(200, gzip.compress(mails), Content_Encoding="gzip")
        status = int(exchange.path.split("/")[-1])
        kind = "text/plain" if status == 203 else "application/json; charset=utf-8"
        return exchange.reply(status, mails, ETag=SECRET, Content_Type=kind)

    api.intercept = answer
    mailbox(site)
    sink(site, api.url, show=["/*/id"], hide=["/*/body"], show_label="public")
    run, seen = play(site, """
        report(*[fetch("GET", f"/customers/{status}", None, {"Accept-Encoding": "gzip"})
                 for status in (200, 203, 206, 404)])""")
    assert [(each["status"], each["body"]) for each in seen] == [
        (200, '[{"id":1,"body":"HANDLE"}]'), (203, "HANDLE"), (206, "HANDLE"), (404, "HANDLE")]
    assert seen[0]["headers"]["cordon-hidden-headers"] == "HANDLE" and SECRET not in run.stdout
    assert state(run) == ("public", True)


def test_the_listing_says_what_the_agent_will_get(site):
    mailbox(site)
    tools = {tool["name"]: tool for tool in play(site, 'report(*mcp("tools/list")["result"]["tools"])')[1]}
    assert set(tools) == {"inbox", "send", "search", "reveal"}
    assert "You see: /*/id. A handle each: /*/body." in tools["inbox"]["description"]
    assert "handles, alone or within text, in: body." in tools["send"]["description"]
