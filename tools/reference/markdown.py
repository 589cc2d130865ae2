"""What all the generated pages are made of."""

from collections.abc import Iterable

GENERATED = "`make reference` writes this page from the code."


def joined(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"


def table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    """Empty if there is no row."""
    lines = (headings, ("---",) * len(headings), *rows)
    return "\n".join("| " + " | ".join(map(_cell, line)) + " |" for line in lines) if lines[2:] else ""


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")
