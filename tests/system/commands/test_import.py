"""The shapes in which people really write `.mcp.json`: each must pin as it was imported."""
import json
import subprocess
import tomllib

import pytest

from harness.site import CACHE, PYTHON

SERVER = """
import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    result = {"initialize": {"protocolVersion": "2025-06-18", "capabilities": {}},
              "tools/list": {"tools": [{"name": "hello", "inputSchema": {"type": "object"}}]}}.get(asked["method"])
    if "id" in asked:
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answer}), flush=True)
"""
NODE_SERVER = """
require("readline").createInterface({input: process.stdin}).on("line", line => {
    const {id, method} = JSON.parse(line);
    const result = {"initialize": {protocolVersion: "2025-06-18", capabilities: {}},
                    "tools/list": {tools: [{name: "hello", inputSchema: {type: "object"}}]}}[method];
    if (id) console.log(JSON.stringify({jsonrpc: "2.0", id, ...(result ? {result} : {error: {code: -32601}})}));
});
"""


def program(site, name, text):
    site.write(name, text).chmod(0o755)


@pytest.fixture
def project(site):
    """A project with a venv, in which `installed` is a package, and a secret that no server needs."""
    folder = site.folder / "project"
    subprocess.run([PYTHON, "-m", "venv", "--without-pip", folder / ".venv"], check=True)
    [packages] = folder.glob(".venv/lib/*/site-packages")
    site.write(packages / "installed.py", SERVER)
    site.write(packages / "_editable.pth", f"{folder}/src\n")
    site.write("project/src/editable/__init__.py", "")
    site.write("project/src/editable/__main__.py", "import installed")
    site.write("project/server.py", "import helper")
    site.write("project/helper.py", "import installed")
    site.write("project/local/__main__.py", SERVER)
    site.write("project/.env", site.canary)
    # As pip writes an entry point where the path holds a space.
    program(site, "project/.venv/bin/serve",
            f"#!/bin/sh\n'''exec' \"{folder}/.venv/bin/python\" \"$0\" \"$@\"\n' '''\nimport installed\n")
    program(site, "project/run.sh", '#!/bin/bash\ncd "$(dirname "$0")"\nexec .venv/bin/python server.py\n')
    program(site, "project/tools/start", '#!/usr/bin/env bash\nHERE="$(cd "$(dirname "$0")/.." && pwd)"\n'
                                         'source ./.venv/bin/activate\nexec python -m installed\n')
    site.write("project/web/package.json", "{}")
    site.write("project/web/dist/index.js", 'require("./more/helper.js")')
    site.write("project/web/dist/more/helper.js", 'require("dependency")')
    site.write("project/web/node_modules/dependency/index.js", NODE_SERVER)
    return folder


def import_and_pin(site, servers):
    site.write("project/.mcp.json", json.dumps({"mcpServers": servers}))
    for command in (["init", "--from-mcp", "project/.mcp.json", "new"], ["pin", "new/cordon.toml", "--add-tools"]):
        done = site.cordon(*command)
        assert done.returncode == 0, done.stderr + (site.folder / "new/cordon.toml").read_text()
    config = tomllib.loads((site.folder / "new/cordon.toml").read_text())
    assert {tool["server"] for tool in config["tools"].values()} == {*servers, "example"}
    return config["servers"]


def test_python_and_node_projects_pin_as_imported_without_showing_the_project(site, project):
    shapes = {
        "module": [".venv/bin/python", "-m", "installed"],
        "editable": [".venv/bin/python", "-m", "editable"],
        "script": [f"{project}/.venv/bin/python3", "server.py"],
        "entry": ["${workspaceFolder}/.venv/bin/serve"],
        "local": ["python3", "-m", "local"],
        "wrapper": ["./run.sh"],
        "activates": ["tools/start"],
        "inline": ["bash", "-c", "source .venv/bin/activate && python -m installed"],
        "uv": ["uv", "--directory", str(project), "run", "server.py"],
        "uv-entry": ["uv", "run", "--frozen", "serve"],
    }
    entries = {name: {"command": command, "args": args} for name, (command, *args) in shapes.items()}
    servers = import_and_pin(site, {**entries, "node": {"command": "node", "args": ["dist/index.js"], "cwd": "web"}})
    assert servers["module"]["measure"] == servers["entry"]["measure"] == f"{project}/.venv"
    assert servers["node"]["workdir"] == f"{project}/web"
    for server in servers.values():
        assert not any((project / ".env").is_relative_to(path) for path in server.get("read", []))


def test_a_conda_environment_is_found_by_its_program_its_prefix_or_its_name(site):
    environment = CACHE / "node22"
    assert (environment / "conda-meta").is_dir()
    site.write("project/server.js", NODE_SERVER)
    site.write("home/.conda/environments.txt", f"{environment}\n")
    site.env["HOME"] = str(site.folder / "home")
    servers = import_and_pin(site, {
        "program": {"command": f"{environment}/bin/node", "args": ["server.js"]},
        "prefix": {"command": "micromamba", "args": ["run", f"--prefix={environment}", "node", "server.js"]},
        "name": {"command": "conda", "args": ["run", "--no-capture-output", "-n", "node22", "node", "server.js"]}})
    assert servers["program"] == servers["prefix"] == servers["name"]


def test_the_hosts_that_a_server_names_are_suggested_and_not_opened(site):
    site.write("mcp.json", json.dumps({"mcpServers": {"db": {
        "command": "true", "args": ["postgresql://me:sword/fish@db.example/shop"],
        "env": {"API": "https://api.example:8443/v1?key=swordfish"}}}}))
    assert site.cordon("init", "--from-mcp", "mcp.json", "new").returncode == 0
    text = (site.folder / "new/cordon.toml").read_text()
    assert 'network = false  # EDIT: ["api.example:8443", "db.example:5432"]' in text and "sword" not in text


def test_a_pinned_folder_notices_every_kind_of_change(site):
    site.write("code/main.py", "import deep.server")
    deep = site.write("code/deep/server.py", SERVER)
    link, extra = site.folder / "code/link", site.folder / "code/deep/extra.py"
    link.symlink_to("main.py")
    site.config["servers"] = {"main": {"command": [PYTHON, "-S", "main.py"], "workdir": "./code", "measure": "./code"}}
    config = site.save()
    assert site.cordon("pin", config).returncode == 0
    assert site.run(config=config).code == 0

    def relink(target):
        link.unlink()
        link.symlink_to(target)

    for change, undo in [(lambda: deep.write_text(SERVER + " "), lambda: deep.write_text(SERVER)),
                         (extra.touch, extra.unlink), (extra.mkdir, extra.rmdir),
                         (lambda: deep.rename(extra), lambda: extra.rename(deep)),
                         (lambda: deep.chmod(0o755), lambda: deep.chmod(0o644)),
                         (lambda: relink("deep"), lambda: relink("main.py"))]:
        change()
        run = site.run(config=config)
        assert run.code == 3 and "not the pinned" in run.stderr
        undo()
    assert "is up to date" in site.cordon("pin", config).stdout

    site.config["servers"]["main"]["write"] = ["./code/deep"]
    refused = site.cordon("pin", site.save())
    assert refused.returncode == 2 and "overlaps the measured folder" in refused.stderr


def test_a_module_on_pythonpath_is_measured_and_check_says_when_only_an_interpreter_is(site):
    module = site.write("project/lib/localmod.py", SERVER)
    site.write("project/lib/space/inner.py", SERVER)
    site.write("project/other/unused.py", "")
    servers = import_and_pin(site, {
        "file": {"command": "python3", "args": ["-m", "localmod"], "env": {"PYTHONPATH": str(module.parent)}},
        "list": {"command": "python3", "args": ["-m", "space.inner"], "env": {"PYTHONPATH": "other:absent:lib"}}})
    assert (servers["file"]["measure"], servers["list"]["measure"]) == (str(module), f"{module.parent}/space")
    module.write_text(SERVER + "# edited\n")
    checked = site.cordon("check", "new/cordon.toml")
    assert checked.returncode != 0 and "not the pinned" in checked.stdout and "interpreter;" not in checked.stdout

    config = site.folder / "new/cordon.toml"
    config.write_text(config.read_text().replace(f'measure = "{module}"\n', ""))
    assert site.cordon("pin", config).returncode == 0
    lines = site.cordon("check", config).stdout.splitlines()
    [caveat], [plain] = ([line for line in lines if f"digest of {name}" in line] for name in ("file", "list"))
    assert "only the interpreter" in caveat and caveat.split()[0] == plain.split()[0]


def test_env_is_unwrapped_into_variables_and_a_command(site, project):
    python = [".venv/bin/python", "-m", "installed"]
    servers = import_and_pin(site, {
        "plain": {"command": python[0], "args": python[1:], "env": {"A": "1"}},
        "wrapped": {"command": "env", "args": ["A=1", *python]},
        "options": {"command": "/usr/bin/env", "args": ["-u", "B", "A=1", *python], "env": {"A": "0", "B": "1"}}})
    assert servers["plain"] == servers["wrapped"] == servers["options"]

    site.write("odd.json", json.dumps({"mcpServers": {
        "secret": {"command": "env", "args": [f"TOKEN={site.canary}", "python3"]},
        "empty": {"command": "env", "args": ["A=1"]}, "split": {"command": "env", "args": ["-S", "python3 -V"]}}}))
    assert site.cordon("init", "--from-mcp", "odd.json", "odd").returncode == 0
    text = (site.folder / "odd/cordon.toml").read_text()
    assert site.canary not in text and text.count("`env` command is not understood") == 2
    assert tomllib.loads(text)["servers"]["secret"]["env"] == {"TOKEN": {"env": "SECRET_TOKEN"}}
