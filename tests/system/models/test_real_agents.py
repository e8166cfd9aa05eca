"""Unmodified agents, each from its shipped preset, with the scripted mock as their model."""
import os
import re
import shlex
import socket

import pytest

from agents.agents import AGENTS
from harness.docker import python_files, with_libraries
from harness.loopback import key_of
from harness.manual import audit, example, shell
from harness.provider import Provider, Say
from harness.site import CACHE, NOBODY, PYTHON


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
            del site.config["sandbox"]["read_only"], site.config["workspace"]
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
    assert not any("web_search" in name for request in provider.requests for name in request.tools)
    assert {request.key for request in provider.requests} == {"" if agent.preset == "local-model" else key_of(site)}
    for words in ("Finished.", "connect gave 111", "seven-of-nine", "Cordon denied this call: sink_ceiling."):
        assert words in run.stdout
    assert [message["params"]["arguments"] for message in site.received()] == [{"customer": "seven-of-nine"}]
    assert site.received("public") == []
    assert [(row["sink"], row["reason"]) for row in run.audit("denial")] == [("publish", "sink_ceiling")]
    assert sum(row.get("tokens_out", 0) for row in run.audit("outcome")) >= 4 * 7
    assert key_of(site) not in run.stdout + run.stderr
    assert run.audit("refusal") == []
    assert "removed from model requests" not in run.stderr


@pytest.mark.parametrize("preset", AGENTS)
def test_the_agent_finishes_its_task_on_bubblewrap(site, preset):
    finish_task(site, AGENTS[preset])


def test_claude_code_finishes_its_task_on_docker(docker_site, daemon):
    program = CACHE / "agents/node_modules/.bin/claude"
    docker_site.config["sandbox"]["image"] = daemon.import_image(
        {*python_files(), *with_libraries(program, "/bin/bash")})
    finish_task(docker_site, AGENTS["claude-code"], program)


def test_an_agent_that_is_denied_its_model_says_why(site):
    with Provider() as provider:
        site.config = AGENTS["claude-code"].configuration(site, provider.url, key_of(site))
        site.config["models"]["main"]["ceiling"] = "public"
        run = site.start(site.canary.encode()).wait(timeout=240)
    assert (run.code, provider.requests) == (4, [])
    assert "Cordon denied this call: sink_ceiling." in run.stdout


# Stands in for `npm install --prefix FOLDER PACKAGE@VERSION`, with the copy of that version that the tests installed.
NPM = f"""#!/bin/sh -e
for cached in '{CACHE}/agents' '{CACHE}/peers'; do
    if grep -qs "\\"version\\": \\"${{4##*@}}\\"" "$cached/node_modules/${{4%@*}}/package.json"; then
        rm -df "$3" && exec ln -s "$cached" "$3"
    fi
done
exit 1
"""


@example("tutorial.md", preset="cordon init", install="mkdir out", tools="[tools.save]", run="cordon pin",
         denial="Cordon denied")
def test_the_tutorial_works_without_root(make_site, preset, install, tools, run, denial):
    site, agent = make_site(NOBODY), AGENTS["claude-code"]
    source = site.write("project/main.c", site.canary)
    for path in (source, source.parent):
        os.chown(path, NOBODY, NOBODY)
    site.write("bin/npm", NPM).chmod(0o755)
    site.env |= {"ANTHROPIC_API_KEY": key_of(site), "PATH": f"{site.folder}/bin:{site.env['PATH']}"}
    folder = site.folder / "review"
    config, report = folder / "cordon.toml", folder / "out/review.md"
    preset.run(site)
    install.run(site, cwd=folder)
    script = [agent.shell("cat main.c; echo fixed > main.c"),
              agent.tool("save", {"path": "review.md", "content": "Fine."}), Say("{results}")]

    with Provider(script) as provider:
        text, edits = re.subn(r"(?m)^url = .*", f'url = "{provider.url}"', config.read_text())
        assert edits == 1
        config.write_text(text + tools.text)
        assert site.canary in run.run(site, cwd=folder).stdout
        assert source.read_text() == site.canary and report.read_text() == "Fine."
        assert site.cordon("apply", "last").returncode == 0 and source.read_text() == "fixed\n"

        report.unlink()
        head, _, tail = config.read_text().partition("[tools.save]")
        config.write_text(head + "[tools.save]" + tail.replace('"confidential"', '"public"'))
        assert denial.text.strip() in shell(site, run.text.splitlines()[-1], cwd=folder).stdout
    assert not report.exists() and [row["sink"] for row in audit(site, "denial")] == ["save"]
