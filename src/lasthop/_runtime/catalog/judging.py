"""Judges what a tool returned or raised, so that errors and data do not share a channel."""

import time
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from lasthop._facts.vocabulary import EffectStatus, Outcome
from lasthop._rules.outside_requests import OutsideRequest, changing
from lasthop._rules.pages import asks_for_a_page, asks_to_log_in, failure_in_page, is_for_writings, page_in
from lasthop._rules.tool_results import (
    TRANSIENT_CODES,
    UNCERTAIN_CODES,
    ReturnedFailure,
    failure_in,
    flagged_failure,
    mcp_text,
)
from lasthop._runtime.base import frameworks
from lasthop._runtime.base.exceptions import error_text, is_failure
from lasthop._runtime.base.halts import GuardError
from lasthop._runtime.base.plain import field_names
from lasthop._runtime.catalog.results import IN_DOUBT_ADVICE, UNPROVEN_ADVICE, ToolError, ToolFailure, as_code
from lasthop._runtime.catalog.spec import ToolSpec
from lasthop._wire.provider_error import wait_in_headers
from lasthop._wire.values import amount

_MAX_WRAPPINGS = 10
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
    is_unproven: bool = False
    """As a write it failed, and nothing shows that it wrote nothing first."""


def judge_result(
    spec: ToolSpec,
    result: Any,
    arguments: Any = None,
    requests: Sequence[OutsideRequest] = (),
    *,
    has_unread_work: bool = False,
) -> CallResult:
    """`requests` are those that the tool's body made. They count for more than its words."""
    if frameworks.is_one_of(result, frameworks.PAUSE_RESULTS):
        return CallResult(Outcome.UNKNOWN, EffectStatus.FAILED)
    if frameworks.is_one_of(result, frameworks.TASK_HANDLE_BASES) and not frameworks.is_one_of(
        result, frameworks.ENVELOPES
    ):
        return CallResult(Outcome.UNKNOWN, EffectStatus.IN_DOUBT)
    failure = _failure_of(spec, result, arguments or {})
    if failure is None and spec.options.detect_errors:
        failure = next(filter(None, (request.as_failure(result) for request in list(requests)[-1:])), None)
    if failure is None:
        is_empty = not spec.is_write if result is None else type(result) in (dict, str, list, tuple, set) and not result
        return CallResult(Outcome.EMPTY if is_empty else Outcome.OK, EffectStatus.DONE)
    changed = changing(requests)
    was_in_doubt = isinstance(result, ToolFailure) and result.get("advice") == IN_DOUBT_ADVICE
    # A search is a POST too, and a tool may well refuse because of what it found.
    may_have_searched = not failure.is_caught and all(request.is_like_a_search for request in changed)
    is_in_doubt = was_in_doubt or failure.code in UNCERTAIN_CODES or (bool(changed) and not may_have_searched)
    return CallResult(
        Outcome.FAILED,
        EffectStatus.IN_DOUBT if is_in_doubt else EffectStatus.FAILED,
        *(failure, failure.code, failure.code in TRANSIENT_CODES, failure.retry_after_s),
        is_unproven=not is_in_doubt and (failure.is_caught or bool(changed) or has_unread_work),
    )


def _failure_of(spec: ToolSpec, result: Any, arguments: dict[str, Any]) -> ReturnedFailure | None:
    if isinstance(result, ToolFailure):
        return ReturnedFailure(result.code, result.get("reason", ""), is_caught=result.get("advice") == UNPROVEN_ADVICE)
    if frameworks.is_one_of(result, frameworks.ENVELOPES):
        # A flag that says "error" is no guess, so it counts even where detection is off.
        flags = vars(result)
        if flags.get("is_error") or flags.get("isError") or flags.get("status") == "error":
            return flagged_failure(mcp_text(result.content))
        result = mcp_text(result.content)
        return _detected(spec, result, arguments)
    # A read's object may be a row about an error. A write's is about the write.
    names = field_names(result) if spec.is_write else None
    shape = result if names is None else {name: getattr(result, name, None) for name in names}
    if failure := _detected(spec, shape, arguments):
        return failure
    return None if spec.is_valid_result(result) else ReturnedFailure("invalid_result")


def _detected(spec: ToolSpec, result: Any, arguments: dict[str, Any]) -> ReturnedFailure | None:
    if not spec.options.detect_errors:
        return None
    if failure := failure_in(result, is_write=spec.is_write, arguments=arguments):
        return failure
    page = page_in(result)
    if page is None or spec.speaks_of_pages or (asks_for_a_page(spec.name, arguments) and not spec.promises_data):
        return None
    failure = failure_in_page(page) if asks_to_log_in(page) or not is_for_writings(spec.name) else None
    if failure and not spec.is_write:
        return failure
    # A write may have been made before the redirect that led to this page.
    return ReturnedFailure("invalid_result") if failure or spec.promises_data else None


def judge_error(spec: ToolSpec, error: BaseException, requests: Sequence[OutsideRequest] = ()) -> CallResult:
    """An exception does not show that the outside system did nothing, unless its type or its `applied` says so."""
    if frameworks.is_one_of(error, frameworks.PAUSE_SIGNALS):
        return CallResult(Outcome.UNKNOWN, EffectStatus.FAILED)
    if frameworks.asks_for_other_arguments(error) or (
        spec.function is None and spec.origin and frameworks.is_rejected_by_mcp(error)
    ):
        return CallResult(Outcome.FAILED, EffectStatus.FAILED, code="refused", is_unproven=bool(changing(requests)))
    if not is_failure(error):
        return CallResult(Outcome.UNKNOWN, EffectStatus.IN_DOUBT)
    is_unproven = False
    if isinstance(error, ToolError) and error.applied is not None:
        status = EffectStatus.DONE if error.applied else EffectStatus.FAILED
    elif isinstance(error, spec.options.not_applied):
        status = EffectStatus.FAILED
    else:
        # Even then the tool may have written to a database first.
        is_unproven = not changing(requests) and _is_of_a_turned_down_request(error, requests)
        status = EffectStatus.FAILED if is_unproven else EffectStatus.IN_DOUBT
    if isinstance(error, ToolError):
        code, wait = as_code(error.code), _stated_wait(error.retry_after_s)
        is_passing = error.code in TRANSIENT_CODES or wait is not None
    else:
        code, (is_passing, wait) = None, _passing(error)
    return CallResult(
        Outcome.FAILED, status, None, code, is_passing and not isinstance(error, GuardError), wait, is_unproven
    )


def _is_of_a_turned_down_request(error: BaseException, requests: Sequence[OutsideRequest]) -> bool:
    """The library's own error, one that was raised in its place, or one that quotes the reply."""
    turned_down = [request for request in list(requests) if request.was_turned_down]
    link: BaseException | None = error
    for _ in range(_MAX_WRAPPINGS):
        if link is None or isinstance(link, GuardError):
            return False
        status, text = frameworks.http_status_of(link), error_text(link)
        if frameworks.is_one_of(link, frameworks.NEVER_CONNECTED) or frameworks.is_rejected_by_mcp(link):
            return True
        if any(
            link is each.unsent_by or (status and status == each.status) or each.is_quoted_in(text)
            for each in turned_down
        ):
            return True
        link = link.__cause__ or link.__context__
    return False


def _passing(error: BaseException) -> tuple[bool, float | None]:
    response = getattr(error, "response", None)
    status = getattr(response, "status_code", None)
    if not isinstance(status, int) and frameworks.is_one_of(error, frameworks.HTTP_ERRORS):
        status = frameworks.http_status_of(error)
    if not isinstance(status, int):
        return frameworks.is_one_of(error, _PASSING_ERRORS), None
    headers = getattr(response, "headers", None) or getattr(error, "headers", None) or {}
    return status in (408, 429) or status >= 500, wait_in_headers(headers, time.time())


def _stated_wait(wait: object) -> float | None:
    """Seconds, or the text of a Retry-After header."""
    return wait_in_headers({"retry-after": wait}, time.time()) if isinstance(wait, str) else amount(wait)
