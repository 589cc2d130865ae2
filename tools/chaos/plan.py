"""Which faults hit whom, and in what order. The seed fixes that, but not the moments at which they fall."""

import itertools
import random
from collections.abc import Callable
from typing import NamedTuple

from tools.chaos import faults
from tools.chaos.scene import Scene
from tools.chaos.stores import STORES
from tools.chaos.victims import ON_THE_FAR_HOST, ROLES, Victim


class Kind(NamedTuple):
    name: str
    inject: Callable[[Scene, Victim, random.Random], bool]
    shares: tuple[int, int, int, int]
    """Of the faults of each of `STORES`."""
    stops_the_store: tuple[str, ...] = ()
    victims: tuple[str, ...] = (*ROLES, "agent-1", "agent-2")
    """Those that make the most writes come twice."""

    def share_on(self, store: str) -> int:
        return self.shares[STORES.index(store)]


CUT_OFF = Kind("host cut off in a write", faults.cut_off, (0, 7, 0, 0), victims=ON_THE_FAR_HOST)
KINDS = (
    Kind("kill -9", faults.kill, (30, 24, 24, 24)),
    Kind("SIGSTOP", faults.freeze, (12, 12, 12, 12)),
    Kind("PostgreSQL restart", faults.restart_postgres, (0, 2, 2, 0), STORES),
    Kind("PgBouncer killed", faults.kill_pooler, (0, 0, 4, 0), STORES),
    Kind("standby promoted", faults.fail_over, (0, 0, 0, 3), STORES),
    CUT_OFF,
    Kind("lost commit reply", faults.lose_commit_reply, (0, 16, 16, 16)),
    Kind("locked store", faults.lock_store, (5, 2, 2, 2), STORES),
    Kind("full store", faults.fill_store, (16, 4, 4, 4), STORES[1:]),
    Kind("clock step", faults.step_clock, (16, 12, 12, 12)),
    Kind("fork", faults.fork, (16, 12, 12, 12)),
    Kind("reset", faults.reset, (2, 2, 2, 2), victims=("worker-1", "worker-2")),
)


class Fault(NamedTuple):
    kind: Kind
    victim: str
    seed: float

    def target_on(self, store: str) -> str:
        if self.kind is CUT_OFF:
            return "cable"
        return "store" if store in self.kind.stops_the_store else self.victim


def plan_faults(store: str, count: int, seed: str, has_far_host: bool) -> list[Fault]:
    """Every kind comes once before any comes twice, and goes round the victims."""
    dice = random.Random(seed)
    kinds = [kind for kind in KINDS if kind.share_on(store) and (has_far_host or kind is not CUT_OFF)]
    chosen = kinds[:count] + dice.choices(kinds, [kind.share_on(store) for kind in kinds], k=max(0, count - len(kinds)))
    dice.shuffle(chosen)
    turns = {kind.name: itertools.cycle(dice.sample(kind.victims, len(kind.victims))) for kind in kinds}
    return [Fault(kind, next(turns[kind.name]), dice.random()) for kind in chosen]
