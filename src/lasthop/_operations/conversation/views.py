"""The tree. Every `id` is that of a `Place`, or like one."""

from collections.abc import Iterator

from msgspec import Struct


class Said(Struct):
    role: str
    text: str
    is_history: bool = False
    """It was in the conversation's first request, and before its latest question."""


class FailedTry(Struct):
    id: str
    outcome: str
    text: str


class CallStep(Struct, tag="call", kw_only=True):
    id: str
    tool: str
    arguments: str | None = None
    result: str | None = None
    """Null if it has none, or none on the tape."""
    status: str = "not_seen"
    """`ok`, `failed`, `unknown` or `running`; or `not_seen` if it was asked for and no more is known."""
    started_at: float | None = None
    ended_at: float | None = None
    served: bool = False
    """It did not run: its result is that of an earlier call."""
    effect: str | None = None
    """For a write, its status in the ledger."""
    note: str | None = None
    """Why it was not run."""
    shown_instead: str | None = None
    """What the model was given, if that was not the tool's result."""
    failed_tries: list[FailedTry] = []
    steps: "list[TurnStep | CallStep | AgentStep]" = []
    """What happened inside it."""


class TurnStep(Struct, tag="turn", kw_only=True):
    id: str
    number: int
    model: str | None
    started_at: float
    ended_at: float | None = None
    status: str
    cause: str | None = None
    served: bool = False
    """The reply came from an earlier attempt's tape."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    follows: int | None = None
    """The turn against whose request `new` and `vanished` are reckoned."""
    new: list[Said] = []
    """Without the earlier reply and its calls' results, which stand where they were made."""
    vanished: list[Said] = []
    instructions_as_in: int | None = None
    """It begins a conversation, with the instructions of that turn."""
    tools: list[str] | None = None
    """Those offered, unless they are the same as before."""
    failed_tries: list[FailedTry] = []
    reply: str | None = None
    calls: list[CallStep] = []


class AgentStep(Struct, tag="agent", kw_only=True):
    """A run; or, without a `run_id`, one more conversation within a run."""

    id: str
    name: str
    run_id: str | None = None
    status: str | None = None
    cause: str | None = None
    started_at: float
    ended_at: float | None = None
    steps: "list[TurnStep | CallStep | AgentStep]" = []


AnyStep = TurnStep | CallStep | AgentStep


def inside(step: AnyStep) -> list[AnyStep]:
    return [*step.calls] if isinstance(step, TurnStep) else step.steps


def all_steps(step: AnyStep) -> Iterator[AnyStep]:
    yield step
    for each in inside(step):
        yield from all_steps(each)
