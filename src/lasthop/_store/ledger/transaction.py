"""The record of writes to the outside world.

Every change to a task's effects holds the task's lock and raises its revision. So a reader that remembers a revision
fetches only what has changed.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import msgspec
import sqlalchemy as sa
from msgspec.structs import replace

from lasthop._facts.effects import UNSETTLED, Effect, EffectContent, Settlement
from lasthop._facts.records import TaskLedger
from lasthop._facts.vocabulary import EffectStatus
from lasthop._rules.settling import settled
from lasthop._store.agents.tasks import holds
from lasthop._store.db.database import Compiled, Database, in_chunks
from lasthop._store.db.liveness import is_dead
from lasthop._store.ledger.numbering import Numbers, advance
from lasthop._store.schema.heartbeats import is_silent
from lasthop._store.schema.tables import effect_contents, effects, runs

_decode = msgspec.json.Decoder(Effect).decode
_encode = msgspec.json.Encoder().encode
_CONTENT = [effect_contents.c[name] for name in EffectContent.__struct_fields__]

WITH_CONTENT = (
    sa.select(effects.c.body, *_CONTENT)
    .outerjoin(effect_contents, effect_contents.c.effect_id == effects.c.id)
    .order_by(effects.c.started_at, effects.c.id)
)


def revision_name(task_key: str) -> str:
    return f"ledger:{task_key}"


def effects_in(rows: Iterable[Sequence[Any]]) -> list[Effect]:
    return [
        _decode(body) if content[1] is None else replace(_decode(body), content=EffectContent(*content))
        for body, *content in rows
    ]


def with_inferred_doubt(
    connection: sa.Connection, found: Iterable[Effect], silent: sa.ColumnElement[bool]
) -> list[Effect]:
    """A write in flight is in doubt once its run is silent or its process is dead."""
    found = list(found)
    run_ids = list({effect.run_id for effect in found if effect.status == EffectStatus.IN_FLIGHT})
    is_live = runs.c.ended_at.is_(None) & ~silent
    live = {
        run
        for chunk in in_chunks(run_ids)
        for run in connection.scalars(sa.select(runs.c.id).where(runs.c.id.in_(chunk), is_live))
    }
    return [
        replace(effect, status=EffectStatus.IN_DOUBT.value)
        if effect.status == EffectStatus.IN_FLIGHT and (effect.run_id not in live or is_dead(effect.executor))
        else effect
        for effect in found
    ]


class _Statements:
    def __init__(self, database: Database) -> None:
        def upsert(table: sa.Table) -> Compiled:
            insert = database.insert(table)
            changed = {column.name: insert.excluded[column.name] for column in table.c if not column.primary_key}
            return database.compile(insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=changed))

        self.changes = database.compile(
            WITH_CONTENT.where(
                effects.c.task_key == sa.bindparam("task_key"), effects.c.revision > sa.bindparam("revision")
            )
        )
        self.holding = database.compile(WITH_CONTENT.where(effects.c.holds_session == sa.bindparam("session")))
        self.save_effect = upsert(effects)
        self.save_content = upsert(effect_contents)


def _row_of(effect: Effect, revision: int) -> dict[str, Any]:
    return {
        "id": effect.id,
        "task_key": effect.task_key,
        "run_id": effect.run_id,
        "revision": revision,
        "status": str(effect.status),
        "started_at": effect.started_at,
        "holds_session": effect.holds_session if effect.status in UNSETTLED else None,
        "body": _encode(replace(effect, content=None)).decode(),
    }


class LedgerTransaction:
    """Holds one task's lock. `ledger` is current from the start, and takes the changes only at `committed`."""

    def __init__(self, database: Database, connection: sa.Connection, ledger: TaskLedger, synced: bool = False) -> None:
        self.connection = connection
        self.numbers: Numbers = {}
        """Those of the runs that were stored with this transaction."""
        self.lost_after: float | None = None
        self._database = database
        self._statements = database.compiled(_Statements)
        self._ledger = ledger
        self._saved: dict[str, Effect] = {}
        # A crash takes unsynced revisions back, while copies remember them. An intent's must lie beyond all of those.
        step = 2**20 if synced else 1
        self._revision = advance(database, connection, revision_name(ledger.task_key), step)
        if self._revision != ledger.revision + step:
            since = {"task_key": ledger.task_key, "revision": ledger.revision}
            ledger.take(effects_in(database.run(connection, self._statements.changes, since)))

    def get(self, effect_id: str) -> Effect | None:
        return self._saved.get(effect_id) or self._ledger.effects.get(effect_id)

    def current(self, running_here: Collection[str] = ()) -> dict[str, Effect]:
        """The effects as they read now. Those that the caller is running itself are known to be in flight."""
        current = self._ledger.effects | self._saved
        in_flight = (effect for effect in current.values() if effect.status == EffectStatus.IN_FLIGHT)
        if others := [effect for effect in in_flight if effect.id not in running_here]:
            current.update((effect.id, effect) for effect in self._with_inferred_doubt(others))
        return current

    def session_doubts(self, session: str) -> list[Effect]:
        holding = effects_in(self._database.run(self.connection, self._statements.holding, {"session": session}))
        others = [effect for effect in holding if effect.task_key != self._ledger.task_key]
        return (
            [effect for effect in self._with_inferred_doubt(others) if effect.status == EffectStatus.IN_DOUBT]
            if others
            else []
        )

    def holds(self, claim: str) -> bool:
        return holds(self.connection, claim)

    def save(self, effect: Effect) -> None:
        before = self.get(effect.id)
        if effect == before:
            return
        self._saved[effect.id] = effect
        self._database.run(self.connection, self._statements.save_effect, _row_of(effect, self._revision))
        if effect.content is not None and (before is None or effect.content != before.content):
            content = {"effect_id": effect.id, **msgspec.structs.asdict(effect.content)}
            self._database.run(self.connection, self._statements.save_content, content)

    def settle(self, settlement: Settlement) -> None:
        if effect := self.get(settlement.effect_id):
            self.save(settled(effect, settlement))

    def forget_content(self) -> None:
        """Deletes the task's content, in a way that those who remember a revision will notice."""
        of_task = effects.c.task_key == self._ledger.task_key
        self.connection.execute(
            sa.delete(effect_contents).where(effect_contents.c.effect_id.in_(sa.select(effects.c.id).where(of_task)))
        )
        self.connection.execute(sa.update(effects).where(of_task).values(revision=self._revision))

    def committed(self) -> None:
        self._ledger.take(self._saved.values())
        self._ledger.revision = self._revision

    def _with_inferred_doubt(self, found: list[Effect]) -> list[Effect]:
        return with_inferred_doubt(
            self.connection, found, is_silent(self._database.now(self.connection), self.lost_after)
        )
