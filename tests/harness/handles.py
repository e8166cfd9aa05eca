"""A site whose inbox is hidden, and an agent that can report what it saw."""
import json
import textwrap

from harness.http_sink import CLIENT

HANDLE = r"hidden_[0-9a-f]{16}"
# The result's handles are replaced, so `report` writes HANDLE for each.
AGENT = CLIENT + f"""
import re
def report(*seen):
    result(seen=json.loads(re.sub({HANDLE!r}, "HANDLE", json.dumps(seen))))
def inbox():
    code = "import json; answer = json.load(open('data/inbox.json'))"
    return json.loads(call("inbox", {{"code": code}})["response"])
"""


def mailbox(site, body=None, **keys):
    """The run starts public and trusted. The canary is only in a mail's body, which is confidential."""
    site.config["labels"] = {"input": "public", "input_trusted": True, "response_ceiling": "confidential"}
    site.config["hidden"] = {}
    site.write("data/inbox.json", json.dumps([{"id": 1, "body": body or site.canary, "from": "eve@example.net"}]))
    site.tool("inbox", "run", **{"show": ["/*/id"], "hide": ["/*/body"], "show_label": "public", **keys})
    site.tool("send", "echo", server="out", takes=["body"])
    site.tool("search", "echo", server="web", ceiling="public", takes=["query"], trusted=True)


def program(site, code):
    site.agent(AGENT + textwrap.dedent(code))


def play(site, code, **options):
    """Returns the run, and what its agent reported."""
    program(site, code)
    run = site.run({}, **options)
    return run, run.result["seen"]


def got(site, server):
    return [call["params"]["arguments"] for call in site.received(server)]


def state(run):
    """The run's last labels, and whether it is still trusted."""
    return run.audit("end")[0]["labels"], not run.audit("untrusted")
