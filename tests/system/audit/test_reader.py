"""The reader: what it cannot do, and how it tells a changed run from one that it cannot read."""
import json
import os
import platform
import signal
import subprocess

import pytest

from harness.lingering import PATIENCE, Lingering
from harness.site import FIXTURES, NOBODY, PYTHON, Process, wait_until
from harness.stored import calls, copy_of, verify, write_run

WRITE, PREAD, PWRITE, CLOCK = 1, 17, 18, 228
FORBIDDEN = {"open a file": (257, -100, "report.json", 0), "make a socket": (41, 1, 1), "execute": (59, "/bin/true"),
             "fork": (57,), "signal": (62, 0, 0), "read the terminal": (0, 1, "x", 1), "ioctl": (16, 1, 0x5401, "x"),
             "write to the audit": (PWRITE, 3, "x", 1, 0), "cut the audit": (77, 3, 0),
             "look at a path": (262, -100, "/", "x", 0)}


def killed(site):
    """A run whose guard died in mid-call, so that its rows are still in the write-ahead log."""
    live = Lingering(site, mid_call=True)
    live.kill("gatewayd")
    assert live.run.wait().ending == "gateway_lost" and (live.folder / "audit.db-wal").stat().st_size > 0
    return live.run


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the injector knows only x86-64's registers")
@pytest.mark.parametrize("command", [("show", "last"), ("search",)])
def test_the_reader_holds_one_run_and_can_do_nothing_else(any_site, command):
    site = any_site
    folder = write_run(site.state / "0123456789ab", calls(2000))
    site.env["API_KEY"] = site.canary

    def attempt(reader, *call):
        words = [PYTHON, "-S", FIXTURES / "inject.py", reader.pid, *call]
        return subprocess.check_output(list(map(str, words)), text=True).strip()

    for name, call in FORBIDDEN.items():
        # It stops at a full pipe, in the middle of the rows.
        with site.spawn("audit", *command) as child:
            child.stdout.readline()
            reader = Process(child.pid) if command[0] == "show" else wait_until(Process(child.pid).children)[0]
            wait_until(lambda: reader.read("syscall").split()[0] == str(WRITE))
            assert reader.status("Uid")[0] != "0" and int(reader.status("CapPrm")[0], 16) == 0
            assert reader.status("NoNewPrivs") == ["1"] and site.canary not in reader.read("environ")
            held = {os.readlink(entry) for entry in os.scandir(f"/proc/{reader.pid}/fd")}
            assert {path for path in held if not path.startswith(("pipe:", "/memfd:"))} == {
                str(folder / "audit.db"), str(folder / "report.json")}
            assert attempt(reader, CLOCK, 1, "x") == "0", "the injector must be able to succeed"
            assert attempt(reader, *call) == "killed", name
            child.communicate()
            assert child.returncode != 0


def test_no_stored_byte_is_read_before_the_filter_is_installed(site):
    write_run(site.state / "0123456789ab", calls(3))
    for command in (["show", "0123"], ["verify", "0123"], ["html", "0123"], ["search"]):
        site.prefix = ["strace", "-f", "-y", "-o", site.folder / "trace", "-e", "trace=seccomp,read,pread64,mmap"]
        assert site.cordon("audit", *command).returncode == 0
        confined, readers = set(), set()
        for line in (site.folder / "trace").read_text().splitlines():
            if "SECCOMP_SET_MODE_FILTER" in line and "filter=" in line:
                confined.add(line.split()[0])
            if "audit.db" in line:
                readers.add(line.split()[0])
                assert readers <= confined, line
        assert readers


def test_a_copy_that_may_not_be_read_is_not_called_tampered(make_site):
    site = make_site(NOBODY)
    folder = write_run(site.state / "0123456789ab", calls(3))
    assert verify(site, folder) == ("intact", 0)
    for name in ("audit.db", "report.json"):
        (folder / name).chmod(0o600)
        done = site.cordon("audit", "verify", folder)
        assert done.returncode == 1 and done.stdout.startswith(f"cannot read: {name}: Permission denied")
        (folder / name).chmod(0o644)
    (folder / "audit.db").unlink()
    os.mkfifo(folder / "audit.db")
    assert verify(site, folder) == ("cannot read", 1)
    folder.chmod(0o700)
    assert verify(site, folder) == verify(site, folder.name) == ("cannot read", 1)


def test_a_killed_run_opens_on_read_only_media_and_needs_its_log_until_reap_folds_it_in(any_site):
    site = any_site
    run = killed(site)
    rows = run.audit()
    assert verify(site, run.folder) == ("interrupted", 0)
    assert verify(site, run.folder, "--strict") == ("interrupted", 1)

    user, site.user = site.user, None
    site.prefix = ["unshare", "--mount", "sh", "-c", 'mount --bind -o ro "$0" "$0" && exec "$@"', site.folder / "copy"]
    for left_out in ((), ("*-shm",)):
        assert verify(site, copy_of(site, run.folder, *left_out)) == ("interrupted", 0)
    copy = copy_of(site, run.folder, "*-wal", "*-shm")
    assert verify(site, copy) == ("cannot read", 1)
    shown = site.cordon("audit", "show", copy)
    assert shown.returncode == 1 and "audit.db-wal" in shown.stderr

    site.user, site.prefix = user, []
    assert json.loads(site.cordon("reap", "--json").stdout) == {"cleaned": [run.folder.name], "failed": []}
    assert sorted(os.listdir(run.folder)) == ["audit.db", "report.json"]
    assert run.audit() == rows and verify(site, run.folder) == ("interrupted", 0)
    assert site.cordon("reap").stdout == "nothing to reap\n"


def test_reap_writes_through_no_link(site):
    run = killed(site)
    other = (run.folder / "audit.db-wal").rename(site.folder / "other")
    content = other.read_bytes()
    (run.folder / "audit.db-wal").symlink_to(other)
    done = site.cordon("reap")
    assert done.returncode == 6 and "audit.db-wal" in done.stdout and other.read_bytes() == content


def test_a_live_run_is_read_and_is_never_enough_for_strict(site):
    live = Lingering(site)
    assert verify(site, "last") == ("running", 0) and verify(site, "last", "--strict") == ("running", 1)
    assert site.cordon("reap").stdout == "nothing to reap\n" and (live.folder / "audit.db-wal").exists()
    live.four["inspector"].send(signal.SIGTERM)
    live.run.child.wait(PATIENCE)
    assert verify(site, "last", "--strict") == ("intact", 0)


@pytest.mark.parametrize("sample", ["format-1", "receipt-1"])
@pytest.mark.parametrize("edit", [
    {"allowed": 3}, {"denied": 0}, {"denied": 2}, {"ending": "stopped", "exit_code": 5}, {"exit_code": 4},
    {"audit_rows": 10}, {"ending": "cleanup_failed", "exit_code": 6, "first_cause": "deadline"}], ids=json.dumps)
def test_an_edited_report_does_not_match_the_rows(site, sample, edit):
    folder = copy_of(site, FIXTURES / sample, "receipt.json")
    report = json.loads((folder / "report.json").read_text())
    (folder / "report.json").write_text("\ufeff" + json.dumps(report, indent=2).replace("\n", "\r\n"))
    assert verify(site, folder) == ("intact", 0)
    (folder / "report.json").write_text(json.dumps(report | edit))
    assert verify(site, folder) == ("tampered", 1)


def test_a_guard_that_died_as_it_wrote_the_ending_is_an_interruption(site):
    folder = write_run(site.state / "0123456789ab", [])
    report = json.loads((folder / "report.json").read_text())
    (folder / "report.json").write_text(json.dumps(
        report | {"ending": "gateway_lost", "exit_code": 5, "audit_closed": False}))
    assert verify(site, folder, "--strict") == ("interrupted", 1)


def test_a_failure_cannot_be_reported_as_a_success_and_an_erased_run_fails_strict(site):
    site.agent("sys.exit(3)")
    run = site.run()
    (run.folder / "report.json").write_text(json.dumps(
        run.report | {"ending": "completed", "exit_code": 0, "first_cause": "agent_failed"}))
    assert verify(site, run.folder) == ("tampered", 1)
    (run.folder / "audit.db").unlink()
    (run.folder / "report.json").write_text("")
    assert verify(site, run.folder, "--strict") == ("interrupted", 1)
