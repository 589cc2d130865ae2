"""Decides which errors of a storm get a record, so that one fault cannot crowd out another."""

from typing import NamedTuple

from lasthop._runtime.errors.fingerprint import Identity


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
