"""The frames protocol, its limits, and every way in which an agent can break it."""
import json
import os
import re
import subprocess

import pytest

from harness.site import wait_until


def frame(arguments):
    return '{"operation":"echo","arguments":%s}' % arguments


@pytest.mark.parametrize("line, ending", [
    ("hello CANARY", "bad_frame"),
    ("", "bad_frame"),
    ('["CANARY"]', "bad_frame"),
    ('{"operation":"echo","arguments":{},"CANARY":1}', "bad_frame"),
    ('{"operation":"echo"}', "bad_frame"),
    (frame('"CANARY"'), "bad_frame"),
    ('{"operation":"echo","operation":"echo","arguments":{}}', "bad_frame"),
    (frame('{"a":[{"CANARY":1,"CANARY":2}]}'), "bad_frame"),
    (frame('{"a":1,"\\u0061":2}'), "bad_frame"),
    (frame('{"a":"CANARY\udcff"}'), "bad_frame"),
    (frame('{"a":' + "[" * 63 + "]" * 63 + "}"), "bad_frame"),
    (frame("{}") + frame("{}"), "bad_frame"),
    ('{"operation":"CANARY","arguments":{}}', "unknown_operation"),
    (frame('{"a":"CANARY%s"}' % ("x" * 4096)), "frame_limit"),
], ids=lambda value: ascii(value[:40]))
def test_a_bad_line_ends_the_run_with_fixed_text(site, line, ending):
    site.tool("echo")
    site.config["limits"]["frame"] = "4KiB"
    data = line.replace("CANARY", site.canary).encode(errors="surrogateescape") + b"\n"
    site.agent(f"os.write(1, {data!r}); stall()")
    run = site.run()
    assert (run.code, run.ending, run.stdout, site.received()) == (4, ending, "", [])
    assert run.audit()[-1]["reason"] == ending
    assert site.canary.encode() not in run.leftovers()


@pytest.mark.parametrize("code, limits, ending", [
    ("while True: os.write(2, b'x' * 65536)", {"stderr": "1MiB"}, "stderr_limit"),
    ("while True: os.write(1, b'x' * 65536)", {}, "frame_limit"),
    ("while True: result(a='x' * 1000)", {"output": "8KiB"}, "output_limit"),
    ("while True: result()", {"calls": 3}, "call_limit"),
    ("stall()", {"duration": "2s"}, "deadline"),
    ("sys.exit(7)", {}, "agent_failed"),
    ("os.abort()", {}, "agent_failed"),
    ("hoard = [b'x' * (1 << 20) for _ in range(400)]", {"memory": "64MiB"}, "memory_limit"),
], ids=lambda value: value if isinstance(value, str) and " " not in value else "")
def test_a_failure_or_a_passed_limit_ends_the_run(site, code, limits, ending):
    site.config["limits"].update(limits)
    site.agent(code)
    run = site.run()
    assert (run.code, run.ending, run.audit()[-1]["reason"]) == (4, ending, ending)
    assert ending != "call_limit" or len(run.results) == 3


def test_result_is_unknown_without_its_table(site):
    del site.config["result"]
    run = site.run()
    assert (run.ending, run.stdout) == ("unknown_operation", "")


def test_numbers_and_strings_keep_their_exact_value(site):
    site.tool("echo")
    arguments = '{"big":1234567890123456789012345,"tiny":1.0000000000000000000001e-400,"zero":-0,"s":"é\\n\\u0000"}'
    site.agent(f"""
        for operation in ("echo", "result"):
            os.write(1, ('{{ "arguments" : %s, "operation": "%s" }}\\r\\n' % ({arguments!r}, operation)).encode())
            sys.stdin.readline()
    """)
    assert site.run().stdout == arguments + "\n"
    assert arguments in (site.folder / "data/main.jsonl").read_text()


def test_a_reply_carries_text_structure_other_parts_and_the_error_flag(site):
    site.tool("give")
    image = {"type": "image", "data": "AA==", "mimeType": "image/png"}
    content = [{"type": "text", "text": "a"}, {**image, "_meta": {"x": 1}}, {"type": "text", "text": "b"}]
    given = {"content": content, "structuredContent": {"n": 1}, "isError": True, "_meta": {"x": 1}}
    assert site.replies(("give", {"result": given})) == [
        {"allowed": True, "response": "a\nb", "structured": {"n": 1}, "content": [image], "is_error": True}]


def test_pipelined_frames_are_answered_in_order_and_the_last_needs_no_reader(site):
    site.tool("sleep")
    site.agent("""
        for seconds in (0.2, 0, 0.1):
            print(json.dumps({"operation": "sleep", "arguments": {"seconds": seconds}}), flush=True)
        order = [json.loads(json.loads(sys.stdin.readline())["response"])["seconds"] for _ in range(3)]
        print(json.dumps({"operation": "result", "arguments": {"order": order}}), end="")
    """)
    assert site.run().result == {"order": [0.2, 0, 0.1]}


def test_an_agent_that_never_reads_is_held_back_and_the_heartbeat_goes_on(site):
    site.tool("big")
    site.config["limits"].update(duration="4s", frame="3MiB")
    site.agent("""
        while True:
            print(json.dumps({"operation": "big", "arguments": {"size": 2 << 20}}), flush=True)
    """)
    run = site.start()
    wait_until(site.received)
    bridge, peak = run.four()["bridge"], 0
    while not bridge.gone(0.2):
        peak = max([peak, *map(int, re.findall(r"VmHWM:\s+(\d+)", bridge.read("status")))])
    assert (run.wait().ending, len(site.received())) == ("deadline", 1)
    assert 0 < peak < 32 << 10


def test_a_reply_that_crosses_the_bridge_in_pieces_is_one_whole_line(site):
    envelope = len('{"allowed":true,"response":""}')
    sizes = [pieces * 65536 - envelope + extra for pieces in (1, 2, 20) for extra in (-1, 0, 1)]
    site.tool("big")
    replies = site.replies(*[("big", {"size": size}) for size in sizes])
    assert replies == [{"allowed": True, "response": "x" * size} for size in sizes]


def test_a_slow_reader_of_stdout_is_not_taken_for_a_silent_gateway(site):
    site.agent("result(a='x' * 300000)")
    run = site.start()
    assert not run.inspector.gone(3)
    assert run.wait().result == {"a": "x" * 300000}


def test_a_closed_stdout_is_a_failure_not_a_lost_result(site):
    reader, writer = os.pipe()
    os.close(reader)
    run = site.start(stdout=writer)
    os.close(writer)
    assert (run.wait().code, run.ending) == (5, "output_failed")


@pytest.mark.parametrize("data", [
    b'\xef\xbb\xbf{"a": [1, "\xc3\xa9"]}', b'\r\n\r\n{\r\n\t"a": [\r\n 1,\r\n "\\u00e9"]\r\n}\r\n\r\n'])
def test_input_is_the_same_however_it_was_saved(site, data):
    site.config["agent"]["env"] = {"LANG": "C.UTF-8"}
    site.agent("result(line=first_line)")
    assert site.run(data).result == {"line": '{"a":[1,"é"]}\n'}


@pytest.mark.parametrize("data, message", [
    (b'{\n  "a": CANARY\n}', "line 2, column 8: not valid JSON"),
    (b'{"CANARY": 1,\n "CANARY": 2}', "line 2, column 2: a key appears twice"),
    (b'"\xffCANARY"', "line 1, column 2: not valid UTF-8"),
    (b'"CANARY"\n"again"', "line 2, column 1: not valid JSON"),
    (b"", "line 1, column 1"),
    ('"CANARY"'.encode("utf-16"), "UTF-16"),
    (b'"CANARY' + b"x" * 2000 + b'"', "raise limits.input"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_bad_input_is_located_without_an_excerpt(site, data, message):
    site.config["limits"]["input"] = "1KiB"
    run = site.run(data.replace(b"CANARY", site.canary.encode()))
    assert (run.code, run.ending, run.stdout) == (2, "bad_input", "")
    assert message in run.stderr and site.canary.encode() not in run.leftovers()


def test_unreadable_input_is_rejected_before_anything_starts(site):
    controller, terminal = os.openpty()
    for arguments, stdin, message in [(["--input", "absent"], subprocess.DEVNULL, "No such file"),
                                      (["--input", "agent"], subprocess.DEVNULL, "is a folder"),
                                      ([], terminal, "is a terminal")]:
        done = site.cordon("run", site.save(), *arguments, stdin=stdin)
        assert done.returncode == 2 and message in done.stderr and "--input" in done.stderr
    assert site.run_folders() == []
    os.close(controller)
    os.close(terminal)


def test_the_agent_inherits_nothing_and_has_private_scratch_space(any_site):
    site = any_site
    site.env["HOST_ONLY"] = "1"
    site.config["agent"]["env"] = {"LANG": "C.UTF-8"}
    site.config["limits"].update(tmp="1MiB", processes=12)
    site.agent("""
        def fits(path, size):
            try:
                with open(path, "wb") as file:
                    return file.write(b"x" * size) == size
            except OSError:
                return False

        forks = 0
        try:
            while forks < 50:
                os.fork() or stall()
                forks += 1
        except OSError:
            pass
        result(env=sorted(os.environ), forks=forks, stderr=fits("/dev/stderr", 1),
               fits=[fits(folder + "/x", size) for folder in ("/tmp", os.environ["HOME"]) for size in (1000, 2 << 20)])
    """)
    seen = site.run().result
    assert seen.pop("forks") in range(8, 12)
    assert seen == {"env": ["ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "CORDON_MCP_URL", "HOME", "LANG",
                            "OPENAI_API_KEY", "OPENAI_BASE_URL", "PATH"],
                    "stderr": True, "fits": [True, False, True, False]}


def test_the_report_of_a_run_without_a_cgroup_says_so(make_site):
    site = make_site(65534)
    run = site.run()
    assert "memory unenforced" in run.stderr and json.dumps(run.report["memory_enforced"]) == "false"
    site.config["sandbox"]["cgroup"] = "required"
    run = site.run()
    assert run.code == 3 and "systemd-run" in run.stderr and "if-available" in run.stderr


def test_stdout_and_stderr_on_one_slow_pipe_do_not_block_the_gateway(site):
    site.config["stderr"] = {"ceiling": "confidential"}
    site.agent("os.write(2, b'e' * 300000); result(a='#' * 300000)")
    run = site.start(stderr=subprocess.STDOUT)
    assert not run.inspector.gone(1)
    first = os.read(run.child.stdout.fileno(), 4096)
    assert not run.inspector.gone(3)
    assert (run.wait().code, first.count(b"#") + run.stdout.count("#")) == (0, 300000)


def test_a_failed_text_agents_result_is_whole_for_a_slow_reader_and_the_summary_starts_a_line(site):
    site.config["agent"]["protocol"] = "text"
    site.config["stderr"] = {"ceiling": "confidential"}
    site.agent("os.write(2, b'no newline'); print('x' * 300000); sys.exit(1)")
    run = site.start()
    assert not run.inspector.gone(3)
    assert (run.wait().ending, len(run.stdout)) == ("agent_failed", 300001)
    assert run.stderr.startswith("no newline\ncordon: run ") and "its errors are above" in run.stderr


def test_a_fifo_without_a_writer_is_waited_for_only_until_the_deadline(site):
    site.config["limits"]["duration"] = "2s"
    os.mkfifo(site.folder / "fifo")
    assert "limits.duration" in site.cordon("run", site.save(), "--input", "fifo").stderr
