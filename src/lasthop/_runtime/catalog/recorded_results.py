"""A write's result on its way into the ledger and out again."""

from contextlib import suppress
from typing import Any

import msgspec

from lasthop._facts.effects import Effect
from lasthop._facts.redaction import redact
from lasthop._runtime.base.frozen import NotStorable, Thaw, freeze
from lasthop._runtime.catalog.results import ToolFailure
from lasthop._runtime.catalog.spec import ToolSpec

_DONE_WITHOUT_RESULT = "This was done earlier. Its result was not recorded."


def stored_result(result: Any, *, is_own: bool = True) -> bytes:
    """A result that a person or `reconcile` supplies is only data, and is built into the annotated type when served."""
    try:
        frozen = redact(freeze(result))
    except NotStorable as error:
        frozen = {"$": "unstorable", "value": str(error)}
    return msgspec.json.encode(frozen if is_own else {"$": "typed", "value": frozen})


def result_of(effect: Effect, spec: ToolSpec) -> Any:
    """Raises NotStorable if nothing of the tool's type can be given."""
    stored = effect.content.result if effect.content else None
    if stored is not None:
        return rebuilt(stored, spec)
    if spec.returns_nothing:
        return None
    for stand_in in ({"status": "done", "note": _DONE_WITHOUT_RESULT}, _DONE_WITHOUT_RESULT, None):
        with suppress(ValueError):
            return spec.as_result(stand_in)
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
