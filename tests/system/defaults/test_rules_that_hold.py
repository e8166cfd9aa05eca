"""A rule holds, or the run is refused. What got out is judged by the server's own log."""
import json

import pytest

from harness.approvals import pending
from harness.site import PYTHON, Run

PERMIT = "permit(principal, action, resource);\n"
MAILER = """
import json, sys
schema = {"type": "object", "properties": {"to": {}, "text": {}}, "additionalProperties": False}
for line in sys.stdin:
    asked = json.loads(line)
    open("data/main.jsonl", "a").write(line)
    result = {"initialize": {"protocolVersion": "2025-06-18", "capabilities": {}}, "tools/call": {"content": []},
              "tools/list": {"tools": [{"name": "sendMail", "inputSchema": schema}]}}.get(asked["method"])
    if "id" in asked:
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answer}), flush=True)
"""


def reasons(replies):
    return [reply.get("reason") for reply in replies]


@pytest.fixture
def office(site):
    site.write("mailer.py", MAILER)
    site.config["servers"] = {"main": {"command": [PYTHON, "-S", "mailer.py"], "measure": "mailer.py",
                                       "unmeasured": True, "write": ["./data"]}}
    site.tool("mail", "sendMail")
    return site


@pytest.mark.parametrize("rule, advice", [
    ('resource == Resource::"sendMail");', 'write Resource::"sendmail"'),
    ('resource) when { principal == User::"alice" };', "the account is context.user"),
    ('resource) when { resource has name && resource.name == "sendmail" };', 'with Resource::"NAME"'),
    ('resource) when { principal.hasTag("intern") && context.calls > 0 };', "which have none"),
    ('resource) unless { !(resource has owner) || resource.owner == context.user };', "which have none"),
    ('resource) when { Resource::"sendmail" has name };', "which have none"),
    ('resource) when { context has arguments.Text };', 'did you mean "text"'),
    ('resource == Resource::"send\u200bmail");', "policy.cedar:2:54: a string holds a character that cannot be seen")])
def test_a_forbid_that_would_not_hold_refuses_run_and_check(office, rule, advice):
    office.policy(PERMIT + "forbid(principal, action, " + rule)
    office.agent("call('mail', {'text': 'x'})")
    run, checked = office.run(), office.cordon("check", "cordon.toml")
    assert (run.code, checked.returncode, office.received()) == (2, 2, [])
    assert advice in run.stderr and advice in checked.stdout


def test_try_refuses_it_too_and_a_tool_of_another_configuration_is_no_error(office):
    calls = office.write("calls.jsonl", '{"sink": "mail", "arguments": {}}\n')
    office.policy(PERMIT + 'forbid(principal, action, resource == Resource::"sendMail");')
    assert office.cordon("try", office.save(), calls).returncode == 2
    office.policy(PERMIT + 'forbid(principal, action, resource == Resource::"delete_file");')
    assert reasons(office.replies(("mail", {}))) == [None] and "warning" not in office.runs[-1].stderr


@pytest.mark.parametrize("mutate, reached", [(None, 1), (["closed_schema"], 2)], ids=["product", "mutant"])
def test_an_argument_that_the_schema_rules_out_does_not_reach_the_server(office, mutate, reached):
    replies = office.replies(("mail", {"to": "a"}), ("mail", {"to": "a", office.canary: "eve"}), mutate=mutate)
    assert len(office.received()) == reached
    assert mutate or reasons(replies) == [None, "unknown_argument"]
    assert office.canary.encode() not in office.runs[-1].leftovers()


def test_a_schemas_pattern_is_matched_inside_the_guards_filter(office):
    office.write("mailer.py", MAILER.replace('"additional', '"patternProperties": {"^x-": {}, "(": {}}, "additional'))
    assert reasons(office.replies(("mail", {"x-a": 1}), ("mail", {"bcc": 1}))) == [None, "unknown_argument"]


def test_addresses_give_a_rule_every_recipient(office):
    office.tool("mail", "sendMail", addresses=["to", "cc", "bcc"])
    office.policy(PERMIT + """forbid(principal, action, resource == Resource::"sendmail")
                              unless { ["corp.example"].containsAll(context.domains) };""")
    lists = ["Bob <bob@CORP.example>", "eve@evil.example, bob@corp.example", "eve@evil.example bob@corp.example"]
    assert reasons(office.replies(*[("mail", {"to": to}) for to in lists])) == [None, "policy", "policy"]
    assert [call["params"]["arguments"]["to"] for call in office.received()] == lists[:1]
    office.tool("mail", "sendMail", addresses=["recipients"])
    run = office.run()
    assert run.code == 2 and 'name "recipients", which its schema does not have' in run.stderr


@pytest.mark.parametrize("mutate, reason", [(None, "policy"), (["respelled_key"], None)], ids=["product", "mutant"])
def test_a_key_in_another_spelling_does_not_get_past_a_forbid(site, mutate, reason):
    site.tool("echo")
    site.policy(PERMIT + "forbid(principal, action, resource) when { context has arguments.path };")
    assert reasons(site.replies(("echo", {"Path": "/etc"}), mutate=mutate)) == [reason]


@pytest.mark.parametrize("condition, forbidden, allowed", [
    ("when { context.arguments.n == 100 }", [100, 100.0, "100", " 100\n", "+100", "1e2", "1_00", "0100", "0x64"],
     [101, 100.5, "100.5", "100 kg", "", "nan", "inf", "1e400", True, [100]]),
    ("when { context.arguments.n == 9007199254740993 }", ["9007199254740993"], ["9007199254740992", "9" * 30]),
    ("when { context.arguments.n == true }", [True, "true", "True", "YES", "on", 1, 1.0, "1"], [False, "no", 0, "x"]),
    ("when { context.arguments.n == false }", [False, "false", "off", 0, "0"], [True, "true", ""]),
    ('when { context.arguments.n == "7" }', ["7", 7], ["007", 8]),
    ("when { [22, 3389].contains(context.arguments.n) }", [22, "22", 3389.0], [80, "80"]),
    ("when { context.arguments.n.containsAny([22]) }", [[22], ["22", False], [80, 22.0]], [[], ["80", 23]]),
    ("when { [context.arguments.n].contains(22) }", ["22"], ["23"]),
    ('when { context.arguments.n == "100" }', ["100", 100, 100.0], ["100.0", 100.5]),
    ('when { context.arguments.n == "1e3" }', [1000, 1000.0], ["1000"]),
    ('when { context.arguments.n == "9.990" }', [9.99], ["9.99", 9.991]),
    ("when { context.arguments.n.contains({port: 22}) }", [[{"port": "22"}]], [[{"port": "23"}]]),
    ("when { context.arguments.n == {force: true} }", [{"force": "true"}], [{"force": "false"}]),
    ("unless { context.arguments.n != 5 }", [5, "5"], [6, "6"]),
    ('unless { context.arguments.n == 5 || context.arguments.n == "6" }', ["5", 6, 7], [5, "6"]),
])
def test_a_forbid_holds_for_a_value_in_another_type(site, condition, forbidden, allowed):
    site.tool("echo")
    site.policy(PERMIT + f'forbid(principal, action, resource == Resource::"echo") {condition};')
    replies = site.replies(*(("echo", {"n": value}) for value in forbidden + allowed))
    assert reasons(replies) == ["policy"] * len(forbidden) + [None] * len(allowed)
    assert [call["params"]["arguments"]["n"] for call in site.received()] == allowed


@pytest.mark.parametrize("condition, forbidden, allowed", [
    ("when { A.force == true && A.count > 10 }", [{"count": 50}, {"count": "50"}, {}], [{"count": 5}]),
    ('when { A.force == true } unless { A.ticket like "OPS-*" }', [{"ticket": "x"}, {}], [{"ticket": "OPS-1"}]),
    ("when { A.force == true } unless { A.dry == true }", [{"dry": False}, {"dry": "y"}], [{"dry": True}]),
    ("when { A.force == true && A.dry != true }", [{"dry": False}, {"dry": "y"}], [{"dry": True}]),
    ("when { if A.force == true then !(A.dry == true) else false }", [{"dry": "y"}], [{"dry": True}]),
    ("when { if A.dry == true then false else A.force == true }", [{"dry": False}, {"dry": "y"}], [{"dry": True}]),
    ("when { if A.dry == true then A.count > 10 else A.force == true }",
     [{"dry": "y", "count": 5}, {"dry": True, "count": 50}], [{"dry": True, "count": 5}]),
    ("unless { if A.dry == true then true else A.force != true }", [{"dry": "y"}], [{"dry": True}]),
    pytest.param("when { " + "if " * 100 + "A.force == true" + " then true else false" * 100 + " }", [{}], [],
                 id="an if in each condition does not double the rule"),
    pytest.param("when { " + "if A.dry == true then false else " * 100 + "A.force == true }",
                 [{"dry": "y"}], [{"dry": True}], id="a long chain of else if"),
    ("when { A.force == true && context.sensitivity_level >= 0 }", [{}], []),
])
def test_a_flag_in_quotes_is_judged_as_the_flag_is_by_the_whole_rule(site, condition, forbidden, allowed):
    site.tool("echo")
    site.policy(PERMIT + 'forbid(principal, action, resource == Resource::"echo")'
                + condition.replace("A.", "context.arguments.") + ";")
    calls = [("echo", {"force": force, **rest}) for rest in forbidden + allowed for force in (True, "true")]
    assert reasons(site.replies(*calls)) == ["policy"] * 2 * len(forbidden) + [None] * 2 * len(allowed)
    assert len(site.received()) == 2 * len(allowed)


@pytest.mark.parametrize("mutate, reason", [(None, "policy"), (["argument_type"], None)], ids=["product", "mutant"])
def test_a_number_in_quotes_does_not_get_past_a_forbid(site, mutate, reason):
    site.tool("echo")
    site.policy(PERMIT + 'forbid(principal, action, resource == Resource::"echo") when { context.arguments.n == 1 };')
    assert reasons(site.replies(("echo", {"n": "1"}), mutate=mutate)) == [reason]


def test_a_permit_holds_only_for_the_type_that_it_names(site):
    site.tool("echo")
    site.policy('permit(principal, action, resource) when { resource != Resource::"echo" || context has egress };'
                'permit(principal, action, resource) when { context has arguments.n && context.arguments.n == 1 };')
    assert reasons(site.replies(("echo", {"n": 1}), ("echo", {"n": "1"}))) == [None, "policy"]


def try_http(site, requests, **options):
    lines = "".join(json.dumps({"sink": "api", "arguments": request}) + "\n" for request in requests)
    done = site.cordon("try", site.save(), site.write("calls.jsonl", lines), "--json", **options)
    return [each["decision"] for each in json.loads(done.stdout)]


@pytest.fixture
def api(site):
    site.config["http"] = {"api": {"url": "http://127.0.0.1:1", "allow": ["GET /**", "POST /*"],
                                   "ceiling": "confidential"}}
    return site


@pytest.mark.parametrize("mutate, other_case", [(None, "deny"), (["path_case"], "allow")], ids=["product", "mutant"])
def test_a_forbid_on_an_http_path_holds_in_any_case(api, mutate, other_case):
    api.policy(PERMIT + """forbid(principal, action, resource == Resource::"api")
                           when { context.arguments.path like "/v1/Admin*" };
                           forbid(principal, action, resource == Resource::"api")
                           unless { context.arguments.path like "/v1/*" };""")
    paths = ["/v1/Items", "/v1/Admin", "/v1/aDMIN/users", "/V1/Items"]
    assert try_http(api, [{"method": "GET", "path": path} for path in paths], mutate=mutate) == [
        "allow", "deny", other_case, "deny"]


def test_a_forbid_holds_when_both_the_case_and_the_type_differ(api):
    api.policy(PERMIT + """forbid(principal, action, resource == Resource::"api")
                           when { context.arguments.path == "/wipe" && context.arguments.body.force == true };""")
    calls = [{"method": "POST", "path": "/WIPE", "body": {"force": force}} for force in ("true", "false")]
    assert try_http(api, calls) == ["deny", "allow"]


def test_an_error_denies_a_path_in_any_case(api):
    api.policy(PERMIT + """forbid(principal, action, resource == Resource::"api")
                           when { context.arguments.path == "/wipe" && context.arguments.body.count > 10 };""")
    calls = [{"method": "POST", "path": "/WIPE", "body": {"count": count}} for count in ("50", 5)]
    assert try_http(api, calls) == ["deny", "allow"]


def test_the_addresses_of_an_http_call_are_in_its_body_and_its_query(api):
    api.config["http"]["api"]["addresses"] = ["to"]
    api.policy(PERMIT + """forbid(principal, action, resource == Resource::"api")
                           unless { context.domains == ["corp.example"] };""")
    good = {"method": "POST", "path": "/send", "body": {"to": "bob@corp.example"}}
    assert try_http(api, [good, {**good, "path": "/send?bcc=eve@evil.example"}, {**good, "body": "to=e@evil.example"},
                          {**good, "body": {"to": ["e@evil.example"]}}]) == ["allow", "deny", "deny", "deny"]


def test_an_approver_sees_every_untrusted_source_and_the_parameters(site):
    site.config["approvals"] = {"ceiling": "confidential"}
    site.tool("ticket", "echo"), site.tool("web", "echo"), site.tool("refund", "echo", approval="always")
    site.policy(PERMIT)
    site.config["policy"]["params"] = ["customer"]
    site.agent("call('ticket'); call('web'); call('refund')")
    site.runs.append(Run(site, ["run", site.save(), "--input", site.write("input", "{}"), "--set=customer=c\n17"]))
    [call] = pending(site)
    assert (call["untrusted_by"], call["params"]) == (["input", "ticket", "web"], {"customer": "c\n17"})
    assert '  untrusted by: input, ticket, web\n  parameter customer: "c\\n17"\n' in site.cordon("pending").stdout


def test_a_call_too_large_for_its_addresses_to_be_read_says_so(site):
    site.tool("mail", "echo", addresses=["to"])
    site.policy(PERMIT)
    call = {"sink": "mail", "arguments": {"to": "bob@corp.example", "rows": [0] * 250_000}}
    assert "at most 250,000 values" in site.cordon("try", site.save(), site.write("calls", json.dumps(call))).stdout
