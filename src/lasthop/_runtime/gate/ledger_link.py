"""A run's way to its task's ledger."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from lasthop._facts.effects import Settlement
from lasthop._facts.errors import StoreError
from lasthop._facts.records import TaskLedger
from lasthop._runtime.base.containment import contain
from lasthop._runtime.state.live_run import Scope
from lasthop._store.db.outages import no_answer

if TYPE_CHECKING:
    from lasthop._store.ledger.transaction import LedgerTransaction
    from lasthop._store.store import Store


def open_store(scope: Scope) -> "Store":
    return scope.recorder.connector.open(scope.recorder.settings.ledger_timeout)


@contextmanager
def transaction(scope: Scope, *, synced: bool = True, doubts_of: str | None = None) -> Iterator["LedgerTransaction"]:
    """It also stores the run, and results that the attempt could not store before, so decisions see them."""
    recorder, attempt, store = scope.recorder, scope.attempt, open_store(scope)
    timeout, lock = recorder.settings.ledger_timeout, attempt.ledger_lock
    if not lock.acquire(timeout=timeout):
        raise no_answer(recorder.settings.url, timeout)
    try:
        unsaved = list(attempt.unsaved_settlements.values())
        new_runs = recorder.unnumbered(scope)
        with store.ledger(attempt.ledger, timeout, synced=synced, new_runs=new_runs, doubts_of=doubts_of) as ledger:
            for settlement in unsaved:
                ledger.settle(settlement)
            yield ledger
        recorder.note_answer(ledger.numbers)
        for settlement in unsaved:
            attempt.unsaved_settlements.pop(settlement.effect_id, None)
    finally:
        lock.release()


@contextmanager
def remembered(scope: Scope) -> Iterator[TaskLedger | None]:
    """The attempt's copy of the ledger, for a shortcut. None if it is in use, or a transaction has more to store."""
    attempt = scope.attempt
    if attempt.unsaved_settlements or scope.numbers is None or not attempt.ledger_lock.acquire(blocking=False):
        yield None
        return
    try:
        yield attempt.ledger
    finally:
        attempt.ledger_lock.release()


@contextmanager
def transaction_of(task_key: str, scope: Scope) -> Iterator["LedgerTransaction"]:
    """For a task that may be another one of the run's session."""
    if task_key == scope.header.task_key:
        with transaction(scope) as ledger:
            yield ledger
    else:
        with open_store(scope).ledger(TaskLedger(task_key), scope.recorder.settings.ledger_timeout) as ledger:
            yield ledger


def settle(scope: Scope, settlement: Settlement) -> None:
    """The write has been made, so a store that fails now must not keep its result from the caller."""
    try:
        # Not synced: a result that a power cut loses leaves the write in doubt, which is safe.
        if not _settle_if_unchanged(scope, settlement):
            with transaction(scope, synced=False) as ledger:
                ledger.settle(settlement)
        scope.attempt.writes_in_flight.discard(settlement.effect_id)
    except Exception as error:
        if not isinstance(error, StoreError):
            contain(error)
        settle_later(scope, settlement)


def _settle_if_unchanged(scope: Scope, settlement: Settlement) -> bool:
    with remembered(scope) as ledger:
        timeout = scope.recorder.settings.ledger_timeout
        return ledger is not None and open_store(scope).settle_if_unchanged(ledger, settlement, timeout)


def settle_later(scope: Scope, settlement: Settlement) -> None:
    """Through the journal, or the attempt's next transaction, whichever comes first."""
    scope.attempt.unsaved_settlements[settlement.effect_id] = settlement
    scope.attempt.writes_in_flight.discard(settlement.effect_id)
    scope.put(settlement)
