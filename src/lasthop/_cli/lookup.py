"""Finds the store, and runs in it."""

import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec.structs import replace

from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._facts.errors import NotFound, StoreError
from lasthop._facts.records import RunFilter
from lasthop._facts.redaction import redact_id
from lasthop._facts.vocabulary import Mode
from lasthop._operations import access
from lasthop._runtime.base.settings import Settings
from lasthop._runtime.journal import process
from lasthop._store.db.location import DEFAULT_URL, Location

if TYPE_CHECKING:
    from lasthop._store.store import Store

_PAGE = 200
_FIRST_STEP = "Try `lasthop demo`, or `lasthop exec -- python agent.py`."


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
    return access.open_store()


def nothing_recorded() -> str:
    return f"No runs are recorded in {process.recorder().settings.url}. {_FIRST_STEP}"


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
        return access.diagnose(store, name)
    found = store.diagnose(RunFilter(agent=redact_id(numbered[1]) or None, number=int(numbered[2]), limit=2))
    if len(found) != 1:
        problem = "Several sessions have a run" if found else "There is no run"
        raise NotFound(f"{problem} {name!r}. Use an id from `lasthop runs`.")
    return found[0]


def find_runs(store: "Store | None", wanted: RunFilter) -> Iterator[Diagnosis]:
    """Read page by page, so that any limit fits in memory."""
    while store and wanted.limit and (page := store.diagnose(replace(wanted, limit=min(wanted.limit, _PAGE)))):
        yield from page
        wanted = replace(wanted, before=wanted.cursor_at(page[-1].run), limit=wanted.limit - len(page))
