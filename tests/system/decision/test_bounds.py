"""What an agent within its limits can make the bridge and the guard hold, and do in one turn."""
import json

import pytest

from harness import memory
from harness.loopback import add_model, ask, http_agent
from harness.provider import CHAT, Provider, Raw, Say
from harness.site import wait_until

MIB = 1 << 20
EVENT_STREAM = (("Content-Type", "text/event-stream"),)
# Answers calls without parsing them, once the file "go" exists. With "slow-list", lists only then too.
QUIET_SERVER = r"""
import json, os, re, sys, time
def send(**message): print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
def await_go():
    while not os.path.exists("data/go"): time.sleep(0.02)
listed, held = False, []
for line in sys.stdin.buffer:
    found = re.match(rb'{"jsonrpc":"2.0","id":(\d+),"method":"([a-z/]+)"', line)
    number, method = (int(found[1]), found[2]) if found else (0, b"")
    if method == b"initialize":
        send(id=number, result={"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}})
    elif method == b"tools/list":
        if listed: await_go()
        send(id=number, result={"tools": [{"name": "take"}]})
        if not listed and sys.argv[1] == "slow-list": send(method="notifications/tools/list_changed")
        listed = True
    elif method == b"tools/call":
        held.append(number)
        while len(held) >= int(sys.argv[2]) and held:
            for number in held: send(id=number, result={"content": []})
            held = []
    elif found:
        send(id=number, error={"code": -32601, "message": "no"})
"""
MANY_CALLS = """
    import threading
    count, unit, times = given
    arguments = '{"a":[' + ",".join([unit] * times) + "]}"
    text = tool_call("take", "ARGUMENTS").split("\\r\\n\\r\\n")[1].replace('"ARGUMENTS"', arguments)
    whole = request("/mcp", text).encode()
    replies = []
    def one():
        with connect() as link:
            link.sendall(whole)
            reply = answer(link)
        # On a starved host, the bridge can spend a request's ten seconds on the others.
        if reply["status"] == 408: return one()
        replies.append(reply["body"])
    threads = [threading.Thread(target=one) for _ in range(count)]
    for thread in threads: thread.start()
    time.sleep(2)
    result()
    for thread in threads: thread.join()
    result(good=sum('"content":[]' in reply for reply in replies))
    stall()
"""


def quiet_server(site, listing="quick", together=1):
    site.write("quiet.py", QUIET_SERVER)
    site.config["servers"] = {"main": {"command": ["/usr/bin/python3", "-S", "quiet.py", listing, str(together)],
                                       "read": ["./quiet.py"], "write": ["./data"], "unmeasured": True}}
    site.tool("take")
    site.config["limits"].update(duration="5m", call_timeout="5m", greeting="5m")


def peak(run):
    """The most that each of the two has ever held, added up."""
    return sum(int(run.four()[name].status("VmHWM")[0]) << 10 for name in ("bridge", "gatewayd"))


@pytest.mark.parametrize("listing, together, calls, most", [
    ("quick", 63, (63, "[" * 20 + "]" * 20, 12_000), 256 * MIB),
    ("slow-list", 1, (20, "0", 4 * MIB - 200), 512 * MIB),
], ids=["nested", "tiny-values"])
def test_open_calls_stay_within_the_stated_total(site, listing, together, calls, most):
    quiet_server(site, listing, together)
    if listing == "quick":
        site.policy("permit(principal, action, resource);")
    http_agent(site, MANY_CALLS)
    run = site.start(calls)
    run.child.stdout.readline()
    site.write("data/go", "")
    assert json.loads(run.child.stdout.readline()) == {"good": calls[0]}
    assert peak(run) < most


# The parser's first pass over more tokens than these could outlast the guard's timeout on a busy machine.
@pytest.mark.parametrize("unit, megabytes, most", [
    (b"-0.123456,", 60, 4), (b'{"id":1,"name":"Ada"},', 30, 4), (b"7,", 15, 6),
], ids=["numbers", "records", "single-digits"])
def test_a_large_input_takes_a_few_times_its_size(site, unit, megabytes, most):
    data = b"[" + unit * (megabytes * 1_000_000 // len(unit)) + b"0]"
    assert memory.peak_for_input(site, data) < most * len(data)


def test_a_large_model_request_takes_a_few_times_its_size(site):
    assert memory.peak_for_model_request(site, 30_000_000) < 4 * 30_000_000


def test_long_text_passes_with_its_meaning_whole(site):
    texts = ['a "line"\n' * 5000, "short", "caf\u00e9 / \U0001f600\x01" * 5000]
    image = {"type": "image", "data": "A" * 50_000, "mimeType": "image/png"}
    site.tool("give")
    [reply] = site.replies(("give", {"result": {"content": [
        {**image, "_meta": {"a": 1}}, *({"type": "text", "text": text} for text in texts)]}}))
    assert reply == {"allowed": True, "response": "\n".join(texts), "content": [image]}


def test_a_call_whose_client_left_while_it_waited_for_room_never_goes(site):
    site.tool("wait")
    site.tool("echo")
    http_agent(site, r"""
        def start(name, arguments):  # Without a length, a request claims the room of a whole frame.
            head, text = tool_call(name, {**arguments, "padding": "x" * 70_000}).split("\r\n\r\n")
            link = connect(head.rpartition("\r\n")[0] + "\r\nTransfer-Encoding: chunked\r\n\r\n"
                           + f"{len(text):x}\r\n{text}\r\n")
            time.sleep(0.2)
            link.sendall(b"0\r\n\r\n")
            return link
        links = [start("wait", {"file": "go"}) for _ in range(5)]
        start("echo", {"given": "up"}).close()
        result()
        for link in links: answer(link)
        result(last=answer(start("echo", {"given": "time"}))["status"])
    """)
    run = site.start()
    run.child.stdout.readline()
    site.write("data/go", "")
    assert run.wait().result == {"last": 200}
    assert [call["params"]["arguments"].get("given") for call in site.received()] == [None] * 5 + ["time"]


def test_thousands_of_rules_over_megabytes_are_not_taken_for_silence(site):
    quiet_server(site)
    site.policy("permit(principal, action, resource);" + "".join(
        f'forbid(principal, action, resource) when {{ context has arguments.a && context.arguments.a like "*k{n}*" }};'
        for n in range(2000)))
    site.agent("result(allowed=call('take', {'a': 'x' * 8_000_000})['allowed'])")
    assert site.start().wait(300).result == {"allowed": True}


def test_a_long_stream_to_a_slow_reader_arrives_whole_in_little_memory(site):
    event = b'data: {"choices":[{"delta":{"content":"%s"}}]}\n\n' % (b"x" * 1000)
    count = 60_000
    site.config["limits"]["duration"] = "5m"
    with Provider([Raw(event * count + b"data: [DONE]\n\n", headers=EVENT_STREAM)]) as provider:
        add_model(site, provider, CHAT)
        http_agent(site, """
            response = begin(connect(request(*given)))
            time.sleep(3)
            result(size=sum(map(len, iter(lambda: response.read(1 << 16), b""))))
            stall()
        """)
        run = site.start(ask(CHAT, stream=True))
        assert json.loads(run.child.stdout.readline()) == {"size": len(event) * count + 14}
        assert peak(run) < 48 * MIB


def test_a_stream_that_the_agent_leaves_is_not_recorded_as_allowed(site):
    event = b'data: {"choices":[{"delta":{"content":"%s"}}]}\n\n' % (b"x" * 1000)
    site.config["limits"]["frame"] = "64KiB"
    with Provider([Raw(event * 30_000 + b"data: [DONE]\n\n", headers=EVENT_STREAM)]) as provider:
        add_model(site, provider, CHAT)
        http_agent(site, "link = connect(request(*given)); link.recv(1); time.sleep(2); link.close(); stall()")
        run = site.start(ask(CHAT, stream=True))
        [outcome] = wait_until(lambda: run.audit("outcome"))
    assert (outcome["decision"], outcome["reason"]) == ("error", "cancelled")


def test_a_conversation_does_not_count_against_the_output_limit(site):
    site.config["agent"]["protocol"] = "text"
    site.config["limits"]["output"] = "64KiB"
    with Provider([Say("Hello")]) as provider:
        add_model(site, provider, CHAT)
        site.agent("print([post(*json.loads(first_line))[0] for _ in range(3)])")
        assert site.run(ask(CHAT, "x" * 50_000)).stdout == "[200, 200, 200]\n"
    site.config["limits"]["output"] = "1TiB"
    assert site.cordon("check", site.save()).returncode == 0
