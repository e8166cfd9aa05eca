"""Subscriptions' logins, and the variables that select a cloud."""
import pytest

from agents.daily import ACCOUNT, LOGIN, composed, log_in_everywhere, own, stand_in, stored_bytes, work
from harness.provider import Provider

CALLS = {
    "claude-code": ("claude", "/v1/messages", '{"model": "claude-x", "max_tokens": 1, "messages": []}'),
    "codex": ("codex", "/v1/responses", '{"model": "gpt-x", "input": []}'),
}


def call_as_a_stranger(site, name, provider):
    program, path, body = CALLS[name]
    site.env |= {"ANTHROPIC_BASE_URL": provider.url, "OPENAI_BASE_URL": provider.url}
    stand_in(site, program, f"env | tee ~/env; curl -s -H 'Content-Type: application/json' -d '{body}' "
                            "-H 'Authorization: Bearer stranger' -H 'x-api-key: stranger' "
                            f"-H 'chatgpt-account-id: stranger' http://127.0.0.1:8400{path}")
    return work(site, name)


@pytest.mark.parametrize("name", CALLS)
def test_only_the_operators_login_passes_and_it_is_stored_nowhere(user, name):
    log_in_everywhere(user)
    with Provider() as provider:
        run, seen = call_as_a_stranger(user, name, provider)
    [request] = provider.requests
    assert request.headers["authorization"] == f"Bearer {LOGIN}{user.canary}" and not provider.saw("stranger")
    assert name != "codex" or request.headers["chatgpt-account-id"] == ACCOUNT + user.canary
    assert "your login stays in ~/." in run.stderr
    assert user.canary not in seen + run.stderr and user.canary.encode() not in stored_bytes(user)


@pytest.mark.parametrize("settings, env", [
    ({}, {"CLAUDE_CODE_OAUTH_TOKEN": "chosen-token"}),
    ({}, {"CLAUDE_CODE_OAUTH_TOKEN": "other-token", "ANTHROPIC_API_KEY": "chosen-token"}),
    ({"env": {"ANTHROPIC_AUTH_TOKEN": "chosen-token"}}, {"ANTHROPIC_API_KEY": "other-token"}),
    ({"apiKeyHelper": "echo chosen-token"}, {}),
])
def test_a_key_wins_over_the_saved_login_as_it_does_outside(user, settings, env):
    log_in_everywhere(user)
    own(user, ".claude/settings.json", settings)
    user.env |= env
    with Provider() as provider:
        assert "chosen-token" not in call_as_a_stranger(user, "claude-code", provider)[1]
    assert [each.key for each in provider.requests] == ["chosen-token"]


def test_a_login_is_only_for_its_vendors_program_and_is_never_refreshed(user):
    log_in_everywhere(user, ends=1000)
    user.env["CLAUDE_CODE_OAUTH_TOKEN"] = user.canary
    assert "OPENAI_API_KEY is not set" in user.cordon("start", "opencode", "project").stderr
    del user.env["CLAUDE_CODE_OAUTH_TOKEN"]
    done = user.cordon("start", "claude-code", "project")
    assert done.returncode == 2 and "has expired" in done.stderr and "run `claude` once" in done.stderr
    assert "with your credentials" in user.cordon("start", "claude-code", "home/.claude").stderr
    assert composed(user, "codex")["models"]["main"]["url"] == "https://chatgpt.com/backend-api/codex"


VERTEX = {"CLAUDE_CODE_USE_VERTEX": "1", "ANTHROPIC_VERTEX_PROJECT_ID": "p"}


@pytest.mark.parametrize("name, env, api, url", [
    ("claude-code", {"CLAUDE_CODE_USE_MANTLE": "1", "AWS_REGION": "eu-west-1", "AWS_BEARER_TOKEN_BEDROCK": "k"},
     "bedrock-messages", "https://bedrock-mantle.eu-west-1.api.aws/anthropic"),
    ("claude-code", VERTEX | {"CLOUD_ML_REGION": "global"},
     "vertex-messages", "https://aiplatform.googleapis.com/v1/projects/p/locations/global"),
    ("claude-code", VERTEX,
     "vertex-messages", "https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5"),
    ("claude-code", {"CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_FOUNDRY_RESOURCE": "r",
                     "ANTHROPIC_FOUNDRY_API_KEY": "k"},
     "foundry-messages", "https://r.services.ai.azure.com/anthropic"),
    ("claude-code", {"CLAUDE_CODE_USE_VERTEX": "0"}, "anthropic-messages", "https://api.anthropic.com/v1"),
    ("gemini-cli", {"GOOGLE_GENAI_USE_VERTEXAI": "true", "GOOGLE_CLOUD_PROJECT": "p"},
     "vertex-gemini", "https://aiplatform.googleapis.com/v1/projects/p/locations/global"),
])
def test_the_variables_that_select_a_cloud_are_followed(user, name, env, api, url):
    user.env |= env | {"ANTHROPIC_API_KEY": user.canary}
    model = composed(user, name)["models"]["main"]
    assert (model["api"], model["url"]) == (api, url)
    assert (model.get("key_env") == "ANTHROPIC_API_KEY") == (api == "anthropic-messages")


def test_codex_keeps_its_own_provider_and_an_unknown_cloud_is_refused(user):
    log_in_everywhere(user)
    own(user, ".codex/config.toml", 'model = "own"\nmodel_provider = "corp"\n[model_providers.corp]\n'
                                    'base_url = "https://llm.test/v1"\nenv_key = "CORP_KEY"\n')
    model = composed(user, "codex")["models"]["main"]
    assert (model["url"], model["key_env"]) == ("https://llm.test/v1", "CORP_KEY")
    assert "own" in model["allow"] and "headers" not in model
    user.env["CLAUDE_CODE_USE_BEDROCK"] = "1"
    assert "CLAUDE_CODE_USE_MANTLE=1" in user.cordon("start", "claude-code", "project").stderr
