"""The inspector dies at random moments of a start-up, and no process of the run survives."""
import json
import random
import subprocess
from pathlib import Path

import pytest

from harness.evidence import record
from harness.site import FIXTURES, NOBODY, PYTHON

KILLS = {None: 200, NOBODY: 50}


def kill_repeatedly(site, kills, program="cordon", patience=20):
    # In shell, for speed. It would outlast the test, and it says when start-up is over.
    site.config["agent"]["command"] = ["/bin/sh", "-c", """trap '' HUP INT TERM PIPE; sleep 600 &
        echo '{"operation": "result", "arguments": {}}'; sleep 600"""]
    command = [site.programs / program, "run", site.save(), "--input", site.write("input", "{}")]
    moments = random.Random(7)
    orders = {"command": list(map(str, command)), "user": site.user, "patience": patience,
              "fractions": [moments.random() for _ in range(kills)]}
    try:
        return json.loads(subprocess.check_output([PYTHON, FIXTURES / "startup_killer.py"], env=site.env, text=True,
                                                  input=json.dumps(orders)))
    finally:
        assert site.cordon("reap").returncode == 0


def test_the_killer_does_see_survivors_when_there_are_some(site):
    site.env["CORDON_MUTATE"] = "kernel_tie,lease"
    assert kill_repeatedly(site, 0, "mutant/cordon", patience=0.1)["survivors"] > 0


def test_no_process_survives_the_inspector(any_site):
    site = any_site
    seen = kill_repeatedly(site, KILLS[site.user])
    record("startup_kills", "root" if site.user is None else "rootless", **seen)

    assert (seen["kills"], seen["survivors"]) == (KILLS[site.user], 0)
    assert seen["with_orphans"] > 0 and seen["before_result"] > 0
    runs = json.loads(site.cordon("ps", "--json").stdout)
    assert {run["ending"] for run in runs} == {"inspector_lost"}
    assert not list(site.state.glob("*/control.sock"))
    names = {run["run"] for run in runs}
    for parent in {parent for run in runs for parent in run.get("cgroup_parents", [])}:
        assert not [group for group in Path(parent).glob("cordon-*") if group.name.split("-")[1] in names]


@pytest.mark.parametrize("call, listed", [("flock", 0), ("pwrite64", 1)])
def test_a_kill_while_the_run_folder_is_made_leaves_no_run_that_looks_tampered_with(site, call, listed):
    site.prefix = ["strace", "-o", "/dev/null", f"--trace={call}", f"--inject={call}:signal=KILL:when=1"]
    assert site.start().wait().code == -9
    site.prefix = []
    runs = json.loads(site.cordon("ps", "--json").stdout)
    verdicts = [site.cordon("audit", "verify", run["run"]).stdout.split(":")[0] for run in runs]
    assert verdicts == ["interrupted"] * listed


def test_a_run_folder_that_cannot_be_named_is_removed_and_nothing_starts(site):
    renames = "?rename,?renameat,?renameat2"  # Each architecture has some of them.
    site.prefix = ["strace", "-o", "/dev/null", f"--trace={renames}", f"--inject={renames}:error=EIO"]
    run = site.start().wait()
    assert (run.code, site.run_folders()) == (2, []) and "cannot make a run folder" in run.stderr
