"""A run can be read at any moment of its start: it never looks damaged, and a reader never makes it fail."""
import contextlib
import fcntl
import json
import os
import shutil
import sqlite3
import time

import pytest

from harness.site import wait_until
from harness.stored import calls, verify, write_run

RUN = "0123456789ab"
READINGS = [("show", RUN), ("show", RUN, "--json"), ("verify", RUN), ("html", RUN), ("search",)]
# What the guard has done to audit.db so far.
STAGES = {"no file": None, "an empty file": "", "no table": "PRAGMA user_version = 1",
          "no write-ahead log": "PRAGMA user_version = 1; CREATE TABLE audit(seq, time_us, kind, call, sink, decision,"
                                "reason, rule, labels, bytes, digest, latency_us, tokens_in, tokens_out, detail, hash);"
                                "PRAGMA journal_mode = WAL"}


def begin_run(site, script=None):
    folder = site.state / RUN
    folder.mkdir(parents=True)
    (folder / "report.json").write_text(json.dumps({"format": 1, "run": RUN, "ending": "running"}))
    if script is not None:
        with contextlib.closing(sqlite3.connect(folder / "audit.db")) as database:
            database.executescript(script)
    return folder


@contextlib.contextmanager
def locked_as_live(folder):
    handle = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


def complaints(site):
    done = {command: site.cordon("audit", *command) for command in READINGS}
    return {command: each.stderr for command, each in done.items() if each.returncode != 0 or each.stderr}


@pytest.mark.parametrize("stage", STAGES)
def test_a_run_before_its_first_row_has_no_rows_whether_it_lives_or_died_there(site, stage):
    folder = begin_run(site, STAGES[stage])
    with locked_as_live(folder):
        assert complaints(site) == {} and verify(site, RUN) == ("running", 0)
        assert site.cordon("audit", "show", RUN, "--json").stdout == ""
    assert complaints(site) == {} and verify(site, RUN, "--strict") == ("interrupted", 1)


def test_an_empty_report_is_a_start_only_while_the_run_lives(site):
    folder = begin_run(site)
    (folder / "report.json").write_text("")
    with locked_as_live(folder):
        assert complaints(site) == {}
    assert {command[0] for command in complaints(site)} == {"show", "search"}


@pytest.mark.parametrize("claim", [{"built": True}, {"audit_rows": 2, "audit_head": "1" * 64}], ids=json.dumps)
def test_a_run_whose_report_shows_that_it_had_rows_must_still_have_them(site, claim):
    folder = begin_run(site)
    (folder / "report.json").write_text(json.dumps({"format": 1, "run": RUN, "ending": "running", **claim}))
    assert list(complaints(site)) == READINGS and verify(site, RUN) == ("tampered", 1)


@pytest.mark.parametrize("report, stage", [("", "an empty file"), ("", "no write-ahead log"), ("{}", "no file"),
                                           ("{}", "no write-ahead log")])
def test_what_no_start_leaves_behind_is_not_taken_for_one(site, report, stage):
    folder = begin_run(site, STAGES[stage])
    (folder / "report.json").write_text(report)
    assert list(complaints(site)) == READINGS and verify(site, RUN)[1] == 1


@pytest.mark.parametrize("command", READINGS, ids=" ".join)
def test_a_run_that_goes_on_while_its_reader_is_held_up_is_not_called_damaged(site, command):
    folder, trace = begin_run(site), site.write("trace", "")
    later = write_run(site.folder / "later" / RUN, calls(1))
    site.prefix = ["strace", "-f", "-o", trace, "-P", folder / "receipt.json", "--trace=openat",
                   "--inject=openat:delay_enter=500ms"]
    with locked_as_live(folder), site.spawn("audit", *command) as child:
        wait_until(lambda: "receipt.json" in trace.read_text())
        for name in ("audit.db", "report.json"):
            shutil.copyfile(later / name, folder / name)
        stderr = child.communicate()[1]
    assert (child.returncode, stderr) == (0, "")


def test_a_reader_that_has_the_new_database_open_does_not_fail_the_start(site):
    site.agent("result()")
    site.prefix = ["strace", "-f", "-o", "/dev/null", "-P", "audit.db", "--trace=openat",
                   "--inject=openat:delay_exit=300ms"]
    run = site.start()
    wait_until((run.folder / "audit.db").exists)
    with contextlib.closing(sqlite3.connect(f"file:{run.folder}/audit.db?mode=ro", uri=True)) as reader:
        reader.executescript("BEGIN; SELECT * FROM sqlite_master")
        time.sleep(0.8)
    site.prefix = []
    assert run.wait().code == 0, run.stderr
