"""What the queries about wakes and agents' tasks share. A lane is one agent in one session."""

from collections.abc import Collection, Iterable

import msgspec
import sqlalchemy as sa

from lasthop._facts.wakes import AgentInfo, AgentTask, TaskState, WakeFilter
from lasthop._store.db.database import Database
from lasthop._store.schema.tables import OPEN_TASKS, agent_tasks, agents, resets, wakes

Lane = tuple[str, str]
TASKS = sa.select(*(agent_tasks.c[name] for name in AgentTask.__struct_fields__))
OPEN_TASKS_IN_TURN = TASKS.where(OPEN_TASKS).order_by(
    agent_tasks.c.is_reset.desc(), agent_tasks.c.created_at, agent_tasks.c.id
)
RUNNING_TASKS = TASKS.where(OPEN_TASKS, agent_tasks.c.state == TaskState.RUNNING.value)
_decode_info = msgspec.json.Decoder(AgentInfo).decode


def in_lane(table: sa.Table, agent: str | None, session: str | None) -> list[sa.ColumnElement[bool]]:
    """None matches any."""
    return [table.c[name] == value for name, value in (("agent", agent), ("session", session)) if value is not None]


def matching_wakes(wanted: WakeFilter) -> list[sa.ColumnElement[bool]]:
    """Whether they are pending is left to the caller, since each kind has its own index."""
    conditions = in_lane(wakes, wanted.agent, wanted.session)
    if wanted.task is not None:
        conditions.append(wakes.c.task == wanted.task)
    if wanted.ids is not None:
        conditions.append(wakes.c.id.in_(wanted.ids))
    if wanted.asked_until is not None:
        conditions.append(wakes.c.created_at <= wanted.asked_until)
    return conditions


def lock_sessions(database: Database, connection: sa.Connection, sessions: Iterable[str]) -> None:
    database.lock(connection, [f"session:{session}" for session in sessions])


def epoch_of(connection: sa.Connection, session: str, at: float | None = None) -> int:
    query = sa.select(sa.func.max(resets.c.epoch)).where(resets.c.session == session)
    return connection.scalar(query if at is None else query.where(resets.c.at <= at)) or 0


def infos(connection: sa.Connection, names: Collection[str]) -> dict[str, AgentInfo]:
    """An agent that no worker has declared has the defaults."""
    stored = connection.scalars(sa.select(agents.c.body).where(agents.c.name.in_(names)))
    return {name: AgentInfo(name) for name in names} | {info.name: info for info in map(_decode_info, stored)}
