"""What an exception is tied to: the run that it left, the web request that it ended, and its record."""

from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from lasthop._facts.records import RunHeader
from lasthop._facts.vocabulary import CANCELLING_CAUSES
from lasthop._runtime.base.disconnects import is_disconnect
from lasthop._runtime.base.exceptions import is_failure, links
from lasthop._runtime.base.halts import Halt

if TYPE_CHECKING:
    from lasthop._runtime.state.live_run import LiveRun


@dataclass(eq=False)
class WebRequest:
    id: str
    method: str
    path: str
    status: int | None = None
    tag_readers: list[Callable[[], Mapping[str, Any] | None]] = field(default_factory=list)
    """Called only for an error, by when the request has been routed and its user is known."""
    failed_run: RunHeader | None = None
    """The latest run that an exception left. The application may turn that into a plain 5xx response."""
    latest_run: RunHeader | None = None
    """The latest that it opened. An error that follows may concern that run's answer."""
    sighting: "Sighting | None" = None
    """The latest exception that was captured as an error. A 5xx response then needs no record of its own."""


@dataclass(eq=False)
class Sighting:
    """An exception has been captured, so whoever sees it next adds no record."""

    record_id: str | None
    """None if it was only counted."""
    level: str
    status: int | None
    request: WebRequest | None


current_request: ContextVar[WebRequest | None] = ContextVar("lasthop_request", default=None)


class Marks(dict[str, Any]):
    """Stands in for an exception's `__dict__`, with the same items.

    Exceptions take no weak references, and an attribute would show where the host serialises `vars(error)`.
    """

    run: RunHeader | None = None
    runs_around: tuple[str, ...] = ()
    sighting: Sighting | None = None
    is_disconnect = False

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def marks_of(error: BaseException) -> Marks:
    marks = vars(error)
    if not isinstance(marks, Marks):
        marks = Marks(marks)
        object.__setattr__(error, "__dict__", marks)
    return marks


def faults_in(error: BaseException) -> list[BaseException]:
    """The error, or a group's members, without what is no fault: a cancellation, a disconnect, a user's Stop."""
    if isinstance(error, BaseExceptionGroup):
        return [fault for member in error.exceptions for fault in faults_in(member)]
    return [error] if is_failure(error) and not (is_disconnect(error) or any(map(_is_a_goodbye, links(error)))) else []


def note_run(run: "LiveRun", error: BaseException) -> None:
    """`error` is leaving this run. If it comes from a run inside, that one is kept."""
    for fault in faults_in(error):
        inner = next((marks for marks in _marks_along(fault) if run.header.id in marks.runs_around), None)
        marks = marks_of(fault)
        if inner is None and marks.run is not None:  # one instance, raised again
            marks.sighting = None
        marks.run, marks.runs_around = (
            (inner.run, inner.runs_around) if inner is not None else (run.header, _ids_around(run))
        )
        if request := current_request.get():
            request.failed_run = marks.run


def run_left_by(error: BaseException) -> RunHeader | None:
    return next((marks.run for marks in _marks_along(error) if marks.run is not None), None)


def _is_a_goodbye(error: BaseException) -> bool:
    if isinstance(error, Halt):
        return error.cause in CANCELLING_CAUSES
    return bool(getattr(vars(error), "is_disconnect", False))


def _marks_along(error: BaseException) -> Iterator[Marks]:
    return (marks for link in links(error) if isinstance(marks := vars(link), Marks))


def _ids_around(run: "LiveRun") -> tuple[str, ...]:
    own = tuple(header.id for header in run.lineage)
    return (*own, *_ids_around(run.outer)) if run.outer else own
