"""`settle`: tells the ledger how a write ended."""

import time
from contextlib import suppress

from lasthop._facts.effects import Settlement
from lasthop._facts.errors import StoreError
from lasthop._facts.records import TaskLedger
from lasthop._facts.vocabulary import EffectStatus
from lasthop._rules import settling
from lasthop._runtime.base.containment import contained
from lasthop._runtime.gate import ledger_link
from lasthop._runtime.gate.data import Reconciled
from lasthop._runtime.state.live_run import LiveRun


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
        with ledger_link.transaction(run, synced=False) as ledger:
            ledger.settle(settlement)
        return True
    return False


def _record_reconciled(run: LiveRun, found: Reconciled) -> None:
    """Only if the effect is still as it was when the question was asked."""
    asked, settings = found.doubt.effect, run.recorder.settings
    if not (found.happened or found.doubt.has_ended):  # a call that still runs may yet write
        return
    with suppress(StoreError):
        if asked.task_key == run.header.task_key:
            transaction = ledger_link.transaction(run)
        else:  # another task of the run's session
            transaction = ledger_link.open_store(run).ledger.transaction(
                TaskLedger(asked.task_key), settings.ledger_timeout
            )
        with transaction as ledger:
            effect = ledger.current()[asked.id]
            if (effect.status, effect.sends) == (EffectStatus.IN_DOUBT, asked.sends):
                now, keep_s = time.time(), settings.ledger_content_s
                ledger.save(settling.decided(effect, found.happened, found.result, "reconcile", now, keep_s))
