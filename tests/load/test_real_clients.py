"""A real agent meets a provider's error inside Cordon as it does outside."""
import json
import os
import subprocess
import sys

import pytest

from agents.agents import AGENTS, preset_of
from harness.loopback import key_of
from harness.provider import Fail, Provider, Raw, Say, in_turn
from harness.site import BUILD, CACHE, PYTHON, ROOT

PROMPT, ANSWER, FLAGGED = "Say that it is done.", "The work is finished.", "This prompt was flagged."
TOO_LONG = "input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000"
SLOW_DOWN = b'{"error": {"type": "requests", "code": "rate_limit_exceeded", "message": "Rate limit reached."}}'
# The agent, and the provider's answers in turn. The last one repeats.
CASES = {
    "too-long": ("claude-code", [Fail(400, TOO_LONG, "invalid_request_error"), Say(ANSWER)]),
    "rate-limit": ("codex", [Raw(SLOW_DOWN, 429, (*Raw.headers, ("Retry-After", "8"))), Say(ANSWER)]),
    "flagged-status": ("codex", [Fail(400, FLAGGED, "invalid_prompt")]),
    "flagged-stream": ("codex", [Fail(400, FLAGGED, "invalid_prompt", in_stream=True)]),
}


def outcome(provider, code, stdout, stderr):
    sent = [{"api": each.api, "max_tokens": each.json.get("max_tokens")} for each in provider.requests if each.api]
    return {"succeeded": code == 0, "stdout": stdout, "stderr": stderr, "sent": sent}


def inside(site, case):
    preset, steps = CASES[case]
    with Provider(in_turn(*steps, then=steps[-1])) as provider:
        site.config = AGENTS[preset].configuration(site, provider.url, key_of(site))
        run = site.start(PROMPT.encode()).wait(timeout=240)
    return outcome(provider, run.code, run.stdout, run.stderr)


def outside(home, case):
    """Runs this file as a program, in namespaces whose only network is their own loopback."""
    done = subprocess.run(
        ["unshare", "--net", "--pid", "--mount-proc", "--kill-child", "sh", "-c", 'ip link set lo up && exec "$@"', "-",
         PYTHON, "-B", __file__, case], cwd=home, capture_output=True, text=True, timeout=240,
        env={"PATH": f"{CACHE}/node22/bin:/usr/sbin:/usr/bin:/bin", "HOME": home, "PYTHONPATH": ROOT / "tests",
             "CORDON_BUILD": BUILD, "CORDON_TEST_CACHE": CACHE})
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def unconfined(case):
    """The preset's agent without Cordon's tools, and with the mock on the port where Cordon would be."""
    preset, steps = CASES[case]
    agent = preset_of(preset)["agent"]
    program, *arguments = agent["command"]
    arguments = ["--print"] if preset == "claude-code" else [
        *arguments[:-1], "-c", "mcp_servers.cordon.enabled=false", "-"]
    env = {**agent["env"], "ANTHROPIC_BASE_URL": "http://127.0.0.1:8400", "ANTHROPIC_API_KEY": "sk-mock",
           "OPENAI_API_KEY": "sk-mock"}
    with Provider(in_turn(*steps, then=steps[-1]), port=8400) as provider:
        done = subprocess.run([program.replace("/agent", f"{CACHE}/agents", 1), *arguments], input=PROMPT,
                              env=os.environ | env, capture_output=True, text=True)
    return outcome(provider, done.returncode, done.stdout, done.stderr)


def test_claude_code_asks_for_fewer_tokens_after_a_context_limit(site, tmp_path):
    confined, free = inside(site, "too-long"), outside(tmp_path, "too-long")
    for each in (confined, free):
        assert each["succeeded"] and ANSWER in each["stdout"], each
    first, second = (request["max_tokens"] for request in confined["sent"])
    assert second <= 200000 - 190000 < first
    assert confined["sent"] == free["sent"]


def test_codex_goes_on_after_a_rate_limit(site, tmp_path):
    """Without the Retry-After header, it would give up."""
    for each in (inside(site, "rate-limit"), outside(tmp_path, "rate-limit")):
        assert each["succeeded"] and ANSWER in each["stdout"] and len(each["sent"]) == 2, each


@pytest.mark.parametrize("case", ["flagged-status", "flagged-stream"])
def test_codex_sends_an_invalid_prompt_as_often_as_outside(site, tmp_path, case):
    confined, free = inside(site, case), outside(tmp_path, case)
    for each in (confined, free):
        assert not each["succeeded"] and FLAGGED in each["stderr"], each
    assert confined["sent"] == free["sent"]


if __name__ == "__main__":
    print(json.dumps(unconfined(sys.argv[1])))
