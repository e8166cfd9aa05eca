"""Secrets that change during a run: files that are read again, commands, and the keeper that serves them."""
import errno
import os
import platform
import signal
import subprocess

import pytest

from harness.http_sink import CLIENT, sink
from harness.provider import Fail, Provider, Say
from harness.remote import Listener, Remote, helpers
from harness.site import FIXTURES, PYTHON, Process, wait_until
from harness.steps import Steps
from harness.terminal import Pty, use_terminal

OLD, NEW = "old-0f3a9c1d7be24856", "new-91c4e07a5d3b68f2"
ECHO = "call('echo')"
GET = "fetch('GET', '/customers/1')"
# Notes each of its runs, with all that it could have been told.
COMMAND = ["sh", "-c", 'echo "$# $(cat) $VAULT" >> data/runs; cat token']


def keyed_server(site, serve, source, era="legacy"):
    remote = serve(Remote(era))
    remote.key = OLD
    remote.intercept = lambda each: each.headers["Authorization"] != "Bearer " + remote.key and each.reply(401)
    site.config["servers"] = {"crm": {"url": remote.url + "/mcp",
                                      "headers": {"Authorization": {**source, "prefix": "Bearer "}}}}
    site.tool("echo", server="crm")
    return remote


def write_private(site, name, text):
    """By renaming, as tools that rotate a secret do."""
    draft = site.write(name + ".new", text)
    draft.chmod(0o600)
    os.chown(draft, site.user or 0, site.user or 0)
    draft.rename(site.folder / name)


def command_runs(site):
    log = site.folder / "data/runs"
    return log.read_text().splitlines() if log.exists() else []


@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_the_first_call_after_a_rotation_has_the_new_token(any_site, serve, era):
    remote = keyed_server(any_site, serve, {"file": "token"}, era)
    write_private(any_site, "token", OLD)
    steps = Steps(any_site, ECHO, ECHO)
    steps.take()
    write_private(any_site, "token", f"\ufeff{NEW}\r\n\r\n")
    remote.key = NEW
    assert [reply["allowed"] for reply in steps.finish()] == [True, True]
    assert len(remote.received()) == 2
    assert NEW.encode() not in steps.run.leftovers()


def test_a_model_and_an_http_sink_follow_a_kubernetes_secret(site, serve):
    def publish(generation, key):
        site.write(f"secret/..{generation}/key", key)
        (site.folder / "secret/..next").symlink_to(f"..{generation}")
        (site.folder / "secret/..next").rename(site.folder / "secret/..data")

    publish(1, OLD)
    (site.folder / "secret/key").symlink_to("..data/key")
    api = serve(Listener())
    sink(site, api.url, headers={"X-Key": {"file": "secret/key"}})
    with Provider([Say("hello")]) as provider:
        site.config["models"] = {"main": {"api": "openai-chat", "url": provider.url, "allow": ["m"],
                                          "key_file": "secret/key", "ceiling": "confidential"}}
        both = f"[{GET}['status'], post('/v1/chat/completions', dict(model='m', messages=[]))[0]]"
        steps = Steps(site, both, both, prelude=CLIENT)
        steps.take()
        publish(2, NEW)
        assert steps.finish() == [[200, 200]] * 2
    assert [each.headers["X-Key"] for each in api.requests] == [OLD, NEW]
    assert [each.headers["authorization"] for each in provider.requests] == ["Bearer " + OLD, "Bearer " + NEW]


@pytest.mark.parametrize("name", ["secret/..data/keys/key", "secret/keys/key", "elsewhere/key"])
def test_a_folders_link_is_followed_when_it_is_repointed_or_the_run_says_why_not(any_site, serve, name):
    def publish(folder, key):
        site.write(f"secret/{folder}/keys/key", key)
        (site.folder / "secret/..next").symlink_to(folder)
        (site.folder / "secret/..next").rename(site.folder / "secret/..data")

    site, api = any_site, serve(Listener())
    publish("..1", OLD)
    (site.folder / "secret/keys").symlink_to("..data/keys")
    (site.folder / "elsewhere").mkdir()
    (site.folder / "elsewhere/key").symlink_to("../secret/..data/keys/key")
    sink(site, api.url, headers={"X-Key": {"file": name}})
    steps = Steps(site, GET, GET, GET, prelude=CLIENT)
    publish("..2", NEW)
    steps.take()
    publish("../outside", "out-of-reach")
    steps.finish()
    assert [each.headers["X-Key"] for each in api.requests] == [NEW] * 3
    assert steps.run.stderr.count(f"{name} is closed to this account, or now lies outside") == 1


def test_a_file_that_is_spoiled_leaves_the_last_secret_in_use(site, serve):
    api = serve(Listener())
    sink(site, api.url, headers={"X-Key": {"file": "token"}})
    token = site.write("token", OLD)
    spoilers = [lambda: token.write_text(""), lambda: token.write_text("a\r\nX-Injected: 1"),
                lambda: token.write_text("x" * 20_000), token.unlink, lambda: os.mkfifo(token),
                lambda: write_private(site, "token", NEW)]
    steps = Steps(site, *[GET] * len(spoilers), prelude=CLIENT)
    for spoil in spoilers:
        spoil()
        steps.take()
    steps.finish()
    assert [each.headers["X-Key"] for each in api.requests] == [OLD] * 5 + [NEW]


def test_the_old_secret_and_the_new_are_both_kept_out_of_replies(site, serve):
    api = serve(Listener())
    api.intercept = lambda exchange: exchange.reply(200, exchange.path.split("/")[-1].encode())
    sink(site, api.url, headers={"X-Key": {"file": "token"}})
    site.write("token", OLD)
    steps = Steps(site, *[f"fetch('GET', '/customers/{echoed}')" for echoed in (NEW, NEW, OLD)], prelude=CLIENT)
    steps.take()
    site.write("token", NEW)
    before, *after = [reply["body"] for reply in steps.finish()]
    assert before == NEW and NEW not in str(after) and OLD not in str(after)


def test_a_refused_key_is_called_that_and_no_call_is_sent_twice(site, serve):
    remote = keyed_server(site, serve, {"file": "token"})
    site.write("token", OLD)
    steps = Steps(site, ECHO, "mcp('tools/call', {'name': 'echo'})['result']", ECHO)
    remote.key = NEW
    steps.take()
    steps.take()
    site.write("token", NEW)
    refused, told, healed = steps.finish()
    assert refused["reason"] == "upstream_error" and healed["allowed"]
    assert told["isError"] and "it refused its key" in str(told) and "definition" not in str(told)
    assert len(remote.received()) == 2 and "warning" not in steps.run.stderr


@pytest.mark.parametrize("answers, words", [
    ([(401, "")] * 2, "HTTP sink crm refused its key; renew the one in $KEY"),
    ([(403, "")] * 2, "HTTP sink crm refused its key"),
    ([(403, 'Bearer error="insufficient_scope"'), (200, "")], "the key of HTTP sink crm lacks a scope"),
    ([(403, ""), (200, ""), (403, "")], None),
])
def test_a_key_that_does_not_work_is_named_at_the_end(site, serve, answers, words):
    def answer(exchange):
        status, challenge = answers[len(api.requests) - 1]
        return exchange.reply(status, WWW_Authenticate=challenge or None)

    api = serve(Listener())
    api.intercept, site.env["KEY"] = answer, OLD
    sink(site, api.url, headers={"X-Key": {"env": "KEY"}})
    site.agent(CLIENT + f"result(statuses=[{GET}['status'] for _ in range({len(answers)})])")
    run = site.run()
    assert run.result["statuses"] == [status for status, _ in answers]
    assert words in run.stderr if words else "warning" not in run.stderr


def test_a_terminal_run_ends_with_its_failed_command_and_its_refused_key(site):
    script = "echo >> data/runs; test $(wc -l < data/runs) = 1 || exit 7; cat token"
    site.write("token", OLD)
    use_terminal(site, """
        import urllib.request
        request = urllib.request.Request("http://127.0.0.1:8400/v1/chat/completions", b'{"model": "m", "messages": []}',
                                         {"Content-Type": "application/json"})
        try:
            urllib.request.urlopen(request)
        except OSError:
            until(b"\\n")""")
    with Provider([Fail(400)]) as provider, Pty() as pty:
        site.config["models"] = {"m": {"api": "openai-chat", "url": provider.url, "allow": ["m"],
                                       "key_command": ["sh", "-c", script], "key_refresh": "100ms",
                                       "ceiling": "confidential"}}
        run = pty.start(site, "run", site.save())
        wait_until(lambda: len(command_runs(site)) > 2 and provider.requests)
        pty.type(b"\r")
        pty.finish(run)
    assert "sh exited with 7" in run.stderr and "model m refused its key; renew the one that sh prints" in run.stderr
    assert b"exited with" not in pty.seen


def test_a_command_is_run_again_by_the_clock(any_site, serve):
    site = any_site
    remote = keyed_server(site, serve, {"command": COMMAND, "refresh": "100ms"})
    site.env["VAULT"] = "the operator's"
    site.write("token", OLD + "\n")
    steps = Steps(site, ECHO, ECHO)
    steps.take()
    write_private(site, "token", NEW)
    remote.key, before = NEW, len(command_runs(site))
    wait_until(lambda: len(command_runs(site)) > before + 1)
    assert [reply["allowed"] for reply in steps.finish()] == [True, True]
    assert set(command_runs(site)) == {"0  the operator's"}
    assert (site.folder / "data/runs").stat().st_uid == (site.user or 0)


def test_nothing_that_the_agent_does_runs_a_command(site, serve):
    api = serve(Listener())
    api.intercept = lambda exchange: exchange.reply(401 if len(api.requests) % 2 else 200)
    sink(site, api.url, headers={"X-Key": {"command": COMMAND}})
    site.write("token", OLD)
    site.agent(CLIENT + "result(statuses=[fetch('POST', '/tickets', 'x')['status'] for _ in range(20)])")
    assert site.run().result["statuses"] == [401, 200] * 10
    assert len(command_runs(site)) == 1 and len(api.requests) == 20


def test_a_command_that_fails_or_hangs_in_mid_run_holds_up_no_call_and_dies_with_the_run(site, serve):
    script = "echo >> data/runs; case $(wc -l < data/runs) in 1) cat token;; 2|3) cat token >&2; exit 7;; " \
             "*) sleep 600 & echo $! > data/new; mv data/new data/pid; wait;; esac"
    keyed_server(site, serve, {"command": ["sh", "-c", script], "refresh": "100ms"})
    site.write("token", OLD)
    steps = Steps(site, ECHO)
    wait_until((site.folder / "data/pid").exists)
    sleeper = Process(int((site.folder / "data/pid").read_text()))
    assert steps.finish()[0]["allowed"] and sleeper.gone(10)
    assert steps.run.stderr.count("sh exited with 7") == 1 and OLD not in steps.run.stderr


def test_a_models_key_and_a_local_servers_variable_can_come_from_commands(site):
    site.write("bin/print key", f"#!/bin/sh\necho {OLD}\n").chmod(0o755)
    site.server(env={"PASSWORD": {"command": ["echo", NEW]}})
    site.tool("run")
    with Provider([Say("hello")]) as provider:
        site.config["models"] = {"m": {"api": "openai-chat", "url": provider.url, "allow": ["m"],
                                       "key_command": ["./bin/print key"], "ceiling": "confidential"}}
        site.agent("""
            post("/v1/chat/completions", {"model": "m", "messages": []})
            result(seen=call("run", {"code": "import os; answer = os.environ['PASSWORD']"})["response"])""")
        assert NEW in site.run().result["seen"]
    assert provider.requests[0].headers["authorization"] == "Bearer " + OLD


@pytest.mark.parametrize("source, words", [
    ({"command": ["no-such-program"]}, "cannot run no-such-program: it is not on PATH"),
    ({"command": ["sh", "-c", "cat token; cat token >&2; exit 3"]}, "sh exited with 3"),
    ({"command": ["true"]}, "true must print the secret alone"),
    ({"command": ["sh", "-c", "cat token; echo; echo user: me"]}, "as one line"),
    ({"command": ["yes"]}, "yes printed more than 16 KiB"),
    ({"command": ["echo", "Bearer abc"]}, "give the key alone"),
    ({"command": "op read x"}, "must be a list of strings"),
    ({"command": []}, "must name a program"),
    ({"command": ["true"], "file": "token"}, "not both"),
    ({"file": "token", "refresh": "1m"}, "needs command"),
    ({"command": ["sh", "data/script"]}, "server main could rewrite"),
    ({"command": ["./data/script"]}, "server main could rewrite"),
    ({"command": ["cat", "agent/main.py"]}, "a key file"),
    ({"command": ["grep", "--file=agent/main.py"]}, "a key file"),
    ({"file": "link"}, "server main could replace"),
])
def test_a_source_that_cannot_serve_stops_the_run_with_the_cause(site, serve, source, words):
    remote = keyed_server(site, serve, source)
    site.server()
    site.write("token", OLD)
    site.write("data/script", "#!/bin/sh\ncat token").chmod(0o755)
    (site.folder / "data/hop").symlink_to("../token")
    (site.folder / "link").symlink_to("data/hop")
    run = site.run()
    assert run.code == 2 and words in run.stderr and "cordon.toml:" in run.stderr, run.stderr
    assert OLD not in run.stderr and not remote.requests


def test_the_agent_can_be_given_no_secret_from_a_command(site):
    site.config["agent"]["env"] = {"KEY": {"command": ["touch", "data/ran"]}}
    assert site.run().code == 2 and not (site.folder / "data/ran").exists()


def test_a_stop_signal_ends_the_wait_for_a_command(site, serve):
    keyed_server(site, serve, {"command": ["sh", "-c", "touch data/asked; sleep 600"]})
    run = site.start()
    wait_until((site.folder / "data/asked").exists)
    started = run.inspector.descendants()
    run.inspector.send(signal.SIGINT)
    run.child.communicate(timeout=30)
    assert run.report["ending"] == "stopped" and all(each.gone(10) for each in started)


def test_a_keepers_death_ends_the_run(site, serve):
    keyed_server(site, serve, {"command": ["echo", OLD]})
    run = Steps(site, ECHO).run
    helpers(run, "keeper")[0].send(signal.SIGKILL)
    assert run.wait().ending == "helper_lost"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the injector knows only x86-64's registers")
def test_the_keeper_of_files_can_read_their_folders_and_do_no_more(any_site, serve):
    def attempt(*call):
        words = [PYTHON, "-S", FIXTURES / "inject.py", keeper.pid, *call]
        return subprocess.check_output(list(map(str, words)), text=True).strip()

    site, openat = any_site, 257
    token = site.write("keys/token", OLD)
    keyed_server(site, serve, {"file": "keys/token"})
    run = Steps(site, ECHO).run
    [keeper] = helpers(run, "keeper")
    assert keeper.status("Uid")[0] != "0"
    assert int(attempt(openat, -100, token, os.O_RDONLY)) > 0
    assert int(attempt(openat, -100, site.folder / "input", os.O_RDONLY)) == -errno.EACCES
    assert attempt(openat, -100, token, os.O_WRONLY) == "killed"
