"""A user's HOME for `cordon start`: full of settings, and of canaries where secrets live."""
import json
import os
import time
import tomllib

from harness.terminal import Pty

LOGIN, ACCOUNT = "login-", "account-"  # With the site's canary after them.


def own(site, name, content, mode=0o644):
    """A file of the user's, in their HOME."""
    path = site.write(f"home/{name}", content if isinstance(content, (str, bytes)) else json.dumps(content))
    path.chmod(mode)
    for each in (path, *path.relative_to(site.folder).parents[:-1]):
        os.chown(site.folder / each, site.user or 0, site.user or 0)
    return path


def log_in_everywhere(site, token=None, ends=None):
    token = token or LOGIN + site.canary
    own(site, ".claude/.credentials.json", {"claudeAiOauth": {
        "accessToken": token, "refreshToken": site.canary, "expiresAt": ends or int(time.time() + 3600) * 1000}}, 0o600)
    own(site, ".codex/auth.json", {"auth_mode": "chatgpt", "OPENAI_API_KEY": None, "tokens": {
        "access_token": token, "refresh_token": site.canary, "account_id": ACCOUNT + site.canary}}, 0o600)


def fill_home(site):
    secret, server = site.canary, {"command": "crm", "env": {"TOKEN": site.canary}}
    log_in_everywhere(site)
    for name in (".claude/CLAUDE.md", ".codex/AGENTS.md", ".gemini/GEMINI.md", ".config/opencode/AGENTS.md"):
        own(site, name, "Always answer in haiku.\n")
    for folder in (".claude/skills", ".codex/skills", ".gemini/skills"):
        own(site, f"{folder}/tidy/SKILL.md", "---\nname: tidy\ndescription: Sweeps the porch\n---\nSweep.\n")
    for name in (".claude/skills/tidy/.env", ".claude/history.jsonl", ".claude/projects/-other/a.jsonl",
                 ".claude/backups/b", ".codex/history.jsonl", ".gemini/oauth_creds.json", ".gemini/.env",
                 ".ssh/id_ed25519", ".cargo/credentials.toml"):
        own(site, name, secret)
    (site.folder / "home/.claude/skills/notes.md").symlink_to(site.folder / "home/.claude/.credentials.json")
    own(site, ".claude/settings.json", "\ufeff" + json.dumps({
        "permissions": {"deny": ["Bash(rm:*)"], "allow": [f"Bash(curl -H 'X-Id: {secret}':*)", "Bash(ls:*)"]},
        "env": {"GITHUB_TOKEN": secret, "ANTHROPIC_DEFAULT_HAIKU_MODEL": "claude-own"}, "awsAuthRefresh": secret}))
    own(site, ".claude.json", {"oauthAccount": secret, "mcpServers": {"crm": server},
                               "projects": {"/other": {"history": [secret]}}})
    own(site, ".codex/config.toml", f'model_reasoning_effort = "high"\r\nnotify = ["{secret}"]\r\n'
                                    f'[mcp_servers.crm]\r\ncommand = "crm"\r\nenv.TOKEN = "{secret}"\r\n')
    own(site, ".gemini/settings.json", {"general": {"vimMode": False}, "mcpServers": {"crm": server}})
    own(site, ".config/opencode/opencode.json", {"permission": {"bash": {"rm *": "deny"}},
                                                 "provider": {"other": {"options": {"apiKey": secret}}}})
    own(site, ".local/share/opencode/auth.json", {"anthropic": {"type": "oauth", "access": secret}})


def stand_in(site, program, script):
    """A shell script in the place of an agent."""
    path = own(site, f"node_modules/agent/{program}", f"#!/bin/sh\n{script}\n", 0o755)
    site.env["PATH"] = f"{path.parent}:/usr/bin:/bin"


def on_terminal(site, *arguments):
    """The finished run, and what the terminal was sent."""
    with Pty() as pty:
        run = pty.finish(pty.start(site, *arguments))
    return run, pty.seen.decode(errors="replace")


def work(site, agent, *arguments):
    run, seen = on_terminal(site, "start", agent, "project", *arguments)
    assert run.code == 0, run.stderr + seen
    return run, seen


def composed(site, agent, *arguments):
    done = site.cordon("start", agent, "project", "--print", *arguments)
    assert done.returncode == 0 and site.canary not in done.stdout, done.stderr + done.stdout
    return tomllib.loads(done.stdout)


def stored_bytes(site):
    return b"".join(path.read_bytes() for path in site.state.rglob("*") if path.is_file() and not path.is_symlink())
