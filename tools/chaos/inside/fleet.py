"""The module that `lasthop worker` runs."""

from contextlib import ExitStack

import lasthop
from tools.chaos.inside.billing import REMEDIES, bill
from tools.chaos.inside.loops import resting
from tools.chaos.inside.runs import noted_body
from tools.chaos.notes import note


@lasthop.agent("fleet", max_attempts=7, backoff=0.05, debounce={"state": 0.3}, max_wakes=50, too_often=10**6)
def fleet(run: lasthop.Run, wakes: list[lasthop.Wake]) -> None:
    with ExitStack() as until_done, noted_body(run, until_done):
        for wake in wakes[:2]:
            bill(REMEDIES[int(wake.id, 16) % len(REMEDIES)], f"wake-{wake.id}")
        note("wakes handled", ids=[wake.id for wake in wakes])


@lasthop.agent("clock", every=1, max_attempts=7, backoff=0.05)
def clock(run: lasthop.Run, wakes: list[lasthop.Wake]) -> None:
    """Bills once for each slot of its timer, so a slot that fires twice is a repeated write."""
    note("ticked")
    if not resting.is_set():
        with ExitStack() as until_done, noted_body(run, until_done):
            for wake in wakes:
                bill("reconcile", f"slot-{wake.at}")
