"""What each command that prints an answer does when stdout will not take it."""
import json
import os

import pytest

from harness.approvals import decide, guarded, pending


@pytest.fixture
def commands(site):
    """One run has ended, and another has a call that waits."""
    ended = site.run().folder
    guarded(site)
    site.agent("result(reply=call('refund', {'amount': 1}))")
    live = site.start()
    (call,) = pending(site)
    examples = site.write("calls.jsonl", json.dumps({"sink": "refund", "arguments": {}}) + "\n")
    answers = [["ps"], ["pending"], ["audit", "show", ended], ["audit", "verify", ended],
               ["try", "cordon.toml", examples], ["try", "cordon.toml", "--from", ended],
               ["suggest", "cordon.toml", ended]]
    yield [*answers, *([*each, "--json"] for each in answers), ["--help"], ["--version"]]
    assert decide(site, call) == 0 and live.wait().code == 0


def test_a_reader_that_has_left_is_no_cause_for_complaint(site, commands):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as unread:
        for command in commands:
            assert site.cordon(*command, stdout=unread).stderr == site.cordon(*command).stderr, command
        watch = site.cordon("watch", stdout=unread)
        assert (watch.returncode, watch.stderr) == (0, "")


def test_a_full_disk_is_a_failure_that_names_its_cause(site, commands):
    with open("/dev/full", "w") as full:
        for command in commands:
            done = site.cordon(*command, stdout=full)
            assert done.returncode == 5 and "cannot write to stdout: No space left" in done.stderr, command
