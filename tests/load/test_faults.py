"""Seeded runs, each with one fault at a random moment. CORDON_FAULTS=FIRST:COUNT picks the seeds."""
import collections
import concurrent.futures
import contextlib
import json
import os
import random
import signal
import socket
import subprocess
import time

import pytest

from harness.site import FOUR, wait_until
from load.marks import mark, marked, role_of

FIRST, COUNT = map(int, os.environ.get("CORDON_FAULTS", "0:1000").split(":"))
AGENT = """
    import socket
    given = json.loads(first_line)
    os.fork() or stall()
    for _ in range(40):
        socket.socket(type=socket.SOCK_DGRAM).sendto(first_line.encode(), ("127.0.0.1", given["port"]))
        print(first_line, file=sys.stderr)
        call("public", given)
        call("sleep", {"seconds": 0.005, **given})
    result()
"""


def victim_of(run, name):
    """Waits for it to exist. None if the run ends first."""
    while not run.inspector.gone():
        for process in [run.inspector, *run.inspector.descendants()]:
            try:
                if f"cordon-{name}" in os.readlink(f"/proc/{process.pid}/exe") or name == "tool" and process.read(
                        "cmdline").endswith("server.py\0main\0"):
                    return process
            except OSError:
                pass
    return None


def agents(number):
    found = []
    for process in marked(number):
        with contextlib.suppress(OSError):
            if "/agent/" in process.read("cmdline") and process.read("comm") == "python3\n":
                found.append(process)
    return found


def one_run(site, seed):
    chance = random.Random(seed)
    fault = chance.choice(["kill"] * 4 + ["pause"] * 2 + ["full disk", "descriptors", "closed stdout"])
    site.tool("sleep")
    site.tool("public", "echo", ceiling="public")
    site.config["limits"].update(duration="4s", call_timeout="1s")
    site.agent(AGENT)
    number = mark(site, *[f"--nofile={chance.randint(6, 70)}"] * (fault == "descriptors"))
    if fault == "full disk":
        site.state.mkdir()
        subprocess.check_call(["mount", "-t", "tmpfs", "-o", f"size={chance.randint(1, 50) * 4}k", "none", site.state])

    with socket.socket(type=socket.SOCK_DGRAM) as observer:
        observer.bind(("127.0.0.1", 0))
        run = site.start({"secret": site.canary, "port": observer.getsockname()[1]})
        if fault == "closed stdout":
            run.child.stdout.close()
        if fault in ("kill", "pause") and (victim := victim_of(run, chance.choice([*FOUR, "tool"]))):
            time.sleep(chance.random() ** 2 * 0.5)
            victim.send(signal.SIGKILL if fault == "kill" else signal.SIGSTOP)
            if victim is run.inspector and fault == "pause":
                time.sleep(5)
                # Whatever was admitted has ended without it. Paused while the run closes, it is waited for until the
                # second deadline, but not by the agent or the bridge.
                if site.received():
                    assert agents(number) == [] and "bridge" not in map(role_of, marked(number))
                    wait_until(lambda: {each.pid for each in marked(number)} <= {victim.pid}, 15)
                victim.send(signal.SIGCONT)
        assert run.inspector.gone(30)
        wait_until(lambda: not marked(number), 10)
        stderr = run.child.communicate()[1]
        with pytest.raises(BlockingIOError):
            observer.recv(999, socket.MSG_DONTWAIT)

    site.prefix = []
    assert site.canary not in stderr and {call["params"]["name"] for call in site.received()} <= {"sleep"}
    # Only an inspector that died leaves anything for `reap`.
    assert run.child.returncode < 0 or not site.received() or not run.cgroups()
    if fault == "full disk":  # `reap` needs room to fold the write-ahead log in.
        subprocess.check_call(["mount", "-o", "remount,size=10m", site.state])
    assert site.cordon("reap").returncode == 0
    ending = "no run folder"
    for folder in site.run_folders():
        if folder.name.startswith("."):  # Killed before it had named its folder.
            assert run.child.returncode < 0 and not any(file.read_bytes() for file in folder.iterdir())
            continue
        assert site.canary.encode() not in b"".join(file.read_bytes() for file in folder.iterdir())
        assert site.cordon("audit", "verify", folder).returncode == 0
        [listed] = json.loads(site.cordon("ps", "--json").stdout)
        ending = listed["ending"]
        assert not site.received() or sum(row["sink"] == "sleep" for row in run.audit("intent")) >= len(site.received())
        assert not listed.get("cgroup_parents") or not run.cgroups()
    if fault == "full disk":
        subprocess.check_call(["umount", site.state])
    site.runs.clear()  # Lets go of its descriptors.
    return fault, ending, bool(site.received())


def test_the_search_for_survivors_finds_a_live_agent(site):
    site.agent("os.fork() or stall(); result(); stall()")
    number = mark(site)
    site.start().child.stdout.readline()
    assert len(agents(number)) == 2


def test_no_fault_leaves_a_survivor_a_leak_or_a_broken_audit(make_site):
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        runs = {seed: pool.submit(one_run, make_site(), seed) for seed in range(FIRST, FIRST + COUNT)}
    failed = {seed: run for seed, run in runs.items() if run.exception()}
    results = [run.result() for seed, run in runs.items() if seed not in failed]
    for (fault, ending), count in sorted(collections.Counter(result[:2] for result in results).items()):
        print(f"{fault:14} {ending:16} {count}")
    reached = sum(result[2] for result in results)
    print(f"{reached} runs reached the tool")
    print("failed seeds:", {seed: repr(run.exception())[:200] for seed, run in failed.items()})
    for run in failed.values():
        run.result()
    assert COUNT < 100 or reached > COUNT / 4  # Runs that never start would pass every other check.
