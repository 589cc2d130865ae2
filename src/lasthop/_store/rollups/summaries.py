"""Reads tasks as the rollups count them."""

from collections.abc import Sequence

import sqlalchemy as sa

from lasthop._diagnosis.verdicts.blocks import repair_outcomes
from lasthop._diagnosis.verdicts.spending import spend_by_model
from lasthop._diagnosis.verdicts.trail import Trail
from lasthop._facts.summaries import RunSummary, TaskSummary
from lasthop._store.ledger.numbering import decode_header
from lasthop._store.runs.queries import load_facts, load_tasks
from lasthop._store.runs.spending import decode_spend, judgements_of
from lasthop._store.schema.heartbeats import state_now
from lasthop._store.schema.tables import runs

# A tag may have this name too, so those few headers are decoded.
_HEADER_IF_MAYBE_A_REPLAY = sa.case((runs.c.header.contains('"replay_of":'), runs.c.header))


def summaries_of(
    connection: sa.Connection, keys: Sequence[str], silent: sa.ColumnElement[bool], *, with_costs: bool = True
) -> dict[str, TaskSummary]:
    """Of those of these tasks that exist. `keys` must fit in one statement."""
    query = sa.select(
        _HEADER_IF_MAYBE_A_REPLAY,
        *runs.c["task_key", "spend", "id", "agent", "parent_id", "started_at"],
        *(state_now(silent), runs.c.blocker, runs.c.cause, runs.c.parent_id.is_(None), runs.c.has_rejection),
    )
    tasks: dict[str, TaskSummary] = {}
    unsummed: dict[str, RunSummary] = {}
    for header, key, spend, *columns in connection.execute(query.where(runs.c.task_key.in_(keys))).all():
        run = RunSummary(*columns)
        if header is not None and decode_header(header).replay_of is not None:
            run.is_attempt = False
        tasks.setdefault(key, TaskSummary()).runs.append(run)
        if spend is None:
            unsummed[run.id] = run
        else:
            run.by_model = decode_spend(spend)
    if with_costs:
        # A run that has not ended has no sum yet, and may well be the one that spends the most.
        for run_id, facts in load_facts(connection, list(unsummed)).items():
            unsummed[run_id].by_model = spend_by_model(Trail(facts))
        _add_outcomes(connection, tasks, silent)
    return tasks


def _add_outcomes(connection: sa.Connection, tasks: dict[str, TaskSummary], silent: sa.ColumnElement[bool]) -> None:
    by_id = {run.id: run for task in tasks.values() for run in task.runs}
    for run_id, judgements in judgements_of(connection, list(by_id)).items():
        by_id[run_id].judgements = judgements
    rejected = [key for key, task in tasks.items() if any(run.has_rejection for run in task.runs)]
    for key, record in load_tasks(connection, rejected, silent).items():
        tasks[key].repairs = repair_outcomes(record)
