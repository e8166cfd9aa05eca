"""The user's own rules against an MCP tool still hold once Cordon serves that tool under another name."""
import json
import re
import tomllib

import pytest

from agents.agents import AGENTS
from agents.daily import composed, own
from agents.project import make_project
from harness.provider import Provider, Say
from harness.site import FIXTURES, NOBODY, PYTHON
from harness.terminal import Tmux
from system.start.test_start import READY, ask, leave_with_no_call_denied

SETTINGS = {"claude-code": ".claude/settings.json", "gemini-cli": ".gemini/settings.json",
            "opencode": ".config/opencode/opencode.json"}
AGAINST_ECHO = {"claude-code": {"permissions": {"deny": ["mcp__hr__echo"]}},
                "gemini-cli": {"tools": {"exclude": ["mcp_hr_echo"]}},
                "opencode": {"permission": {"hr_*": "deny", "hr_fail": "allow"}}}
FEW = ["die", "raw", "run", "pay.back"]


def set_up_two_servers(site, agent, settings, tools=(), names=("crm", "hr")):
    """They have the same tools. Both are pinned, which asks nothing where there is no terminal."""
    scripts = {name: str(own(site, f"{name}/server.py", (FIXTURES / "server.py").read_text().replace(
        "NAME, QUIRKS =", f"os.chdir({str(site.folder)!r})\nsys.argv.append({name!r})\nNAME, QUIRKS =").replace(
        "TOOLS = ", f"TOOLS = {list(tools)!r} or ")))
        for name in names}
    servers = {name: {"command": PYTHON, "args": [scripts[name]]} for name in names}
    if agent == "claude-code":
        own(site, ".claude.json", {"mcpServers": servers})
    elif agent == "gemini-cli":
        settings = {**settings, "mcpServers": servers}
    else:
        settings = {**settings, "mcp": {
            name: {"type": "local", "command": [PYTHON, scripts[name]]} for name in names}}
    own(site, SETTINGS[agent], settings)
    own(site, ".config/cordon/start.toml", "".join(
        f'[servers."{name}"]\nceiling = "confidential"\nwrite = ["{site.folder}/data"]\n' for name in names))


def with_two_servers(site, agent, settings, tools=()):
    set_up_two_servers(site, agent, settings, tools)
    return composed(site, agent)


def keep_to_the_users_rule(site, name):
    agent = AGENTS[name]
    with Provider() as provider:
        project = make_project(site, provider)
        with_two_servers(site, name, AGAINST_ECHO[name])
        # Under root, a server's uid depends on its place in the list, and each was pinned alone.
        for log in site.folder.glob("data/*.jsonl"):
            log.unlink()
        provider.script = [agent.tool("echo", {"text": "one"}), agent.tool("echo_hr", {"text": "two"}),
                           agent.tool("fail_hr", {}), Say("All called.")]
        with Tmux(site, project) as tmux:
            tmux.enter(f"cordon start {name}")
            tmux.expect(READY[name])
            ask(tmux, "Please call them")
            tmux.expect("All called.")
            leave_with_no_call_denied(site, tmux)
    called = {server: [call["params"]["name"] for call in site.received(server)] for server in ("crm", "hr")}
    assert called == {"crm": ["echo"], "hr": ["fail"]}


def test_claude_code_keeps_to_a_rule_for_the_second_of_two_tools_with_one_name(make_site):
    """The others are in tests/load."""
    keep_to_the_users_rule(make_site(NOBODY), "claude-code")


def hooked(matcher, command, event="PostToolUse"):
    return {"hooks": {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]}}


@pytest.mark.parametrize("agent, given, expected", [
    ("claude-code", {"permissions": {"deny": ["mcp__crm__d*", "mcp__hr__echo2"], "ask": ["mcp__hr", "mcp__*"]}},
     {"permissions": {"deny": ["mcp__crm__d*", "mcp__cordon__die", "mcp__hr__echo2"],
                      "ask": ["mcp__hr", "mcp__cordon__die_hr", "mcp__cordon__pay_back_hr", "mcp__cordon__raw_hr",
                              "mcp__cordon__run_hr", "mcp__*"]}}),
    ("claude-code", hooked("Edit|mcp__hr__die", "grep mcp__hr__die"),
     hooked("Edit|mcp__cordon__die_hr", "grep mcp__cordon__die_hr")),
    ("claude-code", hooked("*", "echo die"), hooked("*", "echo die")),
    ("gemini-cli", hooked("*", "echo die", "AfterTool"), hooked("*", "echo die", "AfterTool")),
    ("gemini-cli", hooked("crm", "true", "PreCompress"), hooked("crm", "true", "PreCompress")),
    ("gemini-cli", {"tools": {"exclude": ["mcp_crm_pay.back", "die"]}},
     {"tools": {"exclude": ["mcp_crm_pay.back", "mcp_cordon_pay_back", "die", "die_hr"]}}),
    ("gemini-cli", {"tools": {"exclude": ["mcp_hr_die"]}},
     {"tools": {"exclude": ["mcp_hr_die", "mcp_cordon_die_hr"]}}),
    ("opencode", {"tools": {"hr_r*": False, "edit": True, "hr_run": True}},
     {"tools": {"hr_r*": False, "cordon_raw_hr": False, "edit": True, "hr_run": True, "cordon_run_hr": True}}),
    ("opencode", {"permission": {"crm_raw": "allow", "cordon_r*": "ask", "bash": {"c*": "deny"}}},
     {"permission": {"cordon_raw": "allow", "cordon_r*": "ask", "bash": {"c*": "deny"}}})])
def test_each_kind_of_rule_follows_its_tools(make_site, agent, given, expected):
    site = make_site(NOBODY)
    with Provider() as provider:
        make_project(site, provider)
        written = json.loads(with_two_servers(site, agent, given, FEW)["agent"]["files"][SETTINGS[agent]])
    for key, table in expected.items():
        assert list(table.items()) == [each for each in written[key].items() if each[0] in table]


@pytest.mark.parametrize("agent, event, prefix, matchers", [
    ("claude-code", "PreToolUse", "mcp__{}__",
     ["mcp__(crm|hr)__die", "^mcp__hr__(die|run)$", "mcp__.*__die$", "mcp__hr__.*", "Bash|mcp__crm__r.*", "^Edit$",
      "^mcp__(?!crm__)", "^(?!mcp__hr__die$)", "hr$", "mcp__c.*"]),
    ("gemini-cli", "BeforeTool", "mcp_{}_", ["mcp_hr_", "hr_r", "mcp_crm_die", r"hr_pay\.back$", "",
                                             "^mcp_(?!hr_)", "mcp_c.*"])])
def test_a_hooks_expression_matches_the_same_tools_as_before(make_site, agent, event, prefix, matchers):
    site = make_site(NOBODY)
    hooks = [hooked(matcher, "true")["hooks"]["PostToolUse"][0] for matcher in matchers]
    with Provider() as provider:
        make_project(site, provider)
        config = with_two_servers(site, agent, {"hooks": {event: hooks}}, FEW)
    written = json.loads(config["agent"]["files"][SETTINGS[agent]])["hooks"][event]
    tools = config["tools"]
    assert len(tools) == 2 * len(FEW)
    for matcher, hook in zip(matchers, written, strict=True):
        before = {alias for alias, tool in tools.items()
                  if re.search(matcher, prefix.format(tool["server"]) + tool["name"])}
        assert {alias for alias in tools if re.search(hook["matcher"], prefix.format("cordon") + alias)} == before


def test_an_expression_that_was_written_for_the_new_names_is_left_alone(make_site):
    done = printed(make_site(NOBODY), "claude-code", hooked("^mcp__cordon__die.*", "true"))
    written = json.loads(tomllib.loads(done.stdout)["agent"]["files"][SETTINGS["claude-code"]])
    assert written["hooks"]["PostToolUse"][0]["matcher"] == "^mcp__cordon__die.*"


def test_a_rule_for_a_spelling_that_two_tools_share_follows_both(make_site):
    site = make_site(NOBODY)
    given = {"permissions": {"deny": ["mcp__hr__pay_back"]}}
    given["hooks"] = {"PreToolUse": [hooked(matcher, "true")["hooks"]["PostToolUse"][0]
                                     for matcher in ("Edit|mcp__hr__pay_back", "hr__pay_back$")]}
    with Provider() as provider:
        make_project(site, provider)
        config = with_two_servers(site, "claude-code", given, ["pay.back", "pay_back"])
    written = json.loads(config["agent"]["files"][SETTINGS["claude-code"]])
    names = {"mcp__cordon__" + alias: tool["server"] for alias, tool in config["tools"].items()}
    both = {name for name, server in names.items() if server == "hr"}
    listed, expression = (hook["matcher"] for hook in written["hooks"]["PreToolUse"])
    assert len(both) == 2 and set(written["permissions"]["deny"]) & set(names) == both
    assert set(listed.split("|")) == {"Edit", *both}
    assert {name for name in names if re.search(expression, name)} == both


def printed(site, agent, settings, tools=FEW, names=("crm", "hr")):
    with Provider() as provider:
        make_project(site, provider)
        set_up_two_servers(site, agent, settings, tools, names)
        return site.cordon("start", agent, "project", "--print")


@pytest.mark.parametrize("matcher, advice", [("(?<=hr__)die", "no lookbehind"),
                                             (r"[\w-.]+die", "last in its brackets")])
def test_a_matcher_that_cannot_be_tried_is_refused(make_site, matcher, advice):
    done = printed(make_site(NOBODY), "claude-code", hooked(matcher, "true"))
    assert done.returncode != 0 and json.dumps(matcher) in done.stderr and advice in done.stderr


@pytest.mark.parametrize("agent, event, sought, named", [
    ("claude-code", "PreToolUse", "mcp__hr__", "mcp__hr__"),
    ("claude-code", "PreToolUse", "mcp__crm__(die|run)", "mcp__crm__"),
    ("claude-code", "PreToolUse", "mcp__hr__die|mcp__hr__r", "mcp__hr__r"),
    ("claude-code", "PreToolUse", "mcp__hr__pay_back", "mcp__hr__pay_back"),
    ("gemini-cli", "BeforeTool", "mcp_hr_pay.back", "mcp_hr_pay")])
def test_a_guard_whose_command_could_not_follow_is_refused(make_site, agent, event, sought, named):
    hook = hooked("*", f"! grep -qE '{sought}' || exit 2", event)
    done = printed(make_site(NOBODY), agent, hook, [*FEW, "pay_back"])
    assert done.returncode != 0 and f'hooks.{event} of ' in done.stderr and f'looks for "{named}"' in done.stderr


@pytest.mark.parametrize("settings", [
    {"permission": {"hr_die": "deny", "c*": "allow"}}, {"permission": {"hr_*": "deny"}, "tools": {"c*": True}},
    {"permission": {"hr_*": "deny"}, "agent": {"build": {"permission": {"c*": "allow"}}}}])
def test_a_pattern_that_would_fit_another_servers_new_names_is_refused(make_site, settings):
    done = printed(make_site(NOBODY), "opencode", settings)
    assert done.returncode == 2 and 'rule "c*" would also cover hr_die' in done.stderr


def test_a_guard_may_name_a_whole_tool_or_one_that_is_not_served(make_site):
    hook = hooked("mcp__hr__.*", "! grep -qE 'mcp__hr__die|mcp__hr__gone' || exit 2", "PreToolUse")
    done = printed(make_site(NOBODY), "claude-code", hook)
    assert done.returncode == 0 and "mcp__cordon__die_hr|mcp__hr__gone" in done.stdout, done.stderr


@pytest.mark.parametrize("agent, table, key, tool, rule", [
    ("gemini-cli", "tools", "exclude", "die", "mcp_My.Own_Docs_die"),
    ("gemini-cli", "tools", "exclude", "n" * 50, "mcp_My.Own_Docs_" + "n" * 14 + "..." + "n" * 30),
    ("claude-code", "permissions", "deny", "die", "mcp__My_Own_Docs__die"),
    ("claude-code", "permissions", "deny", "die", "mcp__My_Own_Docs")])
def test_a_rule_follows_in_the_spelling_that_its_agent_gives_a_name(make_site, agent, table, key, tool, rule):
    done = printed(make_site(NOBODY), agent, {table: {key: [rule]}}, [tool], ("My.Own Docs", "hr"))
    config = tomllib.loads(done.stdout)
    [alias] = [alias for alias, each in config["tools"].items() if each["server"] != "hr"]
    first, second = json.loads(config["agent"]["files"][SETTINGS[agent]])[table][key]
    assert first == rule and re.fullmatch("mcp_+cordon_+" + alias, second)


@pytest.mark.parametrize("agent, listed", [("claude-code", "crm"), ("gemini-cli", "crm"), ("gemini-cli", "CRM")])
def test_a_server_on_the_agents_list_of_those_switched_off_is_not_served(make_site, agent, listed):
    site = make_site(NOBODY)
    with Provider() as provider:
        make_project(site, provider)
        set_up_two_servers(site, agent, {"mcp": {"excluded": [listed]}} if agent == "gemini-cli" else {}, FEW)
        if agent == "claude-code":
            state = json.loads((site.folder / "home/.claude.json").read_text())
            state["projects"] = {str(site.folder / "project"): {"disabledMcpServers": [listed]}}
            own(site, ".claude.json", state)
        config = composed(site, agent)
    assert list(config["servers"]) == ["hr"] and {tool["server"] for tool in config["tools"].values()} == {"hr"}


def test_gemini_clis_list_of_allowed_servers_keeps_the_others_off(make_site):
    done = printed(make_site(NOBODY), "gemini-cli", {"mcp": {"allowed": ["hr"]}})
    config = tomllib.loads(done.stdout)
    assert list(config["servers"]) == ["hr"] and "allowed" not in done.stderr
    assert "mcp" not in json.loads(config["agent"]["files"][SETTINGS["gemini-cli"]])  # It would shut out `cordon`.


@pytest.mark.parametrize("switches, served", [({"crm": {"enabled": False}, "hr": {"enabled": True}}, ["hr"]), ("", [])])
def test_a_server_that_gemini_cli_has_disabled_is_not_served(make_site, switches, served):
    site = make_site(NOBODY)
    with Provider() as provider:
        make_project(site, provider)
        set_up_two_servers(site, "gemini-cli", {}, FEW)
        own(site, ".gemini/mcp-server-enablement.json", switches)
        done = site.cordon("start", "gemini-cli", "project", "--print")
    assert done.returncode == 0 and "enablement" not in done.stderr
    assert list(tomllib.loads(done.stdout).get("servers", {})) == served


def test_the_second_of_two_long_names_stays_within_what_providers_take(make_site):
    site = make_site(NOBODY)
    with Provider() as provider:
        make_project(site, provider)
        tools = with_two_servers(site, "claude-code", {}, ["n" * 50])["tools"]
    assert len(tools) == 2 and max(len("mcp__cordon__" + alias) for alias in tools) <= 64
