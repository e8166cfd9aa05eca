"""Text mode: the input goes to stdin as it is, and stdout leaves as one audited call to the result sink."""
import os
import pty
import tty

import pytest

from harness.site import PYTHON, wait_until


def text_agent(site, *command):
    site.config["agent"] = {"protocol": "text", "command": list(command)}


def result_rows(run):
    return [(row["kind"], row["decision"], row.get("reason")) for row in run.audit() if "call" in row]


def test_input_and_output_pass_byte_for_byte_as_one_release(either_site):
    site = either_site
    text_agent(site, "/bin/cat")
    data = b"\xef\xbb\xbfnot JSON\r\n\n" + site.canary.encode() + bytes(range(256)) * 4096 + b"no newline"
    with open(site.folder / "out", "wb") as out:
        run = site.run(data, stdout=out)
    assert run.code == 0, run.stderr
    assert (site.folder / "out").read_bytes() == data
    assert result_rows(run) == [("intent", "allow", None), ("outcome", "allow", None)]
    assert [(row["sink"], row["bytes"]) for row in run.audit("intent")] == [("result", len(data))]
    assert site.canary.encode() not in run.leftovers()


@pytest.mark.parametrize("size", [0, 1 << 20], ids=["empty", "unread"])
def test_an_agent_need_not_have_input_or_read_all_of_it(either_site, size):
    text_agent(either_site, "/bin/sh", "-c", "read line; echo done")
    run = either_site.run(b"\n" * size)
    assert (run.code, run.stdout) == (0, "done\n"), run.stderr


def test_output_is_judged_by_the_labels_at_its_end(site):
    site.config["labels"] = {"input": "public", "response_ceiling": "pii"}
    site.config["result"]["ceiling"] = "public"
    site.tool("records", "wait", label="pii")
    site.config["agent"]["protocol"] = "text"
    site.agent("""
        print("written while public", flush=True)
        mcp("tools/call", {"name": "records", "arguments": {"file": "go"}})
    """)
    run = site.start(b"")
    wait_until(site.received)
    site.write("data/go", "")
    run.wait()
    assert (run.code, run.ending, run.stdout) == (4, "result_denied", "")
    assert result_rows(run)[-1] == ("denial", "deny", "sink_ceiling")


@pytest.mark.parametrize("cause", ["ceiling", "no sink", "policy"])
def test_a_denied_result_is_code_4_and_nothing_leaves(site, cause):
    text_agent(site, "/bin/cat")
    if cause == "ceiling":
        site.config["result"]["ceiling"] = "pii"
    elif cause == "no sink":
        del site.config["result"]
    else:
        site.policy("""
            permit (principal, action, resource);
            forbid (principal, action, resource == Resource::"result")
                when { context.arguments.text like "*CANARY*" };
        """)
        assert site.run(b"harmless").stdout == "harmless"
    run = site.run(site.canary.encode())
    assert (run.code, run.ending, run.stdout) == (4, "result_denied", "")
    assert result_rows(run) == [("denial", "deny", "policy" if cause == "policy" else "sink_ceiling")]
    assert site.canary.encode() not in run.leftovers()


def test_limits_hold_at_their_edges(site):
    text_agent(site, "/bin/cat")
    site.config["limits"].update(output="4KiB", input="8KiB", frame="1KiB")
    assert site.run(b"x" * 4096).stdout == "x" * 4096
    run = site.run(b"x" * 4097)
    assert (run.code, run.ending, run.stdout, result_rows(run)) == (4, "output_limit", "", [])
    run = site.run(b"x" * 8193)
    assert (run.code, run.stdout) == (2, "") and "limits.input" in run.stderr


def test_output_of_an_agent_that_never_ends_is_not_released(site):
    text_agent(site, "/bin/sh", "-c", "cat; sleep 600")
    site.config["limits"]["duration"] = "3s"
    run = site.run(site.canary.encode())
    assert (run.code, run.ending, run.stdout, result_rows(run)) == (4, "deadline", "", [])


def test_a_failing_agent_is_code_4_and_its_words_are_released(either_site):
    text_agent(either_site, "/bin/sh", "-c", "cat; echo cannot; exit 3")
    run = either_site.run(b"")
    assert (run.code, run.ending, run.stdout) == (4, "agent_failed", "cannot\n")


def test_control_characters_are_escaped_on_a_terminal(site):
    text_agent(site, PYTHON, "-S", "-c", "import os; os.write(1, os.read(0, 4096))")
    screen, terminal = pty.openpty()
    tty.setraw(terminal)
    data = "é✓\ttab\r\n\x1b]52;c;eA==\x07\x1b[2J\rback\x08\x7f\u009b1m\x00".encode() + b"\x9b\xff\n"
    run = site.run(data, stdout=terminal)
    os.write(terminal, b"END")
    shown = b""
    while not shown.endswith(b"END"):
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert run.code == 0, run.stderr
    assert shown.decode() == (
        "é✓\ttab\n" r"\u001b]52;c;eA==\u0007\u001b[2J\u000dback\u0008\u007f\u009b1m\u0000\u009b\u00ff" "\nEND")
