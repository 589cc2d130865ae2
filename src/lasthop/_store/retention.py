"""Deletes what has expired, in small transactions. A write in doubt is never deleted, nor is its task."""

import functools
import time
from collections import Counter
from collections.abc import Callable, Iterator

import sqlalchemy as sa

from lasthop._facts.effects import UNSETTLED
from lasthop._facts.moments import DAY_S
from lasthop._facts.records import session_key
from lasthop._store.agents import processed_wakes
from lasthop._store.db.database import Database
from lasthop._store.ledger.numbering import attempts_name
from lasthop._store.ledger.transaction import revision_name
from lasthop._store.rollups import folding
from lasthop._store.schema.area import Area, setting_named
from lasthop._store.schema.tables import (
    IDLE_TRACES,
    agent_tasks,
    blobs,
    cancellations,
    counters,
    deliveries,
    destinations,
    effect_contents,
    effects,
    events,
    facts,
    findings,
    judgements,
    knowledge,
    losses,
    messages,
    meters,
    pins,
    receipts,
    runs,
    settings,
    sign_ins,
    sweeps,
    tags,
    tape,
    tape_reads,
    traces,
    wakes,
)

_STEP = 200
_IDLE_TRACE_LIFE_S = DAY_S
_UNSERVED_LIFE_S = 7 * DAY_S
_LAST_PRUNED = "pruned_at"


class Retention(Area):
    def prune_steps(self, keep_s: float) -> Iterator[Counter[str]]:
        """Each step is one transaction, and says what it deleted."""
        now = time.time()
        steps: tuple[Callable[[sa.Connection], Counter[str]], ...] = (
            *(functools.partial(_expire, table, now) for table in (messages, tape, blobs)),
            lambda connection: _expire_effect_contents(connection, now),
            lambda connection: _expire_wake_data(connection, now),
            lambda connection: _delete_idle_traces(connection, now - min(keep_s, _IDLE_TRACE_LIFE_S)),
            lambda connection: _delete_events(connection, now - keep_s),
            lambda connection: _delete_agent_tasks(connection, now - keep_s),
            lambda connection: _delete_tasks(self._database, connection, now - keep_s),
        )
        deleted_any = False
        for step in steps:
            while True:
                with self._database.write() as connection:
                    deleted = +step(connection)
                if not deleted:
                    break
                deleted_any = True
                yield deleted
        with self._database.write() as connection:
            connection.execute(sa.delete(losses).where(losses.c.at < now - keep_s))
            connection.execute(sa.delete(tape_reads).where(tape_reads.c.at < now - keep_s))
            connection.execute(sa.delete(cancellations).where(cancellations.c.at < now - max(keep_s, 3600)))
            connection.execute(sa.delete(sign_ins).where(sign_ins.c.expires_at < now))
            _delete_unserved_destinations(connection, now - _UNSERVED_LIFE_S)
            self._database.upsert(connection, settings, name=_LAST_PRUNED, value=repr(now))
        if deleted_any:
            self._database.compact()

    def last_pruned(self) -> float | None:
        with self._database.read() as connection:
            value = setting_named(connection, _LAST_PRUNED)
        return None if value is None else float(value)


def _expire(table: sa.Table, now: float, connection: sa.Connection) -> Counter[str]:
    is_expired = table.c.expires_at <= now
    some = sa.select(*table.primary_key).where(is_expired).limit(_STEP * 10).correlate(None)
    deleted = connection.execute(sa.delete(table).where(is_expired, sa.tuple_(*table.primary_key).in_(some)))
    return Counter(contents=deleted.rowcount)


def _expire_effect_contents(connection: sa.Connection, now: float) -> Counter[str]:
    # Whoever settles a doubt needs to see what the write was.
    settled = sa.select(effect_contents.c.effect_id).join(effects, effects.c.id == effect_contents.c.effect_id)
    some = settled.where(effect_contents.c.expires_at <= now, effects.c.status.not_in(UNSETTLED)).limit(_STEP)
    deleted = connection.execute(
        sa.delete(effect_contents).where(effect_contents.c.effect_id.in_(some.correlate(None)))
    )
    return Counter(contents=deleted.rowcount)


def _expire_wake_data(connection: sa.Connection, now: float) -> Counter[str]:
    """A wake keeps its data until its task has ended."""
    ended = sa.select(wakes.c.id).join(agent_tasks, agent_tasks.c.id == wakes.c.task)
    some = ended.where(wakes.c.data.is_not(None), wakes.c.expires_at <= now, agent_tasks.c.ended_at.is_not(None))
    expire = sa.update(wakes).where(wakes.c.id.in_(some.limit(_STEP * 10).correlate(None))).values(data=None)
    return Counter(contents=connection.execute(expire).rowcount)


def _delete_idle_traces(connection: sa.Connection, before: float) -> Counter[str]:
    """They were kept in case a span of an agent's came late."""
    some = sa.select(traces.c.id).where(IDLE_TRACES, traces.c.idle_since < before).limit(_STEP * 10).correlate(None)
    return Counter(facts=connection.execute(sa.delete(traces).where(traces.c.id.in_(some))).rowcount)


def _delete_events(connection: sa.Connection, before: float) -> Counter[str]:
    some = sa.select(events.c.position).where(events.c.added_at < before).limit(_STEP * 10).correlate(None)
    return Counter(facts=connection.execute(sa.delete(events).where(events.c.position.in_(some))).rowcount)


def _delete_unserved_destinations(connection: sa.Connection, before: float) -> None:
    """They were taken out of the settings. Alerts that were given up go too."""
    connection.execute(sa.delete(sweeps).where(sweeps.c.at < before))
    connection.execute(sa.delete(destinations).where(destinations.c.seen_at < before))
    is_given_up = deliveries.c.due_at.is_(None) & (deliveries.c.created_at < before)
    is_orphaned = deliveries.c.destination.not_in(sa.select(destinations.c.id))
    connection.execute(sa.delete(deliveries).where(is_given_up | is_orphaned))


def _delete_agent_tasks(connection: sa.Connection, before: float) -> Counter[str]:
    old = list(connection.scalars(sa.select(agent_tasks.c.id).where(agent_tasks.c.ended_at < before).limit(_STEP)))
    processed_wakes.delete(connection, old)
    return Counter(facts=connection.execute(sa.delete(agent_tasks).where(agent_tasks.c.id.in_(old))).rowcount)


def _delete_tasks(database: Database, connection: sa.Connection, before: float) -> Counter[str]:
    """A task goes as a whole, once all of its runs are old: a part would give a wrong verdict."""
    sibling = runs.alias()
    now = database.now(connection)
    is_recent = (sibling.c.heartbeat_at >= before) | (
        sibling.c.ended_at.is_(None) & (sibling.c.heartbeat_at + sibling.c.lost_after >= now)
    )
    old = sa.select(runs.c.task_key).where(
        runs.c.started_at < before,
        ~sa.exists().where(sibling.c.task_key == runs.c.task_key, is_recent),
        ~sa.exists().where(effects.c.task_key == runs.c.task_key, effects.c.status.in_(UNSETTLED)),
        # An agent's task can be requeued for as long as it is kept, and then needs its ledger.
        ~sa.exists().where(agent_tasks.c.id == runs.c.task),
    )
    keys = list(set(connection.scalars(old.limit(_STEP))))
    if not keys:
        return Counter()
    their_runs = sa.select(runs.c.id).where(runs.c.task_key.in_(keys))
    their_effects = sa.select(effects.c.id).where(effects.c.task_key.in_(keys))

    def delete(table: sa.Table, condition: sa.ColumnElement[bool]) -> int:
        return connection.execute(sa.delete(table).where(condition)).rowcount

    delete(traces, traces.c.id.in_(keys))
    delete(counters, counters.c.name.in_([name for key in keys for name in (attempts_name(key), revision_name(key))]))
    for table in (tags, judgements, findings):
        delete(table, table.c.run_id.in_(their_runs))
    for table in (knowledge, meters, receipts):
        delete(table, table.c.task_key.in_(keys))
    delete(tape, tape.c.run_id.in_(their_runs))
    sessions = set(
        connection.scalars(sa.select(runs.c.session).where(runs.c.task_key.in_(keys), runs.c.session.is_not(None)))
    )
    sessions -= set(
        connection.scalars(
            sa.select(runs.c.session).where(runs.c.session.in_(sessions), runs.c.task_key.not_in(keys)).distinct()
        )
    )
    for table in (blobs, pins):
        delete(table, table.c.conversation.in_([*keys, *(session_key(session) for session in sessions)]))
    deleted = Counter(
        facts=delete(facts, facts.c.run_id.in_(their_runs)),
        contents=delete(messages, messages.c.run_id.in_(their_runs))
        + delete(effect_contents, effect_contents.c.effect_id.in_(their_effects)),
        effects=delete(effects, effects.c.task_key.in_(keys)),
        runs=delete(runs, runs.c.task_key.in_(keys)),
    )
    # Last, since whoever has the turn must not wait for a run's row.
    folding.take_turn(connection)
    folding.refold(database, connection, keys)
    return deleted
