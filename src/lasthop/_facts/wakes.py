"""Autonomous agents as the store knows them: their wakes, their tasks and their workers."""

from enum import StrEnum

from msgspec import Struct, field


class Priority(StrEnum):
    HUMAN = "human"
    STATE = "state"
    TIMER = "timer"


class TaskState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    PAUSED = "paused"
    CANCELLED = "cancelled"
    DEAD = "dead"
    DISCARDED = "discarded"


SET_ASIDE = (TaskState.DEAD, TaskState.PAUSED)
"""Such a task waits for a person."""
BY_RESET, BY_SHUTDOWN, BY_TAKEOVER = "reset", "shutdown", "takeover"
DEFAULT_DEBOUNCE = {Priority.HUMAN.value: 2.0, Priority.STATE.value: 10.0}


class Timer(Struct, frozen=True):
    session: str
    every: float | str
    """Seconds, or a cron expression."""
    timezone: str = "UTC"


class AgentInfo(Struct, frozen=True):
    """What a worker last declared of an agent."""

    name: str
    timer: Timer | None = None
    debounce: dict[str, float] = field(default_factory=DEFAULT_DEBOUNCE.copy)
    max_attempts: int = 3
    max_wakes: int = 500
    backoff: float = 1.0
    too_often: int = 20
    has_reset_hook: bool = False
    session: str | None = None

    @property
    def own_session(self) -> str | None:
        return self.timer.session if self.timer else self.session


class WakeRecord(Struct, frozen=True):
    id: str
    agent: str
    session: str
    priority: str
    reason: str
    key: str | None
    at: float
    task: str | None = None
    """Set once it is processed."""
    has_data: bool = False


class WakeFilter(Struct, frozen=True):
    agent: str | None = None
    session: str | None = None
    task: str | None = None
    is_pending: bool | None = None
    ids: list[str] | None = None
    asked_until: float | None = None


class AgentTask(Struct, frozen=True):
    """A fixed batch of wakes, or else the call of an agent's reset hook. Wakes that a person marked have no attempt."""

    id: str
    agent: str
    session: str
    is_reset: bool
    epoch: int
    wakes: int
    state: str
    attempts: int
    forgiven: int
    """The attempts that no longer count: those before a requeue, and those that a shutdown cut."""
    created_at: float
    due_at: float
    """For a discarded one, when that was."""
    started_at: float | None = None
    ended_at: float | None = None
    worker: str | None = None
    run_id: str | None = None
    """Of its latest attempt."""
    cause: str | None = None
    diagnosis: str | None = None

    @property
    def claim(self) -> str:
        """Names the attempt that holds the session."""
        return f"{self.id}:{self.attempts}"

    @property
    def listed_at(self) -> float:
        return self.ended_at if self.ended_at is not None and self.state in SET_ASIDE else self.due_at


class Sequel(Struct, frozen=True):
    """What becomes of a task after an attempt."""

    state: TaskState
    delay_s: float = 0
    cause: str | None = None
    diagnosis: str | None = None
    is_forgiven: bool = False


class Waiting(Struct, frozen=True):
    """An agent's work in one session, which no attempt has taken yet."""

    agent: str
    session: str
    due_at: float
    first: str
    """Changes once this work is taken."""
    is_held: bool
    """Another run has the session, or a reset hook must be called first."""
    is_retry: bool = False


class WorkerRecord(Struct, frozen=True):
    id: str
    agents: list[str]
    host: str
    process: str
    heartbeat_at: float
    lost_after: float
    swept_at: float | None = None
    sweep_error: str | None = None
