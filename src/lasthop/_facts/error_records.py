"""An unexpected error as it is stored, and how the stored ones are searched."""

from msgspec import Struct

LEVELS = {"debug": 10, "info": 20, "warning": 30, "error": 40, "critical": 50}
"""Lowest first, with the numbers that `logging` gives them."""


class ErrorRecord(Struct, frozen=True):
    """One occurrence. All of its text is redacted and bounded."""

    id: str
    at: float
    fingerprint: str
    level: str
    source: str
    """middleware, logging or capture."""
    error_type: str | None = None
    message: str = ""
    location: str | None = None
    traceback: str | None = None
    logger: str | None = None
    request_id: str | None = None
    method: str | None = None
    path: str | None = None
    """Without the query string."""
    status: int | None = None
    run_id: str | None = None
    correlation_id: str | None = None
    agent: str | None = None
    session: str | None = None
    task: str | None = None
    tags: dict[str, str] = {}
    host: str = ""
    expires_at: float = 0


class ErrorGroup(Struct, frozen=True):
    """The records of one fingerprint that match a filter, described by the latest of them."""

    fingerprint: str
    error_type: str | None
    message: str
    location: str | None
    level: str
    count: int
    suppressed: int
    """Occurrences that were only counted, and that match the filter; its times apply to the minute."""
    first_at: float
    last_at: float
    suppressed_unmatched: int = 0
    """Those of which it is unknown whether they match, since they have no session, run, request or tags."""


class ErrorFilter(Struct, frozen=True, kw_only=True):
    id: str | None = None
    fingerprint: str | None = None
    run_ids: tuple[str, ...] = ()
    task: str | None = None
    session: str | None = None
    request_id: str | None = None
    tags: dict[str, str] = {}
    level: str | None = None
    """This one of `LEVELS`, and those above it."""
    text: str | None = None
    """A literal part of the type, message or traceback, in any case."""
    since: float | None = None
    until: float | None = None
    """Both ends are included."""
    before: tuple[float, str] | None = None
    """The last row of the page before: a record's `(at, id)`, or a group's `(last_at, fingerprint)`."""
    limit: int = 50


class Amendment(Struct, frozen=True):
    """What was learnt of a recorded error as it travelled on."""

    id: str
    level: str
    status: int | None
    request_id: str | None


class ErrorTally(Struct):
    """The occurrences of one fingerprint that got no record."""

    at: float
    expires_at: float
    suppressed: int = 0
    dropped: int = 0


class ErrorBatch(Struct):
    """One delivery to the error store. Delivering it twice changes nothing."""

    writer: str
    number: int
    """Rises with each of this writer's batches."""
    records: list[ErrorRecord] = []
    amendments: list[Amendment] = []
    tallies: dict[str, ErrorTally] = {}
