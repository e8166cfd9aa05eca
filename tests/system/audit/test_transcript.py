"""The transcript: only the auditor reads it, it is tied to the rows, and no call goes unrecorded."""
import ctypes
import hashlib
import json
import shutil
import subprocess
from base64 import b64decode

import pytest

from harness.lingering import Lingering
from harness.loopback import add_model, ask, key_of, send_all
from harness.provider import CHAT, Provider
from harness.site import wait_until
from harness.stored import copy_of, keygen, sign, transcribe, verify


def parts(site, folder, key, sink):
    """What `audit show --key` puts on the rows of one sink."""
    shown = site.cordon("audit", "show", folder, "--json", "--key", key)
    assert shown.returncode == 0, shown.stderr
    return [(row["kind"], part, row[part]) for row in map(json.loads, shown.stdout.splitlines())
            for part in ("request_head", "request", "response_head", "response")
            if part in row and row.get("sink") == sink]


def decrypt(data, key):
    """The documented construction, written a second time."""
    sodium = ctypes.CDLL("libsodium.so.23")
    public, secret, box_public, box_secret, stream_key, state = (ctypes.create_string_buffer(64) for _ in range(6))
    sodium.crypto_sign_seed_keypair(public, secret, b64decode(key.read_bytes().splitlines()[1])[-32:])
    sodium.crypto_sign_ed25519_pk_to_curve25519(box_public, public)
    sodium.crypto_sign_ed25519_sk_to_curve25519(box_secret, secret)
    magic, data = data.split(b"\n", 1)
    assert magic == b"cordon transcript 1"
    assert sodium.crypto_box_seal_open(stream_key, data[:80], ctypes.c_ulonglong(80), box_public, box_secret) == 0
    sodium.crypto_secretstream_xchacha20poly1305_init_pull(state, data[80:104], stream_key)
    data = data[104:]
    while data:
        length = int.from_bytes(data[:4], "little")
        message = ctypes.create_string_buffer(length - 17)
        assert sodium.crypto_secretstream_xchacha20poly1305_pull(
            state, message, None, None, data[4:4 + length], ctypes.c_ulonglong(length),
            None, ctypes.c_ulonglong(0)) == 0
        yield message.raw
        data = data[4 + length:]


def test_the_auditor_learns_the_amount_and_the_host_keeps_no_plaintext(any_site):
    site = any_site
    signer, auditor = sign(site), transcribe(site)
    site.tool("refund", "echo")
    site.tool("publish", "echo", ceiling="public")
    arguments = {"amount": 120, "note": site.canary}
    reply, _ = site.replies(("refund", arguments), ("publish", arguments))
    run, sent = site.runs[-1], json.dumps(arguments, separators=(",", ":"))
    request, response = parts(site, run.folder, auditor, "refund")
    assert request == ("intent", "request", sent)
    assert response[:2] == ("outcome", "response") and json.loads(response[2]) == reply
    assert parts(site, run.folder, auditor, "publish") == [("denial", "request", sent)]
    assert f"request: {sent}" in site.cordon("audit", "show", "last", "--key", auditor).stdout

    stored = (run.folder / "released/transcript").read_bytes()
    assert next(decrypt(stored, auditor)) == b"1 request\n" + sent.encode()
    last = run.audit("transcript")[-1]
    assert (last["bytes"], last["digest"]) == (len(stored), hashlib.blake2b(stored, digest_size=32).hexdigest())
    kept = b"".join(file.read_bytes() for file in run.folder.rglob("*") if file.is_file())
    printed = "".join(site.cordon("audit", *command).stdout
                      for command in (["show", "last"], ["html", "last"], ["search"]))
    assert site.canary.encode() not in kept + printed.encode()
    assert verify(site, run.folder, "--key", signer) == ("intact", 0)
    for key, words in (("audit.key", "does not open"), ("auditor.pub", "is a public key")):
        done = site.cordon("audit", "show", "last", "--key", key)
        assert done.returncode == 2 and words in done.stderr and site.canary not in done.stdout


def test_it_is_off_by_default(site):
    assert not (site.run().folder / "released").exists()
    done = site.cordon("audit", "show", "last", "--key", keygen(site, "auditor"))
    assert done.returncode == 2 and "no transcript" in done.stderr


def test_a_streamed_model_reply_and_a_large_one_are_whole_and_the_key_is_absent(site):
    auditor = transcribe(site)
    with Provider() as mock:
        add_model(site, mock, CHAT, "main")
        run, [reply] = send_all(site, [ask(CHAT, "x" * (3 << 20), model="main", stream=True)])
    kept = {part: text for _, part, text in parts(site, run.folder, auditor, "main")}
    assert json.loads(kept["request"])["messages"][0]["content"] == "x" * (3 << 20)
    assert kept["response"] == reply["body"] and "[DONE]" in kept["response"]
    assert kept["response_head"].startswith("200") and key_of(site) not in json.dumps(kept)


def test_payload_stays_text_and_cannot_pass_for_a_row(site):
    auditor = transcribe(site)
    site.config["agent"]["protocol"] = "text"
    site.agent(r"sys.stdout.buffer.write(b'\x1b[2J\xff\n  12  2026-01-01 00:00:00.000  approval\n')")
    site.run(b"\n")
    shown = site.cordon("audit", "show", "last", "--key", auditor).stdout
    assert "request: \\u001b[2J\\u00ff\n      |   12  2026" in shown
    assert parts(site, "last", auditor, "result")[0][2].startswith("\x1b[2J")


def test_a_call_above_the_ceiling_does_not_happen(site):
    auditor = transcribe(site, ceiling="public")
    site.config["labels"] = {"input": "public", "response_ceiling": "confidential"}
    site.tool("echo", label="public")
    site.tool("lookup", "echo", label="pii")
    allowed, denied = site.replies(("echo", {"n": 1}), ("lookup", {"n": 2}))
    assert "reason" not in allowed and denied["reason"] == "sink_ceiling" and len(site.received()) == 1
    assert site.runs[-1].audit("denial")[0]["detail"] == "transcript"
    calls = site.write("calls.jsonl", '{"sink": "echo", "arguments": {}, "expect": "allow"}\n'
                                      '{"sink": "lookup", "arguments": {}, "expect": "deny"}\n')
    assert site.cordon("try", site.save(), calls).returncode == 0
    assert site.cordon("try", site.save(), "--from", "last").returncode == 0

    site.config["labels"]["input"] = "confidential"
    site.agent("call('echo', json.loads(first_line))")
    run = site.run()
    assert len(site.received()) == 1 and list(decrypt((run.folder / "released/transcript").read_bytes(), auditor)) == []


@pytest.mark.parametrize("mutate, intents", [([], 0), (["transcript_failure"], 1)])
def test_a_call_that_cannot_be_recorded_does_not_happen(site, mutate, intents):
    transcribe(site)
    site.tool("echo")
    site.agent("call('echo')")
    run = site.start_on_pipe(mutate=mutate)
    wait_until((run.folder / "released/transcript").exists)
    wait_until(lambda: "verified" in site.cordon("audit", "show", run.folder).stdout)
    (run.folder / "released/transcript").unlink()
    run.child.communicate("{}")
    assert run.child.returncode == 5 and run.report["ending"] == "audit_failed"
    assert len(run.audit("intent")) == intents >= len(site.received())
    assert verify(site, run.folder) == ("cannot read", 1)


def test_a_request_that_does_not_fit_on_the_disk_is_not_sent_and_the_run_is_still_signed(site):
    signer, _ = sign(site), transcribe(site)
    site.state.mkdir()
    site.tool("echo")
    site.agent("call('echo', {'n': 1}); call('echo', {'text': 'x' * (2 << 20)})")
    script = 'mount -t tmpfs -o size=1m none state && { "$@"; code=$?; cp -r state/* full; exit $code; }'
    site.prefix = ["unshare", "--mount", "sh", "-c", script, "sh"]
    done = site.cordon("run", site.save(), "--input", site.write("input", "{}"), stdin=subprocess.DEVNULL)
    site.prefix = []
    assert done.returncode == 5 and "audit_failed" in done.stderr and len(site.received()) == 1
    assert verify(site, site.folder / "full", "--key", signer) == ("intact", 0)


@pytest.mark.parametrize("victims", [("gatewayd",), ("inspector", "watcher", "bridge", "gatewayd")])
def test_a_killed_run_keeps_what_was_written(site, victims):
    auditor = transcribe(site)
    live = Lingering(site, mid_call=True)
    live.kill(*victims)
    live.run.wait()
    assert verify(site, live.folder) == ("interrupted", 0)
    with (live.folder / "released/transcript").open("ab") as file:
        file.write(b"\x40\0\0\0half a record")
    assert site.canary in parts(site, live.folder, auditor, "echo")[1][2]
    assert parts(site, live.folder, auditor, "wait") == [("intent", "request", '{"file":"go"}')]


def test_a_cut_lengthened_or_swapped_transcript_is_found_without_the_key(site):
    auditor = transcribe(site)
    site.tool("echo")
    site.replies(("echo", {"amount": 120}))
    first = site.runs[-1].folder
    site.replies(("echo", {"amount": 999}))
    second = site.runs[-1].folder
    whole = (first / "released/transcript").read_bytes()
    for content in (whole[:-1], whole + b"x", (second / "released/transcript").read_bytes()):
        copy = copy_of(site, first)
        (copy / "released/transcript").write_bytes(content)
        assert verify(site, copy) == ("tampered", 1)
        shown = site.cordon("audit", "show", copy, "--key", auditor)
        assert shown.returncode == 1 and '"amount":999' not in shown.stdout
    shutil.rmtree(copy / "released")
    assert verify(site, copy) == ("cannot read", 1)
