"""The examples of organisation.md. /etc is the test's own copy."""
import configparser
import json
import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.approvals import decide
from harness.http_sink import CLIENT, sink
from harness.manual import elsewhere, example, shell
from harness.organisation import ALICE, BOB, SECOPS
from harness.site import ROOT, wait_until
from harness.stored import transcribe

PACKAGING = ROOT / "config/packaging"


@example("organisation.md", commands="groupadd")
def test_root_makes_the_group_and_the_folder(etc, site, commands):
    # The copy has this group already, and other tests count on its number.
    commands = commands.where({"secops": "reviewers"})
    etc.cordon.rmdir()
    commands.run(site)
    assert shell(site, "getent group reviewers").stdout.endswith(":bob\n")
    assert etc.cordon.stat().st_mode & 0o777 == 0o755


@example("organisation.md", baseline="min_label", rules="second-person", job="init job", search="audit search")
def test_from_nothing_to_an_approval_and_a_search(etc, make_site, listener, baseline, rules, job, search):
    listener.intercept = lambda exchange: exchange.reply(200)
    etc.write("baseline.toml", baseline.where({"http://127.0.0.1:4318": listener.url}).text)
    etc.write("org.cedar", rules.text)
    alice, bob, root = make_site(ALICE), make_site(BOB), make_site()
    with ThreadPoolExecutor(1) as background:
        running = background.submit(job.run, alice)

        def waiting():
            assert not running.done(), running.result()
            calls = json.loads(alice.cordon("pending", "--json").stdout)
            # Other tests' runs may be waiting for approvers too.
            return [call for call in calls if alice.state / call["run"] in alice.named_runs()]

        [call] = wait_until(waiting)
        assert call["sink"] == "result" and decide(alice, call) == 2
        assert bob.cordon("approve", call["run"], str(call["call"]), extra_groups=[SECOPS]).returncode == 0
        assert "gold plan" in running.result().stdout
    found = search.where({"~alice/.local/state/cordon": f"'{alice.state}'"}).run(root).stdout
    assert f"uid {BOB}" in found and call["run"] in found
    assert b"cordon.tag.customer" in listener.requests[0].body


@example("organisation.md", destinations="/srv/cases")
@pytest.mark.parametrize("url, ceiling, code", [
    ("https://llm.example/v1", "confidential", 0), ("https://llm.example/v1", "mnpi", 2),
    ("https://llm.example/", "confidential", 2), ("https://llm.example/", "public", 0),
    ("https://db.example:5432/any", "hipaa_phi", 0), ("https://other.example/", "pii", 2)])
def test_destinations_bound_each_ceiling(etc, site, destinations, url, ceiling, code):
    etc.baseline(destinations.text)
    site.config["http"] = {"api": {"url": url, "allow": [], "ceiling": ceiling, "label": "public"}}
    done = site.cordon("try", site.save(), site.write("calls.jsonl", '{"sink": "result", "arguments": {}}'))
    assert done.returncode == code and ("baseline" in done.stderr) == bool(code), done.stderr


@example("organisation.md", replay="cordon try new.toml", suggest="cordon suggest")
def test_stored_runs_are_replayed_and_narrowed(site, listener, replay, suggest):
    listener.intercept = lambda exchange: exchange.reply(200, b"{}")
    transcribe(site)
    site.config["labels"] = {"input": "pii", "response_ceiling": "confidential"}
    site.config["result"]["ceiling"] = site.config["transcript"]["ceiling"] = "pii"
    sink(site, listener.url, allow=["GET /customers/**", "DELETE /**"], label="pii")
    site.tool("publish", "echo", ceiling="pii")
    site.tool("refund", "sleep", ceiling="pii")
    site.agent(CLIENT + """
for customer in json.loads(first_line):
    fetch("GET", f"/customers/{customer}/orders") if customer else call("publish")
result()""")
    runs = {"3f2a 91c0": " ".join(site.run(each).folder.name for each in (["c-1", None], ["c-2", "c-3"]))}
    suggest.where(runs).replay(site)

    site.config["tools"]["publish"]["ceiling"] = "public"
    site.policy('''permit(principal, action, resource);
        forbid(principal, action, resource == Resource::"crm") when { context.arguments.path like "*..*" };''')
    site.save().rename(site.folder / "new.toml")
    replay.where(runs).replay(site, code=1)


def unit(text):
    parser = configparser.ConfigParser(strict=False, interpolation=None)
    parser.optionxform = str
    parser.read_string(text)
    return parser


elsewhere("organisation.md", "systemctl enable", "needs systemd as the host's first process",
          by="tests/hosts/guest/systemd.py", having=["cordon-serve.socket"])


@example("organisation.md", setup="systemctl enable", session="socat")
def test_a_request_to_the_service_is_answered_as_shown(etc, site, setup, session):
    """This test accepts the connection in systemd's place, and runs the unit's own two commands on it."""
    shell(site, setup.text.splitlines()[0])
    service = unit((PACKAGING / "cordon-serve@.service").read_text())["Service"]
    script = "{ExecStart} && export EXIT_STATUS=0; {ExecStopPost}".format_map(service)
    with socket.socket(socket.AF_UNIX) as listening, ThreadPoolExecutor(1) as background:
        listening.bind(str(site.folder / "serve.sock"))
        listening.listen()
        listening.settimeout(30)
        asking = background.submit(session.where({"/run/cordon/": ""}).replay, site)
        with listening.accept()[0] as connection:
            shell(site, script.replace("%j", "serve").replace("$$", "$"), stdin=connection, stdout=connection)
        asking.result()
    assert "intent" in shell(site, "cordon audit search --tag customer=c-17").stdout


@example("organisation.md", change="[Socket]")
def test_systemd_accepts_the_change_to_the_socket(site, change):
    for name in ("cordon-serve.socket", "cordon-serve@.service"):
        text = (PACKAGING / name).read_text()
        site.write(f"units/{name}", re.sub("^ExecStart=", f"ExecStart={site.programs}/", text, flags=re.M))
    site.write("units/cordon-serve.socket.d/override.conf", change.text)
    done = subprocess.run(["systemd-analyze", "verify", "--man=no", "./cordon-serve.socket"], cwd=site.folder / "units",
                          env={"SYSTEMD_LOG_LEVEL": "debug"}, text=True, capture_output=True)
    assert done.returncode == 0 and "SocketGroup: helpdesk" in done.stdout and "MaxConnections: 16" in done.stdout
