"""Work that takes seconds is not taken for a dead process."""
import os
import subprocess

import pytest

from harness.loopback import add_model, ask, http_agent
from harness.provider import CHAT, Provider, Raw


def test_a_stream_of_one_and_a_half_million_events(site):
    body = b"data: {}\n\n" * 1_500_000 + b"data: [DONE]\n\n"
    site.config["limits"]["duration"] = "10m"
    site.policy("permit(principal, action, resource);")
    with Provider([Raw(body, headers=(("Content-Type", "text/event-stream"),))]) as provider:
        add_model(site, provider, CHAT)
        http_agent(site, "result(size=len(exchange(request(*given))['body']))")
        assert site.start(ask(CHAT, stream=True)).wait(600).result == {"size": len(body)}


@pytest.fixture
def loaded_host():
    spinners = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(4 * os.cpu_count())]
    yield
    for spinner in spinners:
        spinner.kill()
        spinner.wait()


def test_a_whole_frame_of_tiny_values(site, loaded_host):
    site.tool("big")
    site.agent("result(allowed=call('big', {'size': 1, 'values': [0] * 2_790_000})['allowed'])")
    assert site.run().result == {"allowed": True}
