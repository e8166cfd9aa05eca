"""A 1 GiB download through an HTTP sink that has a key, beside the same client fetching it directly.

Usage, as root: PYTHONPATH=tests python3 -B tests/bench/download.py
"""
import contextlib
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from harness.http_sink import sink
from harness.remote import Authority, Listener
from harness.site import BUILD, PYTHON, Site

MEBIBYTES = 1024
BLOCK = os.urandom(1 << 20)
CLIENT = f"""
import os, time, urllib.request
began, room = time.perf_counter(), bytearray(1 << 20)
reply = urllib.request.urlopen(os.environ["CORDON_HTTP_CRM"] + "/customers/1")
assert sum(iter(lambda: reply.readinto(room), 0)) == {MEBIBYTES << 20}
speed = {MEBIBYTES} / (time.perf_counter() - began)
"""


def send(exchange):
    exchange.reply(200, Content_Type="application/octet-stream", Content_Length=MEBIBYTES << 20)
    return all(exchange.wfile.write(BLOCK) for _ in range(MEBIBYTES))


def compare(site, authority, server):
    server.intercept = send
    site.env["TOKEN"] = "token-" + os.urandom(16).hex()
    sink(site, server.url, ca_file=authority.file, headers={"Authorization": {"env": "TOKEN"}})
    site.agent(CLIENT + "result(speed=speed)")
    env = {"CORDON_HTTP_CRM": server.url, "SSL_CERT_FILE": authority.file}
    bare = [PYTHON, "-c", CLIENT + "print(speed)"]
    rounds = [(site.run().result["speed"], float(subprocess.check_output(bare, env=env))) for _ in range(3)]
    ours, direct = map(statistics.median, zip(*rounds))
    print(f"| 1 GiB download by {server.url.split(':')[0]} | {ours:.0f} MiB/s | direct | {direct:.0f} MiB/s | "
          f"{ours / direct:.3g} × |", flush=True)


def measure_download():
    with tempfile.TemporaryDirectory(prefix="cordon-bench-") as folder:
        Path(folder).chmod(0o755)
        with contextlib.closing(Site(Path(folder), BUILD)) as site:
            authority = Authority(site.folder, "ca")
            for tls in (authority.context(), None):
                with contextlib.closing(Listener(tls)) as server:
                    compare(site, authority, server)


if __name__ == "__main__":
    measure_download()
