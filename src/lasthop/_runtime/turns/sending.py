"""Takes a request to the provider, or to a tape, as often as need be, and its response back."""

from contextvars import ContextVar
from typing import Any

from lasthop._runtime.base.containment import contained
from lasthop._runtime.base.steps import Blocking, Invoke, Steps
from lasthop._runtime.guards import backoff
from lasthop._runtime.journal.libraries import load_prices
from lasthop._runtime.state.live_run import LiveRun
from lasthop._runtime.tape.resume import ServedRequest
from lasthop._runtime.tools.call import current_call
from lasthop._runtime.traffic.watching import HttpRequest, being_read
from lasthop._runtime.turns.adapter import Adapter
from lasthop._runtime.turns.exchange import Exchange
from lasthop._runtime.turns.poll_log import PollLog
from lasthop._runtime.turns.request_log import RequestLog, Sending
from lasthop._runtime.turns.resender import Resender
from lasthop._wire.request import may_be_model_request, polled_id, read_request

_in_custom_transport: ContextVar[Exchange | None] = ContextVar("lasthop_outer_exchange", default=None)


def recognise(run: LiveRun, request: HttpRequest) -> Sending | None:
    """None for a request that is no part of a turn."""
    with contained:
        if may_be_model_request(request.method, request.path):
            asked = read_request(request.path, request.body)
            return None if asked is None else Sending(asked, request, None, current_call() is not None)
        if run.turns.deferred:
            return run.turns.deferred.get(polled_id(request.method, request.path))
    return None


def send(run: LiveRun, adapter: Adapter, sending: Sending) -> Steps[Any]:
    """Gives the library's response."""
    with being_read():
        outer = _in_custom_transport.get()
        if outer is None or outer.library is type(adapter):
            return (yield from _send_turn(run, adapter, sending, outer))
        # One request through two libraries. The outer one reads it, since its errors are what the caller meets.
        adapter.attach(outer, None)
        return (yield Invoke(adapter.send))


def _send_turn(run: LiveRun, adapter: Adapter, sending: Sending, outer: Exchange | None) -> Steps[Any]:
    load_prices()
    if run.attempt.needs_past:
        yield from run.attempt.load_past()
    if (name := run.recorder.settings.task_header) and name not in adapter.request.headers:
        with contained:
            adapter.add_header(name, run.header.task_key)
    is_custom = adapter.is_custom_transport
    resender = Resender(run, adapter.request, is_own_transport=is_custom or outer is not None)
    sending = sending._replace(turn=outer.turn) if outer else sending
    while True:
        if outer is not None and not outer.is_taken:
            # The standard transport, called by one of the user's, goes on with the record that was begun there.
            exchange, outer.is_taken, served = outer, True, None
            adapter.attach(exchange, None)
        else:
            run.stops.check()
            log = (PollLog if sending.is_poll else RequestLog)(run, sending, may_be_served=outer is None)
            if run.has_limits and (stop := (yield Blocking(log.charge_request))):
                raise stop.to_halt()
            log.sent()
            exchange, served = Exchange(run, log, adapter, resender), log.served
            # A connection that is still being made has no socket to cut, so its timeout must end it.
            adapter.attach(exchange, run.stops.time_left())
        response = yield from _send_once(adapter, exchange, served)
        if exchange.resend_after is None or (is_custom and exchange.is_taken):
            return response
        yield from backoff.wait(exchange.resend_after, run)
        sending = sending._replace(turn=exchange.turn, layer=resender.layer)


def _send_once(adapter: Adapter, exchange: Exchange, served: ServedRequest | None) -> Steps[Any]:
    """The response, which is of no use if the exchange wants the request sent again."""
    before, is_custom = _in_custom_transport.get(), adapter.is_custom_transport
    _in_custom_transport.set(exchange if is_custom else before)
    try:
        response = _from_tape(adapter, served) if served else (yield Invoke(adapter.send))
    except BaseException as error:
        if is_custom and exchange.is_taken:
            raise
        raised = exchange.conclude_error(error)
        if exchange.resend_after is not None:
            return None
        if raised is error:
            raise
        raise raised from None
    finally:
        _in_custom_transport.set(before)
    if is_custom and exchange.is_taken:
        return response
    if exchange.responded(adapter.describe(response)) and (body := _tapped(adapter, response, exchange)):
        close = Invoke(body.aclose if adapter.is_async else body.close)
        try:
            if exchange.reads_ahead:
                yield Invoke(body.read_ahead)
        except BaseException:
            yield close
            raise
        if exchange.resend_after is not None:
            yield close
    elif exchange.must_be_charged:
        yield Blocking(exchange.charge)
        exchange.raise_if_stopped()
    exchange.hand_over()
    return response


def _tapped(adapter: Adapter, response: Any, exchange: Exchange) -> Any:
    try:
        return adapter.tap(response, exchange)
    except Exception as error:  # such as a test library's stand-in for a response
        exchange.give_up(error)
        return None


def _from_tape(adapter: Adapter, served: ServedRequest) -> Any:
    entry, headers = served.entry, dict(served.entry.headers)
    if entry.status is not None and entry.status >= 400:
        # The SDK retries as often as it did then, without the waits.
        headers.update(
            {"retry-after-ms": "1", "x-should-retry": "true"} if served.is_retried else {"x-should-retry": "false"}
        )
    return adapter.answer(entry.status, headers, served.body, entry.error)
