"""A run's way to its task's ledger."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from lasthop._runtime.state.live_run import LiveRun
from lasthop._store.db.outages import no_answer

if TYPE_CHECKING:
    from lasthop._store.ledger.transaction import LedgerTransaction
    from lasthop._store.store import Store


def open_store(run: LiveRun) -> "Store":
    return run.recorder.connector.open(run.recorder.settings.ledger_timeout)


@contextmanager
def transaction(run: LiveRun, *, synced: bool = True) -> Iterator["LedgerTransaction"]:
    """It also stores the run, and results that the attempt could not store before, so decisions see them."""
    recorder, state, store = run.recorder, run.attempt.gate, open_store(run)
    timeout, lock = recorder.settings.ledger_timeout, state.lock
    if not lock.acquire(timeout=timeout):
        raise no_answer(recorder.settings.url, timeout)
    try:
        unsaved = list(state.unsaved_settlements.values())
        new_runs = recorder.unnumbered(run)
        with store.ledger.transaction(state.ledger, timeout, synced=synced, new_runs=new_runs) as ledger:
            for settlement in unsaved:
                ledger.settle(settlement)
            yield ledger
        recorder.note_answer(ledger.numbers)
        for settlement in unsaved:
            state.unsaved_settlements.pop(settlement.effect_id, None)
    finally:
        lock.release()
