"""`cordon ps`, `stop` and `reap`, and the sweep with which a run begins."""
import json
import shutil
import signal
import socket

from harness.lingering import PATIENCE, Lingering


def states(site):
    return [(run["run"], run["ending"], run["live"]) for run in json.loads(site.cordon("ps", "--json").stdout)]


def traces(live):
    """The socket and the groups that a run has until it is cleaned up."""
    return [live.folder / "control.sock", *live.run.cgroups()]


def crashed(site):
    live = Lingering(site)
    live.kill("inspector")
    live.run.wait()
    assert all(each.gone(PATIENCE) for each in live.run.known)
    return live


def test_ps_lists_a_live_run_and_stop_ends_it(any_site):
    site = any_site
    assert states(site) == []
    live = Lingering(site)
    name = live.folder.name
    assert states(site) == [(name, "running", True)]
    assert site.cordon("ps").stdout.splitlines()[1].split()[::2][:2] == [name, "running"]

    stop = site.cordon("stop", name[:4])
    assert (stop.returncode, stop.stdout) == (0, f"run {name}: stopped\n")
    assert all(each.gone() for each in live.run.known)
    live.ended(5, "stopped")
    assert states(site) == [(name, "stopped", False)]
    assert site.cordon("stop", live.folder).stdout == stop.stdout
    unknown = site.cordon("stop", "xyz")
    assert unknown.returncode == 2 and "cordon ps" in unknown.stderr


def test_stop_wakes_a_paused_inspector_whose_gateway_is_gone(any_site):
    live = Lingering(any_site)
    live.pause("inspector")
    live.kill("gatewayd")
    live.await_end("kill gatewayd, inspector paused")
    stop = any_site.cordon("stop", live.folder)
    assert (stop.returncode, stop.stdout) == (0, f"run {live.folder.name}: gateway_lost\n")
    live.ended(5, "gateway_lost", audited=False)


def test_stop_ignores_the_pid_in_a_dead_runs_report(site):
    live, dead = Lingering(site), crashed(site)
    (dead.folder / "report.json").write_text(json.dumps({"ending": "running", "pid": live.run.inspector.pid}))
    assert site.cordon("stop", dead.folder).stdout == f"run {dead.folder.name}: inspector_lost\n"
    live.kill("bridge")
    live.run.child.wait(PATIENCE)
    assert (live.folder.name, "bridge_lost", False) in states(site)


def test_the_next_run_sweeps_up_only_the_dead_of_its_own_state_folder(make_site):
    site, other = make_site(), make_site()
    live, foreign = Lingering(site), crashed(other)
    kept = traces(live) + traces(foreign)
    dead = crashed(site)
    swept = traces(dead)
    assert len(swept) >= 3 and len(kept) == 2 * len(swept) and all(path.exists() for path in kept + swept)
    assert states(site) == [(live.folder.name, "running", True), (dead.folder.name, "inspector_lost", False)]
    site.agent("result()")
    assert site.run().ending == "completed"
    assert not any(path.exists() for path in swept) and (dead.folder / "audit.db").exists()
    assert site.cordon("reap").stdout == "nothing to reap\n"
    assert all(path.exists() for path in kept)
    assert not any(each.gone() for each in live.run.known)
    foreign.orphaned("inspector_lost")


def test_reap_of_a_copied_state_folder_spares_the_live_original(either_site):
    site = either_site
    live = Lingering(site)
    copy = site.folder / "copy" / live.folder.name
    copy.mkdir(parents=True)
    shutil.copy(live.folder / "report.json", copy)
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(copy / "control.sock"))
    reap = site.cordon("reap", "--state-dir", copy.parent)
    assert (reap.returncode, reap.stdout) == (0, "nothing to reap\n")
    live.four["inspector"].send(signal.SIGTERM)
    live.ended(5, "stopped")
