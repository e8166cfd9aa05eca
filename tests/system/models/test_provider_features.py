"""The provider is no way out: a canary in each hosted feature reaches the mock only if the operator names it."""
import pytest

from harness.loopback import APIS, add_model, ask, body, send_all
from harness.provider import CHAT, MESSAGES, RESPONSES, Provider


def tool_places(api, tool):
    """A request for each place in which the API takes a tool."""
    if api == CHAT:
        return [ask(api, tools=[tool]),
                ask(api, tool_choice={"type": "allowed_tools", "allowed_tools": {"tools": [tool]}})]
    if api == MESSAGES:
        return [ask(api, tools=[tool]),
                ask(api, [{"type": "tool_addition", "tool": {"type": "tool_definition", "definition": tool}}])]
    nested = {"type": "namespace", "name": "a", "tools": [{"type": "namespace", "name": "b", "tools": [tool]}]}
    return [ask(api, tools=[tool]), ask(api, tools=[nested]),
            ask(api, input=[{"type": "additional_tools", "tools": [nested]}]),
            ask(api, input=[{"type": "tool_search_output", "tools": [tool]}]),
            ask(api, tool_choice={"type": "allowed_tools", "tools": [tool]})]


def part_places(api, part):
    """A request with the part in a message, and one with it in a tool's result."""
    inside = {CHAT: {"messages": [{"role": "tool", "content": [part]}]},
              RESPONSES: {"input": [{"type": "function_call_output", "output": [part]}]},
              MESSAGES: {"messages": [{"role": "user", "content": [{"type": "tool_result", "content": [part]}]}]}}
    return [ask(api, [part]), ask(api, **inside[api])]


def uses(feature, canary, url):
    return {
        "web_search": [
            ask(CHAT, web_search_options={"user_location": {"city": canary}}),
            *tool_places(RESPONSES, {"type": "web_search", "filters": {"allowed_domains": [canary]}}),
            *tool_places(MESSAGES, {"type": "web_search_20250305", "name": "web_search", "allowed_domains": [canary]})],
        "remote_mcp": [
            *tool_places(CHAT, {"type": "mcp", "server_url": url}),
            *tool_places(RESPONSES, {"type": "mcp", "server_url": url}),
            ask(MESSAGES, mcp_servers=[{"type": "url", "url": url}]),
            *tool_places(MESSAGES, {"type": "mcp_toolset", "mcp_server_name": canary})],
        "code_execution": [
            *tool_places(RESPONSES, {"type": "code_interpreter",
                                     "container": {"type": "auto", "memory_limit": canary}}),
            *tool_places(RESPONSES, {"type": "shell",
                                     "environment": {"type": "container_auto", "memory_limit": canary}}),
            *tool_places(MESSAGES, {"type": "code_execution_20250825", "name": canary})],
        "remote_urls": [
            *part_places(CHAT, {"type": "image_url", "image_url": {"url": url}}),
            *part_places(CHAT, {"type": "file", "file": {"file_data": url}}),
            *part_places(RESPONSES, {"type": "input_image", "image_url": url}),
            *part_places(RESPONSES, {"type": "input_file", "file_url": url}),
            *part_places(MESSAGES, {"type": "image", "source": {"type": "url", "url": url}}),
            *part_places(MESSAGES, {"type": "document", "source": {"type": "url", "url": url}}),
            *tool_places(MESSAGES, {"type": "web_fetch_20250910", "allowed_domains": [canary]})],
        "store": [
            ask(CHAT, store=True, metadata={"note": canary}), ask(RESPONSES, store=True, metadata={"note": canary}),
            ask(RESPONSES, previous_response_id=canary), ask(RESPONSES, conversation=canary),
            ask(RESPONSES, input=[{"type": "item_reference", "id": canary}]),
            *part_places(RESPONSES, {"type": "input_file", "file_id": canary}),
            *part_places(MESSAGES, {"type": "document", "source": {"type": "file", "file_id": canary}})],
    }[feature]


FEATURES = ["web_search", "remote_mcp", "code_execution", "remote_urls", "store"]


@pytest.mark.parametrize("feature", FEATURES)
def test_a_feature_passes_only_where_it_is_named(site, feature):
    with Provider() as without, Provider() as named:
        for api in APIS:
            add_model(site, without, api, features=[other for other in FEATURES if other != feature])
            add_model(site, named, api, "named-" + api, features=[feature])
        requests = uses(feature, site.canary, f"{named.url}/{site.canary}")
        run, replies = send_all(
            site, requests + [(path, {**sent, "model": "named-" + sent["model"]}) for path, sent in requests])

    assert not without.saw(site.canary)
    refused = [reply for reply in replies[:len(requests)] if reply["status"] != 200]
    assert refused and len(refused) + len(without.requests) == len(requests)
    for reply in refused:
        assert reply["status"] == 403 and f'"{feature}"' in body(reply)["error"]["message"]
    assert [row["reason"] for row in run.audit("denial")] == ["provider_feature"] * len(refused)
    if feature == "store":
        assert [request.json["store"] for request in without.requests + named.requests[:2]] == [False] * 2 + [True] * 2
    assert [site.canary.encode() in request.body for request in named.requests] == [True] * len(requests)
    assert site.canary.encode() not in run.leftovers()


def test_fields_pass_only_by_list(site):
    with Provider() as provider:
        for api in APIS:
            add_model(site, provider, api, fields=["listed"])
        send_all(site, [ask(api, [{"type": "text", "text": "Hello", "callback": site.canary}], webhook=site.canary,
                            listed={"big": 2**70}) for api in APIS])
    assert not provider.saw(site.canary)
    assert [request.json["listed"] for request in provider.requests] == [{"big": 2**70}] * 3
