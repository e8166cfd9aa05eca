"""`try --from` and `suggest`. The oracle for a replay is the same agent, run under the new configuration."""
import collections
import copy
import json
import random
import sqlite3

import pytest

from harness.approvals import decide, guarded, pending
from harness.http_sink import CLIENT, sink
from harness.organisation import ALICE
from harness.site import wait_until
from harness.stored import transcribe

PERMIT = "permit(principal, action, resource);\n"


def replay(site, *options, runs=("last",)):
    done = site.cordon("try", site.save(), "--json", *options, "--from", *runs)
    assert done.returncode in (0, 1) and site.canary not in done.stdout + done.stderr, done.stderr
    found = json.loads(done.stdout)
    assert done.returncode == bool(found["differences"])
    return [(each["call"], each["was"], each["now"]) for each in found["differences"]], found["unknown"]


def suggest(site, *options):
    done = site.cordon("suggest", site.save(), *site.named_runs(), "--json", *options)
    assert done.returncode == 0, done.stderr
    return [tuple(each.values()) for each in json.loads(done.stdout)["suggestions"]]


def decisions(run):
    found = {}
    for row in run.audit():
        if row["kind"] in ("intent", "denial"):
            found[row["call"]] = row["decision"]
        if row["kind"] == "outcome" and row["decision"] == "deny":
            found[row["call"]] = "withheld"
    return found


def configure(site, chance):
    site.config["labels"] = {"input": "public", "response_ceiling": chance.choice(["pii", "confidential"])}
    for alias in "abc":
        site.tool(alias, "echo", ceiling=chance.choice(["public", "pii", "confidential", "confidential"]),
                  label=chance.choice(["public", "public", "pii"]), sum=["n"])
    conditions = [f"context.arguments.n > {chance.randrange(5, 9)}", f"context.totals.n > {chance.randrange(8, 20)}",
                  f"context.calls >= {chance.randrange(2, 5)}", "context has egress && context.calls == 1",
                  'context.labels.contains("pii") && context.arguments.n == 3']
    site.policy(PERMIT + "".join(f'forbid(principal, action, resource == Resource::"echo") when {{ {each} }};\n'
                                 for each in chance.sample(conditions, 2)))


@pytest.mark.parametrize("seed", range(6))
def test_a_replay_predicts_the_real_run(site, seed):
    chance = random.Random(seed)
    key = transcribe(site)
    calls = [(chance.choice("abc"), {"n": chance.randrange(10), "secret": site.canary}) for _ in range(20)]
    configure(site, chance)
    site.replies(*calls)
    before, stored = decisions(site.runs[0]), site.runs[0].folder
    assert replay(site, "--key", key) == ([], 0) and replay(site)[0] == []
    configure(site, chance)
    predicted = replay(site, "--key", key, runs=[stored])
    site.replies(*calls)
    after = decisions(site.runs[1])
    assert predicted == ([(call, before[call], after[call]) for call in before if before[call] != after[call]], 0)
    assert predicted[0]


def test_without_the_key_it_judges_labels_and_says_what_it_cannot(any_site):
    site = any_site
    site.tool("echo")
    site.tool("publish", "echo", ceiling="public")
    site.tool("gone", "echo")
    site.tool("fail")
    site.replies(*[(alias, {"n": 1, "secret": site.canary}) for alias in ("echo", "publish", "gone", "fail")])
    before = copy.deepcopy(site.config)
    site.tool("echo", ceiling="pii")
    site.tool("publish", "echo")
    del site.config["tools"]["gone"]
    site.config["approvals"] = {"ceiling": "confidential"}
    site.tool("fail", approval="always")
    assert replay(site) == ([(1, "allow", "deny"), (2, "deny", "allow"), (3, "allow", "deny"), (4, "allow", "ask")], 0)
    assert "echo             allow -> deny  sink_ceiling" in site.cordon("try", site.save(), "--from", "last").stdout

    site.config = before
    site.policy(PERMIT + """
        forbid(principal, action, resource == Resource::"echo") when { context.arguments.n == 1 };
        forbid(principal, action, resource == Resource::"fail") when { context.arguments.n == 2 };
        forbid(principal, action, resource == Resource::"fail");""")
    assert replay(site) == ([(4, "allow", "deny")], 2)
    assert "pass --key" in site.cordon("try", site.save(), "--from", "last").stdout
    done = site.cordon("try", site.save(), "--from", "last", "--key", transcribe(site))
    assert (done.returncode, done.stdout) == (2, "") and "no transcript" in done.stderr


def test_parameters_are_judged_only_when_they_are_given(site):
    key = transcribe(site)
    site.tool("echo")
    site.replies(("echo", {"customer": "c-17"}))
    site.policy(PERMIT + 'forbid(principal, action, resource == Resource::"echo") '
                         "unless { context.arguments.customer == context.params.customer };")
    site.config["policy"]["params"] = ["customer"]
    assert [replay(site, "--key", key, *more) for more in ((), ("--set", "customer=c-17"), ("--set", "customer=c-9"))] \
        == [([], 1), ([], 0), ([(1, "allow", "deny")], 0)]


def test_a_new_baseline_is_replayed_for_the_runs_own_account(etc, make_site):
    alice, root = make_site(ALICE), make_site()
    stored = alice.run().folder
    root.run()
    etc.baseline('policy = ["org.cedar"]')
    etc.write("org.cedar", 'permit(principal, action, resource) when { context.user != "alice" };')
    assert replay(root, runs=[stored, "last"]) == ([(1, "allow", "deny")], 0)


def test_a_tampered_run_is_refused(site):
    run = site.run()
    with sqlite3.connect(run.folder / "audit.db") as database:
        database.execute("UPDATE audit SET sink = 'other' WHERE sink = 'result'")
    for command in (["try", site.save(), "--from", "last"], ["suggest", site.save(), "last"]):
        done = site.cordon(*command)
        assert (done.returncode, done.stdout) == (2, "") and "tampered" in done.stderr


@pytest.fixture
def browsed(site, listener):
    """Two runs that use an HTTP sink. Gives the auditor's key."""
    listener.intercept = lambda exchange: exchange.reply(200, b"{}")
    key = transcribe(site)
    sink(site, listener.url, allow=["GET /customers/c-*/**", "POST /tickets", "DELETE /**", "GET /files/*"])
    site.agent(CLIENT + "result(statuses=[fetch(*each)['status'] for each in json.loads(first_line)])")
    for requests in ([["GET", "/customers/c-1/orders"], ["POST", "/tickets", '{"a": 1}']],
                     [["GET", "/customers/c-2/orders?page=2"], ["GET", "/files/" + site.canary], ["PUT", "/x"]]):
        assert set(site.run(requests).result["statuses"]) <= {200, 403}
    return key


def test_http_rules_are_replayed(site, browsed):
    assert replay(site) == ([], 0) and replay(site, "--key", browsed) == ([], 0)
    site.config["http"]["crm"]["allow"].remove("GET /files/*")
    assert replay(site) == ([], 1) and replay(site, "--key", browsed) == ([(2, "allow", "deny")], 0)


def test_suggest_names_what_was_never_used_and_shows_no_payload_without_the_key(site, browsed):
    site.tool("idle", "echo")
    site.config["http"]["crm"].update(ceiling="mnpi", label="pii")
    files = {file: file.stat().st_mtime_ns for file in (site.save(), *site.state.rglob("*"))}
    plain = site.cordon("suggest", "cordon.toml", *site.named_runs())
    assert '[http.crm] "DELETE /**" was never used' in plain.stdout
    assert site.canary not in plain.stdout and "orders" not in plain.stdout
    assert files == {file: file.stat().st_mtime_ns for file in (site.folder / "cordon.toml", *site.state.rglob("*"))}
    expected = [("servers.main", "unused"), ("tools.idle", "unused"), ("http.crm", "lower_ceiling", "confidential"),
                ("http.crm", "unused_rule", "DELETE /**")]
    assert suggest(site) == expected

    keyed = suggest(site, "--key", browsed)
    narrower = {each[2]: each[3] for each in keyed if each[1] == "narrower_rule"}
    assert narrower == {"GET /customers/c-*/**": ["GET /customers/c-*/orders"],
                        "GET /files/*": ["GET /files/" + site.canary]}
    # With all of its advice taken, every call goes as it went.
    site.config["http"]["crm"].update(ceiling="confidential", allow=["POST /tickets", *sum(narrower.values(), [])])
    del site.config["tools"], site.config["servers"]
    assert replay(site, "--key", browsed, runs=site.named_runs())[0] == [] and suggest(site, "--key", browsed) == []
    assert suggest(site) == [("http.crm", "unknown_rules")]


def test_an_approval_is_replayed_as_it_was_answered(site):
    guarded(site)
    site.agent("call('refund'), call('refund'), result()")
    run = site.start()
    for number, verb in ((1, "approve"), (2, "deny")):
        wait_until(lambda: pending(site)[0]["call"] == number)
        assert decide(site, pending(site)[0], verb) == 0
    assert run.wait().code == 0 and replay(site) == ([], 0)
    site.tool("refund", "echo")
    assert replay(site) == ([(1, "ask", "allow"), (2, "ask", "allow")], 0)


def test_payload_is_read_only_by_a_process_that_is_confined(site):
    key = transcribe(site)
    site.agent("result(got=first_line)")
    site.run()
    site.prefix = ["strace", "-f", "-s", "100000", "-o", site.folder / "trace", "-e", "trace=seccomp,read"]
    assert replay(site, "--key", key) == ([], 0)
    filters, holders = collections.Counter(), set()
    for line in (site.folder / "trace").read_text().splitlines():
        filters[line.split()[0]] += "SECCOMP_SET_MODE_FILTER" in line and "filter=" in line
        if site.canary in line:
            holders.add(filters[line.split()[0]])
    assert holders == {2}, "one filter keeps libuv off io_uring, and the second is the guard's"
