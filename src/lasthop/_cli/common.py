"""Options, store access and output that the commands share."""

import importlib
import json
import os
import re
import sys
import time
import traceback
from collections.abc import Iterable, Mapping, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from lasthop._diagnosis.reducer import Diagnosis
from lasthop._facts.errors import NotFound, StoreError
from lasthop._facts.moments import moment
from lasthop._facts.records import RunFilter
from lasthop._facts.redaction import redact_id
from lasthop._facts.vocabulary import Mode
from lasthop._runtime import api, process
from lasthop._runtime.settings import Settings
from lasthop._store.location import DEFAULT_URL, Location

if TYPE_CHECKING:
    from lasthop._store.store import Store

Url = Annotated[
    str | None, typer.Option("--url", help="The store. By default LASTHOP_URL, or .lasthop/ in this folder.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Writes = Annotated[
    list[str] | None, typer.Option(metavar="GLOB,...", help="The tools that write. By default LASTHOP_WRITES.")
]
Reads = Annotated[
    list[str] | None,
    typer.Option(metavar="GLOB,...", help="The tools that only read; '*' for all others. By default LASTHOP_READS."),
]
RunName = Annotated[
    str | None,
    typer.Argument(metavar="[RUN]", help="A run's id, the start of one, or AGENT#NUMBER. By default the latest run."),
]

FIRST_STEP = "Try `lasthop demo`, or `lasthop exec -- python agent.py`."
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


def one_of(option: str, value: str | None, known: Iterable[str]) -> str | None:
    if value is not None and value not in list(known):
        fail(f"--{option} must be one of {', '.join(known)}; not {value!r}", 2)
    return value


def since_option(text: str | None) -> float | None:
    try:
        return None if text is None else moment(text, time.time())
    except ValueError as error:
        fail(f"--since {error}", 2)


def imported(name: str) -> ModuleType:
    """A module of the user's, by its name or its file."""
    folder, name = os.path.split(name.removesuffix(".py")) if name.endswith(".py") else ("", name)
    sys.path.insert(0, os.path.abspath(folder))
    try:
        return importlib.import_module(name)
    except (Exception, SystemExit) as error:
        frames = [each for each in traceback.extract_tb(error.__traceback__) if not each.filename.startswith("<")][2:]
        place = "".join(f" at {each.filename}:{each.lineno}" for each in frames[:1])
        fail(f"Cannot import {name}: {type(error).__name__}{place}: {error}", 2)


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2))


def fail(message: str, status: int = 1) -> NoReturn:
    print(f"lasthop: {harmless(message)}", file=sys.stderr)
    raise SystemExit(status)


def existing_store(url: str | None) -> "Store | None":
    """None if nothing has been recorded at a place where it could be. Reading never creates a SQLite store."""
    settings = Settings.load(url=url)._replace(mode=Mode.GUARD)
    recorder = process.configure(settings)
    recorder.prunes = False
    path = settings.url.path
    if path is not None and not os.path.exists(path) and not recorder.spool.waiting():
        if os.path.isdir(os.path.dirname(path)) or settings.url == Location.from_url(DEFAULT_URL):
            return None
        raise StoreError(f"There is no store at {path}: its folder does not exist. Check the URL.")
    return api.open_store()


def nothing_recorded() -> str:
    return f"No runs are recorded in {process.recorder().settings.url}. {FIRST_STEP}"


def find_run(url: str | None, name: str | None) -> Diagnosis:
    store = existing_store(url)
    if store is None:
        raise NotFound(nothing_recorded() if name is None else f"No run has the id {name!r}. {nothing_recorded()}")
    if name is None:
        latest = store.diagnose(RunFilter(roots_only=True, limit=1))
        if not latest:
            raise NotFound(nothing_recorded())
        return latest[0]
    numbered = re.fullmatch(r"(.*?) ?#([0-9]{1,15})", name)
    if numbered is None:
        return api.diagnose(store, name)
    found = store.diagnose(RunFilter(agent=redact_id(numbered[1]) or None, number=int(numbered[2]), limit=2))
    if len(found) != 1:
        problem = "Several sessions have a run" if found else "There is no run"
        raise NotFound(f"{problem} {name!r}. Use an id from `lasthop runs`.")
    return found[0]
