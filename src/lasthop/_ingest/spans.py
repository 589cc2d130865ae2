"""A span as any format gives it, content and all."""

import base64
import hashlib
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, NamedTuple, ParamSpec

from msgspec import Struct

from lasthop._wire.values import Json, count, text

TRACE_ID, SPAN_ID = 16, 8
"""Their lengths in bytes."""
MAX_SPANS = 50_000
"""In one trace."""
UNREADABLE = "unreadable"
"""Stands for the type of a part that is broken."""

_Given = ParamSpec("_Given")
_FROM_URL_SAFE = str.maketrans("-_", "+/")
_HEX = re.compile(r"[0-9a-fA-F]+")
_PREFIXED = re.compile(r"0x(?:[0-9a-fA-F]{16}){1,2}")
_ZERO = re.compile("(?:0x)?0+|A{11}=?")
_LATEST = 253_402_000_000  # the year 9999


class Broken(ValueError):
    """A record, or a span, that cannot be read. The rest can."""

    def __init__(self, reason: object, trace_id: str | None = None) -> None:
        super().__init__(reason)
        self.trace_id = trace_id


class Stray(Broken):
    """It does not even start like a record of a known form, as a line of a program's own output."""


class LostSpan(NamedTuple):
    """A span that may be of this trace could not be read."""

    trace_id: str


class TraceSpan(Struct, gc=False):
    trace_id: str
    id: str
    parent: str | None
    name: str
    start: float
    end: float | None
    attributes: Json
    events: list[tuple[str, Json]] = []
    error: str | None = None
    """The status message, perhaps empty, if the status is an error."""
    is_entry: bool = False
    service: str = ""
    scope: str = ""
    history: list[Json] = []
    """The messages of all that went on inside it, in case the spans of that are missing."""
    unread: list[object] = []
    """The types of its parts that were not understood."""

    def __post_init__(self) -> None:
        if not 0 < self.start < _LATEST:
            raise Broken("a span has no valid start time", self.trace_id)
        self.end = max(self.start, self.end) if self.end and 0 < self.end < _LATEST else None

    def first(self, names: tuple[str, ...]) -> Any:
        attributes = self.attributes
        for name in names:
            if name in attributes and (value := attributes[name]) is not None and value != "":
                return value
        return None


def or_broken(read: Callable[_Given, TraceSpan], *args: _Given.args, **kwargs: _Given.kwargs) -> TraceSpan | Broken:
    """A span that cannot be read must not cost those after it."""
    try:
        return read(*args, **kwargs)
    except Broken as broken:
        return broken


def decimal_in(value: Any) -> float | None:
    """A cost, which is saved as text where it was a decimal."""
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return None


def whole_number(value: object) -> int | None:
    """An attribute that counts something, which some tracers give as text."""
    if value is None:
        return None
    return count(int(value) if type(value) is str and value.isdecimal() and len(value) < 15 else value)


def seconds_at(moment: object) -> float:
    """Of ISO 8601, in UTC unless it says otherwise, or of a number in any unit down to nanoseconds. Else 0."""
    if isinstance(moment, int | float) and 1e8 < moment < 1e20:
        return next(seconds for unit in (1, 1e3, 1e6, 1e9, 1e12) if (seconds := moment / unit) < 1e11)
    try:
        parsed = datetime.fromisoformat(text(moment))
        return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return 0


def hex_id(given: object, size: int, what: str) -> str:
    """OTLP's JSON has ids in hex, protobuf's own JSON in base64, and Jaeger drops their leading zeros."""
    if type(given) is bytes and len(given) == size and any(given):
        return given.hex()
    found, given = "", given.removeprefix("0x") if type(given) is str and _PREFIXED.fullmatch(given) else given
    if type(given) is str and _HEX.fullmatch(given):
        found = given.lower().zfill(size * 2) if len(given) >= size - 4 else ""
    elif type(given) is str:
        try:
            found = base64.b64decode(given.translate(_FROM_URL_SAFE) + "=" * (-len(given) % 4), validate=True).hex()
        except ValueError:
            found = ""
    if len(found) != size * 2 or not found.strip("0"):
        raise Broken(f"a span has no valid {what}: expected {size} bytes, not all zero, in hex or base64")
    return found


def parent_id(given: object) -> str | None:
    is_root = not given or (not any(given) if type(given) is bytes else type(given) is str and _ZERO.fullmatch(given))
    return None if is_root else hex_id(given, SPAN_ID, "parent id")


def derived_id(given: str, size: int) -> str:
    """For formats whose ids may be any text."""
    if len(plain := given.replace("-", "")) == size * 2 and _HEX.fullmatch(plain):
        return plain.lower()
    return hashlib.sha256(given.encode(errors="surrogatepass")).hexdigest()[: size * 2]
