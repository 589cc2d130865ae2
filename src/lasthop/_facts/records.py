"""What travels to the store beside facts, and what comes back from it."""

from collections.abc import Iterable, Sequence, Sized
from typing import Any, NamedTuple

from msgspec import Struct

from lasthop._facts.effects import Effect, Settlement, TurnKnowledge
from lasthop._facts.facts import AnyFact
from lasthop._facts.limits import Limits
from lasthop._facts.spending import Judgement, Spend
from lasthop._facts.tape import Tape, TapePiece

Cursor = tuple[float, str]
"""A place in a list. The id sets apart rows whose times are equal."""
MAX_ID_LENGTH = 500
"""Of an id that an application gives, such as a session's or a task's."""


def session_key(session: str) -> str:
    """The stored name of a session's conversation, and of the counter that numbers its runs."""
    return f"session:{session}"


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
    tape_days: float = 0
    replay_of: str | None = None
    host: str = ""
    pid: int = 0
    versions: dict[str, str] = {}
    queued_at: float | None = None
    depth: int = 0
    opened_in: int | None = None
    """The `seq` with which its parent's tool call began, if it was opened inside one."""
    limits: tuple[Limits, ...] = ()
    """Its ancestors' and its own."""
    claim: str | None = None
    """In a worker: it may write only while this claim holds its session."""
    source: str | None = None
    """The format from which it was imported, and `place` the file and line."""
    place: str | None = None
    trace_id: str | None = None
    resumes: bool = True
    carry_over: float = 0
    """The gate also looks at tasks that are linked within this many seconds."""
    through_gateway: bool = False
    shown_tags: tuple[str, ...] = ()
    """The names of the tags that the end user may see. Whoever serves the notice may lack that setting."""

    @property
    def conversation(self) -> str:
        """The runs that share this value store each message once between them."""
        return self.task_key if self.session is None else session_key(self.session)

    @property
    def series(self) -> str:
        """The sequence that numbers this run: its session's, or its agent's if it has none."""
        return f"agent:{self.agent}" if self.session is None else session_key(self.session)


class Message(Struct, frozen=True):
    """Redacted text that belongs to one fact. It is content, so it expires."""

    run_id: str
    seq: int
    text: str
    shareable: str
    """The same without its echoes of prompts, replies and arguments."""
    expires_at: float


class Pin(Struct, frozen=True):
    conversation: str
    text: str
    at: float
    is_removed: bool = False


class Evaluated(Struct, frozen=True):
    run_id: str
    judgement: Judgement
    at: float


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
    tape: list[TapePiece] = []
    knowledge: list[TurnKnowledge] = []
    pins: list[Pin] = []
    evaluated: list[Evaluated] = []
    dropped: int = 0
    """Records that this process had to drop since its last batch."""

    @property
    def size(self) -> int:
        others: tuple[Sized, ...] = (
            self.messages,
            self.settlements,
            self.tape,
            self.knowledge,
            self.pins,
            self.evaluated,
        )
        return sum(len(run.facts) for run in self.runs) + sum(map(len, others))


class RunRecord(Struct):
    header: RunHeader
    facts: list[AnyFact]
    number: int | None = None
    attempt: int | None = None
    silent: bool = False
    """Its heartbeat is overdue."""
    messages: dict[int, Message] = {}
    taped_calls: int = 0
    """How many of its requests and tool calls are whole on the tape."""
    content_is_gone: bool = False
    """It is older than its tape's life, or its session was forgotten."""
    heartbeat_at: float = 0
    retry_granted_at: float | None = None
    judgements: list[Judgement] = []
    predecessors: list[Spend] = []
    """What the agent's tasks before it spent."""
    previous: RunFacts | None = None
    """The agent's latest finished run of another task in the session, if this one may go on from it."""


class LinkedTask(Struct):
    """Another task of the same agent and session. One of the two began while the other had a notice of its stop."""

    task_key: str
    gap_s: float
    """From that stop to that beginning."""
    effects: list[Effect]


class TaskRecord(Struct):
    """All that is stored of one task: its attempts, their children and its ledger."""

    runs: dict[str, RunRecord]
    effects: list[Effect] = []
    """As they read now: a write whose run is gone is in doubt."""
    receipts: set[tuple[str, str]] = set()
    """Revisions' ids, each with what a client has acknowledged of it."""
    linked: list[LinkedTask] = []
    """Loaded only while the task is unfinished."""

    def family_of(self, run_id: str) -> list[str]:
        """The run and its descendants."""
        family = [run_id]
        for parent in family:
            family += [run.header.id for run in self.runs.values() if run.header.parent_id == parent]
        return family


class RunFilter(Struct, frozen=True, kw_only=True):
    id_prefix: str | None = None
    ids: tuple[str, ...] | None = None
    agent: str | None = None
    session: str | None = None
    task: str | None = None
    task_key: str | None = None
    number: int | None = None
    attempt: int | None = None
    finding: str | None = None
    """See `_operations/findings.py` first."""
    state: str | None = None
    cause: str | None = None
    blocker: str | None = None
    tags: dict[str, str] = {}
    since: float | None = None
    until: float | None = None
    roots_only: bool = False
    live_only: bool = False
    before: Cursor | None = None
    limit: int = 20

    @classmethod
    def of_ids(cls, ids: Sequence[str]) -> "RunFilter":
        return cls(ids=tuple(ids), limit=len(ids))

    def cursor_at(self, run: RunRecord) -> Cursor:
        """A session's runs are listed by number, and others by time."""
        return (run.header.started_at if self.session is None else run.number or 0), run.header.id


class EffectFilter(Struct, frozen=True, kw_only=True):
    id_prefix: str | None = None
    task_key: str | None = None
    agent: str | None = None
    session: str | None = None
    task: str | None = None
    status: str | None = None
    before: Cursor | None = None
    limit: int = 50


class TaskLedger(Struct):
    """A copy of one task's effects as stored, oldest first, up to `revision`."""

    task_key: str
    revision: int = 0
    effects: dict[str, Effect] = {}

    def take(self, changed: Iterable[Effect]) -> None:
        self.effects.update((effect.id, effect) for effect in changed)


class Past(Struct):
    """What earlier attempts left for this one."""

    effects: list[Effect] = []
    knowledge: list[TurnKnowledge] = []
    tape: Tape | None = None
    """That of the attempt which made the last write, unless the task is paused."""
    last_write_at: float = 0
    is_paused: bool = False
    ended_by_a_tool: bool = False
    feedback: dict[str, str] = {}
    """By the id of the rejected revision."""


class Tally(NamedTuple):
    bucket: int
    agent: str
    state: str
    blocker: str | None
    cause: str | None
    runs: int


class TapeRead(Struct, frozen=True):
    id: str
    run_id: str
    at: float
    reader: str
    purpose: str
    is_verified: bool | None = None
