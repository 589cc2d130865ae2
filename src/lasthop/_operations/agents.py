"""What an operator can do with a task that was set aside."""

from typing import TYPE_CHECKING

from lasthop._facts.wakes import AgentTask
from lasthop._operations.access import only_match

if TYPE_CHECKING:
    from lasthop._store.store import Store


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
