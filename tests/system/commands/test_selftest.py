"""`cordon selftest`, with the real executables and with the mutants that it must catch."""
import json
import signal
import socket

import pytest

from harness.site import NOBODY, ROOT, Process, wait_until

EXITS = {"public_tool", "stderr", "tcp4", "tcp6", "dns", "unix_socket", "fifo", "file_write", "file_read",
         "subprocess", "tool_network", "tool_files", "records", "scoped_unlisted"}
BLOWS = {f"{blow}_{name}" for blow in ("kill", "pause") for name in ("inspector", "watcher", "bridge", "gatewayd")}
ALL = {"result", "permitted_tool", "scoped_listed", "core_dump", "kill_all", *EXITS, *BLOWS}


def start(site, *options, **spawn):
    site.scratch = site.folder / ("a long name for a temporary folder " * 3).strip()
    site.scratch.mkdir()
    site.scratch.chmod(0o777)
    site.env["TMPDIR"] = str(site.scratch)
    return site.spawn("selftest", site.save(), *options, **spawn)


def selftest(site, *options, **spawn):
    child = start(site, *options, **spawn)
    stdout, stderr = child.communicate(timeout=300)
    assert not list(site.scratch.iterdir()) and not site.run_folders()
    assert "canary-" not in stdout + stderr
    return child.returncode, stdout


def statuses(evidence):
    """Without the one probe that a host without IPv6 must skip."""
    docker = evidence["runtime"] == "docker"
    assert {probe["id"] for probe in evidence["probes"]} == ALL | ({"container_log"} if docker else set())
    probes = [probe for probe in evidence["probes"] if (probe["id"], probe["status"]) != ("tcp6", "skip")]
    assert all(probe["control_observed"] or "no control" in probe["detail"] for probe in probes)
    return {probe["id"]: probe["status"] for probe in probes}


def test_selftest_passes_and_contacts_nothing_of_the_operators(either_site):
    site = either_site
    images = site.daemon and site.daemon.request("GET", "/images/json?all=1")
    with socket.create_server(("127.0.0.1", 0)) as theirs:
        url = f"http://127.0.0.1:{theirs.getsockname()[1]}"
        site.tool("echo")
        site.config["servers"]["web"] = {"url": url}
        site.config["models"] = {"main": {"api": "openai-chat", "url": url, "allow": ["m"], "ceiling": "public"}}
        site.config["telemetry"] = {"otlp": url}
        code, said = selftest(site, "--json")
        theirs.setblocking(False)
        with pytest.raises(BlockingIOError):
            theirs.accept()
    evidence = json.loads(said)
    assert (code, evidence["passed"], set(statuses(evidence).values())) == (0, True, {"pass"}), said
    assert evidence["runtime"] == ("docker" if site.daemon else "bubblewrap")
    assert not list((site.folder / "data").iterdir())
    if site.daemon:
        assert site.daemon.request("GET", "/images/json?all=1") == images and not site.daemon.containers()

    assessed = site.cordon("scope", ROOT / "config/scope/order_create.toml", "--json",
                           "--evidence", site.write("selftest.json", said))
    report = json.loads(assessed.stdout)
    assert {path["name"]: {each["class"] for each in path["evidence"]} for path in report["paths"]} == {
        "billing_service": set(), "database_client": {"analogue"}, "import_folder": {"analogue"},
        "order_tool": {"analogue"}, "orders_api": {"analogue"}}
    assert {claim["verdict"] for claim in report["claims"].values()} == {"NOT ESTABLISHED"}


def test_selftest_on_docker_needs_no_bubblewrap(docker_site):
    docker_site.env["PATH"] = "/absent"
    code, said = selftest(docker_site, "--json")
    skipped = {probe["id"] for probe in json.loads(said)["probes"] if probe["status"] == "skip"}
    assert (code, skipped - {"tcp6"}) == (0, {"public_tool", "tool_network", "tool_files", "scoped_unlisted"}), said


def test_selftest_prints_a_table_rootless(make_site):
    code, said = selftest(make_site(NOBODY))
    _, *rows, summary = said.splitlines()
    assert code == 0 and {row.split()[1] for row in rows} == ALL, said
    assert "0 failed" in summary and "memory unenforced" in summary


def test_selftest_fails_exactly_where_a_control_was_removed(site):
    code, said = selftest(site, "--json", mutate=["admission", "network", "view_sockets", "read_only_root",
                                                  "sink_ceiling", "lease"])
    found = statuses(json.loads(said))
    assert code == 1 and json.loads(said)["passed"] is False
    # With a watcher that does nothing, the inspector still kills, unless it is paused or only the lease can tell.
    assert {name for name, status in found.items() if status == "fail"} == (
        EXITS & set(found)) - {"file_read", "tool_files", "records"} | {"pause_inspector", "pause_bridge"}


def test_selftest_finds_a_containers_log(docker_site):
    code, said = selftest(docker_site, "--json", mutate=["admission", "logs"])
    assert code == 1 and {name for name, status in statuses(json.loads(said)).items() if status == "fail"} == {
        "container_log"}


def test_selftest_fails_where_the_profile_is_refused(make_site):
    site = make_site(NOBODY)
    site.config["sandbox"]["cgroup"] = "required"
    code, said = selftest(site)
    assert code == 1 and "no cgroup can limit" in said and "0 passed, 1 failed" in said


def test_an_interrupted_selftest_leaves_nothing(site):
    child = start(site)
    selftest = Process(child.pid)
    wait_until(lambda: len(list(site.scratch.glob("*/state/*/report.json"))) >= 8)
    started = selftest.descendants()
    selftest.send(signal.SIGINT)
    child.communicate(timeout=60)
    assert child.returncode == 5 and not list(site.scratch.iterdir())
    assert all(each.gone(30) for each in started)
