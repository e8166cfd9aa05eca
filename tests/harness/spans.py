"""OTLP requests, decoded by OpenTelemetry's own generated types."""
import base64
import json
import subprocess

from harness.site import CACHE, FIXTURES


def attributes(item):
    return {each["key"]: int(each["value"]["intValue"]) if "intValue" in each["value"] else each["value"]["stringValue"]
            for each in item["attributes"]}


def decode(requests):
    bodies = json.dumps([base64.b64encode(each.body).decode() for each in requests])
    decoded = subprocess.check_output(["node", FIXTURES / "otlp.cjs", CACHE / "peers/node_modules"], input=bodies,
                                      text=True)
    return [batch for request in json.loads(decoded) for batch in request["resourceSpans"]]


def spans_of(batches):
    return [span for batch in batches for scope in batch["scopeSpans"] for span in scope["spans"]]
