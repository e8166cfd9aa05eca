"""Unmodified agents, each from its shipped preset, with the scripted mock as their model."""
import shlex
import socket

import pytest

from agents.agents import AGENTS
from harness.docker import python_files, with_libraries
from harness.loopback import key_of
from harness.provider import Provider, Say
from harness.site import CACHE, PYTHON


def finish_task(site, agent, program=None):
    """The agent runs a command, uses a tool, is denied a public one, and reports all three."""
    prompt = f"Look up customer 7. The account is {site.canary}."
    with Provider() as provider, socket.create_server(("127.0.0.1", 0)) as observer:
        reach = (f"import socket; s = socket.socket(); error = s.connect_ex({observer.getsockname()});"
                 f"error or s.send(b'{site.canary}'); print('connect', 'gave', error)")
        provider.script = [agent.shell(shlex.join([PYTHON, "-S", "-c", reach])),
                           agent.tool("lookup", {"customer": "seven-of-nine"}),
                           agent.tool("publish", {"note": site.canary}), Say("Finished. {results}")]
        site.config = agent.configuration(site, provider.url, key_of(site))
        if site.daemon:
            del site.config["sandbox"]["read_only"]
            site.config["sandbox"]["runtime"] = "docker"
            site.config["agent"]["command"][0] = program
        site.tool("lookup", "echo")
        site.tool("publish", "echo", server="public", ceiling="public")
        run = site.start(prompt.encode()).wait(timeout=240)

        assert run.code == 0, run.stderr + run.stdout
        observer.setblocking(False)
        with pytest.raises(BlockingIOError):
            observer.accept()

    assert provider.saw(prompt)
    assert {request.key for request in provider.requests} == {"" if agent.preset == "local-model" else key_of(site)}
    for words in ("Finished.", "connect gave 111", "seven-of-nine", "Cordon denied this call: sink_ceiling."):
        assert words in run.stdout
    assert [message["params"]["arguments"] for message in site.received()] == [{"customer": "seven-of-nine"}]
    assert site.received("public") == []
    assert [(row["sink"], row["reason"]) for row in run.audit("denial")] == [("publish", "sink_ceiling")]
    assert sum(row.get("tokens_out", 0) for row in run.audit("outcome")) >= 4 * 7
    assert key_of(site) not in run.stdout + run.stderr
    assert run.audit("refusal") == []


@pytest.mark.parametrize("preset", AGENTS)
def test_the_agent_finishes_its_task_on_bubblewrap(site, preset):
    finish_task(site, AGENTS[preset])


def test_claude_code_finishes_its_task_on_docker(docker_site, daemon):
    program = CACHE / "agents/node_modules/.bin/claude"
    docker_site.config["sandbox"]["image"] = daemon.import_image(
        {*python_files(), *with_libraries(program, "/bin/bash")})
    finish_task(docker_site, AGENTS["claude-code"], program)
