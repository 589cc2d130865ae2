"""What it means when a request is refused, gets no response, or its response breaks off."""

import sys
import time
from collections.abc import Mapping
from types import FrameType
from typing import Any

from lasthop._facts.facts import Failure
from lasthop._facts.vocabulary import FUTILE_RETRIES, Cause, Outcome, Owner, Retry, Stage
from lasthop._runtime.base import frameworks
from lasthop._runtime.base.halts import BrokenTurn, guard_error
from lasthop._runtime.turns.adapter import Decoder, ErrorKind
from lasthop._runtime.turns.request_log import RequestEnd
from lasthop._wire.classify import classify
from lasthop._wire.provider_error import MAX_ERROR_BODY, read_error_body

_REDIRECTS_THAT_RESEND = (307, 308)
_NEVER_SENT = (ErrorKind.UNSENDABLE, ErrorKind.NOT_CONNECTED, ErrorKind.CONNECT_TIMEOUT, ErrorKind.POOL_TIMEOUT)
_BEFORE_RESPONSE: dict[ErrorKind | None, tuple[Cause, dict[str, Any]]] = {
    ErrorKind.UNSENDABLE: (Cause.CONNECTION_FAILED, {"retry": Retry.AFTER_CHANGE}),
    ErrorKind.NOT_CONNECTED: (Cause.CONNECTION_FAILED, {}),
    ErrorKind.CONNECT_TIMEOUT: (Cause.CONNECTION_FAILED, {"timeout_owner": Owner.PROVIDER}),
    ErrorKind.POOL_TIMEOUT: (Cause.CONNECTION_FAILED, {"timeout_owner": Owner.UNKNOWN}),
    ErrorKind.TIMEOUT: (Cause.PROVIDER_TIMEOUT, {"timeout_owner": Owner.PROVIDER}),
    ErrorKind.BROKEN: (Cause.PROVIDER_ERROR, {}),
}
_INCOMPLETE_READ = frozenset({"http.IncompleteRead"})
_SDKS_THAT_WRAP = ("openai", "anthropic")


class Refusal:
    def __init__(self, status: int, headers: Mapping[str, str], limit: int) -> None:
        self.body = bytearray()
        self.decode: Decoder | None = None
        self._status, self._headers, self._limit = status, headers, limit
        self._size = 0

    @property
    def is_oversized(self) -> bool:
        return self._size > self._limit

    def feed(self, chunk: bytes) -> None:
        try:
            for decoded in self.decode(chunk) if self.decode else (chunk,):
                self.body += decoded[: max(0, MAX_ERROR_BODY - len(self.body))]
                self._size += len(decoded)
                if self.is_oversized:
                    break
        except Exception:  # the caller will fail to decode it too, and the status still counts
            self.decode = None

    def ending(self) -> RequestEnd:
        if self._status in _REDIRECTS_THAT_RESEND and "location" in self._headers:
            return RequestEnd(Outcome.UNKNOWN)
        error = read_error_body(self._status, self._headers, bytes(self.body), time.time())
        return RequestEnd(Outcome.FAILED, classify(error, Stage.PROVIDER_DISPATCH), error.message)

    def invites_a_futile_retry(self, failure: Failure, time_left: float | None) -> bool:
        """The SDKs retry these statuses, unless a header tells them not to."""
        wait = (failure.retry_after_s or 0) if {"retry-after", "retry-after-ms"} & self._headers.keys() else None
        is_too_late = time_left is not None and wait is not None and wait > time_left
        is_futile = is_too_late or failure.retry in FUTILE_RETRIES
        return is_futile and (self._status in (408, 409, 429) or self._status >= 500)


def may_have_arrived(kind: ErrorKind | None) -> bool:
    return kind not in _NEVER_SENT


def failure_before_response(kind: ErrorKind | None, error_type: str) -> Failure | None:
    if kind not in _BEFORE_RESPONSE:
        return None
    cause, details = _BEFORE_RESPONSE[kind]
    return Failure.of(Stage.PROVIDER_DISPATCH, cause, error_type=error_type, **details)


def broken_connection(error: BaseException, failure: Failure) -> BrokenTurn:
    """A BrokenTurn that is also the connection error which the caller's handlers expect."""
    sdk = _reading_sdk()
    # `http.client` would catch an IncompleteRead, and raise a new one or none.
    own = type(error).__base__ if frameworks.is_one_of(error, _INCOMPLETE_READ) else type(error)
    broken = guard_error(BrokenTurn, failure, also=getattr(sys.modules.get(sdk or ""), "APIConnectionError", own))
    vars(broken).update(body=None, code=None, param=None, type=None, _request=None)
    return broken


def _reading_sdk() -> str | None:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in ("lasthop", "contextlib", *frameworks.HTTP_LIBRARIES):
            return package if package in _SDKS_THAT_WRAP else None
        frame = frame.f_back
    return None
