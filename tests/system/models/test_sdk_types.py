"""Every member and type in the official SDKs' requests passes whole, or is held back on purpose.

When this fails after an SDK's upgrade, judge each new place by whether it is a way out, and add it to its dialect's
table in gatewayd/model/dialects/ or to HELD_BACK.
"""
import json
import re
import subprocess
import tomllib

from harness.loopback import add_model, ask, http_agent, send_all
from harness.provider import CHAT, GEMINI, MESSAGES, RESPONSES, Provider, Raw
from harness.site import CACHE, ROOT

FEATURES = ["web_search", "remote_mcp", "code_execution", "remote_urls", "store"]
# With every feature granted. Each is a pattern for a place, and covers what lies within it.
HELD_BACK = {
    "another model, which `allow` would not see": [
        "fallbacks", r"(tools|definition):(advisor_\d+|image_generation)", "tool_choice:image_generation",
        "routingConfig", "modelSelectionConfig"],
    "someone else's account, bucket, template or server": [
        "billing_policy", "generationOutputConfig", "gcsUri", "modelArmorConfig", r"tools\.retrieval"],
    "a URL may hide under any key": [r"prompt\.variables"],
    "the SDK leaves the type open, so the sample has none that is real": [
        r"allowed_tools\.tools", r"(?<=responses )context_management"],
}
# Betas of other endpoints than Messages, and of the billing that is held back above.
OTHER_BETAS = (r"(user-profiles|managed-agents|dreaming|agent-memory|mcp-tunnels|ce|spend-limit|telemetry|webhooks"
               r"|admin|analytics|experimental-claude-tag|efs|platform-efs|google-managed-data-controls)-")


def test_cordon_is_up_to_date_with_the_sdks(site):
    script = ROOT / "tests/agents/request_types.cjs"
    found = json.loads(subprocess.check_output([CACHE / "node22/bin/node", script, CACHE / "agents/node_modules"]))
    check_each_place_passes_whole_or_is_held_back(site, found)
    check_each_beta_passes_or_is_for_another_endpoint(site, found)
    rows = tomllib.loads((ROOT / "config/agents/opencode.toml").read_text())["first"]
    assert {row["env"]["MODEL"].partition(":-")[2].rstrip("}") for row in rows} <= set(found["models"])


def check_each_place_passes_whole_or_is_held_back(site, found):
    # Vertex's embeddings are another dialect, which Cordon does not serve.
    samples = [sample for sample in found["requests"] if not sample[1].endswith(":predict")]
    site.config["limits"].update(calls=len(samples) + 1, duration="5m")
    with Provider(lambda request: Raw(b"{}")) as provider:
        for api in (CHAT, RESPONSES, MESSAGES, GEMINI, "vertex-gemini"):
            add_model(site, provider, api, allow=["m"], features=FEATURES)
        http_agent(site, "result(statuses=[exchange(request(*each[1:]))['status'] for each in given])")
        statuses = site.start(samples).wait(timeout=240).result["statuses"]

    arrived = iter(provider.requests)
    stopped = {place for (place, _, sent), status in zip(samples, statuses, strict=True)
               if status != 200 or next(arrived).json != sent}
    patterns = [pattern for patterns in HELD_BACK.values() for pattern in patterns]
    covered = {pattern: {place for place in stopped if re.search(rf"\b{pattern}\b", place)} for pattern in patterns}
    assert sorted(stopped.difference(*covered.values())) == []
    assert [pattern for pattern, places in covered.items() if not places] == []
    assert len(samples) - len(stopped) > 3000 and set(statuses) == {200, 403}


def check_each_beta_passes_or_is_for_another_endpoint(site, found):
    with Provider() as provider:
        add_model(site, provider, MESSAGES, features=FEATURES)
        send_all(site, [(*ask(MESSAGES), f"anthropic-beta: {','.join(found['betas'])}\r\n")])
    assert provider.requests[0].headers["anthropic-beta"].split(",") == [
        name for name in found["betas"] if not re.match(OTHER_BETAS, name)]
