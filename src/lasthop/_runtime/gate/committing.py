"""Takes a change to the ledger. All that wait in this process share one transaction, and so one sync of the disk."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from lasthop._facts.effects import Effect, Settlement
from lasthop._facts.errors import StoreError
from lasthop._facts.records import TaskLedger
from lasthop._runtime.base.batching import Job
from lasthop._runtime.base.containment import contained
from lasthop._runtime.base.steps import Batched, Steps
from lasthop._runtime.state.live_run import LiveRun
from lasthop._store.db.outages import HeldByAnother, is_hang, no_answer

if TYPE_CHECKING:
    from lasthop._store.ledger.changing import LedgerChange
    from lasthop._store.ledger.transaction import LedgerTransaction

_TOO_SHORT_S = 0.05
_LOCK_WAIT_S = 0.25
"""For locks that another process holds: once for a batch, and then shared out among those who are tried alone."""
_BATCH_BYTES = 2 * 1024 * 1024
"""A transaction takes no further change once it has this much content, so that it ends well within its time."""


class Commit(Job):
    """A change to the run's ledger. It also stores the run, and results that the attempt could not store before."""

    def __init__(
        self,
        run: LiveRun,
        decide: Callable[["LedgerTransaction"], Any],
        *,
        synced: bool = True,
        effect: Effect | None = None,
    ) -> None:
        """`effect` is the one to change, which may be that of another task of the run's session."""
        self.run = run
        self.time_left = run.recorder.settings.ledger_timeout
        """Only the store's silence uses it up. To wait behind commits that succeed is no outage."""
        self.counted_until = time.monotonic()
        self.content_bytes = 0
        """Known once it is prepared."""
        own = run.attempt.gate.ledger
        self._ledger = own if effect is None or effect.task_key == own.task_key else TaskLedger(effect.task_key)
        self._decide, self._synced = decide, synced
        self._unsaved: list[Settlement] = []
        self.keys = (self._ledger.task_key,)

    def prepare(self) -> "LedgerChange":
        """Before the transaction, and off the event loop."""
        from lasthop._store.ledger.changing import LedgerChange

        state = self.run.attempt.gate
        self._unsaved = list(state.unsaved_settlements.values()) if self._ledger is state.ledger else []
        return LedgerChange(
            self._ledger, self._settle_and_decide, self._synced, new_runs=self.run.recorder.unnumbered(self.run)
        )

    def committed(self) -> None:
        for settlement in self._unsaved:
            self.run.attempt.gate.unsaved_settlements.pop(settlement.effect_id, None)

    def steps(self) -> Steps[Any]:
        """Gives what `decide` gave. Raises StoreError in an outage."""
        return (yield Batched(self.run.recorder.batcher(_commit), self))

    def when_over(self, then: Callable[[], None]) -> None:
        self.run.recorder.batcher(_commit).when_over(self, then)

    def kept_waiting(self, since: float, error: StoreError | None = None) -> None:
        """It fails if its time is up, and is tried again otherwise."""
        now, settings = time.monotonic(), self.run.recorder.settings
        self.time_left -= now - max(since, self.counted_until)
        self.counted_until = now
        if self.time_left < _TOO_SHORT_S and not self.is_done:
            self.finish(error=error or no_answer(settings.url, settings.ledger_timeout))

    def _settle_and_decide(self, ledger: "LedgerTransaction") -> Any:
        for settlement in self._unsaved:
            ledger.settle(settlement)
        return self._decide(ledger)


class SettlementCommit(Commit):
    """Not synced: a result that a power cut loses leaves the write in doubt, which is safe."""

    def __init__(self, run: LiveRun, make: Callable[[], Settlement]) -> None:
        made: list[Settlement] = []
        super().__init__(run, lambda ledger: ledger.settle(made[0]), synced=False)
        self._make, self._made = make, made

    def settlement(self) -> Settlement:
        if not self._made:
            self._made.append(self._make())
        return self._made[0]

    def prepare(self) -> "LedgerChange":
        self.content_bytes = len(self.settlement().result or b"")
        return super().prepare()


class IntentCommit(Commit):
    """It also stores the tape before the write, so that a retry can resume up to there."""

    def __init__(self, run: LiveRun, decide: Callable[["LedgerTransaction"], Any]) -> None:
        super().__init__(run, decide)
        self._drafts, self._turns = run.attempt.tape_writer.owed(), list(run.attempt.gate.evidence.unsaved.values())
        if (root := run.attempt.root).carry_over and root.session is not None:
            self.keys += (("session", root.session),)

    def prepare(self) -> "LedgerChange":
        change, pieces = super().prepare(), []
        with contained:
            pieces = [piece for draft in self._drafts if not draft.is_stored and (piece := draft.piece())]
        change.asked_by, change.root = self.run.header, self.run.attempt.root
        change.tape, change.turns = pieces, self._turns
        self.content_bytes = sum(len(blob) for piece in pieces for blob in piece.blobs.values())
        return change

    def committed(self) -> None:
        super().committed()
        for draft in self._drafts:
            draft.stored()
        for turn in self._turns:
            self.run.attempt.gate.evidence.unsaved.pop(turn.id, None)


def _commit(offered: list[Commit], all_waiting: Callable[[], list[Commit]]) -> None:
    from lasthop._store.ledger.changing import Patience

    first, (batch, changes) = offered[0], _prepared(offered)
    recorder, began_at = first.run.recorder, time.monotonic()
    time_left = max(min(commit.time_left for commit in batch), _TOO_SHORT_S)
    lock_wait = _LOCK_WAIT_S / (sum(commit.is_alone for commit in all_waiting()) if first.is_alone else 1)
    try:
        patience = Patience(recorder.settings.ledger_timeout, time_left, lock_wait)
        numbers = recorder.connector.open(time_left).ledger.change(changes, patience)
    except HeldByAnother:
        if first.is_alone:  # so the lock is this task's, and has been held since its last try
            first.kept_waiting(0)
        else:
            for commit in batch:
                commit.is_alone, commit.counted_until = True, began_at
    except StoreError as error:
        is_silent = is_hang(error)
        for commit, change in zip(batch, changes, strict=True):
            if change.has_begun or not is_silent:
                commit.finish(error=error)
        for commit in [*batch, *all_waiting()] if is_silent else ():
            commit.kept_waiting(began_at, error)
    else:
        recorder.note_answer(numbers)
        for commit, change in zip(batch, changes, strict=True):
            if change.error is None:
                commit.committed()
            commit.finish(change.result, change.error)


def _prepared(offered: list[Commit]) -> "tuple[list[Commit], list[LedgerChange]]":
    """As many as fit in one transaction."""
    changes, size = [], 0
    for commit in offered:
        changes.append(commit.prepare())
        if (size := size + commit.content_bytes) >= _BATCH_BYTES:
            break
    return offered[: len(changes)], changes
