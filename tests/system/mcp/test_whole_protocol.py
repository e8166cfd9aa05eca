"""Resources, prompts, progress and forms, between the official servers and clients of both eras."""
import subprocess

import pytest

from harness.site import CACHE, FIXTURES

NODE, MODULES = CACHE / "node22/bin/node", CACHE / "peers/node_modules"


@pytest.mark.parametrize("transport,era", [("stdio", "legacy"), ("stdio", "modern"), ("http", "modern")])
def test_the_official_clients_use_all_that_an_official_server_has(site, request, transport, era):
    script = site.write("server/main.mjs", (FIXTURES / "whole_server.mjs").read_bytes())
    (script.parent / "node_modules").symlink_to(MODULES)
    keys = {"command": [NODE, script, "stdio"], "unmeasured": True, "read": [CACHE / "node22", MODULES, script.parent]}
    if transport == "http":
        server = subprocess.Popen([NODE, script, "http"], stdout=subprocess.PIPE)
        request.addfinalizer(lambda: (server.kill(), server.communicate()))
        keys = {"url": f"http://127.0.0.1:{int(server.stdout.readline())}/mcp"}
    site.config["servers"] = {"main": {**keys, "mcp": era}}
    for name in ("find", "slow", "greet"):
        site.tool(name)
    sink = {"server": "main", "ceiling": "confidential"}
    site.config["resources"] = {"manual": {**sink, "allow": ["doc://manual/*"]}}
    site.config["prompts"] = {"review": {**sink, "name": "code.review"}}
    site.write("agent/client.cjs", (FIXTURES / "whole_client.cjs").read_bytes())
    site.config["sandbox"]["read_only"].update({"/node": CACHE / "node22", "/peers": CACHE / "peers"})
    site.config["agent"] = {"protocol": "text", "command": ["/node/bin/node", "/agent/client.cjs"]}
    site.config["stderr"] = {"ceiling": "confidential"}
    run = site.run()
    assert run.result == 2 * [{
        "resources": ["doc://manual/intro"], "templates": ["doc://manual/page/{n}"],
        "linked": "Text of doc://manual/page/7", "denied": -32602, "prompts": ["review"], "prompt": "Review x",
        "progress": [1, 2], "slow": "done", "asked": ["Who?"], "greeting": "Hello, Ada"}]
    assert [row["sink"] for row in run.audit("intent")][:8] == [
        "manual", "manual", "find", "manual", "review", "slow", "greet", "greet"]
    assert b"doc://manual/page" not in run.leftovers()
