"""What an end-to-end test needs to drive each real agent with the mock provider.

    agent = AGENTS["codex"]
    script = [agent.shell("echo hi"), agent.tool("lookup", {"id": "7"}), Say("{results}")]
    site.config = agent.configuration(site, provider.url, key)
"""

import json
import re
import shutil
import subprocess
import tempfile
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.provider import Call
from harness.site import BUILD, CACHE, ROOT

PRESETS = ROOT / "config/presets"
PROFILES = sorted(path.stem for path in (ROOT / "config/agents").glob("*.toml"))


def preset_of(name):
    """What `cordon init --preset` writes, as a dict."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([BUILD / "cordon", "init", "--preset", name, folder], check=True, capture_output=True, env={})
        return tomllib.loads(Path(folder, "cordon.toml").read_text())


@dataclass(frozen=True)
class Agent:
    preset: str
    shell: Callable[[str], Call]  # The step that runs a command in the sandbox.
    tool: Callable[[str, dict], Call]  # The step that calls a Cordon alias over MCP.

    def configuration(self, site, url, key):
        """The shipped preset as a dict, with only what a user would edit changed."""
        config = preset_of(self.preset)
        if (PRESETS / self.preset).is_dir():
            shutil.copytree(PRESETS / self.preset, site.folder / self.preset)
        config["sandbox"]["read_only"].update({"/agent": CACHE / "agents", "/node": CACHE / "node22"})
        config["sandbox"] = site.config["sandbox"] | config["sandbox"]  # Keeps what this host needs.
        (site.folder / "project").mkdir(exist_ok=True)
        config["agent"]["env"]["PATH"] = "/node/bin:/usr/bin:/bin"
        [model] = config["models"].values()
        model["url"] = url
        if "key_env" in model:
            site.env[model["key_env"]] = key
        return config


def _with_dashes(alias):
    return re.sub(r"[^\w-]", "_", alias)


def _identifier(alias):
    return re.sub(r"\W", "_", alias)


def _codex_call(name, arguments):
    # With its default model, Codex offers one tool that runs JavaScript, and the others inside it.
    return Call("functions.exec", f"text(JSON.stringify(await tools.{name}({json.dumps(arguments)})));")


def _opencode(preset):
    return Agent(preset,
                 lambda command: Call("bash", {"command": command, "description": "Run a command"}),
                 lambda alias, arguments: Call(f"cordon_{_with_dashes(alias)}", arguments))


AGENTS = {agent.preset: agent for agent in [
    Agent("claude-code",
          lambda command: Call("Bash", {"command": command}),
          lambda alias, arguments: Call(f"mcp__cordon__{_with_dashes(alias)}", arguments)),
    Agent("codex",
          lambda command: _codex_call("exec_command", {"cmd": command, "login": False}),
          lambda alias, arguments: _codex_call(f"mcp__cordon__{_identifier(alias)}", arguments)),
    Agent("gemini-cli",
          lambda command: Call("run_shell_command", {"command": command}),
          lambda alias, arguments: Call(f"mcp_cordon_{_with_dashes(alias)}", arguments)),
    _opencode("opencode"),
    _opencode("local-model"),
    Agent("openai-agents",
          lambda command: Call("shell", {"command": command}),
          lambda alias, arguments: Call(_identifier(alias), arguments)),
]}
