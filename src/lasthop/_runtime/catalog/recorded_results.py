"""A write's result, or its failure, on its way into the ledger and out again."""

import copy
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from lasthop._facts.effects import Effect
from lasthop._facts.redaction import redact
from lasthop._facts.vocabulary import EffectStatus
from lasthop._runtime.base.frozen import NotStorable, Thaw, freeze, freeze_error, thaw_error
from lasthop._runtime.catalog.results import ToolFailure
from lasthop._runtime.catalog.spec import ToolSpec

_DONE_WITHOUT_RESULT = "This was done earlier. Its result was not recorded."
STAND_INS = ({"status": "done", "note": _DONE_WITHOUT_RESULT}, _DONE_WITHOUT_RESULT, None)
"""For a result that was never recorded: a retry gets the first that fits the tool's return type."""


def stored_result(result: Any, *, is_own: bool = True) -> bytes:
    """A result that a person or `reconcile` supplies is only data, and is built into the annotated type when served."""
    return as_stored(frozen_result(result) if is_own else {"$": "typed", "value": frozen_result(result)})


def frozen_result(result: Any) -> Any:
    try:
        return freeze(result)
    except NotStorable as error:
        return {"$": "unstorable", "value": str(error)}


def as_stored(frozen: Any) -> bytes:
    return msgspec.json.encode(redact(frozen))


class Ran(NamedTuple):
    """What a call gives its caller."""

    value: Any = None
    error: BaseException | None = None

    def unwrap(self) -> Any:
        if self.error is not None:
            raise self.error
        return self.value


def frozen_failure(ran: Ran) -> Any:
    return {"returned": freeze(ran.value)} if ran.error is None else {"raised": freeze_error(ran.error)}


def outcome_of(effect: Effect, spec: ToolSpec) -> Ran:
    """Raises NotStorable if nothing of the tool's type can be given."""
    stored = effect.content.result if effect.content else None
    if effect.status != EffectStatus.FAILED:
        return Ran(_result_in(stored, spec))
    failure = msgspec.json.decode(stored or b"")
    if "raised" in failure:
        return Ran(error=thaw_error(failure["raised"]))
    return Ran(ToolFailure(Thaw()(failure["returned"])))


def _result_in(stored: bytes | None, spec: ToolSpec) -> Any:
    if stored is not None:
        return rebuilt(stored, spec)
    if spec.returns_nothing:
        return None
    for stand_in in STAND_INS:
        with suppress(ValueError):
            return spec.as_result(copy.copy(stand_in))
    raise NotStorable("it happened, but its result was never recorded")


def rebuilt(stored: bytes, spec: ToolSpec, is_failure: bool = False) -> Any:
    thaw = Thaw()
    data = thaw(msgspec.json.decode(stored))
    if is_failure:
        return ToolFailure(data) if isinstance(data, dict) and "advice" in data else data
    try:
        return data if thaw.is_exact else spec.as_result(data)
    except ValueError:
        raise NotStorable("its recorded result does not fit the tool's return type") from None
