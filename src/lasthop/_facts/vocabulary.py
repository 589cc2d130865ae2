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
