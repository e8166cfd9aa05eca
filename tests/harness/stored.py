"""Stored runs: ones with every kind of evidence, and ones written here by the documented rule."""
import contextlib
import hashlib
import json
import shutil
import sqlite3

COLUMNS = ["seq", "time_us", "kind", "call", "sink", "decision", "reason", "rule", "labels", "bytes", "digest",
           "latency_us", "tokens_in", "tokens_out", "detail"]
MARCH_2020_US = 1583020800 * 10**6


def keygen(site, name):
    done = site.cordon("keygen", name)
    assert done.returncode == 0, done.stderr
    return site.folder / name


def sign(site):
    """Turns receipts on, and returns the public key's file."""
    site.config.setdefault("audit", {})["sign_key"] = keygen(site, "audit.key").name
    return site.folder / "audit.key.pub"


def transcribe(site, ceiling="confidential"):
    """Turns the transcript on, and returns the auditor's private key's file."""
    site.config["transcript"] = {"ceiling": ceiling, "recipient": "auditor.pub"}
    return keygen(site, "auditor")


def verify(site, folder, *options):
    done = site.cordon("audit", "verify", folder, "--json", *options)
    return json.loads(done.stdout)["status"], done.returncode


def copy_of(site, folder, *left_out):
    target = site.folder / "copy"
    shutil.rmtree(target, ignore_errors=True)
    return shutil.copytree(folder, target, ignore=shutil.ignore_patterns("control.sock", *left_out))


def write_run(folder, rows, started="2020-03-01T00:00:00.000Z"):
    """A finished run with these rows between its start and its end."""
    folder.mkdir(parents=True)
    counts = {"allowed": 0, "denied": 0, "failed": 0}
    rows = [{"kind": "start", "detail": folder.name}, *rows,
            {"kind": "end", "reason": "completed", "detail": json.dumps(counts)}]
    head, stored = "0" * 64, []
    for seq, row in enumerate(rows):
        row = {"seq": seq, "time_us": MARCH_2020_US + seq * 1000, **row}
        line = json.dumps({key: row[key] for key in COLUMNS if key in row}, separators=(",", ":"), ensure_ascii=False)
        head = hashlib.sha256((head + line).encode()).hexdigest()
        stored.append([*map(row.get, COLUMNS), head])
    with contextlib.closing(sqlite3.connect(folder / "audit.db")) as database:
        database.executescript(f"PRAGMA synchronous = OFF; PRAGMA user_version = 1; "
                               f"CREATE TABLE audit(seq INTEGER PRIMARY KEY, {', '.join(COLUMNS[1:])}, hash)")
        database.executemany(f"INSERT INTO audit VALUES({', '.join('?' * 16)})", stored)
        database.commit()
    (folder / "report.json").write_text(json.dumps({
        "format": 1, "run": folder.name, "ending": "completed", "exit_code": 0, "started": started, "built": True,
        "duration_ms": 5, "audit_head": head, "audit_rows": len(rows), "audit_closed": True, **counts}))
    return folder


def calls(count, denied=lambda number: False):
    """The rows of that many calls: to `lookup`, or to `publish` and denied."""
    for number in range(1, count + 1):
        common = {"call": number, "labels": "confidential", "bytes": 20}
        if denied(number):
            yield {"kind": "denial", "sink": "publish", "decision": "deny", "reason": "sink_ceiling", **common}
        else:
            yield {"kind": "intent", "sink": "lookup", "decision": "allow", **common}
            yield {"kind": "outcome", "sink": "lookup", "decision": "allow", "latency_us": 900, **common}
