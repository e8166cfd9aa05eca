"""Rows that the collector missed are named, and `audit export` sends each of them once."""
import json
import os
import signal
import socket
import sqlite3
import threading

import pytest

from harness.organisation import ALICE, BASELINE
from harness.site import Run, wait_until
from harness.spans import attributes, decode, spans_of


class Collector:
    """It answers with `status`, and keeps what it accepted."""

    def __init__(self, listener):
        self.url, self.status, self.accepted, self.listener = listener.url, 200, [], listener
        listener.intercept = self.answer

    def answer(self, exchange):
        status = self.status
        if status == 200:
            self.accepted.append(exchange.record)
        return exchange.reply(status)

    def hashes(self):
        return sorted(attributes(span)["cordon.hash"] for span in spans_of(decode(self.accepted)))


@pytest.fixture
def collector(listener):
    return Collector(listener)


def export(site, *options, code=0):
    done = site.cordon("audit", "export", "--json", *options)
    assert done.returncode == code, done.stderr
    return json.loads(done.stdout)["rows"] if code == 0 else done.stderr


def hashes_of(*runs):
    return sorted(row["hash"] for run in runs for row in run.audit())


@pytest.mark.parametrize("source", [{"env": "KEY"}, {"command": ["/bin/echo", "collector-secret"]}], ids=str)
def test_a_run_says_what_was_missed_and_export_sends_it_once(any_site, collector, source):
    site = any_site
    site.env["KEY"] = "collector-secret"
    site.config["telemetry"] = {"otlp": collector.url, "headers": {"X-Key": source}}
    collector.status = 503
    run = site.run()
    rows = len(run.audit())
    assert (run.code, run.report["unsent_rows"]) == (0, rows)
    assert f"the collector missed {rows} of {rows} rows, which `cordon audit export` sends" in run.stderr
    assert "HTTP status 503" in export(site, code=1)
    collector.status = 200
    assert [export(site, "--since", "2999-01-01"), export(site, "--since", "1h"), export(site)] == [0, rows, 0]
    assert collector.hashes() == hashes_of(run) and run.verify("--strict") == "intact"
    assert {each.headers["X-Key"] for each in collector.accepted} == {"collector-secret"}
    assert site.canary.encode() not in b"".join(each.body for each in collector.accepted)


def test_an_outage_in_mid_run_leaves_one_trace_with_every_row(site, collector):
    site.config["telemetry"] = {"otlp": collector.url}
    site.tool("wait")
    site.agent("for file in 'abc': call('wait', {'file': file})\nresult()")
    site.runs.append(Run(site, ["run", site.save(), "--input", site.write("input", "{}"), "--tag", "customer=c-17"]))
    run, tried = site.runs[0], collector.listener.requests
    for number, (file, status) in enumerate((("a", 500), ("b", 200), ("c", 200))):
        wait_until(lambda: len(site.received()) > number)
        last = run.audit("intent")[-1]["hash"].encode()
        wait_until(lambda: any(last in each.body for each in tried))
        wait_until(lambda: number == 1 or any(last in each.body for each in collector.accepted))
        assert export(site) == 0, "a live run is left to its guard"
        collector.status = status
        site.write(f"data/{file}", "")
    assert 0 < run.wait().report["unsent_rows"] < len(run.audit()) / 2
    live = len(collector.accepted)
    assert export(site) == run.report["unsent_rows"] and collector.hashes() == hashes_of(run)
    batches = decode(collector.accepted)
    assert len(batches) > live and len({span["traceId"] for span in spans_of(batches)}) == 1
    for batch in batches:
        resource = attributes(batch["resource"])
        assert (resource["host.name"], resource["cordon.account"], resource["cordon.tag.customer"]) == (
            socket.gethostname(), "root", "c-17")


def test_a_long_run_and_two_exports_at_once_send_no_row_twice(site, collector):
    site.config["telemetry"] = {"otlp": collector.url}
    site.config["limits"]["calls"] = 3000
    site.tool("publish", "echo", ceiling="public")
    site.agent("[call('publish') for _ in range(2500)]; result()")
    collector.status = 500
    run = site.run()
    collector.status = 200
    both = [threading.Thread(target=site.cordon, args=("audit", "export")) for _ in range(2)]
    [each.start() for each in both], [each.join() for each in both]
    assert len(collector.accepted) > 1 and collector.hashes() == hashes_of(run)


def test_a_tampered_run_is_named_and_not_sent_and_the_others_are(site, collector):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        site.config["telemetry"] = {"otlp": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        site.run()
        [forged] = site.named_runs()
        site.run()
        assert export(site, code=1).count("did not accept") == 2
    [honest] = site.named_runs() - {forged}
    with sqlite3.connect(forged / "audit.db") as database:
        database.execute("UPDATE audit SET sink = 'other' WHERE sink = 'result'")
    other = site.write("other.toml", f'[telemetry]\notlp = "{collector.url}"\n')
    assert f"run {forged.name}: tampered" in export(site, "--config", other, code=1)
    assert {attributes(batch["resource"])["cordon.run"] for batch in decode(collector.accepted)} == {honest.name}


@pytest.mark.parametrize("way_out", ["export", "export of a killed run", "give up"])
def test_prune_keeps_a_run_until_its_rows_are_sent(site, collector, way_out):
    site.config["telemetry"] = {"otlp": collector.url}
    collector.status = 500
    if "killed" in way_out:
        site.tool("wait")
        site.agent("call('wait', {'file': 'never'})")
        run = site.start()
        wait_until(site.received)
        os.kill(run.inspector.pid, signal.SIGKILL)
        wait_until(lambda: "interrupted" in site.cordon("audit", "verify", "last").stdout)
    else:
        site.run()
    [folder] = site.run_folders()
    prune = ["prune", "--older-than", "2999-01-01"]
    wait_until(lambda: "run `cordon audit export`" in site.cordon(*prune).stdout)
    collector.status = 200
    (folder / "exported").unlink() if way_out == "give up" else export(site)
    assert site.cordon(*prune).returncode == 0 and not folder.exists()


def test_a_record_that_was_cut_loses_no_row(site, collector):
    site.config["telemetry"] = {"otlp": collector.url}
    collector.status = 500
    run = site.run()
    (run.folder / "exported").write_text("cordon exported 1\n0 3\n4 9")
    collector.status = 200
    assert [export(site), export(site)] == [len(run.audit()) - 4, 0]


def test_root_does_not_follow_another_accounts_report_to_a_configuration(make_site, collector):
    alice, root = make_site(ALICE), make_site()
    alice.config["telemetry"] = {"otlp": collector.url}
    collector.status = 500
    alice.run()
    collector.status = 200
    assert "--config" in export(root, "--state-dir", alice.state, code=1) and not collector.accepted


def test_the_baseline_says_where_rows_go(etc, make_site, collector):
    site = make_site(ALICE)
    etc.baseline(f'[telemetry]\notlp = "{collector.url}"')
    site.config["telemetry"] = {"otlp": collector.url + "/mine"}
    collector.status = 500
    run = site.run()
    assert f"{BASELINE}:3: rows go to the baseline's collector" in run.stderr
    collector.status = 200
    export(site, "--config", site.save())
    assert collector.hashes() == hashes_of(run)
    assert {each.path for each in collector.listener.requests} == {"/v1/traces"}
    resource = attributes(decode(collector.accepted)[0]["resource"])
    assert (resource["cordon.account"], resource["cordon.baseline_sha256"]) == ("alice", run.report["baseline_sha256"])
