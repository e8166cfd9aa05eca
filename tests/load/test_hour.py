"""An hour at the terminal. CORDON_SESSION_SECONDS sets another length."""
import itertools
import os
import random
import time
from collections import namedtuple

from harness.loopback import add_model
from harness.provider import CHAT, Provider, Say
from harness.terminal import Pty, use_terminal
from harness.workspace import Project
from load.marks import role_of

SECONDS = int(os.environ.get("CORDON_SESSION_SECONDS", 3600))
ROLES = {"inspector", "watcher", "bridge", "guard", "courier", "dialer", "collector", "screen", "keeper", "mover"}
KEYS_A_SECOND = 8
# What a role may gain after the warm-up, in KiB. Half of it is the audit's page cache, which fills slowly.
ALLOWANCE = 512
# Like a coding agent: it repaints a status line at each key, and everything at a resize or an answer.
AGENT = r"""
    import http.client, json
    tty.setraw(0)
    history, typed = [], b""

    def paint(*_):
        columns, rows = os.get_terminal_size()
        lines = [f"\x1b[38;5;{len(each) % 256}m\u2502 \u6f22 {each[:columns - 8]}\x1b[m" for each in history[4 - rows:]]
        os.write(1, ("\x1b[H\x1b[2J" + "\r\n".join(lines) + f"\r\nsize {rows}x{columns}.").encode())

    def ask():
        link = http.client.HTTPConnection(os.environ["OPENAI_BASE_URL"].split("/")[2])
        messages = [{"role": "user", "content": each} for each in history]
        body = json.dumps({"model": "chat", "stream": True, "messages": messages})
        link.request("POST", "/v1/chat/completions", body)
        events = [json.loads(line[6:]) for line in link.getresponse() if line.startswith(b"data: {")]
        link.close()
        return "".join(choice["delta"].get("content", "") for event in events for choice in event["choices"])

    signal.signal(signal.SIGWINCH, paint)
    os.write(1, b"\x1b[?1049h\x1b[?2004hready")
    while (key := os.read(0, 1)) != b"\x04":
        if key != b"\r":
            typed += key
            os.write(1, b"\x1b7\x1b[999;1H\x1b[2K\x1b[1m> \x1b[m" + typed + b"\x1b8")
            continue
        history = [*history[-60:], typed.decode()]
        history.append(ask())
        with open("last", "w") as file:
            file.write(history[-1])
        typed = b""
        paint()
"""
Sample = namedtuple("Sample", "pss anonymous rss descriptors")


def sample(process):
    sizes = {line.split()[0]: int(line.split()[1]) for line in process.read("smaps_rollup").splitlines()[1:]}
    return Sample(sizes["Pss:"], sizes["Pss_Anon:"], sizes["Rss:"], len(os.listdir(f"/proc/{process.pid}/fd")))


def processor_seconds(processes):
    """Those of this test and its mock too."""
    ticks = sum(int(field) for each in processes for field in each.read("stat").rpartition(")")[2].split()[11:13])
    return ticks / os.sysconf("SC_CLK_TCK") + time.process_time()


def answer_to(line):
    return f"answer to {line}: " + "and so on " * (int(line) % 97)


def take_turn(pty, turn, chance):
    """Types a line and reads the model's answer. Every third turn also resizes the window."""
    line = f"{turn:07}"
    for key in line + "\r":
        time.sleep(1 / KEYS_A_SECOND)
        pty.type(key.encode())
    pty.expect(f"answer to {line}:".encode())
    if turn % 3 == 0:
        rows, columns = 20 + turn % 41, chance.randint(60, 200)
        pty.resize(rows, columns)
        pty.expect(f"size {rows}x{columns}.".encode())
    drawn, pty.seen = len(pty.seen), b""
    return drawn


def test_a_long_interactive_session_keeps_memory_flat(site):
    command = site.config["agent"]
    project = Project(site).write({"last": ""})
    site.config["agent"] = command
    del site.config["stderr"]
    site.config["limits"].update(duration=f"{SECONDS + 300}s", calls=10 * SECONDS + 100)
    chance, samples, drawn = random.Random(0), [], 0

    def script(request):
        provider.requests.clear()
        return Say(answer_to(request.json["messages"][-1]["content"]))

    with Provider(script) as provider, Pty() as pty:
        add_model(site, provider, CHAT, "chat")
        run = pty.start(use_terminal(site, AGENT))
        pty.expect(b"ready")
        run.known = run.inspector.descendants()
        roles = {role: each for each in [run.inspector, *run.known] if (role := role_of(each))}
        assert set(roles) == ROLES
        began, spent = time.monotonic(), processor_seconds([run.inspector, *run.known])
        for turn in itertools.count(1):
            drawn += take_turn(pty, turn, chance)
            elapsed = time.monotonic() - began
            if elapsed >= len(samples) * max(SECONDS / 120, 3) or elapsed >= SECONDS:
                samples.append({name: sample(process) for name, process in roles.items()})
                if len(samples) % 10 == 1:
                    print(f"{elapsed:5.0f} s: PSS {sum(each.pss for each in samples[-1].values())} KiB, anonymous "
                          f"{sum(each.anonymous for each in samples[-1].values())} KiB", flush=True)
            if elapsed >= SECONDS:
                break
        load = (processor_seconds([run.inspector, *run.known]) - spent) / elapsed
        pty.type(b"\x04")
        pty.finish(run)

    print(f"{elapsed:.0f} s: {turn * 8} keys, {turn} model calls, {turn // 3} resizes, {drawn >> 10} KiB drawn; "
          f"{load:.1%} of a core, with the agent, the mock and this test")
    print(f"{'KiB':10}" + "".join(f"{field:>22}" for field in Sample._fields) + "\n" + " " * 10 +
          f"{'warm, most, last':>22}" * len(Sample._fields))
    warm = len(samples) // 6 + 1
    growth = {}
    for name in roles:
        columns = list(zip(*(each[name] for each in samples[warm:])))
        print(f"{name:10}" + "".join(f"{f'{each[0]}, {max(each)}, {each[-1]}':>22}" for each in columns))
        growth[name] = Sample(*(max(each) - each[0] for each in columns))
    totals = [sum(each.pss for each in together.values()) for together in samples[warm:]]
    print(f"PSS of all roles: {totals[0]} KiB when warm, {max(totals)} at most, {totals[-1]} at last")

    assert run.ending == "completed" and run.report["denied"] == 0, run.stderr
    assert sum(row["sink"] == "chat" for row in run.audit("outcome")) == turn
    project.apply(run)
    assert project.read("last") == answer_to(f"{turn:07}")
    # A library's share of the PSS moves as other programs on the host come and go. The anonymous share does not,
    # and the RSS bounds the rest. A sample can catch a connection or two that are still closing.
    for name, grown in growth.items():
        assert max(grown.anonymous, grown.rss) <= ALLOWANCE and grown.descriptors <= 2, (name, grown)
    assert load < 0.03
