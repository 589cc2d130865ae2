"""Says where an exception came from. It is the application's own unless it is linked to a failure that was seen."""

import re
import traceback
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from lasthop._facts.causes import describe
from lasthop._facts.facts import Failure
from lasthop._facts.vocabulary import Cause, Owner, Stage
from lasthop._runtime.base import frameworks
from lasthop._runtime.base.disconnects import is_disconnect
from lasthop._runtime.base.exceptions import error_text, is_a_librarys, is_failure, links, location_of
from lasthop._runtime.base.halts import GuardError
from lasthop._runtime.catalog.results import ForeignError
from lasthop._wire.reply import ModelReply
from lasthop._wire.values import NOT_JSON, parse

if TYPE_CHECKING:
    from lasthop._runtime.state.live_run import LiveRun

_TIMEOUTS = frozenset(
    {"builtins.TimeoutError", "httpx.TimeoutException", "httpx2.TimeoutException", "requests.Timeout"}
)
_PARSE_ERRORS = frozenset({"json.JSONDecodeError", "pydantic_core.ValidationError", "msgspec.DecodeError"})
_REPLY_FIELDS = ("choices", "message", "content", "output", "candidates", "parts", "text", "tool_calls")
_CUT_SHORT = (Cause.OUTPUT_TRUNCATED, Cause.CONTEXT_OVERFLOW)
_MISMATCHES = frozenset({"pydantic_core.ValidationError", "msgspec.ValidationError", "jsonschema.ValidationError"})
_BROKEN = frozenset({"json.JSONDecodeError", "msgspec.DecodeError", "orjson.JSONDecodeError"})
_OWN_OBJECTIONS = frozenset({"pydantic_ai.ModelRetry"})
"""Raised by the application's own validator, after the schema was met."""
_SDK_PARSERS = re.compile(r"(?:openai|anthropic)\.lib\.(?:_parsing|_parse|streaming)\b")
_ERRORS_IN_A_STREAM = frozenset({"botocore.EventStreamError"})
_TELLING_LENGTH = 16
"""A shorter message could be anybody's."""
_FENCE = re.compile(r"^```\w*\s*|\s*```$")


def blame(run: "LiveRun", error: BaseException, seq: int, stage: str, cause: str = Cause.APPLICATION_ERROR) -> Failure:
    """The failure behind `error`. If it is a new one, it is placed at `stage` and tied to the fact `seq`."""
    failure = _linked_failure(run, error)
    # Also from inside a tool, which may report its progress to the client.
    is_unexplained = cause == Cause.APPLICATION_ERROR and (failure is None or failure.cause == Cause.TOOL_FAILED)
    if is_unexplained and is_disconnect(error):
        return Failure.of(Stage.DELIVERY, Cause.CLIENT_DISCONNECTED)
    if failure is None and cause == Cause.APPLICATION_ERROR and stage == Stage.ORCHESTRATION:
        failure = _refusal_behind(run, error) or _failure_of_silent_reply(run, error) or _merged_calls(run, error)
        failure = failure and run.first_seen(failure, seq, error_text(error))
    if failure is None:
        own = _innermost(error)
        if stage in (Stage.ORCHESTRATION, Stage.SCHEMA_VALIDATION):
            latest = [source.reply for source in list(run.attempt.publishing.sources)[-1:]]
            stage, cause = output_failure(list(links(own)), stage, next(iter(latest), None)) or (stage, cause)
        owner = Owner.UNKNOWN if frameworks.is_one_of(own, _TIMEOUTS) else None
        kind, place = (
            (own.type_name, own.location) if isinstance(own, ForeignError) else (type(own).__name__, location_of(own))
        )
        failure = Failure.of(stage, cause, timeout_owner=owner, error_type=kind, location=place)
        failure = run.first_seen(failure, seq, error_text(own))
    run.attempt.remember(error, failure)
    return failure


def _linked_failure(run: "LiveRun", error: BaseException) -> Failure | None:
    for link in links(error):
        if isinstance(link, GuardError):
            return link._failure
        if failure := run.attempt.recall(link) or getattr(frameworks.exchange_of(link), "failure", None):
            return failure
    return None


def _refusal_behind(run: "LiveRun", error: BaseException) -> Failure | None:
    """Clients and wrappers raise errors of their own, which keep no more of the reply than its status or its words."""
    latest = run.turns.last_failure[0] if run.turns.last_failure else None
    for link in links(error):
        status, text = frameworks.http_status_of(link), error_text(link)
        is_a_clients = frameworks.is_theirs(link) or frameworks.is_one_of(link, frameworks.HTTP_ERRORS)
        if latest is not None and f"{describe(latest.cause).label}: ".lower() in text.lower() and is_a_librarys(link):
            return latest  # it quotes the BrokenTurn
        for refusal in reversed(list(run.turns.refusals)):
            is_latest = refusal.failure is latest
            is_quoted = len(refusal.message) >= (_TELLING_LENGTH if is_latest else 3 * _TELLING_LENGTH) and (
                refusal.message in text
            )
            has_status = status == refusal.status >= 400 and (is_a_clients or (is_latest and is_a_librarys(link)))
            if is_latest and refusal.status == 200 and frameworks.is_one_of(link, _ERRORS_IN_A_STREAM):
                return refusal.failure
            if refusal.path not in (frameworks.url_of(link) or refusal.path):
                continue
            if is_quoted or has_status:
                return refusal.failure
    return None


def _failure_of_silent_reply(run: "LiveRun", error: BaseException) -> Failure | None:
    """Many bad replies raise nothing. The code that reads one then trips over it, with no link back."""
    if run.turns.last_failure is None or any(frameworks.request_of(link) for link in links(error)):
        return None
    failure, status = run.turns.last_failure
    error = _innermost(error)
    if frameworks.is_theirs(error):
        return failure if status == 200 or getattr(error, "status_code", None) == status else None
    if status is None or (status != 200 and not _misses_reply_field(error)):
        return None
    tripped = frameworks.is_one_of(error, _PARSE_ERRORS) or (failure.cause not in _CUT_SHORT and _found_nothing(error))
    return replace(failure, inferred=True) if tripped else None


def _merged_calls(run: "LiveRun", error: BaseException) -> Failure | None:
    """Some clients keep calls that share an index apart, so only an error that shows them joined counts."""
    latest = list(run.attempt.publishing.sources)[-1:]
    for group in (group for source in latest for group in source.reply.merged_calls):
        names = "".join(call.name for call in group)
        arguments = b"".join(call.arguments or b"" for call in group).decode(errors="replace")
        for link in links(_innermost(error)):
            is_pydantics = frameworks.is_one_of(link, _MISMATCHES) and _is_about_syntax(link)
            said = f"{error_text(link)} {getattr(link, 'doc', '')}"
            if names in said or (arguments and arguments in said) or is_pydantics:
                return Failure.of(Stage.RESPONSE_PARSE, Cause.INVALID_JSON, inferred=is_pydantics)
    return None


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


def output_failure(chain: Sequence[BaseException], stage: str, reply: ModelReply | None) -> tuple[Stage, Cause] | None:
    """`chain` is an error and those that it was raised from. None if it is not about the model's output."""
    if any(frameworks.is_one_of(link, _OWN_OBJECTIONS) for link in chain):
        return None
    is_frameworks = any(frameworks.is_one_of(link, frameworks.REJECTED_OUTPUT) for link in chain)
    is_agents = frameworks.is_unparsed_output(chain[0])
    is_validation = any(frameworks.is_one_of(link, _MISMATCHES | _BROKEN) for link in chain)
    if not (
        is_frameworks or is_agents or (is_validation and (stage == Stage.SCHEMA_VALIDATION or _in_an_sdk(chain[0])))
    ):
        return None
    # Some frameworks hide the parser's error, or mend cut JSON and then miss its fields.
    text = _FENCE.sub("", "".join(reply.text).strip()) if reply and not reply.calls else "null"
    is_cut = (is_agents or (is_frameworks and text.startswith(("{", "[")))) and parse(text) is NOT_JSON
    if is_cut or any(map(_is_about_syntax, chain)):
        return Stage.RESPONSE_PARSE, Cause.INVALID_JSON
    return Stage.SCHEMA_VALIDATION, Cause.SCHEMA_MISMATCH


def _is_about_syntax(error: BaseException) -> bool:
    if frameworks.is_one_of(error, _MISMATCHES):
        problems: list[Any] = getattr(error, "errors", list)()
        return any(problem["type"] == "json_invalid" and not problem["loc"] for problem in problems)
    return frameworks.is_one_of(error, _BROKEN)


def _in_an_sdk(error: BaseException) -> bool:
    modules = (str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_tb(error.__traceback__))
    return any(map(_SDK_PARSERS.match, modules))
