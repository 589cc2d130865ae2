"""The record of writes to the outside world.

Every change to a task's effects holds the task's lock and raises its revision. So a reader that remembers a revision
fetches only what has changed.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

import msgspec
import sqlalchemy as sa
from msgspec.structs import replace

from lasthop._facts.effects import UNSETTLED, Effect, EffectContent, Settlement
from lasthop._facts.records import TaskLedger
from lasthop._facts.vocabulary import EffectStatus
from lasthop._rules.settling import settled
from lasthop._store.db.database import Compiled, Database, in_chunks
from lasthop._store.db.liveness import is_dead
from lasthop._store.ledger.numbering import advance, values_of
from lasthop._store.schema.heartbeats import is_live, is_silent
from lasthop._store.schema.tables import effect_contents, effects, runs

decode_effect = msgspec.json.Decoder(Effect).decode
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
        decode_effect(body) if content[1] is None else replace(decode_effect(body), content=EffectContent(*content))
        for body, *content in rows
    ]


def with_inferred_doubt(
    connection: sa.Connection, found: Iterable[Effect], silent: sa.ColumnElement[bool]
) -> list[Effect]:
    """A write in flight is in doubt once its run is silent or its process is dead."""
    found = list(found)
    run_ids = list({effect.run_id for effect in found if effect.status == EffectStatus.IN_FLIGHT})
    live = {
        run
        for chunk in in_chunks(run_ids)
        for run in connection.scalars(sa.select(runs.c.id).where(runs.c.id.in_(chunk), is_live(silent)))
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
        "is_swept": None,
    }


class LedgerTransaction:
    """One task's part in a transaction. `ledger` is current from the start, and takes the changes at `committed`."""

    def __init__(self, database: Database, connection: sa.Connection, ledger: TaskLedger, revision: int) -> None:
        self.connection = connection
        self.lost_after: float | None = None
        self.holds_claim = False
        self.cancelled_by: str | None = None
        """Who has told the asking attempt's session to stop."""
        self.session_may_be_held = self.may_have_links = True
        """False once a look at the session has found nothing, which spares the queries."""
        self._database = database
        self._ledger = ledger
        self._saved: dict[str, Effect] = {}
        self._revision = revision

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
        if not self.session_may_be_held:
            return []
        statement = self._database.compiled(_Statements).holding
        holding = effects_in(self._database.run(self.connection, statement, {"session": session}))
        others = [effect for effect in holding if effect.task_key != self._ledger.task_key]
        return (
            [effect for effect in self._with_inferred_doubt(others) if effect.status == EffectStatus.IN_DOUBT]
            if others
            else []
        )

    def save(self, effect: Effect) -> None:
        if effect != self.get(effect.id):
            self._saved[effect.id] = effect

    def discard_changes(self) -> None:
        self._saved.clear()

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

    def effect_rows(self) -> list[dict[str, Any]]:
        return [_row_of(effect, self._revision) for effect in self._saved.values()]

    def content_rows(self) -> Iterator[dict[str, Any]]:
        for effect in self._saved.values():
            before = self._ledger.effects.get(effect.id)
            if effect.content is not None and (before is None or effect.content != before.content):
                yield {"effect_id": effect.id, **msgspec.structs.asdict(effect.content)}

    def newly_contradicted(self) -> Iterator[str]:
        """The task's key, for each such effect."""
        for effect in self._saved.values():
            if effect.contradicted and not self._ledger.effects[effect.id].contradicted:
                yield effect.task_key

    def committed(self) -> None:
        self._ledger.take(self._saved.values())
        self._ledger.revision = self._revision

    def _with_inferred_doubt(self, found: list[Effect]) -> list[Effect]:
        return with_inferred_doubt(
            self.connection, found, is_silent(self._database.now(self.connection), self.lost_after)
        )


def lock_ledgers(
    database: Database,
    connection: sa.Connection,
    ledgers: Sequence[TaskLedger],
    *,
    synced: bool = False,
    read_counters: Callable[[Database, sa.Connection, Iterable[str]], dict[str, int]] = values_of,
) -> list[LedgerTransaction]:
    """Each must be of another task."""
    if not ledgers:
        return []
    # A crash takes unsynced revisions back, while copies remember them. An intent's must lie beyond all of those.
    step = 2**20 if synced else 1
    steps = {revision_name(ledger.task_key): step for ledger in ledgers}
    advance(database, connection, steps)
    revisions = read_counters(database, connection, steps)
    transactions = []
    for ledger in ledgers:
        if (revision := revisions[revision_name(ledger.task_key)]) != ledger.revision + step:
            since = {"task_key": ledger.task_key, "revision": ledger.revision}
            ledger.take(effects_in(database.run(connection, database.compiled(_Statements).changes, since)))
        transactions.append(LedgerTransaction(database, connection, ledger, revision))
    return transactions


def save_changes(database: Database, connection: sa.Connection, transactions: Sequence[LedgerTransaction]) -> None:
    statements = database.compiled(_Statements)
    database.run_many(connection, statements.save_effect, [row for each in transactions for row in each.effect_rows()])
    contents = [row for each in transactions for row in each.content_rows()]
    database.run_many(connection, statements.save_content, contents)
    # A late result can show a duplicate in another attempt, which gets no fact of its own.
    if keys := [key for each in transactions for key in each.newly_contradicted()]:
        connection.execute(sa.update(runs).where(runs.c.task_key.in_(keys)).values(is_swept=None))
