"""What the end user is told about a run. It holds nothing that is internal to the application."""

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
    version: int | None = None
    """Send it with a decision, which is then refused if someone else has decided meanwhile."""
    at: str | None = None
    """When it was tried, if it needs or has a decision."""
    details: str | None = None
    """The arguments that set it apart from another action with the same summary."""
    revocable_by: str | None = None
    """`user` or `operator`, if such a viewer may take its decision back."""


class Event(Struct, frozen=True, omit_defaults=True):
    kind: str
    at: str
    text: str
    status: str | None = None
    name: str | None = None
    count: int | None = None


class Notice(Struct, frozen=True, kw_only=True):
    """What to tell the end user about a run."""

    run_id: str
    agent: str
    session: str | None = None
    task: str | None = None
    attempt: int | None = None
    asked_at: str | None = None
    """When the task was first asked for."""
    correlation_id: str
    state: str
    """`queued`, `running`, `slow`, `paused`, `stopped`, `cancelled`, `lost`, `finished`, or `overdue` (no run)."""
    terminal_blocker: str | None = None
    cause: str | None = None
    title: str
    explanation: str | None = None
    answer: str | None = None
    """What became of the task's answer, if there was one."""
    changes: str | None = None
    """Of a finished task: that it changed nothing, or that not all of its work was recorded."""
    advice: str | None = None
    """`wait`, `retry`, `check` (there is an answer, so look before a retry), `decide`, `change` or `ask_admin`."""
    next_step: str | None = None
    retry_at: str | None = None
    """When the wait that the provider asked for ends."""
    retry_in_s: float | None = None
    quiet_s: float | None = None
    """Seconds since the run's last step, or by which an agent is overdue."""
    retry_safety: str
    retry_effect: str | None = None
    """What a retry will do."""
    retry_gate: str
    """`open`, `confirm` (ask the user first) or `closed`."""
    version: str
    """Changes with the ledger. A confirmation holds only for the version that the user saw."""
    done: list[Action] = []
    """Writes that happened."""
    under_way: list[Action] = []
    in_doubt: list[Action] = []
    """Writes that may or may not have happened."""
    held: list[Action] = []
    """Calls that were refused, and wait for a person to allow or decline them."""
    allowed: list[Action] = []
    declined: list[Action] = []
    """Until a retry has asked for them again; then they are under `not_done`."""
    not_happened: list[Action] = []
    """Writes that were in doubt, and were found not to have happened."""
    failed: list[Action] = []
    """Of a finished task: writes that failed, and changed nothing."""
    unseen: list[str] = []
    """Tools that the model asked for and that are not declared."""
    unproven: list[Action] = []
    """Writes that failed, and may have changed something first."""
    not_done: list[Action] = []
    """Writes that were asked for and not made."""
    not_seen: list[str] = []
    """The kinds of work that may have changed something unrecorded. Each has the text `not_seen.<kind>`."""
    pause_reason: str | None = None
    provider_message: str | None = None
    provider_request_id: str | None = None
    tags: dict[str, Any] = {}
    """Only those that `shown_tags` names."""
    timeline: list[Event] = []
    report: str
    """The debug report, as text."""
    text_keys: dict[str, str]
    """For each field that is a text, its key in the table of texts."""
    errors_path: str | None = None
    """For operators: the console's page of matching errors, relative to the server's root."""

    def to_dict(self) -> dict[str, Any]:
        """The JSON that the server's `notice` route gives. `str()` gives plain text."""
        whole: dict[str, Any] = msgspec.to_builtins(self)
        return whole

    def __str__(self) -> str:
        lists = {
            "✓": self.done,
            "…": self.under_way,
            "?": self.in_doubt + self.unproven,
            "✗": self.held + self.not_done + self.declined + self.not_happened + self.failed,
            "→": self.allowed,
        }
        actions = [
            f"{mark} {action.summary}" + (f" ({action.details})" if action.details else "")
            for mark, each in lists.items()
            for action in each
        ]
        opening = (self.title, self.explanation, self.pause_reason, self.answer)
        return "\n".join(filter(None, (*opening, *actions, self.changes, self.next_step, self.retry_effect)))


store_under("lasthop._diagnosis.notice", Action, Event, Notice)
