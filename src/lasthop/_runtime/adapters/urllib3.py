"""The adapter for urllib3, which carries the requests of `requests` and botocore."""

import functools
import http.client
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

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
    "urllib3.NewConnectionError": ErrorKind.NOT_CONNECTED,
    "urllib3.ProxyError": ErrorKind.NOT_CONNECTED,
    "urllib3.SSLError": ErrorKind.NOT_CONNECTED,
    "urllib3.ConnectTimeoutError": ErrorKind.CONNECT_TIMEOUT,
    "urllib3.ReadTimeoutError": ErrorKind.TIMEOUT,
    "urllib3.ProtocolError": ErrorKind.BROKEN,
    "builtins.OSError": ErrorKind.BROKEN,
    "http.HTTPException": ErrorKind.BROKEN,
}


def install(pools: ModuleType) -> None:
    # Below urllib3's own retries and redirects, so that each is a request.
    patch(pools.HTTPConnectionPool, "_make_request", _requesting)
    patch(pools.HTTPSConnectionPool, "_prepare_proxy", _opening_no_tunnel_in_replay)


def _requesting(plain: Any) -> Callable[..., Any]:
    def make_request(self: Any, conn: Any, method: str, url: str, *args: Any, **options: Any) -> Any:
        send = functools.partial(plain, self, conn, method, url, *args)
        # A connection of another kind, such as vcrpy's, gives responses of its own.
        if (run := context.run_for_calls()) is not None and isinstance(conn, http.client.HTTPConnection):
            adapter = Urllib3Adapter(send, self, conn, method, url, options)
            if turn := sending.recognise(run, adapter.request):
                return adapter.preloaded(run_sync(sending.send(run, adapter, turn)))
            refuse_in_replay(run, adapter.request)
        return send(**options)

    return make_request


def _opening_no_tunnel_in_replay(plain: Any) -> Callable[..., Any]:
    def prepare_proxy(self: Any, conn: Any) -> None:
        if (run := context.run_for_calls()) is None or run.attempt.replay is None:
            plain(self, conn)

    return prepare_proxy


class Urllib3Adapter:
    """See `Adapter`. In version 1 a response is still `http.client`'s at this point, and in version 2 it wraps that."""

    is_async = is_custom_transport = False

    def __init__(self, send: Any, pool: Any, connection: Any, method: str, url: str, options: dict[str, Any]) -> None:
        host = f"[{pool.host}]" if ":" in pool.host else pool.host
        whole_url = f"{pool.scheme}://{host}:{pool.port or ''}{url}" if url.startswith("/") else url
        self.request = request_to(method, whole_url, (options.get("headers") or {}).items(), options.get("body"))
        self._send, self._pool, self._connection, self._options = send, pool, connection, options.copy()
        self._library: Any = sys.modules["urllib3"]
        self._is_version_1, self._must_preload = "preload_content" not in options, options.get("preload_content")
        self._has_tunnel, self._was_sent = bool(connection._tunnel_host), False
        if self._must_preload:
            self._options["preload_content"] = False

    def preloaded(self, response: Any) -> Any:
        if self._must_preload:
            response.read(cache_content=True)
        return response

    def add_header(self, name: str, value: str) -> None:
        headers = self._options["headers"] = (self._options.get("headers") or {}).copy()  # it may be the pool's own
        headers[name] = value

    def attach(self, exchange: Any, time_left: float | None) -> None:
        exchange.uses(lambda: self._connection.sock)
        if time_left is not None and "timeout" in self._options:
            timeout = self._options["timeout"] = self._pool._get_timeout(self._options["timeout"])
            timeout.total = timeout_within(time_left, timeout.total)

    def send(self) -> Any:
        if self._was_sent:  # the last reply may be half read
            self._connection.close()
            if self._has_tunnel:
                self._pool._prepare_proxy(self._connection)
        self._was_sent = True
        return send_unwatched(lambda: self._send(**self._options))

    def answer(self, status: int | None, headers: dict[str, str], body: bytes, error: str | None) -> Any:
        errors = self._library.exceptions
        if status is None and error in ("NewConnectionError", "NameResolutionError"):
            raise errors.NewConnectionError(self._connection, AS_RECORDED)
        raised = self._translated(TimeoutError(AS_RECORDED) if "Timeout" in (error or "") else OSError(AS_RECORDED))
        if status is None:
            raise raised
        raw = raw_response.taped(status, headers, body, raised if error else None)
        if self._is_version_1:
            return raw
        return self._library.HTTPResponse(
            *(raw, dict(raw.headers), status),
            reason=raw.reason,
            preload_content=False,
            original_response=raw,
            pool=self._pool,
            connection=self._options.get("response_conn"),
            retries=self._options.get("retries"),
        )

    def describe(self, response: Any) -> HttpResponse:
        known = raw_response.known_body(self._raw(response))
        return HttpResponse(response.status, by_lower_name(response.headers.items()), known)

    def tap(self, response: Any, exchange: Any) -> Any:
        return raw_response.tap(self._raw(response), exchange, self._translated)

    def _raw(self, response: Any) -> Any:
        return response if self._is_version_1 else response._fp

    def _translated(self, error: Exception) -> Exception:
        errors = self._library.exceptions
        if isinstance(error, TimeoutError):
            return errors.ReadTimeoutError(self._pool, None, "Read timed out.")  # type: ignore[no-any-return]
        return errors.ProtocolError(f"Connection broken: {error!r}", error)  # type: ignore[no-any-return]

    def decoder(self, encoding: str) -> Decoder:
        return decoder_for(encoding)

    def kind_of(self, error: BaseException) -> ErrorKind | None:
        return kind_among(_ERROR_KINDS, error)
