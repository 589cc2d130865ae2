"""Wakes and dead letters as the CLI and the API show them. A wake's data is content, and is in neither."""

from msgspec import Struct

from lasthop._facts.moments import iso_time
from lasthop._facts.wakes import AgentTask, WakeRecord


class WakeView(Struct):
    id: str
    agent: str
    session: str
    priority: str
    reason: str
    key: str | None
    at: str
    task: str | None
    """Null while it is pending."""

    @classmethod
    def of(cls, wake: WakeRecord) -> "WakeView":
        return cls(
            wake.id, wake.agent, wake.session, wake.priority, wake.reason, wake.key, iso_time(wake.at), wake.task
        )


class DeadLetter(Struct):
    id: str
    """The `task` of its runs."""
    agent: str
    session: str
    state: str
    """`dead`, or `paused` if it waits for a person."""
    wakes: int
    attempts: int
    at: str
    run_id: str | None
    cause: str | None
    diagnosis: str | None

    @classmethod
    def of(cls, task: AgentTask) -> "DeadLetter":
        same = {name: getattr(task, name) for name in cls.__struct_fields__ if name != "at"}
        return cls(**same, at=iso_time(task.ended_at or task.created_at))
