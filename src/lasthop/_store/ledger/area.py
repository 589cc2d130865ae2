"""`store.ledger`"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import sqlalchemy as sa

from lasthop._diagnosis.verdicts.safety import held_calls
from lasthop._facts.effects import Effect, TurnKnowledge
from lasthop._facts.records import Cursor, EffectFilter, LinkedTask, Past, RunHeader, TaskLedger
from lasthop._facts.tape import TapePiece
from lasthop._store.ledger import effect_queries, tapes
from lasthop._store.ledger.linked_tasks import linked_to, may_have_links
from lasthop._store.ledger.numbering import headers_of, register
from lasthop._store.ledger.transaction import LedgerTransaction
from lasthop._store.schema.area import Area


class Ledger(Area):
    """The record of every write to the outside world, by task."""

    @contextmanager
    def transaction(
        self,
        ledger: TaskLedger,
        timeout: float,
        *,
        synced: bool = True,
        new_runs: Sequence[RunHeader] = (),
        session: str | None = None,
    ) -> Iterator[LedgerTransaction]:
        """On one task's effects. `new_runs` are stored with it. Those that name the same `session` take turns."""
        with self._database.write(timeout, synced=synced) as connection:
            if session is not None:
                self._database.lock(connection, [f"linked:{session}"])
            # Runs are numbered before the task is locked, as in the journal.
            numbers = register(self._database, connection, new_runs) if new_runs else {}
            transaction = LedgerTransaction(self._database, connection, ledger, synced)
            transaction.numbers, transaction.lost_after = numbers, self._lost_after
            yield transaction
        transaction.committed()

    def save_tape_with(
        self, transaction: LedgerTransaction, pieces: Sequence[TapePiece], turns: Sequence[TurnKnowledge]
    ) -> None:
        """Make this much of the tape as durable as the intent that follows it."""
        tapes.save(self._database, transaction.connection, self._secret, pieces, turns)

    def linked_within(self, transaction: LedgerTransaction, root: RunHeader) -> list[LinkedTask]:
        return self._linked(transaction.connection, root)

    def linked(self, root: RunHeader, timeout: float) -> list[LinkedTask]:
        with self._database.read(timeout) as connection:
            return self._linked(connection, root)

    def _linked(self, connection: sa.Connection, root: RunHeader) -> list[LinkedTask]:
        return linked_to(connection, root, self._is_silent(connection)) if may_have_links(connection, root) else []

    def turns_within(self, transaction: LedgerTransaction, task_key: str) -> list[TurnKnowledge]:
        return tapes.load_knowledge(transaction.connection, task_key)

    def past(self, root: RunHeader, timeout: float, *, with_tape: bool) -> Past:
        with self._database.read(timeout) as connection:
            return effect_queries.load_past(connection, root, with_tape=with_tape)

    def find(self, wanted: EffectFilter) -> list[tuple[Effect, RunHeader]]:
        """The matching effects, newest first, each with the run that asked for it."""
        with self._reading() as (connection, silent):
            found = effect_queries.find_effects(connection, wanted, silent)
            headers = headers_of(connection, list({effect.run_id for effect in found}))
        return [(effect, headers[effect.run_id]) for effect in found]

    def held_calls(self, before: Cursor | None, limit: int) -> list[tuple[Effect, RunHeader]]:
        """The refused calls that wait for a decision, newest first."""
        found: list[tuple[Effect, RunHeader]] = []
        with self._reading() as (connection, silent):
            while len(found) < limit and (
                refused := effect_queries.refused_in_latest_attempts(connection, before, limit)
            ):
                tasks = effect_queries.load_ledgers(connection, list({key for _, key in refused}), silent)
                held = {effect.id: effect for task in tasks.values() for effect in held_calls(task)}
                found += [(held[id], tasks[key].runs[held[id].run_id].header) for (_, id), key in refused if id in held]
                before = refused[-1][0]
        return found[:limit]

    def count_in_doubt(self) -> int:
        with self._reading() as (connection, silent):
            return effect_queries.count_in_doubt(connection, silent)
