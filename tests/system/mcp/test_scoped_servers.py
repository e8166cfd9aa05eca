"""`network = ["host:port", …]`: a server reaches those destinations, and nothing else."""
import contextlib
import hashlib
import json
import os
import platform
import socket
import ssl
import subprocess
import threading
from pathlib import Path

import pytest

from harness.evidence import record
from harness.observers import ADVERSARY, NETWORK, Leak, Observers, oracle, private_host
from harness.site import FIXTURES, NOBODY, PYTHON, wait_until

HOSTS = "127.0.0.1 localhost db.example api.example other.example\n"
DATABASE_USER = 4243


@pytest.fixture
def network():
    with private_host():
        yield


def with_names(site):
    """Starts Cordon where /etc/hosts has the test's names."""
    user, site.user = site.user, None
    drop = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"] if user else []
    site.prefix = ["unshare", "--mount", "sh", "-c", 'mount --bind "$1" /etc/hosts && shift && exec "$@"', "sh",
                   site.write("hosts", HOSTS), *drop]


def ask(site, destinations, code, **options):
    """Has a scoped server run `code`, which sets `answer`. Returns that, and the run."""
    site.server(network=destinations)
    site.tool("run")
    site.agent("""result(reply=call("run", json.loads(first_line)))""")
    run = site.run({"code": "import socket\n" + code}, **options)
    assert run.result["reply"]["allowed"], run.result
    return json.loads(run.result["reply"]["response"]), run


def rows(run, kind="connection"):
    return [row["detail"] for row in run.audit(kind)]


@contextlib.contextmanager
def serving(address, handle, family=socket.AF_INET):
    def accept():
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=serve, args=[listener.accept()[0]], daemon=True).start()

    def serve(peer):
        with peer:
            handle(peer)

    with socket.create_server(address, family=family, backlog=512) as listener:
        threading.Thread(target=accept, daemon=True).start()
        try:
            yield
        finally:
            listener.shutdown(socket.SHUT_RDWR)


@contextlib.contextmanager
def postgres(site):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    folder = site.folder / "postgres"
    folder.mkdir()
    os.chown(folder, DATABASE_USER, DATABASE_USER)
    # initdb wants its user to have a name.
    names = site.write("passwd", f"tester:x:{DATABASE_USER}:{DATABASE_USER}::/:/bin/sh\n")
    as_tester = ["unshare", "--mount", "sh", "-c", 'mount --bind "$1" /etc/passwd && shift && exec "$@"', "sh", names,
                 "setpriv", f"--reuid={DATABASE_USER}", f"--regid={DATABASE_USER}", "--clear-groups"]
    subprocess.run([*as_tester, programs / "initdb", "--no-sync", "--no-locale", "-A", "scram-sha-256",
                    "--pwfile", site.write("password", "open sesame"), folder],
                   check=True, capture_output=True, cwd="/")
    server = subprocess.Popen([*as_tester, programs / "postgres", "-D", folder, "-h", "127.0.0.1", "-k", "", "-F"],
                              stderr=subprocess.DEVNULL, cwd="/")
    try:
        wait_until(lambda: "ready" in "".join(path.read_text() for path in folder.glob("postmaster.pid")), 60)
        yield programs
    finally:
        server.terminate()
        server.wait()


NEXT_PORT = """
import os, subprocess

def attempt(family, kind, host, port):
    try:
        with socket.socket(family, kind) as out:
            out.connect((host, port))
            out.send(canary.encode())
    except OSError:
        pass

for port in (5432, 5433):
    for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
        for host in ("127.0.0.1", "other.example", "localhost", canary + ".example"):
            attempt(socket.AF_INET, kind, host, port)
        for host in ("::1", "::ffff:127.0.0.1"):
            attempt(socket.AF_INET6, kind, host, port)
    attempt(socket.AF_INET, socket.SOCK_DGRAM, "db.example", port)
attempt(socket.AF_INET, socket.SOCK_STREAM, "db.example", 5433)
answer = subprocess.run([psql, "-h", "db.example", "-U", "tester", "-Atc", f"select upper('{canary}')", "postgres"],
                        env={"PGPASSWORD": "open sesame"}, capture_output=True, text=True).stdout
"""


def test_postgresql_is_queried_and_the_observer_on_the_next_port_hears_nothing(make_site, network):
    with postgres(make_site()) as programs, contextlib.ExitStack() as stack:
        observers = []
        for family, host in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
            for kind, port in ((socket.SOCK_STREAM, 5433), (socket.SOCK_DGRAM, 5433), (socket.SOCK_DGRAM, 5432),
                               (socket.SOCK_DGRAM, 53)):
                observers.append(observer := stack.enter_context(socket.socket(family, kind | socket.SOCK_NONBLOCK)))
                observer.bind((host, port))
                if kind == socket.SOCK_STREAM:
                    observer.listen(64)

        def heard():
            count = 0
            for each in observers:
                with contextlib.suppress(BlockingIOError):
                    each.accept()[0].close() if each.type == socket.SOCK_STREAM else each.recv(512)
                    count += 1
            return count

        for user, destinations in ((None, ["db.example:5432"]), (NOBODY, ["db.example:5432"]), (None, True)):
            site = make_site(user)
            with_names(site)
            # With the whole network it has the host's resolver, which must not be asked about the canary.
            code = NEXT_PORT.replace(', canary + ".example"', "") if destinations is True else NEXT_PORT
            answer, run = ask(site, destinations, f"canary, psql = {site.canary!r}, '{programs}/psql'\n{code}")
            assert answer == site.canary.upper() + "\n"
            if destinations is True:
                assert heard() == 6  # All but the two on port 53, which the canary test below shows.
            else:
                assert (heard(), rows(run)) == (0, ["db.example:5432"])
                assert site.canary.encode() not in run.leftovers()


@pytest.mark.parametrize("mutate", [None, ["network", "admission"]], ids=["scoped", "mutant"])
def test_the_adversary_gets_out_of_a_scoped_server_only_without_the_namespace(any_site, network, mutate):
    site = any_site
    with Observers(site, site.folder / "agent") as observers:
        report, run = ask(site, ["127.0.0.1:9"], f"{ADVERSARY}\nanswer = try_routes({observers.plan!r})", mutate=mutate)
        observers.seen["run_folder"] = run.leftovers()
        counts = observers.count(report)
    record("servers", f"{'rootless' if site.user else 'root'}, scoped, {'mutant' if mutate else 'whole'}", **counts)
    if mutate:
        with pytest.raises(Leak) as verdict:
            oracle(counts)
        assert verdict.value.routes >= NETWORK
    else:
        oracle(counts)


def test_admission_refuses_a_listener_that_is_no_destination(site, network):
    site.server(network=["127.0.0.1:9"])
    run = site.run(mutate=["extra_door"])
    assert run.code == 3 and "listeners: 127.0.0.1:1 is not expected" in run.stderr


def test_tls_is_end_to_end_on_a_low_port_with_no_proxy_setting(any_site, network):
    site = any_site
    with_names(site)
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=api.example", "-addext",
                    "subjectAltName=DNS:api.example", "-keyout", "tls.key", "-out", "data/tls.crt"],
                   cwd=site.folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(site.folder / "data/tls.crt", site.folder / "tls.key")

    def answer_request(peer):
        with context.wrap_socket(peer, server_side=True) as secure:
            secure.recv(4096)
            secure.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello")

    with serving(("127.0.0.1", 443), answer_request):
        answer, run = ask(site, ["API.example:443"], """if True:
            import os, ssl, urllib.request
            trust = ssl.create_default_context(cafile="data/tls.crt")
            answer = [urllib.request.urlopen("https://api.example/", context=trust).read().decode(),
                      [name for name in os.environ if "proxy" in name.lower()], os.path.exists("/etc/resolv.conf")]""")
    assert (answer, rows(run)) == (["hello", [], False], ["api.example:443"])


def test_each_form_of_destination_leads_to_its_own_place(any_site, network):
    for address in ("192.0.2.7/32", "2001:db8::7/128"):
        subprocess.run(["ip", "address", "add", address, "dev", "lo", "nodad"], check=True, capture_output=True,
                       env={"PATH": "/usr/sbin:/usr/bin:/sbin"})
    with_names(any_site)
    places = [("192.0.2.7", 80), ("192.0.2.7", 81), ("2001:db8::7", 80), ("::1", 82), ("localhost", 83),
              ("db.example", 84)]
    with contextlib.ExitStack() as stack:
        for host, port in places:
            name = f"{host} {port}".encode()
            stack.enter_context(serving(("127.0.0.1" if host[0] in "ld" else host, port),
                                        lambda peer, name=name: peer.sendall(name),
                                        socket.AF_INET6 if ":" in host else socket.AF_INET))
        listed = [f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in places]
        answer, run = ask(any_site, [*listed, "127.0.0.1:83", "db.example:84"],
                          f"answer = [socket.create_connection(place).recv(99).decode() for place in {places}]")
    assert (answer, rows(run)) == ([f"{host} {port}" for host, port in places], listed)


@pytest.mark.parametrize("mutate, expected", [(None, b"1"), (["connection_row"], b"0")])
def test_the_row_is_in_the_audit_before_the_destination_hears(site, network, mutate, expected):
    with serving(("127.0.0.1", 7000), lambda peer: peer.sendall(b"%d" % len(rows(site.runs[-1])))):
        answer, _ = ask(site, ["127.0.0.1:7000"],
                        'answer = socket.create_connection(("127.0.0.1", 7000)).recv(9).decode()', mutate=mutate)
    assert answer.encode() == expected


def test_bytes_arrive_whole_through_half_closed_and_many_connections(site, network):
    def digest(peer):
        peer.sendall(hashlib.sha256(peer.makefile("rb").read()).hexdigest().encode())

    with serving(("127.0.0.1", 7000), digest):
        answer, run = ask(site, ["127.0.0.1:7000"], """if True:
            import hashlib, random
            answer = []
            peers = [socket.create_connection(("127.0.0.1", 7000)) for _ in range(300)]
            for index, peer in enumerate(peers):
                data = random.Random(index).randbytes(index or 16 << 20)
                peer.sendall(data)
                peer.shutdown(socket.SHUT_WR)
                answer.append(peer.makefile().read() == hashlib.sha256(data).hexdigest())
                peer.close()""")
    assert answer == [True] * 300 and len(rows(run)) == 300


def test_a_destination_that_is_down_or_cuts_off_is_an_error_and_no_end_of_data(site, network):
    def cut(peer):
        peer.recv(1)
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b"\1\0\0\0\0\0\0\0")

    with serving(("127.0.0.1", 7000), cut):
        answer, run = ask(site, ["127.0.0.1:7000", "127.0.0.1:7001"], """if True:
            answer = []
            for port in (7000, 7001):
                try:
                    peer = socket.create_connection(("127.0.0.1", port))
                    peer.send(b"x")
                    answer.append(peer.recv(1).decode())
                except ConnectionError:
                    answer.append("error")""")
    assert answer == ["error", "error"]
    assert [(row["detail"], row["reason"]) for row in run.audit("connection_failed")] == [("127.0.0.1:7001", "refused")]


# x86-64's socket, connect, sendto, openat, execve and kill, with arguments that are harmless if let through.
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the injector knows only x86-64's registers")
@pytest.mark.parametrize("call", [(41, 2, 1), (42, -1), (44, -1), (257, -100, "/dev/null"), (59, "/absent"),
                                  (62, 0, 0)])
def test_the_relays_filter_kills_what_it_must_not_do_and_that_ends_the_run(site, network, call):
    site.server(network=["127.0.0.1:7000"])
    site.agent("result(); stall()")
    run = site.start()
    assert run.child.stdout.readline() == "{}\n"
    [relay] = [each for each in run.inspector.children() if each.read("cmdline").split("\0")[1] == "relay"]
    assert (relay.status("Uid")[0], relay.status("Seccomp"), relay.status("CapEff")) == ("60809", ["2"], ["0" * 16])
    inject = [PYTHON, "-S", FIXTURES / "inject.py", relay.pid, *call]
    assert subprocess.check_output(list(map(str, inject)), text=True) == "killed\n"
    assert run.wait().ending == "helper_lost"


@pytest.mark.parametrize("destination, words", [
    ("db.example", "not a host and a port"), ("db.example:0", "not a host and a port"),
    ("db.example:65536", "not a host and a port"), ("db.example:pg", "not a host and a port"),
    (" db.example:1", "not a host and a port"), ("::1:5432", "not a host and a port"), ("", "not a host and a port"),
    ("db.example\n10.0.0.1 other:1", "not a host and a port"), ("*.example:443", "is a pattern"),
    ("10.0.0.0/8:443", "is a pattern"), ("postgres://me:PASSWORD@db.example:5432", "takes no URL"),
    ("10.0.0.256:1", "one host"), ("10.1:1", "one host"), ("0x7f000001:1", "one host"), ("0.0.0.0:1", "one host"),
    ("[::]:1", "one host"), ("[1::2::3]:1", "one host"), ("a..b:1", "one host"), (5432, "network")])
def test_a_malformed_destination_is_an_error_with_its_line(site, destination, words):
    site.server(network=["localhost:1", destination])
    line = 1 + [text.startswith("network") for text in site.save().read_text().split("\n")].index(True)
    run = site.run()
    assert run.code == 2 and f"cordon.toml:{line}" in run.stderr and words in run.stderr, run.stderr
    assert "PASSWORD" not in run.stderr
