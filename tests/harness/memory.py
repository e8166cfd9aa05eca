"""Large inputs and requests, and the most memory that Cordon's own processes have held for them at one time."""
import json
from pathlib import Path

from harness.loopback import add_model, http_agent
from harness.provider import CHAT, Provider, Say


def payload_peak(run):
    """By the kernel's count for the cgroup that the guard shares with all that hold payload. None without one."""
    guard = run.four()["gatewayd"].pid
    for group in run.cgroups():
        for name in ("memory.peak", "memory.max_usage_in_bytes"):
            if Path(group, name).exists() and str(guard) in Path(group, "cgroup.procs").read_text().split():
                return int(Path(group, name).read_text())
    return None


def peak_for_input(site, data):
    site.config["limits"].update(input="128MiB", frame="64KiB")
    site.agent("result(size=len(first_line)); stall()")
    run = site.start(data)
    assert json.loads(run.child.stdout.readline())["size"] > len(data) / 8
    return payload_peak(run)


def peak_for_model_request(site, size):
    """A conversation of that many bytes, judged by a policy."""
    site.config["limits"]["frame"] = "64MiB"
    site.policy("permit(principal, action, resource); "
                'forbid(principal, action, resource) when { context has arguments.n && context.arguments.n > 1 };')
    with Provider([Say("Hello")]) as provider:
        add_model(site, provider, CHAT)
        http_agent(site, r"""
            turns = [{"role": "user", "content": "a line of source code\n" * 87}] * (given // 2030)
            text = json.dumps({"model": "openai-chat", "messages": turns})
            result(status=answer(connect(request("/v1/chat/completions", text)))["status"])
            stall()
        """)
        run = site.start(size)
        assert json.loads(run.child.stdout.readline()) == {"status": 200}
        return payload_peak(run)
