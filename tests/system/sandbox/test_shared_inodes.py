"""Locks, leases and file events carry nothing between an agent and a server."""
import json
import os
import secrets
import shutil
import signal
from pathlib import Path

import pytest

from harness.evidence import record
from harness.lingering import Lingering
from harness.site import FIXTURES, NOBODY, PYTHON

INODES = (FIXTURES / "inodes.py").read_text()
DEVICES = {name: f"/dev/{name}" for name in ("null", "zero", "full", "random", "urandom")}
KERNEL = {"eventfd": "eventfd", "time namespace": "/proc/self/ns/time"}


def exchange(site, places, leased=None, sender="agent", **options):
    """Returns the routes by which `sender` made itself known to the other side."""
    site.tool("run")
    site.agent(INODES + f"""
arguments = json.loads(first_line)

def in_agent(name):
    return globals()[name](*arguments)

def in_server(name):
    code = "import sys; shared = vars(sys).setdefault('shared', {{}}); shared or exec(%r, shared); " % {INODES!r}
    reply = call("run", {{"code": code + "answer = shared[%r](*%r)" % (name, arguments)}})
    return json.loads(reply["response"])

send, receive = (in_agent, in_server) if {sender!r} == "agent" else (in_server, in_agent)
before = receive("look")
send("signal")
result(before=before, after=receive("look"))""")
    seen = site.run([places, leased, 10 ** 12 + secrets.randbelow(10 ** 12)], **options).result
    return {route for route in seen["after"] if seen["after"][route] != seen["before"][route]}


def share_files(site):
    """Returns the places that agent and server both have, and a file to lease."""
    files = {name: site.write(path, "text") for name, path in
             {"file": "one.txt", "lease": "leased.txt", "in folder": "both/file.txt"}.items()}
    for path in files.values():
        os.chown(path, site.user or 0, site.user or 0)
    granted = [files["file"], files["lease"], site.folder / "both"]
    site.server(read=granted)
    site.config["sandbox"]["read_only"].update({str(path): path for path in [*granted, site.folder / "server.py"]})
    leased = str(files.pop("lease"))
    return {**{name: str(path) for name, path in files.items()}, "folder": str(site.folder / "both"),
            "measured": str(site.folder / "server.py"), "usr": "/usr/bin/yes", "usr folder": "/usr/share",
            "etc": "/etc/ld.so.cache", "etc folder": "/etc/alternatives", "sys": "/sys/devices/system/cpu/online",
            "proc": "/proc/cpuinfo", **DEVICES, **KERNEL}, leased


@pytest.mark.parametrize("sender", ["agent", "server"])
def test_no_lock_lease_or_event_passes(any_site, sender):
    routes = exchange(any_site, *share_files(any_site), sender)
    record("inodes", f"{'rootless' if any_site.user else 'root'}, from the {sender}", routes=len(routes))
    # Only root can make device nodes. A rootless server may not watch files; an agent may, as docs/limits.md says.
    known = {f"inotify {name}" for name in DEVICES} if any_site.user and sender == "server" else set()
    assert routes == known


@pytest.mark.parametrize("sender", ["agent", "server"])
def test_none_passes_between_a_container_and_a_server(docker_site, sender):
    docker_site.server()
    places = {"usr": os.path.realpath(PYTHON), **DEVICES, **KERNEL}
    # A container has the host's time namespace, and sees any program open it. The next test rules out the server.
    noise = {"inotify time namespace"} if sender == "server" else set()
    assert exchange(docker_site, places, sender=sender) - noise == set()


def test_a_server_does_not_have_the_containers_time_namespace(docker_site):
    live = Lingering(docker_site)
    server = next(each for each in live.sandboxed
                  if each.read("comm").startswith("python") and each not in live.agents)
    assert not os.path.samefile(f"/proc/{server.pid}/ns/time", f"/proc/{live.agents[0].pid}/ns/time")
    live.run.inspector.send(signal.SIGTERM)
    live.ended(5, "stopped")


def test_with_the_hosts_inodes_admission_refuses_and_every_kind_passes(any_site):
    places, leased = share_files(any_site)
    refused = any_site.run(mutate=["shared_inodes"])
    assert refused.code == 3 and "the host's) is not expected" in refused.stderr
    routes = exchange(any_site, places, leased, mutate=["shared_inodes", "admission"])
    assert routes >= {f"{kind} {name}" for kind in ("range", "flock", "inotify")
                      for name in ("usr", "etc", "file", "in folder")} | {"lease", "/proc/locks", "inotify zero"}


def test_the_inodes_that_stay_shared_are_locked_before_the_sandbox_starts(make_site):
    site = make_site(NOBODY)
    site.agent(INODES + "result(**look(json.loads(first_line), None, 7))")
    seen = site.run({**DEVICES, "eventfd": "eventfd"}).result
    assert [seen["range " + name] for name in [*DEVICES, "eventfd"]] == [[0, 0, 0, 0]] * 6  # F_RDLCK, whole.


def test_the_hosts_inodes_cannot_be_reached_through_proc(any_site):
    any_site.agent("""
        def identity(path):
            try:
                return list(os.stat(path)[1:3])
            except OSError:
                return None
        result(init=identity("/proc/1/exe"), own=identity("/proc/self/exe"))""")
    seen = any_site.run().result
    assert seen["init"] is None and seen["own"] not in (None, list(os.stat(PYTHON)[1:3]))


def test_mounts_beneath_usr_are_shown_with_inodes_of_their_own(any_site):
    site = any_site
    folder, file = site.write("beneath/inner.txt", "inner").parent, site.write("over.txt", "over")
    covered = next(path for path in Path("/usr/share/common-licenses").iterdir() if not path.is_symlink())
    user, site.user = site.user, None
    drop = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"] if user else []
    site.prefix = ["unshare", "--mount", "sh", "-c",
                   'mount --bind "$1" /usr/src && mount --bind "$2" "$3" && shift 3 && exec "$@"', "sh",
                   folder, file, covered, *drop]
    site.agent("result(files=[[open(path).read(), os.stat(path).st_dev] for path in json.loads(first_line)])")
    files = site.run(["/usr/src/inner.txt", str(covered)]).result["files"]
    assert [text for text, _ in files] == ["inner", "over"]
    assert file.stat().st_dev not in [device for _, device in files]


def test_a_filter_that_is_not_cordons_is_refused(site):
    run = site.run(mutate=["other_filter"])
    assert run.code == 3 and "its filter is not Cordon's" in run.stderr


def warnings(site):
    report = json.loads(site.cordon("check", site.save(), "--json").stdout)
    assert report["ok"], report
    assert any("hidepid" in line["detail"] for line in report["checks"])
    return {line["name"]: line["detail"] for line in report["checks"] if line["status"] == "warn"}


def test_run_and_check_warn_of_a_server_that_can_send_the_agents_files(site):
    site.server(read=["./agent"])
    site.tool("echo")
    warning = warnings(site)["server main"]
    assert str(site.folder / "agent") in warning and "a write grant" in warning
    assert f"cordon: warning: server main: {warning}\n" in site.run().stderr


def test_the_workspace_counts_as_the_agents_files(site):
    site.write("project/notes/a.txt", "text")
    site.config["workspace"] = {"path": "./project", "ceiling": "confidential"}
    site.server(read=["./project/notes"])
    assert f"warning: server main: it shares {site.folder}/project/notes" in site.run().stderr


def test_check_flags_the_whole_network_and_not_a_shared_interpreter(site):
    (site.folder / "python/lib").mkdir(parents=True)
    shutil.copy("/bin/true", site.write("python/bin/python3", ""))
    site.config["sandbox"]["read_only"]["/python"] = "./python"
    site.server(read=["./python"], network=True)
    site.tool("echo")
    assert [name for name in warnings(site) if name.endswith("main")] == ["network of main"]
    assert "warning" not in site.run().stderr
