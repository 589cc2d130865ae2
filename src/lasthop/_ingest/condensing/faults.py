"""What a span's error says. A status that the span does not state is never made up."""

import ast
import builtins
import re
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from lasthop._facts.facts import Failure
from lasthop._facts.traces import Fault, Signal
from lasthop._facts.vocabulary import Cause, Owner, Stage
from lasthop._ingest.digests import Digests, short_name
from lasthop._ingest.spans import TraceSpan
from lasthop._wire.classify import classify
from lasthop._wire.error_codes import CAUSE_OF_CODE, STATUS_OF_CODE
from lasthop._wire.provider_error import read_error
from lasthop._wire.values import text

MAX_MESSAGE = 4000
_TYPE_FIRST = re.compile(
    r"((?:\w+\.)*[A-Z]\w*(?:Error|Exception|Interrupt|Exit|Required|Deferred|Retry|Command))\b[:( ]*"
)
_STATED_STATUS = re.compile(
    r"(?:^|error code|status[ _]?code|\bstatus|\bHTTP(?: error)?|(?:client|server) error)"
    r"\W{0,4}([45]\d\d)(?![\w.]\w|,\d)",
    re.IGNORECASE,
)
_SIGNALS = {
    **dict.fromkeys(("GraphInterrupt", "NodeInterrupt", "ApprovalRequired", "CallDeferred"), Signal.PAUSE),
    **dict.fromkeys(("CancelledError", "KeyboardInterrupt", "GeneratorExit", "AbortError"), Signal.CANCEL),
    **dict.fromkeys(("ParentCommand", "GraphBubbleUp"), Signal.JUMP),
    **dict.fromkeys(("ModelRetry", "ToolRetryError"), Signal.OTHER_ARGUMENTS),
}
_PROVIDERS_SDKS = ("openai.", "anthropic.", "groq.", "litellm.", "google.genai.", "pydantic_ai.exceptions.Model")
_BY_TYPE = (
    ("LengthFinishReason|OutputTokenLimit|IncompleteToolCall", Stage.RESPONSE_PARSE, Cause.OUTPUT_TRUNCATED),
    ("ContentFilterFinishReason", Stage.RESPONSE_PARSE, Cause.CONTENT_FILTERED),
    ("JSONDecode", Stage.RESPONSE_PARSE, Cause.INVALID_JSON),
    ("IncompleteRead|IncompleteStream|ChunkedEncoding", Stage.STREAM_ASSEMBLY, Cause.STREAM_INTERRUPTED),
    ("Connect(?:ion)?(?:Error|Refused|Timeout)", Stage.PROVIDER_DISPATCH, Cause.CONNECTION_FAILED),
    ("Timeout", Stage.PROVIDER_DISPATCH, Cause.PROVIDER_TIMEOUT),
)
# What is left of an SDK's exception where only its message is logged.
_TYPE_BY_WORDS = (
    ("Connection error|Unable to connect|fetch failed|error sending request", "ConnectionError"),
    ("Request timed out", "Timeout"),
    ("stream disconnected before completion|terminated$", "IncompleteStream"),
)
# Every error of an SDK has the first for a base, and a program of any kind may raise the others.
_TELLING_TYPES = {*CAUSE_OF_CODE, *STATUS_OF_CODE, "permissiondeniederror"} - {"apierror", "timeout", "timeouterror"}


class SpanError(NamedTuple):
    """Either part may be empty."""

    kind: str = ""
    message: str = ""

    @property
    def stated_status(self) -> int | None:
        found = _STATED_STATUS.search(self.kind) or _STATED_STATUS.search(self.message[:300])
        return int(found[1]) if found else None


def error_of(span: TraceSpan) -> SpanError | None:
    """None if the span did not fail."""
    stated = span.attributes.get("error.type")
    if span.error is None and not stated:
        return None
    raised = next((details for name, details in reversed(span.events) if name == "exception"), {})
    message = text(raised.get("exception.message")) or span.error or text(span.attributes.get("error.message"))
    message = message[:MAX_MESSAGE].partition("Traceback (most recent call last)")[0].strip()
    kind = text(raised.get("exception.type"))
    if not kind and (opening := _TYPE_FIRST.match(message)):
        kind, message = opening[1], message[opening.end() :]
    return SpanError(kind or (str(stated)[:200] if stated else ""), message)


def fault_of(span: TraceSpan, error: SpanError, status: int | None, is_a_model_call: bool, digests: Digests) -> Fault:
    kind, message = error
    short = kind.rpartition(".")[2]
    fault = Fault(short_name(short), digests.of(message or None), _SIGNALS.get(short))
    if fault.signal is None and (is_a_model_call or kind.startswith(_PROVIDERS_SDKS)):
        status = status or error.stated_status
        fault.failure = provider_failure(status, short, message, text(span.attributes.get("error.type")))
        if fault.failure.inferred and _broke_off(span):
            fault.failure = Failure.of(Stage.STREAM_ASSEMBLY, Cause.STREAM_INTERRUPTED)
    return fault


def _broke_off(span: TraceSpan) -> bool:
    """SDKs raise the same error for a reply that is cut as for no connection. Only its traceback tells."""
    traces = (text(details.get("exception.stacktrace")) for _, details in span.events)
    return any("without sending complete message body" in each for each in (span.error or "", *traces))


def provider_failure(status: int | None, kind: str = "", message: str = "", code: str = "") -> Failure:
    is_refused = status is not None and status >= 400
    for pattern, stage, cause in () if is_refused else _BY_TYPE:
        if re.search(pattern, kind):
            owner = Owner.UNKNOWN if cause is Cause.PROVIDER_TIMEOUT else None
            return Failure.of(stage, cause, timeout_owner=owner, inferred=stage is Stage.PROVIDER_DISPATCH)
    error = read_error(status if status and is_refused else 200, {}, [{"code": code}, _body_in(message), message])
    error.codes.update(_codes_in_type(kind))
    failure = classify(error, Stage.PROVIDER_DISPATCH.value)
    if is_refused or error.stated_status or error.codes & _TELLING_TYPES:
        return failure
    if failure.cause == Cause.PROVIDER_ERROR:
        return Failure.of(Stage.RESPONSE_PARSE if status else Stage.PROVIDER_DISPATCH, Cause.UNKNOWN, inferred=True)
    return replace(failure, inferred=True)


def logged_failure(message: str, status: int | None, code: str) -> tuple[int | None, Failure]:
    """Of an error that a conversation tells in words. With its HTTP status, if that is stated."""
    kind = opening[1] if (opening := _TYPE_FIRST.match(message)) else ""
    status = status if status and 400 <= status < 600 else SpanError("", message).stated_status
    if not kind and not status:
        kind = next((name for words, name in _TYPE_BY_WORDS if re.match(words, message)), "")
    return status, provider_failure(status, kind.rpartition(".")[2], message, code)


def _codes_in_type(kind: str) -> list[str]:
    # `FileNotFoundError` and `PermissionError` only sound like a provider's 404 and 403.
    if hasattr(builtins, kind):
        return []
    return [known.replace("deniederror", "denied") for known in _TELLING_TYPES if kind.lower().endswith(known)]


def _body_in(message: str) -> object:
    """Python's SDKs quote the provider's body as a `repr`."""
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return ast.literal_eval(message[message.index("{'") : message.rindex("}") + 1])
    return None
