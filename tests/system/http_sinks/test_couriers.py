"""What a courier, the dialer and the guard hold and may do, and what a courier that is taken over gains."""
import contextlib
import errno
import json
import os
import platform
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from harness.http_sink import CLIENT, sink
from harness.remote import Authority, Listener, Remote, helpers
from harness.site import FIXTURES, PYTHON, wait_until

ECHOED = {"allowed": True, "response": "{}"}
NUMBERS = {"mmap": 9, "getpid": 39, "socket": 41, "connect": 42, "sendto": 44, "sendmsg": 46, "recvmsg": 47, "bind": 49,
           "listen": 50, "clone": 56, "execve": 59, "kill": 62, "unlink": 87, "ptrace": 101, "openat": 257,
           "process_vm_readv": 310}
# Each is harmless if it is let through: it names no descriptor, process or address.
NETWORK = [("socket", 2, 1), ("connect", -1), ("sendto", -1), ("sendmsg", -1)]
ESCAPES = [("execve", "/nowhere"), ("kill", 0, 0), ("mmap", 0, 4096, 7, 34, -1), ("process_vm_readv", 0),
           ("unlink", "/nowhere")]
FORBIDDEN = {"serve": NETWORK[:2], "courier": [*NETWORK, ("recvmsg", -1), *ESCAPES],
             "dialer": [("bind", -1), ("listen", -1), ("recvmsg", -1), *ESCAPES]}
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="the injector knows only x86-64's registers")


@pytest.fixture
def serve():
    with contextlib.ExitStack() as stack:
        yield lambda listener: stack.enter_context(contextlib.closing(listener))


def attach(site, name, url, **keys):
    site.config.setdefault("servers", {})[name] = {"url": url + "/mcp", **keys}
    site.tool(name, "echo", server=name)


def pause_after(site, code="", then="result()"):
    """Starts a run whose agent waits, after `code`, until data/go exists."""
    site.tool("wait", server="pause")
    site.agent(f"{code}\ncall('wait', {{'file': 'go'}})\n{then}")
    calls = len(site.received("pause"))
    run = site.start()
    wait_until(lambda: len(site.received("pause")) > calls or run.inspector.gone())
    return run


def attempt(process, name, *arguments):
    words = [PYTHON, "-S", FIXTURES / "inject.py", process.pid, NUMBERS[name], *arguments]
    return subprocess.check_output(list(map(str, words)), text=True).strip()


def holds(process, text):
    with open(f"/proc/{process.pid}/mem", "rb", buffering=0) as memory:
        return any(text.encode() in os.pread(memory.fileno(), int(end, 16) - int(start, 16), int(start, 16))
                   for start, end in re.findall(r"^(\w+)-(\w+) rw", process.read("maps"), re.M))


def test_a_run_with_no_url_has_no_courier_and_no_dialer(site):
    run = pause_after(site)
    assert len(helpers(run, "serve")) == 1 and helpers(run, "courier") == helpers(run, "dialer") == []


def test_each_key_is_in_its_own_courier_and_keeper_and_nowhere_else(any_site, serve):
    site = any_site
    authority = Authority(site.folder, "ca")
    keys = [kind + os.urandom(12).hex() for kind in ("variable-", "file-", "written-")]
    site.env["FIRST_KEY"] = keys[0]
    site.write("second key", keys[1])
    remotes = [serve(Remote("modern", tls=authority.context())), serve(Remote("modern")), serve(Remote("modern"))]
    for name, remote, source in zip("abc", remotes, [{"env": "FIRST_KEY"}, {"file": "second key"}, keys[2]]):
        attach(site, name, remote.url, ca_file=authority.file, headers={"X-Key": source})
    # The first two hand their keys back, which must not bring them into the guard.
    for remote in remotes[:2]:
        remote.intercept = lambda exchange: b"tools/call" in exchange.body and exchange.reply(
            500, exchange.headers["X-Key"].encode(), X_Seen=exchange.headers["X-Key"])
    run = pause_after(site, "[call(name) for name in 'abc']")
    assert [remote.requests[-1].headers["X-Key"] for remote in remotes] == keys

    couriers = helpers(run, "courier")
    everyone = [run.inspector, *run.inspector.descendants()]
    [keeper] = helpers(run, "keeper")
    for key, holders in zip(keys, [[couriers[0]], [couriers[1], keeper]]):
        assert [each.pid for each in everyone if holds(each, key)] == [each.pid for each in holders]
    # The inspector reads a value that is written into the configuration, and so do its unexecuted children.
    roles = [*couriers, *helpers(run, "serve"), *helpers(run, "dialer")]
    assert [each.pid for each in roles if holds(each, keys[2])] == [couriers[2].pid]
    assert not holds(couriers[1], remotes[0].url)

    for process in roles:
        assert (process.status("CapPrm"), process.status("NoNewPrivs")) == (["0" * 16], ["1"])
        assert all("Seccomp:\t2" in task.read_text() for task in Path(f"/proc/{process.pid}/task").glob("*/status"))
        assert os.stat(f"/proc/{process.pid}/mem").st_uid == 0, "it is dumpable"
    assert len({process.status("Uid")[0] for process in roles}) == (1 if site.user else 5)
    for process in [*couriers, *helpers(run, "dialer")]:
        held = [os.readlink(fd) for fd in Path(f"/proc/{process.pid}/fd").iterdir()]
        assert [name for name in held if not re.match("socket:|pipe:|anon_inode:|/dev/null$|/memfd:", name)] == []


def test_a_courier_can_hand_the_inspector_one_byte_and_no_more(site, serve):
    attach(site, "a", serve(Remote("modern")).url)
    run = pause_after(site)
    [courier] = helpers(run, "courier")
    own, inspectors = ({(fd.stat().st_dev, fd.stat().st_ino): fd for fd in Path(f"/proc/{each.pid}/fd").iterdir()
                        if not re.match("anon_inode:|/dev/null$", os.readlink(fd))}
                       for each in (courier, run.inspector))
    [shared] = [own[file] for file in own if file in inspectors]
    assert shared.is_file() and shared.stat().st_size == 1
    with shared.open("r+b", buffering=0) as file, pytest.raises(PermissionError):
        file.write(site.canary.encode())


@x86_only
@pytest.mark.parametrize("role", FORBIDDEN)
def test_the_real_filter_kills_what_the_role_must_not_do(site, serve, role):
    attach(site, "a", serve(Remote("modern")).url)
    for call in FORBIDDEN[role]:
        run = pause_after(site)
        [process] = helpers(run, role)
        assert attempt(process, "getpid") == str(process.pid), "the injector must be able to succeed"
        assert attempt(process, *call) == "killed", call
        assert run.wait().code == 5


@x86_only
def test_neither_can_open_a_key_or_the_audit(any_site, serve):
    site = any_site
    key = site.write("key", "readable-by-everyone")
    attach(site, "a", serve(Remote("modern")).url, headers={"X-Key": {"file": key}})
    run = pause_after(site)
    [courier], [dialer] = helpers(run, "courier"), helpers(run, "dialer")
    for process in (courier, dialer):
        for path in (key, run.folder / "audit.db", "/etc/passwd"):
            assert attempt(process, "openat", -100, path, os.O_RDONLY) == str(-errno.EACCES)
    assert int(attempt(dialer, "openat", -100, "/etc/hosts", os.O_RDONLY)) >= 0
    assert attempt(dialer, "socket", socket.AF_UNIX, 1) == str(-errno.EAFNOSUPPORT)


def run_hostile(site, endpoint, attack, *mutations, text=""):
    """A run whose agent sends `text` to a model whose courier is taken over."""
    site.config["models"] = {"m": {"api": "openai-chat", "url": endpoint.url, "allow": ["m"],
                                   "ceiling": "confidential", "headers": {"X-Attack": attack}}}
    site.tool("wait", server="pause")
    site.agent("""
        import urllib.request
        call("wait", {"file": "named"})
        body = {"model": "m", "messages": [{"role": "user", "content": open("/agent/text").read()}]}
        url = os.environ["CORDON_MCP_URL"].replace("/mcp", "/v1/chat/completions")
        try:
            result(status=urllib.request.urlopen(url, json.dumps(body).encode()).status)
        except urllib.error.HTTPError as error:
            result(status=error.code, text=error.read().decode())""")
    named = site.write("agent/text", "")
    (site.folder / "data/named").unlink(missing_ok=True)
    run = site.start(mutate=["hostile_courier", *mutations])
    named.write_text(text.format(folder=run.folder))
    site.write("data/named", "")
    return run.wait()


@pytest.mark.parametrize("way", ["socket", "reconnect", "dialer"])
def test_a_hostile_courier_cannot_reach_an_unlisted_address(site, serve, way):
    own, unlisted = serve(Listener()), serve(Listener())
    run = run_hostile(site, own, f"reach {way} {unlisted.port}")
    assert not unlisted.connections
    if way != "dialer":
        # The agent may hear of the courier's death, and finish, before the inspector does.
        assert run.ending == "helper_lost" or run.result["status"] == 502
        run_hostile(site, own, f"reach {way} {unlisted.port}", "courier_filter")
        wait_until(lambda: unlisted.connections)


@pytest.mark.parametrize("path, loot", [("{folder}/audit.db", b"SQLite"), ("{folder}/../../other key", b"other-key")],
                         ids=["audit", "key"])
def test_a_hostile_courier_cannot_read_the_audit_or_another_key(make_site, serve, path, loot):
    site = make_site(65534)  # Rootless, where no uid stands in its way.
    own = serve(Listener())
    site.write("other key", "other-key-0123456789")
    attach(site, "a", serve(Remote("modern")).url, headers={"X-Key": {"file": "other key"}})
    for count, (mutations, expected) in enumerate([((), b"nothing"), (("courier_filter",), loot)]):
        run_hostile(site, own, "read file -", *mutations, text=f"<<{path}>>")
        assert wait_until(lambda: own.requests[count:])[0].body.startswith(expected)


def test_a_courier_never_holds_what_another_sink_is_sent(site, serve):
    waiting, other = serve(Remote("modern")), serve(Remote("modern"))
    # Half a head stays in its courier's buffer.
    waiting.intercept = lambda exchange: b"tools/call" in exchange.body and (
        exchange.wfile.write(b"HTTP/1.1 200 OK\r\nX: " + exchange.body) and exchange.hold())
    attach(site, "a", waiting.url)
    attach(site, "b", other.url)
    site.agent("call('b'); call('a', json.loads(first_line))")
    run = site.start()
    wait_until(waiting.received)
    first, second = helpers(run, "courier")
    wait_until(lambda: holds(first, site.canary))
    assert not holds(second, site.canary) and not holds(helpers(run, "dialer")[0], site.canary)


@pytest.mark.parametrize("lie", ["none", "order", "id", "size", "kind", "ending", "header", "state", "count"])
def test_a_courier_that_breaks_its_protocol_only_fails_its_own_calls(site, serve, lie):
    answer = run_hostile(site, serve(Listener()), f"lie {lie} -").result
    assert answer["status"] == (200 if lie == "none" else 502)
    assert lie == "none" or "courier" in answer["text"]


def test_a_paused_courier_holds_up_no_other_sink(site, serve):
    for name in "ab":
        attach(site, name, serve(Remote("modern")).url)
    site.config["limits"]["call_timeout"] = "2s"
    run = pause_after(site, then="result(replies=[call('a'), call('b')])")
    helpers(run, "courier")[0].send(signal.SIGSTOP)
    site.write("data/go", "")
    late, served = run.wait().result["replies"]
    assert (late["reason"], served) == ("upstream_timeout", ECHOED)


def with_own_names(site, hosts):
    """The run sees its own hosts file, and a name server on the loopback that the test may play."""
    site.write("hosts", hosts)
    site.write("resolv.conf", f"nameserver {NAME_SERVER}\noptions timeout:30 attempts:1\n")
    site.prefix = ["unshare", "--mount", "sh", "-c",
                   'mount --bind hosts /etc/hosts && mount --bind resolv.conf /etc/resolv.conf && exec "$@"', "-"]


NAME_SERVER = f"127.53.{os.getpid() >> 8 & 255}.{os.getpid() & 255}"


@pytest.fixture
def name_server():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as server:
        server.bind((NAME_SERVER, 53))
        server.settimeout(30)
        yield server


def answer_questions(server, address):
    """Answers one question for each family: with `address` for IPv4, and with nothing for IPv6."""
    for _ in range(2):
        question, asker = server.recvfrom(512)
        record = b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4" + socket.inet_aton(address) if question[-3] == 1 else b""
        server.sendto(question[:2] + b"\x81\x80\0\1\0" + bytes([bool(record)]) + b"\0\0\0\0" + question[12:] + record,
                      asker)


def test_a_name_is_resolved_again_when_its_address_stops_answering(site, serve):
    before = Remote("modern", address="127.0.0.2")
    after = serve(Remote("modern", address="127.0.0.3", port=before.port))
    with_own_names(site, "127.0.0.2 tools.test\n")
    attach(site, "a", f"http://tools.test:{before.port}")
    run = pause_after(site, "first = call('a')", "result(replies=[first, call('a')])")
    site.write("hosts", "127.0.0.3 tools.test\n")
    before.close()
    site.write("data/go", "")
    assert run.wait().result["replies"] == [ECHOED, ECHOED]
    assert len(before.received()) == len(after.received()) == 1


def test_a_slow_name_holds_up_no_other_courier(site, serve, name_server):
    moving, steady = Listener(address="127.0.0.2"), serve(Remote("modern"))
    moved = serve(Listener(address="127.0.0.3", port=moving.port))
    moving.close()
    with_own_names(site, "127.0.0.1 steady.test\n")
    site.config["telemetry"] = {"otlp": f"http://moving.test:{moving.port}"}
    attach(site, "a", f"http://steady.test:{steady.port}")
    site.tool("wait", server="pause")
    site.agent("call('wait', {'file': 'go'}); reply = call('a'); call('wait', {'file': 'end'}); result(reply=reply)")
    run = site.start()
    answer_questions(name_server, "127.0.0.2")
    name_server.recvfrom(512, socket.MSG_PEEK)  # The first export was refused, and the dialer now waits for us.
    wait_until(lambda: site.received("pause"))
    steady.hang_up()
    site.write("data/go", "")
    wait_until(lambda: len(site.received("pause")) == 2)
    answer_questions(name_server, "127.0.0.3")
    wait_until(lambda: moved.requests)
    site.write("data/end", "")
    assert run.wait().result == {"reply": ECHOED}


def test_a_name_that_does_not_resolve_refuses_the_run(site):
    site.prefix = ["unshare", "--net"]
    attach(site, "a", "http://nowhere.invalid")
    run = site.run()
    assert run.code == 3 and "cannot resolve nowhere.invalid" in run.stderr and "did not greet" not in run.stderr


@pytest.mark.parametrize("url", ["http://host:99999", "http://host:x", "http://[::1", "http://ho%73t"])
def test_a_malformed_url_is_a_configuration_error(site, url):
    attach(site, "a", url)
    run = site.run()
    assert run.code == 2 and "valid URL" in run.stderr


def test_without_redaction_the_key_reaches_the_agent(site, serve):
    remote = serve(Remote("modern", "json"))
    site.env["KEY"] = key = "key-" + os.urandom(12).hex()
    attach(site, "a", remote.url, headers={"X-Key": {"env": "KEY"}})
    remote.intercept = lambda exchange: b"tools/call" in exchange.body and exchange.reply(200, json.dumps(
        {"jsonrpc": "2.0", "id": exchange.message["id"], "result": {"content": [{"type": "text", "text": key}]}}
    ).encode())
    assert key in json.dumps(site.replies(("a", {}), mutate=["redaction"]))
    assert site.replies(("a", {}), mutate=[])[0]["reason"] == "upstream_error"


def test_a_request_is_sent_whenever_the_handshake_ends(site, serve):
    """Each read is stretched, so the server's part of the handshake arrives just after one has found nothing."""
    authority = Authority(site.folder, "ca")
    context = authority.context()
    context.num_tickets = 0  # A ticket would wake the courier again.
    context.sni_callback = lambda *_: time.sleep(0.03)
    sink(site, serve(Listener(context)).url, ca_file=authority.file, timeout="10s")
    run = pause_after(site, CLIENT, "result(status=ask('GET', '/customers/1').status)")
    slowly = ["strace", "-o", "/dev/null", "--trace=read", "--inject=read:delay_exit=100ms"]
    with subprocess.Popen([*slowly, "-p", str(helpers(run, "courier")[0].pid)], stderr=subprocess.PIPE) as tracer:
        assert b"attached" in tracer.stderr.readline()
        site.write("data/go", "")
        assert run.wait().result == {"status": 200}
