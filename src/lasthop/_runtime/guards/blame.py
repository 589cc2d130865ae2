"""Says where an exception came from. It is the application's own unless it is linked to a failure that was seen."""

import os
import traceback
from collections.abc import Iterator
from types import CodeType
from typing import TYPE_CHECKING

from msgspec.structs import replace

from lasthop._facts.facts import Failure
from lasthop._facts.vocabulary import Cause, Owner, Stage
from lasthop._runtime.adapters.attach import EXCHANGE_KEY
from lasthop._runtime.base import frameworks
from lasthop._runtime.base.halts import GuardError
from lasthop._runtime.guards.structured_output import output_failure

if TYPE_CHECKING:
    from lasthop._runtime.state.live_run import Scope

CANCELLATIONS = frozenset({"asyncio.CancelledError", "trio.Cancelled"})
_TIMEOUTS = frozenset(
    {"builtins.TimeoutError", "httpx.TimeoutException", "httpx2.TimeoutException", "requests.Timeout"}
)
_PARSE_ERRORS = frozenset({"json.JSONDecodeError", "pydantic_core.ValidationError", "msgspec.DecodeError"})
_REPLY_FIELDS = ("choices", "message", "content", "output", "candidates", "parts", "text", "tool_calls")
_CUT_SHORT = (Cause.OUTPUT_TRUNCATED, Cause.CONTEXT_OVERFLOW)
_MAX_LINKS = 100
_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_OWN_FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep


def is_failure(error: BaseException) -> bool:
    """False for what only steers: a cancellation, a clean exit, a framework's signal."""
    if isinstance(error, SystemExit):
        return error.code not in (0, None)
    if isinstance(error, BaseExceptionGroup):
        return any(map(is_failure, error.exceptions))
    signals = frameworks.PAUSE_SIGNALS | frameworks.JUMP_SIGNALS
    return isinstance(error, Exception) and not frameworks.is_one_of(error, signals | CANCELLATIONS)


def blame(scope: "Scope", error: BaseException, seq: int, stage: str, cause: str = Cause.APPLICATION_ERROR) -> Failure:
    """The failure behind `error`. If it is a new one, it is placed at `stage` and tied to the fact `seq`."""
    failure = _linked_failure(scope, error)
    if failure is None and cause == Cause.APPLICATION_ERROR and stage == Stage.ORCHESTRATION:
        failure = _failure_of_silent_reply(scope, error)
    if failure is None:
        own = _innermost(error)
        if stage in (Stage.ORCHESTRATION, Stage.SCHEMA_VALIDATION):
            latest = [source.reply for source in list(scope.attempt.publishing.sources)[-1:]]
            stage, cause = output_failure(list(links(own)), stage, next(iter(latest), None)) or (stage, cause)
        owner = Owner.UNKNOWN if frameworks.is_one_of(own, _TIMEOUTS) else None
        failure = Failure.of(
            stage, cause, timeout_owner=owner, error_type=type(own).__name__, location=location_of(own)
        )
        failure = scope.first_seen(failure, seq, error_text(own))
    scope.attempt.remember(error, failure)
    return failure


def links(error: BaseException) -> Iterator[BaseException]:
    """The error and what it was raised from. Being raised while another was handled is no link: order is not cause."""
    pending = [error]
    for link in pending:
        yield link
        wraps_silently = frameworks.is_theirs(link) or (isinstance(link, SystemExit) and isinstance(link.code, int))
        behind = [link.__cause__ or (link.__context__ if wraps_silently else None)]
        if isinstance(link, BaseExceptionGroup):
            behind = [*reversed(link.exceptions), *behind]
        if len(pending) < _MAX_LINKS:
            pending.extend(other for other in behind if other is not None and not any(other is p for p in pending))


def _linked_failure(scope: "Scope", error: BaseException) -> Failure | None:
    for link in links(error):
        if isinstance(link, GuardError):
            return link._failure
        if failure := scope.attempt.recall(link) or getattr(_exchange_of(link), "failure", None):
            return failure
    return None


def _request_of(error: BaseException) -> object:
    for path in (("request",), ("response", "request")):
        found: object = error
        try:
            for name in path:
                found = getattr(found, name)
        except Exception:  # httpx raises RuntimeError for a request that was never set
            continue
        if hasattr(found, "extensions"):
            return found
    return None


def _exchange_of(error: BaseException) -> object:
    extensions = getattr(_request_of(error), "extensions", None)
    return extensions.get(EXCHANGE_KEY) if isinstance(extensions, dict) else None


def _failure_of_silent_reply(scope: "Scope", error: BaseException) -> Failure | None:
    """Many bad replies raise nothing. The code that reads one then trips over it, with no link back."""
    if scope.last_turn is None or any(_request_of(link) for link in links(error)):
        return None
    failure, status = scope.last_turn
    error = _innermost(error)
    if frameworks.is_theirs(error):
        return failure if status == 200 or getattr(error, "status_code", None) == status else None
    if status is None or (status != 200 and not _misses_reply_field(error)):
        return None
    tripped = frameworks.is_one_of(error, _PARSE_ERRORS) or (failure.cause not in _CUT_SHORT and _found_nothing(error))
    return replace(failure, inferred=True) if tripped else None


def _misses_reply_field(error: BaseException) -> bool:
    return isinstance(error, KeyError) and error.args[:1] in [(field,) for field in _REPLY_FIELDS]


def _found_nothing(error: BaseException) -> bool:
    if isinstance(error, TypeError | AttributeError):
        return "NoneType" in error_text(error) or any(
            f"attribute '{field}'" in error_text(error) for field in _REPLY_FIELDS
        )
    return _misses_reply_field(error) or (type(error) is IndexError and "list index" in error_text(error))


def _innermost(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = next(filter(is_failure, error.exceptions), error.exceptions[0])
    return error


def error_text(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""


def location_of(error: BaseException) -> str | None:
    found = deepest_own_frame(error)
    return None if found is None else f"{os.path.basename(found[0].co_filename)}:{found[1]}"


def deepest_own_frame(error: BaseException, *, may_be_lasthops: bool = True) -> tuple[CodeType, int] | None:
    """The code and line of the application's own deepest frame, or failing that of the deepest of all."""
    frames = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    frames = [frame for frame in frames if may_be_lasthops or not frame[0].co_filename.startswith(_OWN_FOLDER)]
    own = (frame for frame in reversed(frames) if not _is_a_library(frame[0].co_filename))
    return next(own, frames[-1] if frames else None)


def _is_a_library(path: str) -> bool:
    return "-packages" in path or path.startswith((_STANDARD_LIBRARY, _OWN_FOLDER))
