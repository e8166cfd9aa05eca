"""gatewayd against a bridge that has been taken over: the test writes to the bridge's own socket."""
import ctypes
import os
import struct

import pytest

from harness.site import wait_until

FRAME_CALL, MCP_CALL, MODEL_CALL, TEXT, ERRORS, CANCEL, REFUSAL, PING, PONG, WELCOME, INPUT = range(11)
PIDFD_GETFD, GATEWAYD_SLOT = 438, 5


def message(kind, body=b"{}", detail=0, size=None, number=1000):
    return struct.pack("=IIHBB", len(body) if size is None else size, number, detail, kind, 0) + body


def speak_as_bridge(site, data):
    site.tool("a_echo", "echo")
    site.tool("b_public", "echo", ceiling="public")
    site.tool("c_wait", "wait")
    site.config["limits"].update(calls=100, frame="4KiB", stderr="1KiB", output="16KiB")
    site.agent("result(); stall()")
    run = site.start()
    run.child.stdout.readline()
    bridge = run.four()["bridge"]
    link = ctypes.CDLL(None).syscall(PIDFD_GETFD, bridge.fd, GATEWAYD_SLOT, 0)
    assert os.write(link, data) == len(data)
    os.close(link)
    return run


def calls(count, detail=1, body=b"{}"):
    return b"".join(message(MCP_CALL, body, detail, number=1000 + each) for each in range(count))


@pytest.mark.parametrize("data, ending", [
    (message(FRAME_CALL, detail=3), "bad_message"),
    (message(FRAME_CALL, b'{"a":1,"a":2}'), "bad_message"),
    (message(MCP_CALL, detail=0xffff), "bad_message"),
    (message(MODEL_CALL, b"/v1/files\n\n{}"), "bad_message"),
    (message(TEXT), "bad_message"),
    (message(INPUT), "bad_message"),
    (message(REFUSAL, b"", detail=99), "bad_message"),
    (calls(70, 2, b'{"file":"never"}'), "bad_message"),
    (message(FRAME_CALL, b"", size=1 << 31), "frame_limit"),
    (message(ERRORS, b"x" * 1025), "stderr_limit"),
    (calls(100), "call_limit"),
    (calls(9, 1, b'{"a":"%s"}' % (b"x" * 2000)), "output_limit"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_gatewayd_enforces_the_catalog_and_every_budget_again(site, data, ending):
    run = speak_as_bridge(site, data).wait()
    assert (run.ending, run.audit()[-1]["reason"]) == (ending, ending)
    assert all(call["params"]["name"] == "wait" for call in site.received())


def test_the_bridge_has_the_agents_powers_and_no_more(site):
    run = speak_as_bridge(site, message(MCP_CALL, detail=1) + message(MCP_CALL, b'{"to":"a"}', detail=0))
    assert [call["params"]["arguments"] for call in wait_until(site.received)] == [{"to": "a"}]
    assert [row["reason"] for row in run.audit("denial")] == ["sink_ceiling"]
