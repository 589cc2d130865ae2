"""The guarded writes: bills at the outside service, with each way out of doubt."""

import functools
import os
import random
import time
import uuid
from collections import deque
from contextlib import suppress

import lasthop
from tests.support.outside import Biller
from tools.chaos.inside.forks import fork
from tools.chaos.inside.runs import confirm_stored, noted_run

REMEDIES = ("none", "reconcile", "key")
fork_requests: deque[str] = deque(maxlen=1)


def bill(remedy: str, vendor: str) -> dict[str, object]:
    """If a fork was ordered, the child races its parent for this very write."""
    with suppress(IndexError):
        fork(lambda: _bill_unless_halted(remedy, vendor), fork_requests.pop())
    return _biller(remedy).bill(vendor)


def bill_in_a_new_run() -> None:
    vendor = f"fork-{uuid.uuid4().hex[:12]}"
    with suppress(lasthop.Halt), noted_run("fork", task=vendor):
        _biller("none").bill(vendor)
    confirm_stored()


def _bill_unless_halted(remedy: str, vendor: str) -> None:
    with suppress(lasthop.Halt):
        _biller(remedy).bill(vendor)


@functools.cache
def _biller(remedy: str) -> Biller:
    return Biller(os.environ["CHAOS_SERVICE"], remedy, _linger, name=f"bill_with_{remedy}")


def _linger(point: str, vendor: str) -> None:
    """So that faults fall on each side of the intent, the action and the result."""
    time.sleep(random.uniform(0, 0.02))
