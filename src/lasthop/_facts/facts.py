"""What a run records. Facts hold ids, codes and counts, never content.

These types are a stored format: add fields with defaults, and never rename or reuse a tag.
"""

from typing import Any

from msgspec import Struct

from lasthop._facts.causes import describe
from lasthop._facts.limits import Breach
from lasthop._facts.stored_names import store_under

SEQS_PER_PROCESS = 1 << 32
"""Each process that records into a run numbers its facts in a range of its own. The run's owner has range 0."""


class Failure(Struct, frozen=True, omit_defaults=True):
    stage: str
    cause: str
    retry: str | None = None
    retry_after_s: float | None = None
    timeout_owner: str | None = None
    by: str | None = None
    """Who cancelled the run."""
    error_type: str | None = None
    location: str | None = None
    """File name and line where an exception was raised."""
    source: str | None = None
    """The id of the fact that first recorded this failure. Its message is kept under that id."""
    inferred: bool = False
    breach: Breach | None = None
    subject: str | None = None
    """The block that it is about, with the reason code."""

    @classmethod
    def of(cls, stage: str, cause: str, **details: Any) -> "Failure":
        """A failure with its cause's usual retry advice, unless `retry=` says otherwise."""
        details.setdefault("retry", describe(cause).retry)
        return cls(stage, cause, **details)

    @property
    def code(self) -> str:
        return f"{self.stage}:{self.cause}"


class BilledPart(Struct, omit_defaults=True):
    counts: dict[str, int]
    """By the units of genai-prices, such as `output_image_tokens`."""
    model: str | None = None
    """If it is not the one that served the reply."""


class Usage(Struct, omit_defaults=True):
    """None is "not reported". Input includes cached tokens."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    thought_tokens: int | None = None
    """Reasoning that the provider bills on top of `output_tokens`, as Gemini and xAI do."""
    cost_usd: float | None = None
    charges: tuple[BilledPart, ...] = ()
    """All that was billed, where the counts above do not tell it."""
    terms: dict[str, str] = {}
    """What else the price depends on, such as the `service_tier`."""


class ProposedCall(Struct, omit_defaults=True):
    tool: str
    declared: bool = False
    """Whether the process had a `lasthop.tool` of this name."""
    by_provider: bool = False
    """No code of the user's runs it: the provider does, in its sandbox, or it only carries structured output."""
    digest: str | None = None


class ShownResult(Struct, omit_defaults=True):
    """A tool's result, the first time that a request of this run holds it."""

    digest: str
    outcome: str
    proposed_by: int | None = None
    """The request whose reply asked for the call, if it is this run's, and `position` the call's place in it."""
    position: int = 0
    is_raw_error: bool = False
    tool: str | None = None
    """Set for an undeclared tool, whose call may be an earlier run's, as after an approval."""
    is_replaced: bool = False
    """It answers the call with something else than the tool returned."""
    timeless: str | None = None
    """The digest without its times and durations, if it has any."""


class Outline(Struct, frozen=True, omit_defaults=True):
    """A conversation's latest messages. `_rules/outlines.py` makes the marks, and the store keys them."""

    marks: tuple[str, ...]
    question: int = 0
    """The place of what its run was asked. The marks before it came with the history."""
    is_cut: bool = False
    """It has earlier messages too."""
    system: str = ""
    has_marker: bool = False
    """A message says that steps were removed or summarised."""
    system_has_marker: bool = False
    line_ends: tuple[str, ...] = ()
    """Those of the user's latest messages, which may quote an answer."""


class Fact(Struct, tag_field="kind", omit_defaults=True, gc=False):
    seq: int
    at: float

    @property
    def seq_range(self) -> int:
        return self.seq // SEQS_PER_PROCESS


class Attached(Fact, tag="attached"):
    """A process began to record into this run."""

    pid: int


class Imported(Fact, tag="imported"):
    """The run was read from a trace, so it has no heartbeat."""

    missing_parents: int = 0
    unread: dict[str, int] = {}
    """The parts of its file that were not understood, by their type."""
    is_partial: bool = False
    """Its file tells of work that it does not show."""


class StageEntered(Fact, tag="stage_entered"):
    name: str


class StageLeft(Fact, tag="stage_left"):
    entered: int
    outcome: str = "ok"
    failure: Failure | None = None


class RequestSent(Fact, tag="request_sent"):
    turn: int
    """The `seq` of the turn's first request."""
    api: str
    host: str
    model: str | None = None
    offers_undeclared: bool = False
    layer: str | None = None
    """Set if this request is a retry."""
    served: bool = False
    """The reply came from a tape."""
    repeats: int | None = None
    """The failed turn whose question this new turn asks again."""
    results: tuple[ShownResult, ...] = ()
    orphans: int = 0
    """Calls without a result in its history, and results without a call."""
    lost: int = 0
    """Steps that the request before it held, and that are gone with no marker."""
    pins_missing: int = 0
    context_limit: int | None = None
    feedback: tuple[str, ...] = ()
    """The rejected revisions whose feedback it holds."""
    prompt_differed: bool = False
    """It was served the reply to a request that had the same tools and turns of the model, and another prompt."""
    is_poll: bool = False
    """It fetches the reply that the turn's first request left to the background."""
    messages: int = 0
    """How many it holds, with its system prompt. 0 is unknown."""
    outline: Outline | None = None
    """Set if it may go on from an earlier run, or from a committed revision."""
    demands_a_call: bool = False
    failure: Failure | None = None
    """Of the reply before it, which only its history shows: the client joined calls that shared an index."""


class ResponseBegan(Fact, tag="response_began"):
    request: int
    status: int | None
    """None if an imported trace does not state it."""
    provider_request_id: str | None = None


class RequestEnded(Fact, tag="request_ended"):
    request: int
    outcome: str
    failure: Failure | None = None
    streamed: bool = False
    served_model: str | None = None
    usage: Usage | None = None
    calls: tuple[ProposedCall, ...] = ()
    unseen_calls: bool = False
    """The caller may have got tool calls that are not in `calls`."""
    price_as: str | None = None
    """The model and `price_at` the address by which the store prices `usage`."""
    price_at: str | None = None
    has_unknown_ending: bool = False
    is_continued: bool = False
    """The provider said that another request brings the rest of the reply."""
    unless_sent_back: Failure | None = None
    """The provider paused the turn. This ends the run if no request follows."""
    call_as_text: str | None = None
    """The offered tool whose call the reply wrote into its text, where it made none."""
    ignored_demand: tuple[str, ...] | None = None
    """Set if it lacks the call that the request demanded: of one of these tools, or of any if there are none."""
    tokens_sent: int | None = None
    """The fewest that the request can have had. Set only if `usage` has far fewer."""
    outline: Outline | None = None
    """Set for an answer in a session, from which a later run may go on."""
    unless_called: Failure | None = None
    """The client may have joined calls that shared an index. This ends the run if no call or request follows."""


class Withheld(Fact, tag="withheld"):
    """A limit kept this request's reply from the caller, so none of its calls ran."""

    request: int


class ToolStarted(Fact, tag="tool_started"):
    tool: str
    effect_id: str | None = None
    """Set for writes."""
    served: bool = False
    """It did not run: its result came from the ledger or a tape."""
    suppressed: bool = False
    """This attempt had made the same write before."""
    is_retry: bool = False
    digest: str | None = None
    """Equal for equal calls within one run, as a result's is for equal results. Its key is never stored."""
    polls: bool = False
    origin: tuple[int, int] | None = None
    """The request of this run whose reply asked for it, and the call's place in that reply."""
    skip: str | None = None
    """Set for a write that was not made, where the user must be told so."""


class ToolEnded(Fact, tag="tool_ended"):
    started: int
    outcome: str
    failure: Failure | None = None
    code: str | None = None
    """The kind of failure that the tool returned."""
    digest: str | None = None
    effect: str | None = None
    """The status of an imported write, which no ledger holds."""
    timeless: str | None = None
    """The digest without the result's times and durations, if it has any."""


class Breached(Fact, tag="breached"):
    breach: Breach
    is_enforced: bool


class Unenforced(Fact, tag="unenforced"):
    """A limit did not see all that it should count."""

    rule: str
    missing: str
    """`usage`, `price`, `store` or `pins`."""


class FitFault(Fact, tag="fit_fault"):
    """`fit` had to work around something."""

    summariser: str | None = None
    """How it failed: `raised`, `empty` or `too_long`."""
    unanswered: int = 0
    """Calls without a result. `strays` are results without a call, and `misplaced` those that stood apart from it."""
    strays: int = 0
    misplaced: int = 0


class BlockNamed(Fact, tag="block_named"):
    block: str


class RevisionProposed(Fact, tag="revision_proposed"):
    block: str
    revision: str
    digest: str
    """The store keys it with its secret."""
    turn: str | None = None
    """The id of the turn's first request, which may be another run's."""
    is_turn_inferred: bool = False
    """No reply holds the content as it is, so this is the one turn that wrote since the last revision."""
    outline: Outline | None = None
    """Set for a text that is a conversation's answer: that conversation, which should go on with it."""
    marks: tuple[str, ...] = ()
    """Its own, that of its last words, and that of a reply which says the same."""


class RevisionStep(Fact, tag="revision_step"):
    block: str
    revision: str
    step: str
    failure: Failure | None = None
    reason: str | None = None
    has_feedback: bool = False
    sequence: int = 0
    """From 1, for a step that issued a receipt. `proof` is then that receipt's hash."""
    proof: str | None = None


class Awaiting(Fact, tag="awaiting"):
    """A framework stopped to wait for a person. The next turn, or a call of `tool`, ends the wait."""

    tool: str = ""
    is_over: bool = False
    """The person has answered."""


class Paused(Fact, tag="paused"):
    pass


class Handled(Fact, tag="handled"):
    """The application called `run.finish()`."""


class Recovered(Fact, tag="recovered"):
    """A child had a healthy turn after this run's last one had failed."""


class BlindSpot(Fact, tag="blind_spot"):
    """Work that may write went on where this task's ledger does not reach."""

    what: str = "unrecorded"
    """A `Blindness`."""
    name: str = ""
    """The host, program or tool."""
    pid: int = 0
    """A subprocess's. It is no blind spot if it records into the task itself."""


class RuledOut(Fact, tag="ruled_out"):
    """A reply has shown that this blind spot changed nothing."""

    blind_spot: int


class Crashed(Fact, tag="crashed"):
    """A failure that is not the run's own ending, such as the crash of a process under `lasthop exec`."""

    failure: Failure


class RunEnded(Fact, tag="run_ended"):
    failure: Failure | None = None
    exit_status: int | None = None
    """Set by `lasthop exec`; negative for a signal."""
    unpublished: Failure | None = None
    """A rejection, mismatch or failed send in this attempt that nothing made up for."""


AnyFact = (
    Attached
    | Imported
    | StageEntered
    | StageLeft
    | RequestSent
    | ResponseBegan
    | RequestEnded
    | Withheld
    | ToolStarted
    | ToolEnded
    | Breached
    | Unenforced
    | FitFault
    | BlockNamed
    | RevisionProposed
    | RevisionStep
    | Awaiting
    | Paused
    | Handled
    | Recovered
    | BlindSpot
    | RuledOut
    | Crashed
    | RunEnded
)


def fact_id(run_id: str, seq: int) -> str:
    return f"{run_id}:{seq}"


store_under("lasthop._facts.facts", Failure)
