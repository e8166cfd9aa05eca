"""Readers race with runs as those start and end. Neither side may fail."""
import collections
import concurrent.futures
import threading

RUNS = 300
READINGS = [("show", "last"), ("verify", "last"), ("html", "last"), ("search", "--since", "1s")]


def test_runs_are_read_all_through_their_lives(any_site):
    site = any_site
    site.config["agent"]["command"] = ["/bin/echo", '{"operation": "result", "arguments": {}}']
    command = ("run", site.save(), "--input", site.write("input", "{}"))
    assert site.cordon(*command).returncode == 0
    over = threading.Event()

    def read(reading):
        outcomes = collections.Counter()
        while not over.is_set():
            done = site.cordon("audit", *reading)
            outcomes[done.returncode, done.stderr] += 1
        return outcomes

    with concurrent.futures.ThreadPoolExecutor(len(READINGS)) as pool:
        readers = [pool.submit(read, reading) for reading in READINGS]
        try:
            failures = [done.stderr for _ in range(RUNS) if (done := site.cordon(*command)).returncode != 0]
        finally:
            over.set()
    assert failures == []
    for reading, reader in zip(READINGS, readers):
        assert set(reader.result()) == {(0, "")}, (reading, reader.result())
