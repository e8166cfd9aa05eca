"""The examples about evidence: audit.md and scope.md. Those that need no Cordon are in audit/test_receipts.py."""
import contextlib
import json

import pytest

from harness.manual import audit, example, shell
from harness.oauth import own_network
from harness.remote import Listener
from harness.site import ROOT
from harness.spans import decode, spans_of

RUN_DEMO = "cordon run demo/cordon.toml --input demo/input.json"


@pytest.fixture
def demo(site):
    shell(site, "cordon init demo")
    return site


def add_to_demo(site, tables):
    with open(site.folder / "demo/cordon.toml", "a") as config:
        config.write(tables.text)


def last_report(site):
    return json.loads((max(site.named_runs(), key=lambda run: run.stat().st_mtime) / "report.json").read_text())


@example("audit.md", show="cordon audit show last\n", rows="SEQ", html="audit html", verify="--strict",
         report='"audit_rows"')
def test_a_run_is_shown_and_verified(demo, show, rows, html, verify, report):
    shell(demo, RUN_DEMO)
    rows.is_in(show.run(demo).stdout)
    verify.replay(demo)
    assert json.loads(report.text).items() <= last_report(demo).items()
    html.run(demo)
    page = (demo.folder / "run.html").read_text()
    assert "sink_ceiling" in page and "<script" not in page and "C-1042" not in page


@example("audit.md", denied="--reason sink_ceiling", tagged="--tag ticket", prune="cordon prune")
def test_runs_are_found_by_reason_and_by_tag(demo, denied, tagged, prune):
    shell(demo, RUN_DEMO)
    [untagged] = demo.named_runs()
    found = tagged.run(demo).stdout.splitlines()[2:]  # After the result and the heading.
    assert found and all("lookup" in line and untagged.name not in line for line in found)
    assert [line.split()[4:7] for line in denied.run(demo).stdout.splitlines()[1:]] == [["denial", "2", "publish"]] * 2
    assert "nothing to remove" in prune.run(demo).stdout
    assert untagged.name in prune.where({"90d": "1ms"}).run(demo).stdout and len(demo.named_runs()) == 2


@example("audit.md", keygen="keygen audit.key", config="sign_key", verify="verify last --key")
def test_only_a_signed_run_verifies_with_the_key(demo, keygen, config, verify):
    keygen.run(demo, cwd=demo.folder / "demo")
    shell(demo, RUN_DEMO)
    assert "unsigned" in verify.run(demo, cwd=demo.folder / "demo", code=1).stdout
    add_to_demo(demo, config)
    shell(demo, RUN_DEMO)
    assert "intact" in verify.run(demo, cwd=demo.folder / "demo").stdout


@example("audit.md", keygen="keygen auditor", config="[transcript]", show="--key auditor")
def test_only_the_auditor_reads_the_transcript(demo, keygen, config, show):
    keygen.run(demo)
    (demo.folder / "auditor.pub").rename(demo.folder / "demo/auditor.pub")
    add_to_demo(demo, config)
    shell(demo, RUN_DEMO)
    shown = show.run(demo).stdout
    assert "on the gold plan" in shown and "Thinking of leaving" in shown  # A response, and the denied request.
    assert not any(b"gold plan" in file.read_bytes() for file in demo.state.rglob("*") if file.is_file())


@example("audit.md", config="[telemetry]", export="audit export")
def test_the_collector_gets_the_rows_that_it_missed(demo, config, export):
    add_to_demo(demo, config)
    with own_network():
        shell(demo, RUN_DEMO)
        assert last_report(demo)["unsent_rows"] == len(audit(demo))
        with contextlib.closing(Listener(port=4318)) as collector:
            export.run(demo)
    assert {each.path for each in collector.requests} == {"/v1/traces"}
    assert [span["name"] for span in spans_of(decode(collector.requests))] == [
        "cordon." + row["kind"] for row in audit(demo)]


@example("scope.md", commands="cordon selftest", verdicts="NON_BYPASSABILITY", script="jq -r")
def test_passed_probes_do_not_establish_mediation(demo, commands, verdicts, script):
    printed = commands.where({"/usr/share/cordon": ROOT / "config"}).run(demo).stdout
    verdicts.is_in(printed)
    assert "analogue only: tcp4 pass" in printed
    script.replay(demo)


@example("scope.md", paths="[paths.order_tool]", evidence="effect-evidence")
def test_the_smallest_assessment(site, paths, evidence):
    site.write("effect.toml", paths.text)
    site.write("evidence.json", evidence.text)
    found = json.loads(shell(site, "cordon scope effect.toml --evidence evidence.json --json").stdout)
    assert found["path_set_completeness"]["verdict"] == "ASSERTED"
    assert {name: claim["verdict"] for name, claim in found["claims"].items()} == {
        "complete_mediation": "ASSERTED",
        **dict.fromkeys(("authorization", "correlation", "observation"), "NOT ESTABLISHED")}
