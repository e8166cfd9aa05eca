"""The operator's side of approvals."""
import json

from harness.site import wait_until


def pending(site, count=1):
    """Waits until exactly this many calls wait."""
    def listed():
        calls = json.loads(site.cordon("pending", "--json").stdout)
        return [calls] if len(calls) == count else None
    return wait_until(listed)[0]


def decide(site, call, verb="approve"):
    return site.cordon(verb, call["run"], str(call["call"])).returncode


def guarded(site, alias="refund", **keys):
    """Adds a tool that needs approval. Its server logs what it receives."""
    site.config.setdefault("approvals", {"ceiling": "confidential"})
    site.tool(alias, "echo", **{"approval": "always", **keys})


def sent(site, server="main"):
    return [call["params"]["arguments"] for call in site.received(server) if call["params"]["name"] == "echo"]
