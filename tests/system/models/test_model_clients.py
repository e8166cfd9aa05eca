"""Real agents in the modes that need more of a provider than their presets do."""
import tomllib

import pytest

from agents.agents import AGENTS
from agents.project import make_project
from harness.loopback import key_of
from harness.provider import MESSAGES, Provider, Say


def run_whole(site):
    run = site.start(b"Say hello").wait(timeout=240)
    assert run.code == 0 and "All done." in run.stdout, run.stderr + run.stdout
    assert "removed from model requests" not in run.stderr and run.audit("denial") + run.audit("refusal") == []


def test_claude_code_works_in_auto_mode(site):
    agent = AGENTS["claude-code"]
    with Provider([agent.shell("touch new && echo made $((6 * 7))"), Say("All done. {results}")]) as provider:
        site.config = agent.configuration(site, provider.url, key_of(site))
        command = site.config["agent"]["command"]
        command[command.index("--dangerously-skip-permissions")] = "--permission-mode=auto"
        run_whole(site)
    first = provider.requests[0]
    assert first.json["safeguards"][0]["type"] in first.headers["anthropic-beta"].replace("-", "_")
    assert provider.saw("made 42")


@pytest.mark.parametrize("api, base, switches", [
    ("foundry-messages", "/anthropic", {"CLAUDE_CODE_USE_FOUNDRY": "1"}),
    ("bedrock-messages", "/anthropic", {"CLAUDE_CODE_USE_MANTLE": "1", "AWS_REGION": "us-east-1"}),
    ("vertex-messages", "/v1/projects/mine/locations/global",
     {"CLAUDE_CODE_USE_VERTEX": "1", "CLAUDE_CODE_SKIP_VERTEX_AUTH": "1", "CLOUD_ML_REGION": "global",
      "ANTHROPIC_VERTEX_PROJECT_ID": "any"}),
], ids=["foundry", "bedrock", "vertex"])
def test_claude_code_works_with_each_cloud(site, api, base, switches):
    with Provider([Say("All done.")]) as provider:
        site.config = AGENTS["claude-code"].configuration(site, provider.url.removesuffix("/v1") + base, key_of(site))
        site.config["models"]["main"].update(api=api, allow=["claude-*", "anthropic.claude-*"])
        site.config["agent"]["env"] |= switches
        run_whole(site)
    assert {(request.path.startswith(base), request.key) for request in provider.requests} == {(True, key_of(site))}


def test_codex_keeps_the_headers_that_go_with_its_body(site):
    with Provider([Say("All done.")]) as provider:
        site.config = AGENTS["codex"].configuration(site, provider.url, key_of(site))
        run_whole(site)
    [request] = provider.requests
    assert request.headers["x-openai-internal-codex-responses-lite"] == "true"
    assert request.headers["session-id"] == request.json["client_metadata"]["session_id"]


def test_opencode_is_started_with_the_presets_model_of_anthropic(site):
    with Provider([Say("All done.")]) as provider:
        make_project(site)
        site.env["ANTHROPIC_API_KEY"] = key_of(site)
        started = tomllib.loads(site.cordon("start", "opencode", "project", "--print").stdout)
        site.config = AGENTS["opencode"].configuration(site, provider.url, key_of(site))
        env = site.config["agent"]["env"]
        env |= {name: started["agent"]["env"][name] for name in ("MODEL", "MODEL_SDK")}
        site.config["models"]["main"] = started["models"]["main"] | {"url": provider.url}
        run_whole(site)
    assert {(request.api, request.json["model"]) for request in provider.requests} == {
        (MESSAGES, env["MODEL"])}
