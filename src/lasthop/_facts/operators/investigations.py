"""A saved investigation, which the console calls a diagnosis. These types are a stored format."""

from enum import StrEnum, auto
from typing import Any

from msgspec import Struct


class InvestigationStatus(StrEnum):
    OPEN = auto()
    MONITORING = auto()
    RESOLVED = auto()


class NoteKind(StrEnum):
    NOTE = auto()
    HYPOTHESIS = auto()
    CONCLUSION = auto()
    STATUS = auto()


class Investigation(Struct, frozen=True, kw_only=True):
    id: str
    title: str
    status: str
    source: str
    """`run`, `error_group`, `runs` or `errors`."""
    query: str
    """The run's id, the group's fingerprint, or the filter as a URL's query."""
    is_truncated: bool = False
    """More matched than the snapshot holds."""
    created_by: str
    created_at: str


class InvestigationFilter(Struct, frozen=True, kw_only=True):
    """All but `status` are about one and the same piece of evidence."""

    status: str | None = None
    run_ids: tuple[str, ...] | None = None
    task: str | None = None
    session: str | None = None
    error_id: str | None = None
    fingerprint: str | None = None
    before: str | None = None
    limit: int = 50


class Evidence(Struct, frozen=True):
    """What was observed of one run or error when the investigation was saved."""

    kind: str
    session: str | None
    facts: dict[str, Any]
    content: dict[str, Any] | None
    """Messages and summaries. None once the session is forgotten."""


class Note(Struct, frozen=True, kw_only=True):
    """What a person said. It is never edited, and stays in sight when withdrawn."""

    id: str
    kind: str
    text: str
    by: str
    at: str
    withdrawn_by: str | None = None
    withdrawn_at: str | None = None
    withdrawn_because: str | None = None


class CaseFile(Investigation, frozen=True, kw_only=True):
    evidence: list[Evidence]
    notes: list[Note]
