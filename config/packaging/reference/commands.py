"""What `cordon --help` says of each command, as a man page's entries and a Markdown table."""
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from markup import roff, table


@dataclass
class Argument:
    name: str
    value: str  # Empty for a flag or a positional.
    required: bool
    repeats: bool
    meaning: str

    def usage(self) -> str:
        text = f"{self.name} {self.value}".strip()
        if self.name == "ARGS":
            return "[-- ARGS]"
        return (text if self.required else f"[{text}]") + ("..." if self.repeats else "")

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
                      [argument(*each) for each in entries(text, "Options")])
    return [command, *(inner for name in command.below for inner in read(program, (*path, name)))]


def man(commands: list[Command]) -> str:
    lines = []
    for command in commands:
        if not command.below:
            lines += [".TP", roff(f"`{command.usage()}`"), roff(command.summary + "."), ".RS"]
            for option in command.options:
                if option.name not in ("--help", "--json", "--state-dir"):
                    lines += [".TP", roff(f"`{option.name}` {option.value}".strip()), roff(option.meaning + ".")]
            lines.append(".RE")
    return "\n".join(lines) + "\n"


def markdown(commands: list[Command]) -> str:
    rows = [(f"`{each.usage(omit=('--state-dir',))}`", each.summary) for each in commands if not each.below]
    return "\n" + table(("Command", "Does"), rows) + "\n"
