"""The presets' agents wait for a person longer than they would by themselves."""
import json
import time

import pytest

from agents.agents import AGENTS
from harness.loopback import key_of
from harness.provider import Call, Provider, Say
from harness.site import wait_until

WAIT = 130


def pending(site):
    return json.loads(site.cordon("pending", "--json").stdout)


def answer_when_done(agent):
    """Codex hands a long call back to its model, which has to ask again."""
    def step(request):
        if not request.results:
            return agent.tool("refund", {"order": "seven-of-nine"})
        if "Script running with cell ID" in request.results[-1]:
            return Call("functions.wait", {"cell_id": request.results[-1].split("cell ID ")[1].split()[0]})
        return Say("Finished. {result}")
    return step


@pytest.mark.parametrize("sink", ["refund", "main"], ids=["tool", "model"])
def test_each_agent_waits_over_two_minutes_for_a_verdict(make_site, sink):
    runs = {}
    with Provider() as claude, Provider() as codex, Provider() as opencode:
        for preset, provider in {"claude-code": claude, "codex": codex, "opencode": opencode}.items():
            site = make_site()
            provider.script = answer_when_done(AGENTS[preset])
            site.config = AGENTS[preset].configuration(site, provider.url, key_of(site))
            site.config["limits"]["call_timeout"] = "30s"
            site.config["approvals"] = {"ceiling": "confidential"}
            site.tool("refund", "echo")
            site.config["tools" if sink == "refund" else "models"][sink]["approval"] = "always"
            runs[preset] = site.start(b"Refund order 7.")
        first = {preset: wait_until(lambda: pending(run.site), 120)[0]["call"] for preset, run in runs.items()}
        time.sleep(WAIT)

        for preset, run in runs.items():
            assert pending(run.site)[0]["call"] == first[preset] and run.site.received() == [], preset
        while any(run.child.poll() is None for run in runs.values()):
            for run in runs.values():
                for waiting in pending(run.site):
                    run.site.cordon("approve", waiting["run"], str(waiting["call"]))
            time.sleep(0.5)
    for preset, run in runs.items():
        assert run.wait().code == 0 and "seven-of-nine" in run.stdout, (preset, run.stdout, run.stderr)
        assert len(run.site.received()) == 1, preset
