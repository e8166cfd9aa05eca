"""What a history of 10,000 runs costs."""
import itertools
import subprocess
import time

from harness.stored import calls, write_run


def measure(empty_site, in_turns, row):
    def seconds(*arguments):
        began = time.perf_counter()
        assert site.cordon(*arguments, stdout=subprocess.DEVNULL).returncode == 0
        return [time.perf_counter() - began]

    site = empty_site()
    for number in range(10_000):
        write_run(site.state / f"{number:012x}", calls(10, lambda call: call == 10))
    long = write_run(site.folder / "long", calls(50_000))
    search = ["audit", "search", "--reason", "sink_ceiling"]
    time.sleep(3)  # Younger files are not indexed.
    [first] = seconds(*search)
    times = in_turns(3, search=lambda: seconds(*search),
                     last=lambda: seconds("audit", "verify", "last"), page=lambda: seconds("audit", "html", long),
                     verify=lambda: seconds("audit", "verify", long))
    row("Searching 10,000 runs", times["search"][0], "verifying the last", times["last"][0], "s")
    row("The same", times["search"][0], "the first search, which makes the index", first, "s")
    row("A page of 100,000 rows", times["page"][0], "verifying them", times["verify"][0], "s")

    run = ["run", site.save(), "--input", site.write("input", "{}")]
    fresh = (site.folder / f"empty{turn}" for turn in itertools.count())
    times = in_turns(15, full=lambda: seconds(*run), empty=lambda: seconds(*run, "--state-dir", next(fresh)))
    row("A run beside 10,000 others", times["full"][0] * 1000, "with no history", times["empty"][0] * 1000, "ms")
