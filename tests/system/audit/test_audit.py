"""The audit: its chain, what tampering it shows, and that neither it nor any log holds payload."""
import contextlib
import hashlib
import json
import random
import shutil
import signal
import sqlite3
import subprocess

import pytest

from harness.site import FIXTURES, Process, wait_until


def edit(run, script):
    with contextlib.closing(sqlite3.connect(run.folder / "audit.db")) as database:
        database.executescript(script)


def chained(rows):
    """The documented rule, written a second time."""
    head = "0" * 64
    for row in rows:
        line = json.dumps({key: value for key, value in row.items() if key != "hash"}, separators=(",", ":"))
        head = hashlib.sha256((head + line).encode()).hexdigest()
        yield head


@pytest.fixture
def run(site):
    site.tool("echo")
    site.tool("post", "echo", ceiling="public")
    site.replies(("echo", {"a": 1}), ("post", {"a": 1}), ("echo", {"a": 2}))
    return site.runs[-1]


def test_the_chain_follows_the_documented_rule_and_show_is_readable(site, run):
    rows = run.audit()
    assert [row["hash"] for row in rows] == list(chained(rows))
    table = site.cordon("audit", "show", run.folder.name).stdout.splitlines()
    assert len(table) == len(rows) + 1
    assert any(line.split()[3:8] == ["denial", "2", "post", "deny", "sink_ceiling"] for line in table)


def test_digests_match_within_a_run_and_nowhere_else(site, run):
    first, denied, other = [row["digest"] for row in run.audit() if row["kind"] in ("intent", "denial")][:3]
    site.replies(("echo", {"a": 1}))
    assert first == denied != other and first != site.runs[-1].audit("intent")[0]["digest"]


@pytest.mark.parametrize("script", [
    "UPDATE audit SET decision = 'allow' WHERE kind = 'denial'",
    "UPDATE audit SET sink = CAST(sink AS BLOB) WHERE kind = 'denial'",
    "UPDATE audit SET detail = '' WHERE kind = 'denial'",
    "DELETE FROM audit WHERE kind = 'denial'",
    "DELETE FROM audit WHERE seq = 0",
    "DELETE FROM audit WHERE kind = 'end'",
    "DELETE FROM audit WHERE seq > 6",
    "DELETE FROM audit",
    "DROP TABLE audit",
    "UPDATE audit SET seq = -1 WHERE seq = 5; UPDATE audit SET seq = 5 WHERE seq = 6; "
    "UPDATE audit SET seq = 6 WHERE seq = -1",
    "INSERT INTO audit(seq, kind, hash) SELECT max(seq) + 1, 'intent', hash FROM audit",
])
def test_verify_finds_tampering(site, run, script):
    edit(run, script)
    done = site.cordon("audit", "verify", run.folder)
    assert done.returncode == 1 and done.stdout.startswith("tampered: ")


def test_a_cut_or_missing_file_or_report_is_not_taken_for_a_crash(run):
    database, report = run.folder / "audit.db", run.folder / "report.json"
    whole, head = database.read_bytes(), run.report["audit_head"]
    for content in (whole[:len(whole) // 2], b"", b"not a database"):
        database.write_bytes(content)
        assert run.verify() == "tampered"
    database.write_bytes(whole)
    report.unlink()
    assert (run.verify(), run.verify("--head", head)) == ("tampered", "intact")


def test_whoever_rewrites_the_whole_folder_is_caught_only_by_a_head_kept_elsewhere(run):
    head, report, rows = run.report["audit_head"], run.report, run.audit()
    rows[2]["time_us"] += 1
    hashes = list(chained(rows))
    edit(run, "UPDATE audit SET time_us = time_us + 1 WHERE seq = 2;" +
         "".join(f"UPDATE audit SET hash = '{digest}' WHERE seq = {seq};" for seq, digest in enumerate(hashes)))
    assert run.verify() == "tampered"
    (run.folder / "report.json").write_text(json.dumps({**report, "audit_head": hashes[-1]}))
    assert (run.verify(), run.verify("--head", head)) == ("intact", "tampered")


def test_a_newer_format_is_named(site, run):
    edit(run, "PRAGMA user_version = 2")
    done = site.cordon("audit", "verify", run.folder)
    assert done.returncode == 2 and "upgrade" in done.stderr


def test_a_run_stored_in_format_1_opens_whole(site):
    shutil.copytree(FIXTURES / "format-1", site.state / "0123456789ab")
    assert site.cordon("audit", "verify", "0123").stdout.startswith("intact")
    rows = map(json.loads, site.cordon("audit", "show", "0123", "--json").stdout.splitlines())
    assert [row["kind"] for row in rows] == [
        "start", "definition", "definition", "server", "admit", "intent", "outcome", "denial",
        "intent", "outcome", "end"]
    [listed] = json.loads(site.cordon("ps", "--json").stdout)
    assert (listed["format"], listed["ending"], listed["allowed"], listed["denied"]) == (1, "completed", 2, 1)


def test_a_killed_gatewayd_has_lost_no_row_of_a_call_that_arrived(site):
    site.tool("echo")
    site.config["limits"]["calls"] = 1000000
    site.agent("while True: call('echo')")
    moments = random.Random(4)
    for _ in range(8):
        before = len(site.received())
        run = site.start()
        wait_until(lambda: len(site.received()) > before)
        gatewayd = run.four()["gatewayd"]
        gatewayd.gone(moments.uniform(0, 0.05))
        gatewayd.send(signal.SIGKILL)
        assert (run.wait().ending, run.verify()) == ("gateway_lost", "interrupted")
        assert len(run.audit("intent")) - (len(site.received()) - before) in (0, 1)
    assert site.cordon("reap").returncode == 0 and run.verify() == "interrupted"
    edit(run, "DELETE FROM audit WHERE seq > (SELECT max(seq) - 2 FROM audit)")
    assert run.verify() == "tampered"


def test_a_full_disk_denies_calls_and_leaks_nothing(site):
    site.state.mkdir()
    with subprocess.Popen(["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=256k none "$0" && echo && read _',
                           site.state], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        site.prefix = ["nsenter", "--mount", "--target", str(holder.pid)]
        site.state = type(site.state)(f"/proc/{Process(holder.pid).pid}/root{site.state}")
        site.tool("echo")
        site.agent("for _ in range(300): call('echo', json.loads(first_line))")
        run = site.run()
        assert (run.code, run.ending) == (5, "audit_failed") and "disk is full" in run.stderr
        assert 0 < len(site.received()) == len(run.audit("intent")) < 300
        assert site.canary in json.dumps(site.received()) and site.canary.encode() not in run.leftovers()


@pytest.mark.parametrize("name", ["audit.db", "audit.db-wal"])
def test_no_call_is_made_once_a_file_of_the_audit_is_replaced(site, name):
    site.tool("wait")
    site.tool("echo")
    site.agent("call('wait', {'file': 'go'}); call('echo'); result()")
    run = site.start()
    wait_until(site.received)
    site.write("other", "").rename(run.folder / name)
    site.write("data/go", "")
    stdout, stderr = run.child.communicate()
    assert (run.child.returncode, stdout, len(site.received())) == (5, "", 1) and "audit_failed" in stderr


@pytest.mark.parametrize("fsync", [False, True])
def test_fsync_on_each_commit_is_an_option(site, fsync):
    site.config["audit"] = {"fsync": fsync}
    site.tool("wait")
    site.agent("call('wait', {'file': 'go'}); [result() for _ in range(5)]")
    run = site.start()
    wait_until(site.received)
    with subprocess.Popen(["strace", "-e", "trace=fsync,fdatasync", "-p", str(run.four()["gatewayd"].pid)],
                          stderr=subprocess.PIPE, text=True) as tracer:
        assert "attached" in tracer.stderr.readline()
        site.write("data/go", "")
        syncs = tracer.stderr.read().count("sync(")
    assert run.wait().code == 0 and (syncs >= 12 if fsync else syncs == 0)


def test_a_row_after_a_kept_head_is_never_intact_and_an_empty_head_is_an_error(site, run):
    *rows, ending = run.audit()
    (run.folder / "report.json").write_text(json.dumps({**run.report, "audit_closed": False}))
    assert ending["kind"] == "end" and run.verify("--head", rows[-1]["hash"]) == "interrupted"
    assert site.cordon("audit", "verify", run.folder, "--head", "").returncode == 2


def test_a_missing_audit_is_an_interruption_only_if_the_run_was_never_built(run):
    dead = {key: value for key, value in run.report.items() if not key.startswith("audit_")} | {"ending": "running"}
    (run.folder / "audit.db").unlink()
    for report, status in [(json.dumps(dead), "tampered"), (json.dumps(dead | {"built": None}), "interrupted"),
                           ("", "interrupted")]:
        (run.folder / "report.json").write_text(report)
        assert run.verify() == status
