"""HTTP sinks: rules, headers, redirects, streams and canaries, judged by what a real server receives."""
import contextlib
import gzip
import json
import os
import socket

import pytest

from harness.approvals import decide, pending
from harness.http_sink import CLIENT, download, serve_mebibytes, sink, wait_until_stalled
from harness.remote import Authority, Listener, helpers
from harness.site import wait_until

JSON = {"Content-Type": "application/json"}


@pytest.fixture
def serve():
    with contextlib.ExitStack() as stack:
        yield lambda listener: stack.enter_context(contextlib.closing(listener))


@pytest.fixture
def api(serve):
    return serve(Listener())


def fetch(site, *requests, **options):
    site.agent(CLIENT + "result(replies=[fetch(*each) for each in json.loads(first_line)])")
    return site.run(requests, **options).result["replies"]


def reason_of(reply):
    return reply["status"], json.loads(reply["body"])["reason"]


def test_a_request_leaves_with_the_credential_and_only_listed_headers(either_site, serve):
    site = either_site
    authority = Authority(site.folder, "ca")
    api = serve(Listener(authority.context()))
    api.intercept = lambda exchange: exchange.reply(201, b'{"id": 7}', Set_Cookie="a=b", ETag='"1"', X_Other="c")
    site.env["TOKEN"] = "token-0123456789"
    sink(site, api.url, ca_file=authority.file, label="pii",
         headers={"Authorization": {"env": "TOKEN", "prefix": "Bearer "}, "Accept-Language": "en"})
    given = {**JSON, "Authorization": "mine", "Cookie": "c", "User-Agent": "mine", "Traceparent": "00",
             "Accept": "text/x", "Accept-Language": "fr", "Accept-Encoding": "gzip"}
    [reply] = fetch(site, ("POST", "/%74ickets?q=a+b", '{ "n": 1.10 }', given))
    assert (reply["status"], reply["body"], reply["headers"]["etag"]) == (201, '{"id": 7}', '"1"')
    assert "set-cookie" not in reply["headers"] and reply["headers"]["x-other"] == "c"
    [seen] = api.requests
    assert (seen.verb, seen.path, seen.body) == ("POST", "/api/tickets?q=a%20b", b'{ "n": 1.10 }')
    assert sorted((name.lower(), value) for name, value in seen.headers.items() if name != "User-Agent") == [
        ("accept", "text/x"), ("accept-encoding", "identity"), ("accept-language", "en"),
        ("authorization", "Bearer token-0123456789"), ("content-length", "13"), ("content-type", "application/json"),
        ("host", f"127.0.0.1:{api.port}")]
    [outcome] = [row for row in site.runs[0].audit("outcome") if row["sink"] == "crm"]
    assert (outcome["decision"], outcome["detail"]) == ("allow", "HTTP 201") and "pii" in outcome["labels"]


def test_no_spelling_passes_a_rule(any_site, api):
    site = any_site
    sink(site, api.url)
    tricks = ["../admin", "%2e%2e/admin", "..%2fadmin", "1%2F..%2F..%2Fadmin", "%252e%252e", "..;", "..", "/1", "1/",
              "1/orders", "1%2Forders", "..\\admin", "1%5c..", "%c0%ae%c0%ae", "1%00", "1%0d%0aX:y", "%zz", "",
              "1?_method=DELETE"]
    requests = [("GET", f"/customers/{trick}{'&' if '?' in trick else '?'}{site.canary}") for trick in tricks]
    requests += [("DELETE", "/customers/1"), ("GET", "/tickets"), ("TRACE", "/customers/1"), ("GET", ""),
                 ("GET", "/customers/1", site.canary), ("POST", "/tickets", "_method=DELETE"),
                 ("POST", "/tickets", '{"a":1,"a":2}', JSON)]
    assert [reason_of(reply) for reply in fetch(site, *requests)] == [(403, "http_rule")] * len(requests)
    assert not api.connections
    run = site.runs[0]
    assert [(row["sink"], row["reason"]) for row in run.audit("denial")] == [("crm", "http_rule")] * len(requests)
    assert site.canary.encode() not in run.leftovers()


@pytest.mark.parametrize("control, request_", [
    ("http_rules", ("GET", "/admin/{}")),
    ("http_normalize", ("GET", "/customers/..\\admin\\{}")),
    ("http_headers", ("GET", "/customers/1", None, {"X-Note": "{}"})),
    ("sink_ceiling", ("GET", "/{}", None, {}, "PUBLIC")),
])
def test_a_canary_leaves_only_when_a_control_is_removed(site, api, control, request_):
    sink(site, api.url)
    sink(site, api.url, "public", allow=["GET /**"], ceiling="public")
    request_ = json.loads(json.dumps(request_).replace('{}"', site.canary + '"'))
    for mutations in ([], [control]):
        fetch(site, request_, mutate=mutations)
        assert any(site.canary in each.path + str(each.headers) for each in api.requests) == bool(mutations)


def test_cedar_judges_method_path_query_and_body(site, api):
    sink(site, api.url)
    site.policy("""
        permit(principal, action, resource == Resource::"result");
        permit(principal, action, resource) when { context has egress };
        permit(principal, action, resource == Resource::"crm") when { context.arguments.method == "GET" &&
            context.arguments.path == "/customers/1" && context.arguments.query == {"view": "a b"} };
        permit(principal, action, resource == Resource::"crm")
            when { context.arguments has body && context.arguments.body.priority == "low" };""")
    replies = fetch(site, ("GET", "/customers/%31?view=a+b"), ("POST", "/tickets", '{"priority": "low"}'),
                    ("GET", "/customers/2?view=a+b"), ("GET", "/customers/1"),
                    ("POST", "/tickets", '{"priority": "high"}', JSON), ("POST", "/tickets", "priority=low"))
    assert [reply["status"] for reply in replies[:2]] == [200, 200] and len(api.requests) == 2
    assert [reason_of(reply) for reply in replies[2:]] == [(403, "policy")] * 4


def test_a_response_above_the_response_ceiling_is_withheld(site, api):
    api.intercept = lambda exchange: exchange.reply(200, site.canary.encode(), ETag=site.canary)
    sink(site, api.url, label="mnpi")
    site.config["result"]["ceiling"] = "mnpi"
    [reply] = fetch(site, ("GET", "/customers/1"))
    assert reason_of(reply) == (403, "response_ceiling") and site.canary not in json.dumps(reply)


def test_an_approver_sees_the_whole_request_and_the_live_gate_can_withdraw_the_sink(site, api):
    site.config["approvals"] = {"ceiling": "confidential"}
    sink(site, api.url, approval="always")
    site.agent(CLIENT + """
result(replies=[fetch("POST", "/tickets?to=%61", body) for body in ("a=1", b"\\xff", '{"a":1}')])""")
    run = site.start()
    for verb, body in (("approve", {"text": "a=1"}), ("deny", {"base64": "/w=="}), (None, {"body": {"a": 1}})):
        [call] = pending(site)
        assert call["arguments"] == {"method": "POST", "path": "/tickets", "query": {"to": "a"}, **body}
        assert not verb or decide(site, call, verb) == 0
    assert site.cordon("policy", run.folder.name, "--revision", "1", "--allow", "").returncode == 0
    approved, *refused = run.wait().result["replies"]
    assert approved["status"] == 200 and [each.body for each in api.requests] == [b"a=1"]
    assert [reason_of(each) for each in refused] == [(403, "approval_denied"), (403, "revoked")]


def test_a_redirect_is_followed_only_as_an_allowed_request(site, serve, api):
    files, elsewhere = serve(Listener()), serve(Listener())
    places = {"own": "/api/customers/end", "other": files.url + "/api/f", "unlisted": "/api/admin", "above": "/admin",
              "away": elsewhere.url}
    api.intercept = lambda exchange: (place := places.get(exchange.path.split("/")[-1])) and exchange.reply(
        302, Location=place)
    site.env["TOKEN"] = "token-0123456789"
    sink(site, api.url, headers={"Authorization": {"env": "TOKEN"}})
    sink(site, files.url, "files", allow=["GET /*"])
    site.agent("""
        import urllib.request
        def follow(name):
            try:
                return urllib.request.urlopen(os.environ["CORDON_HTTP_CRM"] + "/customers/" + name).status
            except urllib.error.HTTPError as error:
                return json.load(error)["reason"]
        result(ends=[follow(name) for name in json.loads(first_line)])""")
    assert site.run(list(places)).result["ends"] == [200, 200, "http_rule", "http_rule", "http_rule"]
    assert [(each.path, each.headers["Authorization"]) for each in files.requests] == [("/api/f", None)]
    assert not any("admin" in each.path for each in api.requests) and not elsewhere.connections
    assert fetch(site, ("GET", "/customers/away"), mutate=["http_redirects"])[0]["headers"]["location"] == elsewhere.url


def test_a_reply_that_holds_the_credential_fails(site, api):
    site.env["TOKEN"] = key = "tok/" + os.urandom(16).hex()

    def echo(exchange):
        kind = exchange.path.split("/")[-1]
        if kind == "brotli":
            return exchange.reply(200, b"?", Content_Encoding="br")
        if kind == "gzip":
            return exchange.reply(200, gzip.compress(key.encode()), Content_Encoding="gzip")
        if kind in ("ETag", "Set_Cookie"):
            return exchange.reply(200, b"fine", **{kind: key})
        if kind == "late":
            return exchange.reply(200, b"word " * 200_000 + key.encode())
        text = json.dumps({"seen": f"{key[:10]}...{key[-4:]}" if kind == "401" else key}).replace("/", "\\/")
        exchange.reply(int(kind), Content_Length=None, Transfer_Encoding="chunked")
        return all(exchange.chunk(piece.encode()) for piece in [*text, ""])

    api.intercept = echo
    sink(site, api.url, headers={"X-Key": {"env": "TOKEN"}})
    kinds = ("Set_Cookie", "ETag", "brotli", 200, 401, "gzip", "late")
    unharmed, *failed = fetch(site, *[("GET", f"/customers/{kind}") for kind in kinds])
    assert (unharmed["status"], unharmed["body"]) == (200, "fine")
    # One that had begun is cut, which `fetch` shows as no body.
    assert all(each["body"] is None or reason_of(each) == (502, "upstream_error") for each in failed)
    assert key[4:12] not in json.dumps(failed) and "holds the key" in failed[0]["body"]
    assert [row["decision"] for row in site.runs[0].audit("outcome") if row["sink"] == "crm"] == [
        "allow", *["error"] * len(failed)]


@pytest.mark.parametrize("key, whole", [("development", False), ("not-needed", True), ("sk-no-key-required", True)])
def test_a_reply_is_whole_or_it_fails_whatever_word_the_key_is(site, api, key, whole):
    site.env["TOKEN"], text = key, json.dumps({"stage": key})
    api.intercept = lambda exchange: exchange.reply(200, text.encode())
    sink(site, api.url, headers={"X-Key": {"env": "TOKEN"}})
    [reply] = fetch(site, ("GET", "/customers/1"))
    assert (reply["status"], reply["body"] == text) == (200 if whole else 502, whole)


def test_on_the_loopback_a_link_header_leads_back_to_it_and_the_body_is_left_alone(site, api):
    text = json.dumps({"next": api.url + "/api/customers/2"})
    api.intercept = lambda exchange: exchange.reply(200, text.encode(), Link=f"<{api.url}/api/customers/2>", link="<b>")
    sink(site, api.url)
    [listing] = fetch(site, ("GET", "/customers/1"))
    assert (listing["body"], listing["headers"]["link"]) == (text, "<http://127.0.0.1:8400/http/crm/customers/2>, <b>")


def test_a_write_keeps_its_conditions_or_is_refused_by_the_name_of_the_header(site, api):
    sink(site, api.url)
    sink(site, api.url, "dry", pass_headers=["X-Dry-Run"])
    date, secret_name = "Sat, 01 Jan 2022 00:00:00 GMT", "X-" + site.canary
    *sent, dry, override, named = fetch(
        site, ("POST", "/tickets", "a", {"If-Unmodified-Since": date}),
        ("POST", "/tickets", "b", {"x-dry-run": "true"}, "DRY"), ("POST", "/tickets", "c", {"X-Dry-Run": "true"}),
        ("POST", "/tickets", "d", {"X-HTTP-Method-Override": "DELETE"}, "DRY"),
        ("POST", "/tickets", "e", {secret_name: "1"}))
    assert [(each.body, each.headers["If-Unmodified-Since"], each.headers["X-Dry-Run"]) for each in api.requests] == [
        (b"a", date, None), (b"b", None, "true")]
    assert [each["status"] for each in sent] == [200, 200]
    assert [reason_of(each) for each in (dry, override, named)] == [(403, "http_rule")] * 3
    assert "x-dry-run is not in the sink's pass_headers" in dry["body"] and secret_name.lower() in named["body"]
    assert "x-http-method-override could change the method" in override["body"]
    assert site.canary.lower().encode() not in site.runs[0].leftovers().lower()


def test_sums_count_the_bodies_and_a_request_without_the_amount_is_denied(site, api):
    sink(site, api.url, sum=["amount"])
    site.policy("""permit(principal, action, resource);
        forbid(principal, action, resource == Resource::"crm") when { context.totals.amount > 100 };""")
    replies = fetch(site, *[("POST", "/tickets", body) for body in ('{"amount": 60}', '{"amount": 60}', "amount=60")],
                    ("GET", "/customers/1"))
    assert [reply["status"] for reply in replies] == [200, 403, 403, 403]


def test_odd_and_broken_answers(site, api):
    answers = {"old": b"HTTP/1.0 200 OK\r\n\r\nto the end",
               "hints": b"HTTP/1.1 103 Early\r\nETag: no\r\n\r\nHTTP/1.1 404 No\r\nContent-Length: 2\r\n\r\nno",
               "empty": b"HTTP/1.1 204 None\r\n\r\n", "head": b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n",
               "cut": b"HTTP/1.1 200 OK\r\nContent-Length: 9000000\r\n\r\n" + b"x" * 2_000_000,
               "noise": b"SSH-2.0\r\n\r\n", "long": b"HTTP/1.1 200 OK\r\nA: " + b"a" * 70_000 + b"\r\n\r\n",
               "mute": b""}

    def answer(exchange):
        exchange.close_connection = True
        # The last head must say so, or the next request may go into a connection that is about to close.
        whole = answers[exchange.path.split("/")[-1]]
        exchange.wfile.write(b"\r\nConnection: close\r\n\r\n".join(whole.rsplit(b"\r\n\r\n", 1)))
        return True

    api.intercept = answer
    sink(site, api.url, allow=["GET /*", "HEAD /*"])
    replies = fetch(site, *[("HEAD" if name == "head" else "GET", "/" + name) for name in answers])
    assert [(each["status"], each["body"]) for each in replies[:5]] == [
        (200, "to the end"), (404, "no"), (204, ""), (200, ""), (200, None)]
    assert replies[3]["headers"]["content-length"] == "5"
    assert [reason_of(each) for each in replies[5:]] == [(502, "upstream_error")] * 3
    assert [(row["decision"], row["detail"]) for row in site.runs[0].audit("outcome")[4:8]] == [
        ("error", word) for word in ("HTTP 200, connection_closed", "bad_http", "bad_http", "connection_closed")]


def test_a_sink_that_is_down_or_silent_fails_the_call(site, api):
    api.intercept = lambda exchange: exchange.hold()
    sink(site, api.url, timeout="1s")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        sink(site, f"http://127.0.0.1:{closed.getsockname()[1]}", "down")
        silent, down = fetch(site, ("GET", "/customers/1"), ("GET", "/customers/1", None, {}, "DOWN"))
    assert [reason_of(silent), reason_of(down)] == [(504, "upstream_timeout"), (502, "upstream_error")]
    assert "connection refused" in down["body"]


def test_an_upload_is_judged_whole_within_the_frame_limit(site, api):
    site.config["limits"]["frame"] = "1MiB"
    sink(site, api.url)
    site.agent(CLIENT + """
def upload(size):
    try:
        return ask("POST", "/tickets", iter([bytes(range(256))] * size), {"Content-Type": "image/png"}).status
    except ConnectionError:
        return 413
result(statuses=[upload(4096), upload(4097)])""")
    run = site.run()
    assert run.result["statuses"] == [200, 413] and [row["reason"] for row in run.audit("refusal")] == ["too_large"]
    assert [each.body for each in api.requests] == [bytes(range(256)) * 4096]


@pytest.mark.parametrize("size, digested", [(16 << 20, True), ((16 << 20) + 1, False)])
def test_a_large_download_is_recorded_by_its_size_alone(site, api, size, digested):
    def send(exchange):
        exchange.reply(200, Content_Length=size)
        return exchange.wfile.write(bytes(size))

    api.intercept = send
    sink(site, api.url)
    site.agent(CLIENT + "result(size=len(ask('GET', '/customers/1').read()))")
    run = site.run()
    [outcome] = [row for row in run.audit("outcome") if row["sink"] == "crm"]
    assert run.result["size"] == outcome["bytes"] == size and ("digest" in outcome) == digested


def test_a_download_waits_for_the_agent_in_flat_memory(site, api):
    assert max(download(site, api, 96)) < 24


def test_a_stalled_download_on_every_connection_fits_in_memory_whatever_the_frame_limit(site, api):
    count, size = 63, 24
    _, progress = serve_mebibytes(api)
    site.config["limits"].update(frame="4KiB", input="4KiB", duration="5m", call_timeout="5m")
    sink(site, api.url)
    site.tool("wait")
    site.agent(CLIENT + f"""
replies = [ask("GET", "/customers/{size}") for _ in range({count})]
call("wait", {{"file": "read"}})
result(sizes=[len(reply.read()) for reply in replies])
call("wait", {{"file": "end"}})""")
    run = site.start()
    wait_until(lambda: site.received() or run.child.poll() is not None, 60)
    wait_until_stalled(progress, 60)
    site.write("data/read", "")
    assert json.loads(run.child.stdout.readline() or "0") == {"sizes": [size << 20] * count}, run.wait().stderr
    holders = [run.four()["bridge"], *helpers(run, "serve"), *helpers(run, "courier")]
    assert sum(int(each.status("VmHWM")[0]) << 10 for each in holders) < count * (8 << 20)
    site.write("data/end", "")
    assert run.wait().code == 0


@pytest.mark.parametrize("line, words", [
    ('allow = ["FETCH /a"]', "must start with GET"), ('allow = ["GET a"]', "starts with /"),
    ('allow = ["GET /a/../b"]', "dot segment"), ('allow = ["GET /a/{id}"]', "write *"),
    ('allow = ["GET /**/a"]', "last segment"), ('url = "http://h:0"', "host and port"),
    ('allow = []\npass_headers = ["Authorization"]', "is a credential"),
    ('allow = []\npass_headers = ["X_HTTP_Method"]', "change the method"),
    ('allow = []\npass_headers = ["X-A: b"]', "without a value"),
    ('url = "http://h/?k=1"', "without a query"), ('url = "ftp://h"', "http://")])
def test_a_malformed_rule_or_address_is_an_error_with_its_line(site, line, words):
    other = 'url = "http://127.0.0.1:1"' if line.startswith("allow") else "allow = []"
    text = site.save().read_text() + f'[http.a]\nceiling = "public"\n{other}\n{line}\n'
    run = site.start(config=site.write("cordon.toml", text)).wait()
    assert run.code == 2 and f"cordon.toml:{len(text.splitlines())}" in run.stderr and words in run.stderr


def test_two_names_for_one_variable_are_refused(site, api):
    for name in ("my-api", "my_api"):
        sink(site, api.url, name)
    run = site.run()
    assert run.code == 2 and "CORDON_HTTP_MY_API" in run.stderr


@pytest.mark.parametrize("ceiling, status", [("public", "ok"), ("confidential", "warn")])
def test_check_says_that_a_get_carries_data(site, api, ceiling, status):
    sink(site, "https://mirror.example", "npm", proxy=api.url, ceiling=ceiling)
    checks = json.loads(site.cordon("check", site.save(), "--json").stdout)["checks"]
    assert [each["status"] for each in checks if "a GET carries data" in each["detail"]] == [status]
    assert not api.connections
