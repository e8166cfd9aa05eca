"""The official conformance suite's scenarios for authorization, with Cordon as the client."""
import json
import re
import subprocess

import pytest

from harness.oauth import BROWSER, own_network
from harness.site import CACHE, PYTHON, ROOT

NODE = CACHE / "node22/bin/node"
SUITE = [NODE, CACHE / "peers/node_modules/conformance-modern/dist/index.js"]
pytestmark = pytest.mark.skipif(not NODE.exists(), reason="no Node 22; tests/agents/install says how to get it")

GRANTED = ["metadata-default", "metadata-var1", "metadata-var2", "metadata-var3", "basic-cimd", "pre-registration",
           "scope-from-www-authenticate", "scope-from-scopes-supported", "scope-omitted-when-undefined",
           "token-endpoint-auth-basic", "token-endpoint-auth-post", "token-endpoint-auth-none", "offline-access-scope",
           "offline-access-not-supported", "authorization-server-migration", "iss-supported", "iss-not-advertised",
           "2025-03-26-oauth-metadata-backcompat"]
# With what Cordon must say.
REFUSED = {"scope-retry-limit": "lacks a scope", "resource-mismatch": "not for its own URL",
           "metadata-issuer-mismatch": "cannot be believed",
           **dict.fromkeys(["iss-supported-missing", "iss-wrong-issuer", "iss-unexpected", "iss-normalized"],
                           "as its issuer")}
# An operator: configures the client that the scenario gives, logs in and runs, and once more if told to log in.
CLIENT = """
import json, os, pathlib, subprocess, sys
given, oauth = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}")), "true"
if "client_secret" in given:
    os.environ["SECRET"] = given["client_secret"]
    oauth = '{ client_id = "%s", client_secret = { env = "SECRET" } }' % given["client_id"]
if os.environ["MCP_CONFORMANCE_SCENARIO"] == "auth/basic-cimd":
    oauth = '{ client_id = "https://conformance-test.local/client-metadata.json" }'
config = pathlib.Path("cordon.toml")
config.write_text(config.read_text().replace("SUITE_URL", sys.argv[1]).replace('"OAUTH"', oauth))
for _ in range(2):
    with open("said", "w") as said:
        failed = subprocess.call("./cordon login cordon.toml main && ./cordon run cordon.toml --input input",
                                 shell=True, stdin=subprocess.DEVNULL, stdout=said, stderr=said)
    if "cordon login" not in pathlib.Path("said").read_text():
        break
sys.exit(failed)
"""


@pytest.mark.parametrize("scenario", [*GRANTED, *REFUSED])
def test_scenario(site, scenario):
    site.config["servers"] = {"main": {"url": "SUITE_URL", "oauth": "OAUTH"}}
    site.tool("try", "test-tool")
    site.agent("result(told=mcp('tools/call', {'name': 'try'})['result']['content'][0]['text'])")
    site.save()
    site.write("input", "{}")
    site.write("client.py", CLIENT)
    site.write("browser", BROWSER).chmod(0o755)
    (site.folder / "cordon").symlink_to(site.programs / "cordon")
    version = "2025-03-26" if scenario.startswith("2025") else "2026-07-28"
    with own_network():  # The suite listens on every interface.
        done = subprocess.run(
            [*SUITE, "client", "--scenario", "auth/" + scenario, "--spec-version", version, "--output-dir", "results",
             "--command", f"{PYTHON} -S client.py"], cwd=site.folder, env=site.env | {"BROWSER": "./browser"},
            capture_output=True, text=True, timeout=120)
    said = (site.folder / "said").read_text()
    [checks] = [json.loads(file.read_text()) for file in site.folder.glob("results/**/checks.json")]
    assert [check for check in checks if check["status"] not in ("SUCCESS", "INFO", "SKIPPED")] == [], said
    assert done.returncode == 0 and "SUCCESS" in {check["status"] for check in checks}, done.stderr
    assert REFUSED.get(scenario, '{"told":"test"}') in said


def test_the_manual_gives_a_reason_for_each_other_scenario():
    listed = set(re.findall(r"- auth/(\S+)", subprocess.check_output([*SUITE, "list"], text=True)))
    section = (ROOT / "docs/credentials.md").read_text().partition("## Conformance")[2]
    left_out = set(re.findall(r"`auth/(\S+)`", section))
    assert listed - {*GRANTED, *REFUSED} == left_out
    assert f"{len(listed - left_out)} of its {len(listed)}" in section
