"""Cordon's MCP client against the official servers and the official conformance suite."""
import json
import os
import re
import subprocess

import pytest

from harness.site import CACHE, FIXTURES, PYTHON, ROOT

MODULES = CACHE / "peers/node_modules"
NODE = CACHE / "node22/bin/node"
EVERYTHING = MODULES / "@modelcontextprotocol/server-everything/dist/index.js"
FILESYSTEM = MODULES / "@modelcontextprotocol/server-filesystem/dist/index.js"
# For peers that listen on every interface.
ISOLATED = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]


@pytest.fixture
def launch():
    """Starts a server, and returns it with the first line that holds `ready`."""
    children = []

    def start(*command, ready=""):
        children.append(child := subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
            env={"PATH": "/usr/sbin:/usr/bin", "PORT": "3001"}))
        return child, next(line for line in child.stdout if ready in line)

    yield start
    for child in children:
        child.kill()
        child.communicate()


def local(*arguments, read=()):
    return {"command": ["/usr/bin/node", *arguments], "unmeasured": True, "read": [MODULES, *read]}


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_server_everything(site, launch, transport):
    site.config["servers"] = {"main": local(EVERYTHING, "stdio")}
    if transport == "http":
        server, _ = launch(*ISOLATED, NODE, EVERYTHING, "streamableHttp", ready="listening on port")
        site.prefix = ["nsenter", f"--net=/proc/{server.pid}/ns/net"]
        site.config["servers"] = {"main": {"url": "http://127.0.0.1:3001/mcp"}}
    # It lists these three only to a client that offers what they need.
    needy = ["get-roots-list", "trigger-sampling-request", "trigger-url-elicitation"]
    calls = [("echo", {"message": "é\n"}), ("get-sum", {"a": "x"}), ("get-tiny-image", {}),
             ("get-structured-content", {"location": "Chicago"}),
             ("trigger-long-running-operation", {"duration": 0.1, "steps": 2}), *[(name, {}) for name in needy]]
    for name, _ in calls:
        site.tool(name)
    echo, invalid, image, weather, slow, *closed = site.replies(*calls)
    assert echo == {"allowed": True, "response": "Echo: é\n"}
    assert invalid["is_error"] and [part["mimeType"] for part in image["content"]] == ["image/png"]
    assert weather["structured"] == json.loads(weather["response"]) and "completed" in slow["response"]
    assert [reply["reason"] for reply in closed] == ["tool_closed"] * 3
    assert [row["sink"] for row in site.runs[0].audit("definition") if row.get("reason") == "missing"] == needy


def test_six_real_servers_greet_on_one_processor_and_their_instructions_arrive(site):
    site.prefix = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    site.config["servers"] = {name: local(EVERYTHING, "stdio") for name in "abcdef"}
    for name in "abcdef":
        site.tool(name, "echo", server=name)
    site.config["limits"]["duration"] = "5m"
    site.agent("""
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}
        result(told=mcp("initialize", hello)["result"]["instructions"],
               replies=[call(name, {"message": name})["response"] for name in "abcdef"])""")
    result = site.start().wait(timeout=300).result
    assert result["replies"] == [f"Echo: {name}" for name in "abcdef"]
    assert result["told"].count((EVERYTHING.parent / "docs/instructions.md").read_text()) == 6


def test_server_filesystem_keeps_its_folders_and_outlives_an_oversized_result(site):
    notes = site.write("notes/large.txt", "x" * (1 << 20)).parent
    site.write("notes/small.txt", "small")
    site.config["servers"] = {"main": local(FILESYSTEM, notes, read=[notes])}
    site.config["limits"]["frame"] = "2MiB"
    site.tool("read", "read_text_file")
    site.tool("folders", "list_allowed_directories")
    large, small, folders = site.replies(
        ("read", {"path": f"{notes}/large.txt"}), ("read", {"path": f"{notes}/small.txt"}), ("folders", {}))
    assert (large["reason"], small["response"]) == ("response_too_large", "small")
    assert folders["response"].splitlines()[1:] == [str(notes)]


# On stdio, which era is detected depends on how fast Node starts.
@pytest.mark.parametrize("transport,era,version", [
    ("stdio", "legacy", "2025-11-25"), ("stdio", "modern", "2026-07-28"),
    ("http", "legacy", "2025-11-25"), ("http", "detect", "2026-07-28")])
def test_the_official_server_package(site, launch, transport, era, version):
    script = site.write("official/main.mjs", (FIXTURES / "official.mjs").read_text())
    (script.parent / "node_modules").symlink_to(MODULES)
    keys = local(script, "stdio", read=[script.parent])
    if transport == "http":
        keys = {"url": f"http://127.0.0.1:{int(launch(NODE, script, 'http')[1])}/mcp"}
    site.config["servers"] = {"main": {**keys, "mcp": era}}
    site.tool("greet")
    site.tool("redefine")
    site.agent("""
        first = call("greet", {"who": " 世界"})
        call("redefine")
        while (last := call("greet", {"who": "you"}))["allowed"]:
            time.sleep(0.02)
        result(first=first["response"], last=last["reason"])""")
    run = site.run()
    assert run.result == {"first": "Hello,  世界", "last": "tool_closed"}
    assert run.audit("server")[0]["detail"].endswith(version)


INVALID = ["invalid_" + name for name in (
    "array_header", "colon_in_name", "control_char_name", "duplicate_diff_case", "duplicate_same_case", "empty_header",
    "non_ascii_name", "null_header", "number_header", "object_header", "space_in_name")]
SCHEMA_TOOLS = ["json_schema_2020_12_tool", "json_schema_echo"]
SCENARIOS = [
    ("legacy", "initialize", "2025-11-25", []),
    ("legacy", "tools_call", "2025-11-25", ["add_numbers"]),
    ("legacy", "sse-retry", "2025-11-25", ["test_reconnection"]),
    ("legacy", "elicitation-sep1034-client-defaults", "2025-11-25", []),
    ("modern", "sep-2322-client-request-state", "2026-07-28", []),
    ("modern", "tools_call", "2026-07-28", ["add_numbers"]),
    ("modern", "request-metadata", "2026-07-28", []),
    ("modern", "http-standard-headers", "2026-07-28", ["test_headers", "my-hyphenated-tool"]),
    ("modern", "http-custom-headers", "2026-07-28", ["test_custom_headers", "test_custom_headers_null"]),
    ("modern", "http-invalid-tool-headers", "2026-07-28", ["valid_tool", *INVALID]),
    ("modern", "json-schema-ref-no-deref", "2026-07-28", ["lookup_user"]),
    ("modern", "json-schema-2020-12-preservation", "2026-07-28", SCHEMA_TOOLS),
]
# These scenarios ask questions, so their agent is the official client, which calls each tool and accepts each form.
ASKING = {"elicitation-sep1034-client-defaults": ["test_client_elicitation_defaults"],
          "sep-2322-client-request-state": [f"test_mrtr_{name}" for name in (
              "echo_state", "no_state", "unrelated", "no_result_type")]}
ANSWERING = """
const sdk = require("/peers/node_modules/@modelcontextprotocol/sdk/dist/cjs/client/index.js");
const http = require("/peers/node_modules/@modelcontextprotocol/sdk/dist/cjs/client/streamableHttp.js");
const types = require("/peers/node_modules/@modelcontextprotocol/sdk/dist/cjs/types.js");
const client = new sdk.Client({name: "t", version: "1"}, {capabilities: {elicitation: {form: {applyDefaults: true}}}});
client.setRequestHandler(types.ElicitRequestSchema, () => ({action: "accept", content: {}}));
client.connect(new http.StreamableHTTPClientTransport(new URL(process.env.CORDON_MCP_URL))).then(async () => {
  for (const {name} of (await client.listTools()).tools) await client.callTool({name, arguments: {}});
  await client.close();
});
"""
# The suite appends its URL to a command. This one puts it in the configuration, and becomes `cordon run`.
CLIENT = """
import os, pathlib, sys
config = pathlib.Path("cordon.toml")
config.write_text(config.read_text().replace("SUITE_URL", sys.argv[1]))
pathlib.Path("input").write_text(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
os.execv("./cordon", ["cordon", "run", "cordon.toml", "--input", "input"])
"""


@pytest.mark.parametrize("suite,scenario,version,tools", SCENARIOS, ids=["-".join(each[:3]) for each in SCENARIOS])
def test_conformance(site, suite, scenario, version, tools):
    site.config["servers"] = {"main": {"url": "SUITE_URL"}}
    for name in ASKING.get(scenario, tools):
        site.tool(name)
    site.agent(f"""
        given = {{each["name"]: each["arguments"] for each in json.loads(first_line).get("toolCalls", [])}}
        for tool in mcp("tools/list")["result"]["tools"]:
            if tool["name"] == "json_schema_2020_12_tool":
                given["json_schema_echo"] = {{"schema": tool["inputSchema"]}}
        for name in {tools!r}:
            if name not in ("json_schema_2020_12_tool", "lookup_user"):
                assert call(name, given.get(name, {{"a": 2, "b": 3}}))["allowed"] != name.startswith("invalid_")""")
    if scenario in ASKING:
        site.config["sandbox"]["read_only"].update({"/node": CACHE / "node22", "/peers": CACHE / "peers"})
        site.config["agent"] = {"protocol": "text", "command": ["/node/bin/node", "-e", ANSWERING]}
    site.save()
    site.write("client.py", CLIENT)
    (site.folder / "cordon").symlink_to(site.programs / "cordon")
    done = subprocess.run(
        [*ISOLATED, NODE, MODULES / f"conformance-{suite}/dist/index.js", "client", "--scenario", scenario,
         "--command", f"{PYTHON} -S client.py", "--output-dir", "results",
         *(["--spec-version", version] if suite == "modern" else [])],
        cwd=site.folder, env=site.env, capture_output=True, text=True, timeout=120)
    [checks] = [json.loads(file.read_text()) for file in site.folder.glob("results/*/checks.json")]
    # One check is a stopwatch, which a loaded machine fails by being late. Being early still counts.
    statuses = {check["status"] for check in checks
                if check["id"] != "client-sse-retry-timing" or check.get("details", {}).get("tooEarly", True)}
    assert statuses - {"INFO", "SKIPPED"} == {"SUCCESS"}, done.stdout + done.stderr
    [folder] = site.run_folders()
    assert json.loads((folder / "report.json").read_text())["ending"] == "completed", done.stderr


def test_every_scenario_is_run_or_is_listed_as_left_out():
    listed = subprocess.run([NODE, MODULES / "conformance-modern/dist/index.js", "list"], capture_output=True,
                            text=True).stdout
    names = re.findall(r"- (\S+)", listed.partition("Client scenarios")[2].partition("Authorization server")[0])
    left_out = {name for name in names if not name.startswith("auth/")} - {each[1] for each in SCENARIOS}
    [row] = re.findall(r"^\| Client \|(.*?)\|", (ROOT / "docs/testing.md").read_text(), re.MULTILINE)
    assert left_out == set(re.findall(r"`(.*?)`", row))
