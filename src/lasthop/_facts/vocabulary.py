"""The codes that Lasthop stores and prints. Every set may grow, so stored fields are plain strings."""

from enum import StrEnum, auto

from lasthop._facts.stored_names import store_under


class Mode(StrEnum):
    GUARD = auto()
    OBSERVE = auto()
    OFF = auto()


class State(StrEnum):
    QUEUED = auto()
    RUNNING = auto()
    PAUSED = auto()
    FINISHED = auto()
    STOPPED = auto()
    CANCELLED = auto()
    LOST = auto()
    UNKNOWN = auto()


class Stage(StrEnum):
    """The hops from a model request to the user, in order."""

    PROVIDER_DISPATCH = auto()
    STREAM_ASSEMBLY = auto()
    RESPONSE_PARSE = auto()
    SCHEMA_VALIDATION = auto()
    ORCHESTRATION = auto()
    TOOL_EXECUTION = auto()
    PUBLICATION_VALIDATION = auto()
    PUBLICATION_COMMIT = auto()
    DELIVERY = auto()


class Cause(StrEnum):
    RATE_LIMITED = auto()
    OVERLOADED = auto()
    QUOTA_EXHAUSTED = auto()
    REQUEST_TOO_LARGE = auto()
    CONTEXT_OVERFLOW = auto()
    AUTH_INVALID = auto()
    PERMISSION_DENIED = auto()
    MODEL_NOT_FOUND = auto()
    INVALID_REQUEST = auto()
    HISTORY_MALFORMED = auto()
    CONTENT_FILTERED = auto()
    REFUSED = auto()
    PROVIDER_ERROR = auto()
    GATEWAY_ERROR = auto()
    PROVIDER_TIMEOUT = auto()
    STREAM_INTERRUPTED = auto()
    PARTIAL_TOOL_CALL = auto()
    OUTPUT_TRUNCATED = auto()
    INVALID_JSON = auto()
    EMPTY_RESPONSE = auto()
    UNEXPECTED_CONTENT = auto()
    CONNECTION_FAILED = auto()

    DEADLINE_EXCEEDED = auto()
    CANCELLED = auto()
    CLIENT_DISCONNECTED = auto()
    PROCESS_LOST = auto()
    APPLICATION_ERROR = auto()
    TOOL_FAILED = auto()
    LEDGER_UNAVAILABLE = auto()
    EFFECT_IN_DOUBT = auto()
    EFFECT_IN_FLIGHT = auto()
    RETRY_DIVERGED = auto()
    REPEATED_WRITE = auto()
    KEY_CONFLICT = auto()
    RESULT_UNAVAILABLE = auto()
    REPLAY_DIVERGED = auto()
    BUDGET_EXCEEDED = auto()
    POLICY_VIOLATION = auto()
    SCHEMA_MISMATCH = auto()
    REJECTED = auto()
    READBACK_MISMATCH = auto()
    SEND_FAILED = auto()
    UNKNOWN = auto()


class Retry(StrEnum):
    """Can a retry work?"""

    LATER = auto()
    REGENERATE = auto()
    AFTER_CHANGE = auto()
    NEVER = auto()


class Safety(StrEnum):
    """Can a retry do harm?"""

    SAFE = auto()
    RESUMES = auto()
    NEEDS_DECISION = auto()
    MAY_DUPLICATE = auto()
    UNKNOWN = auto()


class Owner(StrEnum):
    """Whose clock or decision aborted the work."""

    PROVIDER = auto()
    BUSINESS = auto()
    USER = auto()
    UNKNOWN = auto()


class Confidence(StrEnum):
    CONFIRMED = auto()
    PARTIAL = auto()
    UNKNOWN = auto()


class Outcome(StrEnum):
    """How one step went."""

    OK = auto()
    EMPTY = auto()
    FAILED = auto()
    UNKNOWN = auto()


class EffectStatus(StrEnum):
    IN_FLIGHT = auto()
    DONE = auto()
    FAILED = auto()
    IN_DOUBT = auto()
    REFUSED = auto()


class Blindness(StrEnum):
    """Why Lasthop cannot say all that a task has done."""

    NOTHING = auto()
    """An attempt shows no model turn and no declared tool."""
    REQUEST = auto()
    """A request that may have changed something was made outside declared tools."""
    CONNECTION = auto()
    SUBPROCESS = auto()
    HOSTED_TOOL = auto()
    """The provider may have run a tool that acts by itself."""
    MODEL_CALL = auto()
    """A request looked like a model call, and could not be read."""
    UNDECLARED_TOOL = auto()
    UNGUARDED_TOOL = auto()
    """The conversation shows that a declared tool ran, and the gate never met it."""
    UNPROVEN_FAILURE = auto()
    UNRECORDED = auto()
    """Facts are missing, a reply could not be read, or work went on in another task or outside any run."""
    UNREAD_PART = auto()
    """An imported file has a part that was not understood."""


class Skip(StrEnum):
    """Why a write that was asked for was not made."""

    ASKED_TWICE = auto()
    STALE = auto()
    DONE_IN_LINKED_TASK = auto()
    DECLINED = "declined_by_person"


NOT_RUN = (Skip.STALE.value, Skip.DECLINED.value)
"""The caller of such a call gets a failure with this code, though nothing has failed."""


class Layer(StrEnum):
    """What a retry repeats."""

    TRANSPORT = auto()
    GENERATION = auto()
    STEP = auto()


class BlockStep(StrEnum):
    """What can happen to a revision after it is proposed."""

    PREVIEWED = auto()
    VALIDATED = auto()
    REJECTED = auto()
    COMMITTED = auto()
    MISMATCHED = auto()
    OFFERED = auto()
    EMITTED = auto()
    SEND_FAILED = auto()
    RECEIVED = auto()
    RENDERED = auto()


class Repair(StrEnum):
    REPAIRED = auto()
    NOT_REPAIRED = auto()
    UNKNOWN = auto()


class TapeState(StrEnum):
    COMPLETE = auto()
    PARTIAL = auto()
    EXPIRED = auto()
    OFF = auto()


FAILED_STATES = (State.STOPPED.value, State.LOST.value)
STOPPED_STATES = (*FAILED_STATES, State.CANCELLED.value)
CANCELLING_CAUSES = (Cause.CANCELLED, Cause.CLIENT_DISCONNECTED)
FUTILE_RETRIES = (Retry.NEVER, Retry.AFTER_CHANGE)
SUCCESSES = (Outcome.OK, Outcome.EMPTY)
HALT_CAUSES = frozenset(
    {
        *(Cause.DEADLINE_EXCEEDED, Cause.CANCELLED, Cause.LEDGER_UNAVAILABLE, Cause.EFFECT_IN_DOUBT),
        *(Cause.EFFECT_IN_FLIGHT, Cause.RETRY_DIVERGED, Cause.REPEATED_WRITE, Cause.KEY_CONFLICT),
        *(Cause.RESULT_UNAVAILABLE, Cause.REPLAY_DIVERGED, Cause.BUDGET_EXCEEDED, Cause.POLICY_VIOLATION),
    }
)
PUBLICATION_CAUSES = frozenset({Cause.REJECTED, Cause.READBACK_MISMATCH, Cause.SEND_FAILED})
STAGES = frozenset(stage.value for stage in Stage)


store_under("lasthop._facts.vocabulary", State, Stage, Cause, Retry, Safety, Owner)
store_under("lasthop._facts.vocabulary", Confidence, Outcome, EffectStatus, Layer, BlockStep, Repair, TapeState)


class FindingCode(StrEnum):
    TOOL_LOOP = auto()
    """One run makes the same call with the same result 3 times, in any order, times and durations aside. Or a tool
    meets the same failure in 3 turns with varied arguments, with no success and no answer to the user between; in 5, if
    it works later. Not if the tool `polls` or tells the time, and not for a step retry."""
    CALL_AS_TEXT = auto()
    """The last reply made no call, and wrote one of an offered tool as markup, JSON or code. Not if it only explains or
    reports a call, or if your code then ran the tool."""
    ACTION_MISSING = auto()
    """The run finished without a tool that its policy's `require` names, or a reply lacked the call that `tool_choice`
    demanded. Not if the record has gaps or the call's outcome is unknown, and not if the model was asked again and
    obeyed."""
    WRITE_REPEATED = auto()
    """The same write took effect twice in the task, as it can in `observe` mode. Not if it is `repeatable`, or a
    person allowed it."""
    WRITE_SUPPRESSED = auto()
    """An attempt asked for a write twice, and got its first result."""
    POSSIBLE_DUPLICATE = auto()
    """The model made a write, and had not been shown what a linked task did with the same tool."""
    EFFECT_DUPLICATED = auto()
    """A write's late result contradicts the decision on it."""
    TOOL_UNGUARDED = auto()
    """A request holds the result of a declared tool, and Lasthop saw no call of that tool in the task. Not if the
    result is an error or a rejection."""
    TOOL_ERROR_AS_DATA = auto()
    """An error-shaped result or a login page was in a request that the provider accepted. Not if it was typed,
    flagged `is_error`, or is in an earlier run's part of the history."""
    ORPHANED_TOOL_CALL = auto()
    """A request held a call without its result, or a result without its call. Not if the provider holds the call, as
    with `previous_response_id`."""
    CONTEXT_LOST = auto()
    """A request continues a conversation of this run, or of the agent's run before it in the session, and earlier calls
    or answers are gone. Not if a new message stands in their place, or a message or a changed system prompt says that
    steps were removed or summarised. Between runs, not for an edited message or a history that keeps only the text."""
    REVISION_MISSING = auto()
    """An answer was committed, and the next request of its conversation has a draft or nothing in its place. Not if a
    message quotes it, the system prompt has changed, or steps are marked as removed."""
    PROMPT_TRUNCATED = auto()
    """The provider counted under three quarters as many input tokens as the request has words. Not if a cache explains
    the count, or the provider holds the history or was asked to shorten it."""
    SUMMARISER_FAILED = auto()
    """The summariser of `fit` raised, or returned no text or too much, so steps were removed without a summary."""
    HISTORY_REPAIRED = auto()
    """`fit` was given a call without its result, or a result without its call or apart from it, and mended that."""
    PIN_MISSING = auto()
    """A request lacks a pin's exact text. Not if the provider holds the history, and not for a summariser's request."""
    CONTEXT_OVER_LIMIT = auto()
    """A request's reported input was above `run(context_limit=)` or the last `fit`'s limit, or overflowed the model."""
    RETRY_AMPLIFICATION = auto()
    """One question was sent 6 times or more, or an outer retry twice set off the SDK's."""
    CHILD_FAILED = auto()
    """A descendant stopped or is lost."""
    MODEL_CHANGED = auto()
    """Another model served the call, or another was asked the same question after a failure. Not for a dated snapshot
    or a published alias, or the first model behind an Azure deployment or a router."""
    COST_OUTLIER = auto()
    """With its children, a run cost over 5 times the median of the agent's previous 50 finished tasks, and over twice
    their ninth decile. Tokens are compared too. Not with fewer than 10 such tasks, or under 2,000 tokens."""
    LIMIT_UNENFORCEABLE = auto()
    """A budget missed a usage, a price or the store; or pins could not be read."""
    BUDGET_EXCEEDED = auto()
    """In `observe` mode, a budget would have halted the run."""
    POLICY_VIOLATION = auto()
    """In `observe` mode, a rule would have halted the run."""


store_under("lasthop._facts.finding_codes", FindingCode)
