"""How a run ends: servers get to save, the report agrees with the audit, and a loss is never a success."""
import json
import os
import shutil
import signal
import subprocess
import time

import pytest

from harness.lingering import PATIENCE, pause
from harness.site import FIXTURES, wait_until

SAVES = """
open("data/closing", "w").close()
time.sleep(0.2)
open("data/saved", "w").close()
"""
SAVES_ON_SIGTERM = """
import signal
signal.signal(signal.SIGTERM, lambda *_: (open("data/saved", "w").close(), os._exit(0)))
time.sleep(600)
"""
STUBBORN = """
import signal
signal.signal(signal.SIGTERM, signal.SIG_IGN)
open("data/closing", "w").close()
time.sleep(600)
"""
HOLD = """call("echo"); stall()"""


def with_server(site, after_eof, agent):
    """The fixture server, which runs `after_eof` when its stdin has closed."""
    site.write("saver.py", (FIXTURES / "server.py").read_text() + after_eof)
    site.tool("echo")
    server = site.config["servers"]["main"]
    server["command"][2] = server["measure"] = "saver.py"
    server["sha256"] = subprocess.check_output(["sha256sum", site.folder / "saver.py"], text=True)[:64]
    site.agent(agent)


def exits(run):
    return [(row["sink"], row["detail"]) for row in run.audit("server_exit")]


def agreed(run):
    assert run.audit()[-1]["kind"] == "end" and run.audit()[-1]["reason"] == run.ending
    return run.code, run.ending


@pytest.mark.parametrize("agent, limits, outcome", [
    ("call('echo'); result()", {}, (0, "completed")),
    ("call('echo'); sys.exit(3)", {}, (4, "agent_failed")),
    ("while True: call('echo')", {"calls": 2}, (4, "call_limit")),
    ("call('echo'); print('not a frame', flush=True); stall()", {}, (4, "bad_frame")),
    (HOLD, {"duration": "5s"}, (4, "deadline")),
], ids=lambda case: case[1] if isinstance(case, tuple) else "")
def test_a_server_saves_after_every_orderly_ending(site, agent, limits, outcome):
    with_server(site, SAVES, agent)
    site.config["limits"].update(limits)
    run = site.run()
    assert agreed(run) == outcome
    assert (site.folder / "data/saved").exists() and exits(run) == []


def test_the_agent_is_dead_before_a_server_is_told_to_save(any_site):
    site = any_site
    with_server(site, SAVES, HOLD)
    run = site.start()
    wait_until(site.received)
    run.four()
    [agent] = [each for each in run.known if each.read("cmdline").endswith("/agent/main.py\0")]
    assert site.cordon("stop", run.folder.name).returncode == 0
    wait_until((site.folder / "data/closing").exists)
    assert agent.gone()
    assert agreed(run.wait()) == (5, "stopped") and (site.folder / "data/saved").exists()


def test_a_fault_gives_a_server_no_time(site):
    with_server(site, SAVES, HOLD)
    run = site.start()
    wait_until(site.received)
    run.four()["bridge"].send(signal.SIGKILL)
    assert agreed(run.wait()) == (5, "bridge_lost") and not (site.folder / "data/saved").exists()


def test_a_server_that_outlives_its_input_gets_sigterm(any_site):
    with_server(any_site, SAVES_ON_SIGTERM, "result()")
    run = any_site.run()
    assert agreed(run) == (0, "completed") and (any_site.folder / "data/saved").exists()
    assert exits(run) == [("main", "status 0 after SIGTERM")] and "server main needed SIGTERM" in run.stderr


def test_sigterm_reaches_the_child_of_a_wrapper_and_the_sandbox_waits_for_it(any_site):
    site = any_site
    with_server(site, SAVES_ON_SIGTERM.replace("(open(", "(time.sleep(0.5), open("), "result()")
    server = site.config["servers"]["main"]
    server["command"] = ["/bin/sh", "-c", '"$@"; exit', "sh", *server["command"]]
    assert agreed(site.run()) == (0, "completed") and (site.folder / "data/saved").exists()


def test_a_server_that_dies_of_sigterm_is_named(site):
    with_server(site, "time.sleep(600)", "result()")
    run = site.run()
    assert agreed(run) == (0, "completed") and exits(run) == [("main", "status 143 after SIGTERM")]
    assert run.report["servers_cut_off"] == ["main"] and "may not have saved its work" in run.stderr


def test_a_server_that_has_to_be_killed_spoils_a_success(site):
    with_server(site, STUBBORN, "result(done=True)")
    run = site.run()
    assert agreed(run) == (5, "server_killed") and run.results == [{"done": True}]
    assert exits(run) == [("main", "status 137 after SIGKILL")]


@pytest.mark.parametrize("name, ending", [("watcher", "watcher_lost"), ("gatewayd", "gateway_lost"),
                                          ("inspector", None)])
def test_a_death_while_servers_save_ends_them(site, name, ending):
    with_server(site, STUBBORN, "call('echo'); call('echo'); result()")
    run = site.start_on_pipe()
    wait_until(lambda: run.inspector.status("Seccomp") == ["2"])
    four = run.four()
    run.child.stdin.write("{}")
    run.child.stdin.close()
    run.child.stdin = None
    wait_until((site.folder / "data/closing").exists)
    four[name].send(signal.SIGKILL)
    assert all(each.gone(PATIENCE) for each in run.known)
    run.wait()
    assert exits(run) == []  # It did not take the inspector's SIGKILL, seconds later.
    assert (run.code, run.ending) == (5, ending) if ending else run.audit()[-1]["reason"] == "inspector_lost"


def test_the_watcher_holds_the_second_deadline_while_the_others_are_paused(site):
    with_server(site, STUBBORN, HOLD)
    run = site.start()
    wait_until(site.received)
    four = run.four()
    four["inspector"].send(signal.SIGTERM)
    wait_until((site.folder / "data/closing").exists)
    pause(four["inspector"], four["gatewayd"])
    assert all(each.gone(PATIENCE) for each in run.known)
    assert (run.wait().code, run.ending) == (5, "stopped")


def test_a_servers_exit_in_mid_run_is_recorded_with_its_status(site):
    site.tool("run")
    site.agent("""call("run", {"code": "import os; os._exit(7)"}); time.sleep(0.3); result()""")
    run = site.run()
    assert exits(run) == [("main", "status 7 in mid-run")]
    assert "server main exited in mid-run with status 7" in run.stderr
    assert (run.report["denied"], run.report["failed"]) == (1, 1) and "0 denied, 1 failed" in run.stderr


def test_failing_calls_are_not_answered_with_a_longer_deadline(site):
    site.tool("die")
    site.config["limits"]["duration"] = "5s"
    site.agent("""call("die"); stall()""")
    run = site.run()
    assert run.ending == "deadline" and "calls were failing" in run.stderr and "raise" not in run.stderr


def test_an_agent_that_fails_with_a_call_in_flight(either_site):
    site = either_site
    site.tool("wait")
    site.agent("""print(json.dumps({"operation": "wait", "arguments": {"file": "go"}}), flush=True); sys.exit(3)""")
    run = site.run()
    assert agreed(run) == (4, "agent_failed") and run.report["agent_status"] == 3
    assert [row["reason"] for row in run.audit("outcome")] == ["interrupted"]


def test_the_end_of_a_failed_agents_stderr_waits_for_a_slow_reader(site):
    site.config["stderr"] = {"ceiling": "confidential"}
    site.tool("echo")
    site.agent("""
        call("echo")
        sys.stderr.write("x" * 300_000 + "the last line\\n")
        sys.exit(3)
    """)
    run = site.start()
    wait_until(site.received)
    time.sleep(3)  # Longer than a failed agent's calls are waited for.
    assert run.wait().stderr.startswith("x" * 300_000 + "the last line\n") and agreed(run) == (4, "agent_failed")


def test_a_state_disk_that_fills_is_a_failure_with_its_cause(site):
    site.state.mkdir()
    subprocess.check_call(["mount", "-t", "tmpfs", "-o", "size=200k", "none", site.state])
    try:
        site.tool("echo")
        site.agent("for _ in range(400): call('echo')\nresult()")
        run = site.run()
        assert (run.code, run.ending) == (5, "audit_failed") and "disk is full" in run.stderr
    finally:
        subprocess.check_call(["umount", "--lazy", site.state])


def test_a_file_size_limit_is_a_failure_with_its_cause(site):
    site.tool("echo", ceiling="public")
    site.agent("for _ in range(1000): call('echo')\nresult()")
    site.prefix = ["prlimit", f"--fsize={512 << 10}"]
    run = site.start()
    site.prefix = []
    assert (run.wait().code, run.ending) == (5, "audit_failed") and "ulimit -f" in run.stderr


def test_a_state_folder_that_is_deleted_is_a_failure_with_its_cause(site):
    site.tool("wait")
    site.agent("""call("wait", {"file": "go"}); result()""")
    run = site.start()
    wait_until(site.received)
    shutil.rmtree(site.state)
    site.write("data/go", "")
    assert run.wait().code == 5 and "audit_failed" in run.stderr and "was deleted" in run.stderr


def test_ctrl_z_says_that_the_agent_runs_on(site):
    site.tool("wait")
    site.agent("""call("wait", {"file": "go"}); result()""")
    run = site.start(process_group=0)
    wait_until(site.received)
    for _ in range(2):
        run.inspector.send(signal.SIGTSTP)
        assert run.child.stderr.readline() == "\n"
        assert f"`cordon stop {run.folder.name}` ends it" in run.child.stderr.readline()
        wait_until(lambda: run.inspector.status("State")[0] == "T")
        run.inspector.send(signal.SIGCONT)
        wait_until(lambda: run.inspector.status("State")[0] == "S")
    site.write("data/go", "")
    assert agreed(run.wait()) == (0, "completed")


def run_with(site, *flags):
    return site.cordon("run", site.save(), "--input", site.write("input", "{}"), *flags)


def test_output_and_report_go_to_their_files(any_site):
    site = any_site
    site.agent("result(done=True)")
    for _ in range(2):  # The second replaces the first.
        done = run_with(site, "--output", "the result", "--report", "the report")
        assert (done.returncode, done.stdout) == (0, "")
        assert (site.folder / "the result").read_text() == '{"done":true}\n'
        report = json.loads((site.folder / "the report").read_text())
        assert report == json.loads((site.state / report["run"] / "report.json").read_text())
    assert os.stat(site.folder / "the result").st_mode & 0o777 == 0o600
    assert (report["labels"], report["failed"]) == (["confidential"], 0)


def test_a_refused_run_has_a_report_and_keeps_the_earlier_output(site):
    site.config["agent"]["command"] = ["/no/such/program"]
    earlier = site.write("out", "earlier")
    assert run_with(site, "--output", "out", "--report", "report").returncode == 3
    assert earlier.read_text() == "earlier"
    assert json.loads((site.folder / "report").read_text())["ending"] == "refused"


@pytest.mark.parametrize("flags, cause", [
    (["--output", "input"], "overwrite the input"),
    (["--report", "cordon.toml"], "overwrite the configuration"),
    (["--output", "out", "--report", "./out"], "overwrite the result"),
    (["--output", "no/folder"], "name a writable file with --output"),
    (["--report", "data"], "Is a directory"),
])
def test_a_file_that_cannot_be_meant_is_rejected(site, flags, cause):
    done = run_with(site, *flags)
    assert done.returncode == 2 and cause in done.stderr
    assert (site.folder / "input").read_text() == "{}" and not site.run_folders()


@pytest.mark.parametrize("flag, ending", [("--output", "output_failed"), ("--report", "report_failed")])
def test_a_file_that_is_full_spoils_a_success(site, flag, ending):
    done = run_with(site, flag, "/dev/full")
    assert done.returncode == 5 and ending in done.stderr
    [folder] = site.run_folders()
    assert json.loads((folder / "report.json").read_text())["ending"] == ending
