"""The feed of what needs attention, and its way to each destination. These types are a stored format."""

import fnmatch
from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from msgspec import Struct


class EventType(StrEnum):
    DECISION_NEEDED = "decision.needed"
    DECISION_MADE = "decision.made"
    DECISION_TAKEN_BACK = "decision.taken_back"
    RUN_STOPPED = "run.stopped"
    RUN_LOST = "run.lost"
    DEAD_LETTER_ADDED = "dead_letter.added"
    AGENT_OVERDUE = "agent.overdue"
    ERROR_GROUP_ADDED = "error_group.added"
    SURGE_DETECTED = "surge.detected"
    ALERT_TEST = "alert.test"


class FeedEvent(Struct, frozen=True):
    id: str
    """Until it is stored, a text that is the same wherever and whenever the same thing is noticed."""
    type: str
    at: float
    data: dict[str, Any]
    """Ids and codes, and no content."""
    path: str
    """Of its page in the console."""


class EventChoice(NamedTuple):
    """Patterns such as `decision.*`. None of them matches everything."""

    types: Sequence[str] = ()
    agents: Sequence[str] = ()

    def takes(self, event: FeedEvent) -> bool:
        return _matches(event.type, self.types) and _matches(event.data.get("agent"), self.agents)


class Gathering(Struct, omit_defaults=True):
    """Events of one type, agent and cause, which wait to see whether they are a storm."""

    first: list[FeedEvent] = []
    """As many as would be sent one by one."""
    count: int = 0
    shared: dict[str, Any] = {}
    """The data that is the same in all of them."""
    opened_at: float = 0
    latest_at: float = 0
    sent_at: list[float] = []
    """When the latest single alerts were made."""
    storm_sent_at: float = 0


class Delivery(NamedTuple):
    destination: str
    alert: FeedEvent
    attempts: int
    """This one included."""


class DestinationStatus(Struct, frozen=True):
    name: str
    seen_at: float
    """When a process that has it last looked for work."""
    delivered_at: float | None
    failing_since: float | None
    error: str | None
    waiting: int
    given_up: int


class SweepStatus(Struct, frozen=True):
    """Of one process that looks for events."""

    process: str
    at: float
    error: str | None


def types_matching(patterns: Sequence[str]) -> list[str]:
    """Raises ValueError for a pattern that matches none, since its alerts would silently never come."""
    for pattern in patterns:
        if not any(_matches(kind, [pattern]) for kind in EventType):
            raise ValueError(f"takes {', '.join(EventType)}, or a pattern such as decision.*; not {pattern!r}")
    return [kind.value for kind in EventType if _matches(kind, patterns)]


def _matches(value: str | None, patterns: Sequence[str]) -> bool:
    return not patterns or any(value == each or fnmatch.fnmatchcase(value or "", each) for each in patterns)
