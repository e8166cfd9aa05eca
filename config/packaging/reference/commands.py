"""What `cordon --help` says of each command, as a man page's entries and the manual's reference."""
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from markup import roff

COMMON_OPTIONS = ("--help", "--json", "--state-dir")  # Each page explains these once, above its list of commands.


@dataclass
class Argument:
    name: str
    value: str  # Empty for a flag or a positional.
    required: bool
    repeats: bool
    meaning: str

    def form(self) -> str:
        return f"{self.name} {self.value}".strip()

    def usage(self) -> str:
        if self.name == "ARGS":
            return "[-- ARGS]"
        return (self.form() if self.required else f"[{self.form()}]") + ("..." if self.repeats else "")

    def choices(self) -> list[str]:
        listed = re.search(r"[Oo]ne of ([\w-]+(?:, [\w-]+)+)", self.meaning)
        return listed[1].split(", ") if listed else []


@dataclass
class Command:
    path: tuple[str, ...]
    summary: str
    below: list[str]
    positionals: list[Argument]
    options: list[Argument]
    example: str

    def usage(self, omit: tuple[str, ...] = ()) -> str:
        shown = [each for each in self.positionals + self.options if each.name not in ("--help", *omit)]
        shown.sort(key=lambda each: each.name == "ARGS")
        return " ".join(["cordon", *self.path, *(each.usage() for each in shown)])


def entries(text: str, heading: str) -> list[tuple[str, str]]:
    """A long left column pushes its meaning to the next line."""
    block = "".join(re.findall(rf"^{heading}:\n((?:  .*\n)+)", text, re.M))
    return re.findall(r"^  (\S+(?: \S+)*)\s+(.*)", block, re.M)


def argument(left: str, meaning: str) -> Argument:
    names, *rest = left.split()
    value = rest[0] if rest and rest[0] not in ("REQUIRED", "...", "Excludes:", "Needs:") else ""
    return Argument(names.split(",")[-1], value, "REQUIRED" in rest, "..." in rest, meaning)


def read(program: Path, path: tuple[str, ...] = ()) -> list[Command]:
    text = subprocess.check_output([program, *path, "--help"], text=True)
    command = Command(path, text.splitlines()[0], [name for name, _ in entries(text, "Subcommands")],
                      [argument(*each) for each in entries(text, "Positionals")],
                      [argument(*each) for each in entries(text, "Options")],
                      "".join(re.findall(r"^Example:\n  (.*)", text, re.M)))
    return [command, *(inner for name in command.below for inner in read(program, (*path, name)))]


def man(commands: list[Command]) -> str:
    lines = []
    for command in commands:
        if not command.below:
            lines += [".TP", roff(f"`{command.usage()}`"), roff(command.summary + "."), ".RS"]
            for option in command.options:
                if option.name not in COMMON_OPTIONS:
                    lines += [".TP", roff(f"`{option.name}` {option.value}".strip()), roff(option.meaning + ".")]
            lines.append(".RE")
    return "\n".join(lines) + "\n"


def markdown(commands: list[Command]) -> str:
    parts = []
    for each in commands:
        if each.below:
            continue
        own = [word for word in each.positionals + each.options if word.name not in ("CONFIG", "RUN", *COMMON_OPTIONS)]
        meanings = [f"- `{word.form()}`: {word.meaning}." for word in own]
        parts += [f"### `cordon {' '.join(each.path)}`", each.summary + ".",
                  f"Usage: `{each.usage(omit=('--state-dir',))}`", "\n".join(meanings), f"Example: `{each.example}`"]
    return "\n" + "\n\n".join(filter(None, parts)) + "\n\n"
