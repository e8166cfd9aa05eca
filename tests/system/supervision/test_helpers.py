"""The kill and pause matrix for the roles beside the four."""
import signal

import pytest

from harness.lingering import PATIENCE, pause
from harness.every_role import HELPERS, every_role
from harness.site import FOUR


def ended(run):
    assert all(each.gone(PATIENCE) for each in run.known)
    run.wait()
    assert run.audit()[-1]["reason"] == run.ending
    return run.code, run.ending


@pytest.mark.parametrize("name", HELPERS)
def test_killing_one(any_site, name):
    with every_role(any_site) as (run, roles):
        roles[name].send(signal.SIGKILL)
        assert ended(run) == (5, "helper_lost")


def test_the_watcher_notices_while_the_inspector_is_paused(site):
    with every_role(site) as (run, roles):
        pause(run.inspector)
        roles["dialer"].send(signal.SIGKILL)
        assert ended(run) == (5, "helper_lost")


# A paused collector costs the whole second deadline, so that case is among the load tests.
@pytest.mark.parametrize("name", [name for name in HELPERS if name != "collect"])
def test_pausing_one_cannot_hold_up_an_orderly_ending(site, name):
    with every_role(site) as (run, roles):
        pause(roles[name])
        run.inspector.send(signal.SIGTERM)
        assert ended(run) == (5, "stopped")
        assert run.report["changes"]["files"] == 1


@pytest.mark.parametrize("names", [*zip(FOUR), FOUR], ids="+".join)
def test_paused_helpers_die_with_any_of_the_four(any_site, names):
    with every_role(any_site) as (run, roles):
        pause(*(roles[name] for name in [*HELPERS, *names]))
        for name in sorted(names, key=lambda name: name == "inspector"):
            roles[name].send(signal.SIGKILL)
        assert all(each.gone(PATIENCE) for each in run.known)
        assert run.wait().code in (5, -signal.SIGKILL)


def test_without_the_kernels_tie_they_survive_the_four(site):
    with every_role(site, mutate=["kernel_tie"]) as (run, roles):
        pause(*roles.values())
        for name in FOUR:
            roles[name].send(signal.SIGKILL)
        assert all(roles[name].gone(PATIENCE) for name in FOUR)
        assert not any(roles[name].gone(0.1) for name in HELPERS)
        for each in run.known:
            each.send(signal.SIGKILL)
        assert all(each.gone(PATIENCE) for each in run.known)


def test_each_is_confined_and_those_with_payload_share_its_limit(site):
    with every_role(site) as (run, roles):
        for name in HELPERS:
            assert roles[name].status("Uid")[0] != "0" and roles[name].status("Seccomp") == ["2"], name
        limited = {name for name, process in roles.items() if f"{run.folder.name}-payload" in process.read("cgroup")}
        assert limited == {"gatewayd", "bridge", "courier", "relay", "collect", "screen"}
