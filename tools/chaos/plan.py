"""Which faults hit whom, and in what order. The seed fixes that, but not the moments at which they fall."""

import itertools
import random
from collections.abc import Callable
from typing import NamedTuple

from tools.chaos import faults
from tools.chaos.scene import Scene
from tools.chaos.victims import ROLES, Victim


class Kind(NamedTuple):
    name: str
    inject: Callable[[Scene, Victim, random.Random], bool]
    shares: dict[str, int]
    """Of each store's faults."""
    stops_the_store: tuple[str, ...] = ()


KINDS = (
    Kind("kill -9", faults.kill, {"sqlite": 30, "postgresql": 24}),
    Kind("SIGSTOP", faults.freeze, {"sqlite": 12, "postgresql": 12}),
    Kind("PostgreSQL restart", faults.restart_postgres, {"postgresql": 6}, ("postgresql",)),
    Kind("lost commit reply", faults.lose_commit_reply, {"postgresql": 18}),
    Kind("locked store", faults.lock_store, {"sqlite": 10, "postgresql": 6}, ("sqlite", "postgresql")),
    Kind("full store", faults.fill_store, {"sqlite": 16, "postgresql": 8}, ("postgresql",)),
    Kind("clock step", faults.step_clock, {"sqlite": 16, "postgresql": 13}),
    Kind("fork", faults.fork, {"sqlite": 16, "postgresql": 13}),
)


class Fault(NamedTuple):
    kind: Kind
    victim: str
    seed: float


def plan_faults(store: str, count: int, seed: str) -> list[Fault]:
    """Every kind comes once before any comes twice, and goes round the victims."""
    dice = random.Random(seed)
    kinds = [kind for kind in KINDS if store in kind.shares]
    chosen = kinds[:count] + dice.choices(kinds, [kind.shares[store] for kind in kinds], k=max(0, count - len(kinds)))
    dice.shuffle(chosen)
    turns = {kind.name: itertools.cycle(dice.sample(list(ROLES), len(ROLES))) for kind in kinds}
    return [Fault(kind, next(turns[kind.name]), dice.random()) for kind in chosen]
