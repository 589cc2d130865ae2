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
    """One attempt in a session."""

    task_key: str
    started_at: float
    stopped_at: float | None = None
    """Set if it was stopped, lost or cancelled."""
    notice_gone_at: float = math.inf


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
            for at in (at for key, at in latest.items() if is_own or key == task_key):
                earlier = roots[at]
                if earlier.stopped_at is not None and earlier.stopped_at <= root.started_at < earlier.notice_gone_at:
                    gaps[(earlier if is_own else root).task_key] = _longest_pause(
                        earlier.stopped_at, roots[at + 1 : place + 1]
                    )
        latest[root.task_key] = place
    return gaps


def _longest_pause(stopped_at: float, later: Sequence[RootRun]) -> float:
    """A user whose every new try stops too is still at it, so the wait counts anew from each stop."""
    longest = 0.0
    for root in later[:-1]:
        if root.stopped_at is not None:
            longest, stopped_at = max(longest, root.started_at - stopped_at), max(stopped_at, root.stopped_at)
    return max(longest, later[-1].started_at - stopped_at)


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
