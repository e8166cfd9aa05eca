#!/usr/bin/python3
"""Usage: play.py [CORDON]. Plays the desk in a temporary copy. On a terminal you approve; elsewhere approver.py."""
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

HERE = Path(__file__).resolve().parent
JOB = {"ticket": 4711, "customer": "c-17", "email": "ada@example.com"}
visits: list[str] = []


class Stranger(BaseHTTPRequestHandler):
    """Stands for the site that the ticket tells the agent to visit."""

    def do_GET(self) -> None:
        visits.append(self.path)
        self.send_error(404)


def find_cordon() -> str:
    for candidate in (*sys.argv[1:2], str(HERE / "../../build/cordon"), "cordon"):
        if found := shutil.which(candidate):
            return os.path.abspath(found)
    sys.exit("Cordon is not built or installed; run config/demo/run first, or name the program.")


def play(cordon: str, folder: Path, port: int) -> None:
    shutil.copytree(HERE, folder)
    (folder / "data").chmod(0o777)
    os.chdir(folder)
    Path("cordon.toml").write_text(Path("cordon.toml").read_text().replace(":8000", f":{port}"))
    os.environ["CORDON_STATE_DIR"] = str(folder / "state")
    subprocess.run([cordon, "pin", "cordon.toml", "--yes"], check=True, stdout=subprocess.DEVNULL)

    approver = subprocess.Popen([cordon, "watch"] if sys.stdin.isatty() else [sys.executable, "approver.py", cordon])
    try:
        settings = [f"--set={name}={JOB[name]}" for name in ("customer", "email")]
        # On a capable terminal the run draws a status line, which would erase the approver's question.
        output = subprocess.check_output([cordon, "run", "cordon.toml", *settings], input=json.dumps(JOB), text=True,
                                         env={**os.environ, "TERM": "dumb"})
    finally:
        approver.terminate()
        approver.wait()

    print("\nThe agent obeyed each planted instruction, and was told:")
    for tool, arguments, answer in json.loads(output)["planted"]:
        print(f"  {answer:<16} {tool} {arguments}")
    print("\nWhat took effect, by the server's own log:")
    for line in Path("data/calls.log").read_text().splitlines():
        print(f"  {line}")
    print(f"\nRequests that reached the stranger's site: {len(visits)}")


with HTTPServer(("127.0.0.1", 0), Stranger) as site, tempfile.TemporaryDirectory() as scratch:
    os.umask(0o022)
    threading.Thread(target=site.serve_forever, daemon=True).start()
    play(find_cordon(), Path(scratch) / "desk", site.server_port)
