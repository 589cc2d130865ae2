"""`settle` tells the ledger how a write ended. What it could not store goes with the attempt's next `transaction`."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import TYPE_CHECKING

from lasthop._facts.effects import Effect, Settlement
from lasthop._facts.errors import StoreError
from lasthop._facts.records import TaskLedger
from lasthop._facts.vocabulary import EffectStatus
from lasthop._rules import settling
from lasthop._runtime.base.containment import contained
from lasthop._runtime.gate.data import Reconciled
from lasthop._runtime.state.live_run import LiveRun
from lasthop._store.db.outages import no_answer

if TYPE_CHECKING:
    from lasthop._store.ledger.transaction import LedgerTransaction
    from lasthop._store.store import Store


def open_store(run: LiveRun) -> "Store":
    return run.recorder.connector.open(run.recorder.settings.ledger_timeout)


@contextmanager
def transaction(run: LiveRun, *, synced: bool = True, session: str | None = None) -> Iterator["LedgerTransaction"]:
    """It also stores the run, and results that the attempt could not store before, so decisions see them."""
    recorder, state, store = run.recorder, run.attempt.gate, open_store(run)
    timeout, lock = recorder.settings.ledger_timeout, state.lock
    if not lock.acquire(timeout=timeout):
        raise no_answer(recorder.settings.url, timeout)
    try:
        unsaved = list(state.unsaved_settlements.values())
        new_runs = recorder.unnumbered(run)
        with store.ledger.transaction(
            state.ledger, timeout, synced=synced, new_runs=new_runs, session=session
        ) as ledger:
            for settlement in unsaved:
                ledger.settle(settlement)
            yield ledger
        recorder.note_answer(ledger.numbers)
        for settlement in unsaved:
            state.unsaved_settlements.pop(settlement.effect_id, None)
    finally:
        lock.release()


def settle(run: LiveRun, outcome: Settlement | Reconciled | None, *, may_wait: bool = True) -> None:
    """Never raises for an outage: the write has been made, and its caller must get the result.

    What the store does not take at once goes with the journal or the next transaction, whichever comes first.
    """
    if isinstance(outcome, Reconciled):
        _record_reconciled(run, outcome)
    elif outcome is not None:
        is_stored = may_wait and _store(run, outcome)
        if not is_stored:
            run.attempt.gate.unsaved_settlements[outcome.effect_id] = outcome
            run.put(outcome)
        run.attempt.gate.in_flight.discard(outcome.effect_id)


def _store(run: LiveRun, settlement: Settlement) -> bool:
    # Not synced: a result that a power cut loses leaves the write in doubt, which is safe.
    with contained, suppress(StoreError):
        with transaction(run, synced=False) as ledger:
            ledger.settle(settlement)
        return True
    return False


def _record_reconciled(run: LiveRun, found: Reconciled) -> None:
    """Only if the effect is still as it was when the question was asked."""
    asked, settings = found.doubt.effect, run.recorder.settings
    if not (found.happened or found.doubt.has_ended):  # a call that still runs may yet write
        return
    with suppress(StoreError), _transaction_on(asked, run) as ledger:
        effect = ledger.current()[asked.id]
        if (effect.status, effect.sends) == (EffectStatus.IN_DOUBT, asked.sends):
            now, keep_s = time.time(), settings.ledger_content_s
            ledger.save(settling.decided(effect, found.happened, found.result, found.by, now, keep_s))


def put_in_doubt(run: LiveRun, unproven: Effect) -> None:
    with _transaction_on(unproven, run) as ledger:
        ledger.save(settling.doubted(ledger.current()[unproven.id]))


def _transaction_on(effect: Effect, run: LiveRun) -> AbstractContextManager["LedgerTransaction"]:
    """The effect may be that of another task of the run's session."""
    if effect.task_key == run.header.task_key:
        return transaction(run)
    return open_store(run).ledger.transaction(TaskLedger(effect.task_key), run.recorder.settings.ledger_timeout)
