"""Spans as a collector gets them, and collectors that fail."""
import base64
import json
import socket

import pytest

from harness.remote import Authority, Listener, helpers
from harness.site import wait_until
from harness.spans import attributes, decode, spans_of

ECHOED = {"allowed": True, "response": "{}"}


@pytest.fixture
def collector(site):
    listener = Listener()
    site.config["telemetry"] = {"otlp": listener.url}
    site.tool("echo")
    yield listener
    listener.close()


def test_spans_mirror_the_rows(site, collector):
    authority = Authority(site.folder, "ca")
    collector.tls = authority.context()
    site.env["COLLECTOR_KEY"] = "collector-secret"
    site.config["telemetry"] = {"otlp": f"https://localhost:{collector.port}/", "ca_file": authority.file,
                                "headers": {"X-Key": {"env": "COLLECTOR_KEY"}}}
    site.tool("fail")
    site.tool("publish", "echo", ceiling="public")
    site.replies(*[(name, {"secret": site.canary}) for name in ("echo", "fail", "publish")])
    run = site.runs[0]
    rows = run.audit()
    wait_until(lambda: any(rows[-1]["hash"].encode() in each.body for each in collector.requests))

    assert {(r.verb, r.path, r.headers["Content-Type"], r.headers["X-Key"]) for r in collector.requests} == {
        ("POST", "/v1/traces", "application/x-protobuf", "collector-secret")}
    batches = decode(collector.requests)
    for batch in batches:
        resource = attributes(batch["resource"])
        assert (resource["service.name"], resource["cordon.run"]) == ("cordon", run.folder.name)
        assert batch["scopeSpans"][0]["scope"]["name"] == "cordon.audit"
    spans = spans_of(batches)
    assert [attributes(span) for span in spans] == [{f"cordon.{k}": v for k, v in row.items()} for row in rows]
    for span, row in zip(spans, rows):
        assert (span["name"], span["kind"]) == ("cordon." + row["kind"], "SPAN_KIND_INTERNAL")
        assert int(span["endTimeUnixNano"]) == row["time_us"] * 1000
        assert int(span["startTimeUnixNano"]) == (row["time_us"] - row.get("latency_us", 0)) * 1000
    assert [(attributes(span)["cordon.sink"], span["status"]) for span in spans if "status" in span] == [
        ("fail", {"code": "STATUS_CODE_ERROR"}), ("publish", {"code": "STATUS_CODE_ERROR"})]
    assert [len(base64.b64decode(each)) for each in {span["traceId"] for span in spans}] == [16]
    assert [len(base64.b64decode(each)) for each in {span["spanId"] for span in spans}] == [8] * len(rows)
    assert len(site.received()) == 2 and not any(site.canary.encode() in each.body for each in collector.requests)


def test_it_is_off_unless_configured(site, collector):
    del site.config["telemetry"]
    site.env.update(OTEL_EXPORTER_OTLP_ENDPOINT=collector.url, OTEL_TRACES_EXPORTER="otlp")
    site.tool("wait")
    site.agent("call('wait', {'file': 'seen'}); result()")
    run = site.start()
    wait_until(site.received)
    assert not helpers(run, "courier")
    site.write("data/seen", "")
    assert run.wait().code == 0 and not collector.connections


def test_a_dead_collector_changes_nothing(site):
    site.tool("echo")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        site.config["telemetry"] = {"otlp": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        assert site.replies(("echo", {}), ("echo", {})) == [ECHOED] * 2
    assert len(site.runs[0].stderr.splitlines()) == 1


def test_a_stalled_collector_holds_up_no_call_and_its_queue_is_bounded(site, collector):
    count = 5000
    site.config["limits"]["calls"] = 2 * count
    site.tool("publish", "echo", ceiling="public")
    site.tool("wait")
    site.agent(f"""
        reasons = [call("publish")["reason"] for _ in range({count})]
        result(reasons=list(set(reasons)), last=call("wait", {{"file": "drained"}})["allowed"])""")
    # No export is answered until the agent has made every one of those calls.
    collector.intercept = lambda exchange: not wait_until(site.received, 60)
    run = site.start()
    wait_until(site.received, 60)
    site.write("data/drained", "")
    assert run.wait().result == {"reasons": ["sink_ceiling"], "last": True}
    assert len(run.audit("denial")) == count
    assert max(len(each.body) for each in collector.requests) < (1 << 20) + 4096


def test_a_collector_s_error_goes_nowhere(site, collector):
    collector.intercept = lambda exchange: exchange.reply(500, site.canary.encode() * 10_000, X_Error=site.canary)
    site.tool("wait")
    site.agent("""result(replies=[call("echo", json.loads(first_line))["allowed"],
                                  call("wait", {"file": "refused"})["allowed"]])""")
    run = site.start()
    wait_until(lambda: len(site.received()) == 2 and collector.requests)
    site.write("data/refused", "")
    assert run.wait().result == {"replies": [True, True]} and site.canary in json.dumps(site.received())
    wait_until(lambda: len(collector.requests) > 1)
    assert site.canary.encode() not in run.leftovers() + b"".join(each.body for each in collector.requests)
    assert len(run.stderr.splitlines()) == 1
