"""What a tool, or its `reconcile`, uses to say how a call went."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from lasthop._facts.errors import LasthopError
from lasthop._facts.stored_names import store_under
from lasthop._rules.tool_results import ReturnedFailure


class ToolError(LasthopError):
    """Raise it in a tool, with a short `code`, to say how the call failed.

    For a write, `applied` says whether it happened; None leaves it in doubt. `retry_after_s` is how long to wait before
    another try, as seconds or as the text of a Retry-After header.
    """

    def __init__(
        self, code: str, message: str, *, applied: bool | None = None, retry_after_s: float | str | None = None
    ) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.applied = applied
        self.retry_after_s = retry_after_s

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


class ForeignError(ToolError):
    """What another program raised, as it has told the gateway."""

    type_name = "Error"
    location: str | None = None

    def __str__(self) -> str:
        return self.message


class ToolFailure(dict[str, Any]):
    """What the model gets in place of an error that a tool returned. A dict, so that every framework can send it."""

    @property
    def code(self) -> str:
        """Such as `refused`, `timeout` or `declined_by_person`."""
        return str(self["error"])


class _NotApplied:
    def __repr__(self) -> str:
        return "lasthop.NOT_APPLIED"


NOT_APPLIED: Any = _NotApplied()
"""What a tool's `reconcile` function returns if the write did not happen."""


class DoubtfulCall(NamedTuple):
    """What `reconcile` is asked about."""

    arguments: dict[str, Any]
    context: Any
    """What the framework injected into the call that is waiting, if anything."""
    idempotency_key: str


_NOT_DATA = "This is a failure, not data."
_READ_ADVICE = {
    "refused": f"{_NOT_DATA} Correct the arguments if the reason shows how, or tell the user.",
    "not_found": f"{_NOT_DATA} What was asked for does not exist; check the arguments, or tell the user.",
    "denied": f"{_NOT_DATA} Access was denied; tell the user.",
    "stale": "This call was planned too long ago or for another prompt, and not run. Decide afresh what is needed.",
}
_WRITE_ADVICE = {
    "refused": "Nothing was written. Correct the arguments if the reason shows how, or tell the user.",
    "not_found": "Nothing was written. Correct the arguments if the reason shows how, or tell the user.",
    "stale": _READ_ADVICE["stale"],
    "declined_by_person": "A person declined this call, so it was not run. Do not repeat it or work around it; "
    "tell the user, and go on without it.",
}


IN_DOUBT_ADVICE = "It is unknown whether this took effect. Do not repeat it or work around it; tell the user."
UNPROVEN_ADVICE = (
    "This failed, but may have changed something first. Do not repeat it unchanged; "
    "correct the arguments if the reason shows how, or tell the user."
)


def typed_failure(
    failure: ReturnedFailure, *, is_write: bool, is_in_doubt: bool = False, may_have_written: bool = False
) -> ToolFailure:
    if is_in_doubt:
        advice = IN_DOUBT_ADVICE
    elif may_have_written:
        advice = UNPROVEN_ADVICE
    elif is_write:
        advice = _WRITE_ADVICE.get(failure.code, "Nothing was written. Tell the user that it failed.")
    else:
        advice = _READ_ADVICE.get(failure.code, f"{_NOT_DATA} Do not guess the result; tell the user if you need it.")
    reason = {"reason": failure.reason} if failure.reason and not is_in_doubt else {}
    return ToolFailure(status="failed", error=failure.code, **reason, advice=advice)


def as_code(code: object) -> str | None:
    """A user's code, if it is short enough to be one. Facts hold no content."""
    return code if isinstance(code, str) and re.fullmatch(r"[a-z][a-z0-9_]{0,39}", code) else None


store_under("lasthop._runtime.tools.results", ToolError, ForeignError, DoubtfulCall)


@dataclass
class FlaggedError:
    """Stands for a result that a framework has marked as an error, whatever its words."""

    content: str
    is_error: bool = True


store_under("lasthop.results", FlaggedError)
