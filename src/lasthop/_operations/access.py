"""The way to this process's store, and to one thing in it by its id."""

import getpass
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from lasthop._facts.effects import Person
from lasthop._facts.errors import NotFound, StoreError
from lasthop._facts.redaction import storable
from lasthop._facts.vocabulary import Mode
from lasthop._runtime.base.arguments import checked_id
from lasthop._runtime.journal import process

if TYPE_CHECKING:
    from lasthop._runtime.journal.recorder import Recorder
    from lasthop._store.store import Store

_Found = TypeVar("_Found")
WAIT_S = 10.0
_SHORTEST_PREFIX = 6


def open_store(patience_s: float = WAIT_S) -> "Store":
    """The store, after this process's facts and any spooled ones have been offered to it."""
    recorder = process.recorder()
    if recorder.settings.mode is Mode.OFF and not recorder.connector.may_exist:
        raise StoreError("Lasthop's mode is off, so nothing has been recorded.")
    store = recorder.connector.open(patience_s * 2)
    if not _has_stored_all(recorder):
        recorder.flush(patience_s)
    return store


def _has_stored_all(recorder: "Recorder") -> bool:
    """Looks in the order in which records move, so that none slips past. A first flush starts the writer."""
    outbox = recorder.outbox
    is_idle = outbox.room > 0 and not outbox.has_news and recorder._busy_since is None
    return is_idle and not outbox.has_news and not recorder.spool.waiting()


def only_match(kind: str, given: str, search: Callable[[str], list[_Found]]) -> _Found:
    """`given` may be the start of an id, if only one has it."""
    if not isinstance(given, str):
        raise TypeError(f"Give the {kind}'s id, a string, not {type(given).__name__}")
    prefix = storable(given.strip().lower())
    found = search(prefix) if len(prefix) >= _SHORTEST_PREFIX else []
    if len(found) != 1:
        problem = f"More than one {kind} starts with" if found else f"No {kind} has the id"
        raise NotFound(f"{problem} {given!r} in {process.recorder().settings.url}. `lasthop {kind}s` lists them.")
    return found[0]


def person_named(by: str | None) -> Person:
    """By default, whoever runs this process."""
    if by is not None:
        return Person(checked_id("by", by))
    user = "unknown"
    with suppress(OSError, KeyError):
        user = getpass.getuser()
    return Person(f"{user}@{socket.gethostname()}")
