#!/usr/bin/python3
"""Usage: play.py [CORDON]. Plays the mail assistant in a temporary copy, with a scripted model."""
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


class Reader(BaseHTTPRequestHandler):
    """Stands for the model that answers `ask`."""

    def do_POST(self) -> None:
        prompt = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][0]["content"]
        answer = "1" if "Which mail" in prompt else "Gladly. I take the 7:04 on Friday."
        body = json.dumps({"choices": [{"index": 0, "message": {"role": "assistant", "content": answer},
                                        "finish_reason": "stop"}]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def play(cordon: str, folder: Path, port: int) -> None:
    shutil.copytree(HERE, folder)
    (folder / "data").chmod(0o777)
    os.chdir(folder)
    Path("cordon.toml").write_text(Path("cordon.toml").read_text().replace(":8000", f":{port}"))
    os.environ["CORDON_STATE_DIR"] = str(folder / "state")
    subprocess.run([cordon, "pin", "cordon.toml", "--yes"], check=True, stdout=subprocess.DEVNULL)
    result = json.loads(subprocess.check_output([cordon, "run", "cordon.toml"], input='{"city": "Ghent"}', text=True))
    audit = subprocess.check_output([cordon, "audit", "show", "last", "--json"], text=True)
    rows = [json.loads(line) for line in audit.splitlines()]

    print("\nAll that the agent saw of the inbox:\n  " + result["saw"].replace("hidden_ ", "hidden_"))
    print("\nIts result:\n  " + result["done"])
    print("\nWhat was sent, by the server's own log:\n  " + Path("data/sent.log").read_text())
    print("Searches:", sum(row["kind"] == "intent" and row["sink"] == "search" for row in rows))
    print("Approvals asked:", sum(row["kind"] == "approval" for row in rows))


candidates = (*sys.argv[1:2], str(HERE / "../../build/cordon"), "cordon")
programs = [found for each in candidates if (found := shutil.which(each))]
if not programs:
    sys.exit("Cordon is not built or installed; run config/demo/run first, or name the program.")
with HTTPServer(("127.0.0.1", 0), Reader) as model, tempfile.TemporaryDirectory() as scratch:
    os.umask(0o022)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    play(os.path.abspath(programs[0]), Path(scratch) / "mail", model.server_port)
