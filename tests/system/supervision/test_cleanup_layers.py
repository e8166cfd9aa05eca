"""Each cleanup layer ends the agent when the others are removed, and the agent survives when it is removed too."""
import time

import pytest

from harness.evidence import record
from harness.lingering import PATIENCE, Lingering

LAYERS = {"lease", "ack_check", "inspector_kill", "kernel_tie"}
# The fault that each layer answers, and the layers that must stay. The ack check only notices: the bridge can
# kill nothing, so it exits and the inspector acts on that.
CASES = {
    "lease": ("pause", "bridge", {"lease"}),
    "ack_check": ("pause", "watcher", {"ack_check", "inspector_kill"}),
    "inspector_kill": ("kill", "watcher", {"inspector_kill"}),
    "kernel_tie": ("kill", "inspector", {"kernel_tie"}),
}
# Longer than every bound but the deadline. A slow machine can make this test weaker, but cannot fail it.
SURVIVAL = 3


def strike(site, layer, kept):
    live = Lingering(site, mutate=sorted(LAYERS - kept))
    action, victim, _ = CASES[layer]
    getattr(live, action)(victim)
    return live


@pytest.mark.parametrize("layer", CASES)
def test_a_layer_suffices_alone(either_site, layer):
    live = strike(either_site, layer, CASES[layer][2])
    live.await_end(f"only {layer}")
    live.end_survivors()  # A supervisor whose layer is removed waits for ever.


@pytest.mark.parametrize("runtime", ["bubblewrap", "docker"])
def test_the_agent_survives_without_it(make_site, runtime, request):
    def site():
        return make_site().use_docker(request.getfixturevalue("daemon")) if runtime == "docker" else make_site()

    runs = {layer: strike(site(), layer, kept - {layer}) for layer, (_, _, kept) in CASES.items()}
    time.sleep(SURVIVAL)
    for layer, live in runs.items():
        survivors = sum(not each.gone() for each in live.agents)
        record("cleanup_mutants", f"{runtime}: {layer}", survivors=survivors, observed_seconds=SURVIVAL)
        assert survivors == 3, layer
    # A removed layer's process lives on, so nothing else of it was removed.
    assert not any(runs["ack_check"].four[name].gone() for name in ("inspector", "bridge", "gatewayd"))
    assert not runs["lease"].four["watcher"].gone() and not runs["inspector_kill"].four["inspector"].gone()
    for live in runs.values():
        live.end_survivors()


def test_the_ack_check_cuts_the_agent_off_even_if_nobody_kills_it(site):
    live = strike(site, "ack_check", {"ack_check"})
    assert live.four["bridge"].gone(PATIENCE)
    assert not any(each.gone() for each in live.agents)
    live.end_survivors()
