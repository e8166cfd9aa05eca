"""When a run turns untrusted, and what Cedar knows of the run."""
import json

import pytest

from harness.approvals import guarded, pending, sent
from harness.loopback import add_model, ask, http_agent
from harness.provider import CHAT, MESSAGES, Provider, Say
from harness.site import ROOT, Run

PERMIT = "permit(principal, action, resource);\n"
PROBE = PERMIT + 'forbid(principal, action, resource == Resource::"echo") when { context.untrusted };'


def reasons(replies):
    return [reply.get("reason") for reply in replies]


def sources(run):
    return [(row["sink"], row["detail"]) for row in run.audit("untrusted")]


def checks(site, *options):
    done = site.cordon("check", site.save(), "--json", *options)
    return [(check["status"], check["name"], check["detail"]) for check in json.loads(done.stdout)["checks"]]


@pytest.fixture
def trusting(site):
    """`echo` is denied from the moment that the run is untrusted."""
    site.config["labels"]["input_trusted"] = True
    site.tool("echo", trusted=True)
    site.policy(PROBE)
    return site


def test_the_input_is_untrusted_unless_it_is_declared_trusted(trusting):
    assert reasons(trusting.replies(("echo", {}), ("echo", {}))) == [None, None]
    assert sources(trusting.runs[-1]) == []
    del trusting.config["labels"]["input_trusted"]
    assert reasons(trusting.replies(("echo", {}))) == ["policy"]
    kinds = [row["kind"] for row in trusting.runs[-1].audit()]
    assert sources(trusting.runs[-1]) == [("input", "from the start")]
    assert kinds.index("untrusted") < kinds.index("admit")


@pytest.mark.parametrize("tool, arguments", [("give", {"result": {"content": []}}), ("fail", {})])
def test_a_response_or_an_error_ends_trust_for_good(trusting, tool, arguments):
    trusting.tool("ticket", tool)
    calls = [("echo", {}), ("ticket", arguments), ("echo", {}), ("echo", {})]
    replies = reasons(trusting.replies(*calls))
    assert replies[0] is None and replies[2:] == ["policy", "policy"]
    rows = [(row["kind"], row.get("sink")) for row in trusting.runs[-1].audit()]
    assert rows.index(("untrusted", "ticket")) + 1 == rows.index(("outcome", "ticket"))
    assert reasons(trusting.replies(*calls, mutate=["trust"]))[2:] == [None, None]


def test_an_unpinned_definition_ends_trust_when_the_agent_reads_it(trusting):
    trusting.tool("ticket", "give")
    trusting.agent("before = call('echo'); mcp('tools/list'); result(replies=[before, call('echo')])")
    run = trusting.run()
    assert reasons(run.result["replies"]) == [None, "policy"]
    assert sources(run) == [("ticket", "its unpinned definition")]
    assert trusting.cordon("pin", trusting.save()).returncode == 0
    assert reasons(trusting.run(config="cordon.toml").result["replies"]) == [None, None]


@pytest.mark.parametrize("features, after", [([], None), (["web_search"], "policy")])
def test_a_model_ends_trust_only_if_it_can_read_the_outside(trusting, features, after):
    with Provider([Say("Hello")]) as provider:
        add_model(trusting, provider, CHAT, features=features)
        trusting.agent("post(*json.loads(first_line)); result(reply=call('echo'))")
        assert trusting.run(ask(CHAT, stream=True)).result["reply"].get("reason") == after


def test_if_untrusted_asks_only_once_trust_is_lost(site):
    site.config["labels"]["input_trusted"] = True
    guarded(site, approval="if-untrusted", trusted=True)
    site.tool("ticket", "give")
    site.agent("call('refund', {'n': 1}); call('ticket', {'result': {}}); call('refund', {'n': 2})")
    site.start()
    assert [(call["arguments"], call["reason"]) for call in pending(site)] == [
        ({"n": 2}, "the run is untrusted, by ticket")]
    assert sent(site) == [{"n": 1}]


def test_check_says_what_ends_trust_and_where_nobody_is_asked(site):
    guarded(site, approval="if-untrusted", trusted=True)
    site.tool("mail", "give")
    site.tool("post", "big")
    site.policy(PERMIT + '@approval forbid(principal, action, resource == Resource::"big") when { context.untrusted };')
    found = {name: (status, detail) for status, name, detail in checks(site) if name.startswith("trust")}
    assert "its input, from the start; a response of mail" in found["trust"][1]
    assert found["trust in mail"][0] == "warn" and "confidential data with nobody asked" in found["trust in mail"][1]
    assert found["trust in post"][0] == "ok" and set(found) == {"trust", "trust in mail", "trust in post"}


@pytest.mark.parametrize("cap", [" > 60", '.greaterThan(decimal("59.97"))', ' > decimal("59.97")'])
def test_a_total_is_exact_and_a_bad_amount_denies(site, cap):
    site.tool("echo", sum=["amount"])
    site.policy(PERMIT + f'forbid(principal, action, resource == Resource::"echo") '
                         f'when {{ context.totals.amount{cap} }};')
    bad = [{}, {"amount": -1}, {"amount": "1"}, {"amount": None}, {"amount": 1, "Amount": 999}, {"amount": 1e300}]
    calls = [("echo", each) for each in bad + [{"amount": 19.99}] * 4]
    assert reasons(site.replies(*calls)) == ["policy"] * 6 + [None] * 3 + ["policy"]
    assert sent(site) == [{"amount": 19.99}] * 3
    assert reasons(site.replies(*calls, mutate=["totals"]))[-1] is None
    assert reasons(site.replies(calls[-1], *calls[:4], mutate=["bad_amount"])) == [None] * 5


def test_totals_and_calls_count_what_is_in_flight(site):
    site.tool("wait", sum=["amount"])
    site.policy(PERMIT + """
        @id("cap") forbid(principal, action, resource == Resource::"wait") when { context.totals.amount > 100 };
        @id("two") forbid(principal, action, resource == Resource::"wait") when { context.calls >= 2 };""")
    http_agent(site, """
        import select
        for amounts in ((60, 60), (1, 1)):
            links = [connect(tool_call("wait", {"file": "never", "amount": amount})) for amount in amounts]
            select.select(links, [], [])
            given.append(links)
        result()
    """)
    assert [row["rule"] for row in site.run([]).audit("denial")] == ["cap", "two"]


def test_a_parameter_reaches_cedar_and_only_its_digest_the_audit(site):
    site.tool("echo")
    site.policy(PERMIT + """forbid(principal, action, resource == Resource::"echo")
                            unless { context.arguments.to == context.params.customer
                                     && context.labels.contains("confidential") };""")
    site.config["policy"]["params"] = ["customer"]
    site.agent("result(replies=[call('echo', {'to': to}) for to in json.loads(first_line)])")
    value = site.canary + "=é"
    site.write("input", json.dumps([value, "other"]))
    command = ["run", site.save(), "--input", "input"]
    done = site.cordon(*command, "--set", "customer=" + value)
    assert reasons(json.loads(done.stdout)["replies"]) == [None, "policy"]
    [folder] = site.run_folders()
    assert not any(site.canary.encode() in file.read_bytes() for file in folder.rglob("*") if file.is_file())
    rows = map(json.loads, site.cordon("audit", "show", folder, "--json").stdout.splitlines())
    assert [(row["detail"], len(row["digest"])) for row in rows if row["kind"] == "parameter"] == [("customer", 32)]
    for settings, advice in (([], "add --set customer=VALUE"), (["--set", "custmer=1"], 'did you mean "customer"'),
                             (["--set", "customer="], "give a value"), (["--set", "customer"], "NAME=VALUE")):
        done = site.cordon(*command, *settings)
        assert done.returncode == 2 and advice in done.stderr


def test_without_the_control_a_parameter_s_value_is_in_the_audit(site):
    site.policy(PERMIT)
    site.config["policy"]["params"] = ["customer"]
    site.agent("result()")
    command = ["run", site.save(), "--input", site.write("input", "{}"), "--set", "customer=" + site.canary]
    assert site.canary.encode() in Run(site, command, mutate=["parameter_digest"]).wait().leftovers()


@pytest.mark.parametrize("mutate, reason", [(None, "policy"), (["top_labels"], None)], ids=["product", "mutant"])
def test_a_rule_is_judged_for_every_label_of_the_top_rank(site, mutate, reason):
    both = ["hipaa_phi", "mnpi"]
    site.config["labels"].update(input="hipaa_phi", response_ceiling=both)
    site.config["result"]["ceiling"] = both
    site.tool("deals", "give", ceiling=both, label="mnpi")
    site.tool("echo", ceiling=both, label="public")
    site.policy(PERMIT + """forbid(principal, action, resource == Resource::"echo")
                            when { context.session_max_sensitivity == "mnpi" };""")
    calls = [("echo", {}), ("deals", {"result": {}}), ("echo", {})]
    assert reasons(site.replies(*calls, mutate=mutate)) == [None, None, reason]


def test_the_beta_header_is_digested_and_shown_to_cedar(site):
    site.policy(PERMIT + """forbid(principal, action, resource)
        when { context has headers && context.headers has "anthropic-beta"
               && context.headers["anthropic-beta"] like "*-2025-09-09" };""")
    with Provider([Say("Hello")]) as provider:
        add_model(site, provider, MESSAGES)
        site.agent("""
            result(statuses=[post(*json.loads(first_line), {"anthropic-beta": "effort-2025-" + date})[0]
                             for date in ("01-01", "02-02", "09-09")])
        """)
        run = site.run(ask(MESSAGES))
    assert run.result["statuses"] == [200, 200, 403] and len(provider.requests) == 2
    assert len({row["digest"] for row in run.audit("intent") if row["sink"] == MESSAGES}) == 2


def test_check_and_run_tell_of_names_that_nothing_has(site):
    site.write("desk.py", (ROOT / "config/desk/desk.py").read_bytes())
    site.server(command=["/usr/bin/python3", "desk.py"], measure="desk.py")
    site.tool("refund")
    site.policy(PERMIT + """
        @id("a") forbid(principal, action, resource) when { context has argumnets && context.egress };
        @id("b") forbid(principal, action, resource == Resource::"refund")
        when { context has arguments.amuont && context.arguments.amount > 1 };
        @id("c") @approval forbid(principal, action, resource) when { context.params has who };""")
    assert site.cordon("pin", site.save()).returncode == 0
    checked, ran = site.cordon("check", "cordon.toml", "--strict"), site.run(config="cordon.toml")
    assert (checked.returncode, ran.code) == (2, 2)
    for text in (checked.stdout, ran.stderr):
        assert 'rule a reads "argumnets", which the context does not have; did you mean "arguments"?' in text
        assert '"amuont", which the pinned schema of its tools does not have; did you mean "amount"?' in text
        assert 'rule c reads "who"' in text and "rule c has @approval" in text and text.count(" reads ") == 3


def test_try_names_the_deciding_rule_and_fails_on_a_wrong_expectation(site):
    desk = ROOT / "config/desk"
    for name in ("cordon.toml", "policy.cedar", "desk.py", "agent/main.py"):
        site.write(name, (desk / name).read_bytes())
    examples = (desk / "calls.jsonl").read_text()

    def attempt(text, *options):
        site.write("calls.jsonl", text)
        return site.cordon("try", "cordon.toml", "calls.jsonl", "--set", "customer=c-17", "--set", "email=a", *options)

    done = attempt("\ufeff" + examples.replace("\n", "\r\n\r\n"), "--json")
    assert (done.returncode, done.stderr) == (0, "")
    assert [(each["decision"], each["rule"]) for each in json.loads(done.stdout)] == [
        ("allow", "the-rest"), ("deny", "only-this-customer"), ("ask", "the-rest"), ("ask", "the-rest"),
        ("deny", "refunds-of-25-in-all"), *[("deny", "mail-only-to-this-customer")] * 2]
    done = attempt(examples.replace("5.02", "5.01"))
    assert done.returncode == 1 and done.stdout.count("FAILED: expected deny refunds-of-25-in-all") == 1
    done = attempt(examples.replace('"mail"', '"mial"'))
    assert done.returncode == 2 and 'calls.jsonl:7: unknown sink "mial"; did you mean "mail"?' in done.stderr
    done = attempt('{"sink": "web", "arguments": {"method": "DELETE", "path": "/a"}}', "--json")
    assert json.loads(done.stdout)[0]["reason"] == "http_rule"
    site.write("policy.cedar", 'permit(principal, action, resource) when { context.arguments.id == 1 };')
    done = attempt('{"sink": "ticket", "arguments": {"id": 1}, "expect": "deny"}')
    assert done.returncode == 1 and "withheld" in done.stdout
    assert "ticket can be called, but no permit covers its responses" in done.stderr
    assert site.run_folders() == []
