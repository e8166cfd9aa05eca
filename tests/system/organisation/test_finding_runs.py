"""Tags, and the index that makes a search quick without being believed."""
import contextlib
import json
import os
import random
import shutil
import sqlite3
import time

import pytest

from harness.organisation import ALICE
from harness.site import Run
from harness.stored import calls, write_run


def tagged(site, *tags):
    flags = [word for tag in tags for word in ("--tag", tag)]
    return Run(site, ["run", site.save(), "--input", site.write("input", "{}"), *flags]).wait()


def found(site, *options):
    done = site.cordon("audit", "search", "--json", *options)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_runs_are_found_by_all_of_their_tags(any_site):
    site = any_site
    odd = 'note=Müller & "Söhne" = <b>'
    first, second = tagged(site, "customer=c-17", odd), tagged(site, "customer=c-170")
    assert first.code == second.code == 0
    for tags, expected in ((["customer=c-17"], 1), ([odd], 1), (["customer=c-17", odd], 1), (["customer=c-170"], 1),
                           (["customer=c-170", odd], 0), (["Customer=c-17"], 0), ([], 2)):
        runs = {row["run"] for row in found(site, *(f"--tag={tag}" for tag in tags))}
        assert len(runs) == expected
        for run in runs:
            stored = json.loads((site.state / run / "report.json").read_text())["tags"]
            assert all(stored[tag.split("=")[0]] == tag.split("=", 1)[1] for tag in tags)


@pytest.mark.parametrize("tags", [["customer"], ["=x"], ["a="], ["a b=x"], ["a=x\ny"], ["a=\x1b[2J"], ["a=\udcff"],
                                  ["a=" + "x" * 257], ["a=1", "a=2"], [f"a{n}=1" for n in range(33)]])
def test_a_bad_tag_starts_no_run(site, tags):
    run = tagged(site, *tags)
    assert run.code == 2 and "tag" in run.stderr and not site.named_runs()


@pytest.mark.parametrize("edit", [{"tags": {"customer": "c-99"}}, {"tags": None}, {"account": "alice"},
                                  {"host": "other"}, {"baseline_sha256": "0" * 64}])
def test_a_report_cannot_change_whose_run_it_was(site, edit):
    run = tagged(site, "customer=c-17")
    (run.folder / "report.json").write_text(json.dumps({**run.report, **edit}))
    assert run.verify() == "tampered"


def readers_started(site, *options):
    site.prefix = ["strace", "-f", "-o", site.folder / "trace", "-e", "trace=seccomp"]
    found(site, *options)
    site.prefix = []
    return (site.folder / "trace").read_text().count("SECCOMP_SET_MODE_FILTER, 0, {")


def test_the_index_spares_the_readers_and_is_never_believed(site):
    """One test, since files must be 2 s old before they are indexed."""
    folders = [write_run(site.state / f"{n:012x}", calls(300 if n == 2 else 4, lambda call: call == 3),
                         f"2020-03-0{n + 1}T00:00:00.000Z") for n in range(6)]
    index = site.state / ".index"
    queries = [(), ("--reason", "sink_ceiling"), ("--sink", "lookup", "--since", "2020-01-01")]

    def answers(*more):
        return [site.cordon("audit", "search", *query, *form, *more).stdout
                for query in queries for form in ((), ("--json",))]

    truth = answers("--no-index")
    assert len(truth[3].splitlines()) == 6 and not index.exists()
    time.sleep(3.1)
    assert (readers_started(site), readers_started(site), readers_started(site, "--no-index")) == (6, 0, 6)
    assert answers() == truth and index.stat().st_mode & 0o777 == 0o600

    whole, chance = index.read_bytes(), random.Random(27)
    cuts = [chance.randrange(len(whole)) for _ in range(4)]
    for damaged in (whole.replace(b"sink_ceiling", b"sink_ceilinG"), chance.randbytes(4096), whole[40:],
                    whole.replace(b"000000000001\0", b"000000000003\0"), *(whole[:cut] for cut in cuts),
                    *(whole[:cut] + b"\xff" * 50 + whole[cut + 50:] for cut in cuts)):
        index.write_bytes(damaged)
        assert site.cordon("audit", "search").stdout == truth[0]
        assert index.stat().st_size == len(whole)

    # Another account's index, and one that others can write, are neither read nor written.
    for spoil, mend in ((lambda: os.chown(index, ALICE, 0), lambda: os.chown(index, 0, 0)),
                        (lambda: index.chmod(0o666), lambda: index.chmod(0o600))):
        spoil()
        assert readers_started(site) == 6
        mend()

    # The same size and the same time, as whoever hides a row would arrange.
    database = folders[1] / "audit.db"
    before = database.stat()
    with contextlib.closing(sqlite3.connect(database)) as rows, rows:
        rows.execute("UPDATE audit SET reason = 'sink_ceilinG' WHERE kind = 'denial'")
    os.utime(database, ns=(before.st_atime_ns, before.st_mtime_ns))
    (folders[4] / "report.json").unlink()
    for _ in range(2):
        done = site.cordon("audit", "search", "--reason", "sink_ceiling")
        assert done.returncode == 1 and all(f"{folders[n].name}: tampered" in done.stderr for n in (1, 4))

    for folder in (folders[0], folders[1], folders[4]):
        shutil.rmtree(folder)
    assert answers() == answers("--no-index") and readers_started(site) == 0
    assert folders[0].name.encode() not in index.read_bytes()
    assert site.cordon("prune", "--older-than", "1d").returncode == 0 and not index.exists()
