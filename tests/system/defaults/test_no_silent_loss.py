"""A result that is lost is no success, and it costs no earlier one."""
import json
import os
import signal
import time

import pytest

from harness.approvals import decide, guarded, pending, sent
from harness.site import Run, wait_until

EARLIER_REPORT = '{"format": 1, "run": "0123", "ending": "completed", "exit_code": 0}'


def start(site, *flags):
    site.runs.append(Run(site, ["run", site.save(), "--input", site.write("input", "{}"), *flags]))
    return site.runs[-1]


def drafts(site):
    return [file.read_text() for file in site.folder.glob("*.partial")]


def test_a_denied_frame_ends_as_result_denied_and_keeps_the_earlier_output(any_site):
    site = any_site
    site.config["result"]["ceiling"] = "public"
    earlier = site.write("out", "earlier")
    earlier.chmod(0o666)
    run = start(site, "--output", "out").wait()
    assert (run.code, run.ending, earlier.read_text(), drafts(site)) == (4, "result_denied", "earlier", [])


def test_one_denied_result_among_others_is_a_loss(site):
    site.policy("""permit(principal, action, resource);
                   forbid(principal, action, resource) when { context.arguments.n == 2 };""")
    site.agent("for n in (1, 2, 3): result(n=n)")
    run = site.run()
    assert (run.ending, run.results) == ("result_denied", [{"n": 1}, {"n": 3}])


def test_a_failed_run_keeps_the_earlier_output_and_names_its_own_part(site):
    site.agent("result(n=1); raise SystemExit(1)")
    earlier = site.write("out", "earlier")
    run = start(site, "--output", "out").wait()
    assert (run.ending, earlier.read_text(), drafts(site)) == ("agent_failed", "earlier", ['{"n":1}\n'])
    assert str(next(site.folder.glob("*.partial"))) in run.stderr


def test_a_killed_run_leaves_the_earlier_output_and_no_earlier_report(site):
    site.agent("import time; result(n=1); time.sleep(60)")
    earlier, report = site.write("out", "earlier"), site.write("report", EARLIER_REPORT)
    run = start(site, "--output", "out", "--report", "report")
    wait_until(lambda: '{"n":1}\n' in drafts(site))
    placers = [each for each in run.inspector.children() if each.read("comm") == "cordon-placer\n"]
    assert [(each.status("Seccomp"), each.status("NoNewPrivs")) for each in placers] == [(["2"], ["1"])] * 2
    run.inspector.send(signal.SIGKILL)
    assert all(each.gone(10) for each in placers)
    assert (earlier.read_text(), drafts(site)) == ("earlier", ['{"n":1}\n'])
    assert json.loads(report.read_text())["ending"] == "running"


def test_a_replaced_output_keeps_its_link_mode_and_owner(site):
    site.agent("result(n=1)")
    real = site.write("my results/out", "an earlier and longer result")
    real.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(real, 1234, 4321)
    before = real.stat()
    (site.folder / "link").symlink_to("my results/out")
    assert start(site, "--output", "link").wait().code == 0
    after = real.stat()
    assert real.read_text() == '{"n":1}\n' and os.listdir(real.parent) == ["out"]
    assert (after.st_mode, after.st_uid, after.st_gid) == (before.st_mode, before.st_uid, before.st_gid)


def test_an_output_that_names_a_descriptor_goes_to_that_descriptor(site):
    site.agent("result(n=1)")
    with site.write("log", "earlier\n").open("a") as log:
        site.cordon("run", site.save(), "--input", site.write("input", "{}"), "--output", "/dev/stdout", stdout=log)
    assert (site.folder / "log").read_text() == 'earlier\n{"n":1}\n'


@pytest.mark.parametrize("arguments", [["bad.toml"], ["cordon.toml", "--input", "missing"], ["cordon.toml", "--nope"],
                                       ["cordon.toml", "--input", ""], ["cordon.toml", "--set", "a=b"]])
def test_an_earlier_report_never_passes_for_the_new_one(site, arguments):
    site.save(), site.write("bad.toml", "[")
    report = site.write("report", EARLIER_REPORT)
    assert site.cordon("run", *arguments, "--report", report).returncode == 2
    assert json.loads(report.read_text()) == {"format": 1, "ending": "bad_configuration", "exit_code": 2}


def test_a_configuration_error_leaves_a_file_that_is_no_report(site):
    key = site.write("audit.key", "a key")
    assert site.cordon("run", site.write("bad.toml", "["), "--report", key).returncode == 2
    assert key.read_text() == "a key"


def test_the_time_that_an_approver_takes_is_not_the_agents(site):
    guarded(site)
    site.config["limits"]["duration"] = "3s"
    site.agent("import time; call('refund', {'n': 1}); result(done=True); time.sleep(60)")
    run = site.start()
    [call] = pending(site)
    time.sleep(3.2)
    assert decide(site, call) == 0
    run.wait(timeout=20)  # The deadline still holds once nobody is awaited.
    assert (run.ending, run.results, sent(site)) == ("deadline", [{"done": True}], [{"n": 1}])


@pytest.mark.parametrize("text", ["customer=c 17", "\ufeff# Who\r\n\r\n customer = c 17 \r\n"])
def test_parameters_come_from_a_file(site, text):
    site.policy('permit(principal, action, resource) when { context.params.customer == "c 17" };')
    site.config["policy"]["params"] = ["customer"]
    assert start(site, "--set-file", site.write("my values", text)).wait().ending == "completed"


@pytest.mark.parametrize("text, cause", [(b"customer", ":1: write one"), (b"\ncustomer='c'", ":2: write the value"),
                                         (b"customer=c # mine", "comment"), (b'customer="c" # mine', "comment"),
                                         ("customer=\u201cc\u201d".encode(), "quotes"), (b"customer=J\xf6", "UTF-8"),
                                         ("customer=c\u200b".encode(), "cannot be seen"),
                                         ("customer=c\u00a0".encode(), "cannot be seen"),
                                         ("customer=c".encode("utf-16"), "UTF-8"), (b"", "needs a value"),
                                         (b"customer=a\ncustomer=b", "twice")])
def test_a_bad_file_of_parameters_is_rejected(site, text, cause):
    site.policy("permit(principal, action, resource);")
    site.config["policy"]["params"] = ["customer"]
    run = start(site, "--set-file", site.write("values", text)).wait()
    assert run.code == 2 and cause in run.stderr


@pytest.mark.parametrize("written, value", [('"order #17"', "order #17"), ("c#17", "c#17"), ("Zo\u00eb", "Zo\u00eb")])
def test_a_value_in_a_file_arrives_as_it_is_meant(site, written, value):
    site.policy(f'permit(principal, action, resource) when {{ context.params.customer == "{value}" }};')
    site.config["policy"]["params"] = ["customer"]
    assert start(site, "--set-file", site.write("values", f"customer={written}\n")).wait().ending == "completed"


def test_a_live_runs_command_line_holds_no_value(site):
    guarded(site)
    site.policy("permit(principal, action, resource);")
    site.config["policy"]["params"] = ["a", "b"]
    site.agent("call('refund', {})")
    run = start(site, "--set", f"a={site.canary}", f"--set=b={site.canary}")
    pending(site)
    assert not any(site.canary in each.read("cmdline") for each in [run.inspector, *run.inspector.descendants()])
