"""`cordon start`: a real agent in tmux, and each way in which an agent is installed."""
import json
import shutil
import time
import tomllib

import pytest

from agents.agents import AGENTS
from agents.project import TEST, make_project, on_host
from harness.loopback import key_of
from harness.provider import MESSAGES, Call, Provider, Say
from harness.site import NOBODY
from harness.terminal import Pty, Tmux

READY = {"claude-code": "bypass permissions on", "codex": "Ask Codex to do anything", "opencode": "Ask anything",
         "gemini-cli": "Type your message"}


def ask(tmux, prompt):
    # An interface that is still loading drops keys, and takes an Enter that follows text at once for a paste.
    for _ in range(60):
        tmux("send-keys", "C-u")
        tmux("send-keys", "-l", prompt)
        time.sleep(1)
        if prompt in tmux.text:
            break
    tmux("send-keys", "Enter")


def leave(tmux):
    ask(tmux, "/exit")
    return tmux.expect(" completed: ")


def leave_with_no_call_denied(site, tmux):
    """An agent also looks for its vendor's hosts. Each is refused, and none is a call."""
    leave(tmux)
    rows = map(json.loads, site.cordon("audit", "show", "last", "--json").stdout.splitlines())
    kinds = {(row["kind"], row.get("reason")) for row in rows}
    assert {each for each in kinds if each[0] in ("denial", "refusal", "approval")} <= {("refusal", "unknown_host")}
    assert any(kind == "outcome" for kind, _ in kinds)


def fix_the_test(site, preset):
    agent = AGENTS[preset]
    with Provider() as provider:
        project = make_project(site, provider)
        fix = [agent.shell("sed -i 's/prices.1:./prices/' prices.py")]
        if preset == "claude-code":
            path = {"file_path": str(project / "prices.py")}
            fix = [Call("Read", path), Call("Edit", {**path, "old_string": "prices[1:]", "new_string": "prices"})]
        provider.script = [*fix, agent.shell(f"{TEST} 2>&1 && git commit -qam Fix && git log -1 --format='by %an'"),
                           Say("The first price counts now.")]
        assert on_host(site, TEST).returncode == 1
        with Tmux(site, project) as tmux:
            tmux.enter(f"cordon start {preset}")
            tmux.expect(READY[preset])
            ask(tmux, "Please fix the failing test")
            tmux.expect("The first price counts now.")
            leave_with_no_call_denied(site, tmux)
            assert any("OK" in result and "by Zoë O'Neil" in result.replace("\\u00eb", "ë")
                       for each in provider.requests if each.api for result in each.results)
            assert {each.key for each in provider.requests} == {key_of(site)}
            assert on_host(site, TEST).returncode == 1

            provider.script, earlier = [Say("That was the only fault.")], len(provider.requests)
            tmux.enter(f"clear; cordon start {preset} --resume last")
            tmux.expect("The first price counts now.")
            ask(tmux, "Is there anything else")
            tmux.expect("That was the only fault.")
            leave(tmux)
            assert any(b"Please fix the failing test" in each.body and b"Is there anything else" in each.body
                       for each in provider.requests[earlier:])

            tmux.enter("clear; cordon diff last && cordon apply last; echo status=$?")
            assert "+    return sum(prices)" in tmux.expect("status=0")
    assert on_host(site, TEST).returncode == 0
    assert on_host(site, "git status --porcelain").stdout == " M prices.py\n"


def test_claude_code_fixes_a_failing_test_and_resumes(make_site):
    """The others take longer, and are in tests/load."""
    fix_the_test(make_site(NOBODY), "claude-code")


def install(site, path, link=None, text=None):
    """Stands in for an agent that is one executable: `echo` under its name."""
    program = site.write(f"home/{path}", text or "")
    if not text:
        shutil.copy("/bin/echo", program)
    program.chmod(0o755)
    if link:
        (site.folder / "home" / link).parent.mkdir(parents=True, exist_ok=True)
        (site.folder / "home" / link).symlink_to(program)
    site.env["PATH"] = f"{(site.folder / 'home' / (link or path)).parent}:/usr/bin:/bin"
    return program


def printed(site, *arguments):
    done = site.cordon("start", *arguments, "--print", cwd=site.folder / "project")
    assert done.returncode == 0, done.stderr
    return tomllib.loads(done.stdout)


VERSION = ".local/share/claude/versions/2.1.0"
NVM = ".nvm/versions/node/v22.1.0"
NATIVE = ".codex/packages/standalone/releases/1.0"


@pytest.mark.parametrize("preset, path, link, others, shown", [
    ("claude-code", VERSION, ".local/bin/claude", [], [VERSION]),
    ("opencode", ".opencode/bin/opencode", None, [], [".opencode/bin"]),
    ("codex", f"{NATIVE}/bin/codex", ".local/bin/codex", [f"{NATIVE}/codex-package.json"], [NATIVE]),
    ("codex", ".npm/lib/node_modules/@openai/codex/bin/codex.js", ".npm/bin/codex", [],
     [".npm/bin", ".npm/lib/node_modules"]),
    ("codex", f"{NVM}/lib/node_modules/@openai/codex/bin/codex.js", f"{NVM}/bin/codex", [f"{NVM}/bin/node"],
     [f"{NVM}/bin", f"{NVM}/lib"]),
], ids=["claude installer", "opencode installer", "codex installer", "npm prefix", "nvm"])
def test_only_the_code_of_an_installation_is_shown(make_site, preset, path, link, others, shown):
    site = make_site(NOBODY)
    make_project(site)
    for other in others:
        install(site, other)
    install(site, path, link)
    site.env |= {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9", "OPENAI_BASE_URL": "http://127.0.0.1:9/v1"}
    assert list(printed(site, preset)["sandbox"]["read_only"]) == [str(site.folder / "home" / each) for each in shown]
    with Pty() as pty:
        run = pty.finish(pty.start(site, "start", preset, "project", "--", "--flag", "two  words"))
    assert run.code == 0, run.stderr
    assert b"--flag two  words\r\n" in pty.seen


@pytest.mark.parametrize("real, front, text, extra", [
    (".asdf/installs/nodejs/22.1.0/bin/claude", ".asdf/shims/claude", 'exec asdf exec claude "$@"', ""),
    (".nodenv/versions/22.1.0/bin/claude", ".nodenv/shims/claude", 'exec nodenv exec claude "$@"', ""),
    (".claude/local/node_modules/a/cli", ".claude/local/claude", 'exec "{real}" --own "$@"', "--own "),
    ("pnpm/global/node_modules/a/cli", "pnpm/claude",
     'd=$(dirname "$0")\nexec "$d/global/node_modules/a/cli" "$@"', ""),
    ("opt/real", "bin/claude", '. ~/.profile\nexec "$HOME/opt/real" "$@"', ""),
    ("opt/real", "bin/claude", 'export MY_TOKEN={canary}\nexec "{real}" "$@"', ""),
], ids=["asdf", "nodenv", "wrapper", "pnpm", "wrapper that needs HOME", "wrapper with a secret"])
def test_an_agent_behind_a_shim_or_a_wrapper_starts(make_site, real, front, text, extra):
    site = make_site(NOBODY)
    make_project(site)
    program = install(site, real)
    wrapper = install(site, front, text="#!/bin/sh\n" + text.format(real=program, canary=site.canary) + "\n")
    site.env["ANTHROPIC_BASE_URL"] = "http://127.0.0.1:9"
    assert "canary" not in text or str(wrapper) not in printed(site, "claude-code")["sandbox"]["read_only"]
    with Pty() as pty:
        run = pty.finish(pty.start(site, "start", "claude-code", "project", "--", "last word"))
    assert run.code == 0, run.stderr
    assert pty.seen.startswith(f"{extra}--disallowedTools".encode()) and b"last word\r\n" in pty.seen


def test_it_says_what_holds_passes_no_credential_and_npm_gives_up(any_site):
    site = any_site
    make_project(site)
    site.env |= {"ANTHROPIC_API_KEY": site.canary, "ANTHROPIC_BASE_URL": "http://127.0.0.1:9"}
    site.write("project/.env", "TOKEN=1")
    site.write("project/key.pem", site.canary)
    site.write("home/.claude/.credentials.json", f'{{"claudeAiOauth": {{"accessToken": "{site.canary}"}}}}')
    install(site, "node_modules/agent/claude", text=f"""#!/bin/sh
        env; git config -l; cat key.pem; ls -A '{site.folder}/home'
        timeout 50 npm install --registry http://127.0.0.1:9 absent 2>&1; echo npm gave $?""")
    with Pty() as pty:
        run = pty.finish(pty.start(site, "start", "claude-code", "project", "--exclude", "*.pem"))
    assert run.code == 0, run.stderr
    assert b"user.email=zoe@example.invalid" in pty.seen and b"npm gave 1\r" in pty.seen
    assert site.canary.encode() not in pty.seen and b".claude" not in pty.seen
    where, weaker, secrets = [line for line in run.stderr.splitlines() if "left out:" not in line][:3]
    assert "http://127.0.0.1:9/v1" in where
    assert ('cgroup = "if-available"' in weaker) == (not run.report["memory_enforced"])
    assert ".env" in secrets and "key.pem" not in secrets

    with Pty() as pty:
        run = pty.finish(pty.start(site, "start", "claude-code", "project", "--resume", "last"))
    assert run.code == 0 and b"npm gave 1\r" in pty.seen and site.canary.encode() not in pty.seen
    assert ".env" in run.stderr and "key.pem" not in run.stderr


def test_the_printed_configuration_checks_and_follows_the_providers_variables(site):
    make_project(site)
    site.env |= {"ANTHROPIC_AUTH_TOKEN": site.canary, "ANTHROPIC_BASE_URL": "http://127.0.0.1:9",
                 "ANTHROPIC_MODEL": "own-model"}
    for preset in ("claude-code", "opencode"):
        model = printed(site, preset)["models"]["main"]
        assert (model["api"], model["url"]) == (MESSAGES, "http://127.0.0.1:9") and "own-model" in model["allow"]
        assert model["headers"] == {"Authorization": {"prefix": "Bearer ", "env": "ANTHROPIC_AUTH_TOKEN"}}
    text = site.cordon("start", "claude-code", "project", "--print").stdout
    checked = site.cordon("check", site.write("printed.toml", text))
    assert checked.returncode == 0 and site.canary not in text, checked.stdout + checked.stderr


def test_each_mistake_is_named_with_its_fix(site):
    def error(*arguments):
        done = site.cordon("start", *arguments)
        assert done.returncode == 2 and not site.run_folders()
        return done.stderr

    make_project(site)
    assert 'did you mean "codex"' in error("codx")
    assert "ANTHROPIC_API_KEY is not set" in error("claude-code", "project")
    assert "holds your home folder" in error("codex", "home")
    assert "name the project's folder" in error("codex", "fix the test")
    site.env["OPENAI_BASE_URL"] = "http://127.0.0.1:9/v1"
    assert "needs a terminal" in error("codex", "project")
    install(site, "bin/codex", text=f"#!/bin/sh\nexport KEY={site.canary}\nexec elsewhere\n")
    assert "seems to hold a secret" in error("codex", "project")
    install(site, "bin/codex", text="#!/bin/sh\nOPENAI_BASE_URL=x LLM_BASE_URL=y exec elsewhere\n")
    assert "sets LLM_BASE_URL" in error("codex", "project")
    site.env["PATH"] = str(site.folder / "data")
    assert "npm install -g @openai/codex" in error("codex", "project")
