"""A model's text is whole or its call fails, whatever word the provider's key is."""
import json

import pytest

from harness.loopback import add_model, ask, send_all
from harness.provider import CHAT, Provider, Say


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
