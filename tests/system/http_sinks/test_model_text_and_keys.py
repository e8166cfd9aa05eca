"""A model's text is whole or its call fails, whatever word the provider's key is."""
import base64
import json
import urllib.parse

import pytest

from harness.loopback import add_model, ask, key_of, send_all
from harness.provider import CHAT, MESSAGES, RESPONSES, Provider, Raw, Say


@pytest.mark.parametrize("key, whole", [("development", False), ("lm-studio", True), ("sk-no-key-required", True)])
def test_a_model_that_says_its_key(site, key, whole):
    text = f"Use {key} here," + " and so on" * 9  # A stream comes in halves, and the first has all of it.
    with Provider() as provider:
        add_model(site, provider, CHAT)
        site.write("model.key", key)
        provider.script = [Say(text)]
        run, replies = send_all(site, [ask(CHAT), ask(CHAT, stream=True)])
    assert [row["decision"] for row in run.audit("outcome")[:2]] == ["allow" if whole else "error"] * 2
    assert [key in reply["body"] for reply in replies] == [whole] * 2 and "[removed]" not in json.dumps(replies)


def chat(delta, index=0):
    return {"choices": [{"index": index, "delta": delta}]}


DELTAS = {
    "text": (CHAT, lambda text: [chat({"content": text})]),
    "two choices": (CHAT, lambda text: [chat({"content": text}), chat({"content": " and "}, 1)]),
    "arguments": (CHAT, lambda text: [chat({"tool_calls": [{"index": 0, "function": {"arguments": text}}]})]),
    "thinking": (MESSAGES, lambda text: [{"type": "content_block_delta", "index": 0, "delta": {"thinking": text}}]),
    "responses": (RESPONSES, lambda text: [{"type": "response.output_text.delta", "output_index": 0, "delta": text}]),
}
ENDS = {CHAT: "[DONE]", MESSAGES: '{"type": "message_stop"}', RESPONSES: '{"type": "response.completed"}'}


def stream_of(kind, text):
    api, events = DELTAS[kind]
    data = [json.dumps(event) for at in range(0, len(text), 3) for event in events(text[at:at + 3])] + [ENDS[api]]
    return "".join(f"data: {each}\n\n" for each in data)


@pytest.mark.parametrize("kind", DELTAS)
def test_a_key_that_is_split_across_events_ends_the_stream(site, kind):
    api, key = DELTAS[kind][0], key_of(site)
    forms = [key, base64.b64encode(b"x" + key.encode()).decode(), key.encode().hex(),
             urllib.parse.quote(key).replace("-", "%2D")]
    harmless = stream_of(kind, "It is " + site.canary + " or " + "x" * 600)
    with Provider() as provider:
        add_model(site, provider, api)
        replies = []
        for body in [*(stream_of(kind, "It is " + form) for form in forms), harmless]:
            provider.script = [Raw(body.encode(), headers=(("Content-Type", "text/event-stream"),))]
            run, [reply] = send_all(site, [ask(api, stream=True)])
            replies.append((run.audit("outcome")[0]["decision"], reply["body"]))
    assert replies.pop() == ("allow", harmless)
    for (decision, body), form in zip(replies, forms):
        # Another choice's event lets a word go on, so there all but the end of the key's first piece passes.
        passed = 10 if kind == "two choices" else 2
        assert decision == "error" and body.count("data: ") <= (2 + passed) * len(DELTAS[kind][1]("")) + 1, form
