"""Takes a request from the HTTP library to the provider, or to a tape, and its response back."""

import functools
import sys
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextvars import ContextVar
from types import FrameType, ModuleType
from typing import Any

from lasthop._facts.facts import Failure
from lasthop._facts.vocabulary import Cause, Owner, Retry, Stage
from lasthop._runtime.adapters.attach import EXCHANGE_KEY
from lasthop._runtime.base.containment import contained
from lasthop._runtime.base.halts import BrokenTurn, guard_error
from lasthop._runtime.base.steps import Blocking, Call, Steps, adrive, drive
from lasthop._runtime.guards import backoff
from lasthop._runtime.state import context
from lasthop._runtime.state.live_run import Scope
from lasthop._runtime.tape.replay import ReplayEnds
from lasthop._runtime.tape.resume import ServedRequest
from lasthop._runtime.tools.call import current_call
from lasthop._runtime.turns.bodies import AsyncBody, Body
from lasthop._runtime.turns.exchange import Exchange
from lasthop._runtime.turns.request_log import Sending, TurnLog
from lasthop._runtime.turns.resender import Resender
from lasthop._wire.request import ModelRequest, may_be_model_request, read_request

_in_custom_transport: ContextVar[Exchange | None] = ContextVar("lasthop_outer_exchange", default=None)


class Tap:
    """One for each HTTP library, since a response and its stream must be of that library's own classes."""

    def __init__(self, httpx: ModuleType) -> None:
        self._httpx = httpx
        self._bodies = {
            False: type("TappedStream", (Body, httpx.SyncByteStream), {}),
            True: type("AsyncTappedStream", (AsyncBody, httpx.AsyncByteStream), {}),
        }
        self._taped_body = type("TapedStream", (_TapedBody, httpx.SyncByteStream, httpx.AsyncByteStream), {})

    def send(self, send: Callable[[Any], Any], request: Any, *, is_outer: bool = False) -> Any:
        steps = self._steps(send, request, is_outer, is_async=False)
        return send(request) if steps is None else drive(steps, _itself)

    async def asend(self, send: Callable[[Any], Any], request: Any, *, is_outer: bool = False) -> Any:
        steps = self._steps(send, request, is_outer, is_async=True)
        return await (send(request) if steps is None else adrive(steps, _itself))

    def _steps(self, send: Callable[[Any], Any], request: Any, is_outer: bool, *, is_async: bool) -> Steps[Any] | None:
        """None for a request that is only passed on."""
        scope = context.scope_for_calls()
        if scope is None:
            return None
        if may_be_model_request(request.method, path := request.url.path):
            # A streamed upload cannot be read without using it up.
            body = b"".join(request.stream) if type(request.stream).__name__ == "ByteStream" else b""
            model_request = None
            with contained:
                model_request = read_request(path, body)
            if model_request is not None:
                return self._model_request(send, request, scope, model_request, body, is_outer, is_async)
        if scope.attempt.replay is not None and not is_outer:
            detail = (
                f"The code sent {request.method} to {request.url.host} outside any tool, and a replay uses no network."
            )
            raise scope.end_replay(ReplayEnds(detail))
        return None if current_call() is None else _watched(send, request)

    def _model_request(
        self,
        send: Callable[[Any], Any],
        request: Any,
        scope: Scope,
        model_request: ModelRequest,
        body: bytes,
        is_outer: bool,
        is_async: bool,
    ) -> Steps[Any]:
        if scope.attempt.needs_past:
            yield Blocking(scope.attempt.load_past)
        outer = _in_custom_transport.get()
        resender = Resender(
            scope, request.headers.get("user-agent", ""), is_own_transport=is_outer or outer is not None
        )
        sending = Sending(
            model_request, request, body, outer.turn if outer else None, is_nested=current_call() is not None
        )
        while True:
            if outer is not None and not outer.is_taken:
                # The standard transport, called by one of the user's, goes on with the record that was begun there.
                exchange, outer.is_taken, served = outer, True, None
                request.extensions[EXCHANGE_KEY] = outer
            else:
                scope.check()
                log = TurnLog(scope, sending, may_be_served=outer is None)
                if scope.has_limits and (stop := (yield Blocking(log.charge_request))):
                    raise stop.to_halt()
                log.sent()
                exchange, served = Exchange(scope, log, request, resender), log.served
                exchange.is_taken = not is_outer
            response = yield from self._exchange(send, request, exchange, served, is_outer, is_async)
            if exchange.resend_after is None or (is_outer and exchange.is_taken):
                return response
            yield from backoff.wait(exchange.resend_after, scope)
            sending = sending._replace(turn=exchange.turn, layer=resender.layer)

    def _exchange(
        self,
        send: Callable[[Any], Any],
        request: Any,
        exchange: Exchange,
        served: ServedRequest | None,
        is_outer: bool,
        is_async: bool,
    ) -> Steps[Any]:
        """The response; None if the request is to be sent again."""
        before = _in_custom_transport.get()
        _in_custom_transport.set(exchange if is_outer else before)
        try:
            response = self._from_tape(served, request) if served else (yield Call(functools.partial(send, request)))
        except BaseException as error:
            if is_outer and exchange.is_taken:
                raise
            raised = exchange.conclude_error(error)
            if exchange.resend_after is not None:
                return None
            if raised is error:
                raise
            raise raised from None
        finally:
            _in_custom_transport.set(before)
        if is_outer and exchange.is_taken:
            return response
        if exchange.responded(response):
            stream = response.stream = self._bodies[is_async](response.stream, exchange)
            try:
                if exchange.reads_ahead:
                    yield Call(stream.read_ahead)
            except BaseException:
                yield Call(stream.aclose if is_async else stream.close)
                raise
            if exchange.resend_after is not None:
                yield Call(stream.aclose if is_async else stream.close)
        elif exchange.is_unpaid:
            yield Blocking(exchange.pay)
            exchange.raise_if_stopped()
        exchange.hand_over()
        return response

    def _from_tape(self, served: ServedRequest, request: Any) -> Any:
        entry = served.entry
        kind: Any = getattr(self._httpx, entry.error or "", None)
        if not (isinstance(kind, type) and issubclass(kind, self._httpx.TransportError)):
            kind = self._httpx.ReadError
        error = kind("As in the recording.", request=request) if entry.error else None
        if entry.status is None:
            raise error or self._httpx.ReadError("The recorded request got no response.", request=request)
        headers = dict(entry.headers)
        if entry.status >= 400:
            # The SDK retries as often as it did then, without the waits.
            headers.update(
                {"retry-after-ms": "1", "x-should-retry": "true"} if served.is_retried else {"x-should-retry": "false"}
            )
        return self._httpx.Response(entry.status, headers=headers, stream=self._taped_body(served.body, error))


class CustomTransport:
    """Stands before a transport of the user's. If that calls the standard transport, the tap there takes over."""

    def __init__(self, tap: Tap, transport: Any) -> None:
        self._tap = tap
        self._transport = transport

    def handle_request(self, request: Any) -> Any:
        return self._tap.send(self._transport.handle_request, request, is_outer=True)

    async def handle_async_request(self, request: Any) -> Any:
        return await self._tap.asend(self._transport.handle_async_request, request, is_outer=True)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


class _TapedBody:
    def __init__(self, content: bytes, error: Exception | None) -> None:
        self._content = content
        self._error = error

    def __iter__(self) -> Iterator[bytes]:
        yield self._content
        if self._error is not None:
            raise self._error

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self:
            yield chunk


def _watched(send: Callable[[Any], Any], request: Any) -> Steps[Any]:
    """A tool's own request. If it goes unanswered, an error from the tool does not prove that nothing happened."""
    call, is_uncertain = current_call(), True
    try:
        response = yield Call(functools.partial(send, request))
        is_uncertain = response.status_code >= 500 and request.method not in ("GET", "HEAD")
        return response
    except BaseException as error:
        is_uncertain = may_have_arrived(error)
        raise
    finally:
        for enclosing in call.enclosing() if call and is_uncertain else ():
            enclosing.had_unanswered_request = True


def _itself(response: Any) -> Any:
    return response


# httpx expands all that it is given at once, and one byte of zstd can stand for 32,000.
_SLICE = 256

Decoder = Callable[[bytes], Iterable[bytes]]


def decoder_for(response: Any) -> Decoder | None:
    """None if the body is not compressed."""
    encoding = response.headers.get("content-encoding", "").strip().lower()
    if encoding in ("", "identity"):
        return None
    # httpx2's decoders bound their output, and genai-prices brings it along. httpx may know more encodings.
    import httpx2

    for kind in (httpx2.Response, type(response)):
        decoder: Any = kind(200, headers={"content-encoding": encoding}, stream=response.stream)._get_content_decoder()
        if type(decoder).__name__ != "IdentityDecoder":
            break

    def decode(chunk: bytes) -> Iterator[bytes]:
        for start in range(0, len(chunk), _SLICE):
            decoded = decoder.decode(chunk[start : start + _SLICE])
            yield from [decoded] if isinstance(decoded, bytes) else decoded

    return decode


_NEVER_SENT = frozenset({"ConnectError", "ConnectTimeout", "PoolTimeout", "ProxyError"})
_UNSENDABLE = frozenset({"UnsupportedProtocol", "LocalProtocolError"})
_SDKS_THAT_WRAP = ("openai", "anthropic")


def kinds_of(error: BaseException) -> set[str]:
    """The names of the error's classes in httpx or httpx2. Empty for any other exception."""
    return {base.__name__ for base in type(error).__mro__ if str(base.__module__).startswith("httpx")}


def may_have_arrived(error: BaseException) -> bool:
    return not kinds_of(error) & (_NEVER_SENT | _UNSENDABLE)


def failure_before_response(error: BaseException) -> Failure | None:
    kinds, stage = kinds_of(error), Stage.PROVIDER_DISPATCH
    details: dict[str, Any] = {"error_type": type(error).__name__}
    if kinds & _UNSENDABLE:
        return Failure.of(stage, Cause.CONNECTION_FAILED, retry=Retry.AFTER_CHANGE, **details)
    if kinds & _NEVER_SENT:
        owner = Owner.PROVIDER if "ConnectTimeout" in kinds else Owner.UNKNOWN if "PoolTimeout" in kinds else None
        return Failure.of(stage, Cause.CONNECTION_FAILED, timeout_owner=owner, **details)
    if "TimeoutException" in kinds:
        return Failure.of(stage, Cause.PROVIDER_TIMEOUT, timeout_owner=Owner.PROVIDER, **details)
    # The connection was made and then closed. The request may well have arrived.
    return Failure.of(stage, Cause.PROVIDER_ERROR, **details) if "TransportError" in kinds else None


def broken_connection(error: BaseException, failure: Failure) -> BrokenTurn:
    """A BrokenTurn that is also the connection error which the caller's handlers expect today."""
    sdk = _reading_sdk()
    broken = guard_error(
        BrokenTurn, failure, also=getattr(sys.modules.get(sdk or ""), "APIConnectionError", type(error))
    )
    vars(broken).update(body=None, code=None, param=None, type=None, _request=None)
    return broken


def _reading_sdk() -> str | None:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in ("lasthop", "httpx", "httpx2", "contextlib"):
            return package if package in _SDKS_THAT_WRAP else None
        frame = frame.f_back
    return None
