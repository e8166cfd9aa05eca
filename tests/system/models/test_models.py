"""Models as sinks, against the mock provider."""
import json
import threading

import pytest

from harness.loopback import APIS, add_model, ask, body, call_rows, http_agent, key_of, send_all
from harness.provider import CHAT, MESSAGES, RESPONSES, Fail, Provider, Raw, Say, in_turn
from harness.site import wait_until

LAST_EVENT = {CHAT: "[DONE]", RESPONSES: "response.completed", MESSAGES: "message_stop"}
EVENT_STREAM = (("Content-Type", "text/event-stream"),)


@pytest.fixture
def provider(site):
    """Behind one model of each API, whose alias and model name are the API's name."""
    with Provider() as mock:
        for api in APIS:
            add_model(site, mock, api)
        yield mock


def by_text(steps):
    """A script in which the request's text chooses the step."""
    return lambda request: steps[(request.json.get("messages") or request.json["input"])[0]["content"]]


def events(reply):
    data = [line[6:] for line in reply["body"].splitlines() if line.startswith("data: ")]
    return [each if each == "[DONE]" else json.loads(each) for each in data]


def check_denied(reply, api, reason, status=403):
    assert reply["status"] == status, reply
    error = body(reply)["error"]
    failed = reason in ("upstream_error", "upstream_timeout", "response_too_large")
    assert error["message"].startswith(("This call failed" if failed else "Cordon denied this call") + f": {reason}.")
    assert (body(reply).get("type"), error.get("code")) == (("error", None) if api == MESSAGES else (None, reason))


def check_cut(reply, api, words, whole=False):
    assert (reply["status"], reply["whole"]) == (200, whole)
    assert LAST_EVENT[api] not in reply["body"] and words in json.dumps(events(reply)[-1])


def test_each_api_answers_whole_and_streamed_with_rebuilt_headers(either_site, provider):
    site = either_site
    provider.script = [Say("left-right", usage=(21, 5))]
    headers = "".join(f"{name}: {site.canary}\r\n" for name in (
        "Authorization", "x-api-key", "Cookie", "User-Agent", "OpenAI-Organization", "anthropic-version", "X-Other"))
    headers += f"anthropic-beta: {site.canary}, mcp-client-2025-04-04, interleaved-thinking-2025-05-14\r\n"
    cases = [(api, stream) for api in APIS for stream in (False, True)]
    run, replies = send_all(site, [(f"{path}?note={site.canary}", content, headers)
                                   for path, content in (ask(api, stream=stream) for api, stream in cases)])

    for (api, stream), reply, request in zip(cases, replies, provider.requests, strict=True):
        assert (reply["status"], reply["whole"]) == (200, True), reply
        assert reply["headers"]["Content-Type"] == ("text/event-stream" if stream else "application/json")
        assert "Server" not in reply["headers"]
        words = ["left-", "right", LAST_EVENT[api]] if stream else ["left-right"]
        assert all(word in reply["body"] for word in words)
        path, sent = ask(api, stream=stream)
        added = {RESPONSES: {"store": False}, CHAT: {"stream_options": {"include_usage": True}} if stream else {}}
        assert (request.path, request.json) == (path, {**sent, **added.get(api, {})})
        own = {name: value for name, value in request.headers.items()
               if name not in ("host", "accept", "content-type", "content-length", "user-agent")}
        assert own == ({"x-api-key": key_of(site), "anthropic-version": "2023-06-01",
                        "anthropic-beta": "interleaved-thinking-2025-05-14"} if api == MESSAGES
                       else {"authorization": "Bearer " + key_of(site)})
    assert not provider.saw(site.canary)
    assert call_rows(run, "kind", "sink", "tokens_in", "tokens_out") == [
        (kind, api, *((21, 5) if kind == "outcome" else (None, None))) for api, stream in cases
        for kind in (["intent", "stream", "outcome"] if stream else ["intent", "outcome"])]
    assert [row["bytes"] for row in run.audit("intent")][:-1] == [
        len(each.body) + sum(len(name + value) for name, value in each.headers.items() if name.startswith("anthropic-"))
        for each in provider.requests]
    assert key_of(site).encode() not in run.leftovers() and b"left-" not in run.leftovers()


def test_chunks_arrive_while_the_provider_is_still_writing(site, provider):
    go = threading.Event()
    provider.script = [Say("early-later.", pause=go)]
    http_agent(site, """
        responses = [begin(connect(request(*each))) for each in given]
        for response in responses:
            seen = b""
            while b"early-" not in seen:
                seen += response.read1()
        result()
        result(replies=[finish(response) for response in responses])
    """)
    run = site.start([ask(api, stream=True) for api in APIS])
    assert run.child.stdout.readline() == "{}\n"
    assert [kind for kind, in call_rows(run, "kind")] == ["intent", "stream"] * 3
    go.set()
    assert all(reply["whole"] and "later." in reply["body"] for reply in run.wait().result["replies"])


def test_a_long_stream_has_a_digest_that_covers_its_last_word(site, provider):
    def ending_in(word):
        chunks = [json.dumps({"choices": [{"delta": {"content": text}}]}) for text in ["so " * 20_000] * 300 + [word]]
        return Raw("".join(f"data: {each}\n\n" for each in [*chunks, "[DONE]"]).encode(), 200, EVENT_STREAM)

    provider.script = in_turn(ending_in("yes"), ending_in("yes"), ending_in("nay"))
    http_agent(site, "result(whole=[finish(begin(connect(request(*each))))['whole'] for each in given])")
    run = site.run([ask(CHAT, stream=True)] * 3)
    assert run.result["whole"] == [True] * 3
    first, same, other = [row for row in run.audit("outcome") if row["sink"] == CHAT]
    assert first["bytes"] == other["bytes"] > 16 << 20 and first["digest"] == same["digest"] != other["digest"]


def test_a_pii_tool_loses_the_public_model_and_keeps_the_confidential_one(site):
    site.config["labels"] = {"input": "public", "response_ceiling": "confidential"}
    site.tool("records", "echo", label="pii")
    http_agent(site, """
        before = [exchange(request(*each)) for each in given["before"]]
        call("records")
        result(before=before, after=[exchange(request(*each)) for each in given["after"]])
    """)
    with Provider() as public, Provider() as private:
        for api in APIS:
            add_model(site, public, api, "open-" + api, ceiling="public")
            add_model(site, private, api, "closed-" + api)
        got = site.run({when: [ask(api, text, model=kind + api) for kind in ("open-", "closed-") for api in APIS]
                        for when, text in (("before", "Hello"), ("after", site.canary))}).result
    assert [reply["status"] for reply in got["before"] + got["after"][3:]] == [200] * 9
    for api, reply in zip(APIS, got["after"]):
        check_denied(reply, api, "sink_ceiling")
    assert (len(public.requests), public.saw(site.canary)) == (3, False)
    assert (len(private.requests), private.saw(site.canary)) == (6, True)


def test_a_models_label_rises_before_its_first_chunk(site, provider):
    site.config["labels"] = {"input": "public", "response_ceiling": "pii"}
    site.config["models"][CHAT]["label"] = "pii"
    site.config["models"][MESSAGES]["label"] = "confidential"
    site.tool("publish", "echo", ceiling="public")
    provider.script = by_text({"open": Say(pause=threading.Event(), text="a word"), "secret": Say(site.canary * 2)})
    http_agent(site, """
        stream = begin(connect(request(*given[0])))
        result(published=call("publish"), replies=[exchange(request(*each)) for each in given[1:]])
    """)
    run = site.run([ask(CHAT, "open", stream=True), ask(MESSAGES, "secret", stream=True), ask(MESSAGES, "secret")])
    assert run.result["published"]["reason"] == "sink_ceiling" and site.received() == []
    for reply in run.result["replies"]:
        check_denied(reply, MESSAGES, "response_ceiling")
    assert site.canary not in run.stdout


def test_the_model_name_chooses(site, provider):
    with Provider() as exact, Provider() as longer:
        site.config["models"][CHAT]["allow"] = ["gpt-*"]
        add_model(site, longer, CHAT, "longer", allow=["gpt-4*"])
        add_model(site, exact, CHAT, "exact", allow=["gpt-4o"])
        add_model(site, exact, CHAT, "nothing", allow=[])
        unknown = [site.canary, "GPT-4o", "nothing", MESSAGES, "", None, ["gpt-5"]]
        run, replies = send_all(site, [ask(CHAT, model=name) for name in ["gpt-5", "gpt-4o-mini", "gpt-4o", *unknown]])
    assert [[request.json["model"] for request in each.requests] for each in (provider, longer, exact)] == [
        ["gpt-5"], ["gpt-4o-mini"], ["gpt-4o"]]
    for reply in replies[3:]:
        check_denied(reply, CHAT, "unknown_model")
    assert [row["reason"] for row in run.audit("denial")] == ["unknown_model"] * len(unknown)
    assert site.canary.encode() not in run.leftovers()


def test_cedar_judges_the_request_and_the_response(site, provider):
    site.policy("""
        permit (principal, action, resource);
        @id("too-hot") forbid (principal, action, resource == Resource::"openai-chat")
            when { context has arguments.temperature && context.arguments.temperature > 1 };
        @id("too-long") forbid (principal, action, resource)
            when { context has response_size_bytes && context.response_size_bytes > 3000 };
    """)
    provider.script = by_text({"short": Say("ok"), "long": Say("x" * 4000)})
    run, (cool, hot, long, stream) = send_all(site, [
        ask(CHAT, "short", temperature=1), ask(CHAT, site.canary, temperature=2), ask(CHAT, "long"),
        ask(CHAT, "long", stream=True)])
    assert cool["status"] == 200 and not provider.saw(site.canary)
    check_denied(hot, CHAT, "policy")
    check_denied(long, CHAT, "policy")
    check_cut(stream, CHAT, "policy")
    assert stream["body"].count("x") < 3000
    assert [(row["kind"], row["rule"]) for row in run.audit() if row.get("decision") == "deny"] == [
        ("denial", "too-hot"), ("outcome", "too-long"), ("outcome", "too-long")]


@pytest.mark.parametrize("condition", [
    'context.arguments.messages.contains({role: "user", content: "stop"})',
    '(if true then context.arguments else {}).messages == [{role: "user", content: "stop"}]',
    'context.arguments == {model: "openai-chat", "messages": [{role: "user", content: "stop"}], store: false}',
])
def test_cedar_sees_the_conversation_however_a_rule_reaches_it(site, provider, condition):
    site.policy(f"""permit (principal, action, resource);
        forbid (principal, action, resource == Resource::"openai-chat")
            when {{ context has arguments && {condition} }};""")
    provider.script = by_text({"go": Say("ok")})
    _, (go, stop) = send_all(site, [ask(CHAT, "go", store=False), ask(CHAT, "stop", store=False)])
    assert go["status"] == 200
    check_denied(stop, CHAT, "policy")


def test_the_live_gate_withdraws_and_restores_a_model(site, provider):
    # The agent learns of each revision by asking until the answer changes.
    http_agent(site, """
        for status in (200, 403, 200):
            while (reply := exchange(request(*given)))["status"] != status:
                time.sleep(0.05)
            result(**reply)
    """)
    run = site.start(ask(CHAT))
    for revision, allowed in enumerate((MESSAGES, CHAT), 1):
        reply = json.loads(run.child.stdout.readline())
        assert site.cordon("policy", run.folder, "--revision", str(revision), "--allow", allowed).returncode == 0
    check_denied(reply, CHAT, "revoked")
    assert run.wait().code == 0
    kinds = [row["kind"] for row in run.audit() if row["kind"] == "revision" or row.get("sink") == CHAT]
    start = kinds.index("revision")
    assert "intent" not in kinds[start:kinds.index("revision", start + 1)]
    assert kinds.count("intent") == len(provider.requests)


def test_the_token_budget_is_shared_by_all_models(site, provider):
    site.config["limits"]["tokens"] = 100
    provider.script = [Say("ok", usage=(40, 10))]
    _, replies = send_all(site, [ask(CHAT, stream=True), ask(MESSAGES), ask(RESPONSES), ask(MESSAGES, stream=True)])
    assert [reply["status"] for reply in replies[:2]] == [200, 200] and len(provider.requests) == 2
    check_denied(replies[2], RESPONSES, "token_budget")
    check_denied(replies[3], MESSAGES, "token_budget")


@pytest.mark.parametrize("step", [Say("ok", usage=None), Say("ok", pause=threading.Event())], ids=["silent", "left"])
def test_without_a_count_tokens_are_estimated(site, provider, step):
    site.config["limits"]["tokens"] = 100
    provider.script = [step]
    http_agent(site, """
        with connect(request(*given)) as link:
            link.recv(1)
        while (reply := exchange(request(*given)))["status"] == 200:
            pass
        result(**reply)
    """)
    run = site.run(ask(CHAT, "word" * 200, stream=True))
    check_denied(run.result, CHAT, "token_budget")
    first = run.audit("outcome")[0]
    assert (first["tokens_in"], first["detail"]) == (len(provider.requests[0].body) // 4, "tokens estimated")


def test_model_calls_count_against_the_call_limit(site, provider):
    site.config["limits"]["calls"] = 3
    http_agent(site, "while True: exchange(request(*given))")
    run = site.run(ask(CHAT))
    assert (run.code, run.ending, len(provider.requests)) == (4, "call_limit", 3)


@pytest.mark.parametrize("limit", ["model_idle", "model_total"])
def test_a_silent_model_meets_each_time_limit(site, provider, limit):
    site.config["limits"][limit] = "2s"
    never = threading.Event()
    provider.script = by_text({"mute": Say(delay=never), "stalls": Say("some words", pause=never)})
    http_agent(site, "result(replies=[answer(link) for link in [connect(request(*each)) for each in given]])")
    run = site.run([ask(api, text, stream=True) for text in ("mute", "stalls") for api in APIS])
    for api, mute, stalled in zip(APIS, run.result["replies"], run.result["replies"][3:]):
        check_denied(mute, api, "upstream_timeout", 504)
        check_cut(stalled, api, "upstream_timeout")
    assert [row.get("reason") for row in run.audit("outcome")] == ["upstream_timeout"] * 6 + [None]


def test_a_slow_model_is_not_held_to_the_limits_of_others(site, provider):
    site.config["limits"].update(call_timeout="1s", model_idle="3s")
    provider.script = by_text({"thinks": Say("ok", delay=4), "steady": Say("ok", drip=1)})
    http_agent(site, "result(replies=[answer(link) for link in [connect(request(*each)) for each in given]])")
    replies = site.run([ask(CHAT, "thinks"), ask(MESSAGES, "steady", stream=True)]).result["replies"]
    assert [(reply["status"], reply["whole"]) for reply in replies] == [(200, True)] * 2


def test_a_cut_or_failed_reply_never_looks_complete_and_the_next_works(site, provider):
    site.config["limits"]["frame"] = "64KiB"
    with Provider() as elsewhere:
        provider.script = by_text({
            "abrupt": Say("some words", cut="abrupt"), "clean": Say("some words", cut="clean"),
            "error": Fail(message="Overloaded", code="overloaded_error", in_stream=True), "big": Say("x" * 200_000),
            "moved": Raw(b"", 307, (("Location", elsewhere.url + "/responses"),)), "page": Raw(b"<html>"),
            "busy": Fail(429, "Rate limit", "rate_limit_error"), "fine": Say("ok")})
        streamed, whole = ["abrupt", "clean", "error"], ["abrupt", "clean", "moved", "page", "big", "busy", "fine"]
        for api in APIS:
            run, replies = send_all(site, [ask(api, text, stream=True) for text in streamed]
                                    + [ask(api, text) for text in whole])
            for reply in replies[:2]:
                check_cut(reply, api, "upstream_error")
            check_cut(replies[2], api, "Overloaded", whole=True)
            for reply in replies[3:7]:
                check_denied(reply, api, "upstream_error", 502)
            check_denied(replies[7], api, "response_too_large")
            assert (replies[8]["status"], body(replies[8])["error"]["type"]) == (429, "rate_limit_error")
            assert replies[9]["status"] == 200
            assert [row["decision"] for row in run.audit("outcome")] == ["error"] * 9 + ["allow"] * 2
    assert elsewhere.requests == [] and len(provider.requests) == 30


def memory_holds(process, text):
    with open(f"/proc/{process.pid}/mem", "rb", buffering=0) as memory:
        for line in process.read("maps").splitlines():
            start, end = (int(edge, 16) for edge in line.split()[0].split("-"))
            # A sanitizer's shadow is terabytes long.
            if line.split()[1].startswith("rw") and end - start < 1 << 28:
                memory.seek(start)
                if text.encode() in memory.read(end - start):
                    return True
    return False


def test_the_key_stays_in_the_couriers_even_when_the_provider_echoes_it(site, provider):
    key = key_of(site)
    site.env["MODEL_KEY"] = key
    add_model(site, provider, MESSAGES, key_env="MODEL_KEY")
    escaped = "".join(f"\\u{ord(letter):04x}" for letter in key)
    steps = {
        "401": Fail(), "500": Fail(500, "{key}", key), "event": Fail(in_stream=True), "text": Say(f"{key} {key}"),
        "plain": Raw(key.encode(), 400), "header": Raw(b"{}", 200, (("X-Key", key),)),
        "escaped": Raw(f'{{"note": "{escaped}"}}'.encode()),
        "escaped event": Raw(f'data: {{"note": "{escaped}"}}\n\n'.encode(), 200, EVENT_STREAM),
        "comment": Raw(f": {key}\nid: {key}\nevent: {key}\ndata: {{}}\n\n".encode(), 200, EVENT_STREAM)}
    provider.script = by_text(steps)
    http_agent(site, """
        result(replies=[exchange(request(*each)) for each in given], env=dict(os.environ))
        stall()
    """)
    requests = [ask(api, text, stream=stream) for api in APIS for text in steps for stream in (False, True)]
    run = site.start(requests)
    told = run.child.stdout.readline()
    run.four()
    holders = {each.read("comm") for each in run.known if memory_holds(each, key)}
    assert holders == {"cordon-courier\n", "cordon-keeper\n"}
    site.cordon("stop", run.folder)

    assert [request.key for request in provider.requests] == [key] * len(requests)
    assert key not in told and escaped[:12].replace("\\", "\\\\") not in told
    assert key.encode() not in run.wait().leftovers()
    refused = json.loads(told)["replies"][0]
    assert (refused["status"], body(refused)["error"]["code"]) == (401, "invalid_api_key")


def test_an_agent_that_hangs_up_ends_the_providers_work(site, provider):
    provider.script = [Say("some words", drip=1)]
    http_agent(site, """
        with connect(request(*given)) as link:
            link.recv(1)
        stall()
    """)
    run = site.start(ask(RESPONSES, stream=True))
    wait_until(lambda: provider.requests and provider.requests[0].abandoned)
    assert call_rows(run, "kind", "reason")[-1] == ("outcome", "cancelled")
