"""The manual's examples, read from its pages, so that a test runs what a reader would copy.

An example is a fenced block that has a language. A test names one by its page and by words that no other example of
that page has. tests/system/manual/test_examples.py fails for an example that no test names.
"""
import json
import re
import subprocess
import textwrap
import tomllib

import pytest

from harness.site import ROOT

PAGES = ["README.md", *sorted(str(page.relative_to(ROOT / "docs")) for page in (ROOT / "docs").rglob("*.md"))]
CLAIMED = []
ELSEWHERE = []


def examples_of(page):
    text = (ROOT / ("" if page == "README.md" else "docs") / page).read_text()
    fenced = re.findall(r"^ *```(\w*)\n(.*?)^ *```$", text, re.S | re.M)
    return [textwrap.dedent(body) for language, body in fenced if language]


def example(page, **words):
    """A decorator. Each keyword becomes an argument of the test: the page's Example that has those words."""
    found = [Example(page, each) for each in words.values()]
    CLAIMED.extend(found)
    return pytest.mark.parametrize(list(words), [found], ids=[page])


def elsewhere(page, words, why, by=None, having=()):
    """Claims an example that the system tests cannot run. `by` is the file, from the top of the tree, that does run
    it. `having` is the words that the example and that file must both have, so that the two cannot drift apart."""
    CLAIMED.append(Example(page, words))
    ELSEWHERE.append((CLAIMED[-1], why, by, having))


def merge(into, tables):
    for key, value in tables.items():
        if isinstance(value, dict) and isinstance(into.get(key), dict):
            merge(into[key], value)
        else:
            into[key] = value


def shell(site, script, code=0, cwd=None, env=None, **options):
    """Runs commands as the site's user, with `cordon` on PATH, until one fails. `code` None accepts any status."""
    identity = {} if site.user is None else {"user": site.user, "group": site.user, "extra_groups": []}
    env = {**site.env, **(env or {})}
    done = subprocess.run([*site.prefix, "/bin/bash", "-e", "-o", "pipefail", "-c", script], **{
        "cwd": cwd or site.folder, "env": {**env, "PATH": f"{site.programs}:{env['PATH']}"}, "text": True,
        "stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 180,
        **identity, **options})
    assert code in (None, done.returncode), f"{script}\nended with {done.returncode}:\n{done.stdout}{done.stderr or ''}"
    return done


def assert_shows(printed, expected, whole=False):
    """The expected lines stand together in what was printed. In them … is any text within a line, a line of only … is
    any lines, and a run's id of 12 digits is any other. The width of a gap does not count."""
    def pattern(line):
        if line.strip() == "…":
            return r"(?:.*\n)*?"
        parts = re.split(r"(…|\b[0-9a-f]{12}\b)", " ".join(line.split()))
        return "".join(".*" if part == "…" else "[0-9a-f]{12}" if index % 2 else re.escape(part)
                       for index, part in enumerate(parts)) + r"\n"

    wanted = "".join(map(pattern, expected.splitlines()))
    tidy = "".join(" ".join(line.split()) + "\n" for line in printed.splitlines())
    found = re.fullmatch(wanted, tidy) if whole else re.search("^" + wanted, tidy, re.M)
    assert found, f"the manual shows:\n{expected}\nbut this was printed:\n{printed}"


def audit(site, kind=None, run="last"):
    """The audit rows of a run that an example's commands made."""
    shown = site.cordon("audit", "show", run, "--json")
    assert shown.returncode == 0, shown.stderr
    return [row for row in map(json.loads, shown.stdout.splitlines()) if kind in (None, row["kind"])]


class Example:
    """The page is read only when the text is used, so that words which match nothing fail one test and not a file."""

    def __init__(self, page, words, changes=None):
        self.page, self.words, self.changes = page, words, changes or {}

    @property
    def text(self):
        found = [body for body in examples_of(self.page) if self.words in body]
        assert len(found) == 1, f"{len(found)} examples of {self.page} have {self.words!r}"
        text = found[0]
        for old, new in self.changes.items():
            assert old in text, f"the example of {self.page} with {self.words!r} has no {old!r}"
            text = text.replace(old, str(new))
        return text

    def where(self, changes):
        """The same with what a reader would also replace, such as a made-up address or the id of a run."""
        return Example(self.page, self.words, {**self.changes, **changes})

    @property
    def tables(self):
        return tomllib.loads(self.text)

    def configure(self, site):
        """Lays a TOML example over the site's configuration."""
        merge(site.config, self.tables)

    def run(self, site, **options):
        """Runs an `sh` example in one shell."""
        return shell(site, self.text, **options)

    def replay(self, site, code=0, **options):
        """Runs each `$ command` of a `console` example. Its stdout and stderr must be the lines that follow it."""
        steps = re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", self.text, re.M)
        assert steps, f"the example of {self.page} with {self.words!r} has no command"
        for command, expected in steps:
            done = shell(site, command, code, stderr=subprocess.STDOUT, **options)
            assert_shows(done.stdout, expected, whole=True)

    def is_in(self, printed):
        """For an example that is only output."""
        assert_shows(printed, self.text)
