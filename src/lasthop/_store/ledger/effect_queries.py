"""Finds effects, and loads what a retry needs of its task's past."""

import time
from collections.abc import Sequence
from typing import Any

import msgspec
import sqlalchemy as sa
from msgspec.structs import replace

from lasthop._facts.effects import MAY_HAVE_HAPPENED, UNSETTLED, Effect
from lasthop._facts.facts import AnyFact, RevisionStep
from lasthop._facts.records import Cursor, EffectFilter, Past, RunHeader, RunRecord, TaskRecord
from lasthop._facts.vocabulary import Cause, EffectStatus, State
from lasthop._store.db.database import in_chunks, newest_first, starts_with
from lasthop._store.ledger.numbering import decode_header
from lasthop._store.ledger.tapes import load_knowledge, load_tape
from lasthop._store.ledger.transaction import WITH_CONTENT, effects_in, with_inferred_doubt
from lasthop._store.schema.tables import UNDECIDED, effects, facts, messages, runs

decode_fact = msgspec.json.Decoder(AnyFact).decode
_OF_TASK = WITH_CONTENT.where(effects.c.task_key == sa.bindparam("task_key"))
_FEEDBACK = (
    sa.select(facts.c.body, messages.c.text)
    .select_from(runs.join(messages, messages.c.run_id == runs.c.id))
    .join(facts, (facts.c.run_id == messages.c.run_id) & (facts.c.seq == messages.c.seq))
    .where(runs.c.task_key == sa.bindparam("task"), runs.c.has_rejection, messages.c.expires_at > sa.bindparam("now"))
)


def load_ledgers(
    connection: sa.Connection, keys: Sequence[str], silent: sa.ColumnElement[bool]
) -> dict[str, TaskRecord]:
    """The tasks with only their effects and their runs' headers."""
    tasks = {key: TaskRecord({}) for key in keys}
    for chunk in in_chunks(keys):
        headers = connection.scalars(sa.select(runs.c.header).where(runs.c.task_key.in_(chunk)))
        for header in map(decode_header, headers.all()):
            tasks[header.task_key].runs[header.id] = RunRecord(header, [])
        for effect in shown_effects(connection, WITH_CONTENT.where(effects.c.task_key.in_(chunk)), silent):
            tasks[effect.task_key].effects.append(effect)
    return tasks


def find_effects(connection: sa.Connection, wanted: EffectFilter, silent: sa.ColumnElement[bool]) -> list[Effect]:
    """Newest first."""
    query = newest_first(WITH_CONTENT.order_by(None), (effects.c.started_at, effects.c.id), wanted.before)
    of_runs = [
        runs.c[field] == value
        for field in ("agent", "session", "task")
        if (value := getattr(wanted, field)) is not None
    ]
    if of_runs:
        query = query.where(effects.c.task_key.in_(sa.select(runs.c.task_key).where(*of_runs)))
    if wanted.task_key is not None:
        query = query.where(effects.c.task_key == wanted.task_key)
    if wanted.id_prefix is not None:
        query = query.where(starts_with(effects.c.id, wanted.id_prefix))
    if wanted.status in UNSETTLED:
        return _unsettled(connection, query, wanted, silent)
    if wanted.status is not None:
        query = query.where(effects.c.status == wanted.status)
    return shown_effects(connection, query.limit(wanted.limit), silent)


def _unsettled(
    connection: sa.Connection, query: Any, wanted: EffectFilter, silent: sa.ColumnElement[bool]
) -> list[Effect]:
    """Whether a write in flight is in doubt shows only on reading. Any number of them may be either."""
    if wanted.task_key is None:  # or else the task's own index is the shorter way
        query = query.where(UNDECIDED)
    found = shown_effects(connection, query.where(effects.c.status == EffectStatus.IN_FLIGHT.value), silent)
    if wanted.status == EffectStatus.IN_DOUBT:
        in_doubt = query.where(effects.c.status == EffectStatus.IN_DOUBT.value).limit(wanted.limit)
        found += shown_effects(connection, in_doubt, silent)
    found.sort(key=lambda effect: (effect.started_at, effect.id), reverse=True)
    return [effect for effect in found if effect.status == wanted.status][: wanted.limit]


def refused_in_latest_attempts(
    connection: sa.Connection, before: Cursor | None, limit: int
) -> list[tuple[Cursor, str]]:
    """The places and task keys of the refused calls that may still wait for a decision, newest first."""
    later = runs.alias()
    is_retried = sa.exists().where(
        later.c.task_key == effects.c.task_key, later.c.parent_id.is_(None), later.c.started_at > effects.c.started_at
    )
    order = (effects.c.started_at, effects.c.id)
    query = sa.select(*order, effects.c.task_key).where(
        UNDECIDED, effects.c.status == EffectStatus.REFUSED.value, ~is_retried
    )
    return [((at, id), key) for at, id, key in connection.execute(newest_first(query, order, before).limit(limit))]


def effects_holding(connection: sa.Connection, session: str, silent: sa.ColumnElement[bool]) -> list[Effect]:
    return shown_effects(connection, WITH_CONTENT.where(effects.c.holds_session == session), silent)


def doubts_holding(connection: sa.Connection, session: str, silent: sa.ColumnElement[bool]) -> list[Effect]:
    return [effect for effect in effects_holding(connection, session, silent) if effect.status == EffectStatus.IN_DOUBT]


def shown_effects(connection: sa.Connection, query: sa.Executable, silent: sa.ColumnElement[bool]) -> list[Effect]:
    """Content past its time is not shown, whether or not it has been pruned yet."""
    now = time.time()
    return [
        replace(effect, content=None)
        if effect.content and effect.content.expires_at <= now and effect.status not in UNSETTLED
        else effect
        for effect in with_inferred_doubt(connection, effects_in(connection.execute(query)), silent)
    ]


def load_feedback(connection: sa.Connection, task_key: str) -> dict[str, str]:
    """By the id of the rejected revision."""
    found = (
        (decode_fact(body), text)
        for body, text in connection.execute(_FEEDBACK, {"task": task_key, "now": time.time()})
    )
    return {fact.revision: text for fact, text in found if isinstance(fact, RevisionStep) and fact.has_feedback}


def load_past(connection: sa.Connection, run: RunHeader, *, with_tape: bool) -> Past:
    found = effects_in(connection.execute(_OF_TASK, {"task_key": run.task_key}))
    writes = [effect for effect in found if effect.root_id != run.root_id and effect.status in MAY_HAVE_HAPPENED]
    feedback = load_feedback(connection, run.task_key)
    if not writes:
        return Past(feedback=feedback)
    past = Past(found, load_knowledge(connection, run.task_key), feedback=feedback)
    query = sa.select(runs.c.header, runs.c.state, runs.c.cause).where(runs.c.task_key == run.task_key)
    rows = [(decode_header(row.header), row) for row in connection.execute(query.order_by(runs.c.attempt))]
    others = [(header, row) for header, row in rows if header.root_id != run.root_id]
    past.is_paused = any(row.state == State.PAUSED for header, row in others if header.root_id == others[-1][0].root_id)
    if with_tape and not past.is_paused:
        last = max(writes, key=lambda effect: effect.sent_at)
        attempt = {header.id: row.cause for header, row in others if header.root_id == last.root_id}
        past.tape = load_tape(connection, list(attempt), run.conversation, with_requests=False)
        past.last_write_at, past.ended_by_a_tool = last.sent_at, attempt.get(last.root_id) == Cause.TOOL_FAILED
    return past


def count_in_doubt(connection: sa.Connection, silent: sa.ColumnElement[bool]) -> int:
    stored = sa.select(sa.func.count()).where(UNDECIDED, effects.c.status == EffectStatus.IN_DOUBT.value)
    in_flight = WITH_CONTENT.where(UNDECIDED, effects.c.status == EffectStatus.IN_FLIGHT.value)
    inferred = sum(effect.status == EffectStatus.IN_DOUBT for effect in shown_effects(connection, in_flight, silent))
    return connection.execute(stored).scalar_one() + inferred
