"""A 1 GiB download through an HTTP sink that has a key, beside the same client fetching it directly."""
import contextlib
import os
import subprocess

from harness.http_sink import sink
from harness.remote import Authority, Listener
from harness.site import PYTHON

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


def measure(empty_site, in_turns, row):
    site = empty_site()
    site.env["TOKEN"] = "token-" + os.urandom(16).hex()
    site.agent(CLIENT + "result(speed=speed)")
    authority = Authority(site.folder, "ca")
    bare = [PYTHON, "-c", CLIENT + "print(speed)"]
    for scheme, tls in (("https", authority.context()), ("http", None)):
        with contextlib.closing(Listener(tls)) as server:
            server.intercept = send
            sink(site, server.url, ca_file=authority.file, headers={"Authorization": {"env": "TOKEN"}})
            env = {"CORDON_HTTP_CRM": server.url, "SSL_CERT_FILE": authority.file}
            speeds = in_turns(11, cordon=lambda: [site.run().result["speed"]],
                              direct=lambda: [float(subprocess.check_output(bare, env=env))])
        row(f"1 GiB download by {scheme}", speeds["cordon"][0], "direct", speeds["direct"][0], "MiB/s")
