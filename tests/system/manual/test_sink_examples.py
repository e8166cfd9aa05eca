"""The examples about what is reached over the network: models.md, http.md and credentials.md."""
import functools
import json
import re
import shlex

import pytest

from harness.manual import example
from harness.named_hosts import in_sandbox, named_hosts
from harness.oauth import BROWSER, Issuer, Protected
from harness.remote import Remote
from harness.site import ROOT

COMPLETION = {"choices": [{"index": 0, "message": {"role": "assistant", "content": "Hi"}, "finish_reason": "stop"}]}
TICKET = "curl -s -o /dev/null -w '%{http_code} ' https://crm.example/api/tickets"


@pytest.fixture
def hosts(site):
    with named_hosts(site) as named:
        yield named


def answering(server, body):
    server.intercept = lambda exchange: exchange.reply(200, json.dumps(body).encode())
    return server


@pytest.fixture
def llm(site, hosts):
    site.write("llm.key", "key-of-the-provider\n").chmod(0o600)
    return answering(hosts.serve("llm.example"), COMPLETION)


def chat(site, *more):
    """Sends one request for each of these sets of further members, and returns the run, which prints the statuses."""
    bodies = [json.dumps({"model": "gpt-5", "messages": [], **each}) for each in more]
    return in_sandbox(site, "\n".join(
        f"curl -s -o /dev/null -w '%{{http_code}} ' $OPENAI_BASE_URL/chat/completions --json {shlex.quote(body)}"
        for body in bodies))


@example("models.md", config="[models.main]", command="curl -s", fixed="zdr")
def test_a_model_gets_the_request_with_the_key(site, llm, config, command, fixed):
    config.configure(site)
    assert json.loads(in_sandbox(site, command.text).stdout) == COMPLETION
    [sent] = llm.requests
    assert (sent.path, sent.headers["Authorization"]) == ("/v1/chat/completions", "Bearer key-of-the-provider")
    site.config["models"]["main"].update(fixed.tables)
    assert chat(site, {"model": "other"}, {"provider": {"zdr": False}}).stdout == "403 200 "
    assert [each.message.get("provider") for each in llm.requests] == [None, {"zdr": True}]


@example("models.md", config="[models.main]", features='["web_search"]')
def test_a_feature_is_refused_until_it_is_named(site, llm, config, features):
    config.configure(site)
    run = chat(site, {"web_search_options": {}})
    assert run.stdout == "403 " and run.audit("denial")[0]["reason"] == "provider_feature" and not llm.requests
    site.config["models"]["main"].update(features.tables)
    assert chat(site, {"web_search_options": {}}).stdout == "200 " and "web_search_options" in llm.requests[0].message


@example("models.md", config="[models.main]", notices="cordon: model main", fields='fields = ["output_style"')
def test_what_a_provider_adds_is_named_and_then_admitted(site, llm, config, notices, fields):
    config.configure(site)
    site.config["stderr"] = {"ceiling": "confidential"}
    novel = {"output_style": "terse"}, {"tools": [{"type": "wait_20270301"}]}
    run = chat(site, *novel)
    notices.is_in(run.stderr)
    assert run.stdout == "200 403 " and "output_style" not in llm.requests.pop().message
    site.config["models"]["main"].update(fields.tables)
    assert chat(site, *novel).stdout == "200 200 "
    assert [each.message for each in llm.requests] == [{"model": "gpt-5", "messages": [], **each} for each in novel]


@pytest.fixture
def crm(site, hosts):
    site.env["CRM_TOKEN"] = "token-of-the-crm"
    return answering(hosts.serve("crm.example"), {"id": 42})


@example("http.md", config="[http.crm]", commands="-X DELETE", denial='"http_rule"', plain="$CORDON_HTTP_CRM")
def test_an_api_is_reached_at_its_own_url(site, crm, config, commands, denial, plain):
    config.configure(site)
    run = in_sandbox(site, plain.text + commands.text)
    assert run.stdout.startswith('{"id": 42}' * 2) and "pii" in run.report["labels"]
    denial.is_in(json.dumps(json.loads(run.stdout.removeprefix('{"id": 42}' * 2))))
    assert [(each.verb, each.path, each.headers["Authorization"]) for each in crm.requests] == [
        ("GET", "/api/customers/42", "Bearer token-of-the-crm")] * 2


@example("http.md", config="[http.crm]")
def test_each_rule_of_the_table_allows_one_path_and_not_the_other(site, crm, config):
    rows = re.findall(r"^\| `(GET .*?)` \| `(.*?)` \| `(.*?)` \|", (ROOT / "docs/http.md").read_text(), re.M)
    assert len(rows) == 5
    config.configure(site)
    sink = site.config["http"].pop("crm")
    for number, (rule, _, _) in enumerate(rows):
        site.config["http"][f"s{number}"] = {**sink, "url": f"https://crm.example/{number}", "allow": [rule]}
    run = in_sandbox(site, "\n".join(f"curl -s -o /dev/null -w '%{{http_code}} ' 'https://crm.example/{number}{path}'"
                                     for number, (_, *paths) in enumerate(rows) for path in paths))
    assert run.stdout == "200 403 " * len(rows) and len(crm.requests) == len(rows)


@example("http.md", config="[http.crm]", rules="body.priority")
def test_the_policy_admits_only_tickets_of_low_priority(site, crm, config, rules):
    config.configure(site)
    site.policy(rules.text)
    bodies = '{"priority": "low"}', '{"priority": "high"}', "{}", "priority=low"
    run = in_sandbox(site, "\n".join([TICKET.replace("tickets", "customers/42"),
                                      *(f"{TICKET} -d '{body}'" for body in bodies)]))
    assert run.stdout == "200 200 403 403 403 " and len(crm.requests) == 2


@example("http.md", config="[http.crm]", passed="pass_headers")
def test_a_dry_run_never_arrives_as_a_real_write(site, crm, config, passed):
    config.configure(site)
    dry_run = TICKET + " -H 'X-Dry-Run: true' -d '{}'"
    assert in_sandbox(site, dry_run).stdout == "403 " and not crm.requests
    site.config["http"]["crm"].update(passed.tables)
    assert in_sandbox(site, dry_run).stdout == "200 " and crm.requests[0].headers["X-Dry-Run"] == "true"


def install(site, name, text):
    site.write(f"bin/{name}", text).chmod(0o755)
    site.env["PATH"] = f"{site.folder}/bin:{site.env['PATH']}"


def wants_a_login(site, hosts, name):
    """Returns the MCP server of that name and its authorization server. The site's browser agrees to everything."""
    issuer = hosts.serve("login.example", functools.partial(Issuer, name="login.example"))
    server = hosts.serve(name, functools.partial(Protected, issuer, name=name))
    install(site, "browser", BROWSER)
    site.env["BROWSER"] = "browser"
    return server, issuer


@example("credentials.md", config="key_env", login="cordon login cordon.toml", logout="cordon logout")
def test_each_source_gives_its_secret_to_its_own_server(site, hosts, llm, config, login, logout):
    config.configure(site)
    tickets, wiki = hosts.serve("tickets.example"), hosts.serve("wiki.example", Remote)
    crm, issuer = wants_a_login(site, hosts, "crm.example")
    site.tool("wiki", "echo", server="wiki")
    site.tool("crm", "echo", server="crm")
    site.env["LLM_KEY"] = "from-the-variable"
    site.write("secrets/tickets.token", "from-the-file\n")
    install(site, "op", '#!/bin/sh\n[ "$*" = "read op://work/wiki/key" ] && echo from-the-command\n')
    refused = site.run()
    assert refused.code == 2 and "cordon login" in refused.stderr

    login.run(site)
    assert [each["allowed"] for each in site.replies(("wiki", {}), ("crm", {}))] == [True, True]
    assert chat(site, {}).stdout == "200 "
    assert "from-the" not in in_sandbox(site, "curl -s https://tickets.example/api/tickets/1; env").stdout
    assert llm.requests[0].headers["Authorization"] == "Bearer from-the-variable"
    assert tickets.requests[0].headers["Authorization"] == "Bearer from-the-file"
    assert {each.headers["X-Key"] for each in wiki.requests} == {"from-the-command"}
    assert len(crm.received()) == 1

    logout.run(site)
    assert issuer.revoked and site.run().code == 2


@example("credentials.md", header='["sh", "-c"')
def test_a_command_can_be_a_pipeline(site, hosts, header):
    wiki = hosts.serve("wiki.example", Remote)
    site.config["servers"] = {"wiki": {"url": "https://wiki.example/mcp", **header.tables}}
    site.tool("echo", server="wiki")
    install(site, "op", """#!/bin/sh\necho '{"key": "from-the-pipeline"}'\n""")
    assert site.replies(("echo", {}))[0]["allowed"]
    assert {each.headers["X-Key"] for each in wiki.requests} == {"from-the-pipeline"}


@example("credentials.md", config="[servers.chat.oauth]", login="cordon login cordon.toml")
def test_a_registered_application_logs_in_with_its_own_id_and_scopes(site, hosts, config, login):
    config.configure(site)
    server, issuer = wants_a_login(site, hosts, "chat.example")
    del issuer.metadata["registration_endpoint"]
    issuer.clients["1234.5678"] = {"redirect_uris": ["http://localhost:8976/callback"], "secret": "of-the-client"}
    site.env["CHAT_CLIENT_SECRET"], server.needs = "of-the-client", "channels:read"
    site.tool("echo", server="chat")
    site.save()
    login.where({"crm": "chat"}).run(site)
    assert site.replies(("echo", {}))[0]["allowed"]
