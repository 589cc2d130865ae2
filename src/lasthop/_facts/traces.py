"""What is kept of other people's traces: the shape, codes, counts and keyed digests, and no content.

These types are a stored format: add fields at the end, with defaults.
"""

from enum import StrEnum, auto

from msgspec import Struct

from lasthop._facts.facts import Failure, Usage

TRANSCRIPT, PYDANTIC_AI, AI_SDK, ATIF = "transcript", "pydantic-ai", "ai-sdk", "atif"
CLAUDE_CODE, CODEX, GEMINI_CLI, PI = SESSION_LOGS = "claude-code", "codex", "gemini-cli", "pi"
TRANSCRIPTS = frozenset({TRANSCRIPT, PYDANTIC_AI, AI_SDK, ATIF, *SESSION_LOGS})
"""The sources that are conversations, and not spans. The first is messages in a provider's form."""


class Kind(StrEnum):
    MODEL = auto()
    TOOL = auto()
    AGENT = auto()
    CHAIN = auto()
    """A framework's step, which may be the whole run or a small part of it."""
    HTTP = auto()
    """A request to a model's API."""
    OTHER = auto()


class Signal(StrEnum):
    """Exceptions that tracers mark as errors, and that are none."""

    PAUSE = auto()
    CANCEL = auto()
    JUMP = auto()
    OTHER_ARGUMENTS = auto()


class Fault(Struct, array_like=True, gc=False):
    type: str | None = None
    digest: str | None = None
    """Of its message."""
    signal: str | None = None
    failure: Failure | None = None
    """What it says of the provider, if it is a model call's or a provider SDK's."""

    def is_like(self, other: "Fault") -> bool:
        return self.digest == other.digest if self.digest and other.digest else self.type == other.type


class Asked(Struct, array_like=True, gc=False):
    """A tool call. `id` and `digest`, which is of the arguments, are None if the trace does not show them."""

    tool: str
    id: str | None = None
    digest: str | None = None
    is_result_due: bool = True


class ToolAnswer(Struct, array_like=True, gc=False):
    """A tool's result."""

    outcome: str
    id: str | None = None
    tool: str | None = None
    digest: str | None = None
    code: str | None = None
    """The kind of failure that it is, if the tool is a write. As a read's result it may be data."""
    is_raw_error: bool = False
    timeless: str | None = None


class Generation(Struct, array_like=True, gc=False):
    requested: str | None = None
    served: str | None = None
    host: str = ""
    usage: Usage | None = None
    response_id: str | None = None
    resends: int = 0
    calls: list[Asked] | None = None
    """None if the span does not show which tools the model asked for, or that it asked for none."""
    promises_a_call: bool = False
    bad_ending: str | None = None
    question: str | None = None
    scope: str = ""
    """A digest of the tracer's name."""
    call_as_text: str | None = None
    demands_a_call: bool = False
    ignored_demand: tuple[str, ...] | None = None
    tokens_sent: int | None = None
    """These four are as in the facts of a request."""


class SeenSpan(Struct, array_like=True, gc=False):
    id: str
    parent: str | None
    start: float
    end: float | None
    kind: str = Kind.OTHER.value
    is_entry: bool = False
    """Its parent, if any, is in another service."""
    agent: str | None = None
    label: str | None = None
    """What to call the run if no span names an agent."""
    session: str | None = None
    status: int | None = None
    fault: Fault | None = None
    generation: Generation | None = None
    call: Asked | None = None
    results: list[ToolAnswer] = []
    """A tool's own, or those that a model's request brings."""
    unread: list[str] = []
    """The type of each of its parts that was not understood."""
    stands_in: bool = False
    """It was made from its parent's messages, and gives way to any real span of a call."""


class Trace(Struct, omit_defaults=True):
    id: str
    source: str
    spans: list[SeenSpan]
    seen_at: float
    writes: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    is_imported: bool = False
    """Someone asked for it by its file, so it is a run even if it shows no agent."""
    agent: str | None = None
    place: str | None = None
    """Its file and line."""
    tags: dict[str, str] = {}
    unread: dict[str, int] = {}
    """The parts outside its spans that were not understood, by their type."""
    is_partial: bool = False
    """It tells of work that it does not show."""


def message_seq(span_id: str) -> int:
    """Where a span's error message is kept. Facts are numbered anew when a span comes late, so it is below them."""
    return -1 - int(span_id[-15:], 16)
