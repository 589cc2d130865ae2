"""What a model request needs of the HTTP library that sends it. `adapters/` has one module for each library."""

from collections.abc import Callable, Iterable, MutableMapping
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol

from lasthop._runtime.traffic.watching import HttpRequest

Decoder = Callable[[bytes], Iterable[bytes]]


class HttpResponse(NamedTuple):
    status: int
    headers: MutableMapping[str, str]
    """With lower-case names. A header that is set here reaches the caller."""
    content: bytes | None
    """The body, if the library has read it already."""


class ErrorKind(Enum):
    """What one of the library's exceptions says about the request."""

    UNSENDABLE = auto()
    NOT_CONNECTED = auto()
    CONNECT_TIMEOUT = auto()
    POOL_TIMEOUT = auto()
    TIMEOUT = auto()
    BROKEN = auto()
    """The connection was made, and then failed."""
    UNDECODABLE = auto()


class Adapter(Protocol):
    """One request in the terms of its library. A `response` is that library's own object."""

    request: HttpRequest
    is_async: bool
    """If so, `send` gives an awaitable."""
    is_custom_transport: bool
    """`send` runs the application's own code, which may pass the request on to a second adapter."""

    def attach(self, exchange: Any, time_left: float | None) -> None:
        """Have `exchange.uses` called with the socket, and shorten the request's timeouts to `time_left`."""

    def add_header(self, name: str, value: str) -> None: ...

    def send(self) -> Any: ...

    def answer(self, status: int | None, headers: dict[str, str], body: bytes, error: str | None) -> Any:
        """A response from a tape. It ends in the exception named `error`, at once if there is no status."""

    def describe(self, response: Any) -> HttpResponse: ...

    def tap(self, response: Any, exchange: Any) -> Any:
        """Puts a `SyncBody` or an `AsyncBody` between the response and its reader, and gives it."""

    def decoder(self, encoding: str) -> Decoder: ...

    def kind_of(self, error: BaseException) -> ErrorKind | None:
        """None for an exception that is not the library's."""
