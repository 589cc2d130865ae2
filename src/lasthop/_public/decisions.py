"""`lasthop.resolve` and `lasthop.allow`: a person's decisions on the ledger."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from lasthop._facts.effects import Effect
from lasthop._facts.errors import InvalidDecision
from lasthop._facts.records import EffectFilter, TaskLedger
from lasthop._operations import access
from lasthop._rules import settling
from lasthop._runtime.base.arguments import checked_id
from lasthop._runtime.base.threads import in_thread
from lasthop._runtime.catalog.recorded_results import stored_result
from lasthop._runtime.journal import process
from lasthop._runtime.tape.recording import whoever_runs_this

if TYPE_CHECKING:
    from lasthop._store.store import Store


def resolve(effect_id: str, *, happened: bool, result: Any = None, by: str | None = None) -> None:
    """Settle a write that is in doubt.

    If it happened, a retry gets `result` in place of running it. If not, a retry runs it. `by` is recorded; by default
    it is this process's user. Raises `NotFound`, or `InvalidDecision` if the effect is not in doubt.
    """
    if type(happened) is not bool:
        raise TypeError(f"happened must be True or False, not {happened!r}")
    if result is not None and not happened:
        raise InvalidDecision("A write that did not happen has no result.")
    stored = None if result is None else stored_result(result, is_own=False)
    who, keep_s = _who(by), process.recorder().settings.ledger_content_s
    _decide(effect_id, lambda effect: settling.decided(effect, happened, stored, who, time.time(), keep_s))


def allow(effect_id: str, *, by: str | None = None) -> None:
    """Let one refused call run when the task's next attempt makes it again. Raises `NotFound` or `InvalidDecision`."""
    who = _who(by)
    _decide(effect_id, lambda effect: settling.ruled_on(effect, "allowed", who, time.time()))


def decline(effect_id: str, *, by: str | None = None) -> None:
    """Say that a refused call should not run, so that it no longer waits for a decision."""
    who = _who(by)
    _decide(effect_id, lambda effect: settling.ruled_on(effect, "declined", who, time.time()))


async def aresolve(effect_id: str, *, happened: bool, result: Any = None, by: str | None = None) -> None:
    await in_thread(resolve, effect_id, happened=happened, result=result, by=by)


async def aallow(effect_id: str, *, by: str | None = None) -> None:
    await in_thread(allow, effect_id, by=by)


def find_effect(store: "Store", effect_id: str) -> Effect:
    return access.only_match(
        "effect", effect_id, lambda prefix: store.effects(EffectFilter(id_prefix=prefix, limit=2))
    )[0]


def _decide(effect_id: str, decide: Callable[[Effect], Effect]) -> None:
    store = access.open_store()
    found = find_effect(store, effect_id)
    with store.ledger(TaskLedger(found.task_key), process.recorder().settings.ledger_timeout) as ledger:
        ledger.save(decide(ledger.current()[found.id]))


def _who(by: str | None) -> str:
    return whoever_runs_this() if by is None else checked_id("by", by)
