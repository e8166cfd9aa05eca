"""`cordon login` and `logout`, and tokens during runs."""
import json
import re
import shutil
import signal
import socket
import subprocess
import threading
import tomllib
import urllib.error
import urllib.request

import pytest

from harness.oauth import Issuer, Protected, attach, log_in, send
from harness.remote import Authority, Listener, Proxy, Remote, helpers
from harness.site import FIXTURES, Process, wait_until
from harness.steps import Steps

ECHO = "call('echo')"
TOLD = "mcp('tools/call', {'name': 'echo'})['result']['content'][0]['text']"


@pytest.fixture
def issuer(serve):
    return serve(Issuer())


@pytest.fixture
def server(site, serve, issuer):
    attach(site, protected := serve(Protected(issuer)))
    return protected


def stored(site):
    [file] = (site.state / "logins").glob("*.json")
    return file


def edit_login(site, **members):
    stored(site).write_text(json.dumps(json.loads(stored(site).read_text()) | members))


def start_login(site):
    """Without a browser. Returns the process and its link."""
    del site.env["BROWSER"]
    child = site.spawn("login", site.save(), "crm", stdin=subprocess.PIPE)
    return child, next(line.strip() for line in child.stdout if "http" in line)


def way_back(link):
    class Stay(urllib.request.HTTPRedirectHandler):
        def redirect_request(self, *_):
            return None

    with pytest.raises(urllib.error.HTTPError) as redirect:
        urllib.request.build_opener(Stay).open(link)
    return redirect.value.headers["Location"]


def is_refreshing(inspector):
    try:
        return any("\0refresh\0" in each.read("cmdline") for each in inspector.descendants())
    except OSError:  # One of them has just ended.
        return False


def memory_of(process):
    with open(f"/proc/{process.pid}/mem", "rb", buffering=0) as memory:
        spans = [(int(start, 16), int(end, 16))
                 for start, end in re.findall(r"^(\w+)-(\w+) rw", process.read("maps"), re.M)]
        return b"".join(memory.seek(start) and memory.read(end - start) for start, end in spans)


@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_from_login_to_logout_over_tls(any_site, serve, era):
    site = any_site
    authority = Authority(site.folder, "ca")
    issuer = serve(Issuer(authority.context()))
    issuer.metadata["scopes_supported"] = ["read", "admin", "offline_access"]
    attach(site, serve(Protected(issuer, era, authority.context())), ca_file=authority.file, headers={"X-Team": "a"})
    before = site.run()
    assert before.code == 2 and "needs a login; run `cordon login '" in before.stderr

    done = log_in(site)
    assert "with the scopes read offline_access." in done.stdout
    assert [path.stat().st_mode & 0o777 for path in (stored(site), site.state / "logins", site.state)] == [
        0o600, 0o700, 0o700]
    assert site.cordon("check", site.save()).returncode == 0
    assert site.replies(("echo", {"a": 1})) == [{"allowed": True, "response": '{"a": 1}'}]
    assert not any(each.headers["X-Team"] for each in issuer.requests)

    assert site.cordon("logout", site.save(), "crm").stdout == "Logged out of crm.\n"
    assert sorted(issuer.revoked) == sorted(issuer.issued) and not list(site.state.glob("logins/*.json"))
    assert site.cordon("logout", site.save(), "crm").stdout == "There was no login to crm.\n"
    assert not any(token in done.stdout + done.stderr for token in issuer.issued)


def test_a_pasted_address_does_in_place_of_a_browser(site, server):
    child, link = start_login(site)
    address = way_back(link)
    _, errors = child.communicate(f"\nnonsense\n{address.replace('state=', 'state=x')}\n '{address}' \r\n", timeout=30)
    assert child.returncode == 0, errors
    assert site.replies(("echo",))[0]["allowed"]


def test_other_visitors_to_the_port_neither_end_nor_hold_up_the_login(site, server, issuer):
    child, link = start_login(site)
    address = way_back(link)
    port = int(re.search(r":(\d+)/", address)[1])
    with socket.create_connection(("127.0.0.1", port)), socket.create_connection(("127.0.0.1", port)) as noisy:
        noisy.sendall(b"\x16\x03\x01 not HTTP\r\n\r\n")
        for wrong in (address.replace("state=", "state=x"), address + "&code=other", address.split("?")[0]):
            with pytest.raises(urllib.error.HTTPError, match="400"):
                urllib.request.urlopen(wrong)
        assert not issuer.grants
        assert b"Close this tab" in urllib.request.urlopen(address).read()
    child.communicate(timeout=30)
    assert child.returncode == 0


def test_a_refusal_is_shown_as_text(site, server):
    child, link = start_login(site)
    answer = way_back(link).replace("code=", "error=access_denied&error_description=%1b[2Jno&x=")
    _, errors = child.communicate(answer, timeout=30)
    assert child.returncode == 3 and "not granted (access_denied: \\u001b[2Jno)" in errors


def test_a_client_that_was_registered_by_hand(site, serve, issuer):
    with socket.create_server(("127.0.0.1", 0)) as free:
        redirect = f"http://localhost:{free.getsockname()[1]}/done"
    del issuer.metadata["registration_endpoint"]
    issuer.clients["mine"] = {"redirect_uris": [redirect], "secret": "s3cret-0123456789"}
    attach(site, server := serve(Protected(issuer)))
    assert "give its client_id and redirect_uri" in site.cordon("login", site.save(), "crm").stderr
    attach(site, server, {"client_id": "mine", "redirect_uri": redirect,
                          "client_secret": {"command": ["echo", "s3cret-0123456789"]}})
    log_in(site)
    edit_login(site, due=1, expires=1)
    assert site.replies(("echo",))[0]["allowed"] and issuer.grants == ["authorization_code", "refresh_token"]


def test_login_and_refresh_go_through_the_servers_proxy(site, serve):
    authority = Authority(site.folder, "ca")
    issuer = serve(Issuer(authority.context()))
    server = serve(Protected(issuer, tls=authority.context()))
    proxy = serve(Proxy(0))
    proxy.intercept = lambda exchange: setattr(proxy, "target", int(exchange.path.split(":")[1]))
    site.env["PROXY_LOGIN"] = "Basic cHJveHk6bG9naW4="
    attach(site, server, proxy=proxy.url, ca_file=authority.file,
           headers={"Proxy-Authorization": {"env": "PROXY_LOGIN"}})
    log_in(site)
    edit_login(site, due=1, expires=1)
    assert site.replies(("echo",))[0]["allowed"]
    tunnels = [each for each in proxy.requests if each.path.endswith(f":{issuer.port}")]
    assert len(tunnels) == len(issuer.requests) - 1  # All but the browser's.
    assert {each.headers["Proxy-Authorization"] for each in tunnels} == {site.env["PROXY_LOGIN"]}


def test_tokens_are_replaced_before_they_end_and_reach_no_other_process(site, server, issuer):
    log_in(site)
    steps = Steps(site, ECHO, ECHO, ECHO)
    steps.take()
    edit_login(site, due=1)
    server.refused.clear()
    steps.take()
    assert issuer.grants == ["authorization_code", "refresh_token"] and not server.refused

    *_, access, refresh = issuer.issued
    [keeper], [courier] = helpers(steps.run, "keeper"), helpers(steps.run, "courier")
    memories = {each.pid: memory_of(each) for each in [steps.run.inspector, *steps.run.inspector.descendants()]}
    assert {pid for pid, memory in memories.items() if access.encode() in memory} == {keeper.pid, courier.pid}
    assert {pid for pid, memory in memories.items() if refresh.encode() in memory} <= {keeper.pid}
    assert all(reply["allowed"] for reply in steps.finish())
    assert not any(token.encode() in steps.run.leftovers() for token in issuer.issued)


def test_runs_that_share_a_rotating_token_spend_it_once(site, server, issuer):
    log_in(site)
    edit_login(site, due=1, expires=1)
    issuer.access.clear()
    answer = threading.Event()
    issuer.intercept = lambda exchange: not answer.wait(30)
    site.agent(f"result(allowed={ECHO}['allowed'])")
    config, data = site.save(), site.write("input", "{}")
    runs = [site.spawn("run", config, "--input", data) for _ in range(4)]
    try:
        wait_until(lambda: all(is_refreshing(Process(run.pid)) for run in runs))
    finally:
        answer.set()
    assert [json.loads(run.communicate(timeout=60)[0]) for run in runs] == [{"allowed": True}] * 4
    assert issuer.grants == ["authorization_code", "refresh_token"] and not issuer.reused


def test_a_run_that_is_killed_in_a_refresh_does_not_lose_the_login(site, server, issuer):
    log_in(site)
    edit_login(site, due=1, expires=1)
    asked, answer = threading.Event(), threading.Event()
    issuer.intercept = lambda exchange: asked.set() or not answer.wait(30)
    run = site.start()
    assert asked.wait(30)
    [keeper] = helpers(run, "keeper")
    run.inspector.send(signal.SIGKILL)
    assert keeper.gone(10)
    answer.set()
    assert site.replies(("echo",))[0]["allowed"] and not issuer.reused


@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_a_token_that_is_revoked_early_is_replaced_and_no_call_is_sent_twice(site, serve, issuer, era):
    attach(site, server := serve(Protected(issuer, era)))
    log_in(site)
    issuer.access.clear()
    steps = Steps(site, ECHO, "call('echo', {'n': 2})", "call('echo', {'n': 3})")
    steps.take()
    issuer.access.clear()
    assert [reply["allowed"] for reply in steps.finish()] == [True, False, True]
    assert [each["params"]["arguments"] for each in server.received()] == [{}, {"n": 2}, {"n": 3}]


def test_a_login_that_has_ended_is_named_and_a_new_one_serves_the_live_run(site, server, issuer):
    log_in(site)
    steps = Steps(site, TOLD, TOLD, ECHO, TOLD)
    issuer.refresh.clear()
    edit_login(site, due=1, expires=1)
    steps.take()
    steps.take()
    log_in(site)
    steps.take()
    site.cordon("logout", site.save(), "crm")
    first, second, healed, logged_out = steps.finish()
    assert all("run `cordon login`" in told for told in (first, second, logged_out)) and healed["allowed"]
    assert "the login to server crm has ended" in steps.run.stderr
    assert issuer.grants.count("refresh_token") == 1 and len(server.received()) == 1


def test_an_outage_of_the_authorization_server_costs_no_login(site, server, issuer):
    log_in(site)
    steps = Steps(site, ECHO, TOLD, ECHO)
    issuer.intercept = lambda exchange: send(exchange, 503, error="invalid_grant", error_description=site.canary)
    edit_login(site, due=1)
    steps.take()
    edit_login(site, expires=1)
    steps.take()
    issuer.intercept = lambda exchange: False
    still_valid, expired, healed = steps.finish()
    assert still_valid["allowed"] and "could not be refreshed" in expired and healed["allowed"]
    assert "HTTP status 503" in steps.run.stderr and site.canary.encode() not in steps.run.leftovers()


def test_a_missing_scope_is_named_and_can_be_added(site, server):
    server.needs = "write"
    log_in(site)
    site.agent(f"result(told={TOLD})")
    run = site.run()
    assert "list the scopes in oauth.scopes, and run `cordon login CONFIG crm`" in run.result["told"]
    assert "the login to server crm lacks a scope; list the scopes in oauth.scopes, and run `cordon login" in run.stderr
    site.config["servers"]["crm"]["oauth"] = {"scopes": ["read", "write"]}
    log_in(site)
    assert site.replies(("echo",))[0]["allowed"]


def test_a_token_goes_to_no_other_url(site, serve, server):
    log_in(site)
    login, other = stored(site), serve(Protected(server.issuer))
    attach(site, other)
    assert "needs a login" in site.run().stderr and not other.requests
    log_in(site)
    [own] = set(login.parent.glob("*.json")) - {login}
    shutil.copy(login, own)
    other.requests.clear()
    assert "is for another server" in site.run().stderr and not other.requests


def test_a_login_of_format_1_opens_and_a_damaged_one_names_the_fix(site, server, issuer):
    log_in(site)
    sample = (FIXTURES / "login-1.json").read_text().replace("https://crm.example", server.url)
    issuer.access["sample-access-token"] = (float("inf"), {"resource": server.url + "/mcp", "scope": "read"})
    stored(site).write_text(sample)
    assert site.replies(("echo",))[0]["allowed"]
    for text in ("", sample[:50], sample.replace('"format": 1', '"format": 2'), sample.replace("sample-a", "\\r\\n")):
        stored(site).write_text(text)
        run = site.run()
        assert run.code == 2 and "run `cordon login" in run.stderr


@pytest.mark.parametrize("path", ["state", "state/logins", "FILE"])
def test_no_sandbox_can_be_shown_the_logins(site, server, path):
    log_in(site)
    site.server(read=[stored(site) if path == "FILE" else path])
    run = site.run()
    assert run.code == 2 and "would show the st" in run.stderr
    elsewhere = site.cordon("check", site.save(), "--state-dir", "other")
    assert elsewhere.returncode == 2 and "would show the stored logins" in elsewhere.stdout


@pytest.mark.parametrize("change, words", [
    (lambda server: server.issuer.metadata.pop("code_challenge_methods_supported"), "does not offer PKCE"),
    (lambda server: server.metadata.update(resource=server.url + "/mc"), "not for its own URL"),
    (lambda server: server.issuer.metadata.update(authorization_endpoint="file:///etc/passwd"), "not a usable"),
    (lambda server: server.issuer.metadata.update(padding="x" * 300_000), "publishes no metadata"),
])
def test_metadata_that_cannot_be_trusted_sends_nobody_anywhere(site, server, issuer, change, words):
    change(server)
    done = site.cordon("login", site.save(), "crm")
    assert done.returncode == 3 and words in done.stderr and not done.stdout and not issuer.clients


def test_mistakes_name_their_fix(site, serve, server):
    def login(name="crm"):
        return site.cordon("login", site.save(), name).stderr

    assert "crm" in login("cmr").split(";")[1]
    attach(site, server, oauth=False)
    assert "add oauth = true" in login() and "set oauth = true and run `cordon login`" in site.run().stderr
    attach(site, serve(Remote()))
    assert "it asks for no login" in login()
    for keys, words in [({"headers": {"authorization": "x"}}, "cannot go with an Authorization header"),
                        ({"oauth": {"scopes": ["a b"]}}, "each is one word"),
                        ({"oauth": {"client_id": "a", "client_secret": "written"}}, "must be { file"),
                        ({"oauth": {"redirect_uri": "http://0.0.0.0:1/"}}, "must be at http://127.0.0.1")]:
        attach(site, server, **keys)
        assert words in login()


def test_an_import_recognises_servers_that_want_a_login(site, serve, server):
    keyed = serve(Listener())
    keyed.intercept = lambda exchange: exchange.reply(401, WWW_Authenticate="Bearer")
    site.write("mcp.json", json.dumps({"mcpServers": {
        "crm": {"type": "http", "url": server.url + "/mcp"}, "open": {"url": serve(Remote()).url + "/mcp"},
        "keyed": {"url": keyed.url + "/mcp"},
        "told": {"url": "https://mcp.example/mcp", "oauth": {"clientId": "id", "clientSecret": site.canary,
                                                             "callbackPort": 8080, "scopes": "a b"}}}}))
    done = site.cordon("init", "mine", "--from-mcp", "mcp.json")
    text = (site.folder / "mine/cordon.toml").read_text()
    servers = tomllib.loads(text)["servers"]
    assert {name: keys["oauth"] for name, keys in servers.items() if "oauth" in keys} == {"crm": True, "told": {
        "client_id": "id", "client_secret": {"env": "TOLD_CLIENT_SECRET"}, "scopes": ["a", "b"],
        "redirect_uri": "http://localhost:8080/callback"}}
    assert re.findall(r"cordon login mine/cordon.toml (\w+)", done.stdout) == ["crm", "told"]
    assert site.canary not in text + done.stdout
    assert site.cordon("login", "mine/cordon.toml", "crm").returncode == 0


@pytest.mark.parametrize("path, status, location, words", [
    ("", 404, None, "most servers' url ends in /mcp"),
    ("/", 200, None, "most servers' url ends in /mcp"),
    ("/sse", 405, None, "the old transport"),
    ("/mcp/", 404, None, "without its last /"),
    ("/mcp", 307, "URL/mcp/", "add a / to the end"),
    ("/mcp/", 308, "/mcp", "remove the / from the end"),
    ("/mcp", 301, "https://127.0.0.1/mcp", "start the url with https://"),
    ("/mcp", 302, "/v2/elsewhere", "set url to the Location"),
])
def test_a_url_that_is_slightly_off_names_the_fix(site, serve, path, status, location, words):
    web = serve(Listener())
    web.intercept = lambda exchange: exchange.reply(status, b"<html>", Content_Type="text/html",
                                                    Location=location and location.replace("URL", web.url))
    site.config["servers"] = {"crm": {"url": web.url + path}}
    run = site.run()
    assert run.code == 3 and words in run.stderr and "elsewhere" not in run.stderr
    assert {each.path for each in web.requests} == {path or "/"}
