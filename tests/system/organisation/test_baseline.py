"""What /etc/cordon/baseline.toml refuses, and what it adds to a run."""
import base64
import hashlib
import json
import os
import re
import socket
from pathlib import Path

import pytest

from harness.approvals import sent
from harness.organisation import ALICE, BASELINE, WEAKER
from harness.site import ROOT, Run
from harness.stored import sign

PERMIT = "permit(principal, action, resource);\n"


def refusal(site, *more):
    """The message of a run that is refused before anything starts."""
    done = site.cordon("run", site.save(), "--input", site.write("input", "{}"), *more)
    assert (done.returncode, done.stdout, site.named_runs()) == (2, "", set()), done.stderr
    return done.stderr


def accepted(site):
    """`try` applies the baseline as a run does, and starts nothing."""
    done = site.cordon("try", site.save(), site.write("calls", '{"sink": "result", "arguments": {}}\n'))
    assert done.returncode == 0 or BASELINE in done.stderr, done.stderr
    return done.returncode == 0


def model(site, url="https://llm.example", **keys):
    site.config["models"] = {"main": {"api": "openai-chat", "url": url, "allow": ["m"], "ceiling": "confidential",
                                      **keys}}


def listing_data(site):
    return f'[destinations]\n"{site.folder}/data" = "confidential"\n'


def test_a_run_obeys_it_and_carries_its_digest(etc, any_site):
    site = any_site
    rules = etc.write("org.cedar", PERMIT)
    file = etc.baseline('min_label = "confidential"\npolicy = ["org.cedar"]')
    key = sign(site)
    run = site.run()
    assert run.code == 0 and run.verify("--key", key) == "intact"
    expected = {"baseline_sha256": hashlib.sha256(file.read_bytes()).hexdigest(), "host": socket.gethostname(),
                "baseline_policy_sha256": hashlib.sha256(rules.read_bytes()).hexdigest(),
                "account": "root" if site.user is None else "nobody"}
    receipt = json.loads(base64.b64decode(json.loads((run.folder / "receipt.json").read_text())["payload"]))
    for record in (run.report, receipt["predicate"], json.loads(run.audit("config")[0]["detail"])):
        assert {name: record[name] for name in expected} == expected


def test_a_run_cannot_overwrite_it(etc, site):
    text = etc.baseline().read_text()
    assert "would overwrite the organisation's baseline" in refusal(site, "--output", etc.cordon / "baseline.toml")
    assert (etc.cordon / "baseline.toml").read_text() == text


def test_the_selftest_still_tests_the_host(etc, site, listener):
    etc.write("org.cedar", "forbid(principal, action, resource);")
    etc.baseline(f'min_label = "mnpi"\npolicy = ["org.cedar"]\n[telemetry]\notlp = "{listener.url}"')
    done = site.cordon("selftest", site.save())
    assert done.returncode == 0 and not listener.requests, done.stdout + done.stderr


def test_without_one_nothing_changes(etc, site):
    site.config["labels"].update(input="public", input_trusted=True)
    run = site.run()
    assert run.code == 0 and "baseline_sha256" not in run.report


BROKEN = {
    "syntax": lambda etc: etc.baseline("min_label = "),
    "empty": lambda etc: etc.write("baseline.toml", ""),
    "unknown key": lambda etc: etc.baseline('min_lable = "pii"'),
    "unknown label": lambda etc: etc.baseline('min_label = "secret"'),
    "unknown group": lambda etc: etc.baseline('approvers = "secop"'),
    "unknown door": lambda etc: etc.baseline(allow='allow = ["cgroup"]'),
    "negated pattern": lambda etc: etc.baseline('exclude = ["!.env"]'),
    "host without port": lambda etc: etc.baseline('[destinations]\n"llm.example" = "pii"'),
    "wildcard": lambda etc: etc.baseline('[destinations]\n"https://llm.example/*" = "pii"'),
    "no policy": lambda etc: etc.baseline("policy = []"),
    "missing policy": lambda etc: etc.baseline('policy = ["org.cedar"]'),
    "writable policy": lambda etc: (etc.baseline('policy = ["a"]'), etc.write("a", PERMIT).chmod(0o666)),
    "group may write": lambda etc: etc.baseline().chmod(0o664),
    "anyone may write": lambda etc: etc.baseline().chmod(0o646),
    "not root's": lambda etc: os.chown(etc.baseline(), ALICE, 0),
    "writable folder": lambda etc: (etc.baseline(), etc.cordon.chmod(0o777)),
    "unreadable": lambda etc: etc.baseline().chmod(0o600),
    "closed folder": lambda etc: (etc.baseline(), etc.cordon.chmod(0o700)),
    "dangling link": lambda etc: (etc.cordon / "baseline.toml").symlink_to("gone"),
    "link to itself": lambda etc: (etc.cordon / "baseline.toml").symlink_to("baseline.toml"),
    "link to a user's file": lambda etc: (os.chown(etc.write("a", WEAKER), ALICE, 0),
                                          (etc.cordon / "baseline.toml").symlink_to("a")),
    "fifo": lambda etc: os.mkfifo(etc.cordon / "baseline.toml"),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_or_writable_baseline_refuses_every_run(etc, make_site, fault):
    BROKEN[fault](etc)
    said = refusal(make_site(ALICE))
    assert BASELINE in said and "does not allow" not in said


def test_a_broken_rule_refuses_the_run_with_its_line(etc, site):
    etc.baseline('policy = ["org.cedar"]')
    etc.write("org.cedar", PERMIT + "forbid(principal, action);")
    run = site.run()
    assert (run.code, run.stdout) == (2, "") and "/etc/cordon/org.cedar:2:" in run.stderr


def test_a_file_from_windows_behind_roots_link_works(etc, site):
    etc.write("real.toml", ("\ufeff# ours\n\nmin_label = 'mnpi'\n" + WEAKER).replace("\n", "\r\n").encode())
    (etc.cordon / "baseline.toml").symlink_to("real.toml")
    assert f"{BASELINE}:3: the baseline's least label is mnpi" in refusal(site)


@pytest.mark.parametrize("least, given, good", [
    ("confidential", "pii", False), ("confidential", "confidential", True), ("confidential", "mnpi", True),
    ("hipaa_phi", "mnpi", False), ("confidential", "twin", False), ("twin", "twin", True), ("other", "mnpi", False)])
def test_the_input_has_at_least_the_least_label(etc, site, least, given, good):
    etc.baseline(f'min_label = "{least}"\n[labels.custom]\ntwin = 2\nother = 1')
    site.config["labels"] = {"input": given, "custom": {"twin": 2}}
    assert accepted(site) == good


def test_a_higher_label_does_not_hide_the_least_one_from_rules(etc, site):
    etc.baseline('min_label = "confidential"')
    site.config["labels"]["input"] = site.config["result"]["ceiling"] = "mnpi"
    assert site.run().report["labels"] == ["confidential", "mnpi"]


def test_a_custom_label_keeps_the_baselines_rank(etc, site):
    etc.baseline("[labels.custom]\nboard = 5")
    site.config["labels"]["custom"] = {"board": 0}
    assert f"{BASELINE}:4: the baseline gives board the rank 5" in refusal(site)


SINKS = {"tools": {"server": "crm"}, "prompts": {"server": "crm"}, "resources": {"server": "crm", "allow": ["doc://*"]},
         "http": {"url": "https://a.example", "allow": []}}


def sink(kind, **keys):
    def add(site):
        site.server("crm")
        site.config["approvals"] = {"ceiling": "confidential"}
        site.config[kind] = {"a": {**SINKS[kind], "ceiling": "public", **keys}}
    return add


DOORS = {
    "sandbox.cgroup": lambda site: site.config["sandbox"].update(cgroup="if-available"),
    "sandbox.piped_core_handler": lambda site: site.config["sandbox"].update(piped_core_handler="pin-limit"),
    "servers.*.unmeasured": lambda site: site.config.update(servers={"a": {"command": ["sh"], "unmeasured": True}}),
    "labels.input_trusted": lambda site: site.config["labels"].update(input_trusted=True),
    "labels.custom.*": lambda site: site.config["labels"].update(custom={"mine": 0}),
    "workspace.trusted": lambda site: site.config.update(workspace={"ceiling": "confidential", "trusted": True}),
    **{f"{kind}.*.trusted": sink(kind, trusted=True) for kind in SINKS},
    **{f"{kind}.*.above_ceiling": sink(kind, above_ceiling="ask") for kind in SINKS},
    **{f"{kind}.*.show": sink(kind, show=["/id"]) for kind in ("tools", "http")},
    **{f"{kind}.*.show_label": sink(kind, hide=["/a"], show_label="public") for kind in ("tools", "http")},
    **{f"{kind}.*.takes": sink(kind, takes=["body"]) for kind in ("tools", "http")},
    "http.*.packages": lambda site: site.config.update(
        http={"a": {"url": "https://a.example", "packages": "npm", "ceiling": "public"}}),
    "hidden.bits": lambda site: (model(site, ceiling="public"),
                                 site.config.update(hidden={"model": "main", "bits": 8})),
    "ports": lambda site: site.config.update(ports={"forward": [3000], "ceiling": "confidential"}),
    "models.*.features": lambda site: model(site, ceiling="public", features=["web_search"]),
    "models.*.fields": lambda site: model(site, ceiling="public", fields=["web_search_options"]),
    "models.*.fixed": lambda site: model(site, ceiling="public", fixed={"store": True}),
}


@pytest.mark.parametrize("door", DOORS)
def test_each_side_door_is_shut_until_the_baseline_opens_it(etc, site, door):
    site.config["sandbox"].pop("piped_core_handler", None)
    DOORS[door](site)
    etc.baseline(allow=f"\n# all but one\nallow = {json.dumps([each for each in DOORS if each != door])}")
    said = refusal(site)
    assert f"{BASELINE}:2: " in said and f'add "{door}"' in said and "cordon.toml:" in said
    etc.baseline(allow=f'allow = ["{door}"]')
    assert accepted(site)


def test_every_side_door_is_tested_and_in_the_manual():
    source = (ROOT / "inspector/baseline/weakening_keys.cpp").read_text()
    assert set(re.findall(r'(?:WeakeningKey\{|custom_labels = )"(.*?)"', source)) == set(DOORS)
    assert all(f"`{door}`" in (ROOT / "docs/organisation.md").read_text() for door in DOORS)


def test_a_key_at_its_default_opens_no_door(etc, site):
    etc.baseline(allow="allow = []")
    site.config["sandbox"].update(cgroup="required", piped_core_handler="refuse")
    site.config["labels"]["input_trusted"] = False
    model(site, ceiling="public", features=[], fields=[], fixed={})
    assert accepted(site)


DESTINATIONS = """[destinations]
"https://llm.example/team" = "confidential"
"https://llm.example/team/open/" = "public"
"db.example:5432" = "confidential"
"proxy.example:3128" = "confidential"
"https://wide.example" = "confidential"
"""


@pytest.mark.parametrize("url, good", [
    ("https://llm.example/team/a", True), ("https://LLM.example:443/team/a/", True), ("https://wide.example", True),
    ("http://db.example:5432/x", True), ("https://llm.example/teams", False), ("http://llm.example/team/a", False),
    ("http://llm.example:443/team/a", False), ("https://llm.example:444/team/a", False),
    ("https://wide.example.evil.example", False), ("https://llm.example/team/a/../../x", False),
    ("https://llm.example/team/a/%2e%2e/%2e%2e/x", False), ("https://llm.example/team/a/..%2F..%2Fx", False),
    ("https://llm.example/team/open/x", False), ("https://llm.example/team/OPEN/x", False),
    ("https://llm.example/team/%6fpen/x", False), ("https://llm.example/team", False)])
def test_a_url_has_the_ceiling_of_its_destination(etc, site, url, good):
    etc.baseline(DESTINATIONS)
    site.config["http"] = {"a": {"url": url, "allow": ["GET /**"], "ceiling": "confidential"}}
    assert accepted(site) == good


def test_a_refusal_names_the_destinations_line_and_the_configurations(etc, site):
    etc.baseline(DESTINATIONS, allow="")
    site.config["sandbox"].pop("piped_core_handler", None)
    model(site, "https://wide.example", ceiling="mnpi")
    said = refusal(site)
    assert f"{BASELINE}:6: the baseline does not let mnpi reach https://wide.example" in said
    assert "models.main.url (" in said


@pytest.mark.parametrize("proxy, good", [("http://proxy.example:3128", True), ("http://mine.example:3128", False)])
def test_a_proxy_is_a_destination_too(etc, site, proxy, good):
    etc.baseline(DESTINATIONS)
    model(site, "https://wide.example", proxy=proxy)
    assert accepted(site) == good


@pytest.mark.parametrize("keys, good", [
    ({}, True), ({"network": True}, False), ({"network": ["db.example:5432"]}, True),
    ({"network": ["db.example:5432", "db.example:5433"]}, False), ({"network": ["wide.example:443"]}, False),
    ({"write": ["./data"]}, True), ({"write": ["./other"]}, False), ({"write": ["./data/out"]}, False)])
def test_a_servers_network_and_folders_are_destinations(etc, site, keys, good):
    etc.baseline(DESTINATIONS + f'"{site.folder}/data" = "confidential"\n')
    (site.folder / "other").mkdir()
    (site.folder / "data/out").symlink_to("../other")
    site.server(**{"write": [], **keys})
    site.tool("echo")
    assert accepted(site) == good
    site.tool("echo", ceiling="public")
    assert accepted(site)


@pytest.mark.parametrize("folder", ["./data", "./agent"])
def test_a_server_with_a_network_may_not_read_what_others_hold(etc, site, folder):
    etc.baseline(listing_data(site))
    site.server(write=[], network=True, read=[folder])
    assert "servers.main.network" in refusal(site)


def test_a_remote_server_is_held_to_its_highest_tool(etc, site):
    etc.baseline(DESTINATIONS)
    site.config["servers"] = {"main": {"url": "https://crm.example/mcp"}}
    site.tool("read", ceiling="public")
    assert accepted(site)
    site.tool("write", ceiling="pii")
    assert "does not list https://crm.example/mcp" in refusal(site)


def test_what_it_excludes_stays_hidden_whatever_the_configuration_says(etc, site):
    etc.baseline('exclude = ["*.tfstate"]')
    site.write("project/deep/prod.tfstate", site.canary)
    site.write("project/deep/main.tf", "")
    site.agent("result(seen=os.listdir('deep'))")
    for section in ({}, {"workspace": {"ceiling": "confidential", "exclude": ["*.tfstate", "!prod.tfstate"]}}):
        site.config.update(section)
        run = Run(site, ["run", site.save(), "--input", site.write("input", "{}"), "--workspace", "project",
                         "--include", "*.tfstate"])
        assert run.wait().result == {"seen": ["main.tf"]}


@pytest.mark.parametrize("way", ["view", "file", "server", "inner workspace"])
def test_an_excluded_file_is_not_shown_another_way(etc, site, way):
    etc.baseline('exclude = ["*.tfstate", "vault/"]')
    site.write("project/deep/prod.tfstate", "")
    site.write("vault/inner/key", "")
    if way == "server":
        site.server(write=[], read=["./project"])
    elif way == "inner workspace":
        site.config["workspace"] = {"path": "vault/inner", "ceiling": "confidential"}
    else:
        site.config["sandbox"]["read_only"]["/x"] = "project" if way == "view" else "project/deep/prod.tfstate"
    assert f"{BASELINE}:1: the baseline excludes" in refusal(site)


@pytest.mark.parametrize("own_policy", [None, PERMIT])
def test_its_rules_must_permit_too_and_know_the_account(etc, make_site, own_policy):
    site = make_site(ALICE)
    site.env.update(USER="bob", LOGNAME="bob")
    etc.baseline('policy = ["org.cedar"]\n' + listing_data(site))
    etc.write("org.cedar", """
        permit(principal, action, resource) unless { resource == Resource::"fail" };
        @id("large") forbid(principal, action, resource == Resource::"echo")
        when { context.arguments.n > 5 && context.user == "alice" };
        forbid(principal, action, resource == Resource::"in-another-team");""")
    site.tool("renamed", "echo")
    site.tool("fail")
    if own_policy:
        site.policy(own_policy)
    calls = [("renamed", {"n": 5}), ("renamed", {"n": 6}), ("fail", {})]
    assert [reply["allowed"] for reply in site.replies(*calls)] == [True, False, False]
    assert sent(site) == [{"n": 5}] and len(site.received()) == 1
    assert [row["rule"] for row in site.runs[0].audit("denial")] == ["baseline: large", "baseline: (no permit)"]
    site.replies(calls[1], mutate=["baseline_rules"])
    assert sent(site)[-1] == {"n": 6}


def test_its_permit_opens_nothing_that_the_configuration_closes(etc, site):
    etc.baseline('policy = ["org.cedar"]\n' + listing_data(site))
    etc.write("org.cedar", PERMIT)
    site.tool("echo")
    site.policy('permit(principal, action, resource == Resource::"result");')
    assert site.replies(("echo", {}))[0]["reason"] == "policy" and not site.received()


def test_check_shows_what_is_in_force(etc, site):
    etc.write("org.cedar", PERMIT)
    file = etc.baseline('min_label = "pii"\nexclude = ["*.tfstate"]\npolicy = ["org.cedar"]\napprovers = "secops"\n'
                        + DESTINATIONS)
    done = site.cordon("check", site.save())
    assert done.returncode == 0, done.stdout
    for words in (hashlib.sha256(file.read_bytes()).hexdigest(), "every run holds pii", "*.tfstate", "secops",
                  "/etc/cordon/org.cedar", "db.example:5432 may get public,pii,confidential",
                  "baseline allow           sandbox.cgroup"):
        assert words in done.stdout
    site.config["labels"]["input"] = "public"
    done = site.cordon("check", site.save())
    assert done.returncode == 2 and f"{BASELINE}:1" in done.stdout


def test_a_pod_gets_the_baseline_at_the_same_place(etc, site):
    rules = etc.write("org.cedar", PERMIT)
    file = etc.baseline('min_label = "pii"\npolicy = ["org.cedar"]\n[telemetry]\notlp = "http://10.1.2.3:4318"')
    command = ["kube", site.save(), "--image", "agent:1", "--claim", "records", "--json"]
    network, files, job = json.loads(site.cordon(*command).stdout)["items"]
    mounts = job["spec"]["template"]["spec"]["containers"][0]["volumeMounts"]
    placed = {each["mountPath"]: files["data"][each["subPath"]] for each in mounts if each["name"] == "files"}
    assert (placed[BASELINE], placed["/etc/cordon/org.cedar"]) == (file.read_text(), rules.read_text())
    assert "10.1.2.3/32" in json.dumps(network)
    site.config["labels"]["input"] = "public"
    site.save()
    done = site.cordon(*command)
    assert (done.returncode, done.stdout) == (2, "") and f"{BASELINE}:1" in done.stderr


@pytest.mark.parametrize("command", ["shell", "start"])
def test_it_binds_a_terminal_too(etc, site, command):
    etc.baseline('min_label = "board"\n[labels.custom]\nboard = 4')
    site.write("bin/claude", Path("/bin/true").read_bytes()).chmod(0o755)
    site.write("project/a", "")
    site.env.update(PATH=f"{site.folder}/bin:/usr/bin:/bin", HOME=str(site.folder / "data"), TERM="xterm",
                    ANTHROPIC_API_KEY="none", ANTHROPIC_BASE_URL="http://127.0.0.1:9")
    arguments = [site.save()] if command == "shell" else ["claude-code", "project"]
    ours, theirs = os.openpty()
    site.prefix = ["setsid", "--ctty", "--wait"]
    done = site.cordon(command, *arguments, stdin=theirs, stdout=theirs)
    os.close(ours), os.close(theirs)
    # `start` takes the least label for its own, and so gets as far as the model's URL.
    expected = "least label is board" if command == "shell" else "would let pii,confidential"
    assert done.returncode == 2 and BASELINE in done.stderr and expected in done.stderr, done.stderr
