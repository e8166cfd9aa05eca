"""The Docker runtime against a real daemon, and against a proxy that makes that daemon lie or fail."""
import json
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness.engine_proxy import EngineProxy
from harness.evidence import record
from harness.lingering import pause
from harness.site import NOBODY, wait_until

LINGER = """
    import signal
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    result()
    stall()
"""
# What inspection may say, one setting at a time, that must stop a run.
WEAKENED = {
    "Image": "sha256:" + "0" * 64, "Mounts": [{"Type": "volume"}],
    "Config.User": "0:0", "Config.Tty": True, "Config.Env": ["LD_PRELOAD=x"], "Config.Entrypoint": ["/bin/sh"],
    "Config.Cmd": ["x"], "Config.Volumes": {"/data": {}}, "Config.Healthcheck.Test": ["CMD", "x"],
    "Config.StdinOnce": False, "Config.Labels.cordon.run": None,
    **{"HostConfig." + name: value for name, value in {
        "NetworkMode": "bridge", "IpcMode": "host", "PidMode": "host", "UTSMode": "host", "UsernsMode": "host",
        "CgroupnsMode": "host", "ReadonlyRootfs": False, "Privileged": True, "CapAdd": ["NET_RAW"], "CapDrop": [],
        "SecurityOpt": ["no-new-privileges", "seccomp=unconfined"], "GroupAdd": ["0"], "LogConfig.Type": "json-file",
        "RestartPolicy.Name": "always", "AutoRemove": False, "Init": False, "Memory": 0, "MemorySwap": -1,
        "PidsLimit": None, "ShmSize": 1 << 40, "OomKillDisable": True, "MaskedPaths": [], "Tmpfs./run": "rw",
        "Ulimits": [{"Name": "core", "Soft": 0, "Hard": -1}], "Binds": ["/a:/a"], "Mounts": [{"Type": "bind"}],
        "VolumesFrom": ["other"], "Devices": [{"PathOnHost": "/dev/x"}], "DeviceRequests": [{"Count": 1}],
        "DeviceCgroupRules": ["a *:* rwm"], "PortBindings": {"80/tcp": []}, "PublishAllPorts": True,
        "Links": ["other"], "Sysctls": {"a": "1"}}.items()}}
# The verifier's check, and what a daemon that says otherwise really builds.
UNENFORCED = {
    "memory": {"Memory": 0, "MemorySwap": 0}, "processes": {"PidsLimit": 0}, "root": {"ReadonlyRootfs": False},
    "core_limit": {"Ulimits": [{"Name": "core", "Soft": 0, "Hard": 4096}]}, "no_new_privileges": {"SecurityOpt": []},
    "seccomp": {"SecurityOpt": ["no-new-privileges", "seccomp=unconfined"]}, "namespaces": {"UTSMode": "host"},
    "mounts": {"Tmpfs": {"/home/agent": "", "/extra": ""}}, "user": {"User": "0:0"}}


@pytest.fixture
def proxy(docker_site, daemon):
    engine = EngineProxy(docker_site.folder / "engine.sock", daemon)
    docker_site.config["sandbox"]["socket"] = docker_site.folder / "engine.sock"
    yield engine
    engine.close()
    for container in daemon.containers():
        daemon.request("DELETE", f"/containers/{container['Id']}?force=1")


def refusal(site, code=3):
    """Returns the complaint of a run whose agent would have printed a result, had it been given its input."""
    run = site.run()
    assert (run.code, run.stdout) == (code, ""), run.stderr
    return run.stderr


def start_lingering(site):
    site.agent(LINGER)
    run = site.start()
    assert run.child.stdout.readline() == "{}\n"
    run.four()
    return run


def put(value, path, replacement):
    *parents, leaf = path.split(".", 2)
    for key in parents:
        value = value[key]
    value[leaf] = replacement


def test_the_container_is_locked_down_as_the_daemon_and_the_kernel_see_it(docker_site, daemon):
    site = docker_site
    site.config["limits"].update(memory="64MiB", processes=20)
    run = start_lingering(site)
    described = daemon.describe(run)
    host, config = described["HostConfig"], described["Config"]
    assert {key: host[key] for key in ("NetworkMode", "ReadonlyRootfs", "CapDrop", "IpcMode", "PidMode", "Binds",
                                       "Devices", "Memory", "MemorySwap", "PidsLimit")} == {
        "NetworkMode": "none", "ReadonlyRootfs": True, "CapDrop": ["ALL"], "IpcMode": "private", "PidMode": "",
        "Binds": None, "Devices": None, "Memory": 64 << 20, "MemorySwap": 64 << 20, "PidsLimit": 20}
    assert (host["LogConfig"]["Type"], host["RestartPolicy"]["Name"], described["LogPath"]) == ("none", "no", "")
    # The image has a user, a command, a variable and a health check of its own.
    assert (config["Healthcheck"], config["Cmd"], described["Mounts"]) == ({"Test": ["NONE"]}, None, [])
    assert "Health" not in described["State"]
    [agent] = daemon.init_of(run).children()
    assert agent.status("Uid") == agent.status("Gid") == [str(run.report["agent_uid"])] * 4
    assert [agent.status(name)[0] for name in ("CapBnd", "NoNewPrivs", "Seccomp")] == ["0" * 16, "1", "2"]
    assert "FROM_IMAGE" not in agent.read("environ") and config["WorkingDir"] == "/home/agent"
    assert site.canary not in json.dumps(described)

    # The bridge's sockets: gatewayd's, the loopback listener, and the attach stream.
    held = [link.readlink().name for link in Path(f"/proc/{run.four()['bridge'].pid}/fd").iterdir()]
    assert len({name for name in held if name.startswith("socket:")}) == 3
    run.inspector.send(signal.SIGTERM)
    assert run.wait().ending == "stopped"


def test_the_limits_bite_and_the_init_cannot_be_rewritten(docker_site):
    docker_site.config["limits"].update(memory="64MiB", processes=10)
    docker_site.agent("""
        if (child := os.fork()) == 0:
            os._exit(len(b"x" * (128 << 20)) and 0)
        glutton, forks = os.waitpid(child, 0)[1], 0
        try:
            while forks < 20:
                os.fork() or stall()
                forks += 1
        except BlockingIOError:
            pass
        result(glutton=glutton, forks=forks,
               masked=[os.path.samefile(path, "/dev/null") for path in ("/proc/1/mem", "/proc/1/task/1/mem")])
    """)
    assert docker_site.run().result == {"glutton": signal.SIGKILL, "forks": 8, "masked": [True, True]}


def test_text_protocol_and_exit_status(docker_site):
    docker_site.config["agent"] = {"command": ["/bin/cat"], "protocol": "text"}
    text = "line\n" * 100_000
    run = docker_site.run(text.encode())
    assert (run.code, run.stdout) == (0, text)
    docker_site.config["agent"]["command"] = ["/bin/sh", "-c", "cat; exit 7"]
    run = docker_site.run(b"x")
    assert (run.code, run.ending, run.report["agent_status"]) == (4, "agent_failed", 7)


def test_only_the_configured_socket_is_used(docker_site, daemon):
    site = docker_site
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as decoy:
        decoy.bind(str(site.folder / "decoy"))
        decoy.listen()
        site.write(".docker/config.json", '{"currentContext": "other"}')
        site.env.update(DOCKER_HOST=f"unix://{site.folder}/decoy", DOCKER_CONTEXT="other", DOCKER_API_VERSION="1.0",
                        HOME=str(site.folder))
        site.config["sandbox"]["socket"] = f"unix://{daemon.socket}"
        assert site.run().result == {}
        with pytest.raises(BlockingIOError):
            decoy.accept()
    site.env["DOCKER_HOST"] = f"unix://{daemon.socket}"
    site.config["sandbox"]["socket"] = "absent.sock"
    assert "cannot reach Docker at" in refusal(site)
    site.config["sandbox"]["socket"] = "tcp://127.0.0.1:1"
    assert "must be the path of a local Unix socket" in refusal(site, 2)


def test_host_files_and_a_piped_core_handler_are_refused(docker_site):
    site, sandbox = docker_site, docker_site.config["sandbox"]
    site.config["sandbox"] = {**sandbox, "read_only": {"/agent": "./agent"}}
    assert "a container gets no host files" in refusal(site, 2)
    site.config["sandbox"] = {**sandbox, "piped_core_handler": "pin-limit"}
    assert "cannot cover Docker's daemon" in refusal(site, 2)
    site.config["sandbox"] = sandbox
    # Only this mount namespace sees the pattern.
    site.prefix = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /proc/sys/kernel/core_pattern && exec "$@"',
                   site.write("pattern", "|/bin/false\n")]
    assert "pipes crashes to a program" in refusal(site)


def test_it_needs_root(make_site, daemon):
    assert "needs root" in refusal(make_site(NOBODY).use_docker(daemon))


def test_the_image_is_a_present_id_with_no_volume_and_the_program(docker_site, daemon, proxy):
    site, sandbox = docker_site, docker_site.config["sandbox"]
    sandbox["image"] = "agent:latest"
    assert "docker image inspect --format '{{.Id}}' agent:latest" in refusal(site, 2)
    sandbox["image"] = "sha256:" + "0" * 64
    assert "Docker has no image" in refusal(site)
    sandbox["image"] = daemon.import_image([], "&changes=VOLUME+/data")
    assert "declares volumes" in refusal(site)
    assert set(proxy.verbs()) == {"_ping", "info", "image"}  # Nothing was pulled or created.
    sandbox["image"] = daemon.image
    site.config["agent"]["command"] = ["/absent"]
    assert "/absent could not start in the container (status 127)" in refusal(site)
    site.config["agent"]["command"] = ["/usr/lib"]
    assert "/usr/lib could not start in the container (status 126)" in refusal(site)


@pytest.mark.parametrize("command, workdir, hidden, folder", [
    (["/tmp/checkout/agent"], "/", "/tmp/checkout/agent", "/tmp"),
    (["../tmp/agent"], "/usr", "/tmp/agent", "/tmp"),
    (["./agent"], "/home/agent", "/home/agent/agent", "/home/agent"),
    (["/usr/bin/python3", "/home/agent/main.py"], "/", "/home/agent/main.py", "/home/agent")])
def test_a_command_that_the_containers_empty_folders_would_hide_is_named(docker_site, command, workdir, hidden, folder):
    docker_site.config["agent"].update(command=command, workdir=workdir)
    assert f"{hidden} cannot start, since a container gets an empty {folder} that hides" in refusal(docker_site, 2)


def test_a_script_that_is_written_into_home_and_an_argument_in_tmp_are_not_refused(docker_site):
    docker_site.config["agent"] = {"command": ["/bin/sh", "/home/agent/main.sh", "/tmp/kept"], "protocol": "text",
                                   "files": {"main.sh": 'cat >"$1"; cat "$1"'}}
    run = docker_site.run(b"text")
    assert (run.code, run.stdout) == (0, "text"), run.stderr


def test_each_run_has_a_fresh_container_and_no_request_follows_admission(docker_site, daemon, proxy):
    ids = set()
    for offered, agreed in (("1.41", "/v1.41/"), ("1.55", "/v1.44/")):
        proxy.version, proxy.requests = offered, []
        run = start_lingering(docker_site)
        ids.add(daemon.describe(run)["Id"])
        before = proxy.verbs()
        run.inspector.send(signal.SIGTERM)
        assert run.wait().ending == "stopped"
        assert proxy.verbs() == before == ["_ping", "info", "image", "create", "inspect", "attach", "wait", "start",
                                           "inspect", "inspect"]
        assert proxy.requests[0].target == "/_ping"
        assert all(request.target.startswith(agreed) for request in proxy.requests[1:])
        assert proxy.requests[before.index("wait")].headers["Connection"] == "close"
    assert len(ids) == 2


def test_an_engine_that_is_old_broken_or_docker_desktop_is_refused(docker_site, proxy):
    for proxy.version in ("1.40", "1.9", "2.0", "1.x", ""):
        assert "API 1.41 (Docker 20.10) or later" in refusal(docker_site)
    proxy.version = "1.41"
    for answer, complaint in [((200, {"OperatingSystem": "Docker Desktop"}), "Docker Desktop runs containers in"),
                              ((400, {"message": "client is too old"}), "cannot describe itself: client is too old"),
                              (b"", "does not answer"), (b"SSH-2.0-x\r\n\r\n", "does not answer"),
                              (b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{", "broke off its answer")]:
        proxy.hooks["info"] = lambda _: answer
        assert complaint in refusal(docker_site)
    assert "create" not in proxy.verbs()


@pytest.mark.parametrize("name, about", [
    ("rootless Docker", {"SecurityOptions": ["name=seccomp,profile=builtin", "name=rootless"]}),
    ("userns-remap", {"SecurityOptions": ["name=userns"]}),
    ("gVisor", {"DefaultRuntime": "runsc"}),
    ("gVisor", {"DefaultRuntime": "safe", "Runtimes": {"safe": {"path": "/usr/bin/runsc"}}}),
    ("gVisor", {"DefaultRuntime": "safe", "Runtimes": {"safe": {"runtimeType": "io.containerd.runsc.v1"}}}),
    ("Podman", None)])
def test_another_kind_of_engine_is_refused_by_name_before_anything_is_created(docker_site, proxy, name, about):
    if about:
        proxy.edit_answer("info", lambda answer: answer.update(about))
    else:
        proxy.hooks["_ping"] = lambda _: (b"HTTP/1.1 200 OK\r\nApi-Version: 1.41\r\nLibpod-Api-Version: 4.3.1\r\n"
                                          b"Content-Length: 2\r\n\r\nOK")
    assert name in refusal(docker_site)
    assert "create" not in proxy.verbs()


def test_gvisor_may_be_installed_if_it_is_not_the_default(docker_site, proxy):
    proxy.edit_answer("info", lambda answer: answer["Runtimes"].update(runsc={"path": "/usr/bin/runsc"}))
    assert docker_site.run().code == 0


def test_a_bad_answer_to_create_attach_wait_or_start_is_refused(docker_site, proxy):
    for field, value, complaint in [("Warnings", ["Limitation discarded."], "would drop a limit: Limitation discarded"),
                                    ("Id", "0", "no valid ID")]:
        proxy.edit_answer("create", lambda created: created.update({field: value}))
        assert complaint in refusal(docker_site)
    for verb, status, complaint in [("attach", 200, "would not attach"), ("wait", 500, "would not attach"),
                                    ("start", 500, "cannot start the container: no")]:
        proxy.hooks = {verb: lambda _: (status, {"message": "no"})}
        assert complaint in refusal(docker_site)


def test_a_container_of_another_kernel_is_refused_and_its_namesake_here_is_spared(docker_site, proxy):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as namesake:
        proxy.edit_answer("inspect", lambda described: put(described, "State.Pid", namesake.pid))
        assert "not in this kernel's /proc" in refusal(docker_site)
        assert namesake.poll() is None


def test_each_weakened_setting_is_refused_before_start(docker_site, proxy):
    for path, value in WEAKENED.items():
        proxy.edit_answer("inspect", lambda described: put(described, path, value))
        assert f"inspection: {path.split('./')[0]} is not as requested" in refusal(docker_site)
    assert "start" not in proxy.verbs()
    record("docker", "weakened settings", refused=len(WEAKENED))


def test_a_setting_weakened_after_start_is_refused_before_data(docker_site, proxy):
    proxy.edit_answer("inspect", lambda described: described["State"]["Running"] and put(
        described, "HostConfig.LogConfig.Type", "json-file"))
    assert "HostConfig.LogConfig.Type is not as requested" in refusal(docker_site)
    assert "start" in proxy.verbs()


@pytest.mark.parametrize("check", UNENFORCED)
def test_what_the_daemon_reports_but_the_kernel_does_not_enforce_is_refused(docker_site, proxy, check):
    changes, asked = UNENFORCED[check], {}

    def create(request):
        asked.update(json.loads(request.body))
        weaker = {**asked, "Hostname": "", "User": changes.get("User", asked["User"]),
                  "HostConfig": {**asked["HostConfig"], **changes}}
        request.body = json.dumps(weaker).encode()
        return proxy.forward(request)

    proxy.hooks["create"] = create
    proxy.edit_answer("inspect", lambda described: described.update(Config=asked, HostConfig=asked["HostConfig"]))
    assert f"the sandbox of the agent failed inspection: {check}:" in refusal(docker_site)


def test_a_paused_daemon_does_not_keep_the_container_alive(docker_site, daemon):
    run = start_lingering(docker_site)
    pause(daemon.process)
    try:
        run.inspector.send(signal.SIGTERM)
        assert (run.wait().code, run.report.get("first_cause")) == (6, "stopped"), run.stderr
        assert all(each.gone() for each in run.known)
    finally:
        daemon.process.send(signal.SIGCONT)
    assert docker_site.cordon("reap").returncode == 0
    assert daemon.containers() == []


def test_the_container_ends_when_all_four_die_at_once(docker_site, daemon):
    run = start_lingering(docker_site)
    four = run.four().values()
    for number in (signal.SIGSTOP, signal.SIGKILL):  # Paused first, so that none reacts to another's death.
        for process in four:
            process.send(number)
    assert all(each.gone(30) for each in run.known)
    wait_until(lambda: not daemon.containers())


@pytest.mark.parametrize("outcome", [None, {"StatusCode": 0, "Error": {"Message": "device is busy"}}],
                         ids=["unconfirmed", "failed"])
def test_a_removal_that_is_not_confirmed_is_never_a_success(docker_site, daemon, proxy, outcome):
    proxy.hooks["wait"] = lambda _: (200, outcome)
    run = docker_site.run()
    assert (run.code, run.report["ending"]) == (6, "cleanup_failed") and "cordon reap" in run.stderr
    assert docker_site.cordon("reap").returncode == 0
    assert daemon.containers() == [] and not (run.folder / "control.sock").exists()


@pytest.mark.parametrize("verb, answer", [("delete", (204, None)), ("list", (500, {})), ("list", (200, {}))],
                         ids=["survives-its-removal", "listing-fails", "listing-is-no-list"])
def test_a_refused_container_that_cannot_be_removed_is_reported_and_reaped(docker_site, daemon, proxy, verb, answer):
    proxy.edit_answer("inspect", lambda described: put(described, "HostConfig.Privileged", True))
    proxy.hooks[verb] = lambda _: answer
    run = docker_site.run()
    assert (run.code, run.report["first_cause"], len(daemon.containers())) == (6, "refused", 1)
    proxy.hooks.clear()
    assert json.loads(docker_site.cordon("reap", "--json").stdout) == {"cleaned": [run.folder.name], "failed": []}
    assert daemon.containers() == []


def test_a_removal_that_reports_failure_counts_if_the_container_is_gone(docker_site, proxy):
    proxy.edit_answer("inspect", lambda described: put(described, "HostConfig.Privileged", True))
    proxy.hooks["delete"] = lambda request: proxy.forward(request) and (409, {"message": "already in progress"})
    assert "HostConfig.Privileged" in refusal(docker_site)
