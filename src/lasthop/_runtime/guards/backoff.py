"""How long to wait before a retry, at any layer."""

import random
import time
from typing import TYPE_CHECKING

from lasthop._runtime.base.settings import MAX_RETRIES
from lasthop._runtime.base.steps import Pause, Steps

if TYPE_CHECKING:
    from lasthop._runtime.state.live_run import Scope

_FIRST_S = 0.25
_LONGEST_S = 8.0
"""A longer Retry-After is reported, not slept through."""
_STOP_CHECK_S = 0.1
_jitter = random.Random()  # its own, so that a host's seeded numbers are the same with and without Lasthop


def delay_before(retry: int, retry_after_s: float | None, scope: "Scope") -> float | None:
    """The wait before the `retry`th retry, from 1. None if it is too long, or would pass the deadline."""
    if retry_after_s is not None and retry_after_s > _LONGEST_S:
        return None
    backoff = min(_LONGEST_S, _FIRST_S * 2 ** (retry - 1)) * _jitter.uniform(0.5, 1)
    delay = backoff if retry_after_s is None else retry_after_s * _jitter.uniform(1, 1.1)
    left = scope.time_left()
    return None if left is not None and delay >= left else delay


def wait(seconds: float, scope: "Scope") -> Steps[None]:
    """Ends early if the run is stopped."""
    until = time.monotonic() + seconds
    while (left := until - time.monotonic()) > 0 and scope.pending_stop() is None:
        yield Pause(min(left, _STOP_CHECK_S))


def checked_retries(name: str, value: object) -> int:
    if type(value) is not int or not 0 <= value <= MAX_RETRIES:
        raise ValueError(f"{name} must be a whole number from 0 to {MAX_RETRIES}, not {value!r}")
    return value
