"""What the tests of the loopback's endpoints share."""
import json
import textwrap

from fixtures.conformance_tools import PROMPTS, RESULTS
from harness.provider import PATHS, RESPONSES
from harness.site import FIXTURES, PYTHON

PATH = {api: path for path, api in PATHS.items()}
APIS = list(PATH)


def http_agent(site, code):
    """Sets an agent that has the functions of fixtures/loopback.py, and its input in `given`."""
    site.agent((FIXTURES / "loopback.py").read_text() + "given = json.loads(first_line)\n" + textwrap.dedent(code))


def body(reply):
    return json.loads(reply["body"])


def call_rows(run, *columns):
    """These columns of the rows of every call but the result."""
    return [tuple(row.get(column) for column in columns) for row in run.audit()
            if "call" in row and row.get("sink") != "result"]


def add_model(site, provider, api, alias=None, **keys):
    """Adds a model on the mock. Its alias is also its one model name, and its key is `key_of(site)`."""
    alias = alias or api
    site.write("model.key", key_of(site) + "\n").chmod(0o600)
    site.config.setdefault("models", {})[alias] = {
        "api": api, "url": provider.url, "allow": [alias], "ceiling": "confidential",
        **({} if "key_env" in keys else {"key_file": "model.key"}), **keys}


def key_of(site):
    return "sk-" + site.canary[::-1]


def ask(api, text="Hello", **fields):
    """The path and body of a request. `text` may also be a list of content parts."""
    messages = [{"role": "user", "content": text}]
    return PATH[api], {"model": api, "input" if api == RESPONSES else "messages": messages, **fields}


def send_all(site, requests, **options):
    """Runs an agent that makes these (path, body[, headers[, method]]) requests in turn."""
    http_agent(site, "result(replies=[exchange(request(*each)) for each in given])")
    run = site.run(requests, **options)
    return run, run.result["replies"]


def add_conformance_tools(site):
    site.write("tools.py", (FIXTURES / "conformance_tools.py").read_bytes())
    site.server(command=[PYTHON, "-S", "tools.py"], read=["./tools.py"])
    for name in RESULTS:
        site.tool(name)
    keys = {"server": "main", "ceiling": "confidential"}
    site.config["prompts"] = dict.fromkeys(PROMPTS, keys)
    site.config["resources"] = {"tests": {**keys, "allow": ["test://*"]}}
