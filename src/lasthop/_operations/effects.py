"""The ledger's effects, and a person's decisions on them."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from lasthop._diagnosis.reports.effect_views import Question, question_on
from lasthop._facts.effects import Effect
from lasthop._facts.errors import InvalidDecision
from lasthop._facts.records import Cursor, EffectFilter, RunHeader
from lasthop._facts.vocabulary import EffectStatus
from lasthop._operations import access
from lasthop._rules import settling
from lasthop._runtime.base.arguments import checked_id
from lasthop._runtime.catalog.recorded_results import stored_result
from lasthop._runtime.journal import process

if TYPE_CHECKING:
    from lasthop._store.store import Store

EffectRow = tuple[Effect, RunHeader]
"""An effect, and the run that asked for it."""


def matching(store: "Store | None", wanted: EffectFilter) -> list[EffectRow]:
    """Newest first."""
    return store.ledger.find(wanted) if store else []


def find_effect(store: "Store", effect_id: str) -> Effect:
    return access.only_match(
        "effect", effect_id, lambda prefix: store.ledger.find(EffectFilter(id_prefix=prefix, limit=2))
    )[0]


def undecided(store: "Store", before: Cursor | None, limit: int) -> list[EffectRow]:
    """Writes in doubt, and refused calls that wait for a decision. Newest first."""
    in_doubt = store.ledger.find(EffectFilter(status=EffectStatus.IN_DOUBT, before=before, limit=limit))
    return sorted([*in_doubt, *store.ledger.held_calls(before, limit)], key=place_of, reverse=True)


def place_of(row: EffectRow) -> Cursor:
    return row[0].started_at, row[0].id


def question_about(store: "Store", row: EffectRow) -> Question:
    done = store.ledger.find(EffectFilter(task_key=row[0].task_key, status=EffectStatus.DONE))
    return question_on(*row, [effect for effect, _ in reversed(done)])


def resolve(store: "Store", effect_id: str, happened: bool, result: Any, by: str | None) -> None:
    if result is not None and not happened:
        raise InvalidDecision("A write that did not happen has no result.")
    stored = None if result is None else stored_result(result, is_own=False)
    who, keep_s = _who(by), process.recorder().settings.ledger_content_s
    _decide(store, effect_id, lambda effect: settling.decided(effect, happened, stored, who, time.time(), keep_s))


def allow(store: "Store", effect_id: str, by: str | None) -> None:
    who = _who(by)
    _decide(store, effect_id, lambda effect: settling.ruled_on(effect, "allowed", who, time.time()))


def decline(store: "Store", effect_id: str, by: str | None) -> None:
    who = _who(by)
    _decide(store, effect_id, lambda effect: settling.ruled_on(effect, "declined", who, time.time()))


def _decide(store: "Store", effect_id: str, decide: Callable[[Effect], Effect]) -> None:
    found = find_effect(store, effect_id)
    timeout = process.recorder().settings.ledger_timeout
    store.ledger.change_task(found.task_key, lambda ledger: ledger.save(decide(ledger.current()[found.id])), timeout)


def _who(by: str | None) -> str:
    return access.whoever_runs_this() if by is None else checked_id("by", by)
