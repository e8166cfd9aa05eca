"""JSON texts of about a given size, of the kinds that agents and tools really exchange."""
import json
import random
from pathlib import Path


def source_code(size):
    """Python's own library, with its quotes, tabs and line breaks."""
    files = sorted(Path(json.__file__).parents[1].glob("*.py"))
    text = "".join(file.read_text(errors="replace") for file in files)
    return json.dumps((text * (size // len(text) + 1))[:size], ensure_ascii=False)


def escaped_text(size):
    """Japanese as Python's `json` writes it by default, with six bytes for each character."""
    chance = random.Random(1)
    return json.dumps("".join(chr(chance.randrange(0x3041, 0x3097)) for _ in range(size // 6)))


def records(size):
    chance = random.Random(2)
    return json.dumps([{"id": number, "name": f"Customer {chance.randrange(10**6)}", "active": number % 3 == 0,
                        "balance": round(chance.uniform(0, 9999), 2), "tags": ["retail", "eu"]}
                       for number in range(size // 100)])


def numbers(size):
    chance = random.Random(3)
    return json.dumps([round(chance.uniform(-1, 1), 6) for _ in range(size // 10)], separators=(",", ":"))


KINDS = {"source code": source_code, "escaped text": escaped_text, "records": records, "numbers": numbers}
