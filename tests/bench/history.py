"""What a long history costs. From tests/: python3 -m bench.history [RUNS]. Needs root."""
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness.site import BUILD, Site
from harness.stored import calls, write_run


def seconds(site, *arguments):
    began = time.monotonic()
    assert site.cordon(*arguments, stdout=subprocess.DEVNULL).returncode == 0
    return time.monotonic() - began


def main(runs):
    with tempfile.TemporaryDirectory(prefix="cordon-bench-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        site = Site(folder, BUILD)
        for number in range(runs):
            write_run(site.state / f"{number:012x}", calls(10, lambda call: call == 10))
        long = write_run(folder / "long", calls(50_000))
        print(f"search {runs} runs: {seconds(site, 'audit', 'search', '--reason', 'sink_ceiling'):.2f} s")
        print(f"find the last of them: {seconds(site, 'audit', 'verify', 'last'):.2f} s")
        print(f"page of 100,000 rows: {seconds(site, 'audit', 'html', long):.2f} s")
        run = ["run", site.save(), "--input", site.write("input", "{}")]
        turns = [(seconds(site, *run), seconds(site, *run, "--state-dir", folder / f"empty{turn}"))
                 for turn in range(15)]
        full, empty = map(statistics.median, zip(*turns))
        print(f"a run beside them, over a run with no history: {full / empty:.2f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000)
