"""The usual intent and the usual result, each in one round trip.

The caller decides from its copy of the ledger, and the statements take effect only if that copy still holds. If it does
not, the caller goes through a `LedgerTransaction`.
"""

from collections.abc import Iterable
from typing import Any

import msgspec
import sqlalchemy as sa

from lasthop._facts.effects import Effect, Settlement
from lasthop._facts.records import RunHeader, TaskLedger
from lasthop._rules.settling import settled
from lasthop._store.agents.tasks import CLAIM_HOLDS, claim_parameters
from lasthop._store.db.database import Database, Query
from lasthop._store.ledger.transaction import locking, revision_name, revision_step, row_of
from lasthop._store.schema.tables import counters, effect_contents, effects, pins, runs


class Shortcuts:
    def __init__(self, database: Database) -> None:
        self._database = database
        revision = sa.select(counters.c.value).where(counters.c.name == sa.bindparam("name")).scalar_subquery()
        is_it = effects.c.id == sa.bindparam("effect")

        is_held = sa.exists().where(
            effects.c.holds_session == sa.bindparam("session"), effects.c.task_key != sa.bindparam("task")
        )
        is_unopposed = (revision == sa.bindparam("expected")) & ~is_held
        self._add = database.compile(database.insert_if(effects, is_unopposed))
        self._add_if_claimed = database.compile(database.insert_if(effects, is_unopposed, CLAIM_HOLDS))
        # It answers whether the effect is stored, also when a lost connection has made the transaction run twice.
        content = database.insert_if(effect_contents, sa.exists().where(is_it))
        content = content.on_conflict_do_update(
            index_elements=["effect_id"], set_={"summary": content.excluded.summary}
        )
        self._add_content = database.compile(content.returning(effect_contents.c.effect_id))

        self._has_past = database.compile(
            sa.select(
                sa.exists().where(effects.c.task_key == sa.bindparam("task"))
                | sa.exists().where(runs.c.task_key == sa.bindparam("task"), runs.c.has_rejection)
                | sa.exists().where(pins.c.conversation == sa.bindparam("conversation"))
            )
        )

        swap = sa.update(effects).where(is_it, effects.c.body == sa.bindparam("before"))
        changed: dict[str, Any] = {name: sa.bindparam(name) for name in ("status", "holds_session", "body")}
        self._swap = database.compile(swap.values(revision=revision, **changed).returning(effects.c.id))
        is_swapped = sa.exists().where(is_it, effects.c.revision == revision)
        result = sa.update(effect_contents).where(effect_contents.c.effect_id == sa.bindparam("effect"), is_swapped)
        self._add_result = database.compile(result.values(result=sa.bindparam("result")))

    def is_untouched(self, root: RunHeader, timeout: float) -> bool:
        """Whether the task has no write and no rejection, and its conversation no pin, as at most first attempts."""
        named = {"task": root.task_key, "conversation": root.conversation}
        return not self._database.read_at_once(timeout, (self._has_past, named))[0][0]

    def add(self, ledger: TaskLedger, effect: Effect, run: RunHeader, along: Iterable[Query], timeout: float) -> bool:
        """False if the task's ledger has changed, another task holds the session, or the run's claim is gone."""
        assert effect.content is not None
        expected = ledger.revision + revision_step(synced=True)
        row = {**row_of(effect, expected), "name": revision_name(ledger.task_key), "expected": expected}
        row |= {"task": ledger.task_key, "session": run.session}
        content = {"effect": effect.id, "effect_id": effect.id, **msgspec.structs.asdict(effect.content)}
        queries: list[Query] = [
            (self._add_if_claimed, row | claim_parameters(run.claim)) if run.claim else (self._add, row),
            (self._add_content, content),
            *along,
        ]
        return self._store(ledger, effect, queries, proof=1, timeout=timeout, synced=True)

    def settle(self, ledger: TaskLedger, settlement: Settlement, timeout: float) -> bool:
        """False if the effect has changed."""
        if (before := ledger.effects.get(settlement.effect_id)) is None:
            return False
        effect = settled(before, settlement)
        named = {"name": revision_name(ledger.task_key), "effect": effect.id}
        queries: list[Query] = [(self._swap, {**row_of(effect, 0), **named, "before": row_of(before, 0)["body"]})]
        if effect.content is not None and effect.content != before.content:
            queries.append((self._add_result, {**named, "result": effect.content.result}))
        return self._store(ledger, effect, queries, proof=0, timeout=timeout, synced=False)

    def _store(
        self, ledger: TaskLedger, effect: Effect, queries: list[Query], *, proof: int, timeout: float, synced: bool
    ) -> bool:
        """`proof` is the place of the query that returns a row if the effect is stored."""
        lock = locking(self._database, ledger.task_key, synced)
        ((revision,),), *answers = self._database.write_at_once(timeout, [lock, *queries], synced=synced)
        if answers[proof] and revision == ledger.revision + revision_step(synced):
            ledger.take([effect])
            ledger.revision = revision
        return bool(answers[proof])
