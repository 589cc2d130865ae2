"""`settle` tells the ledger how a write ended. What it could not store goes with the attempt's next commit."""

import functools
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from lasthop._facts.effects import Effect, Person, Settlement
from lasthop._facts.errors import StoreError
from lasthop._facts.vocabulary import EffectStatus
from lasthop._rules import settling
from lasthop._runtime.base.containment import contain
from lasthop._runtime.base.steps import Steps
from lasthop._runtime.gate.committing import Commit, SettlementCommit
from lasthop._runtime.gate.data import Reconciled
from lasthop._runtime.state.live_run import LiveRun

if TYPE_CHECKING:
    from lasthop._store.ledger.transaction import LedgerTransaction
    from lasthop._store.store import Store


def open_store(run: LiveRun) -> "Store":
    return run.recorder.connector.open(run.recorder.settings.ledger_timeout)


def settle(run: LiveRun, make: Callable[[], Settlement]) -> Steps[None]:
    """Never raises for an outage: the write has been made, and its caller must get the result."""
    commit = SettlementCommit(run, make)
    try:
        yield from commit.steps()
    except BaseException as error:
        settle_later(run, commit.settlement())
        if not isinstance(error, Exception):
            raise
        if not isinstance(error, StoreError):
            contain(error)
    run.attempt.gate.in_flight.pop(commit.settlement().effect_id, None)


def settle_later(run: LiveRun, settlement: Settlement | None) -> None:
    """With the journal or the attempt's next commit, whichever comes first. It does not wait."""
    if settlement is not None:
        run.attempt.gate.unsaved_settlements[settlement.effect_id] = settlement
        run.put(settlement)
        run.attempt.gate.in_flight.pop(settlement.effect_id, None)


def put_in_doubt(run: LiveRun, unproven: Effect) -> Steps[None]:
    def doubt(ledger: "LedgerTransaction") -> None:
        ledger.save(settling.doubted(ledger.current()[unproven.id]))

    yield from Commit(run, doubt, effect=unproven).steps()


def record_reconciled(run: LiveRun, found: Reconciled) -> Steps[None]:
    if found.happened or found.doubt.has_ended:  # a call that still runs may yet write
        with suppress(StoreError):
            yield from Commit(run, functools.partial(_decide_doubt, run, found), effect=found.doubt.effect).steps()


def _decide_doubt(run: LiveRun, found: Reconciled, ledger: "LedgerTransaction") -> None:
    """Only if the effect is still as it was when the question was asked."""
    effect = ledger.current()[found.doubt.effect.id]
    if (effect.status, effect.sends) == (EffectStatus.IN_DOUBT, found.doubt.effect.sends):
        now, keep_s = time.time(), run.recorder.settings.ledger_content_s
        ledger.save(settling.decided(effect, found.happened, found.result, Person(found.by), now, keep_s))
