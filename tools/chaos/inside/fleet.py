"""The module that `lasthop worker` runs."""

import lasthop
from tools.chaos.inside.billing import REMEDIES, bill
from tools.chaos.inside.runs import noted_body
from tools.chaos.notes import note, working


@lasthop.agent("fleet", max_attempts=7, backoff=0.05, debounce={"state": 0.3}, max_wakes=50, too_often=10**6)
def fleet(run: lasthop.Run, wakes: list[lasthop.Wake]) -> None:
    with working("run", run.id), noted_body(run):
        for wake in wakes[:2]:
            bill(REMEDIES[int(wake.id, 16) % len(REMEDIES)], f"wake-{wake.id}")
        note("wakes handled", ids=[wake.id for wake in wakes])
