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
        self.asked_at = time.monotonic()
        self.unanswered_since: float | None = None
        """Only this counts against `ledger_timeout`. To wait behind commits that succeed is no outage."""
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

    def steps(self, abandoned: Callable[[], None] | None = None) -> Steps[Any]:
        """Gives what `decide` gave. Raises StoreError in an outage."""
        return (yield Batched(self.run.recorder.batcher(_commit), self, abandoned))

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
        self.settlement()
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
        return change

    def committed(self) -> None:
        super().committed()
        for draft in self._drafts:
            draft.stored()
        for turn in self._turns:
            self.run.attempt.gate.evidence.unsaved.pop(turn.id, None)


def _commit(batch: list[Commit], all_waiting: Callable[[], list[Commit]]) -> None:
    recorder = batch[0].run.recorder
    changes, timeout = [commit.prepare() for commit in batch], recorder.settings.ledger_timeout
    began_at = time.monotonic()
    time_left = timeout - (began_at - min(commit.unanswered_since or began_at for commit in batch))
    try:
        store = recorder.connector.open(max(time_left, _TOO_SHORT_S))
        numbers = store.ledger.change(changes, max(time_left, _TOO_SHORT_S))
    except HeldByAnother:
        for commit in batch:
            commit.is_alone = True
        _wait_on(batch if len(batch) == 1 else [], began_at)
    except StoreError as error:
        is_silent = is_hang(error)
        for commit, change in zip(batch, changes, strict=True):
            if change.has_begun or not is_silent:
                commit.finish(error=error)
        _wait_on([*batch, *all_waiting()] if is_silent else [], began_at, error)
    else:
        recorder.note_answer(numbers)
        for commit, change in zip(batch, changes, strict=True):
            if change.error is None:
                commit.committed()
            commit.finish(change.result, change.error)


def _wait_on(commits: list[Commit], since: float, error: StoreError | None = None) -> None:
    """The store has kept these waiting. Those whose time is up fail, and the others are tried again."""
    for commit in (commit for commit in commits if not commit.is_done):
        settings = commit.run.recorder.settings
        commit.unanswered_since = commit.unanswered_since or max(since, commit.asked_at)
        if time.monotonic() - commit.unanswered_since > settings.ledger_timeout - _TOO_SHORT_S:
            commit.finish(error=error or no_answer(settings.url, settings.ledger_timeout))
