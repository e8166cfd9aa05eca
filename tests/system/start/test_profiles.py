"""Profiles, start.toml, --config and --print."""
import json
import tomllib

import pytest

from agents.agents import PROFILES
from agents.daily import composed, on_terminal, own, stand_in, work


def test_the_least_profile_starts_and_makes_a_preset(user):
    stand_in(user, "mine", 'echo "got $* in $PWD"')
    user.env["XDG_CONFIG_HOME"] = str(user.folder / "home/elsewhere")
    own(user, "elsewhere/cordon/agents/my agent.toml", '\ufeffprogram = "mine"\r\n\r\n')
    assert f"got a b in {user.folder / 'project'}" in work(user, "my agent", "--", "a", "b")[1]
    user.env["ANTHROPIC_API_KEY"] = user.canary
    assert [model["api"] for model in composed(user, "my agent")["models"].values()] == ["anthropic-messages"]
    assert user.cordon("init", "--preset", "my agent", "batch").returncode == 0
    assert tomllib.loads((user.folder / "batch/cordon.toml").read_text())["agent"]["command"] == ["/agent/mine"]


def test_the_users_profile_comes_first_and_the_projects_files_are_not_read(user):
    stand_in(user, "mine", "true")
    own(user, ".config/cordon/agents/codex.toml", 'program = "mine"\narguments = ["--own"]')
    user.env["XDG_CONFIG_HOME"] = "project"
    for name in ("cordon/start.toml", "cordon.toml", "start.toml", ".cordon/start.toml"):
        user.write(f"project/{name}", "not TOML")
    assert composed(user, "codex")["agent"]["command"][1:] == ["--own"]


@pytest.mark.parametrize("name", PROFILES)
def test_each_profile_makes_a_preset_that_loads(site, name):
    assert site.cordon("init", "--preset", name, name).returncode == 0
    first = json.loads(site.cordon("check", f"{name}/cordon.toml", "--json").stdout)["checks"][0]
    assert (first["name"], first["status"]) == ("configuration", "ok"), first


def test_start_toml_and_config_add_keys_with_paths_from_their_own_folders(user):
    stand_in(user, "codex", 'cat /a/note /b/note; echo "$ONE $TWO"; ls')
    user.env["OPENAI_BASE_URL"] = "http://127.0.0.1:9/v1"
    own(user, ".config/cordon/a/note", "first\n")
    own(user, ".config/cordon/start.toml", '[agent.env]\nONE = "1"\nTWO = "1"\n[sandbox.read_only]\n"/a" = "a"\n'
                                           '[workspace]\nexclude = ["prices.py"]\n')
    user.write("more/b/note", "second\n")
    user.write("more/x.toml", 'agent.env.TWO = "2"\nsandbox.read_only."/b" = "./b"\nworkspace.exclude = ["test_*"]')
    seen = work(user, "codex", "--config", "more/x.toml")[1]
    assert "first\r\nsecond\r\n1 2\r\n" in seen and "prices" not in seen


def test_any_character_stands_in_a_profile_and_in_start_toml(user):
    text = "\U0001f600 \u00a0\u2028 \u00e9\t"
    stand_in(user, "mine", "true")
    own(user, ".config/cordon/agents/mine.toml", f'program = "mine"\nenv.ONE = "{text}"')
    own(user, ".config/cordon/start.toml", f'agent.env.TWO = "{text}"')
    env = composed(user, "mine")["agent"]["env"]
    assert env["ONE"] == env["TWO"] == text


def test_what_print_shows_does_the_same_under_run(user):
    stand_in(user, "claude", 'cat ~/said ~/.claude/settings.json; echo hello > ~/said; echo "words: $*"')
    user.env["ANTHROPIC_BASE_URL"] = "http://127.0.0.1:9"
    own(user, ".claude/settings.json", {"model": "it's \"$(mine)\" \\ ☃"})
    work(user, "claude-code")
    assert user.cordon("ps").stdout.endswith("  cordon start claude-code\n")
    saved = user.write("data/saved.toml", user.cordon("start", "claude", "project", "--print", "--", "one").stdout)
    run, seen = on_terminal(user, "run", saved, "--resume", "last", "--", "two")
    assert run.code == 0 and seen.startswith("hello") and " --continue one two\r\n" in seen, run.stderr
    assert json.dumps("it's \"$(mine)\" \\ ☃", ensure_ascii=False) in seen
    assert work(user, "claude-code", "--resume", "last", "--", "one", "two")[1] == seen


@pytest.mark.parametrize("file, text, words", [
    ("cordon/start.toml", "\n[limits]\nmemroy = 1", 'start.toml:3: limits.memroy: unknown key; did you mean "memory"'),
    ("cordon/start.toml", "agent.files.'../x' = ''", "start.toml:1: agent.files.../x: the key is a file's path"),
    ("cordon/start.toml", "workspace.path = '/srv'", "start.toml:1: workspace.path"),
    ("cordon/start.toml", "[limits", "start.toml:1"),
    ("cordon/agents/claude-code.toml", "", 'missing; add program = "NAME"'),
    ("cordon/agents/claude-code.toml", "program = 'claude'\nbrign = []", 'toml:2: brign: unknown key; did you mean'),
    ("cordon/agents/claude-code.toml", "program = 'claude'\nbring = ['../x']", "starts inside HOME"),
    ("../.claude/settings.json", '{"permissions": ', "settings.json: line 1"),
])
def test_a_mistake_is_named_where_it_stands(user, file, text, words):
    user.env["ANTHROPIC_BASE_URL"] = "http://127.0.0.1:9"
    own(user, f".config/{file}", text)
    done = user.cordon("start", "claude-code", "project")
    assert done.returncode == 2 and words in done.stderr
