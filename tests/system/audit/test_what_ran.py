"""The rows that say what ran, and the page that shows them."""
import hashlib
import html.parser
import json
import os
import platform
import re

from harness.loopback import add_model
from harness.provider import CHAT, Provider
from harness.site import FIXTURES
from harness.stored import calls, copy_of, write_run

HOSTILE = """<script>alert(1)<"'>&amp;\u202e\x1b[2J"""


def facts(run, kind):
    return [json.loads(row["detail"]) for row in run.audit(kind)]


class Page(html.parser.HTMLParser):
    def __init__(self, site, folder, code=0):
        super().__init__()
        done = site.cordon("audit", "html", folder)
        assert done.returncode == code, done.stderr
        self.source, self.tags, self.attributes, self.text = done.stdout, [], [], ""
        self.feed(done.stdout)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += [(tag, *each) for each in attributes]

    def handle_data(self, data):
        self.text += data


def test_what_ran_is_chained_before_admission(any_site):
    site = any_site
    site.server("main", network=True)
    site.tool("echo", label="pii")
    path = site.write("cordon.toml", b"\xef\xbb\xbf" + site.save().read_bytes().replace(b"\n", b"\r\n"))
    run = site.run(config=path)
    kinds = [row["kind"] for row in run.audit()]
    assert not {"config", "agent", "grant", "sink", "weaker", "verified"} & set(kinds[kinds.index("admit"):])

    [config], [agent] = facts(run, "config"), facts(run, "agent")
    assert config["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()
    assert (config["operator_uid"], config["kernel"]) == (site.user or 0, platform.release())
    assert site.cordon("--version").stdout.split()[1] == config["cordon"]
    command = json.dumps(site.config["agent"]["command"], separators=(",", ":"))
    assert agent["command_sha256"] == hashlib.sha256(command.encode()).hexdigest()
    grants = facts(run, "grant")
    assert {"to": "agent", "access": "read", "path": str(site.folder / "agent"), "at": "/agent"} in grants
    assert {"to": "server main", "access": "write", "path": str(site.folder / "data")} in grants
    assert [(each["alias"], each["ceiling"], each.get("label")) for each in facts(run, "sink")] == [
        ("echo", "public,pii,confidential", "pii"), ("result", "public,pii,confidential", None)]
    weaker = [each["option"] for each in facts(run, "weaker")]
    assert "servers.main.network = true" in weaker
    assert ('sandbox.cgroup = "if-available"' in weaker) == (site.user is not None)
    server, agent = facts(run, "verified")
    assert (server["sandbox"], server["shared_namespaces"]) == ("server main", ["net"])
    assert (agent["shared_namespaces"], agent["interfaces"], int(agent["capabilities"], 16)) == ("none", ["lo"], 0)
    assert agent["no_new_privileges"] and agent["host_uid"] != 0 and "/tmp" in agent["writable"]


def test_a_workspace_is_a_grant(site):
    site.write("project/file", "text")
    site.config["workspace"] = {"path": "project", "ceiling": "confidential", "exclude": [".env"], "trusted": True}
    run = site.run()
    assert {"to": "agent", "access": "private copy", "path": str(site.folder / "project"),
            "exclude": [".env"]} in facts(run, "grant")
    assert "workspace.trusted = true" in [each["option"] for each in facts(run, "weaker")]


def test_a_container_is_named_by_its_image(docker_site):
    run = docker_site.run()
    assert facts(run, "agent")[0]["image"] == docker_site.daemon.image
    assert facts(run, "verified")[0]["interfaces"] == ["lo"]


def test_urls_are_recorded_and_no_argument_variable_or_query(site):
    with Provider() as mock:
        add_model(site, mock, CHAT)
        url = site.config["models"][CHAT]["url"]
        site.config["telemetry"] = {"otlp": f"{url}/?key={site.canary}"}
        site.config["agent"]["command"].append(site.canary)
        site.config["agent"]["env"] = {"PROMPT": site.canary}
        run = site.run()
    assert [(each["of"], each["url"]) for each in facts(run, "url")] == [
        (f"model {CHAT}", url), ("telemetry", f"{url}/?…")]
    assert "PROMPT" in facts(run, "agent")[0]["variables"] and site.canary.encode() not in run.leftovers()


def test_the_page_explains_a_run_and_its_configuration_stays_text(site):
    (site.folder / HOSTILE).mkdir()
    site.config["sandbox"]["read_only"]["/shown"] = HOSTILE
    site.config["labels"] = {"input": "public", "response_ceiling": "confidential"}
    site.tool("lookup", "echo", label="pii")
    site.tool("publish", "echo", ceiling="public")
    site.tool("odd", HOSTILE.replace("<script>", "</svg></table><img src=x>"))
    site.policy('permit(principal, action, resource);\n@id("<b onclick=x>") forbid(principal, action, resource) '
                'when { context has arguments && context.arguments has large };')
    site.replies(("lookup", {"a": site.canary}), ("publish", {"a": site.canary}), ("lookup", {"large": 1}))
    page = Page(site, "last")
    assert not {"script", "img", "link", "iframe", "a", "object", "form"} & set(page.tags)
    assert {name for _, name, _ in page.attributes} <= {
        "lang", "charset", "http-equiv", "content", "name", "class", "title", "viewbox", "role", "aria-label", "x", "y",
        "width", "height", "rx", "d"}
    assert not re.search(r"url\(|@import|[\x1b\u202e]", page.source) and site.canary not in page.source
    for text in ("<script>alert(1)<\"'>&amp;", "</svg></table><img src=x>", "The rule is <b onclick=x>", "intact",
                 "The run now holds pii data.", "This run holds data that may not be sent there.",
                 "a stranger's instructions", "The run ended as completed."):
        assert text in page.text
    # Of the two labels, only pii is kept from a sink, and only from `publish`.
    assert [page.attributes.count((shape, "class", "blocked")) for shape in ("path", "rect")] == [1, 1]


def test_a_path_that_is_not_utf_8_is_recorded(site):
    os.mkdir(os.fsencode(site.folder) + b"/caf\xe9")
    os.symlink(b"caf\xe9", site.folder / "link")
    site.config["sandbox"]["read_only"]["/shown"] = "link"
    assert any(each["path"].endswith("café") for each in facts(site.run(), "grant"))


def test_the_page_of_an_older_or_changed_run_says_so(site):
    folder = copy_of(site, FIXTURES / "format-1")
    assert "does not record what the run was allowed" in Page(site, folder).text
    (folder / "report.json").write_text((folder / "report.json").read_text().replace('"denied":1', '"denied":0'))
    assert "tampered" in Page(site, folder, code=1).text


def test_the_page_of_100000_rows_is_small_and_loses_no_denial_or_rare_event(site):
    rows = list(calls(60000, lambda call: call % 3 == 0))
    rows[90000:90000] = [
        {"kind": "approval", "call": 0, "sink": "refund", "decision": "allow", "detail": "uid 1234"},
        {"kind": "denial", "call": 0, "sink": "refund", "decision": "deny", "reason": "revoked", "labels": "mnpi"}]
    page = Page(site, write_run(site.state / ("a" * 12), rows))
    assert len(rows) > 100000 and len(page.source) < 300_000 and page.tags.count("tr") < 1000
    assert all(text in page.text for text in ("uid 1234", "The operator has withdrawn it.", "now holds mnpi"))
    denials = [re.search(r"(\d+) times? in rows", line) for line in page.text.splitlines() if "(sink_ceiling)" in line]
    assert sum(int(counted[1]) if counted else 1 for counted in denials) == 20000
