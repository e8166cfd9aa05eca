"""Each measure takes Cordon and its peers in turns, within one run, and reports medians and their ratio."""
import contextlib
import fcntl
import http.server
import itertools
import json
import os
import re
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from bench import baseline, commands, credentials, download, footprint, hidden, history, payloads, sinks, terminal
from bench import workspace
from harness.docker import Daemon, with_libraries
from harness.native import PROGRAM, use_native
from harness.site import BUILD, CACHE, Process, Site, wait_until

NODE, PEERS = CACHE / "node22/bin/node", CACHE / "bench/node_modules/.bin"
cleanup = contextlib.ExitStack()


def empty_site():
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="cordon-bench-")))
    folder.chmod(0o755)
    site = Site(folder, BUILD)
    cleanup.callback(site.close)
    return site


def new_site(*arguments, **options):
    return use_native(empty_site(), *arguments, **options)


def in_turns(rounds, **contenders):
    """Each contender returns a tuple of figures. Gives the median of each figure."""
    samples = [[contender() for contender in contenders.values()] for _ in range(rounds)]
    return {name: [statistics.median(figures) for figures in zip(*results)]
            for name, results in zip(contenders, zip(*samples))}


def row(measure, ours, peer, theirs, unit, difference=False):
    comparison = f"{ours - theirs:+.2f} {unit}" if difference else f"{ours / theirs:.3g} ×"
    print(f"| {measure} | {ours:.4g} {unit} | {peer} | {theirs:.4g} {unit} | {comparison} |", flush=True)


def completed(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **{"input": "{}\n", **options})
    assert done.returncode == 0, done.stderr
    return done


def wall_time(command, **options):
    def once():
        time.sleep(0.05)  # The kernel frees namespaces late; the next contender must not pay for that.
        began = time.perf_counter()
        completed(command, **options)
        return [(time.perf_counter() - began) * 1000]
    return once


def reported(command, **options):
    """The p50 and p99, in microseconds, that the native agent printed."""
    return lambda: [int(word) / 1000 for word in completed(command, **options).stderr.split()[:2]]


def cordon_run(site):
    return [BUILD / "cordon", "run", site.save(), "--state-dir", site.state]


def through_relays(alias, count, pipe_size=64 << 10):
    """A ring of the agent, two `cat`s, the tool and two more."""
    ring = [[PROGRAM, "frames", alias, str(count)], "cat", "cat", [PROGRAM, "tool"], "cat", "cat"]

    def once():
        pipes = [os.pipe() for _ in ring]
        for end, _ in pipes:
            fcntl.fcntl(end, fcntl.F_SETPIPE_SZ, pipe_size)
        os.write(pipes[-1][1], b"{}\n")
        children = [subprocess.Popen(command, stdin=pipes[place - 1][0], stdout=pipes[place][1], stderr=subprocess.PIPE)
                    for place, command in enumerate(ring)]
        for end in sum(pipes, ()):
            os.close(end)
        printed = [child.communicate()[1] for child in children]
        assert children[0].returncode == 0
        return [int(word) / 1000 for word in printed[0].split()]
    return once


def docker():
    """A private daemon, an image with the native agent, and `docker run` with Cordon's restrictions."""
    daemon = Daemon()
    cleanup.callback(daemon.close)
    site = new_site("frames", "echo", 1)
    daemon.image = daemon.import_image(with_libraries(PROGRAM, "/bin/true") - {str(PROGRAM)}, at_top=[PROGRAM])
    site.use_docker(daemon).config["agent"]["command"] = [f"/{PROGRAM.name}", "frames", "echo", "1"]
    return site, [
        "/usr/bin/docker", "-H", f"unix://{daemon.socket}", "run", "--rm", "-i", "--init", "--network=none",
        "--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges", "--user=60804:60804", "--ipc=private",
        "--cgroupns=private", "--log-driver=none", "--no-healthcheck", "--memory=1g", "--memory-swap=1g",
        "--pids-limit=256", "--ulimit=core=0:0", "--tmpfs=/tmp", "--tmpfs=/home/agent", daemon.image, "/bin/true"]


def measure_start():
    site = new_site("frames", "echo", 1)
    settings = site.write("srt.json", json.dumps({"network": {"allowedDomains": [], "deniedDomains": []},
                                                  "filesystem": {"denyRead": [], "allowWrite": [], "denyWrite": []}}))
    bare = ["bwrap", "--unshare-all", "--ro-bind", "/usr", "/usr", "--symlink", "usr/lib", "/lib", "--symlink",
            "usr/lib64", "/lib64", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "/usr/bin/true"]
    peers = {"`docker run`": wall_time(docker()[1]), "bare bubblewrap": wall_time(bare),
             "sandbox-runtime": wall_time([NODE, PEERS / "srt", "--settings", settings, "true"], cwd=site.folder)}
    times = in_turns(21, cordon=wall_time(cordon_run(site)), **peers)
    for peer in peers:
        row("Start to exit", times["cordon"][0], peer, times[peer][0], "ms")


def measure_docker():
    site, command = docker()
    times = in_turns(21, cordon=wall_time(cordon_run(site)), docker=wall_time(command))
    row("Start to exit on Docker", times["cordon"][0], "`docker run`", times["docker"][0], "ms")


def measure_frames():
    site = new_site("frames", "echo", 5000)
    times = in_turns(9, cordon=reported(cordon_run(site)), relays=through_relays("echo", 5000))
    for index, name in enumerate(("p50", "p99")):
        row(f"1 KiB call by frames, {name}", times["cordon"][index], "blind relays", times["relays"][index], "µs")


def measure_large():
    site = new_site("frames", "big", 40, tool="big")
    peers = {"blind relays": through_relays("big", 40), "the same with 1 MiB pipes": through_relays("big", 40, 1 << 20)}
    times = in_turns(7, cordon=reported(cordon_run(site)), **peers)
    for peer in peers:
        row("4 MiB response", times["cordon"][0] / 1000, peer, times[peer][0] / 1000, "ms")


def measure_growth():
    def padded(size):
        site = new_site("frames", "echo", 12)
        site.config["limits"]["frame"] = "100MiB"
        site.config["agent"]["env"] = {"PAD": str(size)}
        return reported(cordon_run(site))
    times = in_turns(5, large=padded(40_000_000), small=padded(4_000_000))
    row("A 40 MB request", times["large"][0] / 1000, "a 4 MB one", times["small"][0] / 1000, "ms")


def start_gateway(name, port):
    arguments = {"supergateway": ["--stdio", f"{PROGRAM} tool", "--outputTransport", "streamableHttp", "--stateful",
                                  "--logLevel", "none", "--port", str(port)],
                 "mcp-proxy": ["--host", "127.0.0.1", "--port", str(port), "--", PROGRAM, "tool"]}[name]
    child = subprocess.Popen([NODE, PEERS / name, *arguments], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                             stderr=subprocess.DEVNULL)
    process = Process(child.pid)
    cleanup.callback(lambda: [each.send(signal.SIGKILL) for each in [*process.descendants(), process]])
    cleanup.callback(child.poll)

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_until(listening)
    return process


def measure_endpoint():
    site = new_site("mcp", 8400, 3000)
    peers = {}
    for port, name in enumerate(("supergateway", "mcp-proxy"), 9001):
        start_gateway(name, port)
        peers[name] = reported([PROGRAM, "mcp", str(port), "3000"])
    times = in_turns(5, cordon=reported(cordon_run(site)), **peers)
    for peer in peers:
        for index, name in enumerate(("p50", "p99")):
            row(f"1 KiB call by the MCP endpoint, {name}", times["cordon"][index], peer, times[peer][index], "µs")


def measure_resource():
    reader, caller = new_site("read", 8400, 3000), new_site("mcp", 8400, 3000)
    [server] = reader.config["servers"]
    reader.config["resources"] = {"docs": {"server": server, "allow": ["doc://manual/*"], "ceiling": "confidential"}}
    times = in_turns(9, read=reported(cordon_run(reader)), call=reported(cordon_run(caller)))
    row("1 KiB resource read, p50", times["read"][0], "a tool's call", times["call"][0], "µs")


class StampedStream(http.server.BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
        for _ in range(300):
            time.sleep(0.002)
            event = b'data: {"created":%d,"choices":[{"index":0,"delta":{"content":"word"}}]}\n\n' % time.monotonic_ns()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))
        self.wfile.write(b"e\r\ndata: [DONE]\n\n\r\n0\r\n\r\n")


class ShortAnswer(http.server.BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        body = b'{"choices":[{"index":0,"message":{"role":"assistant","content":"word"}}]}'
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"
                         % (len(body), body))


def compare_with_direct(measure, handler, job, *arguments):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as mock:
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        site = new_site(job, 8400, *arguments)
        site.config["models"] = {"main": {"api": "openai-chat", "url": f"http://127.0.0.1:{mock.server_port}/v1",
                                          "allow": ["m"], "ceiling": "confidential"}}
        times = in_turns(5, cordon=reported(cordon_run(site)),
                         direct=reported([PROGRAM, job, str(mock.server_port), *arguments]))
        mock.shutdown()
    row(measure, times["cordon"][0] / 1000, "direct", times["direct"][0] / 1000, "ms", True)


def measure_stream():
    compare_with_direct("A streamed chunk's delay", StampedStream, "stream")


def measure_model():
    compare_with_direct("A 1 MB model request, to its answer", ShortAnswer, "ask", "100")


class Mirror(ShortAnswer):
    def do_POST(self):
        if "completions" in self.path:
            return super().do_POST()
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"
                         % (len(body), body))


def measure_payloads():
    """Each kind of data, there and back, through each interface."""
    def carrying(text, *arguments):
        site = new_site(*arguments)
        os.environ["PAYLOAD"] = str(site.write("agent/payload", text))
        site.config["agent"]["env"] = {"PAYLOAD": "/agent/payload"}
        if arguments[0] == "post":
            site.config["http"] = {"main": {"url": url, "allow": ["POST /srv/mirror"], "ceiling": "confidential"}}
        if arguments[0] == "ask":
            site.config["models"] = {"main": {"api": "openai-chat", "url": url + "/v1", "allow": ["m"],
                                              "ceiling": "confidential"}}
        return reported([BUILD / "cordon", "run", site.save(), "--state-dir", site.state])

    mock = cleanup.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Mirror))
    threading.Thread(target=mock.serve_forever, daemon=True).start()
    cleanup.callback(mock.shutdown)
    cleanup.callback(os.environ.pop, "PAYLOAD")
    url, port = f"http://127.0.0.1:{mock.server_port}", str(mock.server_port)
    for (kind, make), size in itertools.product(payloads.KINDS.items(), (100_000, 1_000_000)):
        text = make(size)
        ways = {"frames": (carrying(text, "frames", "echo", 30), "blind relays", through_relays("echo", 30)),
                "MCP": (carrying(text, "mcp", 8400, 30), "blind relays", through_relays("echo", 30)),
                "HTTP": (carrying(text, "post", 8400, 30, "/http/main/srv/mirror"), "direct",
                         reported([PROGRAM, "post", port, "30", "/mirror"]))}
        if text.startswith('"'):
            ways["a model"] = (carrying(text, "ask", 8400, 30), "direct", reported([PROGRAM, "ask", port, "30"]))
        for way, (ours, peer, theirs) in ways.items():
            times = in_turns(3, cordon=ours, peer=theirs)
            row(f"{size // 1000:,} kB of {kind} by {way}", times["cordon"][0] / 1000, peer, times["peer"][0] / 1000,
                "ms", True)


def measure_footprint():
    footprint.measure(empty_site, row)


def measure_commands():
    commands.measure(new_site, in_turns, row)


def idle_run(site):
    """A live run whose agent has made one call, with its four and the init of the agent's cell."""
    site.config["agent"]["command"] = ["/bin/sh", "-c", "/agent/native frames echo 1; exec sleep 600"]
    run = site.start()
    run.child.stderr.readline()
    four = run.four()
    time.sleep(0.05)
    [cell] = [child for child in run.inspector.children()
              if any(each.read("comm") == "sleep\n" for each in child.descendants())]
    return run, four, cell


def time_to_end(site, victim, number):
    def once():
        run, four, cell = idle_run(site)
        # Straight after a pulse, so that the whole lease is ahead.
        writes = re.search(r"syscw: \d+", four["watcher"].read("io"))[0]
        while number == signal.SIGSTOP and writes in four["watcher"].read("io"):
            time.sleep(0.0002)
        began = time.perf_counter()
        four.get(victim, cell).send(number)
        assert cell.gone(10)
        elapsed = time.perf_counter() - began
        run.wait()
        return [elapsed * 1000]
    return once


def measure_kill():
    site = new_site()
    times = in_turns(21, cordon=time_to_end(site, "bridge", signal.SIGKILL),
                     bare=time_to_end(site, "cell", signal.SIGKILL))
    row("Bridge killed, to sandbox gone", times["cordon"][0], "a bare pidfd kill", times["bare"][0], "ms", True)


def measure_pause():
    times = in_turns(5, cordon=time_to_end(new_site(), "bridge", signal.SIGSTOP))
    row("Bridge paused, to sandbox gone", times["cordon"][0], "the lease", 2000, "ms", True)


def megabytes(*processes):
    return sum(int(re.search(r"Pss: +(\d+)", each.read("smaps_rollup"))[1]) for each in processes) * 1024 / 1e6


def measure_memory():
    site = new_site()  # This builds the tool that the gateway starts.
    gateway = start_gateway("supergateway", 9003)
    completed([PROGRAM, "mcp", "9003", "1"])
    row("Memory of the four, idle (PSS)", megabytes(*idle_run(site)[1].values()), "supergateway",
        megabytes(gateway), "MB")


def measure_url():
    """What a courier and the dialer add. The model is never called."""
    plain, online = new_site("frames", "echo", 1), new_site("frames", "echo", 1)
    online.config["models"] = {"main": {"api": "openai-chat", "url": "https://127.0.0.1:9/v1", "allow": ["m"],
                                        "ceiling": "confidential"}}
    times = in_turns(21, online=wall_time(cordon_run(online)), plain=wall_time(cordon_run(plain)))
    row("Start to exit with an https model", times["online"][0], "no URL", times["plain"][0], "ms")
    sizes = []
    for site in (online, plain):
        inspector = idle_run(site)[0].inspector
        roles = [child for child in inspector.children() if child.read("comm").startswith("cordon")]
        sizes.append(megabytes(inspector, *roles))
        site.close()  # Or the two runs would share their pages.
    row("Memory of every role with an https model", sizes[0], "no URL", sizes[1], "MB", True)


def measure_terminal():
    terminal.measure(new_site, in_turns, row)


def measure_workspace():
    workspace.measure(new_site, in_turns, row)


def measure_download():
    download.measure(empty_site, in_turns, row)


def measure_sinks():
    sinks.measure(empty_site, in_turns, row)


def measure_baseline():
    baseline.measure(empty_site, in_turns, row)


def measure_credentials():
    credentials.measure(new_site, in_turns, row)


def measure_hidden():
    hidden.measure(empty_site, row)


def measure_history():
    history.measure(empty_site, in_turns, row)


MEASURES = {name[8:]: function for name, function in list(globals().items()) if name.startswith("measure_")}
if unknown := set(sys.argv[1:]) - set(MEASURES):
    sys.exit(f"no measure {unknown.pop()}; there are {', '.join(MEASURES)}")
os.environ["PATH"] = f"{NODE.parent}:{os.environ['PATH']}"
print("| Measure | Cordon | Beside | Its figure | Cordon against it |\n|---|---|---|---|---|")
for chosen in sys.argv[1:] or MEASURES:
    with cleanup:
        MEASURES[chosen]()
