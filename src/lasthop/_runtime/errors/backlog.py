"""The errors that wait for the store, in bounded memory. In a storm, most are only counted."""

import threading
import time
from typing import NamedTuple

from lasthop._facts.error_records import Amendment, ErrorBatch, ErrorRecord, ErrorTally
from lasthop._runtime.base.ids import new_id
from lasthop._runtime.errors.fingerprint import Identity

MAX_QUEUED = 1000
_MAX_TALLIES = 2000
_OF_NO_FINGERPRINT = ""


class Rate(NamedTuple):
    burst: int
    per_second: float


PER_FINGERPRINT = Rate(50, 0.1)
PER_PLACE = Rate(200, 0.5)
OVERALL = Rate(1000, 2)
KEPT_FOR_RARE = 500
"""This much of the overall burst serves only fingerprints that have been quiet."""

_MAX_BUCKETS = 4000


class Limiter:
    """Token buckets. One that is not listed is full."""

    def __init__(self) -> None:
        self._buckets: dict[tuple[Rate, str], tuple[float, float]] = {}

    def admits(self, identity: Identity, now: float) -> bool:
        keys = (PER_FINGERPRINT, identity.fingerprint), (PER_PLACE, identity.place), (OVERALL, "")
        own, place, overall = levels = [self._tokens(key, now) for key in keys]
        is_rare = own == PER_FINGERPRINT.burst
        if min(own, place, overall if is_rare else overall - KEPT_FOR_RARE) < 1:
            return False
        for key, tokens in zip(keys, levels, strict=True):
            self._buckets.pop(key, None)  # the longest unused comes first
            self._buckets[key] = (tokens - 1, now)
        while len(self._buckets) > _MAX_BUCKETS:
            del self._buckets[next(iter(self._buckets))]
        return True

    def _tokens(self, key: tuple[Rate, str], now: float) -> float:
        rate = key[0]
        tokens, at = self._buckets.get(key, (rate.burst, now))
        return min(rate.burst, tokens + (now - at) * rate.per_second)


class Backlog:
    def __init__(self, keep_s: float) -> None:
        self.keep_s = keep_s
        # Reentrant, since a finaliser or a signal handler may log on a thread that holds it.
        self._lock = threading.RLock()
        self._limiter = Limiter()
        self._filling = ErrorBatch(new_id(), 1)
        self._offered: ErrorBatch | None = None
        """It stays as it is until the store confirms it, since the store may already have it."""

    @property
    def has_news(self) -> bool:
        with self._lock:
            return bool(self._offered or self._filling.records or self._filling.amendments or self._filling.tallies)

    @property
    def size(self) -> int:
        with self._lock:
            return len(self._filling.records) + (len(self._offered.records) if self._offered else 0)

    def admits(self, identity: Identity) -> bool:
        """Whether to make a record of this error. If not, it has been counted."""
        with self._lock:
            if not self._limiter.admits(identity, time.monotonic()):
                self._tally(identity.fingerprint).suppressed += 1
            elif self.size >= MAX_QUEUED:
                self.count_dropped(identity.fingerprint)
            else:
                return True
            return False

    def put(self, record: ErrorRecord) -> None:
        with self._lock:
            self._filling.records.append(record)

    def amend(self, amendment: Amendment) -> None:
        with self._lock:
            self._filling.amendments.append(amendment)

    def count_dropped(self, fingerprint: str) -> None:
        with self._lock:
            self._tally(fingerprint).dropped += 1

    def offer(self) -> ErrorBatch | None:
        """The same batch until `settle` is called."""
        with self._lock:
            if self._offered is None and self.has_news:
                self._offered, self._filling = self._filling, ErrorBatch(self._filling.writer, self._filling.number + 1)
            return self._offered

    def settle(self) -> None:
        with self._lock:
            self._offered = None

    def forget(self, session: str) -> None:
        with self._lock:
            for batch in filter(None, (self._offered, self._filling)):
                batch.records = [record for record in batch.records if record.session != session]

    def _tally(self, fingerprint: str) -> ErrorTally:
        tallies, now = self._filling.tallies, time.time()
        if fingerprint not in tallies and len(tallies) >= _MAX_TALLIES:
            fingerprint = _OF_NO_FINGERPRINT
        return tallies.setdefault(fingerprint, ErrorTally(now, now + self.keep_s))
