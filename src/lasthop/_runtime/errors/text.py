"""Turns what an error holds into text that is redacted, bounded and storable."""

import itertools
import traceback
from collections import deque
from collections.abc import Mapping
from typing import Any

import msgspec

from lasthop._facts.redaction import redact, redact_text
from lasthop._runtime.base.arguments import checked_id
from lasthop._runtime.base.plain import to_plain

MAX_MESSAGE = 2000
MAX_NAME = 250
MAX_TRACEBACK = 16_000
_MAX_FRAMES = 40
_MAX_PIECES = 200
_MAX_TAGS = 64
_LONGEST_SECRET = 600


def bounded(text: str, limit: int = MAX_NAME) -> str:
    seen = limit + 2 * _LONGEST_SECRET
    if len(text) > seen:
        # A secret that the cut has halved is no longer recognised, so the end goes too.
        return redact_text(text[:seen])[:-_LONGEST_SECRET][: limit - 1] + "…"
    text = redact_text(text)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def printed(value: object) -> str:
    try:
        return str(value)
    except Exception:
        return f"<unprintable {type(value).__name__}>"


def id_text(value: object) -> str | None:
    """As a run would store it. What a run would refuse is kept as text: the error matters more."""
    try:
        return None if value is None else checked_id("id", value)
    except (TypeError, ValueError):
        return bounded(printed(value)) or None


def tag_texts(tags: Mapping[str, Any]) -> dict[str, str]:
    some = dict(itertools.islice(tags.items(), _MAX_TAGS))
    # Spelt as the store spells a run's tags, so that one filter finds both.
    return {
        name[:MAX_NAME]: bounded(value if isinstance(value, str) else msgspec.json.encode(value).decode())
        for name, value in redact(to_plain(some)).items()
    }


def traceback_text(error: BaseException) -> str:
    """With source lines and chained exceptions, and never with local variables."""
    try:
        pieces = deque(traceback.TracebackException.from_exception(error, limit=-_MAX_FRAMES).format(), _MAX_PIECES)
    except Exception:  # such as from an exception's own `__getattr__`
        pieces = deque(traceback.format_tb(error.__traceback__, limit=-_MAX_FRAMES))
    # As a whole, since a secret may span pieces.
    text = redact_text(
        "".join(piece if len(piece) <= MAX_MESSAGE else f"{bounded(piece, MAX_MESSAGE)}\n" for piece in pieces)
    )
    return _without_middle(text)


def load_formatter() -> None:
    """`traceback` imports its helpers late: some for any error, some for a misspelt name or a line beyond ASCII."""
    try:
        getattr("", "é")  # noqa: B009
    except AttributeError as error:
        traceback.format_exception(error)


def _without_middle(text: str) -> str:
    """The first cause is at the top, and the last exception at the bottom."""
    gap, head = "\n…\n", MAX_TRACEBACK // 3
    return text if len(text) <= MAX_TRACEBACK else text[:head] + gap + text[head + len(gap) - MAX_TRACEBACK :]
