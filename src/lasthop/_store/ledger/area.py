"""`store.ledger`"""

from collections.abc import Sequence

from lasthop._diagnosis.verdicts.safety import held_calls
from lasthop._facts.effects import Effect, TurnKnowledge
from lasthop._facts.records import Cursor, EffectFilter, LinkedTask, Past, RunHeader
from lasthop._store.ledger import effect_queries, tapes
from lasthop._store.ledger.changing import LedgerChange, Patience, apply
from lasthop._store.ledger.glances import Glance, glances_at
from lasthop._store.ledger.linked_tasks import linked_to, may_have_links
from lasthop._store.ledger.numbering import Numbers, headers_of
from lasthop._store.ledger.transaction import LedgerTransaction
from lasthop._store.schema.area import Area


class Ledger(Area):
    """The record of every write to the outside world, by task."""

    def change(self, changes: Sequence[LedgerChange], patience: Patience) -> Numbers:
        """In one transaction; each must be of another task. Gives the numbers of the new runs."""
        return apply(self._database, changes, patience, self._secret, self._lost_after)

    def linked_within(self, transaction: LedgerTransaction, root: RunHeader) -> list[LinkedTask]:
        connection = transaction.connection
        return linked_to(connection, root, self._is_silent(connection)) if transaction.may_have_links else []

    def linked(self, root: RunHeader, timeout: float) -> list[LinkedTask]:
        with self._database.read(timeout) as connection:
            may_have = may_have_links(self._database, connection, root)
            return linked_to(connection, root, self._is_silent(connection)) if may_have else []

    def glance(self, roots: Sequence[RunHeader], timeout: float) -> list[Glance]:
        with self._database.read(timeout) as connection:
            return glances_at(self._database, connection, roots)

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
