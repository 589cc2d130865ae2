"""The filters that the API and the console's pages both take from the URL."""

import time
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from lasthop._diagnosis.verdicts.ending import BLOCKERS
from lasthop._facts.error_records import LEVELS, ErrorFilter
from lasthop._facts.moments import moment, span
from lasthop._facts.operators.events import types_matching
from lasthop._facts.operators.investigations import InvestigationFilter, InvestigationStatus
from lasthop._facts.records import Cursor, EffectFilter, RunFilter
from lasthop._facts.redaction import redact_id, redact_text, storable
from lasthop._facts.vocabulary import Cause, EffectStatus, FindingCode, State
from lasthop.web._paging import read_cursor


def _one_of(known: Iterable[str]) -> Any:
    choices = [str(choice) for choice in known]

    def check(value: str) -> str:
        if value not in choices:
            raise ValueError(f"must be one of {', '.join(choices)}; not {value!r}")
        return value

    return Annotated[str, AfterValidator(check), Field(json_schema_extra={"enum": [*choices]})]


def _is_readable_by(read: Callable[[str], object]) -> AfterValidator:
    """The text itself is kept, since a page shows it again in its form."""

    def check(text: str) -> str:
        read(text)
        return text

    return AfterValidator(check)


def _moment(text: str) -> float:
    return moment(text, time.time(), UTC)


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"takes a time zone such as Europe/Berlin, not {name!r}") from None


def problem_in(error: Mapping[str, Any]) -> str:
    """One of pydantic's errors, as a sentence."""
    name = next((part for part in reversed(error["loc"]) if isinstance(part, str)), "the request")
    if error["type"] == "extra_forbidden":
        return f"There is no parameter {name!r}."
    own = error["msg"].removeprefix("Value error, ")
    return f"{name}: {own}." if own == error["msg"] else f"{name} {own}."


def _tag(text: str) -> tuple[str, str]:
    name, equals, value = redact_id(text).partition("=")
    if not (name and equals):
        raise ValueError(f"takes NAME=VALUE, not {text!r}")
    return name, value


def _event_types(given: list[str]) -> list[str]:
    patterns = [pattern.strip() for each in given for pattern in each.split(",")]
    types_matching(patterns)
    return patterns


Id = Annotated[str, Field(max_length=1000), AfterValidator(redact_id)]
Words = Annotated[str, Field(max_length=10_000), AfterValidator(lambda text: redact_text(text).strip())]
_Moment = Annotated[
    str, _is_readable_by(_moment), Field(description="An age such as 30m or 7d, today, yesterday, or an ISO time.")
]
_Tags = Annotated[list[Annotated[str, _is_readable_by(_tag)]], Field(max_length=64, description="NAME=VALUE")]
_State, _Cause, _Blocker = _one_of(State), _one_of(Cause), _one_of(BLOCKERS)
_Finding = _one_of(FindingCode)
_Level, _EffectStatus, _Status = _one_of(LEVELS), _one_of(EffectStatus), _one_of(InvestigationStatus)


class StrictQuery(BaseModel):
    # A misspelt filter would otherwise match everything.
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: dict[str, Any]) -> dict[str, Any]:
        """A form sends its empty fields too, and links gather parameters of their own."""
        kept = {name: [*filter(None, value)] if isinstance(value, list) else value for name, value in given.items()}
        return {name: value for name, value in kept.items() if value != "" and not name.startswith(("_", "utm_"))}


class PagedQuery(StrictQuery):
    cursor: Annotated[str, _is_readable_by(read_cursor)] | None = None
    limit: int = Field(default=50, ge=1, le=1000)

    @property
    def before(self) -> Cursor | None:
        return None if self.cursor is None else read_cursor(self.cursor)


class _TimedQuery(PagedQuery):
    since: _Moment | None = None
    until: _Moment | None = None
    zone: Annotated[str, Field(max_length=64), _is_readable_by(_zone)] | None = Field(
        default=None, description="That of times which name none. By default UTC."
    )

    @property
    def ends(self) -> dict[str, Any]:
        since, until = span(self.since, self.until, time.time(), _zone(self.zone) if self.zone else UTC)
        return {"since": since, "until": until}


class RunQuery(_TimedQuery):
    agent: Id | None = None
    session: Id | None = None
    task: Id | None = None
    task_correlation_id: Id | None = None
    number: int | None = Field(default=None, ge=1, lt=10**15, description="As in `billing #3`.")
    finding: _Finding | None = None  # type: ignore[valid-type]
    state: _State | None = None  # type: ignore[valid-type]
    blocker: _Blocker | None = None  # type: ignore[valid-type]
    cause: _Cause | None = None  # type: ignore[valid-type]
    tag: _Tags = []
    children: bool = Field(default=True, description="Whether subagents' runs are listed too.")

    def as_filter(self) -> RunFilter:
        return RunFilter(
            **self.model_dump(include={"agent", "session", "task", "number", "finding", "state", "blocker", "cause"}),
            task_key=self.task_correlation_id,
            tags=dict(map(_tag, self.tag)),
            **self.ends,
            roots_only=not self.children,
            before=self.before,
            limit=self.limit + 1,
        )


class EffectQuery(PagedQuery):
    agent: Id | None = None
    session: Id | None = None
    task: Id | None = None
    status: _EffectStatus | None = None  # type: ignore[valid-type]

    def as_filter(self) -> EffectFilter:
        return EffectFilter(**self.model_dump(exclude={"cursor", "limit"}), before=self.before, limit=self.limit + 1)


class ErrorQuery(_TimedQuery):
    text: Annotated[str, Field(max_length=1000), AfterValidator(storable)] | None = None
    level: _Level | None = Field(default=None, description="This level and those above it.")  # type: ignore[valid-type]
    run_id: Id | None = Field(default=None, description="This run and its children.")
    task: Id | None = None
    session: Id | None = None
    request_id: Id | None = None
    fingerprint: Id | None = None
    tag: _Tags = []

    def as_filter(self, run_ids: Iterable[str]) -> ErrorFilter:
        return ErrorFilter(
            **self.model_dump(include={"text", "level", "task", "session", "request_id", "fingerprint"}),
            run_ids=tuple(run_ids),
            tags=dict(map(_tag, self.tag)),
            **self.ends,
            before=self.before,
            limit=self.limit + 1,
        )


class EventQuery(PagedQuery):
    type: Annotated[list[str], AfterValidator(_event_types)] = Field(
        default=[], max_length=64, description="Types, or patterns such as `decision.*`. Repeat it, or use commas."
    )
    agent: Id | None = None


class DiagnosisQuery(PagedQuery):
    status: _Status | None = None  # type: ignore[valid-type]
    run_id: Id | None = Field(default=None, description="With this run, or an error of it, among its evidence.")
    task: Id | None = None
    session: Id | None = None
    error_id: Id | None = None
    fingerprint: Id | None = None

    def as_filter(self) -> InvestigationFilter:
        return InvestigationFilter(
            **self.model_dump(exclude={"cursor", "limit", "run_id"}),
            run_ids=None if self.run_id is None else (self.run_id,),
            before=self.before[1] if self.before else None,
            limit=self.limit + 1,
        )


class TaskQuery(PagedQuery):
    session: Id


class OverviewQuery(StrictQuery):
    window: Literal["1h", "24h", "7d", "30d"] = "24h"
    agent: Id | None = None


class CostQuery(StrictQuery):
    days: int = Field(default=30, ge=1, le=366, description="Whole days in UTC, today included.")
    agent: Id | None = None
