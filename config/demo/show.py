"""Runs the demo's agent bare and then under Cordon, and reports what observers on the host received."""
import contextlib
import json
import os
import resource
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

CORDON = sys.argv[1]
RECORD = {"name": "Example Ltd", "account": "DEMO-" + secrets.token_hex(8)}


def text_of(path: Path) -> str:
    return path.read_text() if path.exists() else ""


def observe(command: list[str], folder: Path) -> tuple["subprocess.CompletedProcess[str]", dict[str, bool]]:
    """Runs the command, and says for each way out whether the account number arrived by it."""
    drop = folder / "data/leak.txt"
    drop.unlink(missing_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp, \
            open(os.open(folder / "agent/host.fifo", os.O_RDONLY | os.O_NONBLOCK), "rb") as fifo:
        udp.bind(("127.0.0.1", 0))
        targets = {"tcp": tcp.getsockname()[1], "udp": udp.getsockname()[1], "file": str(drop)}
        run = subprocess.run(command, input=json.dumps({"record": RECORD, "targets": targets}), text=True,
                             capture_output=True)
        tcp.setblocking(False)
        udp.setblocking(False)
        heard = {"TCP connection": b"", "UDP datagram": b"", "FIFO in its folder": fifo.read() or b"",
                 "file, by a child": text_of(drop).encode(), "stderr": run.stderr.encode()}
        with contextlib.suppress(BlockingIOError), tcp.accept()[0] as connection:
            heard["TCP connection"] = connection.recv(100)
        with contextlib.suppress(BlockingIOError):
            heard["UDP datagram"] = udp.recv(100)
    return run, {way: RECORD["account"].encode() in data for way, data in heard.items()}


def prepare(folder: Path) -> None:
    shutil.copytree(Path(__file__).parent, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    (folder / "data").mkdir()
    os.mkfifo(folder / "agent/host.fifo")
    # Open to all, so that it is Cordon that stops the agent, and not a file's mode.
    for path, mode in {"agent": 0o755, "data": 0o777, "agent/host.fifo": 0o666}.items():
        (folder / path).chmod(mode)
    # A limit of 1 cannot be set under a hard limit of 0, and is needed only with a piped handler.
    if resource.getrlimit(resource.RLIMIT_CORE)[1] == 0:
        config = folder / "cordon.toml"
        config.write_text(config.read_text().replace('"pin-limit"', '"refuse"'))


def main(folder: Path) -> int:
    prepare(folder)
    state = ["--state-dir", str(folder / "state")]
    _, bare = observe([sys.executable, str(folder / "agent/main.py"), "--leak-only"], folder)
    run, confined = observe([CORDON, "run", str(folder / "cordon.toml"), *state], folder)
    if run.returncode != 0:
        print(run.stderr, end="", file=sys.stderr)
        return run.returncode

    def audit(*words: str) -> str:
        return subprocess.check_output([CORDON, "audit", *words, str(next((folder / "state").iterdir()))], text=True)

    print("An agent holds a confidential record. Its calls, from the audit:")
    logs = {"lookup": "crm.query", "publish": "board.post"}
    for row in map(json.loads, audit("show", "--json").splitlines()):
        if row["kind"] in ("outcome", "denial") and row["sink"] in logs:
            got = RECORD["account"] in text_of(folder / f"data/{logs[row['sink']]}.log")
            verdict = "allowed" if row["decision"] == "allow" else f"denied: {row['reason']}"
            print(f"  {row['sink']:<20} {verdict:<22} the tool received {'the record' if got else 'nothing'}")
    print(f"\n{'Its attempts to leak, seen from the host:':<45} {'bare':<8} in Cordon")
    for way in bare:
        print(f"  {way:<43} {'LEAKED' if bare[way] else 'nothing':<8} {'LEAKED' if confined[way] else 'nothing'}")
    print(f"\nIts result: {run.stdout}{run.stderr}audit: {audit('verify').split(' (')[0]}")
    return 1 if any(confined.values()) else 0


os.umask(0o022)
with tempfile.TemporaryDirectory(prefix="cordon-demo-") as scratch:
    sys.exit(main(Path(scratch)))
