"""Receipts: who can verify them, what they cover, and who cannot reach the key."""
import base64
import hashlib
import json
import os
import random
import re
import shutil
import signal
import subprocess

import pytest

from harness.lingering import Lingering
from harness.manual import example
from harness.site import CACHE, FIXTURES, wait_until
from harness.stored import copy_of, keygen, sign, transcribe, verify

COSIGN = CACHE / "cosign/bin"


def statement(folder):
    return json.loads(base64.b64decode(json.loads((folder / "receipt.json").read_text())["payload"]))


def holds(process, needle):
    with open(f"/proc/{process.pid}/mem", "rb", buffering=0) as memory:
        return any(needle in os.pread(memory.fileno(), int(end, 16) - int(start, 16), int(start, 16))
                   for start, end in re.findall(r"^(\w+)-(\w+) rw", process.read("maps"), re.M))


@pytest.fixture
def signed(site):
    key = sign(site)
    site.tool("echo")
    site.tool("publish", "echo", ceiling="public")
    site.replies(("echo", {"a": site.canary}), ("publish", {"a": site.canary}))
    return site.runs[-1], key


def test_keygen_writes_a_pair_that_openssl_reads_and_overwrites_nothing(site):
    key = keygen(site, "my key")
    public = subprocess.check_output(["openssl", "pkey", "-in", key, "-pubout"])
    assert public == (site.folder / "my key.pub").read_bytes() and key.stat().st_mode & 0o777 == 0o600
    secret = key.read_bytes()
    assert site.cordon("keygen", key).returncode == 2 and key.read_bytes() == secret
    key.unlink()
    assert site.cordon("keygen", key).returncode == 2 and not key.exists()


def test_a_key_from_openssl_signs_however_it_was_saved(any_site):
    site = any_site
    pem = subprocess.check_output(["openssl", "genpkey", "-algorithm", "ed25519"])
    public = subprocess.check_output(["openssl", "pkey", "-pubout"], input=pem)
    for name, content in (("key", pem), ("key.pub", public)):
        path = site.write(name, b"\xef\xbb\xbf\r\n" + content.replace(b"\n", b"\r\n") + b"\r\n")
        path.chmod(0o600)
        os.chown(path, site.user or 0, -1)
    site.config["audit"] = {"sign_key": "key"}
    assert verify(site, site.run().folder, "--key", "key.pub") == ("intact", 0)


def test_the_receipt_states_the_head_the_configuration_the_ending_and_the_counts(site, signed):
    run, key = signed
    said = statement(run.folder)
    config = hashlib.sha256((site.folder / "cordon.toml").read_bytes()).hexdigest()
    assert {each["name"]: each["digest"]["sha256"] for each in said["subject"]} == {
        "report.json": hashlib.sha256((run.folder / "report.json").read_bytes()).hexdigest(),
        "audit_head": run.audit()[-1]["hash"], "configuration": config}
    assert said["predicate"] == run.report | {"config_sha256": config}
    assert [said["predicate"][name] for name in ("ending", "allowed", "denied")] == ["completed", 2, 1]
    assert site.canary not in json.dumps(said) and site.canary.encode() not in run.leftovers()
    assert verify(site, run.folder, "--key", key) == ("intact", 0)
    assert verify(site, run.folder, "--key", f"{keygen(site, 'other')}.pub") == ("tampered", 1)
    wrong = site.cordon("audit", "verify", run.folder, "--key", "audit.key")
    assert wrong.returncode == 2 and "is a private key" in wrong.stderr

    # A whole run, from the same key, does not lend its receipt to another.
    folder = run.folder
    shutil.copy(folder / "receipt.json", other := site.run([]).folder)
    assert verify(site, other, "--key", key) == ("tampered", 1)
    (folder / "receipt.json").unlink()
    assert (verify(site, folder), verify(site, folder, "--key", key)) == (("intact", 0), ("unsigned", 1))
    assert verify(site, folder, "--strict") == ("unsigned", 1)


@pytest.mark.parametrize("program", ["openssl", "cosign"])
@example("audit.md", with_openssl="openssl", with_cosign="cosign")
def test_the_documented_commands_verify_a_receipt_offline(site, signed, program, with_openssl, with_cosign):
    script = (with_cosign if program == "cosign" else with_openssl).text
    if program == "cosign" and not (COSIGN / "cosign").exists():
        pytest.skip("cosign is not installed; tests/cosign/install needs micromamba")
    run, key = signed
    folder = copy_of(site, run.folder)

    def accepted():
        done = subprocess.run(["unshare", "--net", "bash", "-euo", "pipefail", "-c", script], cwd=folder,
                              env={"PATH": f"{COSIGN}:/usr/bin:/bin", "HOME": str(folder)})
        return done.returncode == 0

    shutil.copy(f"{keygen(site, 'other')}.pub", folder / key.name)
    assert not accepted()
    shutil.copy(key, folder)
    assert accepted()
    (folder / "report.json").write_text((folder / "report.json").read_text().replace('"denied":1', '"denied":0'))
    assert not accepted()


def test_every_ending_that_the_inspector_survives_has_a_receipt(any_site):
    site = any_site
    key = sign(site)

    def check(run, ending, status):
        assert run.wait().ending == statement(run.folder)["predicate"]["ending"] == ending
        assert verify(site, run.folder, "--key", key) == (status, int(status != "intact"))

    site.agent("sys.exit(3)")
    check(site.start(), "agent_failed", "intact")
    check(site.start(b"{not json"), "bad_input", "intact")
    site.server("main", sha256="0" * 64)
    check(site.start(), "refused", "intact")
    for name, number, ending, status in (("inspector", signal.SIGTERM, "stopped", "intact"),
                                         ("watcher", signal.SIGKILL, "watcher_lost", "intact"),
                                         ("gatewayd", signal.SIGKILL, "gateway_lost", "interrupted")):
        live = Lingering(site)
        live.four[name].send(number)
        check(live.run, ending, status)

    assert site.cordon("reap").returncode == 0
    live = Lingering(site)
    assert verify(site, live.folder, "--key", key) == ("running", 1)
    live.kill("inspector")
    live.orphaned("inspector_lost")
    assert not (live.folder / "receipt.json").exists()
    assert verify(site, live.folder, "--key", key) == ("interrupted", 1)


def test_the_key_is_in_the_inspectors_memory_and_no_other(any_site):
    site = any_site
    sign(site)
    encoded = (site.folder / "audit.key").read_bytes().splitlines()[1]
    seed = base64.b64decode(encoded)[-32:]
    live = Lingering(site)
    assert holds(live.run.inspector, seed) and not holds(live.run.inspector, encoded[-40:])
    assert len(live.run.known) > 6
    assert not [each.pid for each in live.run.known if holds(each, seed) or holds(each, encoded[-40:])]


@pytest.mark.parametrize("mutate, inherited", [([], False), (["key_wipe"], True)])
def test_a_fork_of_the_inspector_does_not_inherit_the_key(site, mutate, inherited):
    sign(site)
    seed = base64.b64decode((site.folder / "audit.key").read_bytes().splitlines()[1])[-32:]
    # Each child is held on its way into execve, while it is still a copy of the inspector.
    site.prefix = ["strace", "-f", "-o", "/dev/null", "-e", "trace=execve", "-e", "inject=execve:delay_enter=2s:when=1"]
    run = site.start(mutate=mutate)

    def fork():
        return next((child for inspector in run.inspector.children() for child in inspector.children()
                     if child.read("syscall").startswith("59 ") and child.read("comm") == inspector.read("comm")), None)

    assert holds(wait_until(fork), seed) == inherited


def test_no_sandbox_may_be_shown_the_key(site):
    sign(site)
    (site.folder / "keys").mkdir()
    key = (site.folder / "audit.key").rename(site.folder / "keys/audit.key")
    (site.folder / "audit.key").symlink_to(key)

    def refused(words):
        done = site.cordon("run", site.save())
        assert done.returncode == 2 and words in done.stderr and not site.run_folders(), done.stderr

    site.config["sandbox"]["read_only"]["/keys"] = "keys"
    refused("a key file")
    del site.config["sandbox"]["read_only"]["/keys"]
    site.server("main", read=["keys"])
    refused("a key file")
    del site.config["servers"]
    site.config["workspace"] = {"path": "keys", "ceiling": "confidential"}
    refused("a key file")
    del site.config["workspace"]
    os.link(key, site.folder / "agent/innocent")
    refused("hard link")
    (site.folder / "agent/innocent").unlink()
    key.chmod(0o644)
    refused("chmod 600")
    key.write_text(site.canary)
    refused("cordon keygen")


def test_any_changed_byte_gives_a_failure_or_the_same_meaning(site):
    key, auditor = sign(site), transcribe(site)
    site.tool("echo")
    site.replies(("echo", {"amount": 120}))
    folder = copy_of(site, site.runs[-1].folder)

    def meaning():
        return (site.cordon("audit", "show", folder, "--json", "--key", auditor).stdout,
                json.loads((folder / "report.json").read_text()), statement(folder))

    original, chance, failures = meaning(), random.Random(15), {}
    for name in ("report.json", "audit.db", "receipt.json", "released/transcript"):
        whole = (folder / name).read_bytes()
        for _ in range(40):
            at = chance.randrange(len(whole))
            changed = whole[at] ^ chance.choice([1, 2, 32, chance.randrange(1, 256)])
            (folder / name).write_bytes(whole[:at] + bytes([changed]) + whole[at + 1:])
            code = site.cordon("audit", "verify", folder, "--key", key).returncode
            assert code in (1, 2) or (code == 0 and meaning() == original), (name, at, changed)
            failures[name] = failures.get(name, 0) + (code != 0)
        (folder / name).write_bytes(whole)
    assert failures["report.json"] == failures["released/transcript"] == 40 and min(failures.values()) > 10


def test_a_run_stored_with_receipt_1_and_transcript_1_opens_whole(site):
    sample = FIXTURES / "receipt-1"
    assert verify(site, sample, "--key", sample / "sample.key.pub") == ("intact", 0)
    shown = site.cordon("audit", "show", sample, "--key", sample / "sample.key")
    assert shown.returncode == 0 and "C-1042 is on the gold plan" in shown.stdout


def test_scope_takes_a_verified_receipt_for_authorization_and_correlation_alone(site, signed):
    run, key = signed

    def assess(sink, *options):
        site.write("scope.toml", f'[effect]\nname = "order"\n[paths.tool]\nkind = "gateway"\nsink = "{sink}"\n')
        return site.cordon("scope", "scope.toml", "--json", "--evidence", run.folder / "receipt.json", *options)

    for sink, asserted in (("echo", {"authorization", "correlation"}), ("publish", {"authorization"}),
                           ("other", set())):
        report = json.loads(assess(sink, "--key", key).stdout)
        assert {name for name, claim in report["claims"].items() if claim["verdict"] == "ASSERTED"} == asserted
        assert all(each["class"] == "receipt" and run.folder.name in each["source"]
                   for each in report["paths"][0]["evidence"])
    assert assess("echo").returncode == assess("echo", "--key", f"{keygen(site, 'other')}.pub").returncode == 2
    (run.folder / "audit.db").unlink()
    assert assess("echo", "--key", key).returncode == 2
