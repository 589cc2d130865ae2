"""What all the generated pages are made of."""

import html
import re
from collections.abc import Iterable

GENERATED = "`make reference` writes this page from the code."


def joined(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"


def table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    """Empty if there is no row."""
    lines = (headings, ("---",) * len(headings), *rows)
    return "\n".join("| " + " | ".join(map(_cell, line)) + " |" for line in lines) if lines[2:] else ""


def _cell(text: str) -> str:
    """GitHub and MkDocs escape a bar inside code differently, and both take an entity."""
    text = re.sub("`(.*?)`", lambda code: f"<code>{html.escape(code[1])}</code>" if "|" in code[1] else code[0], text)
    return " ".join(text.split()).replace("|", "&#124;")
