"""The examples of testing.md and fuzzing.md. Those that start a whole suite are checked for what they name."""
import re
import shlex

from harness.manual import elsewhere, example, shell
from harness.site import BUILD, ROOT

elsewhere("testing.md", "tests/run unit", "it is what runs these tests", by="tests/run", having=["tests/run"])
elsewhere("fuzzing.md", "tests/fuzz/run 600", "it needs the sanitizers' build, which is a stage of its own",
          by="tests/run", having=["tests/fuzz/run"])
elsewhere("fuzzing.md", "cordon-fuzz", "it needs that build and a failure", by="tests/fuzz/run",
          having=["build-sanitize", "tests/fuzz/cordon-fuzz", "--target="])


def arguments(commands):
    return {word for line in commands.text.splitlines() for word in shlex.split(line, comments=True)[1:]}


@example("testing.md", commands="tests/run unit")
def test_the_stages_that_the_page_names_are_those_that_run(commands):
    script = (ROOT / "tests/run").read_text()
    *usual, last = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/testing.md").read_text(), re.M)
    assert usual == re.search(r"\|\| set -- (.*)", script)[1].split() and f"\nstage_{last}()" in script
    assert arguments(commands) <= set(usual)


@example("fuzzing.md", commands="tests/fuzz/run 600")
def test_the_targets_that_the_page_names_exist(commands):
    sources = "".join(file.read_text() for file in (ROOT / "tests/fuzz").glob("*.cpp"))
    targets = set(re.findall(r'Target \w+\(\s*"(\w+)"', sources))
    rows = "".join(re.findall(r"^\|.*", (ROOT / "docs/fuzzing.md").read_text(), re.M))
    assert {word for word in arguments(commands) if not word.isdigit()} | set(re.findall(r"`(\w+)`", rows)) <= targets


@example("testing.md", command="-m pytest")
def test_one_file_of_tests_can_be_named(site, command):
    env = {"CORDON_BUILD": str(BUILD), "PYTHONDONTWRITEBYTECODE": "1"}
    # The suite runs that file anyway, so here its tests are only collected.
    done = shell(site, command.text, cwd=ROOT, env=env | {"PYTEST_ADDOPTS": "--collect-only -p no:cacheprovider"})
    assert re.search(r"\d+ tests collected", done.stdout)


@example("testing.md", code="def test_")
def test_the_sample_test_passes(site, code):
    defined = {}
    exec(code.text, defined)
    [test] = [value for name, value in defined.items() if name.startswith("test_")]
    test(site)
