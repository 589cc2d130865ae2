"""Judges what a tool returned or raised, so that errors and data do not share a channel."""

from typing import Any

from msgspec import Struct

from lasthop._facts.vocabulary import EffectStatus, Outcome
from lasthop._rules.tool_results import (
    TRANSIENT_CODES,
    UNCERTAIN_CODES,
    ReturnedFailure,
    classify_text,
    failure_in,
    mcp_text,
)
from lasthop._runtime.base import frameworks
from lasthop._runtime.base.exceptions import is_failure
from lasthop._runtime.base.halts import GuardError
from lasthop._runtime.base.plain import field_names
from lasthop._runtime.catalog.results import ToolError, ToolFailure, as_code
from lasthop._runtime.catalog.spec import ToolSpec
from lasthop._wire.values import amount

_PASSING_ERRORS = frozenset(
    {
        *("builtins.TimeoutError", "builtins.ConnectionError", "httpx.TransportError", "httpx2.TransportError"),
        *("requests.Timeout", "requests.ConnectionError", "aiohttp.ClientConnectionError"),
    }
)


class CallResult(Struct, frozen=True):
    """What one try of a tool call came to."""

    outcome: Outcome
    status: EffectStatus
    """What this means if the tool is a write."""
    returned: ReturnedFailure | None = None
    code: str | None = None
    is_passing: bool = False
    """The same call may work in a moment."""
    retry_after_s: float | None = None


def judge_result(
    spec: ToolSpec, result: Any, arguments: Any = None, had_unanswered_request: bool = False
) -> CallResult:
    if frameworks.is_one_of(result, frameworks.PAUSE_RESULTS):
        return CallResult(Outcome.UNKNOWN, EffectStatus.FAILED)
    failure = _failure_of(spec, result, arguments or {})
    if failure is None:
        is_empty = not spec.is_write if result is None else type(result) in (dict, str, list, tuple, set) and not result
        return CallResult(Outcome.EMPTY if is_empty else Outcome.OK, EffectStatus.DONE)
    is_uncertain = had_unanswered_request or failure.code in UNCERTAIN_CODES
    status = EffectStatus.IN_DOUBT if is_uncertain else EffectStatus.FAILED
    return CallResult(
        Outcome.FAILED, status, failure, failure.code, failure.code in TRANSIENT_CODES, failure.retry_after_s
    )


def _failure_of(spec: ToolSpec, result: Any, arguments: dict[str, Any]) -> ReturnedFailure | None:
    if isinstance(result, ToolFailure):
        return ReturnedFailure(result.code, result.get("reason", ""))
    if frameworks.is_one_of(result, frameworks.ENVELOPES):
        # A flag that says "error" is no guess, so it counts even where detection is off.
        flags = vars(result)
        if flags.get("is_error") or flags.get("isError") or flags.get("status") == "error":
            return classify_text(mcp_text(result.content))
        result = mcp_text(result.content)
        return failure_in(result, is_write=spec.is_write, arguments=arguments) if spec.options.detect_errors else None
    # A read's object may be a row about an error. A write's is about the write.
    names = field_names(result) if spec.is_write else None
    shape = result if names is None else {name: getattr(result, name, None) for name in names}
    if spec.options.detect_errors and (failure := failure_in(shape, is_write=spec.is_write, arguments=arguments)):
        return failure
    return None if spec.is_valid_result(result) else ReturnedFailure("invalid_result")


def judge_error(spec: ToolSpec, error: BaseException) -> CallResult:
    """An exception does not show that the outside system did nothing, unless its type or its `applied` says so."""
    if frameworks.is_one_of(error, frameworks.PAUSE_SIGNALS):
        return CallResult(Outcome.UNKNOWN, EffectStatus.FAILED)
    if frameworks.asks_for_other_arguments(error):
        return CallResult(Outcome.FAILED, EffectStatus.FAILED, code="refused")
    if not is_failure(error):
        return CallResult(Outcome.UNKNOWN, EffectStatus.IN_DOUBT)
    if isinstance(error, ToolError) and error.applied is not None:
        status = EffectStatus.DONE if error.applied else EffectStatus.FAILED
    else:
        status = EffectStatus.FAILED if isinstance(error, spec.options.not_applied) else EffectStatus.IN_DOUBT
    if isinstance(error, ToolError):
        wait = amount(error.retry_after_s)
        return CallResult(
            Outcome.FAILED, status, None, as_code(error.code), error.code in TRANSIENT_CODES or wait is not None, wait
        )
    is_passing, wait = _passing(error)
    return CallResult(
        Outcome.FAILED, status, is_passing=is_passing and not isinstance(error, GuardError), retry_after_s=wait
    )


def _passing(error: BaseException) -> tuple[bool, float | None]:
    response = getattr(error, "response", None)
    status = getattr(response, "status_code", None)
    if not isinstance(status, int):
        return frameworks.is_one_of(error, _PASSING_ERRORS), None
    wait = str(getattr(response, "headers", {}).get("retry-after", ""))
    return status in (408, 429) or status >= 500, float(wait) if wait.replace(".", "", 1).isdecimal() else None
