"""What the checks compare: what the processes and the service saw, and what the store says."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class SeenRun:
    """In its own process's word."""

    process: str
    began: float
    steps: int | None = None
    """None if it never came to the end of its `with` block."""
    has_raised: bool = False
    was_killed: bool = False
    """Its process was, at any time."""
    is_flushed: bool = False
    """After it had ended, `flush()` returned True in its process."""
    may_drop: bool = False
    """Its process has a small queue."""
    was_reset: bool = False
    """A reset of its session was asked for after it had begun."""

    @property
    def is_cut_short(self) -> bool:
        return self.was_killed and self.steps is None


@dataclass(frozen=True)
class StoredRun:
    state: str
    has_ended: bool = True
    steps: int = 0
    facts_missing: int = 0
    turns: int = 0
    attempt: int | None = 1
    task: str | None = None
    retry_safety: str = "resumes"
    admits_a_gap: bool = False
    """It lists a write that is not done, or something unseen."""


@dataclass(frozen=True)
class SeenWrite:
    """One call, in its caller's word."""

    vendor: str
    run: str
    bill_for: str | None = None
    """The vendor on the bill that the caller got."""
    halt: str | None = None
    follows_a_doubt: bool = False
    """Another call of its task was still open, had failed, or had met a fault."""
    ignores_a_write: bool = False
    """Its run went on after a failure, which the service had applied all the same."""
    is_superseded: bool = False
    """It began after a reset had ended its run."""


@dataclass(frozen=True)
class AppliedBill:
    vendor: str
    run: str = ""
    task: str | None = None
    at: float = 0


@dataclass
class Evidence:
    bills: list[AppliedBill] = field(default_factory=list)
    writes: list[SeenWrite] = field(default_factory=list)
    messages_typed_again: int = 0
    called_safe: list[tuple[str, float]] = field(default_factory=list)
    """The tasks whose retry an application was told is safe, and when it asked."""
    ledger: dict[str, list[str]] = field(default_factory=dict)
    """The statuses of each vendor's effects."""
    seen_runs: dict[str, SeenRun] = field(default_factory=dict)
    stored_runs: dict[str, StoredRun] = field(default_factory=dict)
    counted_drops: int = 0
    acknowledged_wakes: set[str] = field(default_factory=set)
    handled_wakes: set[str] = field(default_factory=set)
    """A handler that was given them ran to its end."""
    dead_wakes: set[str] = field(default_factory=set)
    reset_wakes: set[str] = field(default_factory=set)
    """Their session was reset after they were sent."""
    untold_doubts: list[str] = field(default_factory=list)
    """The effects that wait for a person, and have no event."""
    events: int = 0
    alerted_events: int = 0
    """Those that reached the webhook, alone or counted in a storm."""
    acknowledged_spans: set[tuple[str, str]] = field(default_factory=set)
    """The ids of the trace and the span."""
    whole_traces: set[str] = field(default_factory=set)
    """All their spans were acknowledged."""
    stored_spans: set[tuple[str, str]] = field(default_factory=set)
    breakages: list[str] = field(default_factory=list)
