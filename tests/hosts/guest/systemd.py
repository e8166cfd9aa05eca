"""Runs in the systemd guest: uses the shipped units as an operator would, and reports on the second serial port."""
import contextlib
import http.client
import json
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

records = {}


def shell(command):
    return subprocess.run(command, shell=True, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout


def latest_report(state="/var/lib/cordon"):
    reports = sorted(Path(state).glob("[!.]*/report.json"), key=os.path.getmtime)
    return json.loads(reports[-1].read_text()) if reports else {}


def start(name, data, *options):
    Path(f"/var/spool/cordon/{name}.input").write_text(data + "\n")
    return subprocess.run(["systemctl", "start", *options, f"cordon@{name}"]).returncode


def note(key, name, code=None):
    shown = shell(f"systemctl show -p ActiveState,Result,Wants,After cordon@{name}")
    records[key] = {"code": code, "report": latest_report(), **dict(line.split("=", 1) for line in shown.splitlines()),
                    "result": Path(f"/var/spool/cordon/{name}.result").read_text(),
                    "journal": shell(f"journalctl --sync; journalctl -o cat -u cordon@{name}"),
                    "survivors": [file.parent.name for file in Path("/proc").glob("[0-9]*/comm")
                                  if file.read_text().startswith(("cordon", "sleep", "bwrap"))]}


def linger(word):
    start("plain", json.dumps(word), "--no-block")
    for _ in range(300):
        if word in Path("/var/spool/cordon/plain.result").read_text():
            return
        time.sleep(0.2)


def import_image():
    connection = http.client.HTTPConnection("docker")
    connection.sock = socket.socket(socket.AF_UNIX)
    connection.sock.connect("/run/docker.sock")
    connection.request("POST", "/images/create?fromSrc=-", Path("/image.tar").read_bytes())
    return json.loads(connection.getresponse().read().splitlines()[-1])["status"]


def under_the_unit():
    note("plain", "plain", start("plain", '"hello"'))
    linger("linger once")
    note("stopped", "plain", subprocess.run(["systemctl", "stop", "cordon@plain"]).returncode)
    linger("linger again")
    [watcher] = [file.parent.name for file in Path("/proc").glob("[0-9]*/comm") if "cordon-watcher" in file.read_text()]
    os.kill(int(watcher), signal.SIGKILL)
    time.sleep(5)
    note("crashed", "plain")

    note("read-only", "tool", start("tool", '"hello"'))
    shell(r"printf '[Service]\nReadWritePaths=/srv/data\n' | systemctl edit --stdin cordon@tool")
    note("writable", "tool", start("tool", '"hello"'))


def send(text):
    client = socket.socket(socket.AF_UNIX)
    client.connect("/run/cordon/serve.sock")
    with contextlib.suppress(ConnectionError):
        client.sendall(text.encode())
        client.shutdown(socket.SHUT_WR)
    return client


def rest_of(client):
    answer = b""
    with client, contextlib.suppress(ConnectionError):
        while piece := client.recv(4096):
            answer += piece
    return answer.decode()


def request(key, text):
    records[key] = {"answer": rest_of(send(text)), "report": latest_report(),
                    "live": len(list(Path("/var/lib/cordon").glob("*/control.sock"))),
                    "journal": shell("journalctl --sync; journalctl -o cat -u 'cordon-serve*'")}


def under_the_socket():
    print(shell("systemctl start cordon-serve.socket"))
    records["socket"] = shell("stat -c '%a %U %G' /run/cordon/serve.sock")
    request("served", 'set customer=c-17\ntag ticket=7\n\n"hello"\n')
    request("other customer", 'set customer=c-99\n\n"hello"\n')
    request("no head", '"hello"\n')
    lingering = []
    for _ in range(4):
        lingering.append(send('set customer=c-17\n\n"linger"\n'))
        lingering[-1].recv(4096)
    request("over the cap", 'set customer=c-17\n\n"hello"\n')
    print(shell("systemctl stop 'cordon-serve@*'"))
    records["stopped by systemd"] = [rest_of(client) for client in lingering]
    request("after the cap", 'set customer=c-17\n\n"hello"\n')


def without_the_unit():
    run = "cordon run /etc/cordon/plain/cordon.toml"
    shell("useradd -m user")
    records["desktop"] = {"said": shell(f"""echo '"hoard"' | runuser -l user -c 'cat /proc/self/cgroup; {run}'"""),
                          "report": latest_report("/home/user/.local/state/cordon")}
    for key, variable in (("limited", ""), ("container", "CORDON_CGROUP=container")):
        said = shell(f"echo 1 | {variable} systemd-run --scope --unit={key} -p MemoryMax=200M {run}")
        records[key] = {"said": said, "report": latest_report()}


def with_docker():
    print(shell("systemctl start docker"))
    config = Path("/etc/cordon/docker/cordon.toml")
    config.write_text(config.read_text().replace("IMAGE", import_image()))
    note("docker", "docker", start("docker", '"hello"'))


try:
    print(shell("insmod /usr/lib/modules/*/kernel/fs/overlayfs/overlay.ko*"))
    under_the_unit()
    under_the_socket()
    without_the_unit()
    with_docker()
finally:
    shell("stty -F /dev/ttyS1 raw clocal")
    Path("/dev/ttyS1").write_text(json.dumps(records))
