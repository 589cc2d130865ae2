"""`flush` and `why`, and the way to the store for all that reads it."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, TypeVar

from lasthop._facts.errors import NotFound, StoreError
from lasthop._facts.records import RunFilter
from lasthop._facts.redaction import storable
from lasthop._facts.vocabulary import Mode
from lasthop._runtime.base.threads import in_thread
from lasthop._runtime.evaluation import wait_for_evaluators
from lasthop._runtime.journal import process

if TYPE_CHECKING:
    from lasthop._diagnosis.reports.notice import Notice
    from lasthop._diagnosis.verdicts.reducer import Diagnosis
    from lasthop._diagnosis.verdicts.verdict import Verdict
    from lasthop._store.store import Store

_Found = TypeVar("_Found")
WAIT_S = 10.0
_SHORTEST_PREFIX = 6


def flush(timeout: float = WAIT_S) -> bool:
    """Wait until all that was recorded is in the store. False if it is not; facts are then in the spool."""
    from lasthop._runtime.errors.api import flush_errors

    are_judged = wait_for_evaluators(timeout)
    current = process.recorder()
    busy = [each for each in process.recorders() if each is not current and each.outbox.has_news]
    for each in busy:
        each.flush(timeout)
    are_facts_stored = current.settings.mode is Mode.OFF or current.flush(timeout)
    return flush_errors(timeout) and are_facts_stored and are_judged


async def aflush(timeout: float = WAIT_S) -> bool:
    return await in_thread(flush, timeout)


def why(run_id: str) -> "Verdict":
    """Where a run stopped and what it had done. Raises `NotFound` or `StoreError`."""
    return diagnose(open_store(), run_id).verdict


async def awhy(run_id: str) -> "Verdict":
    return await in_thread(why, run_id)


def open_store(patience_s: float = WAIT_S) -> "Store":
    """The store, after this process's facts and any spooled ones have been offered to it."""
    recorder = process.recorder()
    if recorder.settings.mode is Mode.OFF and not recorder.connector.may_exist:
        raise StoreError("Lasthop's mode is off, so nothing has been recorded.")
    store = recorder.connector.open(patience_s * 2)
    recorder.flush(patience_s)
    return store


def notices_in(session: str | None, task_key: str | None, texts: Mapping[str, str] | None) -> "list[Notice]":
    from lasthop._diagnosis.reports.notice_texts import with_replacements
    from lasthop._operations.notices import notices_of

    chosen = with_replacements(texts)
    return [] if process.recorder().settings.mode is Mode.OFF else notices_of(open_store(), session, task_key, chosen)


def diagnose(store: "Store", run_id: str) -> "Diagnosis":
    def search(prefix: str) -> "list[Diagnosis]":
        found = store.diagnose(RunFilter(id_prefix=prefix, limit=2))
        # The id of a trace that began with `trace_headers` starts with that run's.
        return [each for each in found if each.verdict.run_id == prefix] or found

    return only_match("run", run_id, search)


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
