"""`lasthop.resolve` and `lasthop.allow`: a person's decisions on the ledger."""

from typing import Any

from lasthop._operations import access, effects
from lasthop._runtime.base.threads import in_thread


def resolve(effect_id: str, *, happened: bool, result: Any = None, by: str | None = None) -> None:
    """Settle a write that is in doubt.

    If it happened, a retry gets `result` in place of running it. If not, a retry runs it. `by` is recorded; by default
    it is this process's user. Raises `NotFound`, or `InvalidDecision` if the effect is not in doubt.
    """
    if type(happened) is not bool:
        raise TypeError(f"happened must be True or False, not {happened!r}")
    effects.resolve(access.open_store(), effect_id, happened, result, by)


def allow(effect_id: str, *, by: str | None = None) -> None:
    """Let one refused call run when the task's next attempt makes it again. Raises `NotFound` or `InvalidDecision`."""
    effects.allow(access.open_store(), effect_id, by)


async def aresolve(effect_id: str, *, happened: bool, result: Any = None, by: str | None = None) -> None:
    await in_thread(resolve, effect_id, happened=happened, result=result, by=by)


async def aallow(effect_id: str, *, by: str | None = None) -> None:
    await in_thread(allow, effect_id, by=by)
