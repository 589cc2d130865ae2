"""Timing that holds on a shared machine: interleaved rounds, and ratios within a round."""

import gc
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol


class VoidResult(Exception):
    """A contender did not do all of its work, so its time means nothing."""


class Contender(Protocol):
    name: str

    def work(self) -> None:
        """One round, as the application's thread does it."""

    def flush(self) -> None:
        """Wait for what `work` left to other threads."""


@dataclass(frozen=True)
class Costs:
    """Seconds per operation, one value for each round."""

    caller: list[float] = field(default_factory=list)
    process: list[float] = field(default_factory=list)
    wall: list[float] = field(default_factory=list)
    flushed: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Target:
    name: str
    value: float
    at_most: float

    @property
    def is_met(self) -> bool:
        return self.value <= self.at_most

    def __str__(self) -> str:
        return f"{'Met' if self.is_met else 'MISSED'}: {self.name} is {self.value:.3f}; at most {self.at_most:g}."


def interleave(contenders: Sequence[Contender], *, operations: int, rounds: int, warm_up: int) -> dict[str, Costs]:
    """The contenders take turns within each round, and a different one goes first each time."""
    costs = {contender.name: Costs() for contender in contenders}
    for number in range(-warm_up, rounds):
        for contender in rotated(contenders, number):
            clocks = _time_one_round(contender)
            if number >= 0:
                for clock, seconds in clocks.items():
                    getattr(costs[contender.name], clock).append(seconds / operations)
    return costs


def rotated(contenders: Sequence, round_number: int) -> list:
    first = round_number % len(contenders)
    return [*contenders[first:], *contenders[:first]]


def _time_one_round(contender: Contender) -> dict[str, float]:
    # The collector stays on, but nobody pays for another's garbage.
    gc.collect()
    wall_start, process_start, caller_start = time.perf_counter(), time.process_time(), time.thread_time()
    contender.work()
    caller_s, wall_s = time.thread_time() - caller_start, time.perf_counter() - wall_start
    contender.flush()
    process_s, flushed_s = time.process_time() - process_start, time.perf_counter() - wall_start
    return {"caller": caller_s, "process": process_s, "wall": wall_s, "flushed": flushed_s}


def median_ratio(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """Round by round, so that a slow spell of the machine falls on both sides."""
    return statistics.median(our / their for our, their in zip(ours, theirs, strict=True))


def require_all(what: str, *, arrived: int, sent: int) -> None:
    if arrived != sent:
        raise VoidResult(f"{arrived:,} {what} arrived, of {sent:,}.")
    print(f"All {sent:,} {what} arrived.")
