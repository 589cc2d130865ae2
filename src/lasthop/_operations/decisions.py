"""A person's decisions on the ledger. Each may name the `version` of the effect that its maker has seen."""

import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from lasthop._facts.effects import ALLOWED, DECLINED, NOT_HAPPENED, Effect, Person
from lasthop._facts.errors import InvalidDecision, InvalidResult
from lasthop._facts.records import EffectFilter
from lasthop._operations.effects import find_effect
from lasthop._rules import rulings, settling
from lasthop._rules.links import made_again
from lasthop._runtime.catalog.recorded_results import STAND_INS, stored_result
from lasthop._runtime.catalog.result_schemas import check_result
from lasthop._runtime.journal import process

if TYPE_CHECKING:
    from lasthop._store.store import Store


def resolve(store: "Store", effect_id: str, happened: bool, result: Any, by: Person, version: int | None) -> None:
    if result is not None and not happened:
        raise InvalidDecision("A write that did not happen has no result.")
    found, stored = find_effect(store, effect_id), None
    if result is not None:
        settling.check_version(found, version)
        _check_result(result, found, (each for each, _ in store.ledger.find(EffectFilter(task_key=found.task_key))))
        stored = stored_result(result, is_own=False)
    keep_s = process.recorder().settings.ledger_content_s
    _decide(store, found, version, lambda effect: settling.decided(effect, happened, stored, by, time.time(), keep_s))


def lacks_needed_result(effect: Effect) -> bool:
    """Of a write that is done: whether a retry will halt, since no stand-in fits its tool's return type."""
    if effect.result_schema is None or (effect.content and effect.content.result is not None):
        return False
    for stand_in in STAND_INS:
        with suppress(InvalidResult):
            check_result(stand_in, effect.result_schema, effect.tool)
            return False
    return True


def allow(store: "Store", effect_id: str, by: Person, version: int | None) -> None:
    found = find_effect(store, effect_id)
    _decide(store, found, version, lambda effect: settling.ruled_on(effect, ALLOWED, by, time.time()))


def decline(store: "Store", effect_id: str, by: Person, version: int | None) -> None:
    found = find_effect(store, effect_id)
    _decide(store, found, version, lambda effect: settling.ruled_on(effect, DECLINED, by, time.time()))


def take_back(store: "Store", effect_id: str, by: Person, version: int | None) -> None:
    found = find_effect(store, effect_id)
    if found.decision == NOT_HAPPENED and _was_made_by_a_linked_task(store, found):
        raise settling.too_late_to_take_back(found)
    _decide(store, found, version, lambda effect: settling.taken_back(effect, by, time.time()))


def _check_result(result: Any, about: Effect, newest_first: Iterable[Effect]) -> None:
    """A later call of the same write knows what the tool returns today."""
    schemas = (each.result_schema for each in (*newest_first, about) if each.key == about.key)
    if schema := next(filter(None, schemas), None):
        check_result(result, schema, about.tool)


def _was_made_by_a_linked_task(store: "Store", effect: Effect) -> bool:
    ((_, run),) = store.ledger.find(EffectFilter(id_prefix=effect.id))
    return made_again(effect, store.ledger.linked(run, process.recorder().settings.ledger_timeout))


def _decide(store: "Store", found: Effect, version: int | None, decide: Callable[[Effect], Effect]) -> None:
    def checked(effects: Mapping[str, Effect]) -> list[Effect]:
        effect = effects[found.id]
        settling.check_version(effect, version)
        if version is not None:
            rulings.check_not_overtaken(effect, effects.values())
        if (decided := decide(effect)) == effect:
            return []
        latest = decided.history[-1]
        by = Person(latest.by, latest.is_verified)
        return [decided, *rulings.replaced_by(decided, effects.values(), by, latest.at)]

    store.decisions.record(found, checked, process.recorder().settings.ledger_timeout)
