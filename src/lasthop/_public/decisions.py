"""A person's decisions on the ledger."""

from typing import Any

from lasthop._operations import decisions
from lasthop._operations.access import open_store, person_named
from lasthop._runtime.base.threads import in_thread


def resolve(
    effect_id: str, *, happened: bool, result: Any = None, by: str | None = None, version: int | None = None
) -> None:
    """Say whether a write that is in doubt happened, so that its task can go on.

    If it happened, a retry gets `result`, which must fit the tool's return type. If not, a retry runs it.

    `by` is recorded as the decider; by default it is this process's user. With `version`, the effect's as the decider
    saw it, the call is refused if someone else has decided since. Raises `NotFound` or `InvalidDecision`.
    """
    if type(happened) is not bool:
        raise TypeError(f"happened must be True or False, not {happened!r}")
    decisions.resolve(open_store(), effect_id, happened, result, person_named(by), _checked(version))


def allow(effect_id: str, *, by: str | None = None, version: int | None = None) -> None:
    """Let a call that the write gate refused run once, when the task's next attempt makes it again.

    `effect_id` is the halt's. `by`, `version` and the errors are those of `resolve`.
    """
    decisions.allow(open_store(), effect_id, person_named(by), _checked(version))


def decline(effect_id: str, *, by: str | None = None, version: int | None = None) -> None:
    """Say that a refused call must not run. A retry that makes it again is told so, and goes on.

    `by`, `version` and the errors are those of `resolve`.
    """
    decisions.decline(open_store(), effect_id, person_named(by), _checked(version))


def take_back(effect_id: str, *, by: str | None = None, version: int | None = None) -> None:
    """Undo "it did not happen", `allow` or `decline`, unless a retry has acted on it.

    `by`, `version` and the errors are those of `resolve`.
    """
    decisions.take_back(open_store(), effect_id, person_named(by), _checked(version))


async def aresolve(
    effect_id: str, *, happened: bool, result: Any = None, by: str | None = None, version: int | None = None
) -> None:
    """`resolve`, for async code."""
    await in_thread(resolve, effect_id, happened=happened, result=result, by=by, version=version)


async def aallow(effect_id: str, *, by: str | None = None, version: int | None = None) -> None:
    """`allow`, for async code."""
    await in_thread(allow, effect_id, by=by, version=version)


async def adecline(effect_id: str, *, by: str | None = None, version: int | None = None) -> None:
    """`decline`, for async code."""
    await in_thread(decline, effect_id, by=by, version=version)


async def atake_back(effect_id: str, *, by: str | None = None, version: int | None = None) -> None:
    """`take_back`, for async code."""
    await in_thread(take_back, effect_id, by=by, version=version)


def _checked(version: int | None) -> int | None:
    if version is not None and type(version) is not int:
        raise TypeError(f"version must be the effect's version, a whole number, not {version!r}")
    return version
