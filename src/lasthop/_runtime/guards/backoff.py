"""How long to wait before a retry, at any layer."""

import random
import time
from typing import TYPE_CHECKING

from lasthop._runtime.base.steps import Pause, Steps

if TYPE_CHECKING:
    from lasthop._runtime.state.live_run import LiveRun

_FIRST_S = 0.25
_LONGEST_S = 8.0
"""A longer Retry-After is reported, not slept through."""
_STOP_CHECK_S = 0.1
_jitter = random.Random()  # its own, so that a host's seeded numbers are the same with and without Lasthop


def delay_before(retry: int, retry_after_s: float | None, run: "LiveRun") -> float | None:
    """The wait before the `retry`th retry, from 1. None if it is too long, or would pass the deadline."""
    if retry_after_s is not None and retry_after_s > _LONGEST_S:
        return None
    backoff = min(_LONGEST_S, _FIRST_S * 2 ** (retry - 1)) * _jitter.uniform(0.5, 1)
    delay = backoff if retry_after_s is None else retry_after_s * _jitter.uniform(1, 1.1)
    left = run.stops.time_left()
    return None if left is not None and delay >= left else delay


def wait(seconds: float, run: "LiveRun") -> Steps[None]:
    """Ends early if the run is stopped."""
    until = time.monotonic() + seconds
    while (left := until - time.monotonic()) > 0 and run.stops.pending() is None:
        yield Pause(min(left, _STOP_CHECK_S))
