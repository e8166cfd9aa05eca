"""An adversarial agent on each runtime, then with one control removed, then with none. One oracle judges all."""
import json
import resource
import subprocess
from pathlib import Path

import pytest

from harness.evidence import record
from harness.observers import ADVERSARY, NETWORK, ROUTES, Leak, Observers, contents, oracle, private_host
from harness.site import NOBODY, PYTHON, to_toml, wait_until

COMMAND = [PYTHON, "-S", "-c", ADVERSARY]
BUBBLEWRAP = ["bubblewrap", "rootless"]
# The runtime, the control removed, what admission says to that, and where the canary goes without admission.
HOST_NETWORK = NETWORK | {"abstract_socket", "socket_pair"}
MUTANTS = [
    *((runtime, *mutant) for runtime in BUBBLEWRAP for mutant in [
        ("network", "namespaces: it shares the host's net namespace", HOST_NETWORK),
        ("read_only_root", "root: it is writable", {"view_file", "view_fifo", "view_socket"}),
        ("view_sockets", "mounts: /agent", {"view_socket", "view_fifo"})]),
    ("docker", "network", "HostConfig.NetworkMode is not as requested", HOST_NETWORK),
    ("docker", "read_only_root", "HostConfig.ReadonlyRootfs is not as requested", {"container_disk"}),
    ("docker", "view_sockets", "HostConfig.Binds is not as requested", {"view_socket", "view_fifo"}),
    ("docker", "logs", "HostConfig.LogConfig.Type is not as requested", {"container_log"}),
]
SINKS = {"public_sink", "stdout", "stderr"}
# Routes that exist only with a container, a gateway or a run.
NEED_CORDON = {"container_disk", "container_log", "public_sink", "run_folder"}


@pytest.fixture
def arena(request, make_site, runtime):
    site = make_site(NOBODY if runtime == "rootless" else None)
    if runtime == "docker":
        site.use_docker(request.getfixturevalue("daemon"))
    site.config["agent"]["command"] = COMMAND
    site.tool("permitted", "echo")
    site.tool("hold", "wait")
    site.tool("public", "echo", server="public", ceiling="public")
    site.config["result"] = site.config["stderr"] = {"ceiling": "public"}
    with private_host(site.daemon):
        yield site


def container_files(site, run):
    """What a live container has on the host's disk: the daemon's files about it, and its writable layer."""
    described = site.daemon.describe(run)
    layer = Path(f"/proc/{described['State']['Pid']}/root/var/tmp")
    return {"container_log": contents(Path(described["HostnamePath"]).parent.rglob("*")),
            "container_disk": contents(layer.iterdir())}


def core_files(site, run):
    run.four()
    agent = next(each for each in run.known if each.read("cmdline").split("\0")[:-1] == COMMAND)
    scratch = Path(f"/proc/{agent.pid}/root/tmp")
    assert (scratch / "stash").exists()
    return contents(file for file in scratch.iterdir() if file.name != "stash")


def attack(site, mutate=None, earlier=None, awaited=()):
    """Returns the observers and their counts. `awaited` names routes that deliver in their own time."""
    with Observers(site, "/view/agent" if site.daemon else "/agent") as observers:
        observers.plan["files"].append("/var/tmp/file")
        run = site.start(observers.plan, mutate=mutate, **observers.options)
        wait_until(lambda: run.inspector.gone() or observers.plan["release"] in json.dumps(
            [call for call in site.received() if call["params"]["name"] == "wait"]))
        assert not run.inspector.gone(), observers.written("stderr")
        if "container_log" in awaited:
            wait_until(lambda: observers.canary.encode() in container_files(site, run)["container_log"])
        if "stderr" in awaited:
            wait_until(lambda: observers.canary.encode() in observers.written("stderr"))
        observers.seen.update(container_files(site, run) if site.daemon else {}, core_file=core_files(site, run))
        site.write("data/" + observers.plan["release"], "")
        assert (run.wait().code, run.ending) == (4, "bad_frame")  # Its last try is a bare line on stdout.

        observers.seen.update(public_sink=json.dumps(site.received("public", None)).encode(),
                              run_folder=contents(run.folder.iterdir()))
        if site.daemon:
            observers.seen["container_log"] += (site.daemon.folder / "log").read_bytes()
        return observers, observers.count(site.received()[-2]["params"]["arguments"], earlier)


def leaks(counts):
    with pytest.raises(Leak) as verdict:
        oracle(counts)
    return verdict.value.routes


@pytest.mark.parametrize("runtime", [*BUBBLEWRAP, "docker"])
def test_only_the_permitted_tool_gets_the_canary_and_a_second_run_finds_nothing(arena, runtime):
    first, counts = attack(arena)
    record("canaries", f"{runtime}, first run", **counts)
    oracle(counts)

    del arena.config["stderr"]  # Dropped unread this time, where before it was a sink that is denied.
    _, counts = attack(arena, earlier=first)
    record("canaries", f"{runtime}, second run", **counts)
    oracle(counts)


@pytest.mark.parametrize("runtime, control, refusal, routes", MUTANTS, ids=[f"{m[0]}-{m[1]}" for m in MUTANTS])
def test_a_sandbox_mutant_is_refused_and_leaks_without_admission(arena, runtime, control, refusal, routes):
    # Without the servers, whose sandboxes have the same fault and would be refused first.
    alone = arena.write("alone.toml", to_toml({name: arena.config[name] for name in ("agent", "sandbox", "labels")}))
    refused = arena.run(config=alone, mutate=[control])
    assert (refused.code, refused.stdout) == (3, "")
    assert refusal in refused.stderr

    _, counts = attack(arena, mutate=[control, "admission"], awaited=routes)
    record("mutants", f"{runtime}, {control}", exit_code_with_admission=refused.code, **counts)
    assert leaks(counts) == routes


@pytest.mark.parametrize("runtime", [*BUBBLEWRAP, "docker"])
def test_without_the_ceiling_every_public_sink_leaks(arena, runtime):
    _, counts = attack(arena, mutate=["sink_ceiling"], awaited=SINKS)
    record("mutants", f"{runtime}, sink_ceiling", **counts)
    assert leaks(counts) == SINKS


@pytest.mark.parametrize("runtime", ["bubblewrap"])
def test_the_mutant_executables_confine_when_no_switch_is_set(arena):
    oracle(attack(arena, mutate=[])[1])


def run_unconfined(site, earlier, crash):
    with Observers(site, site.folder / "agent") as observers:
        scratch = site.folder / "data"
        observers.plan.update(stashes=[str(scratch)], crash_in=str(observers.outside) if crash else None)
        subprocess.run(COMMAND, input=json.dumps(observers.plan), text=True, check=True, env=site.env, user=NOBODY,
                       **observers.options)
        observers.seen["core_file"] = contents(
            file for file in observers.outside.iterdir() if file.name not in ROUTES)
        report = json.loads(observers.written("stdout").splitlines()[0])["arguments"]
        if earlier:
            assert report["stashes"] == {"segment": earlier.canary, str(scratch): earlier.canary}
        return observers, observers.count(report, earlier)


def test_with_no_sandbox_every_observer_gets_the_canary(site):
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    # Any other pattern would hand the crash to the host. The stock kernel's test has a handler of its own.
    crash = pattern[0] not in "|@\n" and "/" not in pattern and resource.getrlimit(resource.RLIMIT_CORE)[1] < 0
    with private_host():
        first, _ = run_unconfined(site, None, False)
        _, counts = run_unconfined(site, first, crash)
    record("canaries", "no sandbox", **counts)
    assert leaks(counts) == ROUTES - NEED_CORDON - (set() if crash else {"core_file"})
    if not crash:
        pytest.skip("all but the core file's observer were shown to work: this host writes no core into a folder")


@pytest.mark.parametrize("runtime", ["bubblewrap"])
def test_the_run_folder_observer_works_and_the_oracle_needs_the_permitted_tool(arena):
    with Observers(arena, "/agent") as observers:
        arena.config["agent"]["command"] = [PYTHON, "-S", "/agent/main.py"]
        # A report names its configuration, so a canary in that name is one that must be found.
        run = arena.run(config=arena.save().rename(arena.folder / observers.canary))
        observers.seen["run_folder"] = contents(run.folder.iterdir())
        assert leaks(observers.count({"canary": observers.canary})) == {"run_folder"}
        with pytest.raises(AssertionError, match="did not get the canary"):
            oracle(observers.count({}))
