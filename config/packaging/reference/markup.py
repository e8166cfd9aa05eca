"""The little Markdown that the reference uses, as plain text and as roff."""
import re

NOTICE = "Made by config/packaging/reference/generate."


def without_links(text: str) -> str:
    return re.sub(r"\[([^\[\]]*)\]\([^)]*\)", r"\1", text)


def plain(text: str) -> str:
    return without_links(text).replace("`", "")


def roff(text: str) -> str:
    escaped = without_links(text).replace("\\", r"\e").replace("-", r"\-").replace("…", "...")
    # A line that starts with a dot or a quote would be a request.
    return re.sub(r"^(?=[.'])", r"\\&", re.sub(r"`(.*?)`", r"\\fB\1\\fR", escaped), flags=re.M)


def fill(page: str, body: str) -> str:
    """Replaces what lies between a page's two comment lines that say "generated"."""
    before, opening, _, closing, after = re.split(r"^((?:<!--|\.\\\") .*generated.*\n)", page, flags=re.M)
    return before + opening + body + closing + after
