"""Keeps the rollups up with the runs.

A writer only clears `is_folded`, in a row that it writes anyway. A fold sets it again, takes out of the rollups what
the task had added before, and adds the task as it is now. One fold runs at a time, and it never waits for a writer.
A run is folded as lost while its row says `running`; readers correct that for those that may be alive.
"""

from collections.abc import Iterator, Sequence

import msgspec
import sqlalchemy as sa

from lasthop._facts.summaries import Change, TaskSummary
from lasthop._facts.vocabulary import State
from lasthop._store.db.database import Compiled, Database, in_chunks
from lasthop._store.rollups import daily_costs, tallies
from lasthop._store.rollups.summaries import summaries_of
from lasthop._store.schema.heartbeats import MIN_READER_LOST_AFTER_S, is_silent
from lasthop._store.schema.tables import UNFOLDED, cost_sheets, folded_tasks, judgements, run_counts, runs, settings

STEP = 250
"""The runs, and the judgements, of one transaction. On SQLite every other writer waits for it."""

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(TaskSummary).decode
_TURN = sa.select(settings.c.name).where(settings.c.name == "folding")
_IS_RUNNING = runs.c.state == State.RUNNING.value
_ALIVE_UNTIL = runs.c.heartbeat_at + runs.c.lost_after
# Its next heartbeat would undo the fold.
_BEATS = runs.c.ended_at.is_(None) & runs.c.source.is_(None) & (sa.bindparam("now", type_=sa.Double) <= _ALIVE_UNTIL)
# The order keeps PostgreSQL on the partial index, whatever its statistics say.
_DUE_RUNS = sa.select(runs.c.id, runs.c.task_key).where(UNFOLDED, ~_BEATS).order_by(runs.c.state)
_DUE_JUDGEMENTS = sa.select(judgements.c.run_id, judgements.c.evaluator).where(UNFOLDED).order_by(judgements.c.at)
_FOLDED = sa.select(folded_tasks.c.body).where(folded_tasks.c.task_key.in_(sa.bindparam("keys")))


def has_backlog(connection: sa.Connection, now: float, above: int) -> bool:
    return any(
        connection.execute(due.offset(above).limit(1), {"now": now}).first() for due in (_DUE_RUNS, _DUE_JUDGEMENTS)
    )


def most_steps(connection: sa.Connection) -> int:
    """Enough for all that is unfolded now."""
    counts = (sa.select(sa.func.count()).select_from(table).where(UNFOLDED) for table in (runs, judgements))
    return max(connection.execute(count).scalar_one() for count in counts) // STEP + 1


def take_turn(connection: sa.Connection, *, wait: bool = True) -> bool:
    """Until the transaction ends. On SQLite, a write transaction has it already."""
    return connection.execute(_TURN.with_for_update(skip_locked=not wait)).first() is not None


def fold_some(database: Database, connection: sa.Connection) -> bool:
    """Whether there may be more. The caller has the turn."""
    # These rows are locked before their tasks are read, so a change that the fold misses leaves its row unfolded.
    now = database.now(connection)
    due_runs, due_judgements = (
        connection.execute(due.limit(STEP).with_for_update(skip_locked=True), {"now": now}).all()
        for due in (_DUE_RUNS, _DUE_JUDGEMENTS)
    )
    keys = {key for _, key in due_runs}
    if due_runs:
        are_these = runs.c.id.in_([run_id for run_id, _ in due_runs])
        connection.execute(sa.update(runs).where(are_these).values(is_folded=True))
    if due_judgements:
        ids = [run_id for run_id, _ in due_judgements]
        pairs = sa.tuple_(judgements.c.run_id, judgements.c.evaluator).in_(list(map(tuple, due_judgements)))
        connection.execute(sa.update(judgements).where(judgements.c.run_id.in_(ids), pairs).values(is_folded=True))
        keys.update(connection.scalars(sa.select(runs.c.task_key).where(runs.c.id.in_(ids))))
    refold(database, connection, sorted(keys))
    return STEP in (len(due_runs), len(due_judgements))


def refold(database: Database, connection: sa.Connection, keys: Sequence[str]) -> None:
    """Counts these tasks as they are now, which may be gone. The caller has the turn."""
    gone = sa.delete(folded_tasks).where(folded_tasks.c.task_key.in_(keys)).returning(folded_tasks.c.body)
    changes = [(_decode(body), -1) for body in connection.scalars(gone)]
    tasks = summaries_of(connection, keys, silent=sa.true())
    changes += [(task, 1) for task in tasks.values()]
    alive_until = _alive_until(connection, tasks)
    rows = [
        {"task_key": key, "alive_until": alive_until.get(key), "body": _encode(task).decode()}
        for key, task in tasks.items()
    ]
    database.run_many(connection, database.compiled(_insert), rows)
    tallies.save(database, connection, changes)
    daily_costs.save(connection, changes)


def unfold_all(connection: sa.Connection) -> None:
    """Empties the rollups, so that folds make them anew. The caller has the turn."""
    for table in (folded_tasks, run_counts, cost_sheets):
        connection.execute(sa.delete(table))
    connection.execute(sa.update(runs).where(runs.c.is_folded).values(is_folded=None))


def corrections(
    connection: sa.Connection, now: float, lost_after: float | None, *, with_costs: bool
) -> Iterator[Change]:
    """What makes the rollups true in this transaction, for a reader with this `lost_after`."""
    judged = sa.select(judgements.c.run_id).where(judgements.c.is_folded.is_(None))
    behind = sa.union_all(
        sa.select(runs.c.task_key).where(UNFOLDED),
        sa.select(runs.c.task_key).where(runs.c.id.in_(judged)),
        _folded_too_soon(now, lost_after),
    )
    for keys in in_chunks(list(set(connection.scalars(behind)))):
        yield from ((_decode(body), -1) for body in connection.scalars(_FOLDED, {"keys": keys}).all())
        tasks = summaries_of(connection, keys, is_silent(now, lost_after), with_costs=with_costs)
        yield from ((task, 1) for task in tasks.values())


def maybe_running(now: float, lost_after: float | None) -> sa.CompoundSelect[str]:
    """The keys of a few tasks, among which are all with a run that is running and not silent."""
    unfolded = sa.select(runs.c.task_key).where(UNFOLDED, _IS_RUNNING).correlate(None)
    return sa.union_all(unfolded, _folded_too_soon(now, lost_after))


def _folded_too_soon(now: float, lost_after: float | None) -> sa.Select[str]:
    patience = 0 if lost_after is None else max(lost_after, MIN_READER_LOST_AFTER_S)
    return sa.select(folded_tasks.c.task_key).where(folded_tasks.c.alive_until >= now - patience)


def _alive_until(connection: sa.Connection, tasks: dict[str, TaskSummary]) -> dict[str, float]:
    keys = [key for key, task in tasks.items() if any(run.state == State.LOST for run in task.runs)]
    latest = sa.select(runs.c.task_key, sa.func.max(sa.case((_IS_RUNNING, _ALIVE_UNTIL)))).group_by(runs.c.task_key)
    return dict(connection.execute(latest.where(runs.c.task_key.in_(keys))).all()) if keys else {}


def _insert(database: Database) -> Compiled:
    return database.compile(database.insert(folded_tasks))
