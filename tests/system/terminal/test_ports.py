"""[ports], with real clients and a real browser. A leak is judged by the log of a server outside the sandbox."""
import contextlib
import hashlib
import http.client
import http.server
import os
import random
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.site import NOBODY, wait_until
from harness.terminal import CALL, Pty, use_terminal

# Answers /raw with the request's body as the whole response, so that a test can play any server.
SERVER = CALL + r"""
    import base64, hashlib, http.server, socket
    class Handler(http.server.BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass
        def reply(self, body):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(body)
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            self.wfile.write(body) if self.path == "/raw" else self.reply(body)
        def do_GET(self):
            if self.path == "/learn":
                self.reply(b"before")
                input()
                call("echo")
                return self.wfile.write(PAGE)
            if self.path != "/socket":
                return self.reply(PAGE)
            key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
            self.wfile.write(b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: "
                             + base64.b64encode(hashlib.sha1(key.encode()).digest()) + b"\r\n\r\n")
            size, mask = self.rfile.read(2)[1] & 127, self.rfile.read(4)
            text = bytes(byte ^ mask[i % 4] for i, byte in enumerate(self.rfile.read(size)))
            self.wfile.write(bytes([0x81, size]) + text.upper())
    class Server(http.server.ThreadingHTTPServer):
        address_family, request_queue_size = socket.AF_INET6 if ":" in HOST else socket.AF_INET, 128
        def server_bind(self):
            self.socket.bind(self.server_address)
    server = Server((HOST, PORT), Handler)
    out(b"serving")
    server.serve_forever()
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


@contextlib.contextmanager
def serving(site, page=None, host="127.0.0.1", ceiling="confidential", **options):
    port, idle = free_port(), free_port()
    site.config["ports"] = {"forward": [port, idle], "ceiling": ceiling}
    use_terminal(site, f"\n    HOST, PORT, PAGE = {host!r}, {port}, {(page or site.canary).encode()!r}" + SERVER)
    with Pty() as pty:
        run = pty.start(site, **options)
        wait_until(lambda: b"serving" in pty.read() or run.child.poll() is not None)
        assert run.child.poll() is None, run.wait().stderr
        run.pty = pty
        yield run, port
        pty.type(b"\x1d" * 3)
        assert pty.finish(run).ending == "stopped"
    assert site.canary.encode() not in run.leftovers()


def curl(user, url):
    done = subprocess.run(["curl", "-sS", "--noproxy", "*", "-m", "20", url], capture_output=True, text=True,
                          user=user, group=user)
    return done.stdout


def request(port, path="/", body=None, **headers):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=20)) as link:
        link.request("GET" if body is None else "POST", path, body,
                     {name.replace("_", "-"): value for name, value in headers.items()})
        response = link.getresponse()
        return response.status, response.headers, response.read()


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_only_the_operators_account_is_served(any_site, host):
    site, stranger = any_site, 47003
    with serving(site, host=host) as (run, port):
        for name in ("localhost", "127.0.0.1"):
            assert curl(site.user, f"http://{name}:{port}/") == site.canary
            assert site.canary not in curl(stranger, f"http://{name}:{port}/")
        assert "No server answers" in curl(site.user, f"http://localhost:{site.config['ports']['forward'][1]}/")
    assert [row["detail"] for row in run.audit("intent") if row["sink"] == "ports"][:2] == [f"port {port}"] * 2


def test_without_the_control_a_stranger_is_served(site):
    with serving(site, mutate=["port_owner"]) as (_, port):
        assert curl(NOBODY, f"http://127.0.0.1:{port}/") == site.canary


def test_large_and_parallel_bodies_arrive_whole(site):
    bodies = [random.Random(size).randbytes(size) for size in [1, 65536, 8_000_000] + [100_000 + n for n in range(40)]]
    with serving(site) as (_, port), ThreadPoolExecutor(20) as pool:
        echoed = pool.map(lambda body: hashlib.sha256(request(port, body=body)[2]).digest(), bodies)
        assert list(echoed) == [hashlib.sha256(body).digest() for body in bodies]


def test_a_connection_is_cut_when_a_label_outgrows_the_ceiling(site):
    site.config["labels"] = {"input": "public", "response_ceiling": "confidential"}
    site.tool("echo", label="confidential")
    with serving(site, ceiling="public") as (run, port):
        link = http.client.HTTPConnection("127.0.0.1", port, timeout=20)
        link.request("GET", "/learn")
        response = link.getresponse()
        assert response.read(6) == b"before"
        run.pty.type(b"\r")
        assert response.read() == b""
        status, _, body = request(port)
        assert status == 403 and b"sink_ceiling" in body


def test_other_sites_and_service_workers_are_refused(site):
    with serving(site) as (_, port):
        for headers in ({"Host": f"rebound.example:{port}"}, {"Origin": "https://other.example"}, {"Origin": "null"},
                        {"Origin": "http://localhost:1"}, {"Sec_Fetch_Site": "cross-site"},
                        {"Service_Worker": "script"}):
            assert request(port, **headers)[0] == 403, headers
        assert request(port, Origin=f"http://localhost:{port}", Sec_Fetch_Site="cross-site")[0] == 200


def test_a_response_cannot_send_the_browser_elsewhere_or_shed_its_policy(site):
    with serving(site) as (_, port):
        def answer(head):
            return request(port, "/raw", f"HTTP/1.1 {head}\r\nContent-Length: 0\r\n\r\n".encode())
        for place in ("http://a.example/", "//a.example", "/\\a.example", "/\t/a.example", "https:a.example",
                      f"http://localhost:{port}@a.example/", f"http://localhost:{port}0/", "mailto:a@a.example"):
            assert answer(f"302 Found\r\nLocation: {place}")[0] == 502, place
        for place in ("/a?b=http://c", "next", f"http://localhost:{port}/a"):
            assert answer(f"302 Found\r\nLocation: {place}")[1]["Location"] == place
        assert answer("200 OK\r\nContent-Type: Multipart/X-Mixed-Replace")[0] == answer("200 OK\nA: b")[0] == 502
        status, headers, _ = answer("103 Early\r\nLink: <http://a.example>\r\n\r\nHTTP/1.1 200 OK\r\nX-Mine: 1\r\n"
                                    "Refresh: 0;url=http://a.example\r\nContent-Security-Policy: report-uri a.example")
        assert (status, headers["X-Mine"], headers["Connection"]) == (200, "1", "close")
        assert "default-src" in headers["Content-Security-Policy"] and "a.example" not in str(headers)


PAGE = """<body><link rel=stylesheet href="OUT/style"><img src="OUT/image"><iframe src="OUT/frame"></iframe>
<iframe name=f></iframe><form target=f action="OUT/form"></form><script src="OUT/script"></script><script>
navigator.sendBeacon("OUT/beacon"); document.forms[0].submit();
try { new WebSocket("OUT/socket".replace("http", "ws")) } catch {}
fetch("OUT/fetch").catch(() => {}).then(() => {
  const link = new WebSocket(`ws://${location.host}/socket`);
  link.onopen = () => link.send("hello");
  link.onmessage = event => fetch("/", {method: "POST", body: ""}).then(() => console.log("got " + event.data));
});</script>"""


@pytest.mark.parametrize("mutate", [None, ["page_policy"]], ids=["restricted", "mutant"])
def test_in_a_browser_a_websocket_works_and_the_page_reaches_no_other_server(site, mutate):
    reached = set()

    class Outside(http.server.BaseHTTPRequestHandler):
        def log_request(self, *_):
            reached.add(self.path.strip("/?"))

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Outside) as outside:
        threading.Thread(target=outside.serve_forever, daemon=True).start()
        page = PAGE.replace("OUT", f"http://127.0.0.1:{outside.server_port}")
        with serving(site, page, mutate=mutate) as (_, port), open(site.folder / "browser.log", "w+") as log:
            # The proxy is the run's idle port, so the browser's own requests stay on this host.
            browser = subprocess.Popen(
                ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--enable-logging=stderr",
                 "--remote-debugging-port=0", f"--proxy-server=127.0.0.1:{site.config['ports']['forward'][1]}",
                 f"--user-data-dir={site.folder}/profile", f"http://localhost:{port}/"],
                stdout=log, stderr=log, start_new_session=True, env={"PATH": "/usr/bin:/bin", "HOME": site.folder})
            try:
                wait_until(lambda: "got HELLO" in (site.folder / "browser.log").read_text(), timeout=90)
                if mutate:
                    wait_until(lambda: len(reached) == 8)
            finally:
                os.killpg(browser.pid, 9)
                browser.wait()
        outside.shutdown()
    assert bool(reached) == bool(mutate), reached


def test_each_mistake_is_named(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for forward, words in [([], "1 to 16 ports"), (3000, "such as [3000]"), (["3000"], "without quotes"),
                               ([65536], "1 to 65535"), ([8400], "Cordon's own"),
                               ([taken.getsockname()[1]], "stop the program that has it")]:
            site.config["ports"] = {"forward": forward, "ceiling": "confidential"}
            done = site.cordon("run", site.save(), "--input", site.write("input", "{}"))
            assert done.returncode == 2 and words in done.stderr, done.stderr
