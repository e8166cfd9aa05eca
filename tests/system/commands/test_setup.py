"""`cordon init` and `cordon pin`: from nothing to a run."""
import hashlib
import json
import os
import re
import shlex
import shutil
import tomllib

import pytest

from harness.site import CACHE, FIXTURES, NOBODY, PYTHON, ROOT

PRESETS = ROOT / "config/presets"


def succeed(site, *arguments, **options):
    done = site.cordon(*arguments, **options)
    assert done.returncode == 0, done.stderr + done.stdout
    return done.stdout


def read(site, name):
    return tomllib.loads((site.folder / name).read_text(encoding="utf-8-sig"))


def import_servers(site, servers):
    site.write("mcp.json", json.dumps({"mcpServers": servers}))
    said = succeed(site, "init", "--from-mcp", "mcp.json", "new")
    imported = read(site, "new/cordon.toml")["servers"]
    del imported["example"]
    return imported, said


def test_the_printed_steps_lead_from_init_to_a_verified_audit(any_site):
    site = any_site
    said = succeed(site, "init", "my agent", umask=0o077)
    check, run = (shlex.split(line)[1:] for line in said.split("Next:\n")[1].splitlines())
    assert "fail" not in succeed(site, *check).split()
    assert json.loads(succeed(site, *run)) == {"lookup": "C-1042 is on the gold plan", "publish": "sink_ceiling"}
    [folder] = site.run_folders()
    assert json.loads(succeed(site, "audit", "verify", folder.name[:4], "--json"))["status"] == "intact"
    assert {pin["status"] for pin in json.loads(succeed(site, "pin", check[1], "--json"))["pins"]} == {"same"}

    rootless = site.user is not None
    assert ('Set cgroup = "if-available"' in said) == rootless
    assert ('not enforced.\ncgroup = "if-available"' in (site.folder / check[1]).read_text()) == rootless


def test_init_names_the_key_that_a_piped_core_handler_needs(site):
    pattern = site.write("pattern", "|/bin/false\n")
    site.prefix = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /proc/sys/kernel/core_pattern && exec "$@"',
                   pattern]
    assert 'Set piped_core_handler = "pin-limit"' in succeed(site, "init", "new")
    assert 'stops that.\npiped_core_handler = "pin-limit"' in (site.folder / "new/cordon.toml").read_text()
    assert "gold plan" in succeed(site, "run", "new/cordon.toml", "--input", "new/input.json")


def test_every_preset_is_built_in_and_loads(site):
    for preset in PRESETS.glob("*.toml"):
        name = preset.stem
        assert "--prefix ./" not in succeed(site, "init", "--preset", name, name)
        written = iter((site.folder / name / "cordon.toml").read_text().splitlines())
        assert all(line in written for line in preset.read_text().splitlines())
        for file in (PRESETS / name).rglob("*.[mp][jy]*"):
            assert (site.folder / name / file.relative_to(PRESETS)).read_bytes() == file.read_bytes()
        first = json.loads(site.cordon("check", f"{name}/cordon.toml", "--json").stdout)["checks"][0]
        assert (first["name"], first["status"]) == ("configuration", "ok"), first
    refused = site.cordon("init", "--preset", "minimum", "other")
    assert refused.returncode == 2 and 'did you mean "minimal"' in refused.stderr


@pytest.mark.parametrize("name", ["cordon.toml", "minimal/server.py"])
def test_init_overwrites_nothing(site, name):
    mine = site.write(f"new/{name}", "mine")
    refused = site.cordon("init", "new")
    assert refused.returncode == 2 and f"new/{name} exists" in refused.stderr
    assert [file for file in (site.folder / "new").rglob("*") if file.is_file()] == [mine]
    assert mine.read_text() == "mine"


def test_an_imported_server_gets_its_secrets_and_stays_public_until_raised(site):
    script = shutil.copy(FIXTURES / "server.py", site.folder)
    servers, said = import_servers(site, {"my crm": {
        "command": "python3", "args": ["-S", "./server.py", "main", "--api-key", "hunter", "--tenant=${TENANT}"],
        "env": {"TOKEN": site.canary, "DEBUG": True}}})
    assert servers["my_crm"]["measure"] == script
    assert servers["my_crm"]["env"] == {"TOKEN": {"env": "MY_CRM_TOKEN"}, "DEBUG": "true", "TENANT": {"env": "TENANT"},
                                        "MY_CRM_ARG5": {"env": "MY_CRM_ARG5"}}
    assert "export MY_CRM_TOKEN=" in said and "cordon pin new/cordon.toml --add-tools" in said
    assert not site.run_folders() and not list((site.folder / "data").iterdir())

    config = site.folder / "new/cordon.toml"
    (site.folder / "new/data").symlink_to("../data")
    config.write_text(config.read_text().replace("write = []", 'write = ["./data"]'))
    assert "MY_CRM_ARG5 is not set" in site.cordon("pin", config).stderr
    site.env.update(MY_CRM_TOKEN="one", MY_CRM_ARG5="t w'o", TENANT="three")
    assert "my_crm also lists, with no alias (--add-tools adds them): echo, sleep" in succeed(site, "pin", config)
    succeed(site, "pin", config, "--add-tools")
    added = {alias: tool for alias, tool in read(site, config)["tools"].items() if tool["server"] == "my_crm"}
    assert {"echo", "run"} < set(added) and {tool["ceiling"] for tool in added.values()} == {"public"}

    config.write_text(re.sub(r'(\[tools.run]\n.*\nceiling = )"public"', r'\1"confidential"', config.read_text()))
    site.agent("""result(echo=call("echo"), run=call("run", {
        "code": "import os, sys; answer = [os.environ['TOKEN'], *sys.argv[2:]]"}))""")
    shutil.copy(site.folder / "agent/main.py", site.folder / "new/minimal/agent")
    result = site.run(config=config).result
    assert result["echo"]["reason"] == "sink_ceiling"
    assert json.loads(result["run"]["response"]) == ["one", "--api-key", "t w'o", "--tenant=three"]


def test_no_secret_is_copied_or_printed(site):
    hidden = "swordfish"
    servers, said = import_servers(site, {
        "web": {"type": "http", "url": "https://mcp.example/mcp", "headers": {
            "Authorization": f"Bearer {hidden}", "X-Org": hidden, "X-Key": "${env:KEY}", "Accept": "text/plain",
            "X-Other": "Token ${OTHER:-" + hidden + "}", "X-Asked": "${input:api-key}"}},
        "local": {"command": "true", "env": {"URL": hidden, "PASSWORD": 123456789}, "args": [
            f"postgres://me:{hidden}@db/x", f"--token={hidden}", "--password", hidden, f"KEY={hidden}", "-p", hidden,
            f"Authorization: {hidden}", json.dumps({"a": hidden}), "ghp_" + hidden + "0a1b2c", "--port", "8080"]},
        "query": {"url": f"https://mcp.example/mcp?key={hidden}"},
        "path": {"serverUrl": f"https://mcp.example/s/{hidden}0a1b2c/mcp"},
        "user": {"httpUrl": f"https://me:{hidden}@mcp.example/mcp"},
        "old": {"type": "sse", "url": "https://mcp.example/events"},
        "off": {"command": "true", "disabled": True},
        "boxed": {"command": "docker", "args": ["run", "-e", f"KEY={hidden}", "image"]}})
    everything = said + (site.folder / "new/cordon.toml").read_text()
    assert hidden not in everything and "123456789" not in everything
    assert set(servers) == {"web", "local"}
    assert re.findall(r"Server (\w+): left out", said) == ["query", "path", "user", "old", "off", "boxed"]
    assert servers["web"] == {"url": "https://mcp.example/mcp", "headers": {
        "Authorization": {"env": "WEB_AUTHORIZATION", "prefix": "Bearer "}, "X-Org": {"env": "WEB_X_ORG"},
        "X-Key": {"env": "KEY"}, "X-Other": {"env": "OTHER", "prefix": "Token "}, "X-Asked": {"env": "API_KEY"}}}
    assert servers["local"]["command"][2].endswith(" --port 8080") and servers["local"]["network"] is False


def test_an_npx_server_runs_from_an_installed_copy_without_a_network(site):
    package = "@modelcontextprotocol/server-filesystem"
    site.write("notes/plan.txt", "renew")
    servers, said = import_servers(site, {"files": {"command": "npx", "args": ["-y", package + "@latest", "./notes"]}})
    assert f"npm install --prefix new/servers/files {package}@latest" in said
    assert servers["files"]["read"] == [str(site.folder / "notes")] and servers["files"]["measure"] == "./servers/files"
    # What that command would leave, taken from the tests' own copy.
    (site.folder / "new/servers/files").rmdir()
    (site.folder / "new/servers/files").symlink_to(CACHE / "peers")
    config = site.folder / "new/cordon.toml"
    succeed(site, "pin", config, "--add-tools")
    assert read(site, config)["tools"]["read_text_file"]["server"] == "files"


def test_init_says_what_is_still_to_be_installed(site):
    servers, said = import_servers(site, {
        "time": {"command": "cmd", "args": ["/c", "uvx", "mcp-server-time@1.2", "--local-timezone=Europe/Paris"]},
        "git": {"command": "uvx --from git-tools serve-git"},
        "lost": {"command": "node", "args": ["node_modules/@modelcontextprotocol/x/index.js"]}})
    assert servers["lost"]["measure"] == "node_modules/@modelcontextprotocol/x/index.js"
    assert "lost: its script is not on this host" in said
    assert servers["time"]["command"] == ["./servers/time/bin/mcp-server-time", "--local-timezone=Europe/Paris"]
    assert (servers["git"]["command"], servers["git"]["measure"]) == (["./servers/git/bin/serve-git"], "./servers/git")
    assert "new/servers/time/bin/pip install mcp-server-time==1.2" in said and "pip install git-tools" in said


def test_an_editors_file_is_read_with_its_comments_and_folders(site):
    site.write("tool.py", "")
    site.write(".vscode/mcp.json", '\ufeff// Ours\r\n{"servers": {/* , */ "example": {"command": "python3",\r\n'
                                   '"args": ["${workspaceFolder}/tool.py", "/a//b\\"",],},}}')
    succeed(site, "init", "--from-mcp", ".vscode/mcp.json", "new")
    assert read(site, "new/cordon.toml")["servers"]["example_2"]["command"][1:] == [f"{site.folder}/tool.py", '/a//b"']


def test_a_bad_import_names_its_cause_and_writes_nothing(site):
    for content, cause in [
            ('{"mcpServers": {\n"a": hunter}}', "line 2"), ("{}", "lists no server"), ("[]", "lists no server"),
            ("{}".encode("utf-16"), "UTF-16"), ('{"mcpServers": {"a": {}}}', 'server a: it needs "command" or "url"'),
            ('{"mcpServers": {"a": {"command": "x", "args": "hunter"}}}', "args must be a list"),
            ('{"mcpServers": {"a": {"command": "x", "env": ["hunter"]}}}', "env must be an object"),
            (json.dumps({"mcpServers": {str(i): {"command": "x"} for i in range(64)}}), "at most 64")]:
        site.write("mcp.json", content)
        refused = site.cordon("init", "--from-mcp", "mcp.json", "new")
        assert refused.returncode == 2 and cause in refused.stderr and "hunter" not in refused.stderr
        assert not (site.folder / "new").exists()


COMMAND = f'["{PYTHON}", "-S", "server.py", "main"]'
# Each «…» is what `pin` must add, and the rest must stay to the byte.
LAYOUTS = {
    "headers": f'''# Café ☕
[servers.main]  # ours
  command = {COMMAND}
  measure = 'server.py'  # the script, {{a, b}}«
  sha256 = "SHA"»
  write = ["./data"]

[tools."a.b"]
name = "echo"
ceiling = "public"
server = """main"""«
definition = "DEF"»''',
    "inline": f'''servers = {{ main = {{ env = {{ A = "é☕" }}, command = {COMMAND}, write = [
  "./data", # é
], measure = "server.py"«, sha256 = "SHA"» }} }}
tools = {{echo.server="main"«,echo.definition = "DEF"»,echo.ceiling="public"}}
''',
    "dotted": f'''servers . "main".measure = "server.py"«
servers . "main".sha256 = "SHA"»
servers.main.command = {COMMAND}
servers.main.write = ["./data"]
[tools]
echo.server = "main"«
echo.definition = "DEF"»
echo.ceiling = "public"
''',
    "placeholders": f'''[servers.main]
command = {COMMAND}
measure = "server.py"
write = ["./data"]
sha256 = "«SHA»"  # pinned
[tools]
echo = {{ compliance_domain = "é☕", definition = "«DEF»", server = "main", ceiling = "public" }}
'''}


@pytest.mark.parametrize("windows", [False, True], ids=["lf", "bom-crlf"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_pin_changes_no_other_byte(site, layout, windows):
    site.server()
    digest = site.config["servers"]["main"]["sha256"]
    definition = hashlib.sha256(b'{"description":"echo","inputSchema":{"type":"object"},"name":"echo"}').hexdigest()
    # Neither the agent nor a model's key is there yet.
    rest = (f'agent.command = ["/absent"]\nlabels.input = "public"\n'
            f'sandbox.piped_core_handler = "{site.config["sandbox"].get("piped_core_handler", "refuse")}"\n'
            'models.m = { api = "openai-chat", url = "http://127.0.0.1:1", key_env = "UNSET", allow = [], '
            'ceiling = "public" }\n')
    text = LAYOUTS[layout] + rest if layout == "inline" else LAYOUTS[layout].replace("[", rest + "[", 1)
    if layout == "dotted":
        text = LAYOUTS[layout].replace("[tools]", rest + "[tools]")
    if windows:
        text = "\ufeff" + text.replace("\n", "\r\n")
    real = site.write("real.toml", re.sub("«.*?»", "", text, flags=re.S))
    real.chmod(0o640)
    os.chown(real, NOBODY, NOBODY)
    (site.folder / "link.toml").symlink_to("real.toml")

    assert "link.toml was updated" in succeed(site, "pin", "link.toml")
    assert real.read_bytes().decode() == re.sub("[«»]", "", text).replace("SHA", digest).replace("DEF", definition)
    assert (real.stat().st_mode & 0o777, real.stat().st_uid) == (0o640, NOBODY)
    assert (site.folder / "link.toml").is_symlink() and not list(site.folder.glob(".cordon*"))


def test_pin_shows_what_changed_and_the_run_works_again(any_site):
    site = any_site
    succeed(site, "init", "new")
    config, script = site.folder / "new/cordon.toml", site.folder / "new/minimal/server.py"
    before = read(site, config)
    script.write_text(script.read_text().replace("a public channel", "everyone"))
    assert site.cordon("run", config, "--input", "new/input.json").returncode == 3

    lines = [line.split() for line in succeed(site, "pin", config).splitlines()]
    after = read(site, config)
    assert lines[:3] == [
        ["changed", "server", "example", before["servers"]["example"]["sha256"], "->",
         hashlib.sha256(script.read_bytes()).hexdigest()],
        ["same", "tool", "lookup", before["tools"]["lookup"]["definition"]],
        ["changed", "tool", "publish", before["tools"]["publish"]["definition"], "->",
         after["tools"]["publish"]["definition"]]]
    assert "gold plan" in succeed(site, "run", config, "--input", "new/input.json")
    inode = config.stat().st_ino
    assert json.loads(succeed(site, "pin", config, "--json"))["written"] is False and config.stat().st_ino == inode


def test_added_tools_take_the_ceiling_that_is_given_for_their_server(site):
    site.server("one")
    site.server("two")
    before = site.save().read_bytes()
    for ceiling, cause in [("pii", "SERVER=LABEL"), ("on=pii", 'did you mean "one"'), ("one=pi", 'did you mean "pii"')]:
        refused = site.cordon("pin", "cordon.toml", "--add-tools", "--ceiling", ceiling)
        assert refused.returncode == 2 and cause in refused.stderr
    assert "--add-tools" in site.cordon("pin", "cordon.toml", "--ceiling", "one=pii").stderr
    assert (site.folder / "cordon.toml").read_bytes() == before
    succeed(site, "pin", "--add-tools", "--ceiling", "one=pii", "cordon.toml")
    assert {(tool["server"], tool["ceiling"]) for tool in read(site, "cordon.toml")["tools"].values()} == {
        ("one", "pii"), ("two", "public")}


def test_added_tools_get_aliases_that_do_not_clash(site):
    site.server("one")
    site.server("two")
    site.tool("sleep", "echo", server="one")
    succeed(site, "pin", site.save(), "--add-tools")
    named = {alias: (tool["server"], tool.get("name", alias))
             for alias, tool in read(site, "cordon.toml")["tools"].items()}
    assert len(set(named.values())) == len(named)
    assert (named["sleep"], named["one_sleep"], named["echo"], named["two_big"]) == (
        ("one", "echo"), ("one", "sleep"), ("two", "echo"), ("two", "big"))


@pytest.mark.parametrize("quirk, name, cause", [("crash", "echo", "| the fixture server was told to crash"),
                                                ("none", "ecko", 'lists no tool "ecko"; did you mean "echo"?')])
def test_pin_writes_nothing_unless_everything_is_found(site, quirk, name, cause):
    site.server("main", quirk, sha256="0" * 64)
    site.tool("alias", name)
    before = site.save().read_bytes()
    refused = site.cordon("pin", "cordon.toml")
    assert refused.returncode == 3 and cause in refused.stderr
    assert (site.folder / "cordon.toml").read_bytes() == before and not site.run_folders()
