"""Reads the store for a prompt. The wait is bounded, and an outage is reported in the prompt, not raised."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from lasthop._facts.effects import MAY_HAVE_HAPPENED, Effect
from lasthop._facts.errors import StoreError
from lasthop._facts.records import EffectFilter
from lasthop._facts.vocabulary import EffectStatus
from lasthop._rules.links import can_be_linked
from lasthop._rules.recap import Writes
from lasthop._runtime.base import threads
from lasthop._runtime.base.containment import contained, log
from lasthop._runtime.state.live_run import LiveRun
from lasthop._store.db.outages import no_answer

if TYPE_CHECKING:
    from lasthop._store.store import Store

WAIT_S = 2.0
_MOST_READ = 500
_Found = TypeVar("_Found")


def read(run: LiveRun, query: "Callable[[Store], _Found]") -> _Found | None:
    """None if the store is away."""
    recorder = run.recorder
    if not recorder.hangs:
        with contained:
            try:
                store = recorder.connector.open(WAIT_S, can_do_without=True)
                return threads.start_alone(query, store).result(WAIT_S)
            except (StoreError, TimeoutError) as error:
                problem = error if isinstance(error, StoreError) else no_answer(recorder.settings.url, WAIT_S)
                log.info("The store could not be read, so this prompt may lack pins or earlier actions: %s", problem)
                recorder.note_hang(problem)
    return None


def writes_of(run: LiveRun, session: str | None) -> Writes:
    """The session's writes, or without one the task's and those that are carried over to it."""
    if not run.is_recorded or not run.recorder.connector.may_exist:
        return Writes()
    wanted = EffectFilter(session=session, task_key=None if session else run.header.task_key, limit=_MOST_READ)
    found = read(run, functools.partial(_that_may_have_happened, wanted))
    attempt = run.attempt
    linked = {effect.id: effect for effect in carried_over(run)}
    effects = linked | (attempt.gate.ledger.effects if found is None else found)
    # A write that is running here, such as the one around a subagent, is neither done nor in doubt.
    ended = sorted((each for each in effects.values() if each.id not in attempt.gate.in_flight), key=_by_age)
    done = [each for each in ended if each.status == EffectStatus.DONE]
    doubtful = [each for each in ended if each.status in (EffectStatus.IN_DOUBT, EffectStatus.IN_FLIGHT)]
    return Writes(
        done, doubtful, is_readable=found is not None, has_more=len(done) >= _MOST_READ, has_news=bool(linked)
    )


def carried_over(run: LiveRun) -> list[Effect]:
    """Linked tasks' writes, if the run has `carry_over`. They are read once for each attempt."""
    attempt, root = run.attempt, run.attempt.root
    if not (root.carry_over and run.guards and can_be_linked(root) and run.recorder.connector.may_exist):
        return []
    if attempt.linked_writes is None:
        run.recorder.save_stops(WAIT_S)
        if (linked := read(run, lambda store: store.ledger.linked(root, WAIT_S))) is not None:
            near = (effect for task in linked if task.gap_s <= root.carry_over for effect in task.effects)
            attempt.linked_writes = [effect for effect in near if effect.status in MAY_HAVE_HAPPENED]
    return attempt.linked_writes or []


def _that_may_have_happened(wanted: EffectFilter, store: "Store") -> dict[str, Effect]:
    # In the order in which a write passes through them, so that one that moves on meanwhile is not missed.
    statuses = (EffectStatus.IN_FLIGHT, EffectStatus.IN_DOUBT, EffectStatus.DONE)
    return {each.id: each for status in statuses for each, _ in store.ledger.find(replace(wanted, status=status.value))}


def _by_age(effect: Effect) -> tuple[float, str]:
    return effect.started_at, effect.id
