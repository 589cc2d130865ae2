"""The tasks that have held their session for long, and whether they still move."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import sqlalchemy as sa

from lasthop._diagnosis.reports.agent_watch import RECENT_RUNS, Holder, holder_of
from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._facts.records import RunFilter
from lasthop._facts.wakes import AgentTask, WorkerRecord
from lasthop._store.agents.selections import RUNNING_TASKS, epoch_of
from lasthop._store.schema.tables import agent_tasks, runs

Diagnose = Callable[[RunFilter], list[Diagnosis]]
_MAX_RUNS = 10
_CLOCKS_DIFFER_S = 60


class LongTask(NamedTuple):
    task: AgentTask
    has_worker: bool
    was_reset: bool
    run_ids: tuple[str, ...]
    """Its own run, and the latest that its handler opened as tasks of their own."""


def long_tasks(connection: sa.Connection, alive: Iterable[WorkerRecord], before: float) -> list[LongTask]:
    workers, found = {worker.id for worker in alive}, []
    for row in connection.execute(RUNNING_TASKS.where(agent_tasks.c.started_at < before)).all():
        task = AgentTask(*row)
        opened = sa.select(runs.c.id).where(
            runs.c.started_at > row.started_at - _CLOCKS_DIFFER_S,
            runs.c.parent_id.is_(None),
            runs.c.header.contains(f'"claim":"{task.claim}"', autoescape=True),
        )
        ids = {task.run_id, *connection.scalars(opened.order_by(runs.c.started_at.desc()).limit(_MAX_RUNS))}
        was_reset = epoch_of(connection, task.session) > task.epoch
        found.append(LongTask(task, task.worker in workers, was_reset, tuple(filter(None, ids))))
    return found


def holders(tasks: Iterable[LongTask], diagnose: Diagnose, now: float, slow_after: float) -> list[Holder]:
    """Of those whose worker is alive, the quietest first. Call it outside a transaction."""
    found = []
    earlier: dict[str, list[Diagnosis]] = {}
    for task, has_worker, was_reset, ids in tasks:
        if has_worker:
            if task.agent not in earlier:
                earlier[task.agent] = diagnose(RunFilter(agent=task.agent, roots_only=True, limit=RECENT_RUNS))
            its = diagnose(RunFilter.of_ids(ids)) if ids else []
            found.append(holder_of(task, its, earlier[task.agent], now, slow_after, was_reset=was_reset))
    return sorted(found, key=lambda each: (not each.is_hung, -each.quiet_s))
