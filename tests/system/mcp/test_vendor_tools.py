"""Tool definitions as vendors ship them, seen by the official clients."""
import json
import tomllib

from harness.site import CACHE, PYTHON

SERVER = """
import json, sys
tools, contents = json.load(open("data/offer.json"))
for message in map(json.loads, sys.stdin):
    result = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}, "tools": tools}
    if message["method"] == "tools/call":
        result = {"content": [], "structuredContent": contents[message["params"]["name"]]}
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""
CLIENT = """
const require2 = require("module").createRequire("/peers/");
const url = new URL(process.env.CORDON_MCP_URL), me = {name: "test", version: "1"};
const old = {...require2("@modelcontextprotocol/sdk/client/index.js"),
             ...require2("@modelcontextprotocol/sdk/client/streamableHttp.js")};
async function use(sdk, options) {
  const client = new sdk.Client(me, options), got = {};
  await client.connect(new sdk.StreamableHTTPClientTransport(url));
  for (const {name} of (await client.listTools()).tools)
    got[name] = (await client.callTool({name, arguments: {}})).structuredContent;
  await client.close();
  return got;
}
(async () => console.log(JSON.stringify([
  await use(old, {}), await use(require2("@modelcontextprotocol/client"), {versionNegotiation: {mode: "auto"}})])))();
"""


def offer(site, tools, contents=None):
    listed = [{"inputSchema": {"type": "object"}, **each} for each in tools]
    site.write("data/offer.json", json.dumps([listed, contents]))
    site.config["servers"] = {"main": {"command": [PYTHON, "-S", "-c", SERVER], "unmeasured": True, "read": ["./data"]}}


def test_output_that_is_no_object_is_wrapped_for_older_clients_alone(site):
    schemas = {"rows": {"type": "array", "items": {"$ref": "#/$defs/row"}, "$defs": {"row": {"type": "integer"}}},
               "either": {"anyOf": [{"type": "object"}, {"type": "string"}]}, "plain": {"type": "object"}}
    contents = {"rows": [1, 2], "either": {"a": 1}, "plain": {"a": 1}, "bare": 7}
    offer(site, [{"name": "bare"}, *({"name": name, "outputSchema": each} for name, each in schemas.items())], contents)
    for name in contents:
        site.tool(name)
    site.config["sandbox"]["read_only"].update({"/node": CACHE / "node22", "/peers": CACHE / "peers"})
    site.config["agent"] = {"protocol": "text", "command": ["/node/bin/node", "-e", CLIENT]}
    site.config["stderr"] = {"ceiling": "confidential"}
    wrapped = {name: value if name == "plain" else {"result": value} for name, value in contents.items()}
    assert site.run().result == [wrapped, contents]


def test_a_tools_meta_reaches_the_agent_and_is_pinned(site):
    meta = {"anthropic/requiresUserInteraction": True}
    offer(site, [{"name": "pay", "_meta": meta}], {"pay": {}})
    site.tool("pay")
    site.agent("result(tools=mcp('tools/list')['result']['tools'], reply=call('pay'))")
    config = site.save()
    assert "requiresUserInteraction" in site.cordon("pin", config).stdout
    assert [tool["_meta"] for tool in site.run(config=config).result["tools"]] == [meta]
    offer(site, [{"name": "pay"}], {"pay": {}})
    assert site.run(config=config).result["reply"]["reason"] == "tool_closed"


def test_an_added_alias_is_not_one_that_a_built_in_sink_has(site):
    offer(site, [{"name": "home"}, {"name": "reveal"}])
    site.config.update(home={"ceiling": "confidential"}, hidden={})
    config = site.save()
    assert site.cordon("pin", config, "--add-tools").returncode == 0
    assert list(tomllib.loads(config.read_text())["tools"]) == ["main_home", "main_reveal"]


def test_added_aliases_fit_a_provider_with_the_agents_prefix(site):
    names = ["a" * 51, "a" * 52, "b" * 127 + "1", "b" * 127 + "2", "c" * 50 + ".", "c" * 50 + "/"]
    offer(site, [{"name": name} for name in names])
    config = site.save()
    assert site.cordon("pin", config, "--add-tools").returncode == 0
    tools = tomllib.loads(config.read_text())["tools"]
    assert [keys.get("name", alias) for alias, keys in tools.items()] == names
    assert max(len("mcp__cordon__" + alias) for alias in tools) == 64
