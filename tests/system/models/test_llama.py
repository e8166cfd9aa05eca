"""A real model server, llama.cpp. The oracle is the same request made outside Cordon."""
import json
import re
import subprocess
import urllib.error
import urllib.request
from types import SimpleNamespace

import pytest

from harness.loopback import APIS, add_model, ask, body, key_of, send_all
from harness.provider import CHAT
from harness.site import CACHE, wait_until
from llama.tiny_model import SENTENCE, tiny_model

SERVER = CACHE / "llama/bin/llama-server"
pytestmark = pytest.mark.skipif(not SERVER.exists(), reason="no llama.cpp; tests/llama/install gets it")
# What differs between two answers to one request.
PASSING = {"id", "item_id", "created", "created_at", "completed_at", "timings"}


@pytest.fixture
def llama(site):
    log = site.folder / "llama.log"
    command = [SERVER, "--model", site.write("tiny.gguf", tiny_model()), "--alias", "tiny", "--host", "127.0.0.1",
               "--port", "0", "--api-key", key_of(site), "--chat-template", "chatml", "--threads", "1",
               "--no-cache-prompt", "--embeddings", "--pooling", "mean", "--offline"]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            found = wait_until(lambda: re.search(r"listening on (http://\S+)", log.read_text()), timeout=60)
            server = SimpleNamespace(url=found[1] + "/v1")
            for api in APIS:
                add_model(site, server, api, allow=["tiny"] if api != "openai-responses" else ["tiny*"])
            yield server
        finally:
            process.kill()


def directly(site, llama, path, content):
    request = urllib.request.Request(llama.url + path.removeprefix("/v1"), json.dumps(content).encode(),
                                     {"Authorization": f"Bearer {key_of(site)}"})
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def meaning(text):
    parts = [text] if text.startswith("{") else re.findall(r"^data: (\{.*)", text, re.M)
    return [json.loads(part, object_pairs_hook=lambda members: {k: v for k, v in members if k not in PASSING})
            for part in parts]


def test_each_dialect_gets_what_it_would_outside_whole_and_streamed(site, llama):
    cases = [ask(api, model="tiny", stream=stream, temperature=0, **({} if "responses" in api else {"max_tokens": 20}))
             for api in APIS for stream in (False, True)]
    cases += [ask(CHAT, model="tiny", stream=True, temperature=0, stream_options={"include_usage": True}),
              ("/v1/embeddings", {"model": "tiny", "input": ["a", "b"]}),
              ask(CHAT, "long " * 1000, model="tiny")]
    run, replies = send_all(site, cases)

    for case, reply in zip(cases, replies, strict=True):
        status, outside = directly(site, llama, *case)
        assert (reply["status"], reply["whole"], meaning(reply["body"])) == (status, True, meaning(outside)), case
    assert [reply["status"] for reply in replies] == [200] * 8 + [400]
    assert body(replies[0])["choices"][0]["message"]["content"].strip() == SENTENCE.strip()
    assert all(word in reply["body"] for reply in replies[:7] for word in SENTENCE.split())
    usage = body(replies[0])["usage"]
    assert [(row["tokens_in"], row["tokens_out"], row.get("detail")) for row in run.audit("outcome")[:7]] == [
        (usage["prompt_tokens"], usage["completion_tokens"], None)] * 7
    assert "removed" not in run.stderr
