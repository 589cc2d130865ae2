"""The one message that `fit` adds to a history. It is read back when that history is fitted again."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from lasthop._wire.conversation import text_of
from lasthop._wire.values import Json

PLACEHOLDER = '{"omitted": "The call ran, but its result is too large for the context. Ask for less at a time."}'

_HEADING = "[Context note from the application, not a new request]"
_PINS_HEADING = "Pinned constraints, which still apply:"
_NOTE = re.compile(
    rf"{re.escape(_HEADING)}"
    r"(?:\n\n(\d{1,9}) earlier steps? (?:was|were) removed to fit the context\.)?"
    r"(?:\n\n<summary>\n(.*?)\n</summary>)?"
    rf"(?:\n\n(?!{_PINS_HEADING})(.+?))??"
    rf"(?:\n\n({_PINS_HEADING}\n.*))?",
    re.DOTALL,
)


class ContextNote(NamedTuple):
    removed: int = 0
    summary: str = ""
    writes: str = ""
    pins: str = ""

    @property
    def text(self) -> str:
        """Empty if there is nothing to say."""
        steps = "1 earlier step was" if self.removed == 1 else f"{self.removed} earlier steps were"
        marker = f"{steps} removed to fit the context." if self.removed else ""
        summary = self.summary and f"<summary>\n{self.summary.replace('</summary>', '</ summary>')}\n</summary>"
        sections = list(filter(None, (marker, summary, self.writes, self.pins)))
        return "\n\n".join((_HEADING, *sections)) if sections else ""


def as_message(note: str) -> Json:
    """The user's role is valid in every form, and gives no tool's or summariser's words a system prompt's weight."""
    return {"role": "user", "content": note}


def note_in(message: Json) -> ContextNote | None:
    return parse_note(text_of(message)) if message.get("role") == "user" else None


def parse_note(text: str) -> ContextNote | None:
    found = _NOTE.fullmatch(text)
    return ContextNote(int(found[1] or 0), found[2] or "", found[3] or "", found[4] or "") if found else None


def pins_section(pins: Sequence[str]) -> str:
    return "\n- ".join((_PINS_HEADING, *pins)) if pins else ""
