"""Many runs: `last`, `audit search` and `prune`."""
import json
import os

import pytest

from harness.lingering import Lingering
from harness.stored import calls, write_run
from harness.workspace import Project


def search(site, *options):
    done = site.cordon("audit", "search", "--json", *options)
    assert done.returncode == 0, done.stderr
    return [(row["run"], row["kind"], row.get("call")) for row in map(json.loads, done.stdout.splitlines())]


def prune(site, *options):
    done = site.cordon("prune", "--json", *options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_last_is_the_run_that_started_most_recently(site):
    empty = site.cordon("audit", "show", "last")
    assert empty.returncode == 2 and "no run" in empty.stderr
    for name, day in (("b" * 12, 3), ("c" * 12, 1), ("a" * 12, 2)):
        write_run(site.state / name, [], started=f"2020-03-0{day}T00:00:00.000Z")
    assert json.loads(site.cordon("audit", "verify", "last", "--json").stdout)["run"] == "b" * 12


def test_search_finds_rows_across_runs_in_their_order(site):
    site.tool("echo")
    site.tool("publish", "echo", ceiling="public")
    site.tool("unused", "echo")
    site.replies(("echo", {}), ("publish", {}))
    new = site.runs[-1].folder.name
    old = [write_run(site.state / f"{99 - n:012}", calls(3, lambda call: call == 3),
                     started=f"2020-03-01T00:00:{n:02}.000Z").name for n in range(20)]
    denials = [(name, "denial", 3) for name in old] + [(new, "denial", 2)]
    assert search(site, "--reason", "sink_ceiling") == search(site, "--sink", "publish") == denials
    assert search(site, "--sink", "echo") == [(new, "intent", 1), (new, "outcome", 1)]
    assert search(site, "--sink", "unused") == search(site, "--sink", "echo' OR '1'='1") == []
    assert search(site, "--sink", "echo", "--reason", "sink_ceiling") == []
    for since, count in (("1h", 1), ("2020-03-02", 1), ("2020-03-01", 21), ("2020-03-01T00:00:00.006Z", 1), ("0s", 0)):
        assert len(search(site, "--sink", "publish", "--since", since)) == count, since
    heading, line = site.cordon("audit", "search", "--sink", "publish", "--since", "1d").stdout.splitlines()
    assert heading.startswith("RUN") and line.startswith(new) and "sink_ceiling" in line


def test_search_names_a_run_that_it_cannot_read_and_goes_on(site):
    bad, good = (write_run(site.state / (letter * 12), calls(1)) for letter in "ab")
    (bad / "audit.db").write_bytes(b"not a database")
    done = site.cordon("audit", "search", "--sink", "lookup")
    assert done.returncode == 1 and bad.name in done.stderr and done.stdout.count(good.name) == 2


@pytest.mark.parametrize("time", ["30", "soon", "-1d", "1e9d", "nand", "01-03-26", "2026-02-30", "2026-03-01T12:00+02"])
def test_a_time_that_is_not_clear_removes_nothing(site, time):
    folder = write_run(site.state / ("a" * 12), [])
    done = site.cordon("prune", f"--older-than={time}")
    assert done.returncode == 2 and "30d" in done.stderr and folder.exists()


def test_prune_says_what_it_removes_and_spares_new_and_live_runs_and_other_files(site):
    new = site.run().folder
    live = Lingering(site).folder
    old = write_run(site.state / ("a" * 12), [])
    outside = site.write("outside/file", "mine")
    (old / "released").symlink_to(outside.parent)
    notes = site.write("state/notes/file", "mine")

    dry = site.cordon("prune", "--older-than", "30d", "--dry-run")
    assert dry.stdout == f"would remove run {old.name}, started 2020-03-01T00:00:00Z\n" and old.exists()
    assert prune(site, "--older-than", "2020-03-01")["removed"] == []
    assert site.cordon("prune", "--older-than", "30d").stdout.startswith(f"removing run {old.name}")
    pruned = prune(site, "--older-than", "0s")
    assert (pruned["removed"], pruned["kept"]) == ([new.name], [{"run": live.name, "why": "it is live"}])
    assert sorted(os.listdir(site.state)) == [live.name, "notes"] and outside.exists() and notes.exists()


def test_prune_spares_unapplied_changes_unless_it_is_told(site):
    project = Project(site)
    applied, discarded, waiting = (project.run(f"echo work >{name}") for name in "abc")
    project.apply(applied)
    assert site.cordon("discard", discarded.folder).returncode == 0
    pruned = prune(site, "--older-than", "0s")
    assert pruned["removed"] == [applied.folder.name, discarded.folder.name]
    [kept] = pruned["kept"]
    assert kept["run"] == waiting.folder.name and "--unapplied" in kept["why"] and project.changed(waiting) == {"c"}
    assert prune(site, "--older-than", "0s", "--unapplied")["removed"] == [kept["run"]]
    assert not os.listdir(site.state)


def test_prune_cleans_up_after_a_crashed_run_before_it_forgets_it(site):
    live = Lingering(site)
    groups = live.run.cgroups()
    live.kill("inspector")
    assert all(each.gone(30) for each in live.run.known)
    assert prune(site, "--older-than", "0s")["removed"] == [live.folder.name]
    assert groups and not any(group.exists() for group in groups)
