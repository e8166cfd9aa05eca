"""Many runs, many calls, large inputs and hostile neighbours. Figures are printed, not asserted."""
import json
import re
import time
from pathlib import Path

import pytest

from harness.loopback import http_agent
from harness.native import use_native
from harness.site import PYTHON
from load.marks import mark, marked


def test_100_runs_at_once_cross_no_data_and_lose_no_lease(make_site):
    sites = [make_site() for _ in range(100)]
    for site in sites:
        site.tool("echo")
        site.tool("wait")
        site.config["limits"].update(duration="5m", call_timeout="4m")
        site.agent("""
            call("wait", {"file": "go"})
            result(heard=list({call("echo", json.loads(first_line))["response"] for _ in range(200)}))
        """)
    runs = [site.start() for site in sites]
    while not all(site.received() or run.inspector.gone() for site, run in zip(sites, runs)):
        time.sleep(0.5)
    for site in sites:
        site.write("data/go", "")
    for site, run in zip(sites, runs):
        assert run.wait(300).result == {"heard": [json.dumps({"secret": site.canary})]}
        assert set(re.findall(r"CANARY-\w+", json.dumps(site.received()))) == {site.canary}


def test_1000_runs_in_a_row_leave_nothing(site):
    number = mark(use_native(site, "frames", "echo", 1))
    mounts = Path("/proc/self/mountinfo").read_text()
    config, data = site.save(), site.write("input", "{}")
    began = time.monotonic()
    assert {site.cordon("run", config, "--input", data).returncode for _ in range(1000)} == {0}
    print(f"1000 runs: {time.monotonic() - began:.1f} s")
    runs = site.run_folders()
    assert len(runs) == 1000 and {file.name for run in runs for file in run.iterdir()} == {"audit.db", "report.json"}
    for parent in json.loads((runs[0] / "report.json").read_text())["cgroup_parents"]:
        assert not {group.name.split("-")[1] for group in Path(parent).glob("cordon-*")} & {run.name for run in runs}
    assert marked(number) == [] and Path("/proc/self/mountinfo").read_text() == mounts


def test_start_up_does_not_slow_with_the_history(make_site):
    def seconds(earlier_runs):
        site = use_native(make_site(), "frames", "echo", 1)
        for number in range(earlier_runs):
            (site.state / f"{number:012x}").mkdir(parents=True)
        config, data = site.save(), site.write("input", "{}")
        return best_of_three(lambda: site.cordon("run", config, "--input", data).check_returncode())

    fresh, old = seconds(0), seconds(50_000)
    print(f"a run: {fresh:.3f} s; after 50,000 others: {old:.3f} s, {old / fresh:.2f} times as long")


def test_a_million_calls_keep_memory_flat(site):
    run = use_native(site, "frames", "echo", 1_000_000).start()
    time.sleep(5)
    four, samples = run.four(), []
    while not run.inspector.gone(1):
        sizes = [re.search(r"VmRSS:\s+(\d+)", four[name].read("status")) for name in ("bridge", "gatewayd")]
        samples += [sum(int(size[1]) for size in sizes)] if all(sizes) else []
    assert run.wait().report["allowed"] == 1_000_000
    print(f"bridge and gatewayd: {samples[0]} KiB at first, {max(samples)} KiB at most; {run.report['duration_ms']} ms")
    assert max(samples) < samples[0] * 1.1


def best_of_three(action):
    def once():
        began = time.perf_counter()
        action()
        return time.perf_counter() - began
    return min(once() for _ in range(3))


def completed(site):
    run = site.run()
    assert run.code == 0, run.stderr
    return run


def test_ten_times_the_work(make_site):
    def frames(factor):
        site = use_native(make_site(), "frames", "big", 10, tool="big")
        site.config["limits"]["frame"] = "100MiB"
        site.config["servers"]["main"]["env"] = {"LARGE": str(factor * 8_000_000)}
        return int(completed(site).stderr.split()[0]) / 1e9

    def requests(factor):
        site = use_native(make_site())
        site.config["limits"]["frame"] = "100MiB"
        site.config["agent"]["command"] = [PYTHON, "-S", "/agent/main.py"]
        site.agent(f"""
            line = json.dumps({{"operation": "echo", "arguments": {{"pad": "x" * {factor * 4_000_000}}}}}) + "\\n"
            began = time.perf_counter()
            for _ in range(5):
                print(line, end="", flush=True)
                assert json.loads(sys.stdin.readline())["allowed"]
            result(seconds=(time.perf_counter() - began) / 5)
        """)
        return completed(site).result["seconds"]

    def tools(factor):
        site = use_native(make_site(), "frames", "echo", 1)
        for number in range(factor * 400):
            site.tool(f"alias{number}", "echo")
        return min(completed(site).report["duration_ms"] for _ in range(3)) / 1000

    def audit(factor):
        run = completed(use_native(make_site(), "frames", "echo", factor * 10_000))
        return best_of_three(run.verify)

    for name, work in [("an 8 MB response", frames), ("a 4 MB request", requests), ("400 aliases", tools),
                       ("verifying 20,000 rows", audit)]:
        usual, tenfold = work(1), work(10)
        print(f"{name}: {usual:.3f} s; ten times as much: {tenfold:.3f} s, {tenfold / usual:.1f} times as long")


@pytest.mark.parametrize("alias", ["echo", "unknown"])
def test_many_large_requests_that_end_at_once_starve_neither_heartbeat(site, alias):
    site.tool("echo", ceiling="public")
    site.config["limits"].update(duration="5m", output="1GiB", processes=128)
    http_agent(site, """
        data = tool_call(given, {"a": [0] * 2_700_000}).encode()
        import concurrent.futures

        def send(link):
            # Each has a thread, since those that find no room wait unread. The others end on the same second.
            link.sendall(data[:-1])
            time.sleep(1 - time.time() % 1)
            link.sendall(data[-1:])
            return answer(link)["status"]

        links = [connect() for _ in range(60)]
        result(statuses=list(concurrent.futures.ThreadPoolExecutor(60).map(send, links)))
    """)
    assert site.start(alias).wait(300).result == {"statuses": [200] * 60}


def for_ever(action):
    return f"""
        told = False
        while True:
            try:
                {action}
            except OSError as error:
                told = told or os.write(2, b"%a\\n" % error)
    """


@pytest.mark.parametrize("abuse, endings, refusal", [
    (for_ever("os.fork()"), {"deadline"}, "Resource temporarily unavailable"),
    ("[os.fork() or exec('while True: pass') for _ in range(200)]; stall()", {"deadline"}, ""),
    ("hoard = []\nwhile True: hoard.append(b'x' * (1 << 20))", {"memory_limit"}, ""),
    (for_ever("open(f'/tmp/{time.time_ns()}', 'wb').write(b'x' * (1 << 20))"), {"deadline", "memory_limit"},
     "No space left on device"),
], ids=["forks", "spins", "eats memory", "fills /tmp"])
def test_an_abusive_agent_is_contained_and_the_heartbeat_goes_on(site, abuse, endings, refusal):
    site.config["stderr"] = {"ceiling": "confidential"}
    site.config["limits"].update(duration="10s", memory="512MiB", tmp="64MiB")
    site.agent(abuse)
    number = mark(site)
    run = site.run()
    assert run.ending in endings and refusal in run.stderr and marked(number) == []
    print(f"{run.ending} after {run.report['duration_ms']} ms")
