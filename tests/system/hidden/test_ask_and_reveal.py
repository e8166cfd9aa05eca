"""The guard's own two tools."""
import pytest

from harness.handles import got, mailbox, play, state
from harness.provider import Fail, Raw, Say, in_turn

ASK = 'def ask(**more): return call("ask", {"question": "What?", "handles": [inbox()[0]["body"]], **more})\n'


def with_model(site, provider, bits=0, **keys):
    mailbox(site)
    site.config["models"] = {"main": {"api": "openai-chat", "url": provider.url, "allow": ["m"],
                                      "ceiling": "confidential", **keys}}
    site.config["hidden"] = {"model": "main", "bits": bits}


@pytest.mark.parametrize("api", ["openai-chat", "openai-responses", "anthropic-messages", "gemini", "vertex-messages",
                                 "vertex-gemini"])
def test_ask_gives_a_handle_with_the_labels_of_what_it_read(site, provider, api):
    provider.script = [Say("A summary")]
    with_model(site, provider, api=api)
    if api.startswith("vertex"):
        site.config["models"]["main"]["url"] += "/projects/p/locations/l"
    run, seen = play(site, ASK + """
answer = ask()["response"]
call("send", {"body": answer})
report(answer, call("search", {"query": answer})["reason"])""")
    assert seen == ["HANDLE", "sink_ceiling"] and got(site, "out") == [{"body": "A summary"}]
    [request] = provider.requests
    assert provider.saw(site.canary) and provider.saw("What?") and request.tools == []
    assert state(run) == ("public", True) and site.canary.encode() not in run.leftovers()
    assert "removed from model requests" not in run.stderr


def test_the_model_has_its_own_ceiling_and_token_budget(site, provider):
    with_model(site, provider, ceiling="public")
    assert play(site, ASK + 'report(ask()["reason"])')[1] == ["sink_ceiling"] and provider.requests == []
    with_model(site, provider)
    site.config["limits"]["tokens"] = 1
    assert play(site, ASK + 'report(ask()["allowed"], ask()["reason"])')[1] == [True, "token_budget"]


def test_the_agents_own_model_gets_a_handle_as_it_is(site, provider):
    with_model(site, provider)
    play(site, """report(post("/v1/chat/completions",
                              {"model": "m", "messages": [{"role": "user", "content": inbox()[0]["body"]}]}))""")
    assert provider.saw("hidden_") and not provider.saw(site.canary)


@pytest.mark.parametrize("mutate, last", [(None, "bit_budget"), (["bits"], "yes")])
def test_choices_are_paid_for_in_bits(site, provider, mutate, last):
    provider.script = in_turn(Say("c"), Say(' "Yes."\n'), Say("yes"))
    with_model(site, provider, bits=3)
    run, seen = play(site, ASK + """
replies = [ask(choices=each) for each in (["a", "b", "c"], ["yes", "no"], ["yes", "no"])]
report(*[each.get("reason") or each["response"] for each in replies])""", mutate=mutate)
    assert seen == ["c", "yes", last] and state(run) == ("public", True)
    assert [row["detail"] for row in run.audit("outcome") if row["sink"] == "ask"][:2] == ["bits:2", "bits:1"]


def test_there_are_no_bits_by_default_and_bad_questions_cost_nothing(site, provider):
    with_model(site, provider)
    del site.config["hidden"]["bits"]
    _, seen = play(site, ASK + """
report(*[each["reason"] for each in (ask(choices=["a", "b"]), ask(choices=["a"]), ask(choices="a"), ask(question=""),
                                     ask(choices=[inbox()[0]["body"], "b"]))])""")
    assert seen == ["bit_budget"] + ["hidden_value"] * 4 and provider.requests == []


@pytest.mark.parametrize("mutated", [False, True])
def test_an_answer_that_is_no_choice_is_not_shown(site, provider, mutated):
    provider.script = [Say("yes, and " + site.canary)]
    with_model(site, provider, bits=1)
    run, [reply] = play(site, ASK + 'report(ask(choices=["yes", "no"]))', mutate=["choices"] if mutated else None)
    assert (site.canary in run.stdout) == mutated and (mutated or reply["reason"] == "no_choice")


def test_only_a_providers_error_fails_and_in_fixed_words(site, provider):
    reply = '{"choices": [{"message": {"content": "%s"}, "finish_reason": "%s"}]}'
    provider.script = in_turn(Fail(400, site.canary), Raw((reply % ("Half", "length")).encode()),
                              Raw((reply % ("", "stop")).encode()))
    with_model(site, provider)
    _, seen = play(site, ASK + """
error, cut, empty = ask(), ask()["response"], ask()["response"]
call("send", {"body": cut + "|" + empty})
report(error, cut, empty)""")
    assert seen == [{"allowed": False, "response": None, "reason": "upstream_error"}, "HANDLE", "HANDLE"]
    assert got(site, "out") == [{"body": "[The model gave no whole answer.]|"}]


def test_the_model_may_have_no_tool_of_the_providers(site, provider):
    with_model(site, provider, fixed={"temperature": 0, "web_search_options": {}})
    run = site.run()
    assert run.code == 2 and "has web_search_options in its `fixed`" in run.stderr


@pytest.mark.parametrize("mutated", [False, True])
def test_reveal_shows_the_text_and_costs_its_label_and_the_runs_trust(site, mutated):
    mailbox(site)
    run, seen = play(site, """
        report(call("reveal", {"handle": inbox()[0]["body"]})["response"], call("search")["allowed"])""",
                     mutate=["reveal"] if mutated else None)
    assert seen == [site.canary, mutated]
    assert mutated or (state(run), run.audit("untrusted")[0]["sink"]) == (("public,confidential", False), "inbox")


def test_a_trusted_sinks_value_costs_only_its_label(site):
    mailbox(site, trusted=True)
    run, _ = play(site, 'report(call("reveal", {"handle": inbox()[0]["body"]}))')
    assert state(run) == ("public,confidential", True)


def test_what_the_agent_may_not_be_shown_can_be_passed_on_but_not_revealed(site):
    mailbox(site, label="confidential")
    site.config["labels"]["response_ceiling"] = "public"
    site.config["tools"]["send"]["label"] = "public"
    run, seen = play(site, """
        body = inbox()[0]["body"]
        report(call("reveal", {"handle": body})["reason"], call("send", {"body": body})["allowed"])""")
    assert seen == ["sink_ceiling", True] and state(run) == ("public", True)
