"""The shipped units, and a desktop user's run, under Debian 13's systemd in a QEMU guest."""
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.docker import with_libraries
from harness.site import BUILD, CACHE, FOUR, ROOT, to_toml

HOSTS = CACHE / "hosts"
AGENT = r"""read -r input
echo "{\"operation\":\"result\",\"arguments\":{\"got\":$input}}"
read -r reply
case $input in *linger*) exec sleep 600 ;; *hoard*) while :; do input=$input$input; done ;; esac
"""
SCENARIOS = """[Unit]
Wants=systemd-logind.service dbus.service systemd-user-sessions.service
After=systemd-logind.service dbus.service systemd-user-sessions.service
SuccessAction=poweroff-immediate
FailureAction=poweroff-immediate
[Service]
ExecStart=/usr/bin/python3 -u /scenarios.py
StandardOutput=tty
"""


def configurations():
    plain = {"agent": {"command": ["/bin/sh", "-c", AGENT]}, "limits": {"memory": "32MiB"},
             "labels": {"input": "confidential"}, "result": {"ceiling": "confidential"}}
    server = {"command": ["/bin/sh", "server"], "measure": "server", "unmeasured": True, "write": ["/srv/data"]}
    return {"plain": plain, "tool": {**plain, "servers": {"main": server}},
            "serve": {**plain, "policy": {"files": ["policy.cedar"], "params": ["customer"]}},
            "docker": {**plain, "sandbox": {"runtime": "docker", "image": "IMAGE"}}}


def lay_out(root):
    def write(name, text):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)

    for name in ("usr/local/bin", "usr/lib/x86_64-linux-gnu", "var/spool/cordon", "srv/data"):
        (root / name).mkdir(parents=True)
    (root / "srv/data").chmod(0o777)
    programs = [shutil.copy(BUILD / f"cordon-{name}", root / "usr/local/bin") for name in FOUR]
    (root / "usr/local/bin/cordon").symlink_to("cordon-inspector")
    for library in map(Path, with_libraries(*programs) - set(programs)):
        if not (HOSTS / "trixie/usr/lib/x86_64-linux-gnu" / library.name).exists():
            shutil.copy(library, root / "usr/lib/x86_64-linux-gnu")
    for unit in ("cordon@.service", "cordon-serve.socket", "cordon-serve@.service"):
        write(f"usr/local/lib/systemd/system/{unit}", (ROOT / "config/packaging" / unit).read_text())
    write("etc/cordon/serve/policy.cedar",
          'permit(principal, action, resource) when { context.params.customer == "c-17" };')
    write("etc/systemd/system/scenarios.service", SCENARIOS)
    write("scenarios.py", (Path(__file__).parent / "guest/systemd.py").read_text())
    write("etc/docker/daemon.json", json.dumps({"bridge": "none", "iptables": False}))
    write("etc/cordon/tool/server", (ROOT / "tests/kernel/guest/server").read_text())
    for name, config in configurations().items():
        write(f"etc/cordon/{name}/cordon.toml", to_toml(config))
    subprocess.run(["tar", "-chf", root / "image.tar", "-C", "/", "bin/sh",
                    *(name.lstrip("/") for name in with_libraries("/bin/sh") - {"/bin/sh"})], check=True)


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("systemd")
    lay_out(folder / "added")
    (folder / "root").mkdir()
    pack = 'mount -t overlay overlay -o "lowerdir=added:$0/trixie:$0/kernel" root && mkfs.ext4 -q -d root disk 2G'
    subprocess.run(["unshare", "--mount", "sh", "-c", pack, HOSTS], cwd=folder, check=True)
    masked = "".join(f" systemd.mask={name}.service" for name in (
        "systemd-udev-trigger", "systemd-udevd", "ldconfig", "systemd-hwdb-update", "systemd-journal-catalog-update"))
    # The guest's clock counts its instructions, so a busy host cannot make it miss a heartbeat.
    subprocess.run(
        ["qemu-system-x86_64", "-accel", "tcg", "-icount", "shift=0,sleep=off", "-m", "1024", "-nodefaults",
         "-nic", "none", "-display", "none", "-no-reboot", "-serial", "file:console", "-serial", "file:records",
         "-drive", "file=disk,format=raw,if=none,id=disk,cache=unsafe", "-device", "nvme,drive=disk,serial=root",
         "-kernel", next(HOSTS.glob("kernel/boot/vmlinuz-*")), "-append",
         "root=/dev/nvme0n1 rw rootwait console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests "
         "systemd.unit=scenarios.service" + masked], cwd=folder, stdin=subprocess.DEVNULL, check=True, timeout=3600)
    (folder / "disk").unlink()
    print((folder / "console").read_text(errors="replace"))
    return json.loads((folder / "records").read_text())


def test_the_unit_runs_inside_its_own_cgroup_after_the_network_is_up(guest):
    run = guest["plain"]
    assert (run["code"], run["Result"], run["result"]) == (0, "success", '{"got":"hello"}\n'), run
    assert "/cordon@plain.service/" in run["report"]["cgroup_parents"][0] and "hello" not in run["journal"]
    assert "network-online.target" in run["Wants"] and "network-online.target" in run["After"]


def test_a_stop_is_no_failure_but_a_crash_is(guest):
    for key, expected in (("stopped", ("inactive", "stopped", [])), ("crashed", ("failed", "watcher_lost", []))):
        run = guest[key]
        assert (run["ActiveState"], run["report"]["ending"], run["survivors"]) == expected, run


def test_a_run_replaces_the_last_ones_result(guest):
    assert guest["stopped"]["result"] == '{"got":"linger once"}\n'


def test_the_advice_for_a_write_folder_works(guest):
    assert guest["read-only"]["code"] != 0 and "ReadWritePaths=" in guest["read-only"]["journal"]
    assert guest["writable"]["code"] == 0, guest["writable"]


def test_the_socket_answers_each_request_with_a_run_and_its_parameters(guest):
    served, denied = guest["served"], guest["other customer"]
    assert served["answer"] == '{"got":"hello"}\n\nexit 0\n', served
    assert served["report"]["tags"] == {"ticket": "7"} and "hello" not in served["journal"]
    assert "/cordon-serve@" in served["report"]["cgroup_parents"][0]
    assert denied["answer"] == "\nexit 4\n" and denied["report"]["run"] != served["report"]["run"], denied


def test_a_request_without_its_head_is_refused_and_kept_out_of_the_journal(guest):
    run = guest["no head"]
    assert run["answer"] == "\nexit 2\n" and "--request" in run["journal"] and "hello" not in run["journal"], run


def test_the_socket_caps_the_runs_at_once(guest):
    assert guest["over the cap"]["answer"] == "" and guest["over the cap"]["live"] == 4, guest["over the cap"]
    assert guest["stopped by systemd"] == ["\nexit 5\n"] * 4
    assert guest["after the cap"]["answer"].endswith("\nexit 0\n")


def test_only_root_can_ask_until_a_group_is_named(guest):
    assert guest["socket"] == "660 root root\n"


def test_docker_works_under_the_unit(guest):
    run = guest["docker"]
    assert (run["code"], run["result"], run["report"]["runtime"]) == (0, '{"got":"hello"}\n', "docker"), run


def test_a_user_in_a_login_session_gets_a_memory_limit(guest):
    run = guest["desktop"]
    assert "/session-" in run["said"] and run["report"]["ending"] == "memory_limit", run
    assert "/user@1000.service/" in run["report"]["cgroup_parents"][0]


def test_sandboxes_stay_under_an_enclosing_memory_limit(guest):
    limited, container = guest["limited"]["report"], guest["container"]["report"]
    assert limited["ending"] == "completed" and "/limited.scope/" in limited["cgroup_parents"][0], guest["limited"]
    assert (container["ending"], container["container_memory_limit"]) == ("completed", 200 << 20)
