"""`ErrorMiddleware`: gives each request an id, and records the errors of any ASGI application."""

import functools
import inspect
import re
import sys
from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from contextlib import suppress
from typing import Any

from lasthop._facts.redaction import redact_text
from lasthop._runtime.base import frameworks
from lasthop._runtime.base.containment import contained
from lasthop._runtime.base.ids import new_correlation_id
from lasthop._runtime.errors.api import flush_errors
from lasthop._runtime.errors.capturing import Occurrence, Tags, amend, record
from lasthop._runtime.errors.fingerprint import Identity, without_values
from lasthop._runtime.errors.marks import WebRequest, current_request, marks_of

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]

_REQUEST_KEY = "lasthop.request"
_HEADER_KEY = "lasthop.request_id_header"
_HARMLESS_ID = re.compile(rb"[A-Za-z0-9][\w.:-]{0,63}")
_RESPONSE_STARTS = ("http.response.start", "websocket.http.response.start", "websocket.accept")
_LIFESPAN_ENDS = ("lifespan.startup.failed", "lifespan.shutdown.failed", "lifespan.shutdown.complete")
_SHUTDOWN_WAIT_S = 3.0
_CLIENT_DISCONNECT = frozenset({"starlette.ClientDisconnect"})
_SERVER_ERROR_MIDDLEWARE = frozenset({"starlette.ServerErrorMiddleware"})


class ErrorMiddleware:
    """Records unhandled exceptions and 5xx responses. Responses gain the request's id in `header`, and nothing else.

    `tags` is a mapping, or a function of the ASGI scope that gives one. The function is called only for an error.
    """

    def __init__(
        self, app: App, *, tags: Tags | Callable[[Scope], Tags | None] | None = None, header: str = "x-request-id"
    ) -> None:
        if not (tags is None or isinstance(tags, Mapping) or callable(tags)) or _is_async(tags):
            raise TypeError("tags must be a mapping, or a plain function of the ASGI scope that gives one")
        if not (isinstance(header, str) and re.fullmatch(r"[\w-]+", header, re.ASCII)):
            raise ValueError(f"header must be a header's name, such as x-request-id, not {header!r}")
        self.app = app
        self._tags = tags
        self._header = header.lower().encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] in ("http", "websocket"):
            await self._serve(scope, receive, send)
        elif scope["type"] == "lifespan":
            await self._live(scope, receive, send)
        else:
            await self.app(scope, receive, send)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A mounted application may have this middleware too.
        is_outermost, owner = _REQUEST_KEY not in scope, scope.get("app")
        if is_outermost:
            scope[_REQUEST_KEY] = WebRequest(
                self._id_for(scope), scope.get("method", "WEBSOCKET"), scope.get("path", "")
            )
        request: WebRequest = scope[_REQUEST_KEY]
        request.tag_readers.append(functools.partial(self._tags_for, scope))
        scope[_HEADER_KEY] = self._header
        token = current_request.set(request)
        try:
            await self.app(scope, receive, functools.partial(_send_with_id, request, self._header, send))
        except BaseException as error:
            if scope["type"] == "http" and request.status is None:
                request.status = 500
                with contained:
                    _add_id_to_error_pages(owner)
            record(functools.partial(_unhandled, error))
            raise
        else:
            if is_outermost and request.sighting is None and (request.status or 0) >= 500:
                record(functools.partial(_failed_response, request, scope))
        finally:
            # A coroutine that is collected unfinished ends in another context.
            with suppress(ValueError):
                current_request.reset(token)

    async def _live(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_begun = False

        def record_failure(error: BaseException | None) -> None:
            # An application without a lifespan says so by raising at once.
            if error is not None and has_begun:
                record(lambda: Occurrence(source="middleware", error=error, tags=self._fixed_tags))

        async def noting_receive() -> Message:
            nonlocal has_begun
            has_begun = True
            return await receive()

        async def flushing_send(message: Message) -> None:
            if message["type"].endswith(".failed"):
                record_failure(sys.exception())
            if message["type"] in _LIFESPAN_ENDS:
                # uvicorn goes on to die of the signal that stopped it, so `atexit` never runs.
                flush_errors(_SHUTDOWN_WAIT_S)
            await send(message)

        try:
            await self.app(scope, noting_receive, flushing_send)
        except BaseException as error:
            record_failure(error)
            raise

    @property
    def _fixed_tags(self) -> Tags | None:
        return self._tags if isinstance(self._tags, Mapping) else None

    def _tags_for(self, scope: Scope) -> Tags | None:
        return self._tags(scope) if callable(self._tags) else self._tags

    def _id_for(self, scope: Scope) -> str:
        given: bytes = next((value for name, value in scope.get("headers", ()) if name == self._header), b"")
        if _HARMLESS_ID.fullmatch(given) and redact_text(given.decode()) == given.decode():
            return given.decode()
        return new_correlation_id()


async def _send_with_id(request: WebRequest, header: bytes, send: Send, message: Message) -> None:
    if message["type"] in _RESPONSE_STARTS:
        headers = list(message.get("headers") or ())
        if not any(name.lower() == header for name, _ in headers):
            headers.append((header, request.id.encode()))
        message = {**message, "headers": headers}
        if isinstance(status := message.get("status"), int) and 100 <= status <= 999:
            request.status = int(status)
            if request.sighting is not None and (status >= 500 or request.sighting.status is not None):
                with contained:
                    amend(request.sighting, request)
    try:
        await send(message)
    except OSError as error:  # how a server says that the client has gone
        marks_of(error).is_disconnect = True
        raise


def _unhandled(error: BaseException) -> Occurrence:
    # Starlette takes any OSError in a streamed body for a disconnect, also the application's own.
    if frameworks.is_one_of(error, _CLIENT_DISCONNECT) and isinstance(error.__context__, OSError):
        error = error.__context__
    return Occurrence(source="middleware", error=error)


def _failed_response(request: WebRequest, scope: Scope) -> Occurrence:
    route = getattr(scope.get("route"), "path", None)
    place = route or "/".join(map(without_values, request.path.split("/", 10)[:10]))
    return Occurrence(
        source="middleware",
        message=f"{request.method} {route or request.path} answered {request.status}",
        identity=Identity.of(route or "unrouted", place, request.method, request.status),
        likely_run=request.failed_run,
    )


def _add_id_to_error_pages(owner: object) -> None:
    """Starlette makes its 500 outside all that `add_middleware` adds, and sends it past them.

    Sending one first would run the application's handler twice. So the three makers of that response are wrapped, on
    this application's own instance.
    """
    layer: Any = getattr(owner, "middleware_stack", None)
    while layer is not None and not frameworks.is_one_of(layer, _SERVER_ERROR_MIDDLEWARE):
        layer = getattr(layer, "app", None)
    for name in ("error_response", "debug_response", "handler"):
        make = getattr(layer, name, None)
        if make is not None and not hasattr(make, "adds_request_id"):
            setattr(layer, name, _adding_id(make))


def _adding_id(make: Callable[..., Any]) -> Callable[..., Any]:
    def made(*arguments: object) -> App:
        return functools.partial(_respond_with_id, make(*arguments))

    async def awaited(*arguments: object) -> App:
        return functools.partial(_respond_with_id, await make(*arguments))

    wrapper: Any = awaited if _is_async(make) else made
    wrapper.adds_request_id = True
    return wrapper  # type: ignore[no-any-return]


async def _respond_with_id(response: App, scope: Scope, receive: Receive, send: Send) -> None:
    if _REQUEST_KEY in scope:
        send = functools.partial(_send_with_id, scope[_REQUEST_KEY], scope[_HEADER_KEY], send)
    await response(scope, receive, send)


def _is_async(function: object) -> bool:
    while isinstance(function, functools.partial):
        function = function.func
    return inspect.iscoroutinefunction(function) or (
        callable(function) and inspect.iscoroutinefunction(function.__call__)
    )
