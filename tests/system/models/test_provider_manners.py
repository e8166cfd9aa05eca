"""Agents recover from a provider's errors and silences only if they see them as the provider gave them."""
import json
import socket
import threading

import pytest

from harness.loopback import APIS, add_model, ask, body, http_agent, key_of, send_all
from harness.provider import CHAT, MESSAGES, RESPONSES, Provider, Raw, in_turn

EVENT_STREAM = (("Content-Type", "text/event-stream"),)
TOO_LONG = "input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000"


@pytest.fixture
def provider(site):
    with Provider() as mock:
        for api in APIS:
            add_model(site, mock, api)
        yield mock


def details(run, kind):
    return [row.get("detail") for row in run.audit(kind) if row["sink"] != "result"]


def test_an_error_keeps_its_status_and_words_and_goes_to_the_agent_alone(site, provider):
    key = key_of(site)
    error = {"type": "error", "error": {"type": "invalid_request_error", "message": f"{TOO_LONG} {site.canary}"}}
    provider.script = in_turn(
        Raw(json.dumps(error).encode(), 400), Raw(b"<h1>Bad gateway \xff</h1>", 502, ()), Raw(b"", 503),
        Raw(json.dumps({"error": {"message": f"{key} or {key[:9]}***{key[-4:]} may not"}}).encode(), 403),
        Raw(json.dumps({"error": {"message": f"Who is ...{key[-4:]}? {site.canary}"}}).encode(), 401))
    run, replies = send_all(site, [ask(MESSAGES, stream=True)] + [ask(CHAT)] * 4)
    assert [reply["status"] for reply in replies] == [400, 502, 503, 403, 401]
    long, page, empty, forbidden, stranger = map(body, replies)
    assert long == error and page["error"]["message"] == "<h1>Bad gateway \ufffd</h1>"
    assert "503" in empty["error"]["message"]
    assert forbidden["error"]["message"] == "[removed] or [removed] may not"
    assert stranger["error"]["code"] == "invalid_api_key" and site.canary not in replies[4]["body"]
    assert details(run, "outcome") == ["HTTP 400", "HTTP 502", "HTTP 503", "HTTP 403, secret removed", "HTTP 401"]
    assert site.canary.encode() not in run.leftovers()


def test_an_error_is_withheld_as_any_response_is(site, provider):
    site.config["models"][CHAT]["label"] = "mnpi"
    site.config["result"]["ceiling"] = ["mnpi"]
    provider.script = [Raw(json.dumps({"error": site.canary}).encode(), 429, (("Retry-After", "8"),))]
    _, [reply] = send_all(site, [ask(CHAT)])
    assert (reply["status"], body(reply)["error"]["code"]) == (403, "response_ceiling")
    assert "Retry-After" not in reply["headers"]


def test_a_failed_response_follows_its_error_event(site, provider):
    failed = {"type": "response.failed", "response": {"error": {"code": "invalid_prompt", "message": "Flagged"}}}
    stream = 'event: error\ndata: {"type":"error","code":"invalid_prompt"}\n\n'
    stream += f"event: response.failed\ndata: {json.dumps(failed)}\n\n"
    provider.script = [Raw(stream.encode(), 200, EVENT_STREAM)]
    run, [reply] = send_all(site, [ask(RESPONSES, stream=True)])
    assert reply["body"] == stream and run.audit("outcome")[0]["decision"] == "error"


def test_a_stream_that_the_provider_ended_is_whole_and_one_that_was_cut_is_not(site, provider):
    def choice(index, reason):
        return b"data: %s\n\n" % json.dumps({"choices": [{"index": index, "finish_reason": reason}]}).encode()

    error = b'event: error\ndata: {"type":"error"}\n\n'
    failed = b'event: response.failed\ndata: {"type":"response.failed"}\n\n'
    finished = choice(0, None) + choice(0, "stop")
    cases = [(RESPONSES, error + failed, None, True, "error"), (RESPONSES, error, None, True, "error"),
             (RESPONSES, error, "abrupt", False, "error"), (CHAT, finished, None, True, "allow"),
             (CHAT, finished, "abrupt", False, "error"), (CHAT, choice(0, ""), None, False, "error"),
             (CHAT, choice(1, None) + finished, None, False, "error")]
    provider.script = in_turn(*(Raw(b"\n", 200, EVENT_STREAM, early=sent, cut=cut) for _, sent, cut, _, _ in cases))
    run, replies = send_all(site, [ask(api, stream=True) for api, *_ in cases])
    for (_, sent, _, whole, decision), reply, row in zip(cases, replies, run.audit("outcome")[:-1], strict=True):
        assert (reply["whole"], reply["body"] == sent.decode(), row["decision"]) == (whole, whole, decision), sent


def test_retry_headers_pass_as_bounded_numbers_and_no_other_header_does(site, provider):
    provider.script = in_turn(
        Raw(b"{}", 429, (("Retry-After", "8"), ("retry-after-ms", "7500"), ("X-Note", site.canary))),
        Raw(b"{}", 503, (("Retry-After", "Fri, 31 Dec 2100 23:59:59 GMT"), ("x-should-retry", "true"))),
        Raw(b"{}", 429, (("Retry-After", site.canary), ("x-should-retry", site.canary))))
    _, replies = send_all(site, [ask(RESPONSES)] * 3)
    assert [{name: value for name, value in reply["headers"].items() if not name.startswith("Content-")}
            for reply in replies] == [
        {"Retry-After": "8", "retry-after-ms": "7500"}, {"Retry-After": "3600", "x-should-retry": "true"}, {}]


@pytest.mark.parametrize("early", [b"", b": PROCESSING\n\n"], ids=["head", "comment"])
def test_the_head_and_comments_arrive_before_the_first_event(site, provider, early):
    go = threading.Event()
    late = b'data: {"text":"found it \\ud83d"}\n\ndata: [DONE]\n\n'
    provider.script = [Raw(late, 200, EVENT_STREAM, early=early, pause=go)]
    http_agent(site, f"""
        response = begin(connect(request(*given)))
        result(early=response.read1().decode() if {early!r} else "")
        result(**finish(response))
    """)
    run = site.start(ask(CHAT, stream=True))
    assert json.loads(run.child.stdout.readline())["early"] == (": keep-alive\n\n" if early else "")
    go.set()
    reply = run.wait().result
    assert reply["whole"] and json.loads(reply["body"].splitlines()[0][6:]) == {"text": "found it \ufffd"}


def test_a_provider_that_is_down_is_named_so(site, provider):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        site.config["models"][CHAT]["url"] = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        run, [reply] = send_all(site, [ask(CHAT)])
    assert reply["status"] == 502 and "denied" not in reply["body"]
    assert details(run, "outcome") == ["connection_refused"]


def test_fixed_fields_nested_fields_and_a_query_are_sent_and_the_audit_counts_removals(site, provider):
    site.config["models"][CHAT].update(
        url=provider.url + "/?api-version=2025-04-01", allow=["gpt-*", "gpt-5*"], fields=["messages[].note"],
        fixed={"provider": {"zdr": True, "only": ["azure"]}, "temperature": 0.25})
    sent = {"messages": [{"role": "user", "content": "Hello", "note": 1, "hook": site.canary}],
            "provider": {"only": [site.canary], "sort": "price"}, "models": [site.canary]}
    names = ["gpt-4:online", "gpt-5-search-api"]
    run, (_, *searching) = send_all(
        site, [ask(CHAT, model="gpt-5.1", **sent), *[ask(CHAT, model=name) for name in names]])
    [request] = provider.requests
    assert request.path == "/v1/chat/completions?api-version=2025-04-01" and not provider.saw(site.canary)
    assert request.json["provider"] == {"only": ["azure"], "sort": "price", "zdr": True}
    assert (request.json["temperature"], request.json["messages"][0]["note"]) == (0.25, 1)
    assert details(run, "intent") == ["allow:gpt-5* removed:3 (provider)"]
    assert all(reply["status"] == 403 and "web_search" in reply["body"] for reply in searching)

    site.config["models"][CHAT]["fixed"] = {"model": "other"}
    refused = site.run()
    assert refused.code == 2 and "fixed.model" in refused.stderr


def test_models_are_listed_from_the_configuration(site, provider):
    site.config["models"][CHAT]["allow"] = ["openai/gpt-5", "qwen*"]
    paths = ["", "/openai%2Fgpt-5", "/qwen3", "/other"]
    _, replies = send_all(site, [*[("/v1/models" + path, "", "", "GET") for path in paths],
                                 ("/v1/models?limit=9", "", "anthropic-version: 2023-06-01\r\n", "GET")])
    listed, exact, matched, _, anthropic = map(body, replies)
    assert [reply["status"] for reply in replies] == [200, 200, 200, 404, 200] and not provider.requests
    assert {each["id"] for each in listed["data"]} == {"openai/gpt-5", RESPONSES, MESSAGES}
    assert (exact["id"], matched["id"]) == ("openai/gpt-5", "qwen3")
    assert [each["id"] for each in anthropic["data"]] == [MESSAGES]


def test_counting_tokens_is_a_call_to_the_same_sink(site, provider):
    add_model(site, provider, MESSAGES, "open", ceiling="public")
    run, replies = send_all(site, [
        ("/v1/messages/count_tokens?beta=true", ask(MESSAGES, hook=site.canary)[1]),
        ("/v1/responses/input_tokens", ask(RESPONSES)[1]),
        ("/v1/messages/count_tokens", ask(MESSAGES, site.canary, model="open")[1])])
    assert [(request.path, request.json) for request in provider.requests] == [
        ("/v1/messages/count_tokens", ask(MESSAGES)[1]), ("/v1/responses/input_tokens", ask(RESPONSES)[1])]
    assert body(replies[0]) == {"input_tokens": len(provider.requests[0].body) // 4}
    assert replies[2]["status"] == 403 and "sink_ceiling" in replies[2]["body"]
    assert details(run, "intent") == [f"allow:{MESSAGES} token_count removed:1", f"allow:{RESPONSES} token_count"]
    assert not any("tokens_in" in row for row in run.audit("outcome"))


def test_a_stream_that_waits_for_a_slow_agent_is_not_taken_for_silent(site, provider):
    site.config["limits"]["model_idle"] = "2s"
    stream = b'data: {"text":"%s"}\n\n' % (b"x" * 100_000) * 120 + b"data: [DONE]\n\n"
    provider.script = [Raw(stream, 200, EVENT_STREAM)]
    http_agent(site, """
        response = begin(connect(request(*given)))
        time.sleep(4)
        result(size=len(response.read()))
    """)
    assert site.run(ask(CHAT, stream=True)).result["size"] == len(stream)
