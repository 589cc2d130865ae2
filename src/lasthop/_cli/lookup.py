"""Finds the store, and runs in it."""

import os
from typing import TYPE_CHECKING

from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._facts.errors import NotFound, StoreError
from lasthop._facts.records import RunFilter
from lasthop._facts.vocabulary import Mode
from lasthop._operations import access, runs
from lasthop._runtime.base.settings import Settings
from lasthop._runtime.journal import process
from lasthop._store.db.location import DEFAULT_URL, Location

if TYPE_CHECKING:
    from lasthop._store.store import Store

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


def needed_store(url: str | None, problem: str) -> "Store":
    """Without one, raises `NotFound` with `problem` as its first sentence."""
    if (store := existing_store(url)) is None:
        raise NotFound(f"{problem} {nothing_recorded()}")
    return store


def nothing_recorded() -> str:
    return f"No runs are recorded in {process.recorder().settings.url}. {_FIRST_STEP}"


def find_run(url: str | None, name: str | None) -> Diagnosis:
    """Without a name, the latest root run."""
    if name is not None:
        return runs.named(needed_store(url, f"No run has the id {name!r}."), name)
    for latest in runs.matching(existing_store(url), RunFilter(roots_only=True, limit=1)):
        return latest
    raise NotFound(nothing_recorded())
