"""A response with a status of 300 or more: the start of its body, and what it means."""

import time
from collections.abc import Mapping

from lasthop._facts.facts import Failure
from lasthop._facts.vocabulary import Outcome, Retry, Stage
from lasthop._runtime.turns.adapter import Decoder
from lasthop._runtime.turns.request_log import RequestEnd
from lasthop._wire.classify import classify
from lasthop._wire.provider_error import MAX_ERROR_BODY, read_error_body

_REDIRECTS_THAT_RESEND = (307, 308)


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
        wait = (failure.retry_after_s or 0) if "retry-after" in self._headers else None
        is_too_late = time_left is not None and wait is not None and wait > time_left
        is_futile = is_too_late or failure.retry in (Retry.NEVER, Retry.AFTER_CHANGE)
        return is_futile and (self._status in (408, 409, 429) or self._status >= 500)
