"""The failures that raise no error. The manual's reference is made from these descriptions."""

from enum import StrEnum, auto

from lasthop._facts.stored_names import store_under


class FindingCode(StrEnum):
    TOOL_LOOP = auto()
    """One run makes the same call with the same result 3 times, in any order. Not if the tool `polls`, and not for a
    step retry."""
    WRITE_REPEATED = auto()
    """The same write took effect twice in the task, as it can in `observe` mode. Not if it is `repeatable`, or a
    person allowed it."""
    WRITE_SUPPRESSED = auto()
    """An attempt asked for a write twice, and got its first result."""
    EFFECT_DUPLICATED = auto()
    """A write's late result contradicts the decision on it."""
    TOOL_ERROR_AS_DATA = auto()
    """An error-shaped result was in a request that the provider accepted. Not if it was typed, flagged `is_error`, or
    is in an earlier run's part of the history."""
    ORPHANED_TOOL_CALL = auto()
    """A request held a call without its result, or a result without its call. Not if the provider holds the call, as
    with `previous_response_id`."""
    CONTEXT_LOST = auto()
    """A request continues a conversation of this run, and earlier calls or answers are gone. Not if a new message
    stands in their place, or a message or a changed system prompt says that steps were removed or summarised."""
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
