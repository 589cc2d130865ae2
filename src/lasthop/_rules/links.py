"""Which tasks are linked: the user asked again instead of pressing Retry, so the model knows nothing of the stop."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from lasthop._facts.effects import MAY_HAVE_HAPPENED, Effect
from lasthop._facts.records import LinkedTask, RunHeader, TaskRecord
from lasthop._facts.vocabulary import Cause, EffectStatus

WARNED_FOR_S = 3600
"""A task that begins this soon after a stop is checked for duplicates, with or without `carry_over`."""


class RootRun(NamedTuple):
    """One attempt in a session. Its numbers order it among the others even where their clocks disagree."""

    task_key: str
    started_at: float
    number: float = math.inf
    has_stopped: bool = False
    """It is stopped, lost or cancelled."""
    last_alive_at: float = math.inf
    """Its end; or its last heartbeat, if it is lost."""
    heard_at_number: float = math.inf
    """The session's latest number when the store last heard of it, unless it is running."""
    lost_at_number: float = math.inf
    """The same before it first read lost, if it has come back to life."""
    notice_gone_at: float = math.inf
    dismissed_as_lost_at: float = math.inf

    def had_a_notice_at(self, later: "RootRun") -> bool:
        """Whether it read stopped, lost or cancelled when `later` began, and the user had not cleared that."""
        is_after = (self.last_alive_at <= later.started_at, self.heard_at_number < later.number)
        if self.has_stopped and any(is_after):
            return later.started_at < self.notice_gone_at
        # To have been lost counts until the store has heard of the run's end, which a spool may bring late.
        was_lost = self.lost_at_number < later.number and not all(is_after)
        return was_lost and later.started_at < min(self.notice_gone_at, self.dismissed_as_lost_at)


def can_be_linked(root: RunHeader) -> bool:
    """Not a worker's task, whose retries no user starts, and not an imported one."""
    return root.session is not None and root.claim is None and root.source is None


def gaps_to_linked(task_key: str, roots: Sequence[RootRun]) -> dict[str, float]:
    """By the key of each task that is linked with this one: the seconds from one's stop to the other's beginning.

    `roots` are one agent's attempts in one session, oldest first.
    """
    gaps: dict[str, float] = {}
    latest: dict[str, int] = {}
    for place, root in enumerate(roots):
        if root.task_key not in latest:
            is_own = root.task_key == task_key
            for key, at in latest.items():
                if (is_own or key == task_key) and roots[at].had_a_notice_at(root):
                    gaps[key if is_own else root.task_key] = _longest_pause(roots[at : place + 1])
        latest[root.task_key] = place
    return gaps


def _longest_pause(roots: Sequence[RootRun]) -> float:
    """From the first to the last. A user whose every new try stops too is still at it, so it counts anew from each."""
    longest, stopped_at = 0.0, roots[0].last_alive_at
    for root in roots[1:-1]:
        if root.has_stopped:
            longest, stopped_at = max(longest, root.started_at - stopped_at), max(stopped_at, root.last_alive_at)
    return max(longest, roots[-1].started_at - stopped_at)


def counts_across_tasks(effect: Effect) -> bool:
    """A model proposed it, it may have happened, and its tool is not meant to be repeated."""
    return bool(effect.marks) and not effect.repeatable and (effect.status in MAY_HAVE_HAPPENED or effect.unproven)


def written_meanwhile(task: TaskRecord) -> list[Effect]:
    """What linked tasks did after this one began. A retry of it knows nothing of that."""
    began_at = min(run.header.started_at for run in task.runs.values())
    return [
        effect
        for other in task.linked
        for effect in other.effects
        if effect.started_at > began_at and counts_across_tasks(effect)
    ]


def made_again(effect: Effect, linked: Sequence[LinkedTask]) -> bool:
    """A linked task has made this write since a person decided on it."""
    later = (each for task in linked for each in task.effects if each.started_at > (effect.decided_at or 0))
    return any(each.key == effect.key and each.refusal is None for each in later)


def doubts_in_the_way(task: TaskRecord) -> list[Effect]:
    """Linked tasks' writes in doubt, for whose sake a call of this task was refused."""
    held = (effect for effect in task.effects if effect.refusal == Cause.EFFECT_IN_DOUBT)
    refused = {effect.key for effect in held if task.runs[effect.run_id].header.carry_over}
    linked = (effect for other in task.linked for effect in other.effects)
    return [effect for effect in linked if effect.status == EffectStatus.IN_DOUBT and effect.key in refused]
