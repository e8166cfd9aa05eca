"""The generated reference is current, and says what `--help` and the configuration reader say."""
import copy
import json
import re
import subprocess
import tomllib

import jsonschema
import pytest

from agents.agents import PROFILES, preset_of
from harness.site import BUILD, ROOT, to_toml

PACKAGING = ROOT / "config/packaging"
SCHEMA = json.loads((PACKAGING / "cordon.schema.json").read_text())
STRANGE = "zzzzzzzz"


def printed(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, cwd="/")
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_generated_files_are_current():
    assert printed(PACKAGING / "reference/generate", "--check") == ""


def options_in(text):
    return set(re.findall(r"--[a-z][a-z-]*", text))


def read_help(command=()):
    """For each command: its subcommands and its options."""
    text = printed(BUILD / "cordon", *command, "--help")
    below = re.findall(r"^  (\w+)", "".join(re.findall(r"^Subcommands:\n((?:  .*\n)+)", text, re.M)), re.M)
    found = {command: (set(below), set(re.findall(r"^  (?:-\w,)?(--[a-z-]+)", text, re.M)))}
    for name in below:
        found |= read_help((*command, name))
    return found


@pytest.fixture(scope="module")
def commands():
    found = read_help()
    assert "--head" in found["audit", "verify"][1]
    return found


def manual(name):
    assert printed("groff", "-man", "-ww", "-z", PACKAGING / name) == ""
    return (PACKAGING / name).read_text().replace("\\-", "-")


def test_each_command_has_an_example_with_its_own_options(commands):
    page = (ROOT / "docs/commands.md").read_text()
    examples = re.findall(r"^### `cordon (.*)`\n(?:.*\n)*?Example: `(.*)`", page, re.M)
    assert {tuple(name.split()) for name, _ in examples} == {name for name, (below, _) in commands.items() if not below}
    for name, example in examples:
        assert example.startswith(f"cordon {name}")
        assert options_in(example.partition(" -- ")[0]) <= commands[tuple(name.split())][1]


def test_the_man_page_has_each_command_and_option(commands):
    entries = re.findall(r"^\\fBcordon((?: [a-z]+)+)(.*)", manual("cordon.1"), re.M)
    assert {tuple(name.split()): options_in(usage) | {"--help"} for name, usage in entries} == {
        command: options for command, (below, options) in commands.items() if not below}


# Each prints what its shell offers for the lines given as arguments, with "=" after each.
COMPLETERS = {
    "bash": ["bash", "--norc", "-c", """source "$0"; for line; do
        read -ra COMP_WORDS <<<"$line"; [[ $line != *' ' ]] || COMP_WORDS+=('')
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _cordon; echo "${COMPREPLY[@]}" =; done"""],
    "fish": ["fish", "--no-config", "-c", """set fish_function_path $__fish_data_dir/functions; source $argv[1]
        for line in $argv[2..]; complete -C $line | string split -f1 \\t; echo =; end"""],
    # zsh completes only at a terminal, so this stands in for _arguments and lists what it is given.
    "zsh": ["zsh", "-f", "-c", """file=$0; _arguments() { case "${words[-2]} ${words[-1]}" in
            *-) print -r -- ${${(M)${@#\\*}:#--*}%%[=\\[]*} ;;
            --preset*) print -r -- ${${${(M)@:#--preset*}##*\\(}%\\)} ;;
            *) print -r -- ${${${(M)@:#:command:*}##*\\(}%\\)} ;; esac }
        for line; do words=("${(@s: :)line}"); CURRENT=$#words; () { source $file }; print -- =; done"""],
}


@pytest.mark.parametrize("shell", COMPLETERS)
def test_completion_offers_each_command_option_and_preset(commands, shell):
    wanted = {"cordon init --preset ": {path.stem for path in (ROOT / "config/presets").glob("*.toml")} | {*PROFILES}}
    for command, (below, options) in commands.items():
        line = " ".join(("cordon", *command))
        wanted[line + " --"] = options
        if below:
            wanted[line + " "] = below
    offers = printed(*COMPLETERS[shell], PACKAGING / f"cordon.{shell}", *wanted).split("=\n")
    assert {line: set(offer.split()) for line, offer in zip(wanted, offers)} == wanted


def schema_tables():
    for name, table in SCHEMA["properties"].items():
        yield ((name,), table) if "properties" in table else ((name, "NAME"), table["additionalProperties"])


TABLES = [((), SCHEMA), *schema_tables(), (("servers", "NAME", "env", "KEY"), SCHEMA["definitions"]["variable"])]
# The least that each table needs, so that the reader gets as far as the key under test.
LEAST = {
    "agent": {"command": ["true"]}, "labels": {"input": "public"}, "approvals": {"ceiling": "public"},
    "servers": {"NAME": {"command": ["true"], "unmeasured": True}},
    "tools": {"NAME": {"server": "NAME", "ceiling": "public"}},
    "models": {"NAME": {"api": "openai-chat", "url": "http://127.0.0.1", "allow": ["m"], "ceiling": "public"}},
    "prompts": {"NAME": {"server": "NAME", "ceiling": "public"}},
    "resources": {"NAME": {"server": "NAME", "allow": ["doc://*"], "ceiling": "public"}},
    "hidden": {"model": "NAME", "model_name": "m"},
    "workspace": {"path": ".", "ceiling": "public"},
    "http": {"NAME": {"url": "http://127.0.0.1", "allow": [], "ceiling": "public"}}}


@pytest.mark.parametrize("path, table", TABLES, ids=[".".join(path) or "top" for path, _ in TABLES])
def test_the_schema_has_the_keys_and_values_that_the_reader_accepts(tmp_path, path, table):
    def complaint(key, value):
        config = copy.deepcopy({name: LEAST[name] for name in ("agent", "labels", "servers", *path[:1])
                                if name in LEAST})
        if path[:1] == ("hidden",):
            config["models"] = LEAST["models"]
        inner = config
        for step in path:
            inner = inner.setdefault(step, {})
        inner[key] = value
        (tmp_path / "cordon.toml").write_text(to_toml(config))
        done = subprocess.run([BUILD / "cordon", "run", tmp_path / "cordon.toml", "--state-dir", tmp_path / "state"],
                              stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert done.returncode == 2, (key, done.stderr)
        return done.stderr

    def accepted(key, value):
        """The reader lists what is valid when it meets something far from all of it."""
        said = complaint(key, value)
        assert "valid here: " in said, said
        return sorted(said.split("valid here: ")[1].strip().split(", "))

    assert accepted(STRANGE, {}) == sorted(table["properties"])
    for key, rule in table["properties"].items():
        if "enum" in rule:
            assert accepted(key, STRANGE) == sorted(rule["enum"])
        elif "enum" in rule.get("items", {}):
            assert accepted(key, [STRANGE]) == sorted(rule["items"]["enum"])
        elif "maximum" in rule:
            assert re.search(rf"\b{rule['minimum']}\b.*\b{rule['maximum']}\b", complaint(key, rule["maximum"] + 1))


def test_the_schema_accepts_the_shipped_configurations_and_refuses_mistakes():
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    validator = jsonschema.Draft7Validator(SCHEMA)
    for path in (ROOT / "config/presets").glob("*.toml"):
        validator.validate(tomllib.loads(path.read_text()))
    for name in PROFILES:
        validator.validate(preset_of(name))
    demo = tomllib.loads((ROOT / "config/demo/cordon.toml").read_text())
    validator.validate(demo)
    for mistake in ({"limit": {}}, {"result": {}}, {"limits": {"memory": "lots"}}, {"sandbox": {"runtime": "none"}}):
        assert not validator.is_valid(demo | mistake)


def test_the_configurations_man_page_and_the_manual_have_each_key():
    pages = {"man": set(re.findall(r"^\.B (\w+)", manual("cordon.toml.5"), re.M)),
             "manual": set(re.findall(r"^### `(?:\w+\.)*(\w+)`", (ROOT / "docs/configuration.md").read_text(), re.M))}
    tables = [*SCHEMA["definitions"].values(), *(table for _, table in schema_tables())]
    assert pages == dict.fromkeys(pages, {key for table in tables for key in table["properties"]})


def test_the_manual_has_each_ending_with_its_exit_code():
    endings = dict(re.findall(r'{"(\w+)", (\d),', (ROOT / "common/protocol/ending.hpp").read_text()))
    del endings["running"], endings["bad_configuration"]  # Neither ends a run that is kept.
    rows = re.findall(r"^\| (\d) \|(.*?)\|", (ROOT / "docs/commands.md").read_text(), re.M)
    assert {word: code for code, words in rows for word in re.findall(r"\w+", words)} == endings
