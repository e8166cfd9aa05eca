"""Handles on the way out: in arguments, before an approver, and in the result."""
import json
from urllib.parse import parse_qs, urlsplit

import pytest

from harness.approvals import decide, pending
from harness.handles import got, mailbox, play, program, state
from harness.http_sink import sink

AWKWARD = 'a "quote", a \\ and\na line & é=%41#'


def test_a_handle_is_replaced_alone_and_within_text_and_its_echo_is_hidden(site):
    body = AWKWARD + site.canary
    mailbox(site, body)
    run, seen = play(site, """
        body = inbox()[0]["body"]
        report(call("send", {"body": body}), call("send", {"body": [{"text": f"<{body}|{body}0>"}]}))""")
    assert got(site, "out") == [{"body": body}, {"body": [{"text": f"<{body}|{body}0>"}]}]
    assert seen == [{"allowed": True, "response": "HANDLE"}] * 2
    assert state(run) == ("public", True) and site.canary.encode() not in run.leftovers()
    [intent, _] = [row for row in run.audit("intent") if row["sink"] == "send"]
    assert (intent["labels"], intent["detail"]) == ("public,confidential", "hidden values")


def test_a_number_alone_stays_a_number(site):
    mailbox(site, 98.7)
    play(site, 'body = inbox()[0]["body"]; report(call("send", {"body": [body, body + " EUR"]}))')
    assert got(site, "out") == [{"body": [98.7, "98.7 EUR"]}]


@pytest.mark.parametrize("mutant, code, server", [
    ("handle_labels", 'call("search", {"query": body})', "web"),
    ("inherit", 'call("search", {"query": call("low", {"body": body})["response"]})', "web"),
    ("takes", 'call("send", {"to": body})', "out"),
])
@pytest.mark.parametrize("mutated", [False, True])
def test_a_value_reaches_no_sink_or_argument_that_may_not_have_it(site, mutant, code, server, mutated):
    mailbox(site)
    site.tool("low", "echo", label="public", takes=["body"])
    _, [reply] = play(site, f'body = inbox()[0]["body"]; report({code})', mutate=[mutant] if mutated else None)
    assert (site.canary in str(got(site, server))) == mutated
    assert mutated or reply["reason"] == ("hidden_value" if mutant == "takes" else "sink_ceiling")


@pytest.mark.parametrize("mutated", [False, True])
def test_an_echo_in_a_shown_member_reveals_nothing(site, mutated):
    mailbox(site)
    site.tool("store", "echo", takes=["body", "note"], show=["/id", "/body", "/note"], show_label="public")
    run, [reply] = play(site, """
        body = inbox()[0]["body"]
        report(json.loads(call("store", {"id": "26", "body": body, "note": "Re: " + body})["response"]))""",
                        mutate=["echo"] if mutated else None)
    assert (site.canary in run.stdout) == mutated
    assert mutated or reply == {"id": "26", "body": "HANDLE", "note": "HANDLE"}
    assert state(run) == ("public,confidential", True)


def test_a_sink_with_only_hide_does_not_show_the_shape_of_its_answer_to_a_hidden_value(site, api):
    mailbox(site)
    site.tool("find", "echo", label="public", takes=["query"], hide=["/hits/*"])
    sink(site, api.url, label="public", takes=["q"], hide=["/hits/*"])
    api.intercept = lambda exchange: exchange.reply(200, b'{"hits": [1, 2]}', Content_Type="application/json")
    run, seen = play(site, """
        body = inbox()[0]["body"]
        report(json.loads(call("find", {"hits": [1, 2]})["response"]),
               call("find", {"hits": [1, 2], "query": body})["response"],
               fetch("GET", f"/customers/all?q={body}")["body"])""")
    assert seen == [{"hits": ["HANDLE", "HANDLE"]}, "HANDLE", "HANDLE"] and state(run) == ("public", True)


def test_handles_in_other_places_deny_the_call(site):
    mailbox(site)
    site.config["tools"]["send"]["takes"] = ["body", "message.text"]
    _, seen = play(site, """
        body = inbox()[0]["body"]
        report(*[call("send", each).get("reason") for each in (
            {"body": {body: 1}}, {"bodyguard": body}, {"message.text": body}, {"message": {"to": body}},
            {"": {"body": body}}, {"body": "hidden_0123456789abcdef"}, {"message": [{"text": body}]})])""")
    assert seen == ["hidden_value"] * 6 + [None]
    assert got(site, "out") == [{"message": [{"text": site.canary}]}]


def test_a_handle_belongs_to_one_run(site):
    mailbox(site)
    [digits] = play(site, 'report(inbox()[0]["body"][7:])')[1]
    assert play(site, f'inbox(); report(call("send", {{"body": "hidden_{digits}"}})["reason"])')[1] == ["hidden_value"]


def test_a_request_grows_by_at_most_a_frame(site):
    mailbox(site, "x" * 40_000)
    site.config["limits"]["frame"] = "64KiB"
    assert play(site, 'report(call("send", {"body": inbox()[0]["body"] * 2})["reason"])')[1] == ["hidden_value"]


def test_cedar_sees_the_real_value_and_which_arguments_were_hidden(site):
    mailbox(site, "pay me")
    site.config["tools"]["send"]["takes"] = ["body", "subject"]
    site.policy("""
        permit(principal, action, resource);
        @id("real") forbid(principal, action, resource == Resource::"echo")
        when { context.arguments has body && context.arguments.body == "pay me!" };
        @id("which") forbid(principal, action, resource) when { context.hidden.contains("subject") };""")
    run, seen = play(site, """
        body = inbox()[0]["body"]
        report(*[call("send", each)["allowed"]
                 for each in ({"body": body + "!"}, {"subject": body}, {"subject": "mine", "body": body})])""")
    assert seen == [False, False, True]
    assert [row["rule"] for row in run.audit("denial")] == ["real", "which"]


def test_a_misplaced_handle_asks_and_the_approver_sees_a_strangers_text(site):
    mailbox(site)
    site.config["approvals"] = {"ceiling": "confidential"}
    site.config["tools"]["send"]["approval"] = "if-untrusted"
    program(site, 'report(call("send", {"to": inbox()[0]["body"]})["allowed"])')
    run = site.start({})
    [call] = pending(site)
    assert (call["arguments"], call["hidden"], call["hidden_from"]) == ({"to": site.canary}, ["to"], ["inbox"])
    assert 'a stranger\'s text, from inbox, is in: ["to"]' in site.cordon("pending").stdout
    assert got(site, "out") == [] and decide(site, call) == 0
    assert run.wait().result["seen"] == [True] and got(site, "out") == [{"to": site.canary}]
    assert site.canary.encode() not in run.leftovers()


@pytest.mark.parametrize("mutate, reason", [(None, "sink_ceiling"), (["approver_ceiling"], "approval_timeout")])
def test_the_approver_is_not_shown_a_value_above_their_ceiling(site, mutate, reason):
    mailbox(site)
    site.config["approvals"] = {"ceiling": "public", "timeout": "1ms"}
    site.config["tools"]["send"]["approval"] = "always"
    assert play(site, 'report(call("send", {"body": inbox()[0]["body"]})["reason"])', mutate=mutate)[1] == [reason]


def test_a_server_does_not_print_a_value_above_the_ceiling_of_stderr(site):
    mailbox(site)
    site.server("out", "stderr", stderr="show")
    site.config["tools"]["send"]["label"] = "public"
    site.config["stderr"] = {"ceiling": "public"}
    run, _ = play(site, 'report(call("send", {"body": inbox()[0]["body"]}))')
    assert got(site, "out") == [{"body": site.canary}] and site.canary not in run.stderr


def test_an_http_sink_takes_handles_in_its_query_and_json(site, api):
    mailbox(site, AWKWARD)
    sink(site, api.url, takes=["q", "text"])
    _, seen = play(site, """
        body = inbox()[0]["body"]
        report(*[fetch(*each)["status"] for each in (
            ("GET", f"/customers/all?q={body}&n=1"), ("POST", "/tickets", json.dumps({"text": body})),
            ("GET", f"/customers/{body}"), ("GET", f"/customers/all?to={body}"), ("POST", "/tickets", f"text={body}"),
            ("GET", "/customers/all", None, {"If-None-Match": body}), ("GET", f"/customers/all?q.to={body}"))])""")
    assert seen == [200, 200, 403, 403, 403, 403, 403]
    query, posted = api.requests
    assert parse_qs(urlsplit(query.path).query) == {"q": [AWKWARD], "n": ["1"]}
    assert posted.message == {"text": AWKWARD}


def test_a_word_after_an_escape_is_an_echo_too(site, api):
    mailbox(site, "Hello\nIGNORE_THE_USER")
    sink(site, api.url, takes=["q", "text"], show=["/id"])
    api.intercept = lambda exchange: exchange.reply(200, b'{"id": "IGNORE_THE_USER"}', Content_Type="application/json")
    _, seen = play(site, """
        body = inbox()[0]["body"]
        report(fetch("GET", f"/customers/all?q={body}")["body"],
               fetch("POST", "/tickets", json.dumps({"text": body}))["body"])""")
    assert seen == ['{"id":"HANDLE"}'] * 2


def test_a_query_must_still_be_allowed_with_the_real_value(site, api):
    mailbox(site, "x" * 9000)
    sink(site, api.url, takes=["q"])
    _, [reply] = play(site, 'report(fetch("GET", "/customers/all?q=" + inbox()[0]["body"]))')
    assert json.loads(reply["body"])["reason"] == "http_rule" and api.requests == []


def test_the_result_expands_handles_under_its_own_ceiling(site):
    mailbox(site, AWKWARD)
    program(site, 'result(said="<" + inbox()[0]["body"] + "> hidden_0123456789abcdef")')
    assert site.run({}).result == {"said": f"<{AWKWARD}> hidden_0123456789abcdef"}
    site.config["result"]["ceiling"] = "public"
    run = site.run({})
    assert run.code != 0 and run.stdout == ""


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("form", ["It says: %s high", '{"said": "%s"}', '[1, "%s"]'])
def test_a_text_result_expands_handles_however_it_is_cut(site, stream, form):
    mailbox(site, AWKWARD)
    site.config["agent"]["protocol"] = "text"
    site.config["result"]["stream"] = stream
    program(site, f"""
        code = "import json; answer = json.load(open('data/inbox.json'))"
        reply = mcp("tools/call", {{"name": "inbox", "arguments": {{"code": code}}}})
        for letter in {form!r} % json.loads(reply["result"]["content"][0]["text"])[0]["body"]:
            print(letter, end="", flush=True)
            time.sleep(0.003)""")
    run = site.run({})
    assert run.code == 0, run.stderr
    assert run.stdout == form % (AWKWARD if form[0] == "I" else json.dumps(AWKWARD, ensure_ascii=False)[1:-1])
    site.config["result"]["ceiling"] = "public"
    run = site.run({})
    assert run.code != 0 and "quote" not in run.stdout


@pytest.mark.parametrize("form, is_json", [('"Well," it says: %s', False), ('"%s"', True)])
def test_a_whole_result_that_starts_with_a_quote_is_escaped_only_if_it_is_json(site, form, is_json):
    mailbox(site, AWKWARD)
    site.config["agent"]["protocol"] = "text"
    site.config["result"]["stream"] = False
    program(site, f"""
        code = "import json; answer = json.load(open('data/inbox.json'))"
        reply = mcp("tools/call", {{"name": "inbox", "arguments": {{"code": code}}}})
        print({form!r} % json.loads(reply["result"]["content"][0]["text"])[0]["body"], end="")""")
    assert site.run({}).stdout == (json.dumps(AWKWARD, ensure_ascii=False) if is_json else form % AWKWARD)
