"""Lists come in pages. A cursor names the last row, so rows that arrive meanwhile shift nothing."""

import re
from collections.abc import Callable
from typing import Generic, TypeVar

from msgspec import Struct

from lasthop._facts.records import Cursor

_Item = TypeVar("_Item")
_Row = TypeVar("_Row")


class Page(Struct, Generic[_Item]):
    items: list[_Item]
    cursor: str | None = None
    """Where the next page starts, if there is one."""


def page_of(
    rows: list[_Row], limit: int, place: Callable[[_Row], Cursor], show: Callable[[_Row], _Item]
) -> Page[_Item]:
    """`rows` has one more than `limit` if there is a next page."""
    cursor = "{!r}_{}".format(*place(rows[limit - 1])) if len(rows) > limit else None
    return Page([show(row) for row in rows[:limit]], cursor)


def read_cursor(text: str) -> Cursor:
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?)_([\w-]{1,64})", text, re.ASCII)
    if match is None:
        raise ValueError("is not one that this server gave. Start from the first page")
    return float(match[1]), match[2]
