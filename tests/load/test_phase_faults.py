"""Seeded runs that have every helper but the screen, each with one fault in one phase.

CORDON_FAULTS=FIRST:COUNT picks the seeds.
"""
import collections
import concurrent.futures
import contextlib
import json
import os
import random
import signal
import time

from harness.lingering import pause
from harness.remote import Remote
from harness.every_role import add_helpers, every_role
from harness.site import wait_until
from load.marks import mark, marked

FIRST, COUNT = map(int, os.environ.get("CORDON_FAULTS", "0:1000").split(":"))
ROLES = ("cordon\0run", "cordon-watcher", "cordon-gatewayd\0serve", "cordon-bridge\0pipes", "cordon-gatewayd\0courier",
         "cordon-gatewayd\0dialer", "cordon-gatewayd\0relay", "cordon-bridge\0collect", "python3\0-S\0server.py")
FILES = 300
AGENT = f"""
    given = json.loads(first_line)
    for number in range({FILES}):
        open(f"file{{number}}", "w").write(first_line)
    for _ in range(5):
        call("echo", given)
        call("far")
        call("public", given)
    call("asked", given)
    call("last", {{"size": 1}})
    result()
"""
# What shows, from outside, that a run has reached each phase. The last holds collection, the servers' shutdown
# and the signing, and each is given a random part of the time that it takes.
PHASES = {
    "start": (lambda site: True, 0.2),
    "calls": (lambda site: site.received(), 0.05),
    "approval": (lambda site: waiting(site), 0),
    "closing": (lambda site: any(call["params"]["name"] == "big" for call in site.received()), 0.06),
}


def waiting(site):
    return json.loads(site.cordon("pending", "--json").stdout or "[]")


def find(run, role):
    for process in [run.inspector, *run.inspector.descendants()]:
        with contextlib.suppress(OSError):
            if f"/{role}\0" in process.read("cmdline"):
                return process
    return None


def one_run(site, seed):
    chance = random.Random(seed)
    phase, role = chance.choice(list(PHASES)), chance.choice(ROLES)
    number = chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGSTOP])
    reached, span = PHASES[phase]
    with contextlib.closing(Remote()) as remote:
        add_helpers(site, remote)
        site.tool("public", "echo", server="far", ceiling="public")
        site.tool("asked", "sleep", approval="always")
        site.tool("last", "big")
        site.config["approvals"] = {"ceiling": "confidential", "timeout": "1s"}
        site.config["limits"].update(duration="15s", call_timeout="1s")
        assert site.cordon("keygen", "audit.key").returncode == 0
        site.config["audit"] = {"sign_key": "./audit.key"}
        site.agent(AGENT)
        tag = mark(site)
        run = site.start()
        site.prefix = []
        wait_until(lambda: reached(site) or run.inspector.gone())
        time.sleep(chance.random() * span)
        if phase == "start":
            wait_until(lambda: find(run, role) or run.inspector.gone())
        if victim := find(run, role):
            victim.send(number)
        if not run.inspector.gone(80):  # Both deadlines.
            # Only an inspector that was paused before there was a watcher is still there.
            assert (role, number) == (ROLES[0], signal.SIGSTOP)
            victim.send(signal.SIGCONT)
        assert run.inspector.gone(30)
        wait_until(lambda: not marked(tag), 10)
        stderr = run.child.communicate()[1]
        sent_far = [each.message for each in remote.requests]

    assert run.child.returncode != 2, stderr
    assert site.canary not in stderr + json.dumps(sent_far)
    assert "sleep" not in {call["params"]["name"] for call in site.received()}, "nobody approved it"
    assert site.cordon("reap").returncode == 0 and list((site.folder / "project").iterdir()) == []
    ending = "no run folder"
    for folder in site.run_folders():
        assert site.canary.encode() not in b"".join(file.read_bytes() for file in folder.iterdir() if file.is_file())
        assert site.cordon("audit", "verify", folder).returncode == 0
        [listed] = json.loads(site.cordon("ps", "--json").stdout)
        ending = listed["ending"]
        assert not site.received() or len(run.audit("intent")) >= len(site.received())
        assert not listed.get("audit_closed") or run.audit()[-1]["reason"] == listed.get("first_cause", ending)
        # The patch is applied whole or not at all, and a success has lost none of it.
        site.cordon("apply", folder)
        applied = len(list((site.folder / "project").iterdir()))
        assert applied == FILES if ending == "completed" else applied in (0, listed.get("changes", {}).get("files"))
    site.runs.clear()  # Lets go of its descriptors.
    return phase, ending


def test_no_fault_in_any_role_or_phase_leaves_a_survivor_a_leak_or_half_a_patch(make_site):
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        runs = {seed: pool.submit(one_run, make_site(), seed) for seed in range(FIRST, FIRST + COUNT)}
    failed = {seed: run for seed, run in runs.items() if run.exception()}
    results = collections.Counter(run.result() for seed, run in runs.items() if seed not in failed)
    for (phase, ending), count in sorted(results.items()):
        print(f"{phase:10} {ending:16} {count}")
    print("failed seeds:", {seed: repr(run.exception())[:200] for seed, run in failed.items()})
    for run in failed.values():
        run.result()
    assert COUNT < 100 or len({ending for _, ending in results}) > 5  # The faults did strike.


def test_a_paused_collector_is_ended_by_the_second_deadline(site):
    with every_role(site) as (run, roles):
        pause(roles["collect"])
        run.inspector.send(signal.SIGTERM)
        assert (run.wait(90).ending, run.report["changes"]["fate"]) == ("stopped", "lost")
