"""Outbound HTTP: TLS, proxies, secret headers, redirects, and that nothing is posted twice."""
import contextlib
import json
from pathlib import Path

import pytest

from harness.remote import Authority, Listener, Proxy, Remote
from harness.site import wait_until

ECHOED = {"allowed": True, "response": "{}"}
FAILED = {"allowed": False, "response": None, "reason": "upstream_error"}


@pytest.fixture
def serve():
    with contextlib.ExitStack() as stack:
        yield lambda listener: stack.enter_context(contextlib.closing(listener))


@pytest.fixture
def authority(site):
    return Authority(site.folder, "ca")


def aim(site, url, **keys):
    site.config["servers"] = {"main": {"url": url + "/mcp", **keys}}
    for name in ("echo", "give"):
        site.tool(name)


def is_call(exchange):
    return exchange.message.get("method") == "tools/call"


def test_tls_with_a_private_ca_by_name(any_site, serve):
    authority = Authority(any_site.folder, "ca")
    remote = serve(Remote(tls=authority.context("DNS:localhost")))
    any_site.write("my ca.pem", b"\xef\xbb\xbf" + authority.file.read_bytes().replace(b"\n", b"\r\n"))
    aim(any_site, f"https://localhost:{remote.port}", ca_file="my ca.pem")
    assert any_site.replies(("echo", {})) == [ECHOED]


def test_each_address_of_a_name_is_tried(site, serve, authority):
    remote = serve(Remote(tls=authority.context("DNS:tools.test")))
    site.write("hosts", "::1 tools.test\n127.0.0.1 tools.test\n")
    site.prefix = ["unshare", "--mount", "sh", "-c", 'mount --bind hosts /etc/hosts && exec "$@"', "-"]
    aim(site, f"https://Tools.Test:{remote.port}", ca_file=authority.file)
    assert site.replies(("echo", {})) == [ECHOED]


@pytest.mark.parametrize("address", ["127.0.0.1", "[::1]"])
def test_an_unreachable_server_refuses_the_run(site, address):
    site.prefix = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    aim(site, f"http://{address}:8080")
    run = site.run()
    assert run.code == 3 and "server main did not greet" in run.stderr and "connect to server" in run.stderr


def test_an_ipv6_literal_and_large_bodies(site, serve, authority):
    remote = serve(Remote("modern", tls=authority.context("IP:::1"), address="::1"))
    aim(site, f"https://[::1]:{remote.port}", ca_file=authority.file)
    arguments = {"text": "0123456789" * 300_000}
    assert site.replies(("echo", arguments)) == [{"allowed": True, "response": json.dumps(arguments)}]


@pytest.mark.parametrize("fault", ["another CA", "system CAs", "another name"])
def test_an_unverified_server_is_sent_nothing(site, serve, authority, fault):
    remote = serve(Remote(tls=authority.context("DNS:other.test" if fault == "another name" else "IP:127.0.0.1")))
    trusted = Authority(site.folder, "other") if fault == "another CA" else authority
    aim(site, remote.url, **{} if fault == "system CAs" else {"ca_file": trusted.file})
    site.env.update(SSL_CERT_FILE=str(authority.file), CURL_CA_BUNDLE=str(authority.file))
    run = site.run()
    assert run.code == 3 and "certificate" in run.stderr
    assert remote.connections and not remote.requests


def test_a_ca_file_without_a_certificate_is_refused(site, serve, authority):
    aim(site, serve(Remote(tls=authority.context())).url, ca_file=authority.file.with_suffix(".key"))
    run = site.run()
    assert run.code == 2 and "ca.key: ca_file must be" in run.stderr


def test_a_burst_of_handshakes_with_a_large_bundle_keeps_the_run_alive(site, serve, authority):
    remote = serve(Remote("modern", tls=authority.context()))
    site.write("bundle.pem", Path("/etc/ssl/certs/ca-certificates.crt").read_bytes() + authority.file.read_bytes())
    aim(site, remote.url, ca_file="bundle.pem")
    # No call is answered until all have arrived, so each needs a connection of its own.
    remote.intercept = lambda exchange: is_call(exchange) and not wait_until(lambda: len(remote.received()) == 48)
    site.agent("""
        from concurrent.futures import ThreadPoolExecutor
        def echo(n):
            return mcp("tools/call", {"name": "echo", "arguments": {"n": n}})["result"]["content"][0]["text"]
        result(texts=list(ThreadPoolExecutor(48).map(echo, range(48))))""")
    assert site.run().result["texts"] == [json.dumps({"n": n}) for n in range(48)]


@pytest.mark.parametrize("secure_proxy", [False, True])
def test_a_proxy_tunnels_and_each_side_gets_only_its_own_secret(site, serve, authority, secure_proxy):
    remote = serve(Remote(tls=authority.context("DNS:tools.test")))
    proxy = serve(Proxy(remote.port, authority.context() if secure_proxy else None))
    site.env.update(FOR_PROXY="proxy-secret", FOR_SERVER="server-secret", no_proxy="*", NO_PROXY="*")
    aim(site, "https://tools.test", proxy=proxy.url, ca_file=authority.file,
        headers={"Proxy-Authorization": {"env": "FOR_PROXY"}, "Authorization": {"env": "FOR_SERVER"}})
    assert site.replies(("echo", {})) == [ECHOED]
    assert {(each.verb, each.path) for each in proxy.requests} == {("CONNECT", "tools.test:443")}
    for listener, seen in ((proxy, ("proxy-secret", None)), (remote, (None, "server-secret"))):
        assert {(r.headers["Proxy-Authorization"], r.headers["Authorization"]) for r in listener.requests} == {seen}


def test_plain_http_is_handed_to_the_proxy_whole(site, serve):
    proxy = serve(Remote())
    site.env["FOR_PROXY"] = "proxy-secret"
    aim(site, "http://tools.test:81", proxy=proxy.url, headers={"Proxy-Authorization": {"env": "FOR_PROXY"}})
    assert site.replies(("echo", {})) == [ECHOED]
    assert {(each.path, each.headers["Host"], each.headers["Proxy-Authorization"]) for each in proxy.requests} == {
        ("http://tools.test:81/mcp", "tools.test:81", "proxy-secret")}


def test_a_proxy_that_refuses_the_tunnel_is_named_as_the_cause(site, serve):
    proxy = serve(Listener())
    proxy.intercept = lambda exchange: exchange.reply(407, b"who are you?")
    aim(site, "https://tools.test", proxy=proxy.url)
    run = site.run()
    assert run.code == 3 and "the proxy did not open a tunnel" in run.stderr


@pytest.mark.parametrize("bundle", ["ssl/certs/ca-certificates.crt", "pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
                                    None], ids=["Debian", "Fedora", "none"])
def test_the_system_s_bundle_is_found(site, serve, authority, bundle):
    site.write("etc/ssl/certs/ca-certificates.crt", "")
    if bundle:
        site.write("etc/" + bundle, b"# A comment\n" + authority.file.read_bytes())
    site.prefix = ["unshare", "--mount", "sh", "-c", 'mount -t overlay -o lowerdir=etc:/etc etc /etc && exec "$@"', "-"]
    aim(site, serve(Remote(tls=authority.context())).url)
    run = site.run()
    assert run.code == (0 if bundle else 3) and ("no CA certificates" in run.stderr) == (not bundle), run.stderr


def test_proxy_variables_are_ignored(site, serve):
    remote, proxy = serve(Remote()), serve(Listener())
    for name in ("http_proxy", "https_proxy", "all_proxy"):
        site.env[name] = site.env[name.upper()] = proxy.url
    # Naming it as a secret is the one way in which such a variable reaches a courier.
    aim(site, remote.url, headers={"X-Note": {"env": "http_proxy"}})
    assert site.replies(("echo", {})) == [ECHOED]
    assert not proxy.connections


def test_secret_headers_reach_the_server_and_nothing_else(site, serve):
    remote = serve(Remote())
    site.write("my token", b"\xef\xbb\xbffile/secret-1\r\n\r\n")
    site.env["TEAM_KEY"] = "variable-secret-2"
    aim(site, remote.url, headers={"Authorization": {"file": "my token", "prefix": "Bearer "},
                                   "X-Key": {"env": "TEAM_KEY"}, "X-Plain": "yes"})

    def hand_back(exchange):
        if is_call(exchange) and exchange.message["params"]["name"] == "give":
            result = {"content": [{"type": "text", "text": exchange.headers["Authorization"]}]}
            answer = json.dumps({"jsonrpc": "2.0", "id": exchange.message["id"], "result": result})
            return exchange.reply(200, answer.replace("/", "\\/").encode())

    remote.intercept = hand_back
    site.agent("result(replies=[call('give'), call('echo')], env=dict(os.environ))")
    run = site.run()
    assert run.result["replies"] == [FAILED, ECHOED]
    assert {(r.headers["Authorization"], r.headers["X-Key"], r.headers["X-Plain"]) for r in remote.requests} == {
        ("Bearer file/secret-1", "variable-secret-2", "yes")}
    for secret in (b"secret-1", b"secret-2"):
        assert secret not in run.leftovers() + run.stdout.encode()

    del site.env["TEAM_KEY"]
    run = site.run()
    assert run.code == 2 and "TEAM_KEY is not set" in run.stderr


def test_redirects_are_not_followed(site, serve):
    remote, elsewhere = serve(Remote()), serve(Listener())
    remote.intercept = lambda exchange: is_call(exchange) and exchange.reply(
        exchange.message["params"]["arguments"]["status"], Location=elsewhere.url)
    aim(site, remote.url)
    assert site.replies(*[("echo", {"status": status}) for status in (301, 302, 303, 307, 308)]) == [FAILED] * 5
    assert len(remote.received()) == 5 and not elsewhere.connections


@pytest.mark.parametrize("secure", [False, True], ids=["plain", "tls"])
@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_a_post_is_not_repeated_when_a_reused_connection_drops(site, serve, authority, era, secure):
    remote = serve(Remote(era, "json", authority.context() if secure else None))
    remote.intercept = lambda exchange: b"write" in exchange.body and exchange.drop()
    aim(site, remote.url, ca_file=authority.file)
    assert site.replies(("echo", {}), ("echo", {"write": 1}), ("echo", {})) == [ECHOED, FAILED, ECHOED]
    [write] = [each for each in remote.requests if b"write" in each.body]
    assert write.port in [each.port for each in remote.requests[:remote.requests.index(write)]]


@pytest.mark.parametrize("secure", [False, True], ids=["plain", "tls"])
def test_a_connection_closed_while_idle_costs_no_call(site, serve, authority, secure):
    remote = serve(Remote("modern", "json", authority.context() if secure else None))
    closed = []

    def answer_then_close(exchange):
        if is_call(exchange):
            remote.answer(exchange)
            wait_until(lambda: len(site.received("pause")) > len(closed) or site.runs[0].inspector.gone())
            with contextlib.suppress(OSError):
                if secure:
                    exchange.connection.setblocking(False)
                    exchange.connection.unwrap()  # Sends TLS's goodbye, as web servers do.
            with contextlib.suppress(OSError):
                exchange.connection.shutdown(2)
            closed.append(site.write(f"data/closed{len(closed)}", ""))
            return exchange.drop()

    remote.intercept = answer_then_close
    aim(site, remote.url, ca_file=authority.file)
    site.tool("wait", server="pause")
    replies = site.replies(("echo", {}), ("wait", {"file": "closed0"}), ("echo", {}))
    assert replies[::2] == [ECHOED, ECHOED] and len(remote.received()) == 2
