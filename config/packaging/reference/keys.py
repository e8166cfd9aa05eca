"""keys.toml as a JSON Schema, a man page's sections and the manual's reference."""
import json
import textwrap
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from markup import NOTICE, plain, roff

Schema = dict[str, Any]
TEXT: Schema = {"type": "string"}
TYPES: dict[str, Schema] = {
    "text": TEXT,
    "texts": {"type": "array", "items": TEXT},
    "text table": {"type": "object", "additionalProperties": TEXT},
    "table": {"type": "object"},
    "flag": {"type": "boolean"},
    "flag or texts": {"type": ["boolean", "array"], "items": TEXT},
    "flag or oauth": {"$ref": "#/definitions/oauth"},
    "variable": {"$ref": "#/definitions/variable"},
    "ceiling": {"type": ["string", "array"], "items": TEXT},
    "duration": {"type": "string", "pattern": "^[0-9.]+ ?([mM][sS]|[smhdSMHD])$"},
    "size": {"type": ["string", "integer"], "pattern": "^[0-9.]+ ?([kmgtKMGT][iI]?)?[bB]$"},
    "image": {"type": "string", "pattern": "^sha256:[0-9a-f]{64}$"},
    "ports": {"type": "array", "items": {"type": "integer", "minimum": 1, "maximum": 65535}},
    "ranks": {"type": "object", "additionalProperties": {"type": "integer", "minimum": 0, "maximum": 1000}},
    "variables": {"type": "object", "additionalProperties": {"$ref": "#/definitions/variable"}},
}


def one_line(text: str) -> str:
    return " ".join(text.split())


class Key(NamedTuple):
    type: str
    example: str
    meaning: str
    default: str = ""
    required: bool = False

    def explanation(self) -> str:
        last = "This key is required." if self.required else self.default and f"The default is {self.default}."
        return one_line(f"{self.meaning} {last}")

    def schema(self) -> Schema:
        if "|" in self.type:
            choice = {"enum": self.type.strip("[]").split("|")}
            return {"type": "array", "items": choice} if self.type[0] == "[" else choice
        if ".." in self.type:
            least, most = map(int, self.type.split(".."))
            return {"type": "integer", "minimum": least, "maximum": most}
        return TYPES[self.type]


@dataclass
class Table:
    name: str
    about: str
    required: bool
    groups: list[str]
    keys: dict[str, Key]

    @property
    def is_group(self) -> bool:
        return self.name[0].isupper()

    def introduction(self) -> str:
        links = [f"the [{name.lower()}](#{name.lower().replace(' ', '-')})" for name in self.groups]
        listed = " and ".join(filter(None, [", ".join(links[:-1]), *links[-1:]]))
        needed = "Every configuration needs this table." if self.required else ""
        shared = f"The table also takes {listed}." if listed else ""
        return one_line(f"{self.about} {needed} {shared}")


TABLES = {
    name: Table(name, keys.pop("_about"), keys.pop("_required", False), keys.pop("_with", []),
                {key: Key(**fields) for key, fields in keys.items()})
    for name, keys in tomllib.loads(Path(__file__).with_name("keys.toml").read_text()).items()}


def table_schema(each: Table) -> Schema:
    keys = {name: key for part in (each.name, *each.groups) for name, key in TABLES[part].keys.items()}
    return {"description": plain(one_line(each.about)), "type": "object", "additionalProperties": False,
            "required": [name for name, key in keys.items() if key.required],
            "properties": {name: {"description": plain(key.explanation()), **key.schema(),
                                  "examples": [tomllib.loads(f"value = {key.example}")["value"]]}
                           for name, key in keys.items()}}


def schema() -> str:
    properties = {}
    for each in TABLES.values():
        name, dot, _ = each.name.partition(".")
        if not each.is_group:
            inner = table_schema(each)
            properties[name] = {"type": "object", "additionalProperties": inner} if dot else inner
    whole = {"$schema": "http://json-schema.org/draft-07/schema#", "$comment": NOTICE, "title": "cordon.toml",
             "type": "object", "additionalProperties": False,
             "required": [each.name for each in TABLES.values() if each.required], "properties": properties,
             "definitions": {"variable": table_schema(TABLES["Secrets"]) | {"type": ["string", "object"]},
                             "oauth": table_schema(TABLES["OAuth keys"]) | {"type": ["boolean", "object"]}}}
    return json.dumps(whole, indent=1) + "\n"


def man() -> str:
    lines = []
    for each in TABLES.values():
        lines += [f".SS {each.name}" if each.is_group else f".SS [{each.name}]", roff(each.introduction())]
        for name, key in each.keys.items():
            lines += [".TP", f".B {name}", roff(key.explanation()),
                      ".IP", ".nf", roff(f"Example: `{name} = {key.example}`"), ".fi"]
    return "\n".join(lines) + "\n"


def markdown() -> str:
    def wrapped(text: str) -> str:
        return textwrap.fill(text, 120, break_long_words=False, break_on_hyphens=False)

    titles = {each.name: each.name if each.is_group else f"`[{each.name}]`" for each in TABLES.values()}
    links = [f"[{title}](#{name.lower().replace('.', '').replace(' ', '-')})" for name, title in titles.items()]
    parts = ["Contents: " + ",\n".join(links) + "."]
    for each in TABLES.values():
        parts += [f"## {titles[each.name]}", wrapped(each.introduction())]
        for name, key in each.keys.items():
            parts += [f"### `{name}`" if each.is_group else f"### `{each.name}.{name}`",
                      wrapped(key.explanation()), f"Example: `{name} = {key.example}`"]
    return "\n" + "\n\n".join(parts) + "\n\n"
