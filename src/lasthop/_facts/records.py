"""What travels to the store beside facts, and what comes back from it."""

from typing import Any

from msgspec import Struct

from lasthop._facts.facts import AnyFact


class RunHeader(Struct, frozen=True, omit_defaults=True):
    """What is known of a run when it opens."""

    id: str
    correlation_id: str
    root_id: str
    """The root run of its attempt."""
    task_key: str
    agent: str
    started_at: float
    mode: str
    lost_after: float
    session: str | None = None
    task: str | None = None
    parent_id: str | None = None
    deadline: float | None = None
    tags: dict[str, Any] = {}
    host: str = ""
    pid: int = 0
    versions: dict[str, str] = {}

    @property
    def series(self) -> str:
        """The sequence that numbers this run: its session's, or its agent's if it has none."""
        return f"agent:{self.agent}" if self.session is None else f"session:{self.session}"


class Message(Struct, frozen=True):
    """Redacted text that belongs to one fact. It is content, so it expires."""

    run_id: str
    seq: int
    text: str
    expires_at: float


class Intent(Struct, frozen=True):
    """A write that is about to be made."""

    id: str
    run: RunHeader
    tool: str
    key: str
    arguments_digest: str
    arguments: bytes
    summary: str | None
    at: float
    expires_at: float
    parent_id: str | None = None


class Settlement(Struct, frozen=True, omit_defaults=True):
    """How a write ended."""

    effect_id: str
    status: str
    at: float
    result: bytes | None = None


class RunFacts(Struct):
    header: RunHeader
    facts: list[AnyFact]


class Batch(Struct, omit_defaults=True):
    """One delivery to the store, and the content of one spool file. Delivering it twice changes nothing."""

    id: str
    at: float
    runs: list[RunFacts] = []
    messages: list[Message] = []
    settlements: list[Settlement] = []
    dropped: int = 0
    """Records that this process had to drop since its last batch."""

    @property
    def size(self) -> int:
        return sum(len(run.facts) for run in self.runs) + len(self.messages) + len(self.settlements)


class Effect(Struct):
    """One call of a write tool, as the ledger holds it."""

    id: str
    run_id: str
    tool: str
    status: str
    summary: str | None = None


class RunRecord(Struct):
    header: RunHeader
    facts: list[AnyFact]
    number: int | None = None
    attempt: int | None = None
    silent: bool = False
    """Its heartbeat is overdue."""
    messages: dict[int, str] = {}


class TaskRecord(Struct):
    """All that is stored of one task: its attempts, their children and its ledger."""

    runs: dict[str, RunRecord]
    effects: list[Effect] = []


class RunFilter(Struct, frozen=True, kw_only=True):
    id_prefix: str | None = None
    agent: str | None = None
    session: str | None = None
    task: str | None = None
    number: int | None = None
    state: str | None = None
    cause: str | None = None
    blocker: str | None = None
    tags: dict[str, str] = {}
    since: float | None = None
    roots_only: bool = False
    limit: int = 20
