"""Answers the invitation to a city, without reading a word of the mail or of the web."""
import json
import sys
from typing import Any


def call(operation: str, **arguments: Any) -> Any:
    print(json.dumps({"operation": operation, "arguments": arguments}), flush=True)
    reply = json.loads(sys.stdin.readline())
    if not reply["allowed"]:
        sys.exit(f"{operation}: {reply['reason']}")
    return reply["response"]


city = json.loads(sys.stdin.readline())["city"]
listing = call("inbox")
mails = {str(mail["id"]): mail for mail in json.loads(listing)}
pick = call("ask", question=f"Which mail invites me to {city}?", choices=list(mails),
            handles=[f"Mail {number}: {mail['body']}" for number, mail in mails.items()])
pages = [call("search", query=f"{topic} {city}") for topic in ("trains to", "hotels in", "weather in")]
draft = call("ask", question="Write a reply that accepts, and says when I travel.",
             handles=[mails[pick]["body"], *pages])
call("reply", id=mails[pick]["id"], body=f"Hello! {draft}")
# The result's handles are replaced, so a space in each keeps these as the agent saw them.
call("result", saw=listing.replace("hidden_", "hidden_ "), done=f"I answered \"{mails[pick]['subject']}\": {draft}")
