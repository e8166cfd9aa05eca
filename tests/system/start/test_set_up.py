"""What `cordon start` brings of the user's set-up, and what it keeps back."""
import base64
import contextlib
import json
import shutil
import subprocess

import pytest

from agents.agents import AGENTS, PROFILES
from agents.daily import LOGIN, composed, fill_home, on_terminal, own, stand_in, stored_bytes, work
from agents.project import make_project
from harness.oauth import Issuer, Protected, attach
from harness.provider import Call, Provider, Say
from harness.remote import Authority, Listener, Proxy
from harness.site import FIXTURES, NOBODY, PYTHON
from harness.terminal import Tmux
from system.start.test_start import READY, ask, leave_with_no_call_denied

PROGRAMS = {"claude-code": "claude", "codex": "codex", "gemini-cli": "gemini", "opencode": "opencode"}
POST = "curl -s -H 'Content-Type: application/json' -d '{}' http://127.0.0.1:8400{}"
MESSAGE = POST.format('{"model": "claude-x", "max_tokens": 1, "messages": []}', "/v1/messages")


def use_tool(name, arguments):
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
    return POST.format(json.dumps(call), "/mcp")


def follow_the_set_up(site, name):
    """The real agent, on a login where its vendor has one, from a full HOME."""
    agent = AGENTS[name]
    with Provider() as provider:
        project = make_project(site, provider)
        fill_home(site)
        has_login = name in ("claude-code", "codex")
        for key in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY") if has_login else ():
            del site.env[key]
        provider.script = [agent.shell("rm prices.py"), agent.shell("ls"), Say("All swept.")]
        if name == "claude-code":
            shutil.copy(FIXTURES / "server.py", project)
            (project / "data").mkdir()
            shutil.chown(project / "data", site.user or 0)
            site.write("project/.mcp.json", json.dumps({"mcpServers": {
                "local": {"command": PYTHON, "args": ["server.py", "local"]}}}))
            provider.script.insert(2, Call("mcp__local__echo", {"text": "inside"}))
        with Tmux(site, project) as tmux:
            tmux.enter(f"cordon start {name}")
            tmux.expect(READY[name])
            ask(tmux, "Please tidy up")
            tmux.expect("All swept.")
            leave_with_no_call_denied(site, tmux)
    last = max((each for each in provider.requests if each.api), key=lambda each: len(each.results))
    assert b"Always answer in haiku" in last.body
    assert b"Sweeps the porch" in last.body or b"/tidy/SKILL.md" in last.body
    if name in ("claude-code", "opencode"):
        assert last.results[1].count("prices.py") == 2, "the user's rule against rm"
    if name == "claude-code":
        assert "inside" in last.results[2] and not (project / "data/local.jsonl").exists()
        assert "oauth-2025-04-20" in last.headers["anthropic-beta"] and "x-api-key" not in last.headers
    if name == "codex":
        assert last.json["reasoning"]["effort"] == "high"
    assert not has_login or {each.key for each in provider.requests} == {LOGIN + site.canary}
    assert not any(site.canary.encode() in each.body for each in provider.requests)
    assert site.canary.encode() not in stored_bytes(site)


def test_claude_code_follows_the_users_set_up(make_site):
    """The others are in tests/load."""
    follow_the_set_up(make_site(NOBODY), "claude-code")


@pytest.mark.parametrize("name", PROFILES)
def test_no_secret_of_a_full_home_is_in_the_sandbox(user, name):
    fill_home(user)
    user.env |= {"GEMINI_API_KEY": user.canary, "GITHUB_TOKEN": user.canary, "OPENAI_BASE_URL": "http://127.0.0.1:9",
                 "ANTHROPIC_BASE_URL": "http://127.0.0.1:9", "GOOGLE_GEMINI_BASE_URL": "http://127.0.0.1:9"}
    stand_in(user, PROGRAMS[name], f'env; find -L ~ "{user.folder}/home" -type f -exec cat {{}} +')
    run, seen = work(user, name)
    assert "haiku" in seen and "Sweeps the porch" in seen
    assert user.canary not in seen + run.stderr and user.canary.encode() not in stored_bytes(user)
    [notice] = [line for line in run.stderr.splitlines() if "left out" in line]
    assert "start.toml" in notice and (name == "opencode" or "[servers.crm]" in notice)
    if name == "claude-code":
        assert "Bash(rm:*)" in seen and "Bash(ls:*)" in seen and "ANTHROPIC_DEFAULT_HAIKU_MODEL=claude-own" in seen
        assert all(word in notice for word in ("env.GITHUB_TOKEN", "awsAuthRefresh", "tidy/.env", "in permissions"))


def test_a_moved_folder_and_linked_files_are_followed(user):
    own(user, "dotfiles/skill/SKILL.md", "linked skill\n")
    own(user, "dotfiles/.git/config", user.canary)
    own(user, "work/settings.json", {"model": "moved"})
    (user.folder / "home/work/skills").mkdir()
    (user.folder / "home/work/skills/one").symlink_to("../../dotfiles/skill")
    (user.folder / "home/work/skills/loop").symlink_to(".")
    user.env |= {"CLAUDE_CONFIG_DIR": str(user.folder / "home/work"), "ANTHROPIC_BASE_URL": "http://127.0.0.1:9"}
    stand_in(user, "claude", "cat ~/.claude/skills/one/SKILL.md ~/.claude/settings.json")
    seen = work(user, "claude-code")[1]
    assert "linked skill" in seen and '"model":"moved"' in seen


def test_toolchains_on_path_come_without_what_lies_beside_them(user):
    home = user.folder / "home"
    stand_in(user, "codex", f'cargo; snake; npx; rscript; own uv-ok; deploy; find "{home}" -type f -exec cat {{}} +')
    for name, text in {
            ".cargo/bin/rustup": "", ".cargo/bin/cargo": 'cat "$RUSTUP_HOME"/toolchains/stable/name',
            ".pyenv/shims/snake": f'exec "{home}/.pyenv/versions/3.13/bin/snake"',
            ".pyenv/versions/3.13/bin/snake": "echo pyenv-ok", ".nvm/versions/node/v22/bin/node": "",
            ".nvm/versions/node/v22/bin/npx": "echo nvm-ok", "conda/bin/rscript": "echo conda-ok",
            ".local/bin/deploy": f"echo {user.canary}"}.items():
        own(user, name, f"#!/bin/sh\n{text}\n", 0o755)
    own(user, ".rustup/toolchains/stable/name", "rust-ok\n")
    shutil.copy("/bin/echo", home / ".local/bin/own")
    own(user, ".nvm/versions/node/v22/lib/node_modules/npm/index.js", "")
    for name in (".cargo/credentials.toml", ".nvm/versions/node/v22/etc/npmrc", "conda/conda-meta/state",
                 "conda/.condarc", ".local/share/keys"):
        own(user, name, user.canary)
    folders = (".cargo/bin", ".pyenv/shims", ".nvm/versions/node/v22/bin", "conda/bin/", ".local/bin", "")
    user.env |= {"PATH": ":".join([*(f"{home}/{each}" for each in folders), user.env["PATH"]]),
                 "OPENAI_BASE_URL": "http://127.0.0.1:9"}
    run, seen = work(user, "codex")
    assert seen.startswith("rust-ok\r\npyenv-ok\r\nnvm-ok\r\nconda-ok\r\nuv-ok\r\n") and user.canary not in seen
    assert "~/.local/bin" in run.stderr


def test_the_proxy_the_authority_and_the_headers_go_to_the_courier(user):
    authority = Authority(user.folder, "corp")
    with contextlib.closing(Listener(authority.context("DNS:llm.test"))) as gateway, \
            contextlib.closing(Proxy(gateway.port)) as proxy:
        gateway.intercept = lambda exchange: exchange.reply(200, b"{}") or True
        user.env |= {"ANTHROPIC_BASE_URL": "https://llm.test", "NODE_EXTRA_CA_CERTS": str(authority.file),
                     "HTTPS_PROXY": proxy.url.replace("//", f"//zoe:{user.canary}%40@"),
                     "ANTHROPIC_CUSTOM_HEADERS": f"X-Team: blue\nX-Gateway-Key: {user.canary}"}
        stand_in(user, "claude", f"env; {MESSAGE}")
        assert user.canary not in work(user, "claude-code")[1]
        [request] = gateway.requests
        assert (request.headers["X-Team"], request.headers["X-Gateway-Key"]) == ("blue", user.canary)
        basic = base64.b64encode(f"zoe:{user.canary}@".encode()).decode()
        assert proxy.requests[0].headers["Proxy-Authorization"] == f"Basic {basic}"
        assert "Proxy-Authorization" not in request.headers
        user.env["HTTPS_PROXY"] = proxy.url.upper()
        assert composed(user, "claude-code")["models"]["main"]["proxy"] == proxy.url
        user.env["no_proxy"] = "other.test, .test"
        assert "proxy" not in composed(user, "claude-code")["models"]["main"]


@pytest.mark.parametrize("name, url, login", [
    ("GOPROXY", "https://me:one@a.test,https://me:two@b.test", "me:one"),
    ("GOPROXY", "https://me:one@a.test|me:two@b.test", "me:one"),
    ("URL", "https://me:one@a.test/@scope/", "me:one"),
    ("URL", "http://me@a.test:50%4you%21@b.test", "me@a.test:50%4you!"),
    ("URL", "http://me@a.test:p@s,s|@b.test:3128", "me@a.test:p@s,s|"),
    ("URL", "me:a/b,c@a.test:3128", "me:a/b,c"), ("URL", "https://token@a.test", "token:")])
def test_a_login_in_a_url_is_taken_whole_and_alone(site, name, url, login):
    printed = subprocess.check_output([site.programs / "cordon-inspector", "secret", "basic", name], env={name: url})
    assert base64.b64decode(printed).decode() == login


@pytest.mark.parametrize("name", ["HTTPS_PROXY", "http_proxy"])
def test_a_proxys_login_ends_at_the_last_at_sign(site, name):
    printed = subprocess.check_output([site.programs / "cordon-inspector", "secret", "basic", name],
                                      env={name: "http://me@a.test:one/two@b.test:3128/"})
    assert base64.b64decode(printed).decode() == "me@a.test:one/two"


def test_what_the_agent_learnt_is_there_next_time_with_its_labels(user):
    memory = "~/.claude/projects/p/memory"
    stand_in(user, "claude",
             f"cat {memory}/* ~/.bashrc; mkdir -p {memory}; echo learnt >>{memory}/a; echo x >~/.bashrc")
    user.env["ANTHROPIC_BASE_URL"] = "http://127.0.0.1:9"
    user.write("pii.toml", 'labels.input = "pii"')
    assert "learnt" not in work(user, "claude-code", "--config", "pii.toml")[1]
    run, seen = work(user, "claude-code")
    assert "learnt" in seen and "x\r\n" not in seen and "pii" in run.report["labels"] and "--fresh" in run.stderr
    assert work(user, "claude-code")[1].count("learnt") == 2

    (user.folder / "other").mkdir()
    shutil.chown(user.folder / "other", user.user)
    assert "learnt" not in on_terminal(user, "start", "claude-code", "other")[1]
    run, seen = work(user, "claude-code", "--fresh")
    assert "learnt" not in seen and "pii" not in run.report["labels"]


def test_what_the_users_instructions_import_comes_along_or_is_named(user):
    own(user, ".claude/CLAUDE.md", "\ufeff@style.md\r\nSee @~/my\\ notes/a.md, and @~/data.json. Ask @nobody.\r\n"
                                   "```\r\n@~/quoted.md\r\n```\r\n`@~/quoted.md` @~/.ssh/hosts.md\r\n")
    own(user, ".claude/style.md", "Be brief. @CLAUDE.md")
    own(user, "my notes/a.md", "Be kind. @b.md")
    own(user, "my notes/b.md", "Be exact.")
    for name in ("data.json", "quoted.md", ".ssh/hosts.md"):
        own(user, name, user.canary)
    stand_in(user, "claude", "grep -rh '' ~ --include '*.md' --include data.json")
    user.env["ANTHROPIC_BASE_URL"] = "http://127.0.0.1:9"
    run, seen = work(user, "claude-code")
    assert all(f"Be {word}." in seen for word in ("brief", "kind", "exact")) and user.canary not in seen
    assert "~/data.json (imported by CLAUDE.md)" in run.stderr and "hosts.md" in run.stderr


def give_ceiling(site, ceiling, more=""):
    """Also pins the server, which asks nothing where there is no terminal."""
    own(site, ".config/cordon/start.toml", f'[servers.crm]\nceiling = "{ceiling}"\n{more}\n'
                                           '[servers.of_another_agent]\nceiling = "public"\n')
    return site.cordon("start", "claude-code", "project", "--print")


def test_the_users_server_becomes_a_sink_once_it_has_a_ceiling(user):
    script = own(user, "crm/server.py", (FIXTURES / "server.py").read_text().replace(
        "NAME, QUIRKS =",
        f"assert os.environ['TOKEN'].startswith('CANARY')\nos.chdir({str(user.folder)!r})\nNAME, QUIRKS ="))
    own(user, ".claude.json", {"mcpServers": {"crm": {
        "command": PYTHON, "args": [str(script), "main"], "env": {"TOKEN": user.canary}}}})
    user.env["ANTHROPIC_BASE_URL"] = "http://127.0.0.1:9"
    stand_in(user, "claude", use_tool("echo", {"text": "hello"}))
    assert "servers" not in composed(user, "claude-code")

    own(user, ".claude/settings.json", {"permissions": {"deny": ["mcp__crm__die", "mcp__crm2__die"]}})
    write = f'write = ["{user.folder}/data"]'
    done = give_ceiling(user, "public", write)
    assert done.returncode == 0 and user.canary not in done.stdout, done.stderr
    assert '["mcp__crm__die","mcp__cordon__die","mcp__crm2__die"]' in done.stdout
    assert "sink_ceiling" in work(user, "claude-code")[1] and not user.received()
    assert give_ceiling(user, "confidential", write).returncode == 0
    assert "hello" in work(user, "claude-code")[1] and len(user.received()) == 1
    assert not any(user.canary in file.read_text() for file in (user.folder / "home/.local").rglob("*.toml"))


def test_a_server_that_wants_oauth_names_its_login(user):
    with contextlib.closing(Issuer()) as issuer, contextlib.closing(Protected(issuer)) as server:
        attach(user, server)
        own(user, ".claude.json", {"mcpServers": {"crm": {"type": "http", "url": server.url + "/mcp"}}})
        user.env["ANTHROPIC_BASE_URL"] = "http://127.0.0.1:9"
        stand_in(user, "claude", use_tool("echo", {"text": "hello"}))
        file = user.folder / "home/.local/share/cordon/servers/claude-code/crm/cordon.toml"
        done = give_ceiling(user, "confidential")
        assert done.returncode == 2 and f"cordon login '{file}' crm" in done.stderr
        assert user.cordon("login", file, "crm").returncode == 0
        assert give_ceiling(user, "confidential").returncode == 0
        assert "hello" in work(user, "claude-code")[1]


def test_a_deny_rule_is_kept_however_it_looks_and_a_pasted_login_is_not(user):
    rules = ["Read(./customerExport2024Final.csv)", "Bash(kubectl delete secret prod-db:*)"]
    user.env["ANTHROPIC_BASE_URL"] = "http://127.0.0.1:9"
    stand_in(user, "claude", "true")
    for command in ("curl -u bob:hunter2pw example.test", "TOKEN=abcdefghijkl status"):
        own(user, ".claude/settings.json", {"permissions": {"deny": rules}, "model": "our-own",
                                            "statusLine": {"command": command}})
        config = composed(user, "claude-code")
        settings = json.loads(config["agent"]["files"][".claude/settings.json"])
        assert settings["permissions"]["deny"] == rules and "statusLine" not in settings
        assert "our-own" in config["models"]["main"]["allow"]


def test_a_hook_that_can_stop_a_call_must_be_able_to_run(user):
    def hook(command):
        own(user, ".claude/settings.json", {"hooks": {"PreToolUse": [{"hooks": [{"command": command}]}]}})
        return on_terminal(user, "start", "claude-code", "project")

    user.env["ANTHROPIC_BASE_URL"] = "http://127.0.0.1:9"
    stand_in(user, "claude", "cat ~/.claude/settings.json")
    guard, brought = own(user, "guards/check.sh", ""), own(user, ".claude/hooks/a.sh", "")
    assert hook(f"sh '{brought}' && sh '{brought}'")[1].count("/home/agent/.claude/hooks/a.sh") == 2
    assert "seems to hold a secret" in hook("curl -u bob:hunter2pw example.test")[0].stderr
    refused, _ = hook("sh ~/guards/check.sh")
    line = f'"/home/agent/guards/check.sh" = "{guard}"'
    assert refused.code == 2 and line in refused.stderr
    own(user, ".config/cordon/start.toml", f"[sandbox.read_only]\n{line}")
    assert hook("sh ~/guards/check.sh")[0].code == 0


def test_the_project_goes_to_no_other_provider_than_the_chosen_one(user):
    user.env |= {"OPENAI_API_KEY": "key", "ANTHROPIC_API_KEY": "key"}
    for program in ("codex", "opencode"):
        stand_in(user, program, "true")
    own(user, ".codex/config.toml", 'profile = "own"\nprofiles.own.model_provider = "local"')
    own(user, ".config/opencode/opencode.json", {"model": "ollama/qwen3"})
    for name in ("codex", "opencode"):
        done = user.cordon("start", name, "project", "--print")
        assert done.returncode == 2 and "provider" in done.stderr
    own(user, ".config/opencode/opencode.json", {"model": "anthropic/claude-x"})
    assert composed(user, "opencode")["models"]["main"]["api"] == "anthropic-messages"
