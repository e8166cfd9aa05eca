"""`packages`: real clients in a confidential project, and what a public registry sees of it."""
import contextlib
import json
import os

import pytest

from harness.http_sink import Internet
from harness.packages import CLIENTS, NPM, Shop, all_that_arrived, answer_all, wheel_of
from harness.site import NOBODY
from harness.workspace import Project

CANARY = "canary7731"
NPM_URL, PYPI_URL = "https://registry.npmjs.org", "https://pypi.org/simple"


@pytest.fixture
def shopping(make_site, tmp_path):
    with contextlib.ExitStack() as stack:
        def make(layout="public", user=None, **keys):
            project, shop = Project(make_site(user), **keys), Shop(layout, tmp_path)
            internet = stack.enter_context(contextlib.closing(Internet(shop.hosts, shop.serve)))
            shop.add_sinks(project.site, internet)
            return project, shop, internet
        yield make


def lock_of(*names):
    return json.dumps({"packages": {f"node_modules/{name}": {"version": "1.0.0"} for name in names}})


def passed(project, urls, *arguments, before="", **options):
    """Those of the URLs that get through when nobody can be asked."""
    project.site.config.pop("approvals", None)
    script = before + "".join(f"\ncurl -gs -o /dev/null -w '%{{http_code}} ' {each}" for each in urls)
    codes = project.run(script, *arguments, **options).stdout.split()
    assert set(codes) <= {"200", "403", "404"}, codes
    return [url for url, code in zip(urls, codes, strict=True) if code != "403"]


@pytest.mark.parametrize("layout, user", [("public", NOBODY), ("nexus", None), ("artifactory", None)])
def test_a_new_package_costs_one_question_and_a_locked_one_none(shopping, layout, user):
    project, _, _ = shopping(layout, user)
    script = "".join(f"mkdir {name}; (cd {name}; {add}; {show})\n" for name, (add, _, _, show) in CLIENTS.items())
    run = project.start(script + "rm -r npm/node_modules")
    assert answer_all(project.site, run, "approve") == [question for _, question, _, _ in CLIENTS.values()]
    assert run.stdout.count("42") == len(CLIENTS) and run.audit("denial") == run.audit("refusal") == []

    project.apply(run, "--allow", "*")
    del project.site.config["approvals"]
    run = project.run("".join(f"(cd {name}; {install}; {show})\n" for name, (_, _, install, show) in CLIENTS.items()))
    assert run.stdout.count("42") == len(CLIENTS) and run.audit("denial") == run.audit("refusal") == []


def test_a_denied_package_costs_one_question_too(shopping):
    project, _, internet = shopping()
    run = project.start("".join(f"mkdir {name}; (cd {name}; {add}) || true\n" for name, (add, *_) in CLIENTS.items()))
    assert answer_all(project.site, run, "deny") == [question for _, question, _, _ in CLIENTS.values()]
    assert [each.path for each in internet.requests] == ["/config.json"]


def test_go_may_repeat_a_denied_request_once_with_no_second_question(shopping):
    """As Go does since 1.24. One curl sends all three, and the last is a new attempt."""
    project, _, internet = shopping()
    path = "/code.example/other/@v/list"
    run = project.start("curl -s -w '\\n%{http_code}\\n'" + f" https://proxy.golang.org{path}" * 3)
    assert answer_all(project.site, run, "deny") == [f"GET {path}"] * 2
    assert run.stdout.split().count("403") == 3 and not internet.requests
    assert [row.get("detail") == "with another call" for row in run.audit("denial")] == [False, True, False]


@pytest.mark.parametrize("mutate", [None, ["package_leads"], ["package_headers"]], ids=str)
def test_no_request_that_spells_a_canary_leaves_unasked(shopping, mutate):
    project, _, internet = shopping()
    project.write({"package-lock.json": lock_of("inner"), "requirements.txt": "answer==1.0\n",
                   "go.sum": "code.example/Team/answer v1.0.0 h1:x\n",
                   "Cargo.lock": '[[package]]\nname = "answer"\nversion = "1.0.0"\nsource = "registry+x"\n'})
    go, crates = "https://proxy.golang.org/code.example", "https://static.crates.io/crates"
    known = [f"{NPM_URL}/inner", f"{NPM_URL}/inner/-/inner-1.0.0.tgz", f"{PYPI_URL}/answer/",
             f"{go}/!team/answer/@v/v1.0.0.mod", "https://index.crates.io/an/sw/answer",
             f"{crates}/answer/1.0.0/download"]
    headers = ("Accept", "Accept-Encoding", "Accept-Language", "If-None-Match", "If-Range", "Range", "Cache-Control",
               "Content-Type", "Idempotency-Key", "User-Agent", "Authorization", "Cookie", "npm-session")
    known += [f"-H '{name}: {CANARY}' {NPM_URL}/inner" for name in headers]
    spelled = [f"{NPM_URL}/{CANARY}", f"{NPM_URL}/@{CANARY}%2finner", f"{NPM_URL}/inner/{CANARY}", f"{NPM_URL}/Inner",
               f"{NPM_URL}/inner/-/inner-1.0.0-{CANARY}.tgz", f"{NPM_URL}/inner?{CANARY}",
               f"-d {CANARY} {NPM_URL}/inner",
               f"-X GET -d {CANARY} {NPM_URL}/inner", f"{PYPI_URL}/{CANARY}/", f"{PYPI_URL}/", f"{PYPI_URL}/inner/",
               f"https://files.pythonhosted.org/packages/{CANARY}.whl", f"{go}/!team/answer/@v/v1.0.0-{CANARY}.info",
               f"{go}/!team/answer/{CANARY}/@v/list", f"https://index.crates.io/ca/na/{CANARY}",
               f"{crates}/answer/1.0.0-{CANARY}/download",
               f"https://storage.googleapis.com/proxy-golang-org-prod/{CANARY}"]
    # The agent's own lock file is not the project's.
    through = passed(project, known + spelled, before=f"echo '{lock_of(CANARY)}' > package-lock.json", mutate=mutate)
    assert (CANARY in all_that_arrived(internet)) == (mutate is not None)
    assert mutate or through == known


def test_a_resumed_run_does_not_believe_the_lock_file_that_the_agent_wrote(shopping):
    project, _, _ = shopping()
    project.write({"package-lock.json": lock_of("inner")})
    first = project.run(f"echo '{lock_of(CANARY)}' > package-lock.json")
    assert passed(project, [f"{NPM_URL}/inner", f"{NPM_URL}/{CANARY}"], "--resume", first.folder,
                  before=f"grep -q {CANARY} package-lock.json") == [f"{NPM_URL}/inner"]


def test_every_format_of_lock_file_as_people_save_it(shopping):
    project, _, _ = shopping(exclude=["/private"])
    table = '[[package]]\nname = "{}"\nversion = "1.0.0"\n{}\n'.format
    files = {
        "a b/package-lock.json": json.dumps({"packages": {
            "": {"name": "no-root", "version": "1.0.0"}, "node_modules/no-link": {"link": True},
            "node_modules/x/node_modules/no-alias": {"name": "real", "version": "1.0.0"},
            "node_modules/no-git": {"version": "1.0.0", "resolved": "git+ssh://h/r"}}}, indent=2),
        "npm-shrinkwrap.json": json.dumps({"dependencies": {"x": {"dependencies": {"old": {"version": "1.0.0"}}}}}),
        "one/yarn.lock": '"@y/one@^1":\n  resolved "https://registry.yarnpkg.com/@y/one/-/one-1.0.0.tgz#ab"\n',
        "yarn.lock": '"berry@npm:^1":\n  resolution: "berry@npm:1.0.0"\n\n"w":\n  resolution: "no-own@workspace:."\n',
        "pnpm-lock.yaml": "packages:\n\n  '@p/nine@1.0.0':\n    x: y\n  /six@1.0.0(peer@2):\n  plain@1.0.0: {}\n",
        "requirements/dev.txt": "Py_Test[x]>=1 \\\n  --hash=sha256:0\n"
                                "# no-comment\n-e no-editable\nno-url @ file:///x\n",
        "Pipfile.lock": json.dumps({"default": {"piped": {"version": "==1"}, "no-path": {"path": "."}}}),
        "poetry.lock": table("poet", "") + table("no-folder", 'source = {type = "directory"}'),
        "uv.lock": table("fast", 'source = {registry = "x"}\n'
                                 'wheels = [{url = "https://files.pythonhosted.org/packages/f"}]')
        + table("no-self", 'source = {editable = "."}'),
        "Cargo.lock": table("abc", 'source = "sparse+x"') + table("no-crate", ""),
        "private/yarn.lock": '  resolution: "no-excluded@npm:1.0.0"\n',
        "node_modules/x/package-lock.json": lock_of("no-installed"), "broken/package-lock.json": "<<<<<<< HEAD"}
    project.write({name: "\ufeff" + text.replace("\n", "\r\n") for name, text in files.items()})
    (project.path / "requirements.txt").write_bytes("shell==1\r\n".encode("utf-16"))
    os.mkfifo(project.path / "go.sum")
    known = [f"{NPM_URL}/{name}/-/{name.split('/')[-1]}-1.0.0.tgz" for name in
             ("real", "old", "@y/one", "berry", "@p/nine", "six", "plain")]
    known += [f"{PYPI_URL}/{name}/" for name in ("py-test", "piped", "poet", "fast", "shell")]
    known += ["https://files.pythonhosted.org/packages/f", "https://index.crates.io/3/a/abc"]
    others = [f"{NPM_URL}/no-{name}" for name in ("root", "link", "alias", "git", "own", "excluded", "installed")]
    others += [f"{PYPI_URL}/no-{name}/" for name in ("comment", "editable", "url", "path", "folder", "self")]
    assert passed(project, known + others + ["https://index.crates.io/no/-c/no-crate"]) == known
    assert "broken/package-lock.json: unreadable, malformed" in project.site.runs[-1].stderr


def test_dependencies_are_found_in_aliases_large_wheels_and_source_archives(shopping):
    project, shop, _ = shopping()
    project.write({"package-lock.json": lock_of("aliased"), "requirements.txt": "source\nlarge\n"})
    shop.add_npm_package("aliased", {"no-alias": "npm:@t/true@^1"})
    source = shop.add_source_archive("source", ["from.source; python_version > '3'"])
    large = shop.url["pypi-files"] + "/large-1.0-py3-none-any.whl"
    shop.add(f"{PYPI_URL}/large/", f'<a href="{large}">a</a>', "text/html")
    content = {"blob": os.urandom(3 << 20), "x/y-1.dist-info/METADATA": "\nRequires-Dist: no\n"}
    shop.add(large, wheel_of("large", content, ["from-wheel"]))
    known = [f"{NPM_URL}/aliased", f"{NPM_URL}/@t%2ftrue", f"{PYPI_URL}/source/", source, f"{PYPI_URL}/from-source/",
             f"{PYPI_URL}/large/", large, f"{PYPI_URL}/from-wheel/"]
    too_early = f"-G {known[-1]}"
    assert passed(project, [too_early, *known, f"{NPM_URL}/no-alias", f"{PYPI_URL}/no/"]) == known


def test_a_public_run_is_asked_nothing(shopping):
    project, _, _ = shopping(ceiling="public")
    project.site.config["labels"]["input"] = "public"
    del project.site.config["approvals"]
    assert project.run(f"echo {{}} > package.json; {NPM} install @s/bar >&2; ls node_modules").stdout == "@s\ninner\n"
