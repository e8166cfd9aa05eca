"""Completion for bash, zsh and fish."""
import re
import shlex

from commands import Argument, Command
from markup import NOTICE


def groups(commands: list[Command]) -> list[str]:
    return [each.path[0] for each in commands if each.below and each.path]


def hint(option: Argument) -> str:
    return re.sub(r"[][:\\'\"]", "", re.split(r" \(|; ", option.meaning)[0])


def bash(commands: list[Command]) -> str:
    cases, values = [], []
    for each in commands:
        path = " ".join(each.path)
        words = each.below or [word for first in each.positionals[:1] for word in first.choices()]
        options = " ".join(option.name for option in each.options)
        cases.append(f"    '{path}') options='{options}'" + (f" words='{' '.join(words)}'" if words else "") + " ;;\n")
        values += [f"    '{path} {option.name}') words='{' '.join(option.choices())}' ;;\n"
                   for option in each.options if option.choices()]
    return f"""\
# shellcheck shell=bash
# {NOTICE}
_cordon() {{
    local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}} command='' options='' words=''
    ((COMP_CWORD < 2)) || command=${{COMP_WORDS[1]}}
    [[ ! $command =~ ^({"|".join(groups(commands))})$ ]] || ((COMP_CWORD < 3)) || command+=" ${{COMP_WORDS[2]}}"
    case $command in
{"".join(cases)}    esac
    [[ $previous == "${{command##* }}" || -z $command ]] || words=''
    case "$command $previous" in
{"".join(values)}    esac
    [[ $current != -* ]] || words=$options
    # With no match, the shell offers files.
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}
complete -o default -F _cordon cordon
"""


def zsh(commands: list[Command]) -> str:
    def action(argument: Argument, kind: str) -> str:
        if argument.choices():
            return f"({' '.join(argument.choices())})"
        return {"CONFIG": '_files -g "*.toml"', "DIR": "_files -/", "RUN": "_files -/", "FILE": "_files",
                "PUB": "_files"}.get(kind, "")

    cases = []
    for each in commands:
        specs = [f":command:({' '.join(each.below)})"] if each.below else []
        for word in each.positionals:
            start = "*:" if word.repeats else ":" if word.required else "::"
            specs.append(f"{start}{word.name.lower()}:{action(word, word.name)}")
        for option in each.options:
            name = ("*" if option.repeats else "") + option.name
            specs.append(f"{name}=[{hint(option)}]:value:{action(option, option.value)}" if option.value
                         else f"{name}[{hint(option)}]")
        cases.append(f"    '{' '.join(each.path)}') specs=({shlex.join(specs)}) ;;\n")
    return f"""\
#compdef cordon
# {NOTICE}
local command
local -a specs
while (( CURRENT > 2 )) && [[ -z $command || $command == ({"|".join(groups(commands))}) ]]; do
    command+=${{command:+ }}$words[2]
    shift words
    (( CURRENT-- ))
done
case $command in
{"".join(cases)}esac
_arguments $specs
"""


def fish(commands: list[Command]) -> str:
    lines = []
    for each in commands:
        start = f"complete -c cordon -n '__cordon_is {' '.join(each.path)}'"
        if words := each.below or [word for first in each.positionals[:1] for word in first.choices()]:
            lines.append(f"{start} -f -a '{' '.join(words)}'\n")
        for option in each.options:
            value = f" -x -a '{' '.join(option.choices())}'" if option.choices() else " -r" if option.value else ""
            lines.append(f"{start} -l {option.name[2:]}{value} -d '{hint(option)}'\n")
    return f"""\
# {NOTICE}
function __cordon_is
    set -l words (commandline -opc)
    set -l command $words[2]
    contains -- "$command" {" ".join(groups(commands))}; and set -a command $words[3]
    test "$command" = "$argv"
end
{"".join(lines)}"""
