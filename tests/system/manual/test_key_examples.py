"""The example of each key in docs/configuration.md, given to the real reader in every table that takes the key."""
import json
import re
import tomllib

import jsonschema
import pytest

from harness.manual import merge
from harness.site import ROOT, to_toml
from harness.stored import keygen

PAGE = (ROOT / "docs/configuration.md").read_text()
SECTIONS = dict(re.findall(r"^## `?\[?(.*?)\]?`?\n(.*?)(?=^## |\Z)", PAGE, re.M | re.S))
EXAMPLES = {title: found for title, text in SECTIONS.items() if (found := re.findall(r"^Example: `(.*)`", text, re.M))}
SCHEMA = jsonschema.Draft7Validator(json.loads((ROOT / "config/packaging/cordon.schema.json").read_text()))

CEILING = {"ceiling": "confidential"}
LOCAL, REMOTE = {"command": ["/bin/true"], "unmeasured": True}, {"url": "http://127.0.0.1/mcp"}
MODEL = {"api": "openai-chat", "url": "http://127.0.0.1", "allow": ["gpt-5-mini"], **CEILING}
BASE = {"agent": {"command": ["/bin/true"], "protocol": "text"}, "labels": {"input": "confidential"},
        "approvals": CEILING, "stderr": CEILING, "servers": {"crm": REMOTE}}
# The least that each table needs beside the key under test.
LEAST = {
    "servers.NAME": LOCAL, "tools.ALIAS": {"server": "crm", **CEILING}, "prompts.ALIAS": {"server": "crm", **CEILING},
    "resources.ALIAS": {"server": "crm", "allow": ["doc://*"], **CEILING}, "models.ALIAS": MODEL,
    "http.ALIAS": {"url": "http://127.0.0.1", "allow": [], **CEILING}, "workspace": CEILING, "home": CEILING,
    "result": CEILING, "ports": {"forward": [3000], **CEILING}, "hidden": {"model": "main"}, "policy": {"files": []},
    "transcript": {"recipient": "auditor.pub", **CEILING}, "telemetry": {"otlp": "http://127.0.0.1"},
    "OAuth keys": {"client_id": "mine"}}
# What some keys cannot go without.
DOCKER = {"runtime": "docker", "image": "sha256:" + "0" * 64}
BESIDE = {("sandbox", "runtime"): DOCKER, ("sandbox", "image"): DOCKER, ("sandbox", "socket"): DOCKER,
          ("servers.NAME", "sha256"): {"unmeasured": False}, ("models.ALIAS", "key_refresh"): {"key_command": ["true"]},
          ("Hiding keys", "show_label"): {"hide": [""]}, ("Secrets", "refresh"): {"command": ["true"]},
          ("Secrets", "prefix"): {"env": "TOKEN"}, ("Secrets", "default"): {"env": "TOKEN"}}


def places(title):
    """The tables that take a section's keys, by the page's own links."""
    if title in ("OAuth keys", "Secrets") or not title[0].isupper():
        return [title]
    return [name for name in EXAMPLES if f"the [{title.lower()}]" in " ".join(SECTIONS[name].split("###")[0].split())]


def configuration(title, place, line):
    [(key, value)] = tomllib.loads(line).items()
    is_remote = place == "servers.NAME" and (title == "Connection keys" or key in ("url", "oauth"))
    table = {**(REMOTE if is_remote else LEAST.get(place, {})), **BESIDE.get((title, key), {}), key: value}
    path = {"OAuth keys": "servers.crm.oauth", "Secrets": "servers.crm.headers.X-Key"}.get(place, place)
    for name in reversed(path.split(".")):
        table = {name: table}
    config = json.loads(json.dumps(BASE | ({"models": {"main": MODEL}} if place == "hidden" else {})))
    merge(config, table)
    return config


@pytest.mark.parametrize("title", EXAMPLES)
def test_the_reader_and_the_schema_accept_each_example(site, title):
    for name in ("crm/file", "manuals/file", "project/file", "server.py", "policy.cedar"):
        site.write(name, "")
    keygen(site, "auditor")
    assert len(EXAMPLES[title]) == SECTIONS[title].count("\n### ") and places(title)
    for place in places(title):
        for line in EXAMPLES[title]:
            config = configuration(title, place, line)
            SCHEMA.validate(config)
            values = [f"--set={name}=1" for name in config.get("policy", {}).get("params", [])]
            # The input is opened once the whole configuration is accepted, and before anything is started or dialled.
            done = site.cordon("run", site.write("cordon.toml", to_toml(config)), "--input", "absent.json", *values)
            assert done.returncode == 2 and "absent.json" in done.stderr, f"{line} in [{place}]: {done.stderr}"


def test_a_wrong_value_would_be_noticed(site):
    config = configuration("limits", "limits", 'memory = "lots"')
    done = site.cordon("run", site.write("cordon.toml", to_toml(config)), "--input", "absent.json")
    assert "limits.memory" in done.stderr and "absent.json" not in done.stderr
