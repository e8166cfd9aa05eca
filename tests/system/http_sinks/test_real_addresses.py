"""HTTP sinks at their own URLs: what the agent reaches there, and what it does not."""
import contextlib
import gzip
import json
import os
import re
import threading

import pytest

from harness.http_sink import Internet, shell
from harness.remote import Listener
from harness.site import wait_until

FILE = os.urandom(700_000)
KEY = "tok-" + os.urandom(16).hex()
GET = """
import urllib.request
def get(url, data=None, **headers):
    try:
        reply = urllib.request.urlopen(urllib.request.Request(url, data, headers))
    except urllib.error.HTTPError as error:
        reply = error
    return [reply.status, reply.read().decode()]
"""


@pytest.fixture
def internet():
    with contextlib.closing(Internet(["crm.example", "files.example", "192.0.2.7"])) as made:
        yield made


def reasons(replies):
    return [json.loads(body)["reason"] if status == 403 else status for status, body in replies]


def check_own_urls(site, internet):
    record = json.dumps({"self": "https://crm.example/api/customers/1"}, separators=(",", ":"))
    internet.intercept = lambda exchange: exchange.reply(200, record.encode())
    site.env["TOKEN"] = KEY
    internet.sink(site, "crm", "https://crm.example/api", ["GET /", "GET /customers/*"],
                  headers={"Authorization": {"env": "TOKEN"}})
    internet.sink(site, "writes", "https://crm.example/api", ["POST /customers/*"])
    internet.sink(site, "numeric", "https://192.0.2.7:8443", ["GET /*"])
    with contextlib.closing(Listener()) as plain:
        site.config["http"]["local"] = {"url": plain.url, "allow": ["GET /*"], "ceiling": "confidential"}
        site.agent(GET + f"""
status, record = get("https://crm.example/api/customers/1", Authorization="mine")
result(record=record, replies=[get(json.loads(record)["self"], record.encode()), *map(get, [
    "https://CRM.example:443/api", "https://crm.example/api/", "https://192.0.2.7:8443/a", "{plain.url}/b",
    "https://crm.example/api/admin", "https://crm.example/apix", "https://crm.example/mcp",
    "http://crm.example/api/", "https://{site.canary}.example/", "http://{site.canary}.example/"])])""")
        run = site.run()
    assert run.result["record"] == record and [each.path for each in plain.requests] == ["/b"]
    assert reasons(run.result["replies"]) == [200] * 5 + ["http_rule"] * 3 + ["unknown_host"] * 3
    assert [(each.verb, each.path, each.headers["Authorization"], each.body) for each in internet.requests] == [
        ("GET", "/api/customers/1", KEY, b""), ("POST", "/api/customers/1", None, record.encode()),
        ("GET", "/api", KEY, b""), ("GET", "/api/", KEY, b""), ("GET", "/a", None, b"")]
    assert [row["reason"] for row in run.audit("refusal")] == ["unknown_host"] * 2
    assert site.canary.lower().encode() not in run.leftovers().lower()
    assert not any(each.is_dir() for each in run.folder.iterdir() if each.name != "released")


def test_a_sinks_own_url_works_and_no_other_does(any_site, internet):
    check_own_urls(any_site, internet)


def test_the_same_on_docker(docker_site, internet):
    check_own_urls(docker_site, internet)


def test_the_ceiling_holds_at_a_sinks_own_url(site, internet):
    internet.sink(site, "files", "https://files.example", ["GET /*"], ceiling="public")
    site.agent(GET + f"result(replies=[get('https://files.example/{site.canary}')])")
    assert reasons(site.run().result["replies"]) == ["sink_ceiling"] and not internet.connections


def test_other_names_and_ports_fail_at_once_and_cannot_use_up_the_runs_calls(site, internet):
    internet.sink(site, "crm", "https://crm.example", ["GET /*"])
    site.config["limits"]["calls"] = 110
    site.agent(GET + """
import socket
def refused(host):
    with socket.socket() as link:
        return os.strerror(link.connect_ex((host, 22)))
result(errors=list({refused(f"host-{n // 2}.example") for n in range(400)}), after=get("https://crm.example/a")[0])""")
    run = site.run()
    assert run.result == {"errors": ["Connection refused"], "after": 200} and len(run.audit("refusal")) == 100


def test_each_run_has_an_authority_of_its_own_which_clients_find_without_a_variable(any_site, internet):
    internet.sink(any_site, "crm", "https://crm.example", ["GET /*"])
    [(code, words), first], [second] = (
        shell(any_site, "env -i curl -fsS https://crm.example/a", "cat $SSL_CERT_FILE"),
        shell(any_site, "cat $SSL_CERT_FILE"))
    assert code == 0, words
    assert first[0] == second[0] == 0 and first[1] != second[1] and "PRIVATE" not in first[1]


def serve_ranges(exchange, content):
    asked = re.fullmatch(r"bytes=(\d*)-(\d*)", exchange.headers["Range"] or "")
    if not asked:
        return exchange.reply(200, content, Accept_Ranges="bytes")
    first = int(asked[1]) if asked[1] else max(0, len(content) - int(asked[2]))
    part = content[first:int(asked[2]) + 1 if asked[1] and asked[2] else None]
    if not part:
        return exchange.reply(416, Content_Range=f"bytes */{len(content)}")
    return exchange.reply(206, part, Content_Range=f"bytes {first}-{first + len(part) - 1}/{len(content)}")


@pytest.mark.parametrize("keyed", [False, True], ids=["public", "with a key"])
def test_downloads_that_are_redirected_resumed_or_compressed_are_as_outside(site, keyed):
    signed = "/a%40b?disposition=attachment%3B+name%3D%27a%2Fb%27&signature=x%2By%3D"
    packed = gzip.compress(FILE.hex().encode(), mtime=0)

    def serve(exchange):
        if exchange.path == "/moved":
            return exchange.reply(302, Location="https://files.example" + signed)
        if exchange.path == "/stored.gz" or (exchange.path == "/text" and "gzip" in exchange.headers.get(
                "Accept-Encoding", "")):
            return exchange.reply(200, packed, Content_Encoding="gzip")
        if exchange.path == "/text":
            return exchange.reply(200, FILE.hex().encode())
        return serve_ranges(exchange, FILE) if exchange.path in ("/file", signed) else exchange.reply(403)

    curl, status = "curl -fsS https://crm.example", "-w '%{http_code} %header{content-range} %header{content-length}'"
    commands = [f"{curl}/moved -L | sha1sum", f"{curl}/stored.gz | sha1sum", f"{curl}/text --compressed | sha1sum",
                f"{curl}/stored.gz --compressed | sha1sum",
                *(f"{curl}/file -r {part} -o part {status} && sha1sum part" for part in ("5-9", "-3", "0-399999")),
                f"{curl}/moved -L -C - -o part {status} && sha1sum part",
                f"curl -sS https://crm.example/file -C - -o part {status} && sha1sum part"]
    hosts = ["crm.example", "files.example"]
    site.env["TOKEN"] = KEY
    with contextlib.closing(Internet(hosts, serve)) as internet:
        for host in hosts:
            internet.sink(site, host, "https://" + host, ["GET /*"],
                          headers={"X-Key": {"env": "TOKEN"}} if keyed else {})
        inside = shell(site, *commands)
    assert inside == Internet.shell_outside(hosts, serve, *commands)
    assert [code for code, _ in inside] == [0] * len(commands) and not any("curl" in text for _, text in inside)
    assert [text[:3] for _, text in inside[4:]] == ["206"] * 4 + ["416"]


def test_the_key_cannot_be_read_in_slices(site, internet):
    content = b"word " * 400 + KEY.encode() + b" word" * 400
    internet.intercept = lambda exchange: serve_ranges(exchange, content)
    site.env["TOKEN"] = KEY
    internet.sink(site, "crm", "https://crm.example", ["GET /*"], headers={"X-Key": {"env": "TOKEN"}})
    site.agent(GET + """
result(replies=[get("https://crm.example/a", Range=f"bytes={at}-{at + 9}") for at in (0, 2000, 2010, 2020, 2030)])""")
    assert [status for status, _ in site.run().result["replies"]] == [206] + [502] * 4
    assert KEY in "".join(body for _, body in site.run(mutate=["http_ranges"]).result["replies"])


def test_requests_wait_their_turn_and_leave_one_for_a_tool(site):
    go_on = threading.Event()
    with contextlib.closing(Listener()) as api:
        api.intercept = lambda exchange: go_on.wait(60) and exchange.reply(200, exchange.path.encode())
        site.config["http"] = {"api": {"url": api.url, "allow": ["GET /*"], "ceiling": "confidential"}}
        site.tool("wait")
        site.tool("echo")
        site.agent(GET + f"""
import http.client
links = [http.client.HTTPConnection("127.0.0.1", {api.port}) for _ in range(300)]
for n, link in enumerate(links):
    link.request("GET", f"/{{n}}")
call("wait", {{"file": "full"}})
links.pop().close()
get(os.environ["CORDON_MCP_URL"], b'{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"echo"}}}}')
result(bodies=[link.getresponse().read().decode() for link in links])""")
        run = site.start()
        wait_until(lambda: len(api.requests) == 63)
        site.write("data/full", "")
        wait_until(lambda: len(site.received()) == 2)
        assert len(api.requests) == 63
        go_on.set()
        paths = [f"/{n}" for n in range(299)]
        assert run.wait().result["bodies"] == paths and not run.audit("refusal")
        assert sorted(each.path for each in api.requests) == sorted(paths), "one that was given up is never sent"


@pytest.mark.parametrize("host, address", [("localhost", "127.0.0.1"), ("[::1]", "::1"), ("127.0.0.9", "127.0.0.9")])
def test_a_sink_on_the_hosts_loopback_keeps_its_address(either_site, host, address):
    with contextlib.closing(Listener(address=address)) as api:
        url = f"http://{host}:{api.port}"
        either_site.config["http"] = {"api": {"url": url, "allow": ["GET /*"], "ceiling": "confidential"}}
        either_site.agent(GET + f"result(replies=[get('{url}/a'), get(os.environ['CORDON_HTTP_API'] + '/b')])")
        assert reasons(either_site.run(umask=0o077).result["replies"]) == [200, 200]
