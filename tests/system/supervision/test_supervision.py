"""The kill and pause matrix: whatever happens to the four, the sandbox does not outlive its supervision."""
import itertools
import signal
import socket
import threading
import time

import pytest

from harness.lingering import PATIENCE, Lingering, pause
from harness.site import FOUR, NOBODY, wait_until

LOST = {"bridge": "bridge_lost", "watcher": "watcher_lost", "gatewayd": "gateway_lost"}


@pytest.fixture(params=["bubblewrap", "rootless", "docker"])
def every_site(request, make_site):
    site = make_site(NOBODY if request.param == "rootless" else None)
    return site.use_docker(request.getfixturevalue("daemon")) if request.param == "docker" else site


@pytest.mark.parametrize("name", FOUR)
def test_killing_one(every_site, name):
    live = Lingering(every_site)
    live.kill(name)
    live.await_end(f"kill {name}")
    if name == "inspector":
        live.orphaned("inspector_lost")
    else:
        live.ended(5, LOST[name], audited=name != "gatewayd")


@pytest.mark.parametrize("name, ending", [("bridge", "lease_expired"), ("watcher", "watcher_lost"),
                                          ("gatewayd", "gateway_silent")])
def test_pausing_one(every_site, name, ending):
    live = Lingering(every_site)
    live.pause(name)
    live.await_end(f"pause {name}")
    live.ended(5, ending, audited=name != "gatewayd")


def test_the_deadline_holds_while_the_inspector_is_paused(every_site):
    duration = 8 if every_site.daemon else 4  # It includes start-up, on a loaded machine.
    every_site.config["limits"]["duration"] = f"{duration}s"
    began = time.monotonic()
    live = Lingering(every_site)
    live.pause("inspector")
    live.since = began + duration
    live.await_end("deadline, inspector paused")
    assert time.monotonic() >= live.since
    assert all(live.four[name].gone(PATIENCE) for name in FOUR[1:])
    assert live.closing_reason() == "deadline"
    live.ended(4, "deadline")


def test_a_paused_inspector_does_not_disturb_a_run(site):
    site.tool("wait")
    site.agent("""call("wait", {"file": "go"}); result(done=True)""")
    run = site.start()
    wait_until(site.received)
    four = run.four()
    pause(four["inspector"])
    site.write("data/go", "")
    # The watcher resumes it once the agent has ended.
    assert run.wait().result == {"done": True} and run.audit()[-1]["reason"] == "completed"


def test_the_watchers_death_ends_the_run_though_the_inspector_is_paused(every_site):
    live = Lingering(every_site)
    live.pause("inspector")
    live.kill("watcher")
    live.await_end("kill watcher, inspector paused")
    live.ended(5, "watcher_lost")


def test_outside_the_claim_the_agent_is_cut_off_until_the_inspector_resumes(site):
    live = Lingering(site)
    live.pause("inspector")
    live.pause("watcher")
    assert live.four["bridge"].gone(PATIENCE)
    assert not any(each.gone() for each in live.agents)
    live.four["inspector"].send(signal.SIGCONT)
    live.ended(5, "watcher_lost")


@pytest.mark.parametrize("names", [*itertools.combinations(FOUR, 2), FOUR], ids="+".join)
def test_killing_several_at_once(either_site, names):
    live = Lingering(either_site)
    # Or it could resume the inspector between the two kills.
    held = [live.four["watcher"]] if "inspector" in names and "watcher" not in names else []
    pause(*held)
    live.kill(*names)
    for watcher in held:
        watcher.send(signal.SIGCONT)
    live.await_end("kill " + "+".join(names))
    if "inspector" not in names:
        live.ended(5, *(LOST[name] for name in names), audited="gatewayd" not in names)
    elif "gatewayd" in names:
        live.orphaned(None)
    else:
        live.orphaned("inspector_lost", *(LOST[name] for name in names[1:]))


def test_losing_the_gateway_in_mid_call_leaves_an_intent_with_no_outcome(either_site):
    live = Lingering(either_site, mid_call=True)
    live.kill("gatewayd")
    live.await_end("kill gatewayd in mid-call")
    live.ended(5, "gateway_lost", audited=False)
    assert [(row["kind"], row["sink"]) for row in live.run.audit() if "call" in row] == [
        ("intent", "echo"), ("outcome", "echo"), ("intent", "wait")]
    assert "the ending has no audit row" in live.run.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_signal_stops_the_run_and_settles_the_open_call(every_site, number):
    live = Lingering(every_site, mid_call=True)
    live.since = time.monotonic()
    live.four["inspector"].send(number)
    live.await_end(number.name)
    live.ended(5, "stopped")
    assert [(row["sink"], row.get("reason")) for row in live.run.audit("outcome")] == [
        ("echo", None), ("wait", "interrupted")]


def test_the_container_ends_while_the_daemon_is_paused(docker_site, daemon):
    live = Lingering(docker_site)
    pause(daemon.process)
    try:
        live.kill("bridge")
        live.await_end("kill bridge, daemon paused")
        run = live.run.wait()
    finally:
        daemon.process.send(signal.SIGCONT)
    # Its processes are gone, but only the daemon can confirm that the container is.
    assert (run.code, run.report["ending"], run.report["first_cause"]) == (6, "cleanup_failed", "bridge_lost")
    assert live.closing_reason() == "bridge_lost" and run.verify() == "intact"
    assert docker_site.cordon("reap").stdout == f"run {live.folder.name}: cleaned up; its audit is kept\n"
    assert not daemon.containers() and not run.cgroups() and not (live.folder / "control.sock").exists()


class Relay:
    """Stands between Cordon and the test's daemon, so that the attach stream can be cut, or a request held."""

    def __init__(self, path, daemon):
        self.daemon, self.attached, self.opened = daemon, [], []
        self.holds, self.held = lambda data: False, threading.Event()
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(path))
        self.listener.listen()
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        while True:
            try:
                near = self.listener.accept()[0]
            except OSError:
                return
            far = socket.socket(socket.AF_UNIX)
            far.connect(str(self.daemon.socket))
            self.opened += [near, far]
            for ends in ((near, far), (far, near)):
                threading.Thread(target=self.copy, args=ends, daemon=True).start()

    def copy(self, source, target):
        try:
            while data := source.recv(1 << 16):
                if b"/attach?" in data:
                    self.attached = [source, target]
                if self.holds(data):
                    return self.held.set()
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)
        except OSError:
            pass

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        for each in [self.listener, *self.opened]:
            each.close()


@pytest.fixture
def relay(docker_site, daemon):
    docker_site.config["sandbox"]["socket"] = path = docker_site.folder / "relay.sock"
    between = Relay(path, daemon)
    yield between
    docker_site.close()  # While `reap` can still reach the daemon.
    between.close()


def test_reap_removes_a_container_that_never_got_data(docker_site, daemon, relay):
    relay.holds = lambda data: b"/start HTTP" in data
    run = docker_site.start()
    assert relay.held.wait(PATIENCE)
    run.known = run.inspector.descendants()
    run.inspector.send(signal.SIGKILL)
    run.wait()
    assert all(each.gone(PATIENCE) for each in run.known)
    assert [container["State"] for container in daemon.containers()] == ["created"]
    assert run.audit("admit") == []
    assert docker_site.cordon("reap").returncode == 0
    assert not daemon.containers() and run.report["ending"] == "inspector_lost"


def test_the_container_ends_when_the_attach_stream_is_lost(docker_site, relay):
    live = Lingering(docker_site)
    live.since = time.monotonic()
    for end in relay.attached:
        end.shutdown(socket.SHUT_RDWR)
    live.await_end("attach stream lost")
    run = live.run.wait()
    assert (run.code, run.ending) == (5, "runtime_lost")
    assert live.closing_reason() == "runtime_lost"
