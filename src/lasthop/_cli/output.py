"""What the commands print: lines, tables, JSON and failures."""

import json
import re
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import NoReturn

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from lasthop._facts.vocabulary import State

STATE_STYLES: dict[str, str] = {
    State.FINISHED: "green",
    State.STOPPED: "red",
    State.LOST: "red",
    State.PAUSED: "yellow",
    State.RUNNING: "cyan",
}
_MAX_CELL = 32
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def harmless(text: str) -> str:
    """Users' text must not move the cursor, or pose as a line of ours."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def say(*parts: str | tuple[str, str]) -> None:
    """Print one line from pieces of text, each with an optional style."""
    styled = [(part, "") if isinstance(part, str) else part for part in parts]
    line = Text.assemble(*((harmless(text), style) for text, style in styled))
    line.rstrip()
    Console(highlight=False, soft_wrap=True).print(line)


def has_unicode() -> bool:
    return "utf" in (sys.stdout.encoding or "").lower()


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], styles: Mapping[str, str]) -> None:
    """Plain columns, so that ids can be copied. The last is never cut. `styles` colours the fourth by its text."""
    lines = [headings, *([harmless(cell) for cell in row] for row in rows)]
    widths = [min(_MAX_CELL, max(cell_len(line[column]) for line in lines)) for column in range(len(headings) - 1)]
    for line in lines:
        cells = [_fit(cell, width) + "  " for cell, width in zip(line, widths, strict=False)] + [line[-1]]
        style = "bold" if line is headings else ""
        say(*((cell, styles.get(line[3], style) if column == 3 else style) for column, cell in enumerate(cells)))


def _fit(cell: str, width: int) -> str:
    return set_cell_size(cell, width) if cell_len(cell) <= width else set_cell_size(cell, width - 1) + "…"


def local_time(at: float) -> str:
    return time.strftime("%b %d %H:%M", time.localtime(at))


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2))


def remark(message: str) -> None:
    """On standard error, so that it stays apart from data and from a command's own output."""
    print(f"lasthop: {harmless(message)}", file=sys.stderr)


def fail(message: str, status: int = 1) -> NoReturn:
    remark(message)
    raise SystemExit(status)
