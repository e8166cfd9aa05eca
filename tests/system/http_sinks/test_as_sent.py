"""What the agent sends to an HTTP sink is what its server gets, and what an approver is shown. So too for the reply."""
import contextlib
import json

import pytest

from harness.approvals import decide, pending
from harness.http_sink import CLIENT, sink
from harness.remote import Listener

FILE = '{\r\n  "name": "caf\\u00e9 \\/",\r\n  "sizes": [1, 2.50]\r\n}\n'


@pytest.fixture
def api():
    with contextlib.closing(Listener()) as listener:
        yield listener


def fetch(site, *requests, **options):
    site.agent(CLIENT + """
result(replies=[fetch(verb, target, body and body.encode(), *rest)
                for verb, target, body, *rest in json.loads(first_line)])""")
    return site.run(requests, **options).result["replies"]


def test_json_keeps_its_bytes_and_its_type(site, api):
    sink(site, api.url, allow=["PUT /*", "POST /*"])
    types = ["application/json", "application/json;odata=verbose", 'application/json; charset="UTF-8"',
             "application/vnd.elasticsearch+json; compatible-with=8", "application/vnd.API.v2+json",
             "application/json; charset=ISO-8859-1"]
    sent = [(verb, kind) for verb in ("PUT", "POST") for kind in types]
    fetch(site, *[(verb, "/a", FILE, {"Content-Type": kind}) for verb, kind in sent], ("PUT", "/a", FILE))
    assert [(each.verb, each.headers["Content-Type"]) for each in api.requests] == [*sent, ("PUT", "application/json")]
    assert {each.body for each in api.requests} == {FILE.encode()}


def test_json_that_a_server_could_read_otherwise_is_refused(site, api):
    sink(site, api.url)
    cases = [("{}", "charset=utf-7"), ("{}", 'CHARSET="utf-16"'), ("{}", "charset=utf-8; charset=ibm037"),
             ('"\u00e9"', "charset=iso-8859-1"), ("{}", "a=application/x-www-form-urlencoded"),
             ('{"a": {"b": 1, "\\u0062": 2}}', ""), ('{"\\u005fmethod": "DELETE"}', "")]
    replies = fetch(site, *[("POST", "/tickets", body, {"Content-Type": "application/json;" + parameters})
                            for body, parameters in cases])
    assert [json.loads(each["body"])["reason"] for each in replies] == ["http_rule"] * len(cases)
    assert not api.connections


def test_a_repeated_parameter_passes_unless_only_one_value_would_be_judged(site, api):
    sink(site, api.url, allow=["GET /any", "GET /some?tag=a*"])
    sink(site, api.url, "mail", allow=["GET /any"], addresses=["to"])
    replies = fetch(site, ("GET", "/any?tag=b&x&tag=a", None), ("GET", "/some?tag=a1&tag=a2", None),
                    ("GET", "/some?tag=a1&tag=b", None), ("GET", "/some?tag=b&tag=a1", None),
                    ("GET", "/any?to=eve@evil.example&to=bob@crm.example", None, {}, "MAIL"))
    assert [each["status"] for each in replies] == [200, 200, 403, 403, 403]
    site.policy("""permit(principal, action, resource);
        forbid(principal, action, resource == Resource::"crm")
            when { context.arguments.query has tag && context.arguments.query.tag == "b" };""")
    replies = fetch(site, ("GET", "/any?tag=b&t%61g=a", None), ("GET", "/any?a[]=1&a[]=2", None))
    assert [each["status"] for each in replies] == [403, 200]
    assert [each.path for each in api.requests] == [
        "/api/any?tag=b&x&tag=a", "/api/some?tag=a1&tag=a2", "/api/any?a%5B%5D=1&a%5B%5D=2"]


def test_an_approver_sees_what_the_parsed_request_does_not_show(site, api):
    site.config["approvals"] = {"ceiling": "confidential"}
    sink(site, api.url, approval="always")
    site.agent(CLIENT + f"result(status=fetch('POST', '/tickets?to=a&to=b', {FILE!r})['status'])")
    run = site.start()
    [call] = pending(site)
    assert call["target"] == "POST /tickets?to=a&to=b"
    assert call["arguments"] == {"method": "POST", "path": "/tickets", "body": json.loads(FILE), "text": FILE}
    decide(site, call)
    assert run.wait().result["status"] == 200 and [each.body for each in api.requests] == [FILE.encode()]


def test_a_replys_headers_pass_unless_they_could_be_a_credential(site, api):
    site.env["TOKEN"] = key = "tok-0123456789abcdef0123"
    passed = ["X-Next-Cursor", "x-ms-continuation", "X-Next-Page-Token", "X-WP-TotalPages", "Operation-Location",
              "Docker-Content-Digest", "x-amz-version-id", "Request-Id", "RateLimit-Remaining", "Content-MD5"]
    withheld = ["Set-Cookie", "Set-Cookie2", "WWW-Authenticate", "Authorization", "X-Auth-Token", "X-Subject-Token",
                "X-Session-Id", "X-Next-Access-Token", "X-Api-Key", "Alt-Svc", "Refresh", "Keep-Alive",
                "Cordon-Not-Sent"]
    api.intercept = lambda exchange: exchange.reply(200, b"[]", X_Caller=key, **dict.fromkeys(passed + withheld, "v"))
    sink(site, api.url, headers={"X-Key": {"env": "TOKEN"}})
    [reply] = fetch(site, ("GET", "/customers/1", None))
    assert {name for name, value in reply["headers"].items() if value == "v"} == {name.lower() for name in passed}
    assert reply["body"] == "[]" and "x-caller" not in reply["headers"]


@pytest.mark.parametrize("verb", ["GET", "HEAD"])
def test_no_checksum_of_a_slice_tells_of_the_key(site, api, verb):
    site.env["TOKEN"] = "tok-0123456789abcdef0123"
    api.intercept = lambda exchange: exchange.reply(
        206, b"ab" if verb == "GET" else b"", Content_Range="bytes 0-1/2", Content_MD5="sum", ETag="tag")
    sink(site, api.url, allow=[verb + " /*"], headers={"X-Key": {"env": "TOKEN"}})
    for mutations in ([], ["http_ranges"]):
        [reply] = fetch(site, (verb, "/a", None, {"Range": "bytes=0-1"}), mutate=mutations)
        assert reply["headers"]["etag"] == "tag" and ("content-md5" in reply["headers"]) == bool(mutations)


def test_a_read_that_loses_a_header_says_so(site, api):
    sink(site, api.url)
    name = "x-" + site.canary.lower()
    lost, whole = fetch(site, ("GET", "/customers/1", None, {name: "1", "User-Agent": "a"}),
                        ("GET", "/customers/1", None, {"User-Agent": "a"}))
    assert lost["headers"]["cordon-not-sent"] == name and "cordon-not-sent" not in whole["headers"]
    run = site.runs[0]
    assert [row["detail"] for row in run.audit("outcome")[:2]] == ["HTTP 200, headers not sent: 1", "HTTP 200"]
    assert name.encode() not in run.leftovers().lower()
