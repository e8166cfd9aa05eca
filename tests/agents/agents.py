"""What an end-to-end test needs to drive each real agent with the mock provider.

    agent = AGENTS["codex"]
    script = [agent.shell("echo hi"), agent.tool("lookup", {"id": "7"}), Say("{results}")]
    config = agent.configuration(install(), provider.url, key_file)
"""

import json
import re
import subprocess
import sys
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
PRESETS = HERE.parents[1] / "config" / "presets"

sys.path.append(str(HERE.parent))
from harness.provider import Call  # noqa: E402


def install():
    """Installs the agents if need be, and gives the folder that holds node22/ and agents/."""
    return Path(subprocess.check_output([HERE / "install"], text=True).strip())


@dataclass(frozen=True)
class Agent:
    preset: str
    shell: Callable[[str], Call]  # The step that runs a command in the sandbox.
    tool: Callable[[str, dict], Call]  # The step that calls a Cordon alias over MCP.

    def configuration(self, cache, url, key_file):
        """The shipped preset as a dict, with only what a user would edit changed.

        Where there is a "/program" view, its folder must be readable by the sandbox's uid.
        """
        config = tomllib.loads((PRESETS / f"{self.preset}.toml").read_text())
        views = config["sandbox"]["read_only"]
        views.update({inside: str(PRESETS / outside) for inside, outside in views.items()})
        views.update({"/agent": str(cache / "agents"), "/node": str(cache / "node22")})
        config["agent"]["env"]["PATH"] = "/node/bin:/usr/bin:/bin"
        model = config["models"]["main"]
        model.pop("key_env", None)
        model.update(url=url, key_file=str(key_file))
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
    _opencode("opencode"),
    _opencode("local-model"),
    Agent("openai-agents",
          lambda command: Call("shell", {"command": command}),
          lambda alias, arguments: Call(_identifier(alias), arguments)),
]}
