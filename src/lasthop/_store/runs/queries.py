"""Loads what the reducer needs."""

import itertools
import time
from collections.abc import Iterable, Sequence

import msgspec
import sqlalchemy as sa

from lasthop._diagnosis.verdicts.imported import writes_seen
from lasthop._diagnosis.verdicts.trail import Trail
from lasthop._facts.facts import AnyFact, RequestSent
from lasthop._facts.moments import DAY_S
from lasthop._facts.records import Message, RunFacts, RunHeader, RunRecord, TaskRecord
from lasthop._facts.vocabulary import State
from lasthop._rules.links import can_be_linked
from lasthop._store.db.database import in_chunks
from lasthop._store.db.planning import Unindexed
from lasthop._store.ledger.effect_queries import decode_fact, shown_effects
from lasthop._store.ledger.linked_tasks import linked_to
from lasthop._store.ledger.numbering import decode_header
from lasthop._store.ledger.transaction import WITH_CONTENT
from lasthop._store.schema.tables import effects, facts, messages, receipts, runs, tape

_MOST_RUNS_BETWEEN = 200
_decode_facts = msgspec.json.Decoder(list[AnyFact]).decode
_PREVIOUS = (
    sa.select(runs.c.id, runs.c.header)
    .where(runs.c.session == sa.bindparam("session"), runs.c.number < sa.bindparam("number"))
    .where(runs.c.number >= sa.bindparam("number") - _MOST_RUNS_BETWEEN, runs.c.task_key != sa.bindparam("task_key"))
    .where(Unindexed(runs.c.agent) == sa.bindparam("agent"), Unindexed(runs.c.state) == State.FINISHED.value)
    .order_by(runs.c.number.desc())
    .limit(1)
)


def load_facts(connection: sa.Connection, run_ids: Sequence[str]) -> dict[str, list[AnyFact]]:
    query = sa.select(facts.c.run_id, facts.c.body)
    chunks = (connection.execute(query.where(facts.c.run_id.in_(chunk))).all() for chunk in in_chunks(run_ids))
    return facts_by_run(run_ids, itertools.chain.from_iterable(chunks))


def facts_by_run(run_ids: Sequence[str], bodies: Iterable[Sequence[str]]) -> dict[str, list[AnyFact]]:
    loaded: dict[str, list[AnyFact]] = {run_id: [] for run_id in run_ids}
    for run_id, body in bodies:
        loaded[run_id] += _decode_facts(body) if body[0] == "[" else [decode_fact(body)]
    return loaded


def load_tasks(connection: sa.Connection, keys: Sequence[str], silent: sa.ColumnElement[bool]) -> dict[str, TaskRecord]:
    tasks = {key: TaskRecord({}) for key in keys}
    records: dict[str, RunRecord] = {}
    latest: dict[str, tuple[int, str, RunHeader]] = {}
    now = time.time()
    for chunk in in_chunks(keys):
        query = sa.select(runs, silent.label("silent"))
        for row in connection.execute(query.where(runs.c.task_key.in_(chunk))):
            header = decode_header(row.header)
            is_gone = row.forgotten_at is not None or header.started_at + header.tape_days * DAY_S <= now
            record = RunRecord(header, [], row.number, row.attempt, bool(row.silent), content_is_gone=is_gone)
            record.heartbeat_at, record.retry_granted_at = row.heartbeat_at, row.retry_granted_at
            records[header.id] = tasks[header.task_key].runs[header.id] = record
            if header.parent_id is None and row.number > latest.get(header.task_key, (-1,))[0]:
                latest[header.task_key] = row.number, row.state, header
        for effect in shown_effects(connection, WITH_CONTENT.where(effects.c.task_key.in_(chunk)), silent):
            tasks[effect.task_key].effects.append(effect)
        for row in connection.execute(sa.select(receipts).where(receipts.c.task_key.in_(chunk))):
            tasks[row.task_key].receipts.add((row.revision, row.step))
    for _, state, root in latest.values():
        if state != State.FINISHED and can_be_linked(root):
            tasks[root.task_key].linked = linked_to(connection, root, silent)
    for run_id, run_facts in load_facts(connection, list(records)).items():
        records[run_id].facts = run_facts
        if (header := records[run_id].header).source:
            tasks[header.task_key].effects = writes_seen(header, Trail(run_facts))
    for chunk in in_chunks(list(records)):
        for row in connection.execute(
            sa.select(messages).where(messages.c.run_id.in_(chunk), messages.c.expires_at > now)
        ):
            records[row.run_id].messages[row.seq] = Message(**row._mapping)
        whole = sa.select(tape.c.run_id, sa.func.count()).where(
            tape.c.run_id.in_(chunk), tape.c.is_whole, tape.c.expires_at > now
        )
        for run_id, count in connection.execute(whole.group_by(tape.c.run_id)):
            records[run_id].taped_calls = count
    return tasks


def add_previous_runs(connection: sa.Connection, tasks: Sequence[TaskRecord]) -> None:
    """Give each run that brought a history the run that left it."""
    loaded = {run_id: run for task in tasks for run_id, run in task.runs.items()}
    for run in loaded.values():
        header = run.header
        if header.session and any(type(fact) is RequestSent and fact.outline for fact in run.facts):
            place = {"session": header.session, "number": run.number, "task_key": header.task_key}
            if row := connection.execute(_PREVIOUS, {**place, "agent": header.agent}).first():
                found = loaded[row.id].facts if row.id in loaded else load_facts(connection, [row.id])[row.id]
                run.previous = RunFacts(decode_header(row.header), found)
