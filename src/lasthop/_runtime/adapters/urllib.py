"""The adapter for `urllib.request`."""

import http.client
import socket
from collections.abc import Callable
from types import ModuleType
from typing import Any
from urllib.error import URLError

from lasthop._runtime.adapters import raw_response
from lasthop._runtime.adapters.common import (
    AS_RECORDED,
    by_lower_name,
    decoder_for,
    kind_among,
    request_to,
    timeout_within,
)
from lasthop._runtime.adapters.http_client import send_unwatched
from lasthop._runtime.base.patching import patch
from lasthop._runtime.base.steps import run_sync
from lasthop._runtime.state import context
from lasthop._runtime.traffic.watching import refuse_in_replay
from lasthop._runtime.turns import sending
from lasthop._runtime.turns.adapter import Decoder, ErrorKind, HttpResponse

_ERROR_KINDS = {
    "builtins.TimeoutError": ErrorKind.TIMEOUT,
    "builtins.OSError": ErrorKind.BROKEN,
    "http.HTTPException": ErrorKind.BROKEN,
}


def install(request: ModuleType) -> None:
    patch(request.AbstractHTTPHandler, "do_open", _opening)


def _opening(plain: Any) -> Callable[..., Any]:
    def do_open(self: Any, http_class: Any, req: Any, **options: Any) -> Any:
        if (run := context.run_for_calls()) is not None:
            adapter = UrllibAdapter(lambda connect: plain(self, connect, req, **options), http_class, req)
            if turn := sending.recognise(run, adapter.request):
                return run_sync(sending.send(run, adapter, turn))
            refuse_in_replay(run, adapter.request)
        return plain(self, http_class, req, **options)

    return do_open


class UrllibAdapter:
    """See `Adapter`."""

    is_async = is_custom_transport = False

    def __init__(self, open_with: Callable[[Any], Any], connection_class: Any, request: Any) -> None:
        self.request = request_to(request.get_method(), request.full_url, request.header_items(), request.data)
        self._open_with, self._connection_class, self._url = open_with, connection_class, request.full_url
        self._request = request
        self._connection: Any = None
        self._time_left: float | None = None

    def add_header(self, name: str, value: str) -> None:
        self._request.add_unredirected_header(name, value)

    def attach(self, exchange: Any, time_left: float | None) -> None:
        self._time_left = time_left
        exchange.uses(lambda: self._connection.sock)

    def send(self) -> Any:
        return send_unwatched(lambda: self._open_with(self._new_connection))

    def _new_connection(self, host: str, timeout: Any, **options: Any) -> Any:
        if self._time_left is not None:
            given = timeout if isinstance(timeout, int | float) else socket.getdefaulttimeout()
            timeout = timeout_within(self._time_left, given)
        self._connection = self._connection_class(host, timeout=timeout, **options)
        return self._connection

    def answer(self, status: int | None, headers: dict[str, str], body: bytes, error: str | None) -> Any:
        raised: Exception = TimeoutError(AS_RECORDED) if error == "TimeoutError" else ConnectionResetError(AS_RECORDED)
        if status is None:
            raise URLError(ConnectionRefusedError(AS_RECORDED)) if error == "URLError" else raised
        raised = http.client.IncompleteRead(b"") if error == "IncompleteRead" else raised
        response: Any = raw_response.taped(status, headers, body, raised if error else None)
        response.url, response.msg = self._url, response.reason
        return response

    def describe(self, response: Any) -> HttpResponse:
        return HttpResponse(response.status, by_lower_name(response.headers.items()), raw_response.known_body(response))

    def tap(self, response: Any, exchange: Any) -> Any:
        return raw_response.tap(response, exchange)

    def decoder(self, encoding: str) -> Decoder:
        return decoder_for(encoding)

    def kind_of(self, error: BaseException) -> ErrorKind | None:
        if not isinstance(error, URLError):
            return kind_among(_ERROR_KINDS, error)
        if isinstance(error.reason, BrokenPipeError | ConnectionResetError):
            return ErrorKind.BROKEN
        return ErrorKind.CONNECT_TIMEOUT if isinstance(error.reason, TimeoutError) else ErrorKind.NOT_CONNECTED
