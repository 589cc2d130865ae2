"""Clears the notice of a stopped task whose work a linked task has taken over and finished."""

import math

import sqlalchemy as sa

from lasthop._facts.effects import MAY_HAVE_HAPPENED
from lasthop._facts.facts import ToolStarted
from lasthop._facts.records import RunHeader, TaskRecord
from lasthop._facts.vocabulary import STOPPED_STATES, Skip, State
from lasthop._store.db.database import Database
from lasthop._store.ledger.linked_tasks import linked_to, may_have_links
from lasthop._store.runs.queries import load_tasks
from lasthop._store.schema.heartbeats import state_now
from lasthop._store.schema.tables import runs


def clear_notices(
    database: Database, connection: sa.Connection, root: RunHeader, silent: sa.ColumnElement[bool]
) -> None:
    """Of the tasks all of whose writes this run's task was served, if the run has finished."""
    is_finished = sa.select(runs.c.ended_at).where(runs.c.id == root.id, runs.c.state == State.FINISHED.value)
    if (ended_at := connection.scalar(is_finished)) is None or not may_have_links(database, connection, root):
        return
    keys = [other.task_key for other in linked_to(connection, root, silent)]
    tasks = load_tasks(connection, [root.task_key, *keys], silent)
    served = _taken_over(tasks[root.task_key]) | {effect.id for effect in tasks[root.task_key].effects}
    # After each has begun, whatever its clock said: else this would undo their links.
    began_at = max(run.header.started_at for task in tasks.values() for run in task.runs.values())
    cleared_at = max(ended_at, math.nextafter(began_at, math.inf))
    for key in keys:
        if (writes := _writes_of(tasks[key])) and writes <= served:
            still_shown = state_now(silent).in_(STOPPED_STATES) & runs.c.dismissed_as.is_(None)
            stopped = sa.update(runs).where(runs.c.task_key == key, runs.c.parent_id.is_(None), still_shown)
            connection.execute(stopped.values(dismissed_as=state_now(silent), dismissed_at=cleared_at))


def _taken_over(task: TaskRecord) -> set[str]:
    """Other tasks' writes that it was served, or sent again."""
    calls = (fact for run in task.runs.values() for fact in run.facts if isinstance(fact, ToolStarted))
    served = {call.effect_id for call in calls if call.effect_id and call.skip == Skip.DONE_IN_LINKED_TASK}
    return served | {effect.resends for effect in task.effects if effect.resends}


def _writes_of(task: TaskRecord) -> set[str]:
    """A write stands for those nested in it."""
    made = {each.id: each for each in task.effects if each.status in MAY_HAVE_HAPPENED or each.unproven}
    return _taken_over(task) | {each.id for each in made.values() if each.parent_id not in made}
