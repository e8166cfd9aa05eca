"""The examples about setting a job up: setup.md, protocols.md, servers.md and resources.md."""
import functools
import json
import re
import tomllib

import pytest

from harness.manual import audit, example, shell
from harness.named_hosts import in_sandbox, named_hosts
from harness.remote import Remote
from harness.site import FIXTURES, PYTHON, ROOT

SERVER = (ROOT / "config/presets/minimal/server.py").read_text()
RUN_DEMO = "cordon run demo/cordon.toml --input demo/input.json"
# Its one tool says what it can read, write and reach.
PROBING_SERVER = """
import json, os, socket, sys
def tried(code):
    try:
        return eval(code)
    except OSError:
        return "refused"
for asked in map(json.loads, sys.stdin):
    if "id" in asked:
        said = [tried(code) for code in asked.get("params", {}).get("arguments", {}).get("codes", [])]
        result = {"initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}},
                  "tools/list": {"tools": [{"name": "orders", "inputSchema": {"type": "object"}}]},
                  "tools/call": {"content": [{"type": "text", "text": json.dumps(said)}]}}.get(asked["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answer}), flush=True)
"""


@pytest.fixture
def demo(site):
    shell(site, "cordon init demo")
    return site


def pin(site, commands="cordon pin cordon.toml"):
    """Keeps the pins, since the site writes its configuration anew for each run."""
    config = site.save()
    shell(site, commands)
    site.config = tomllib.loads(config.read_text())


@example("setup.md", commands="cordon init demo", result="gold plan", checks="listed as pinned")
def test_the_first_job_looks_up_and_cannot_publish(any_site, commands, result, checks):
    done = commands.run(any_site)
    checks.is_in(done.stdout)
    assert done.stdout.endswith(result.text) and "2 allowed, 1 denied" in done.stderr
    assert [(row["sink"], row["reason"]) for row in audit(any_site, "denial")] == [("publish", "sink_ceiling")]
    shell(any_site, "cordon check --strict demo/cordon.toml | grep ^warn", code=1)


@example("setup.md", command="--preset claude-code")
def test_every_preset_that_is_named_can_be_written(site, command):
    assert "npm install" in command.run(site).stdout
    others = re.search(r"The other presets are (.*?)\.", " ".join((ROOT / "docs/setup.md").read_text().split()))[1]
    for name in re.findall("`(.*?)`", others):
        command.where({"review": name, "claude-code": name}).run(site)
        assert "agent" in tomllib.loads((site.folder / name / "cordon.toml").read_text())


@example("setup.md", grants="[servers.reports]")
def test_each_sandbox_gets_its_own_grants(site, grants):
    grants.configure(site)
    site.tool("orders", server="reports")
    for name, text in {"reports.py": PROBING_SERVER, "manual/a": "A", "templates/b": "B", "out/old": ""}.items():
        site.write(name, text)
    pin(site)
    site.agent("""result(manual=open("/manual/a").read(), sees=os.path.exists(json.loads(first_line)),
        server=call("orders", {"codes": ["open('templates/b').read()", "open('out/c', 'w').write('C')",
                                         "open('templates/c', 'w')", "open('manual/a').read()"]})["response"])""")
    assert site.run(str(site.folder / "templates")).result == {
        "manual": "A", "sees": False, "server": json.dumps(["B", 1, "refused", "refused"])}
    assert (site.folder / "out/c").read_text() == "C"


@example("setup.md", command="cordon selftest", output="PROBE")
def test_the_self_test_prints_its_probes(demo, command, output):
    output.is_in(command.run(demo).stdout)


@example("protocols.md", agent="import json, sys", replies='"allowed":true')
def test_the_agent_that_speaks_frames(demo, agent, replies):
    demo.write("demo/minimal/agent/main.py", agent.text)
    assert json.loads(shell(demo, RUN_DEMO).stdout) == {"plan": "C-1042 is on the gold plan"}
    demo.write("demo/minimal/agent/main.py", agent.text + """
for tool in ("lookup", "publish"):
    print(json.dumps({"operation": tool, "arguments": record}), flush=True)
    sys.stderr.write(sys.stdin.readline())
""")
    replies.is_in(shell(demo, RUN_DEMO).stderr)


@example("protocols.md", config="/usr/bin/tr")
def test_text_mode_runs_an_ordinary_program(site, config):
    config.configure(site)
    assert site.run(b"not json\n").stdout == "NOT JSON\n"


@example("protocols.md", command="curl -s", reply='"result":{"content"')
def test_a_tool_is_called_on_the_loopback(site, command, reply):
    site.write("crm.py", SERVER)
    site.config["servers"] = {"crm": {"command": [PYTHON, "crm.py"], "unmeasured": True}}
    site.tool("lookup", server="crm")
    assert json.loads(in_sandbox(site, command.text).stdout) == json.loads(reply.text)
    variables = re.findall(r"^\| `(\w+_URL)` \| `(.*?)`", (ROOT / "docs/protocols.md").read_text(), re.M)
    assert len(variables) == 3
    assert {f"{name}={value}" for name, value in variables} <= set(in_sandbox(site, "env").stdout.splitlines())


@example("servers.md", config="[servers.db]", commands="cordon check cordon.toml", network="db.example:5432")
def test_a_remote_and_a_local_server(site, config, commands, network):
    config.configure(site)
    site.write("crm.token", "token-of-the-crm\n")
    site.write("db.password", "swordfish\n")
    site.write("db/db_server.py", PROBING_SERVER)
    connect = "socket.create_connection(('db.example', 5432)).send(b'GET / HTTP/1.0\\r\\n\\r\\n')"
    calls = ("lookup", {"id": 7}), ("orders", {"codes": ["os.environ['PGPASSWORD']", connect]})
    with named_hosts(site) as hosts:
        crm = hosts.serve("crm.example", functools.partial(Remote, tools={"crm.query": {}}))
        hosts.serve("db.example", port=5432)
        pin(site, commands.text)
        assert [json.loads(each["response"]) for each in site.replies(*calls)] == [{"id": 7}, ["swordfish", "refused"]]
        assert [each["params"]["name"] for each in crm.received()] == ["crm.query"]
        assert {each.headers["Authorization"] for each in crm.requests} == {"Bearer token-of-the-crm"}

        site.config["servers"]["db"].update(network.tables)
        assert json.loads(site.replies(calls[1])[0]["response"]) == ["swordfish", 18]
        assert "db.example:5432" in site.runs[-1].audit("connection")[0]["detail"]

        site.write("db/more.py", "")
        assert site.run().ending == "refused"


@example("servers.md", file="mcpServers", commands="--from-mcp", pinned="added    tool")
def test_an_import_copies_no_secret_and_adds_the_tools(site, file, commands, pinned):
    site.write(".mcp.json", file.text)
    site.write("crm.py", SERVER)
    pinned.is_in(commands.run(site).stdout)
    written = (site.folder / "mine/cordon.toml").read_text()
    config = tomllib.loads(written)
    assert "s3cret-value" not in written and config["servers"]["crm"]["env"] == {"CRM_TOKEN": {"env": "CRM_TOKEN"}}
    assert {alias: tool["ceiling"] for alias, tool in config["tools"].items()} == {
        "lookup": "confidential", "publish": "confidential"}


def offer(site, renamed):
    """Adds fixtures/offering_server.py as `crm`, with the names that the page uses."""
    code = (FIXTURES / "offering_server.py").read_text()
    for old, new in renamed.items():
        code = code.replace(f'"name": "{old}"', f'"name": "{new}"')
    site.write("offering.py", code.replace('"ask" not in arguments', "False").replace('arguments["ask"]', "{}"))
    site.config["servers"] = {"crm": {"command": [PYTHON, "-S", "offering.py", "modern"], "write": ["./data"],
                                      "read": ["./offering.py"], "unmeasured": True}}


@example("resources.md", config="[resources.docs]", frame='"operation": "docs"')
def test_only_the_manual_and_the_prompt_are_open(site, config, frame):
    offer(site, {"review": "code.review"})
    config.configure(site)
    intro, payroll, prompt = site.replies(
        list(json.loads(frame.text).values()), ("docs", {"uri": "doc://payroll/2026"}), ("review", {"code": "x"}))
    assert intro["structured"]["contents"][0]["uri"] == "doc://manual/intro" and payroll["reason"] == "uri_rule"
    assert len(site.received(method="resources/read")) == 1 and prompt["structured"]["messages"]
    assert site.received(method="prompts/get")[0]["params"]["name"] == "code.review"


@example("resources.md", arguments='"action": "accept"', rules="has _answers")
def test_the_answer_to_a_form_is_a_call_that_a_policy_can_forbid(site, arguments, rules):
    offer(site, {"act": "send"})
    site.tool("send", server="crm")
    shell(site, "cordon keygen auditor")
    site.config["transcript"] = {"ceiling": "confidential", "recipient": "./auditor.pub"}
    site.agent("""
        def send(**more):
            meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28",
                    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}}}
            params = {"name": "send", "arguments": {"text": "Hi"}, "_meta": meta, **more}
            headers = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/call", "Mcp-Name": "send"}
            body = post("/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}, headers)[1]
            return json.loads(body)["result"]
        answer = {"question": {"action": "accept", "content": {"to": "ann@corp.example"}}}
        result(said=send(requestState=send()["requestState"], inputResponses=answer)["content"][0]["text"])""")
    assert "ann@corp.example" in site.run().result["said"]
    rows = map(json.loads, shell(site, "cordon audit show last --json --key auditor").stdout.splitlines())
    requests = [json.loads(row["request"]) for row in rows if row["kind"] == "intent" and row["sink"] == "send"]
    assert requests == [{"text": "Hi"}, json.loads(arguments.text)]

    site.policy(rules.text)
    assert "denied this call: policy" in site.run().result["said"] and len(site.received()) == 3
