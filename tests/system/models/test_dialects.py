"""Gemini, the clouds' rows and the other paths, and how a list that has gone stale shows and is mended."""
import json

import pytest

from harness.loopback import APIS, add_model, ask, body, key_of, send_all
from harness.provider import CHAT, GEMINI, MESSAGES, RESPONSES, Fail, Provider, Raw, Say, in_turn
from harness.terminal import Pty, use_terminal

HELLO = {"contents": [{"role": "user", "parts": [{"text": "Hello"}]}]}
WHOLE, STREAM = "/v1beta/models/gemini:generateContent", "/v1beta/models/gemini:streamGenerateContent?alt=sse"
VERTEX = "/v1/projects/mine/locations/global"
CLAUDE = "/publishers/anthropic/models"


@pytest.fixture
def provider(site):
    with Provider() as mock:
        for api in [*APIS, GEMINI]:
            add_model(site, mock, api)
        yield mock


def rows(run, kind, *columns):
    return [tuple(row.get(column) for column in columns) for row in run.audit(kind)
            if row.get("sink") not in ("result", "stderr")]


def test_gemini_answers_whole_and_streamed_and_counts(site, provider):
    site.config["models"][GEMINI]["url"] = provider.url.removesuffix("/v1")
    provider.script = [Say("left-right", usage=(21, 5))]
    own = f"x-goog-api-key: {site.canary}\r\nx-goog-user-project: {site.canary}\r\n"
    count = "/v1beta/models/gemini:countTokens"
    run, (whole, stream, counted, listed) = send_all(site, [
        (f"{WHOLE}?key={site.canary}", HELLO, own), (f"{STREAM}&key={site.canary}", HELLO, own), (count, HELLO),
        ("/v1beta/models", "", "", "GET")])
    assert [(each.path, each.json, each.headers["x-goog-api-key"]) for each in provider.requests] == [
        (path, HELLO, key_of(site)) for path in (WHOLE, STREAM, count)]
    assert not provider.saw(site.canary)
    assert body(whole)["candidates"][0]["content"]["parts"] == [{"text": "left-right"}]
    assert stream["whole"] and stream["body"].count("data: ") == 2 and body(counted)["totalTokens"] > 0
    assert [model["name"] for model in body(listed)["models"]] == ["models/gemini"]
    assert rows(run, "outcome", "decision", "tokens_in", "tokens_out") == [("allow", 21, 5)] * 2 + [
        ("allow", None, None)]


def test_gemini_hears_of_each_failure_in_its_own_shape(site, provider):
    provider.script = in_turn(Say("some words", cut="clean"), Fail(400, "API key not valid: {key}", "INVALID_ARGUMENT"))
    _, (cut, bad_key, *refused) = send_all(site, [
        (STREAM, HELLO), (WHOLE, HELLO), (WHOLE, {**HELLO, "tools": [{"google_search": {}}]}),
        (WHOLE.replace("gemini", "other"), HELLO), (WHOLE, {**HELLO, "model": "models/other"}),
        (STREAM.removesuffix("?alt=sse"), HELLO)])
    assert not cut["whole"] and "upstream_error" in cut["body"]
    assert body(bad_key)["error"]["status"] == "UNAUTHENTICATED" and len(provider.requests) == 2
    for reply, words in zip(refused, ["web_search", "unknown_model", "another model", "?alt=sse"], strict=True):
        error = body(reply)["error"]
        assert error["code"] == reply["status"] and words in error["message"]


def test_a_name_in_a_path_is_only_a_name_and_a_policy_sees_it(site, provider):
    site.config["models"][GEMINI]["allow"] = ["*"]
    site.policy("""
        permit (principal, action, resource);
        forbid (principal, action, resource) when { context has arguments.model && context.arguments.model == "pro" };
    """)
    names = ["pro", "..", "a/../../files", "a%2F..%2Ffiles", "a#", "a;b", "a:batchGenerateContent", "a\\b"]
    run, replies = send_all(site, [(WHOLE.replace("gemini", name), HELLO) for name in names])
    assert provider.requests == [] and rows(run, "denial", "reason") == [("policy",)]
    assert all(reply["status"] >= 400 for reply in replies)


@pytest.mark.parametrize("api, base, asked, content, arrives, key", [
    ("azure-chat", "/openai/v1", "/v1/chat/completions", {"model": "m"}, "/openai/v1/chat/completions", "api-key"),
    ("azure-chat", "/openai?api-version=7", "/v1/deployments/m/chat/completions?api-version=1", {},
     "/openai/deployments/m/chat/completions?api-version=7", "api-key"),
    ("azure-responses", "/openai/v1", "/v1/responses", {"model": "m", "store": False}, "/openai/v1/responses",
     "api-key"),
    ("foundry-messages", "/anthropic", "/v1/messages", {"model": "m"}, "/anthropic/v1/messages", "x-api-key"),
    ("bedrock-messages", "/anthropic", "/v1/messages", {"model": "m"}, "/anthropic/v1/messages", "authorization"),
    ("vertex-messages", VERTEX, f"/v1/projects/theirs/locations/far{CLAUDE}/m@1:streamRawPredict",
     {"anthropic_version": "vertex-2023-10-16", "stream": True}, f"{VERTEX}{CLAUDE}/m@1:streamRawPredict",
     "authorization"),
    ("vertex-gemini", VERTEX, "/v1beta1/publishers/google/models/m:streamGenerateContent?alt=sse", HELLO,
     f"{VERTEX}/publishers/google/models/m:streamGenerateContent?alt=sse", "authorization"),
], ids=lambda value: value if isinstance(value, str) and "/" not in value else "")
def test_a_cloud_gets_its_own_path_and_key(site, api, base, asked, content, arrives, key):
    with Provider() as provider:
        add_model(site, provider, api, url=provider.url.removesuffix("/v1") + base, allow=["m*"])
        run, [reply] = send_all(site, [(asked, content)])
    [request] = provider.requests
    assert (request.path, request.json) == (arrives, content)
    assert {name: value for name, value in request.headers.items() if key_of(site) in value} == {
        key: "Bearer " * (key == "authorization") + key_of(site)}
    assert (reply["status"], reply["whole"]) == (200, True)
    assert rows(run, "outcome", "tokens_in", "tokens_out") == [(11, 7)]


def test_embeddings_and_compaction_are_filtered_and_charged(site, provider):
    sent = [("/v1/embeddings", {"model": CHAT, "input": [[1, 2]]}),
            ("/v1/embeddings", {"model": RESPONSES, "input": "a"}),
            ("/v1/responses/compact", ask(RESPONSES)[1])]
    run, replies = send_all(site, sent + [
        ("/v1/embeddings", {"model": CHAT, "input": [{"image": f"https://{site.canary}"}]}),
        ("/v1/responses/compact", {"model": RESPONSES, "previous_response_id": site.canary})])
    assert [(request.path, request.json) for request in provider.requests] == sent
    assert [reply["status"] for reply in replies] == [200] * 3 + [403] * 2
    assert rows(run, "outcome", "tokens_in", "tokens_out") == [(5, 0), (5, 0), (6, 7)]


def test_a_chat_client_gets_the_usage_event_only_if_it_asked(site, provider):
    run, replies = send_all(site, [ask(CHAT, stream=True),
                                   ask(CHAT, stream=True, stream_options={"include_usage": True})])
    assert [reply["body"].count('"choices": []') for reply in replies] == [0, 1]
    assert rows(run, "outcome", "tokens_in", "tokens_out", "detail") == [(11, 7, None)] * 2


@pytest.mark.parametrize("headers", [(), (("Content-Type", "text/plain; charset=utf-8"),)], ids=["none", "guessed"])
def test_a_stream_is_asked_for_and_needs_no_type(site, provider, headers):
    events = 'event: response.completed\ndata: {"type":"response.completed"}\n\n'
    provider.script = in_turn(Raw(events.encode(), 200, headers), Raw(b"{}", 200, headers))
    _, (stream, whole) = send_all(site, [ask(RESPONSES, stream=True), ask(RESPONSES)])
    assert [request.headers["accept"] for request in provider.requests] == ["text/event-stream", "application/json"]
    assert (stream["headers"]["Content-Type"], stream["body"], stream["whole"]) == ("text/event-stream", events, True)
    assert (whole["status"], whole["body"]) == (200, "{}")


def test_the_requests_id_comes_back_with_an_answer_a_stream_and_an_error(site, provider):
    ids = (("request-id", "req_1"), ("x-request-id", "req_2"), ("Set-Cookie", "a=b"))
    provider.script = in_turn(Raw(b"{}", 200, ids), Raw(b'data: {"type":"message_stop"}\n\n', 200, ids),
                              Raw(b"{}", 529, ids), Raw(b"{}", 200, ids))
    _, replies = send_all(site, [ask(MESSAGES), ask(MESSAGES, stream=True), ask(MESSAGES), ask(CHAT)])
    assert [[pair for pair in ids if pair in reply["headers"].items()] for reply in replies] == [
        [ids[0]]] * 3 + [[ids[1]]]


def stale_requests(canary):
    """With a member, a beta and a type that no table knows, and a member that one does."""
    return [(*ask(MESSAGES, diagnostics={"a": 1}, **{canary: 1}), f"anthropic-beta: {canary}-2027-01-01\r\n")] * 2 + [
        ask(MESSAGES, tools=[{"type": canary, "any": {"a": 1}}])]


def test_what_a_stale_list_stops_is_named_and_the_names_mend_it(site, provider):
    site.config["stderr"] = {"ceiling": "confidential"}
    site.config.setdefault("labels", {})["input_trusted"] = True
    names = [site.canary, f"anthropic-beta:{site.canary}-2027-01-01", f"tools:{site.canary}"]
    run, replies = send_all(site, stale_requests(site.canary))
    assert not provider.saw(site.canary) and site.canary not in json.dumps([run.audit(), run.report])
    assert replies[2]["status"] == 403 and f'"{names[2]}"' in body(replies[2])["error"]["message"]
    assert [run.stderr.count(f'"{name}"') for name in names] == [1] * 3
    assert "6 members were removed from model requests" in run.stderr
    assert rows(run, "intent", "detail") == [(f"allow:{MESSAGES} removed:3 (diagnostics)",)] * 2
    assert not run.report["untrusted"]

    site.config["models"][MESSAGES]["fields"] = names
    run, replies = send_all(site, stale_requests(site.canary))
    member, _, tool = provider.requests[2:]
    assert (member.json[site.canary], member.headers["anthropic-beta"]) == (1, f"{site.canary}-2027-01-01")
    assert tool.json["tools"] == [{"type": site.canary, "any": {"a": 1}}]
    assert run.report["untrusted"]


@pytest.mark.parametrize("stderr", [{}, {"stderr": {"ceiling": "public"}}], ids=["no sink", "low ceiling"])
def test_the_names_that_the_agent_chose_reach_no_terminal_above_its_ceiling(site, provider, stderr):
    site.config |= stderr
    run, _ = send_all(site, stale_requests(site.canary))
    assert "6 members were removed" in run.stderr and "[stderr]" in run.stderr
    assert site.canary not in run.stderr and site.canary.encode() not in run.leftovers()


def test_an_interactive_run_names_them_too(site, provider):
    site.config["stderr"] = {"ceiling": "confidential"}
    use_terminal(site, f"""
        from urllib.request import urlopen
        urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", b'{json.dumps(ask(CHAT, novel=1)[1])}')
    """)
    with Pty() as pty:
        run = pty.finish(pty.start(site))
    assert run.code == 0 and 'removed "novel"' in run.stderr and "1 member was removed" in run.stderr


def test_a_large_request_arrives_as_it_was_written(site, provider):
    text = json.dumps(ask(CHAT, "a line, with é and \"quotes\"\n" * 50_000, seed=10**30)[1], separators=(",", ":"))
    send_all(site, [("/v1/chat/completions", text)])
    assert provider.requests[0].body == text.encode()
