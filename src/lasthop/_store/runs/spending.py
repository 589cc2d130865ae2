"""What runs spent, and how they were judged."""

from collections.abc import Sequence

import msgspec
import sqlalchemy as sa

from lasthop._diagnosis.verdicts.findings.costs import OUTLIER_MIN_TOKENS
from lasthop._diagnosis.verdicts.spending import spend_of
from lasthop._facts.facts import RequestEnded
from lasthop._facts.records import Evaluated, RunHeader, RunRecord, TaskRecord
from lasthop._facts.spending import Judgement, Spend
from lasthop._facts.vocabulary import State
from lasthop._store.db.database import Database, in_chunks
from lasthop._store.db.planning import Unindexed
from lasthop._store.schema.tables import judgements, runs

_PREDECESSORS = 50
decode_spend = msgspec.json.Decoder(dict[str, Spend]).decode

_earlier = (
    sa.select(runs.c.task_key)
    .where(runs.c.agent == sa.bindparam("agent"), runs.c.started_at < sa.bindparam("at"))
    .where(runs.c.parent_id.is_(None), Unindexed(runs.c.state) == State.FINISHED.value)
    .order_by(runs.c.started_at.desc())
    .limit(_PREDECESSORS)
    .correlate(None)
)
_OF_EARLIER_TASKS = sa.select(runs.c.task_key, runs.c.spend).where(runs.c.task_key.in_(_earlier))
_JUDGEMENTS = sa.select(judgements).where(judgements.c.run_id.in_(sa.bindparam("ids"))).order_by(judgements.c.evaluator)


def add_to(connection: sa.Connection, found: Sequence[tuple[TaskRecord, RunRecord]]) -> None:
    """Give these runs their judgements, and what their cost is compared with."""
    judged = judgements_of(connection, [run.header.id for _, run in found])
    for task, run in found:
        run.judgements = judged.get(run.header.id, [])
        usages = (fact.usage for each in task.runs.values() for fact in each.facts if isinstance(fact, RequestEnded))
        if run.header.parent_id is None and Spend.total(map(spend_of, usages)).tokens >= OUTLIER_MIN_TOKENS:
            run.predecessors = _predecessors(connection, run.header)


def _predecessors(connection: sa.Connection, root: RunHeader) -> list[Spend]:
    """What each of the agent's latest finished tasks before this run spent."""
    by_task: dict[str, Spend] = {}
    for task_key, spend in connection.execute(_OF_EARLIER_TASKS, {"agent": root.agent, "at": root.started_at}):
        if task_key != root.task_key:
            by_task.setdefault(task_key, Spend()).add(Spend.total(decode_spend(spend or "{}").values()))
    return [spend for spend in by_task.values() if spend.requests]


def save_judgements(database: Database, connection: sa.Connection, evaluated: Sequence[Evaluated]) -> None:
    for each in sorted(evaluated, key=lambda each: (each.run_id, each.judgement.evaluator or "", each.at)):
        word = {**msgspec.structs.asdict(each.judgement), "evaluator": each.judgement.evaluator or "", "at": each.at}
        word["is_folded"] = None
        insert = database.insert(judgements).values(run_id=each.run_id, **word)
        is_newer = judgements.c.at <= each.at
        connection.execute(
            insert.on_conflict_do_update(index_elements=["run_id", "evaluator"], set_=word, where=is_newer)
        )


def judgements_of(connection: sa.Connection, run_ids: Sequence[str]) -> dict[str, list[Judgement]]:
    found: dict[str, list[Judgement]] = {}
    for chunk in in_chunks(run_ids):
        for row in connection.execute(_JUDGEMENTS, {"ids": chunk}):
            found.setdefault(row.run_id, []).append(Judgement(row.evaluator or None, row.status, row.ok, row.score))
    return found
