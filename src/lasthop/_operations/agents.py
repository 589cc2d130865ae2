"""Autonomous agents: their state and wakes, and the tasks that they set aside."""

from typing import TYPE_CHECKING

from lasthop._diagnosis.reports.agent_watch import AgentStatus, WakeView
from lasthop._facts.errors import InvalidDecision, NotFound
from lasthop._facts.wakes import AgentTask
from lasthop._operations.access import only_match

if TYPE_CHECKING:
    from lasthop._store.store import Store


def statuses(store: "Store", overdue_after: float) -> list[AgentStatus]:
    return store.agents.statuses(store.runs.diagnose, overdue_after)


def wakes(store: "Store", agent: str | None, session: str | None, pending: bool | None, limit: int) -> list[WakeView]:
    """Latest first."""
    return list(map(WakeView.of, store.wakes.latest(agent, session, pending, limit)))


def set_aside(store: "Store | None", agent: str | None, session: str | None, limit: int) -> list[AgentTask]:
    """Newest first."""
    return store.agent_tasks.set_aside(agent=agent, session=session, limit=limit) if store else []


def retire(store: "Store | None", name: str) -> None:
    if store is not None and any(name in worker.agents for worker in store.workers.alive_and_lost()[0]):
        raise InvalidDecision(f"A live worker still has {name}. Take the agent out of its module, and restart it.")
    if store is None or not store.wakes.retire(name):
        raise NotFound(f"No worker has declared an agent named {name!r}. `lasthop doctor` lists them.")


def requeue_if_set_aside(store: "Store", task: str, session: str) -> bool:
    return store.agent_tasks.requeue(task, session)


def requeue(store: "Store", task_id: str) -> AgentTask:
    task = _find(store, task_id)
    store.agent_tasks.requeue(task.id, task.session)
    return task


def discard(store: "Store", task_id: str) -> AgentTask:
    task = _find(store, task_id)
    store.agent_tasks.discard(task)
    return task


def _find(store: "Store", task_id: str) -> AgentTask:
    return only_match("dead-letter", task_id, lambda prefix: store.agent_tasks.set_aside(prefix=prefix, limit=2))
