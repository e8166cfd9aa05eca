"""Work that takes seconds is not taken for a dead process."""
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


def test_a_whole_frame_of_tiny_values(site):
    site.tool("big")
    site.agent("result(allowed=call('big', {'size': 1, 'values': [0] * 2_790_000})['allowed'])")
    assert site.run().result == {"allowed": True}
