"""A person's decisions on the ledger.

`by` is recorded; by default it is this process's user. With `version`, the effect's as its decider saw it, a decision
is refused if someone else has decided since. Each raises `NotFound` or `InvalidDecision`.
"""

from typing import Any

from lasthop._operations import decisions
from lasthop._operations.access import open_store, person_named
from lasthop._runtime.base.threads import in_thread


def resolve(
    effect_id: str, *, happened: bool, result: Any = None, by: str | None = None, version: int | None = None
) -> None:
    """Settle a write that is in doubt.

    If it happened, a retry gets `result`, which must fit the tool's return type. If not, a retry runs it.
    """
    if type(happened) is not bool:
        raise TypeError(f"happened must be True or False, not {happened!r}")
    decisions.resolve(open_store(), effect_id, happened, result, person_named(by), _checked(version))


def allow(effect_id: str, *, by: str | None = None, version: int | None = None) -> None:
    """Let one refused call run when the task's next attempt makes it again."""
    decisions.allow(open_store(), effect_id, person_named(by), _checked(version))


def decline(effect_id: str, *, by: str | None = None, version: int | None = None) -> None:
    """Say that a refused call must not run. A retry that makes it again is told so, and goes on."""
    decisions.decline(open_store(), effect_id, person_named(by), _checked(version))


def take_back(effect_id: str, *, by: str | None = None, version: int | None = None) -> None:
    """Undo "it did not happen", `allow` or `decline`, unless a retry has acted on it."""
    decisions.take_back(open_store(), effect_id, person_named(by), _checked(version))


async def aresolve(
    effect_id: str, *, happened: bool, result: Any = None, by: str | None = None, version: int | None = None
) -> None:
    await in_thread(resolve, effect_id, happened=happened, result=result, by=by, version=version)


async def aallow(effect_id: str, *, by: str | None = None, version: int | None = None) -> None:
    await in_thread(allow, effect_id, by=by, version=version)


async def adecline(effect_id: str, *, by: str | None = None, version: int | None = None) -> None:
    await in_thread(decline, effect_id, by=by, version=version)


async def atake_back(effect_id: str, *, by: str | None = None, version: int | None = None) -> None:
    await in_thread(take_back, effect_id, by=by, version=version)


def _checked(version: int | None) -> int | None:
    if version is not None and type(version) is not int:
        raise TypeError(f"version must be the effect's version, a whole number, not {version!r}")
    return version
