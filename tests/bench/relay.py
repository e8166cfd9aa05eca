"""A scoped server's round trips and download through its relay, beside the same server with the host's network.

Usage, as root: PYTHONPATH=tests python3 -B tests/bench/relay.py
"""
import contextlib
import json
import socket
import statistics
import tempfile
import threading
from pathlib import Path

from harness.site import BUILD, Site

MEBIBYTES, TRIPS = 1024, 2000
CLIENT = f"""
import socket, statistics, time
peer, room, trips = socket.create_connection(("127.0.0.1", port)), bytearray(1 << 20), []
for _ in range({TRIPS}):
    began = time.perf_counter()
    peer.send(b"x")
    peer.recv(1)
    trips.append(time.perf_counter() - began)
began = time.perf_counter()
peer.send(b"!")
assert sum(iter(lambda: peer.recv_into(room), 0)) == {MEBIBYTES << 20}
answer = [1e6 * statistics.median(trips), {MEBIBYTES} / (time.perf_counter() - began)]
"""


def serve(listener):
    block = bytes(1 << 20)
    while True:
        with listener.accept()[0] as peer:
            while peer.recv(1) == b"x":
                peer.send(b"x")
            for _ in range(MEBIBYTES):
                peer.sendall(block)


def measure_relay():
    with tempfile.TemporaryDirectory(prefix="cordon-bench-") as folder, socket.create_server(("127.0.0.1", 0)) as end:
        Path(folder).chmod(0o755)
        threading.Thread(target=serve, args=[end], daemon=True).start()
        port = end.getsockname()[1]
        with contextlib.closing(Site(Path(folder), BUILD)) as site:
            def once(network):
                site.server(network=network)
                site.tool("run")
                return json.loads(site.replies(("run", {"code": f"port = {port}{CLIENT}"}))[0]["response"])

            rounds = [once([f"127.0.0.1:{port}"]) + once(True) for _ in range(3)]
    trip, speed, direct_trip, direct_speed = map(statistics.median, zip(*rounds))
    print(f"| A scoped server's round trip | {trip:.0f} µs | network = true | {direct_trip:.0f} µs | "
          f"{trip / direct_trip:.3g} × |")
    print(f"| A scoped server's 1 GiB download | {speed:.0f} MiB/s | network = true | {direct_speed:.0f} MiB/s | "
          f"{speed / direct_speed:.3g} × |")


if __name__ == "__main__":
    measure_relay()
