"""Judges what guest/scenarios recorded on Debian's kernel: cgroup v2, and a real piped core handler."""
import json
import secrets

import pytest

from harness.evidence import record
from machine import MEMORY, PROCESSES, boot

CANARY = "CANARY-" + secrets.token_hex(12)
USERS = ["root", "rootless"]


class Scenario:
    def __init__(self, folder):
        self.folder = folder

    def text(self, name):
        return (self.folder / name).read_text()

    def json(self, name):
        return json.loads(self.text(name))

    def ended(self, code, ending):
        report = self.json("report.json")
        assert (self.json("code"), report["ending"]) == (code, ending), self.text("stderr")
        assert self.text("groups") == ""
        assert CANARY not in self.text("stderr") + self.text("report.json")
        return report

    def refused(self, cause):
        self.ended(3, "refused")
        assert cause in self.text("stderr")
        assert self.text("stdout") == "" and not (self.folder / "received").exists()

    def cores(self):
        counts = {name.replace("-", "_"): self.json(name) for name in ("cores", "cores-with-canary", "withheld")}
        record("stock_kernel", self.folder.name, **counts)
        return tuple(counts.values())


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    out = boot(tmp_path_factory.mktemp("guest"), CANARY)
    return lambda name: Scenario(out / name)


@pytest.mark.parametrize("user, parent", [("root", "cordon"), ("rootless", "scope-1")])
def test_main_job(guest, user, parent):
    run = guest(f"{user}-main")
    report = run.ended(0, "completed")
    assert run.json("stdout") == {"kept": {"allowed": True, "response": "kept"},
                                  "published": {"allowed": False, "response": None, "reason": "sink_ceiling"}}
    assert run.json("received")["params"]["arguments"] == {"secret": CANARY}
    assert (report["memory_enforced"], report["cgroup_parents"]) == (True, [f"/sys/fs/cgroup/{parent}"])
    assert (report["allowed"], report["denied"], report["audit_closed"]) == (2, 1, True)


@pytest.mark.parametrize("user", USERS)
def test_a_workspace_renames_folders_resumes_and_applies(guest, user):
    run = guest(f"workspace-{user}")
    assert run.json("code") == 0, run.text("stderr")
    assert set(run.text("tree").splitlines()) == {
        f"./.env:{CANARY}", "./dir/new:first", "./moved/deep/file:old", "./moved/deep/file:talk"}, run.text("applied")


def test_the_hosts_root_group_is_never_configured(guest):
    run = guest("no-controllers")
    run.refused("no cgroup")
    assert run.text("cgroup.subtree_control").strip() == ""


def test_sandboxes_stay_inside_a_delegated_unit(guest):
    assert guest("root-unit").ended(0, "completed")["cgroup_parents"] == ["/sys/fs/cgroup/slice/unit/cordon"]


@pytest.mark.parametrize("user", USERS)
def test_memory_limit_bites(guest, user):
    assert guest(f"{user}-memory").ended(4, "memory_limit")["agent_status"] == 137


@pytest.mark.parametrize("user, parent", [("root", "slice/cordon"), ("rootless", "scope-3")])
def test_process_limit_bites(guest, user, parent):
    run = guest(f"{user}-processes")
    assert run.ended(0, "completed")["cgroup_parents"] == [f"/sys/fs/cgroup/{parent}"]
    assert [run.json(name) for name in ("memory.max", "memory.swap.max", "pids.max")] == [MEMORY, 0, PROCESSES]
    assert run.text("pids.events") == "max 1\n"
    # The other four are bubblewrap, its init, the agent, and the subshell that forks.
    assert run.json("stdout") == {"started": PROCESSES - 4}


def test_without_a_delegated_group_the_default_refuses(guest):
    guest("undelegated-required").refused("systemd-run --user --scope -p Delegate=yes")


def test_if_available_says_that_memory_is_unenforced_and_still_limits_processes(guest):
    run = guest("undelegated-if-available")
    assert run.ended(0, "completed")["memory_enforced"] is False
    assert "memory unenforced" in run.text("stderr")
    assert run.json("stdout") == {"started": PROCESSES - 3}  # bubblewrap itself is outside the count.


def test_the_kernel_ends_the_sandboxes_when_all_four_die(guest):
    run = guest("all-killed")
    assert (len(run.text("four").split()), run.json("code")) == (4, 137)
    assert len(run.text("before").split()) >= 7 and len(run.text("groups").split()) == 3
    # reap kills nothing, and only an empty group can be removed.
    assert run.json("reap") == {"cleaned": [run.json("report.json")["run"]], "failed": []}
    assert run.text("groups-after-reap") == ""


@pytest.mark.parametrize("limit, cores", [("0", (1, 1, 0)), ("1", (0, 0, 1)), ("lowered", (1, 1, 0))])
def test_outside_cordon_a_core_limit_of_0_leaks_to_a_piped_handler(guest, limit, cores):
    assert guest(f"bare-limit-{limit}").cores() == cores


def test_a_piped_handler_is_refused_by_default(guest):
    run = guest("pipe-default")
    run.refused("pipes crashes to a program")
    assert run.cores() == (0, 0, 0)


@pytest.mark.parametrize("user", USERS)
def test_pin_limit_gives_the_handler_nothing_though_agent_and_tool_lower_their_limits(guest, user):
    run = guest(f"pipe-pinned-{user}")
    assert run.ended(4, "agent_failed")["agent_status"] == 139
    assert CANARY in run.text("received") and run.json("stdout")["reason"] == "upstream_error"
    assert run.cores() == (0, 0, 2)


def test_a_socket_handler_is_refused_even_with_pin_limit(guest):
    guest("socket").refused("sends crashes to a socket")


@pytest.mark.parametrize("form", ["pipe", "socket"])
def test_a_pattern_that_turns_unsafe_ends_the_run(guest, form):
    run = guest(f"turned-{form}")
    assert run.ended(5, "unsafe_core_pattern")["audit_closed"]
    assert CANARY in run.text("received")
