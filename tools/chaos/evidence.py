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


@dataclass
class Evidence:
    bills: list[str] = field(default_factory=list)
    """The vendor of each write that the service applied."""
    ledger: dict[str, list[str]] = field(default_factory=dict)
    """The statuses of each vendor's effects."""
    seen_runs: dict[str, SeenRun] = field(default_factory=dict)
    stored_runs: dict[str, StoredRun] = field(default_factory=dict)
    counted_drops: int = 0
    acknowledged_wakes: set[str] = field(default_factory=set)
    handled_wakes: set[str] = field(default_factory=set)
    """A handler that was given them ran to its end."""
    dead_wakes: set[str] = field(default_factory=set)
    acknowledged_spans: set[tuple[str, str]] = field(default_factory=set)
    """The ids of the trace and the span."""
    whole_traces: set[str] = field(default_factory=set)
    """All their spans were acknowledged."""
    stored_spans: set[tuple[str, str]] = field(default_factory=set)
    breakages: list[str] = field(default_factory=list)
