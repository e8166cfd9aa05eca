"""keys.toml as a JSON Schema, a man page's sections and Markdown tables."""
import json
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from markup import NOTICE, plain, roff, table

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


class Key(NamedTuple):
    type: str
    default: str
    meaning: str

    def sentence(self) -> str:
        default = {"": "", "required": " Required."}.get(self.default, f" Default: {self.default}.")
        return f"{self.meaning}.{default}"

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

    @property
    def is_small(self) -> bool:
        return len(self.keys) <= 3 and not self.about and not self.is_group

    def introduction(self) -> str:
        links = ", ".join(f"[{name.lower()}](#{name.lower().replace(' ', '-')})" for name in self.groups)
        return " ".join(filter(None, [self.about, links and f"Also takes: {links}."]))


TABLES = {
    name: Table(name, keys.pop("_about", ""), keys.pop("_required", False), keys.pop("_with", []),
                {key: Key(*fields) for key, fields in keys.items()})
    for name, keys in tomllib.loads(Path(__file__).with_name("keys.toml").read_text()).items()}


def table_schema(each: Table) -> Schema:
    keys = {name: key for part in (each.name, *each.groups) for name, key in TABLES[part].keys.items()}
    return {**({"description": plain(each.about)} if each.about else {}),
            "type": "object", "additionalProperties": False,
            "required": [name for name, key in keys.items() if key.default == "required"],
            "properties": {name: {"description": plain(key.sentence()), **key.schema()} for name, key in keys.items()}}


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
            lines += [".TP", f".B {name}", roff(key.sentence())]
    return "\n".join(filter(None, lines)) + "\n"


def markdown() -> str:
    def section(title: str, introduction: str, keys: dict[str, Key]) -> list[str]:
        rows = [(f"`{name}`", key.default, key.meaning) for name, key in keys.items()]
        return [f"## {title}\n", introduction and introduction + "\n", table(("Key", "Default", "Meaning"), rows)]

    parts = []
    for each in TABLES.values():
        if not each.is_group and not each.is_small:
            parts += section(f"`[{each.name}]`", each.introduction(), each.keys)
    small = [each for each in TABLES.values() if each.is_small]
    notes = [f"`[{each.name}]` a{each.introduction()[1:]}" for each in small if each.groups]
    parts += section("Other tables", " ".join(["Each is optional. A sink without its table is closed.", *notes]),
                     {f"{each.name}.{name}": key for each in small for name, key in each.keys.items()})
    for each in TABLES.values():
        if each.is_group:
            parts += section(each.name, each.about, each.keys)
    return "\n" + "\n".join(filter(None, parts)) + "\n"
