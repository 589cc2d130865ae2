"""One model request and its response: which bytes to pass on, when to raise, and how it ended."""

from collections.abc import Callable
from typing import Any, NoReturn

from msgspec.structs import replace

from lasthop._facts.facts import Failure
from lasthop._facts.vocabulary import Cause, Outcome, Owner, Stage
from lasthop._runtime.base.containment import contain, contained
from lasthop._runtime.base.halts import BrokenTurn, Halt, guard_error
from lasthop._runtime.base.ids import new_id
from lasthop._runtime.state.live_run import LiveRun
from lasthop._runtime.state.stops import Stop
from lasthop._runtime.turns.adapter import Adapter, Decoder, ErrorKind, HttpResponse
from lasthop._runtime.turns.failures import Refusal, broken_connection, failure_before_response
from lasthop._runtime.turns.request_log import RequestEnd, RequestLog
from lasthop._runtime.turns.resender import Resender
from lasthop._runtime.turns.socket_cutter import SocketCutter
from lasthop._wire.provider_error import MAX_ERROR_BODY
from lasthop._wire.reader import ReplyCheck, ReplyReader
from lasthop._wire.values import TooComplex


class Exchange:
    """One HTTP request to a model, from when it is sent until its response has ended. It does no I/O itself."""

    def __init__(self, run: LiveRun, log: RequestLog, adapter: Adapter, resender: Resender) -> None:
        self.failure: Failure | None = None
        self.turn = log.turn
        self.library = type(adapter)
        self.is_taken = not adapter.is_custom_transport
        """False while only a transport of the user's has seen the request."""
        self.is_proxied = False
        """No exception can reach the reader. It gets only whole events, and no piece of a call until all is well."""
        self.resend_after: float | None = None
        self.must_be_charged = False
        """The reply has ended, and must be charged to the limits before the caller has all of it."""
        self._id = new_id()
        self._adapter = adapter
        self._run = run
        self._log = log
        self._resender: Resender | None = resender
        """None once the caller has the response."""
        self._limit = int(run.recorder.settings.max_reply_mb * 1024 * 1024)
        self._cutter = SocketCutter()
        self._headers: Any = {}
        self._decode: Decoder | None = None
        self._reader: ReplyReader | None = None
        self._is_over = False
        self._refusal: Refusal | None = None
        self._withheld_by: Stop | None = None
        self._held = bytearray()
        self._ahead = bytearray()
        self._pending_error: BaseException | None = None
        run.stops.waiters.add(self)
        run.attempt.gate.busy.add(self._id)

    def uses(self, get_socket: Callable[[], Any]) -> None:
        if not self._is_over:
            self._cutter.hold(get_socket)
            self._run.attempt.abortable_requests.add(self)

    def interrupt(self) -> None:
        if not self._cutter.cut():
            self._run.attempt.abortable_requests.discard(self)

    def responded(self, response: HttpResponse) -> bool:
        """False if the body needs no tap, because it is already in memory or cannot be read."""
        is_read = response.content is not None
        try:
            # A copy, since a library may search all of them for each that is asked for.
            self._headers, headers = response.headers, dict(response.headers.items())
            if response.status >= 300:
                self._refusal = Refusal(response.status, headers, self._limit)
            else:
                self._reader = ReplyReader(self._log.model_request, headers, self._limit)
            self._log.responded(response.status, headers, self._reader.reply if self._reader else None)
            encoding = headers.get("content-encoding", "").strip().lower()
            self._decode = None if is_read or encoding in ("", "identity") else self._adapter.decoder(encoding)
            if self._refusal is not None:
                self._refusal.decode = self._decode
        except Exception as error:
            self.give_up(error)
            return False
        if is_read:
            self.keep_ahead(response.content)
            self.keep_ahead(None)
            if self.resend_after is None:
                self.raise_if_stopped()
        return not is_read

    @property
    def reads_ahead(self) -> bool:
        """SDKs close a refusal unread before they retry. And a reply can be generated again only while it is unseen."""
        return self._refusal is not None or (self._resender is not None and self._resender.may_regenerate)

    def keep_ahead(self, chunk: bytes | None) -> bool:
        """Take the next chunk before the caller has the response, or None at the end. False once that is enough."""
        self._ahead += self.take(chunk)[0]
        if self._refusal and max(len(self._refusal.body), len(self._ahead)) >= MAX_ERROR_BODY:
            self._conclude_refusal(self._refusal)
        has_text = self._reader is not None and bool(self._reader.reply.text)
        return not (chunk is None or self._is_over or has_text or len(self._ahead) > self._limit)

    def broke_ahead(self, error: BaseException) -> None:
        """The caller meets this error when it reads the body, as it would have without the tap."""
        if self._refusal and isinstance(error, Exception):
            self._conclude_refusal(self._refusal)
        self._pending_error = self.conclude_error(error)
        if not isinstance(error, Exception):
            raise error

    def take_ahead(self) -> bytes:
        ahead, self._ahead = bytes(self._ahead), bytearray()
        return ahead

    def take(self, chunk: bytes | None) -> tuple[bytes, bool]:
        """Take the next chunk, or None at the end. Gives what the caller may have now, and whether that is all."""
        return (self._end_of_body(), True) if chunk is None else (self._feed(chunk), False)

    def hand_over(self) -> None:
        self._resender = None

    def _feed(self, chunk: bytes) -> bytes:
        reader = self._reader
        if reader is None or self._is_over:
            if self._refusal:
                self._feed_refusal(self._refusal, chunk)
            return b"" if self._pending_error else chunk
        offset = reader.received
        try:
            for decoded in (chunk,) if self._decode is None else self._decode(chunk):
                self._log.capture(decoded)
                reader.feed(decoded)
            if reader.is_decided:
                self._conclude(reader.judge())
        except Exception as error:
            self.give_up(error)
        if self._run.guards and self.is_proxied:
            return self._whole_events(reader, chunk)
        if not self._run.guards or (reader.hold_from is None and self._pending_error is None):
            return chunk
        # The text before a held event goes on at once. A compressed chunk cannot be split.
        clear = 0 if self._decode or reader.hold_from is None else max(0, reader.hold_from - offset)
        self._held += chunk[clear:]
        return chunk[:clear] + self._release()

    def _whole_events(self, reader: ReplyReader, chunk: bytes) -> bytes:
        self._held += chunk
        count = max(0, reader.free_of_calls_until - (reader.received - len(self._held)))
        passed = bytes(self._held[:count])
        del self._held[:count]
        if len(self._held) > self._limit:
            self.give_up(TooComplex())
        return passed + self._release()

    def _end_of_body(self) -> bytes:
        if self._refusal:
            self._conclude_refusal(self._refusal)
        elif self._reader is not None and not self._is_over:
            # A cut socket looks like the end of a body that has no stated length.
            if not self._reader.reply.finished and (halt := self._halt()):
                raise halt
            try:
                self._conclude(self._reader.judge())
            except Exception as error:
                self.give_up(error)
        return self._release()

    def charge(self) -> bytes:
        """Waits for the store. Gives the bytes that were held until then."""
        self.must_be_charged = False
        with contained:
            self._withheld_by = self._log.charge_reply()
        return b"" if self._withheld_by else self._release()

    def raise_if_stopped(self) -> None:
        if self._withheld_by is not None:
            raise self._withheld_by.to_halt()
        if error := self._pending_error or (None if self._is_over else self._halt()):
            raise error

    def raise_for(self, error: BaseException) -> NoReturn:
        raised = self.conclude_error(error)
        if raised is error:
            raise error
        raise raised from (None if isinstance(raised, Halt) else error)

    def conclude_error(self, error: BaseException) -> BaseException:
        """Record an exception from the transport, and return it or what replaces it."""
        if self._is_over:
            return error
        if isinstance(error, Exception) and (halt := self._halt()):
            return halt
        with contained:
            replacement = self._end_with(error)
            if self.failure is not None:
                self._run.attempt.remember(error, self.failure)
            return replacement
        return error

    def closed(self) -> None:
        """The caller is done with the response, whether or not it has read it all."""
        if self._is_over:
            return
        try:
            judgement = self._reader.judge_unfinished() if self._reader else None
            if judgement is None:
                self._abandon()
            else:
                self._conclude(judgement)
        except Exception as error:
            self.give_up(error)

    def _release(self) -> bytes:
        if not self._is_over or self.must_be_charged or self._pending_error is not None:
            return b""
        held, self._held = self._held, bytearray()
        return bytes(held)

    def _halt(self) -> Halt | None:
        stop = self._run.stops.pending()
        if stop is None:
            return None
        halt = stop.to_halt(Stage.PROVIDER_DISPATCH if self._log.status is None else Stage.STREAM_ASSEMBLY)
        with contained:
            self._abandon(error="Halt")
        return halt

    def _feed_refusal(self, refusal: Refusal, chunk: bytes) -> None:
        refusal.feed(chunk)
        if refusal.is_oversized and self._run.guards:
            self._conclude_refusal(refusal)
            oversized = self._oversized()
            self._pending_error = guard_error(BrokenTurn, self.failure or oversized.failure, oversized.message)  # type: ignore[arg-type]

    def _conclude_refusal(self, refusal: Refusal) -> None:
        if self._is_over:
            return
        try:
            self._log.capture(bytes(refusal.body))
            ending, run = refusal.ending(), self._run
            self._end(ending)
            if run.guards and ending.failure and refusal.invites_a_futile_retry(ending.failure, run.stops.time_left()):
                self._headers["x-should-retry"] = "false"
        except Exception as error:
            self.give_up(error)

    def _conclude(self, judgement: ReplyCheck, error: str | None = None) -> None:
        if judgement.failure and self._reader and self._reader.may_be_other_traffic:
            self._end(RequestEnd(Outcome.UNKNOWN, error=error))
            return
        self._end(
            RequestEnd(
                Outcome.FAILED if judgement.failure else Outcome.OK, judgement.failure, judgement.message, error=error
            )
        )
        if judgement.broken and self.failure and self._run.guards:
            self._bar_calls(self.failure, only_unfinished=False)
            self._pending_error = guard_error(BrokenTurn, self.failure, judgement.message)

    def _end_with(self, error: BaseException) -> BaseException:
        reader, kind, name = self._reader, self._adapter.kind_of(error), type(error).__name__
        if reader is None:
            failure = failure_before_response(kind, name)
            self._end(
                RequestEnd(Outcome.FAILED, failure, str(error), error=name) if failure else RequestEnd(Outcome.UNKNOWN)
            )
        elif kind is ErrorKind.TIMEOUT:
            failure = Failure.of(
                Stage.STREAM_ASSEMBLY, Cause.PROVIDER_TIMEOUT, timeout_owner=Owner.PROVIDER, error_type=name
            )
            self._conclude(ReplyCheck(failure, str(error), broken=True), name)
        elif kind not in (None, ErrorKind.UNDECODABLE):
            cut = reader.judge_cut()
            if cut.failure and not cut.message:
                cut = ReplyCheck(replace(cut.failure, error_type=name), str(error), broken=True)
            self._conclude(cut, name)
            # An SDK sends a plain request again by itself, if it gets the error that it knows.
            if self._run.guards and self._log.model_request.streamed and self.failure:
                return broken_connection(error, self.failure)
        else:
            self.closed()
        return error

    def _abandon(self, error: str | None = None) -> None:
        self._end(RequestEnd(Outcome.UNKNOWN, error=error))
        if self._run.guards:
            self._bar_calls(Failure.of(Stage.STREAM_ASSEMBLY, Cause.PARTIAL_TOOL_CALL), only_unfinished=True)

    def _bar_calls(self, failure: Failure, only_unfinished: bool) -> None:
        """A caller that swallows the error may still hold the pieces of a call."""
        for call in self._reader.reply.calls.values() if self._reader else ():
            if not only_unfinished or call.lacks_arguments or not call.is_usable:
                self._run.turns.broken_calls[call.name] = failure

    def give_up(self, error: Exception) -> None:
        """Stop reading a body that is too large or undecodable, or on which the tap itself has failed."""
        with contained:
            if isinstance(error, TooComplex) and self._run.guards:
                self._conclude(self._oversized())
            elif self._adapter.kind_of(error) is ErrorKind.UNDECODABLE:
                failure = Failure.of(Stage.RESPONSE_PARSE, Cause.UNEXPECTED_CONTENT)
                self._conclude(ReplyCheck(failure, "The body is not compressed as its headers say."))
            else:
                if not isinstance(error, TooComplex):
                    contain(error)
                self._end(RequestEnd(Outcome.UNKNOWN, unseen_calls=True))
        self._is_over, self._reader = True, None

    def _oversized(self) -> ReplyCheck:
        message = f"The reply is too large to read; the limit is {self._limit / 2**20:g} MiB (LASTHOP_MAX_REPLY_MB)."
        return ReplyCheck(Failure.of(Stage.RESPONSE_PARSE, Cause.UNEXPECTED_CONTENT), message, broken=True)

    def _end(self, ending: RequestEnd) -> None:
        if self._is_over:
            return
        self._is_over = True
        self._cutter.release()
        self._run.stops.waiters.discard(self)
        self._run.attempt.abortable_requests.discard(self)
        self._run.attempt.gate.busy.discard(self._id)
        reader = self._reader
        reply = reader.reply if reader else None
        if reply is not None and reply.deferred:
            ending = ending._replace(outcome=Outcome.UNKNOWN, unseen_calls=True)
        elif reply is not None and ending.outcome is not Outcome.OK and reply.calls:
            # The caller has seen these calls. Only BrokenTurn keeps it from taking them for whole.
            ending = ending._replace(unseen_calls=not self._run.guards or ending.outcome is Outcome.UNKNOWN)
        is_a_turn = self._log.model_request.is_certain or (reader is not None and not reader.may_be_other_traffic)
        has_acted = self._log.provider_may_have_acted(ending, reply, is_a_turn=is_a_turn)
        if ending.failure is not None and self._resender is not None and not has_acted:
            self.resend_after = self._resender.delay_after(ending.failure)
        ending = ending._replace(was_resent=self.resend_after is not None)
        self.failure = self._log.ended(ending, reply, streamed=reader is not None and reader.streamed)
        self.must_be_charged = self._log.has_reply_to_charge
