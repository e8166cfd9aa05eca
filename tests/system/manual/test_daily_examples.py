"""The examples of the README, and of the pages about installing Cordon and working with a coding agent.

A shell script stands in for the agent here. The real ones run in tests/system/start/ and tests/system/models/.
"""
import contextlib
import http.server
import json
import os
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from agents.daily import composed, on_terminal, own, stand_in, work
from agents.project import TEST, make_project, on_host
from harness.http_sink import Internet, sink
from harness.loopback import add_model
from harness.manual import audit, elsewhere, example, merge
from harness.packages import NPM, PIP, Shop, answer_all
from harness.provider import CHAT, Provider, Say
from harness.site import FIXTURES, NOBODY, PYTHON, wait_until
from harness.terminal import CALL, Pty, Tmux, use_terminal
from harness.workspace import Project

INSTALL_TESTS = "tests/system/packaging/test_install.py"
elsewhere("README.md", "config/demo/run", "Both commands build, and the second is this suite.",
          by="tests/hosts/debian13", having=["demo/run", "tests/run"])
elsewhere("install.md", "sudo apt install", "It builds, and installs a package.",
          by="tests/hosts/debian13", having=['"$(config/packaging/build-deb)"'])
elsewhere("install.md", "meson setup", "It builds.", by=INSTALL_TESTS, having=["meson", "--prefix", "install"])
elsewhere("install.md", "systemctl start", "It needs systemd.",
          by="tests/hosts/guest/systemd.py", having=["cordon@", "/var/spool/cordon/", ".input", ".result"])
elsewhere("install.md", "sysctl --system", "It changes a setting of the host, which no test may do.",
          by=".github/workflows/ci.yml", having=["kernel.core_pattern=core"])
elsewhere("install.md", "apparmor_parser", "It loads a profile into the host's kernel. The tests only compile it.",
          by=INSTALL_TESTS, having=["apparmor_parser", "share/cordon/cordon.apparmor"])
elsewhere("tutorial.md", "npm install -g", "It needs npm's registry.",
          by="tests/agents/package.json", having=["@anthropic-ai/claude-code"])
elsewhere("performance.md", "tests/bench/run", "It is the benchmarks, which need an idle machine.",
          by="tests/bench/run", having=["tests/bench/run"])

FIX = "sed -i 's/prices.1:./prices/' prices.py"


@pytest.fixture
def user(make_site):
    """A rootless account with a HOME, a project whose test fails, and a mock for every provider."""
    site = make_site(NOBODY)
    with Provider([Say("hello")]) as site.provider:
        site.project = make_project(site, site.provider)
        yield site


def typed(site, commands, meanwhile=lambda pty: None, **options):
    """Runs an `sh` example on a terminal. Returns what the terminal was sent, and stderr."""
    with Pty() as pty, ThreadPoolExecutor(1) as thread:
        done = thread.submit(commands.run, site, **pty.options, **options)
        meanwhile(pty)
        wait_until(lambda: pty.read() is None or done.done(), timeout=200)
        return pty.read().decode(), done.result().stderr


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


@example("README.md", commands="cordon start")
def test_the_daily_use_shows_a_fix_and_applies_it(user, commands):
    stand_in(user, "claude", FIX)
    assert "return sum(prices)" in typed(user, commands)[0]
    assert on_host(user, TEST).returncode == 0


@example("README.md", commands="cordon init")
def test_your_own_agent_runs_and_its_audit_verifies(any_site, commands):
    printed = commands.run(any_site).stdout
    assert '"publish":"sink_ceiling"' in printed and "\nintact: " in printed


@example("README.md", config="[tools.lookup]")
def test_the_public_tool_is_denied_and_its_server_sees_nothing(site, config):
    site.tool("lookup", "echo", server="crm")
    site.tool("publish", "echo", server="crm")
    config.configure(site)
    replies = site.replies(("lookup", {"text": "first"}), ("publish", {"text": "second"}))
    assert ["sink_ceiling" in str(reply) for reply in replies] == [False, True]
    assert [call["params"]["arguments"] for call in site.received("crm")] == [{"text": "first"}]


@example("install.md", commands="cordon check")
def test_a_new_installation_can_be_checked(any_site, commands):
    assert "built, and the kernel shows it as configured" in commands.run(any_site).stdout


@example("concepts.md", config="[tools.search]")
def test_a_search_is_denied_once_the_run_has_looked_up_a_customer(site, config):
    site.tool("search", "echo", server="web")
    site.tool("customer", "echo", server="crm")
    config.configure(site)
    replies = site.replies(("search", {}), ("customer", {}), ("search", {}))
    assert ["sink_ceiling" in str(reply) for reply in replies] == [False, False, True]
    assert len(site.received("web")) == 1
    assert audit(site, "untrusted")[0]["sink"] == "search"


@example("tutorial.md", start="cordon start", take="cordon diff")
def test_the_project_changes_only_when_the_work_is_applied(user, start, take):
    stand_in(user, "claude", FIX)
    typed(user, start)
    assert on_host(user, TEST).returncode == 1
    assert "+    return sum(prices)" in take.run(user, cwd=user.project).stdout
    assert on_host(user, TEST).returncode == 0


@example("start.md", commands="../api", notice="data may go only")
def test_each_way_to_start_and_what_is_said_first(user, commands, notice):
    user.write("project/.env", "TOKEN=1")
    (user.folder / "api").mkdir()
    os.chown(user.folder / "api", NOBODY, NOBODY)
    stand_in(user, "claude", 'echo "claude $(cat note) $*"; echo remembered > note')
    stand_in(user, "codex", 'echo "codex in $PWD $*"')
    seen, said = typed(user, commands, cwd=user.project)
    first, other, resumed = [line for line in seen.splitlines() if "claude " in line or "codex in" in line]
    assert "remembered" not in first and "remembered" in resumed and resumed.endswith("--continue")
    assert f"in {user.folder}/api " in other and other.endswith("--model gpt-6")
    notice.where({"https://api.anthropic.com/v1": user.provider.url}).is_in(said)


@example("start.md", settings="EDITOR")
def test_start_toml_sets_a_variable_shows_a_folder_and_hides_files(user, settings):
    user.write("sdk/version", "sdk 7\n")
    user.write("project/shop.sqlite", "")
    own(user, ".config/cordon/start.toml", settings.where({'= "/opt/sdk"': f'= "{user.folder}/sdk"'}).text)
    stand_in(user, "claude", 'echo "$EDITOR"; cat /opt/sdk/version; ls')
    seen = work(user, "claude-code")[1]
    assert "vi\r\nsdk 7\r\n" in seen and "prices.py" in seen and "sqlite" not in seen


@example("start.md", commands="--print")
def test_the_printed_configuration_runs_the_agent(user, commands):
    stand_in(user, "claude", "ls")
    assert "prices.py" in typed(user, commands, cwd=user.project)[0]
    assert user.canary not in (user.folder / "claude.toml").read_text()


@example("start.md", settings="[servers.linear]")
def test_a_personal_server_is_left_out_until_it_has_a_ceiling(user, settings):
    script = own(user, "linear/server.py", (FIXTURES / "server.py").read_text().replace(
        "NAME, QUIRKS =", "os.makedirs('/tmp/data')\nos.chdir('/tmp')\nNAME, QUIRKS ="))
    own(user, ".claude.json", {"mcpServers": {"linear": {"command": PYTHON, "args": [str(script), "main"]}}})
    stand_in(user, "claude", "true")
    assert "servers" not in composed(user, "claude-code")
    own(user, ".config/cordon/start.toml", settings.text)
    tool = composed(user, "claude-code")["tools"]["echo"]
    assert (tool["server"], tool["ceiling"]) == ("linear", "confidential")
    assert (user.folder / "home/.local/share/cordon/servers/claude-code/linear/cordon.toml").exists()


@example("profiles.md", profile='"aider"', command="cordon start aider")
def test_a_profile_of_one_line_keeps_home_and_gets_a_model_for_each_key(user, profile, command):
    own(user, ".config/cordon/agents/aider.toml", profile.text)
    stand_in(user, "aider", "cd; cat note .cache/a; echo kept >note; mkdir -p .cache; echo stale >.cache/a")
    typed(user, command, cwd=user.project)
    shown = typed(user, command, cwd=user.project)[0]
    assert "kept" in shown and "stale" not in shown
    assert {model["key_env"] for model in composed(user, "aider")["models"].values()} == {
        "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"}


@example("profiles.md", program='"scribe"', set_up="bring =", settings="[[settings]]", models="LLM_KEY")
def test_the_parts_of_a_whole_profile(user, program, set_up, settings, models):
    own(user, ".config/cordon/agents/scribe.toml", program.text + set_up.text + models.text + settings.text)
    own(user, ".scribe/instructions.md", "Be brief.\n")
    own(user, ".scribe/settings.json", {"model": "m", "editor": {"theme": "dark", "font": "x"}, "token": user.canary,
                                        "checkForUpdates": True})
    stand_in(user, "scribe", """cd ~/.scribe; cat settings.json; echo; echo "$SCRIBE_TELEMETRY $SCRIBE_THEME $*"
        cat instructions.md notes/a other; mkdir -p notes; echo noted >notes/a; echo forgotten >other""")
    refused = on_terminal(user, "start", "scribe", "project")[0]
    assert refused.code == 2 and models.tables["needs"] in refused.stderr

    user.env |= {"LLM_KEY": user.canary, "SCRIBE_THEME": "blue"}
    assert composed(user, "scribe")["models"]["main"]["url"] == "https://llm.example/v1"
    user.env["LLM_URL"] = user.provider.url
    model = composed(user, "scribe")["models"]["main"]
    assert (model["url"], model["key_env"]) == (user.provider.url, "LLM_KEY")
    written, *lines = work(user, "scribe")[1].splitlines()
    assert json.loads(written) == {"model": "m", "editor": {"theme": "dark"}, "checkForUpdates": False}
    assert lines[:2] == ["off blue --no-confirm", "Be brief."]
    seen = work(user, "scribe")[1]
    assert "noted" in seen and "forgotten" not in seen
    assert "--no-confirm --continue" in work(user, "scribe", "--resume", "last")[1]


@example("workspace.md", session="cordon undo", resume="--resume last")
def test_work_is_shown_applied_undone_and_resumed(user, session, resume):
    stand_in(user, "claude", f"cat prices.py; {FIX}")
    work(user, "claude-code")
    session.where({"/home/zoe/project": user.project}).replay(user, cwd=user.project)
    assert on_host(user, "git status --porcelain").stdout == ""
    assert "return sum(prices)\r\n" in typed(user, resume, cwd=user.project)[0]


@example("workspace.md", session="--allow package.json")
def test_a_file_that_can_run_later_needs_allow(user, session):
    stand_in(user, "claude", f"{FIX}; echo {{}} >package.json")
    work(user, "claude-code")
    session.where({"/home/zoe/project": user.project}).replay(user, code=None, cwd=user.project)
    assert on_host(user, "git status --porcelain").stdout == " M prices.py\n?? package.json\n"


@example("workspace.md", config="[home]")
def test_a_configured_workspace_hides_shows_and_keeps_home(site, config):
    project = Project(site).write({"customers/a": "", ".env": "", ".env.test": "", "main.c": ""})
    config.where({"../project": project.path}).configure(site)
    first = project.run("ls -A; echo kept >~/note")
    assert first.stdout.split() == [".env.test", "main.c"]
    assert project.run("cat ~/note", "--resume", first.folder).stdout == "kept\n"


@example("workspace.md", rules="db/migrations")
def test_a_rule_denies_work_in_one_folder(site, rules):
    project = Project(site).write({"db/migrations/old/1.sql": "", "db/seed.sql": ""}).commit()
    site.policy(rules.text)
    assert project.changed(project.run("echo more >db/seed.sql")) == {"db/seed.sql"}
    assert project.run("echo more >db/migrations/old/1.sql", code=4).ending == "changes_denied"


@example("terminal.md", config="[terminal]")
@pytest.mark.parametrize("label, ending", [("confidential", "completed"), ("mnpi", "terminal_denied")])
def test_the_terminal_shows_only_what_its_ceiling_admits(site, config, label, ending):
    site.tool("echo", label=label)
    site.config["labels"]["response_ceiling"] = "mnpi"
    use_terminal(site, CALL + "    call('echo'); print('drawn')")
    del site.config["terminal"], site.config["agent"]["protocol"]
    config.configure(site)
    run, seen = on_terminal(site, "run", site.save())
    assert (run.ending, "drawn" in seen) == (ending, ending == "completed")


@example("terminal.md", panel="The agent cannot see this")
def test_the_panel_looks_as_shown(user, panel):
    user.write("project/notes.txt", "")
    user.config |= {"workspace": {"path": "project", "ceiling": "confidential"},
                    "approvals": {"ceiling": "confidential"}}
    user.tool("search", "echo", ceiling="public", above_ceiling="ask")
    add_model(user, user.provider, CHAT, "main", key_env="OPENAI_API_KEY")
    sink(user, user.provider.url, "tracker")
    request = json.dumps({"model": "main", "messages": [], "output_style": 1}).encode()
    use_terminal(user, CALL + f"""
    os.system("{FIX}; rm -f notes.txt; curl -s -X DELETE $CORDON_HTTP_TRACKER/issues/4")
    urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", {request!r}).read()
    call("search")
    """).save()
    with Tmux(user, user.folder) as tmux:
        tmux.enter("cordon run cordon.toml")
        tmux.expect("Press Ctrl-]", timeout=30)
        tmux("send-keys", "C-]")
        panel.where({"call 7": "call …"}).is_in(tmux.expect("Changed files: 2", timeout=30))
        tmux("send-keys", "C-]", "C-]", "C-]")
        tmux.expect("stopped")


def serve(ports):
    """A shell script that serves its folder on each port, until it is sent a line."""
    return "".join(f"""{PYTHON} -m http.server -b 127.0.0.1 {port} >/dev/null 2>&1 &
        until curl -so /dev/null 127.0.0.1:{port}; do sleep 0.05; done\n""" for port in ports) + "echo serving; read _"


@example("ports.md", config="[ports]")
def test_each_configured_port_is_forwarded(user, config):
    ports = free_port(), free_port()
    use_terminal(user).write("agent/page", "the page")
    user.config["agent"] |= {"command": ["/bin/sh", "-c", serve(ports)], "workdir": "/agent"}
    config.where({"3000, 8000": "{}, {}".format(*ports)}).configure(user)
    with Pty() as pty:
        run = pty.start(user)
        pty.expect(b"serving")
        assert [on_host(user, f"curl -s localhost:{port}/page").stdout for port in ports] == ["the page"] * 2
        pty.type(b"\r")
        assert pty.finish(run).code == 0


@example("ports.md", start="--port", browser="chromium")
def test_that_browser_shows_the_page_and_sends_all_else_to_its_proxy(user, start, browser):
    port, asked = free_port(), []

    class Proxy(http.server.BaseHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    def browse(pty):
        try:
            pty.expect(b"serving")
            headless = f"--headless --no-sandbox --disable-gpu --timeout=30000 --dump-dom http://localhost:{port}"
            browser.where({"127.0.0.1:9": f"127.0.0.1:{proxy.server_port}", "http://localhost:3000": headless}).run(
                user, env={"TMPDIR": str(user.folder / "data")})
        finally:
            pty.type(b"\r")

    user.write("project/index.html", "<script>location = 'http://elsewhere.invalid/secret'</script>")
    stand_in(user, "claude", serve([port]))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        typed(user, start.where({"3000": port}), browse, cwd=user.project)
        proxy.shutdown()
    assert "http://elsewhere.invalid/secret" in asked


@pytest.fixture
def shopping(site, tmp_path):
    """A project, and a function that adds an example's sinks. A proxy on the loopback plays the public registries."""
    shop = Shop("public", tmp_path)
    shop.add_npm_package("left-pad", {"inner": "1"})
    with contextlib.closing(Internet(shop.hosts, shop.serve)) as internet:
        def configure(config):
            config.configure(site)
            merge(site.config["http"], {alias: {"proxy": internet.proxy.url, "ca_file": internet.authority.file}
                                        for alias in site.config["http"]})
        yield Project(site), configure


@example("packages.md", config="[http.npm]", commands="npm ci")
def test_only_the_new_package_needs_a_question(site, shopping, config, commands):
    project, configure = shopping
    configure(config)
    needs = {"dependencies": {"inner": "1"}}
    project.write({"package.json": json.dumps(needs), "package-lock.json": json.dumps({
        "lockfileVersion": 3, "packages": {"": needs, "node_modules/inner": {"version": "1.0.0"}}})})
    run = project.start(f'npm() {{ {NPM} "$@" >&2; ls node_modules; }}\n{commands.text}')
    assert answer_all(site, run, "approve") == ["GET /left-pad"]
    assert run.stdout.split() == ["inner", "inner", "left-pad"]


@example("packages.md", config="[http.pypi-files]")
def test_a_locked_package_comes_from_the_second_host_unasked(shopping, config):
    project, configure = shopping
    configure(config)
    run = project.write({"requirements.txt": "answer==1.0\n"}).run(f"{PIP} -r requirements.txt")
    known = {row["sink"] for row in run.audit("intent") if row.get("detail") == "known package"}
    assert known == {"pypi", "pypi-files"}


@example("packages.md", settings="npm = false")
def test_a_registry_can_be_left_out(user, settings):
    stand_in(user, "claude", "true")
    shutil.copy("/bin/true", user.folder / "home/node_modules/agent/npm")
    assert "npm" in composed(user, "claude-code")["http"]
    own(user, ".config/cordon/start.toml", settings.text)
    assert [alias for alias in composed(user, "claude-code").get("http", {}) if alias.startswith("npm")] == []
