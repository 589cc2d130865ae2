"""The HTTP request or websocket that the running code serves."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from lasthop._facts.records import RunHeader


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
