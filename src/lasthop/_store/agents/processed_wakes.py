"""Wakes that a task has taken, and their count in each lane."""

from collections import defaultdict
from collections.abc import Sequence

import sqlalchemy as sa

from lasthop._store.agents.selections import Lane, in_lane
from lasthop._store.db.database import Database, in_chunks
from lasthop._store.schema.tables import PROCESSED, wake_counts, wakes


def add(database: Database, connection: sa.Connection, lane: Lane, task_id: str, times: dict[str, float]) -> None:
    """`times` has the time of each wake, by its id."""
    if not times:
        return
    for chunk in in_chunks(list(times)):
        connection.execute(sa.update(wakes).where(wakes.c.id.in_(chunk)).values(task=task_id))
    (agent, session), latest = lane, max(times.values())
    insert = database.insert(wake_counts).values(agent=agent, session=session, wakes=len(times), latest_at=latest)
    more = {
        "wakes": wake_counts.c.wakes + len(times),
        "latest_at": sa.case((wake_counts.c.latest_at < latest, latest), else_=wake_counts.c.latest_at),
    }
    connection.execute(insert.on_conflict_do_update(index_elements=["agent", "session"], set_=more))


def delete(connection: sa.Connection, task_ids: Sequence[str]) -> None:
    deleted = sa.delete(wakes).where(wakes.c.task.in_(task_ids)).returning(wakes.c.agent, wakes.c.session, wakes.c.at)
    by_lane: dict[Lane, list[float]] = defaultdict(list)
    for agent, session, at in connection.execute(deleted):
        by_lane[agent, session].append(at)
    # Always in one order, so that two processes that prune cannot deadlock.
    for lane, times in sorted(by_lane.items()):
        its_count = sa.update(wake_counts).where(*in_lane(wake_counts, *lane))
        fewer = its_count.values(wakes=wake_counts.c.wakes - len(times))
        counted_latest = connection.execute(fewer.returning(wake_counts.c.latest_at)).scalar()
        if counted_latest is None or counted_latest > max(times):
            continue
        latest = connection.scalar(sa.select(sa.func.max(wakes.c.at)).where(PROCESSED, *in_lane(wakes, *lane)))
        if latest is None:
            connection.execute(sa.delete(wake_counts).where(*in_lane(wake_counts, *lane)))
        else:
            connection.execute(its_count.values(latest_at=latest))


def recount(connection: sa.Connection) -> None:
    lane = (wakes.c.agent, wakes.c.session)
    counts = sa.select(*lane, sa.func.count(), sa.func.max(wakes.c.at)).where(PROCESSED).group_by(*lane)
    if connection.dialect.name == "postgresql":
        # A claim that is under way then counts its wakes afterwards.
        connection.exec_driver_sql(f"LOCK TABLE {wake_counts.name} IN EXCLUSIVE MODE")
    connection.execute(sa.delete(wake_counts))
    connection.execute(sa.insert(wake_counts).from_select(list(wake_counts.c), counts))
