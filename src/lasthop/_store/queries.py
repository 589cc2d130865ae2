"""Finds runs, and loads what the reducer needs."""

import time
from collections.abc import Sequence

import msgspec
import sqlalchemy as sa

from lasthop._facts.facts import AnyFact
from lasthop._facts.records import Effect, RunFilter, RunHeader, RunRecord, TaskRecord
from lasthop._facts.vocabulary import Cause, EffectStatus, State
from lasthop._store.database import in_chunks
from lasthop._store.schema import effect_contents, effects, facts, losses, messages, runs, tags

_decode_fact = msgspec.json.Decoder(AnyFact).decode
_decode_header = msgspec.json.Decoder(RunHeader).decode

UNSETTLED = (EffectStatus.IN_FLIGHT.value, EffectStatus.IN_DOUBT.value)
MIN_READER_LOST_AFTER_S = 2.0
"""Runs beat at least once a second, so a reader that asked for less would call healthy runs lost."""


def is_silent(now: float, lost_after: float | None) -> sa.ColumnElement[bool]:
    """Whether a run's heartbeat is overdue, by its own limit or by the reader's if that is set."""
    limit: sa.ColumnElement[float] = runs.c.lost_after
    if lost_after is not None:
        patience = max(lost_after, MIN_READER_LOST_AFTER_S)
        limit = sa.case((runs.c.lost_after == lost_after, lost_after), else_=patience)
    return runs.c.ended_at.is_(None) & (runs.c.heartbeat_at + limit < now)


def find_runs(connection: sa.Connection, wanted: RunFilter, silent: sa.ColumnElement[bool]) -> list[tuple[str, str]]:
    """Run ids with their task keys, newest first."""
    is_lost = (runs.c.state == State.RUNNING.value) & silent
    conditions = [
        runs.c[field] == value
        for field in ("agent", "session", "task", "number")
        if (value := getattr(wanted, field)) is not None
    ]
    for field, value_when_lost in (("state", State.LOST), ("cause", Cause.PROCESS_LOST), ("blocker", "unknown")):
        if (value := getattr(wanted, field)) is not None:
            conditions.append(
                (runs.c[field] == value) | is_lost if value == value_when_lost else runs.c[field] == value
            )
    if wanted.state == State.RUNNING:
        conditions.append(~silent)
    for name, value in wanted.tags.items():
        conditions.append(runs.c.id.in_(sa.select(tags.c.run_id).where(tags.c.name == name, tags.c.value == value)))
    if wanted.id_prefix is not None:
        # Ids are hexadecimal, so in any collation they sort between these two.
        conditions.append(runs.c.id.between(wanted.id_prefix, wanted.id_prefix + "z"))
        conditions.append(runs.c.id.startswith(wanted.id_prefix, autoescape=True))
    if wanted.since is not None:
        conditions.append(runs.c.started_at >= wanted.since)
    if wanted.roots_only:
        conditions.append(runs.c.parent_id.is_(None))
    order = (runs.c.number.desc(),) if wanted.session is not None else (runs.c.started_at.desc(), runs.c.id.desc())
    query = sa.select(runs.c.id, runs.c.task_key).where(*conditions).order_by(*order).limit(wanted.limit)
    return [(run_id, task_key) for run_id, task_key in connection.execute(query)]


def load_facts(connection: sa.Connection, run_ids: Sequence[str]) -> dict[str, list[AnyFact]]:
    loaded: dict[str, list[AnyFact]] = {run_id: [] for run_id in run_ids}
    for chunk in in_chunks(run_ids):
        for run_id, body in connection.execute(
            sa.select(facts.c.run_id, facts.c.body).where(facts.c.run_id.in_(chunk))
        ).all():
            loaded[run_id].append(_decode_fact(body))
    return loaded


def load_tasks(connection: sa.Connection, keys: Sequence[str], silent: sa.ColumnElement[bool]) -> dict[str, TaskRecord]:
    tasks = {key: TaskRecord({}) for key in keys}
    records: dict[str, RunRecord] = {}
    # Content past its time is not shown, whether or not it has been pruned yet.
    now = time.time()
    fresh_content = (effect_contents.c.effect_id == effects.c.id) & (
        (effect_contents.c.expires_at > now) | effects.c.status.in_(UNSETTLED)
    )
    for chunk in in_chunks(keys):
        query = sa.select(runs.c.header, runs.c.number, runs.c.attempt, silent.label("silent"))
        for row in connection.execute(query.where(runs.c.task_key.in_(chunk))):
            header = _decode_header(row.header)
            record = RunRecord(header, [], row.number, row.attempt, bool(row.silent))
            records[header.id] = tasks[header.task_key].runs[header.id] = record
        ledger = sa.select(effects, effect_contents.c.summary).outerjoin(effect_contents, fresh_content)
        for row in connection.execute(
            ledger.where(effects.c.task_key.in_(chunk)).order_by(effects.c.started_at, effects.c.id)
        ):
            tasks[row.task_key].effects.append(Effect(row.id, row.run_id, row.tool, row.status, row.summary))
    for run_id, run_facts in load_facts(connection, list(records)).items():
        records[run_id].facts = run_facts
    for chunk in in_chunks(list(records)):
        for row in connection.execute(
            sa.select(messages).where(messages.c.run_id.in_(chunk), messages.c.expires_at > now)
        ):
            records[row.run_id].messages[row.seq] = row.text
    return tasks


def health(connection: sa.Connection, silent: sa.ColumnElement[bool]) -> dict[str, int]:
    def count(table: sa.Table, *conditions: sa.ColumnElement[bool]) -> int:
        return connection.execute(sa.select(sa.func.count()).select_from(table).where(*conditions)).scalar_one()

    is_running = runs.c.state == State.RUNNING.value
    live_runs = sa.select(runs.c.id).where(runs.c.ended_at.is_(None), ~silent)
    is_orphaned = (effects.c.status == EffectStatus.IN_FLIGHT.value) & effects.c.run_id.not_in(live_runs)
    return {
        "runs": count(runs),
        "running": count(runs, is_running, ~silent),
        "lost": count(runs, (runs.c.state == State.LOST.value) | (is_running & silent)),
        "in_doubt": count(effects, (effects.c.status == EffectStatus.IN_DOUBT.value) | is_orphaned),
        "dropped": int(connection.scalar(sa.select(sa.func.sum(losses.c["count"]))) or 0),
    }
