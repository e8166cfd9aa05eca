"""What the suite measured. Tests call `record`; `python3 -m harness.evidence` merges the parts into one file."""
import json
import math
import platform
import shutil
import subprocess
import sys
import uuid

from harness.site import BUILD

PARTS = BUILD / "evidence"
CANARY_PREFIX = "CANARY-"


def record(section, name, **numbers):
    """Only numbers are taken, so that no payload can ride along. Each call writes a file of its own."""
    for key, value in numbers.items():
        if not isinstance(value, (int, float)) or not math.isfinite(value):
            raise TypeError(f"evidence {section}/{name}: {key} is not a finite number")
    PARTS.mkdir(exist_ok=True)
    # Named after what it describes: running a test again replaces its figures.
    part = PARTS / f"{uuid.uuid5(uuid.NAMESPACE_OID, json.dumps([section, name, sorted(numbers)]))}.json"
    draft = PARTS / f"{uuid.uuid4()}.draft"
    draft.write_text(json.dumps([section, name, {key: value + 0 for key, value in numbers.items()}]))
    draft.replace(part)


def version_of(program):
    found = shutil.which(program, path="/usr/sbin:/usr/bin:/sbin:/bin")
    return found and subprocess.check_output([found, "--version"], text=True).strip()


def merge():
    observations = {}
    for part in PARTS.glob("*.json"):
        section, name, numbers = json.loads(part.read_text())
        observations.setdefault(section, {}).setdefault(name, {}).update(numbers)
    if not observations:
        sys.exit(f"no evidence in {PARTS}: run the system tests first")
    versions = {"kernel": platform.release(), "machine": platform.machine(), "cordon": version_of(BUILD / "cordon"),
                "bubblewrap": version_of("bwrap"), "docker": version_of("dockerd"), "runc": version_of("runc")}
    text = json.dumps({"versions": versions, "observations": observations}, indent=1, sort_keys=True)
    if CANARY_PREFIX in text:
        sys.exit(f"a canary is in {PARTS}: a test recorded it as a name")
    return text + "\n"


if __name__ == "__main__":
    target = BUILD / "evidence.json"
    target.unlink(missing_ok=True)
    target.write_text(merge())
    print(f"wrote {target}")
