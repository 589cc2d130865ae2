"""What the end user is told about a run that did not finish. It holds nothing that is internal to the application."""

from typing import Any

import msgspec
from msgspec import Struct

from lasthop._facts.stored_names import store_under


class Action(Struct, frozen=True, omit_defaults=True):
    """A write, in its tool's own summary."""

    id: str
    summary: str
    reason: str | None = None
    """Why it was not done."""


class Event(Struct, frozen=True, omit_defaults=True):
    kind: str
    at: str
    text: str
    status: str | None = None
    name: str | None = None
    count: int | None = None


class Notice(Struct, frozen=True, kw_only=True):
    """What to tell the end user about a run that has not finished."""

    run_id: str
    agent: str
    session: str | None = None
    task: str | None = None
    attempt: int | None = None
    correlation_id: str
    state: str
    """`queued`, `running`, `slow`, `paused`, `stopped`, `cancelled` or `lost`; or `overdue`, which has no run."""
    terminal_blocker: str | None = None
    cause: str | None = None
    title: str
    explanation: str | None = None
    advice: str | None = None
    """`wait`, `retry`, `decide`, `change` or `ask_admin`."""
    next_step: str | None = None
    retry_at: str | None = None
    retry_in_s: float | None = None
    quiet_s: float | None = None
    retry_safety: str
    retry_effect: str | None = None
    """What a retry will do."""
    retry_gate: str
    """`open`, `confirm` (ask the user first) or `closed`."""
    version: str
    """Changes with the ledger. A confirmation holds only for the version that the user saw."""
    done: list[Action] = []
    under_way: list[Action] = []
    in_doubt: list[Action] = []
    held: list[Action] = []
    allowed: list[Action] = []
    unseen: list[str] = []
    """Tools that the model asked for and that are not declared."""
    unproven: list[Action] = []
    """Writes that failed, and may have changed something first."""
    not_done: list[Action] = []
    not_seen: list[str] = []
    """The kinds of work that may have changed something unrecorded. Each has the text `not_seen.<kind>`."""
    pause_reason: str | None = None
    provider_message: str | None = None
    provider_request_id: str | None = None
    timeline: list[Event] = []
    report: str
    text_keys: dict[str, str]
    """For each field that is a text, its key in the table of texts."""
    errors_path: str | None = None
    """For operators: the console's page of matching errors, relative to the server's root."""

    def to_dict(self) -> dict[str, Any]:
        whole: dict[str, Any] = msgspec.to_builtins(self)
        return whole

    def __str__(self) -> str:
        lists = (self.done, self.under_way, self.in_doubt, self.unproven, self.held, self.not_done, self.allowed)
        marks = ("✓", "…", "?", "?", "✗", "✗", "→")
        actions = [f"{mark} {action.summary}" for mark, each in zip(marks, lists, strict=True) for action in each]
        lines = (self.title, self.explanation, self.pause_reason, *actions, self.next_step, self.retry_effect)
        return "\n".join(filter(None, lines))


store_under("lasthop._diagnosis.notice", Action, Event, Notice)
