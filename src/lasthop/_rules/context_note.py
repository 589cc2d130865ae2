"""The one message that `fit` adds to a history. It is read back when that history is fitted again."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from lasthop._wire.conversation import text_of
from lasthop._wire.values import Json, fields, text

PLACEHOLDER = '{"omitted": "The call ran, but its result is too large for the context. Ask for less at a time."}'
NO_RESULT = (
    '{"outcome": "unknown", "note": "No result was kept. The call may have taken effect: check before repeating it."}'
)

_HEADING = "[Context note from the application, not a new request]"
_PINS_HEADING = "Pinned constraints, which still apply:"
_PINS_IN_A_PROMPT = re.compile(rf"(?:\n\n)?<pins>\n{_PINS_HEADING}\n.*\n</pins>", re.DOTALL)
_NOTE = re.compile(
    rf"{re.escape(_HEADING)}"
    r"(?:\n\n(\d{1,9}) earlier steps? (?:was|were) removed to fit the context\.)?"
    r"(?:\n\nThis history was repaired in (\d{1,9}) places?, where a tool call and its result had come apart\.)?"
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
    repaired: int = 0

    @property
    def text(self) -> str:
        """Empty if there is nothing to say."""
        steps = "1 earlier step was" if self.removed == 1 else f"{self.removed} earlier steps were"
        marker = f"{steps} removed to fit the context." if self.removed else ""
        summary = self.summary and f"<summary>\n{self.summary.replace('</summary>', '</ summary>')}\n</summary>"
        places = f"{self.repaired} place{'' if self.repaired == 1 else 's'}"
        repair = f"This history was repaired in {places}, where a tool call and its result had come apart."
        sections = list(filter(None, (marker, repair if self.repaired else "", summary, self.writes, self.pins)))
        return "\n\n".join((_HEADING, *sections)) if sections else ""


def as_message(note: str) -> Json:
    """The user's role is valid in every form, and gives no tool's or summariser's words a system prompt's weight."""
    return {"role": "user", "content": note}


def note_in(message: Json) -> ContextNote | None:
    return parse_note(text_of(message)) if message.get("role") == "user" else None


def parse_note(said: str) -> ContextNote | None:
    found = _NOTE.fullmatch(said)
    if found is None:
        return None
    removed, repaired, summary, writes, pins = found.groups("")
    return ContextNote(int(removed or 0), summary, writes, pins, int(repaired or 0))


def pins_section(pins: Sequence[str]) -> str:
    return "\n- ".join((_PINS_HEADING, *pins)) if pins else ""


def with_pins(system: Any, pins: Sequence[str]) -> Any:
    """A system prompt, as text or as blocks, that ends with these pins and has no earlier ones."""
    section = f"<pins>\n{pins_section(pins)}\n</pins>" if pins else ""
    if not isinstance(system, list | tuple):
        return "\n\n".join(filter(None, (_PINS_IN_A_PROMPT.sub("", system or ""), section)))
    blocks = [each for each in system if not _PINS_IN_A_PROMPT.fullmatch(text(fields(each).get("text")))]
    kind = "input_text" if any(fields(each).get("type") == "input_text" for each in blocks) else "text"
    return [*blocks, {"type": kind, "text": section}] if section else blocks
