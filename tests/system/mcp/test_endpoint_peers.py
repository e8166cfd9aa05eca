"""The official SDK clients and conformance suite against the endpoint. They run in the sandbox, as the agent."""
import re
from fnmatch import fnmatch

import pytest

from harness.loopback import add_conformance_tools
from harness.site import CACHE, FIXTURES, ROOT

NODE = "/node/bin/node"
BOTH = {"tools-list", "json-schema-2020-12", "dns-rebinding-protection", "prompts-list",
        *(f"tools-call-{kind}" for kind in (
            "simple-text", "image", "audio", "embedded-resource", "mixed-content", "error", "with-progress")),
        *(f"resources-{kind}" for kind in ("list", "read-text", "read-binary", "templates-read")),
        *(f"prompts-get-{kind}" for kind in ("simple", "with-args", "embedded-resource", "with-image"))}
LEGACY = BOTH | {"server-initialize", "ping", "tools-call-elicitation", "elicitation-sep1034-defaults",
                 "elicitation-sep1330-enums"}
MODERN = BOTH | {"server-stateless", "caching", "http-header-validation", "http-custom-header-server-validation",
                 "server-sse-multiple-streams", "sep-2164-resource-not-found",
                 *(f"input-required-result-{kind}" for kind in (
                     "basic-elicitation", "request-state", "multi-round", "missing-input-response", "non-tool-request",
                     "result-type", "unsupported-methods", "tampered-state", "validate-input"))}
# The scenarios, and the checks inside others, that the manual lists as left out.
EXCUSED = re.findall(r"`([a-z0-9*-]+)`", "".join(
    re.findall(r"^\| Server \|(.*?)\|", (ROOT / "docs/testing.md").read_text(), re.MULTILINE)))


def is_excused(name):
    return any(fnmatch(name, pattern) for pattern in EXCUSED)


def node_agent(site, *command):
    site.config["sandbox"]["read_only"].update({"/node": CACHE / "node22", "/peers": CACHE / "peers"})
    site.config["agent"] = {"protocol": "text", "command": list(command)}
    site.config["stderr"] = {"ceiling": "confidential"}
    site.config["limits"]["duration"] = "4m"


def test_the_official_clients_work_in_both_eras(site):
    site.tool("lookup", "echo")
    site.tool("publish", "echo", ceiling="public")
    site.write("agent/client.cjs", (FIXTURES / "sdk_client.cjs").read_bytes())
    node_agent(site, NODE, "/agent/client.cjs")
    assert site.run().result == [
        {"version": version, "tools": ["lookup", "publish"], "allowed": [False, '{"n": 1}'], "unknown": -32602,
         "denied": [True, "Cordon denied this call: sink_ceiling. This run holds data that may not be sent there."]}
        for version in ("2025-11-25", "2025-11-25", "2026-07-28")]
    assert len(site.received()) == 3


def run_suite(site, package, version):
    """The checks of every server scenario of this revision, by scenario."""
    add_conformance_tools(site)
    site.agent(f"""
        import pathlib, subprocess
        subprocess.run(["{NODE}", "/peers/node_modules/{package}/dist/index.js", "server", "--suite", "all",
                        "--spec-version", "{version}", "--url", os.environ["CORDON_MCP_URL"], "-o", "/tmp/out"],
                       stdout=subprocess.DEVNULL)
        print(json.dumps({{file.parent.name: json.loads(file.read_text())
                          for file in pathlib.Path("/tmp/out").glob("*/checks.json")}}))
    """)
    node_agent(site, *site.config["agent"]["command"])
    found = site.start().wait(timeout=300).result
    return {re.fullmatch(r"server-(.*)-\d{4}-\d\d-\d\dT.*", folder)[1]: checks for folder, checks in found.items()}


@pytest.mark.parametrize("package, version, applying", [
    ("conformance-legacy", "2025-11-25", LEGACY), ("conformance-modern", "2025-11-25", LEGACY),
    ("conformance-modern", "2026-07-28", MODERN)], ids=["0.1-legacy", "0.2-legacy", "0.2-modern"])
def test_the_conformance_scenarios_that_apply_pass(site, package, version, applying):
    found = {name: checks for name, checks in run_suite(site, package, version).items()
             if name in applying or not is_excused(name)}
    assert set(found) == applying
    for name, checks in found.items():
        assert any(check["status"] == "SUCCESS" for check in checks), name
        assert [check for check in checks
                if check["status"] in ("FAILURE", "WARNING") and not is_excused(check["id"])] == []
