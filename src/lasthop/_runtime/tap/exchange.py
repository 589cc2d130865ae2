"""One model request and its response: what to record, which bytes to pass on, and when to raise."""

import time
from collections.abc import Iterator
from typing import Any, NoReturn

from lasthop._facts.facts import Failure
from lasthop._facts.vocabulary import Cause, Outcome, Owner, Retry, Stage
from lasthop._runtime.blame import EXCHANGE_KEY
from lasthop._runtime.containment import contain, contained
from lasthop._runtime.halts import BrokenTurn, GuardError, guard_error
from lasthop._runtime.scope import Scope
from lasthop._runtime.tap.decoding import Decoder, decoder_for
from lasthop._runtime.tap.socket_cutter import SocketCutter
from lasthop._runtime.tap.transport_errors import broken_connection, failure_before_response, kinds_of
from lasthop._runtime.tap.turn_log import TurnLog
from lasthop._wire.classify import classify
from lasthop._wire.provider_error import MAX_ERROR_BODY, read_error_body
from lasthop._wire.reader import Judgement, ReplyReader
from lasthop._wire.request import ModelRequest
from lasthop._wire.values import TooComplex

_REDIRECTS_THAT_RESEND = (307, 308)


class Exchange:
    def __init__(self, scope: Scope, model_request: ModelRequest, request: Any, body: bytes, is_taken: bool) -> None:
        self.failure: Failure | None = None
        self.is_taken = is_taken
        """False while only a transport of the user's has seen the request."""
        self.is_over = False
        self.is_refusal = False
        self._scope = scope
        self._model_request = model_request
        self._limit = int(scope.recorder.settings.max_reply_mb * 1024 * 1024)
        self._cutter = SocketCutter()
        self._headers: Any = {}
        self._decode: Decoder | None = None
        self._reader: ReplyReader | None = None
        self._held = bytearray()
        self._refusal = bytearray()
        self._refusal_size = 0
        self._pending_error: BaseException | None = None
        self._log = TurnLog(scope, model_request, request, body)
        request.extensions[EXCHANGE_KEY] = self
        # A connection that is still being made has no socket to cut.
        if (left := scope.time_left()) is not None:
            timeouts = request.extensions.get("timeout", {})
            request.extensions["timeout"] = {
                step: min(timeouts.get(step) or float("inf"), max(left, 0) + 0.01)
                for step in ("connect", "read", "write", "pool")
            }
        scope.waiters.add(self)

    def uses(self, network_stream: Any) -> None:
        if not self.is_over:
            self._cutter.hold(network_stream)
            self._scope.attempt.abortable_requests.add(self)

    def interrupt(self) -> None:
        if not self._cutter.cut():
            self._scope.attempt.abortable_requests.discard(self)

    def responded(self, response: Any) -> bool:
        """False if the body needs no tap, because it is already in memory or cannot be read."""
        is_read = hasattr(response, "_content")
        try:
            self._headers, self.is_refusal = response.headers, response.status_code >= 300
            self._log.responded(response.status_code, response.headers)
            self._decode = None if is_read else decoder_for(response)
            if not self.is_refusal:
                self._reader = ReplyReader(self._model_request, response.headers, self._limit)
        except Exception as error:
            self._give_up(error)
            return False
        if is_read and self.is_refusal:
            self.keep_refusal(response.content)
            self.keep_refusal(None)
        elif is_read:
            self.feed(response.content)
            self.end_of_body()
            self.raise_if_stopped()
        return not is_read

    def keep_refusal(self, chunk: bytes | None) -> bool:
        """Take the next chunk of an error response, or None at its end. False once enough has been read."""
        if chunk is not None:
            self._held += chunk
            self._count_refusal(chunk)
        if chunk is None or max(len(self._refusal), len(self._held)) >= MAX_ERROR_BODY:
            self._conclude_refusal()
        return not self.is_over

    def refusal_broke(self, error: Exception) -> None:
        """The client meets this error if it reads the body, as it would have without the tap."""
        self._pending_error = error
        self._conclude_refusal()

    def kept_refusal(self) -> Iterator[bytes]:
        if self.is_refusal:
            held, self._held = bytes(self._held), bytearray()
            if held and not isinstance(self._pending_error, GuardError):
                yield held
            self.raise_if_stopped()

    def feed(self, chunk: bytes) -> bytes:
        """Take the next chunk of the body, and return the bytes that the client may have now."""
        reader = self._reader
        if reader is None or self.is_over:
            if self.is_refusal:
                self._count_refusal(chunk)
            return b"" if self._pending_error else chunk
        offset = reader.received
        try:
            if self._decode is None:
                reader.feed(chunk)
            else:
                for decoded in self._decode(chunk):
                    reader.feed(decoded)
            if reader.is_decided:
                self._conclude(reader.judge())
        except Exception as error:
            self._give_up(error)
        if not self._scope.guards or (reader.hold_from is None and self._pending_error is None):
            return chunk
        # The text before a held event goes on at once. A compressed chunk cannot be split.
        clear = 0 if self._decode or reader.hold_from is None else max(0, reader.hold_from - offset)
        self._held += chunk[clear:]
        return chunk[:clear] + self._release()

    def end_of_body(self) -> bytes:
        if self._reader is not None and not self.is_over:
            # A cut socket looks like the end of a body that has no stated length.
            if not self._reader.reply.finished and self._scope.takes_calls:
                self._halt_if_stopped()
            try:
                self._conclude(self._reader.judge())
            except Exception as error:
                self._give_up(error)
        return self._release()

    def raise_if_stopped(self) -> None:
        if self._pending_error is not None:
            raise self._pending_error
        if not self.is_over:
            self._halt_if_stopped()

    def raise_for(self, error: BaseException) -> NoReturn:
        """Record an exception from the transport, and raise it or what replaces it."""
        replacement = None
        if not self.is_over:
            if isinstance(error, Exception):
                self._halt_if_stopped()
            with contained:
                replacement = self._conclude_error(error)
        if replacement is not None:
            raise replacement from error
        raise error

    def closed(self) -> None:
        """The client is done with the response, whether or not it has read it all."""
        if self.is_over:
            return
        try:
            judgement = self._reader.judge_unfinished() if self._reader else None
            if judgement is None:
                self._abandon()
            else:
                self._conclude(judgement)
        except Exception as error:
            self._give_up(error)

    def _release(self) -> bytes:
        if not self.is_over or self._pending_error is not None:
            return b""
        held, self._held = self._held, bytearray()
        return bytes(held)

    def _halt_if_stopped(self) -> None:
        if stop := self._scope.pending_stop():
            halt = stop.to_halt(Stage.PROVIDER_DISPATCH if self._log.status is None else Stage.STREAM_ASSEMBLY)
            with contained:
                self._abandon()
            raise halt from None

    def _count_refusal(self, chunk: bytes) -> None:
        try:
            for decoded in self._decode(chunk) if self._decode else (chunk,):
                self._refusal += decoded[: max(0, MAX_ERROR_BODY - len(self._refusal))]
                self._refusal_size += len(decoded)
                if self._refusal_size > self._limit:
                    break
        except Exception:  # the client will fail to decode it too, and the status still counts
            self._decode = None
        if self._refusal_size > self._limit and self._scope.guards:
            self._conclude_refusal()
            self._pending_error = guard_error(BrokenTurn, self.failure or self._oversized(), self._oversized_message())

    def _conclude_refusal(self) -> None:
        status = self._log.status or 0
        if self.is_over:
            return
        try:
            if status in _REDIRECTS_THAT_RESEND and "location" in self._headers:
                self._end(Outcome.UNKNOWN)
                return
            error = read_error_body(status, self._headers, bytes(self._refusal), time.time())
            failure = classify(error, Stage.PROVIDER_DISPATCH)
            self._end(Outcome.FAILED, failure, error.message)
            if self._scope.guards and failure.retry in (Retry.NEVER, Retry.AFTER_CHANGE) and _is_retried(status):
                self._headers["x-should-retry"] = "false"
        except Exception as error:
            self._give_up(error)

    def _conclude(self, judgement: Judgement) -> None:
        self._end(Outcome.FAILED if judgement.failure else Outcome.OK, judgement.failure, judgement.message)
        if judgement.broken and self.failure and self._scope.guards:
            self._bar_calls(self.failure, only_unfinished=False)
            self._pending_error = guard_error(BrokenTurn, self.failure, judgement.message)

    def _conclude_error(self, error: BaseException) -> BaseException | None:
        reader, kinds = self._reader, kinds_of(error)
        if reader is None:
            failure = failure_before_response(error)
            self._end(Outcome.FAILED if failure else Outcome.UNKNOWN, failure, str(error) if failure else "")
        elif "TimeoutException" in kinds:
            failure = Failure.of(Stage.STREAM_ASSEMBLY, Cause.PROVIDER_TIMEOUT, timeout_owner=Owner.PROVIDER)
            self._conclude(Judgement(failure, str(error), broken=True))
        elif "TransportError" in kinds:
            cut = reader.judge_cut()
            self._conclude(Judgement(cut.failure, cut.message or str(error), broken=True))
            # An SDK sends a plain request again by itself, if it gets the error that it knows.
            if self._scope.guards and self._model_request.streamed and self.failure:
                return broken_connection(error, self.failure)
        else:
            self.closed()
        if self.failure is not None:
            self._scope.attempt.remember(error, self.failure)
        return None

    def _abandon(self) -> None:
        self._end(Outcome.UNKNOWN)
        if self._scope.guards:
            self._bar_calls(Failure.of(Stage.STREAM_ASSEMBLY, Cause.PARTIAL_TOOL_CALL), only_unfinished=True)

    def _bar_calls(self, failure: Failure, only_unfinished: bool) -> None:
        """A caller that swallows the error may still hold the pieces of a call."""
        for call in self._reader.reply.calls.values() if self._reader else ():
            if not only_unfinished or call.lacks_arguments or not call.is_usable:
                self._scope.broken_calls[call.name] = failure

    def _give_up(self, error: Exception) -> None:
        """Stop reading a body that is too large or undecodable, or on which the tap itself has failed."""
        with contained:
            if isinstance(error, TooComplex) and self._scope.guards:
                self._conclude(Judgement(self._oversized(), self._oversized_message(), broken=True))
            elif "DecodingError" in kinds_of(error):
                failure = Failure.of(Stage.RESPONSE_PARSE, Cause.UNEXPECTED_CONTENT)
                self._conclude(Judgement(failure, "The body is not compressed as its headers say."))
            else:
                if not isinstance(error, TooComplex):
                    contain(error)
                self._end(Outcome.UNKNOWN, unseen_calls=True)
        self.is_over, self._reader = True, None

    def _oversized(self) -> Failure:
        return Failure.of(Stage.RESPONSE_PARSE, Cause.UNEXPECTED_CONTENT)

    def _oversized_message(self) -> str:
        return f"The reply is too large to read; the limit is {self._limit / 2**20:g} MiB (LASTHOP_MAX_REPLY_MB)."

    def _end(
        self, outcome: Outcome, failure: Failure | None = None, message: str = "", unseen_calls: bool = False
    ) -> None:
        if self.is_over:
            return
        self.is_over = True
        self._cutter.release()
        self._scope.waiters.discard(self)
        self._scope.attempt.abortable_requests.discard(self)
        reader = self._reader
        reply = reader.reply if reader else None
        if reply is not None and reply.deferred:
            outcome, unseen_calls = Outcome.UNKNOWN, True
        elif reply is not None and outcome is not Outcome.OK and reply.calls:
            # The client has seen these calls, and only a declared tool in guard mode is sure not to run.
            unseen_calls = unseen_calls or not self._scope.guards or outcome is Outcome.UNKNOWN
        streamed = reader is not None and reader.streamed
        self.failure = self._log.ended(outcome, failure, message, reply, streamed=streamed, unseen_calls=unseen_calls)


def _is_retried(status: int) -> bool:
    return status in (408, 409, 429) or status >= 500
