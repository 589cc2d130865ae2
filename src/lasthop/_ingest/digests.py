"""Turns calls and results into what may be kept of them."""

import functools
import hashlib
import json
import re

import msgspec

from lasthop._diagnosis.verdicts.calls import UNLISTED
from lasthop._facts.records import MAX_ID_LENGTH
from lasthop._facts.redaction import redact_id
from lasthop._facts.traces import Asked, ToolAnswer
from lasthop._facts.vocabulary import Outcome
from lasthop._ingest.messages import NO_RESULT_DUE, decoded
from lasthop._rules.history import is_error_shaped
from lasthop._rules.timeless import without_times
from lasthop._rules.tool_results import failure_in, mcp_text
from lasthop._wire.conversation import ShownCall
from lasthop._wire.values import fields, name

# What tracers put in the place of content. Two of them are not two equal results.
_WITHHELD = re.compile(
    r"[\W_]{0,4}(?:redacted|scrubbed|masked|hidden|omitted|filtered|not specified|not serializable)(?![a-z]).{0,40}",
    re.IGNORECASE,
)
# How frameworks pass on what a tool raised. It may have written first.
_RAISED = re.compile(
    rb"[a-z](?:Error|Exception)\b|Error (?:executing|calling|running)|error occurred|fix your mistakes"
)
_MCP_FIELDS = {"content", "isError", "structuredContent"}
_OK, _EMPTY, _FAILED = Outcome.OK.value, Outcome.EMPTY.value, Outcome.FAILED.value
_Judged = tuple[str, str | None, str | None, bool]
"""A result's outcome, digest and code, and whether it is a raw error."""
_LONGEST_REMEMBERED = 8000
_TOOL_NAME = re.compile(r"[\w.:/ -]{1,128}")
_sorted_json = msgspec.json.Encoder(order="sorted").encode


def canonical(value: object) -> bytes:
    if type(value) is str:
        return value.encode(errors="surrogatepass")
    try:
        return _sorted_json(value)
    except (ValueError, OverflowError):  # a lone surrogate
        return json.dumps(value, sort_keys=True).encode()


def short_name(value: object) -> str | None:
    """A model's, an agent's or an exception's. Prose is dropped, since facts hold no content."""
    return _short_name(value) if type(value) is str and len(value) <= 200 else None


@functools.lru_cache(maxsize=1024)
def _short_name(value: str) -> str | None:
    is_name = name(value) or (_TOOL_NAME.fullmatch(value) and value.count(" ") < 4)
    return redact_id(value.strip()) or None if is_name else None


def identifier(value: object) -> str | None:
    """A session's id, as `lasthop.run` would store it."""
    return _identifier(str(value)) if type(value) in (str, int) and len(str(value)) <= MAX_ID_LENGTH else None


@functools.lru_cache(maxsize=1024)
def _identifier(value: str) -> str | None:
    return redact_id(value) if value.strip() else None


def _is_withheld(value: object) -> bool:
    return value is None or (type(value) is str and _WITHHELD.fullmatch(value) is not None)


class Digests:
    """Equal for equal content within one trace. Without the store's secret they say nothing of it."""

    def __init__(self, key: bytes, trace_id: str) -> None:
        self._hash = hashlib.blake2b(key=key, salt=bytes.fromhex(trace_id), digest_size=8)
        # A call and its result are each in a tool's span, and in a model's too.
        self._of_arguments: dict[tuple[str, str], str | None] = {}
        self._of_results: dict[str, _Judged] = {}

    def of(self, value: object) -> str | None:
        if _is_withheld(value):
            return None
        digest = self._hash.copy()
        digest.update(canonical(value))
        return digest.hexdigest()

    def of_id(self, value: object) -> str | None:
        return self.of(value) if value else None

    def asked(self, call: ShownCall) -> Asked:
        tool = short_name(call.name) or UNLISTED
        key = (
            (tool, call.arguments)
            if type(call.arguments) is str and len(call.arguments) < _LONGEST_REMEMBERED
            else None
        )
        if key is None or (digest := self._of_arguments.pop(key, None)) is None:
            arguments = decoded(call.arguments)
            digest = None if _is_withheld(arguments) else self.of([tool, arguments])
            if key is not None:
                self._of_arguments[key] = digest
        return Asked(tool, self.of_id(call.id), digest, call.result != NO_RESULT_DUE)

    def answered(self, shown: ShownCall) -> ToolAnswer:
        """A result of None is one that its message flags as an error."""
        result = shown.result
        if type(result) is not str or len(result) > _LONGEST_REMEMBERED:
            judged = self._judged(result)
        elif (known := self._of_results.pop(result, None)) is None:
            judged = self._of_results[result] = self._judged(result)
        else:
            judged = known
        outcome, digest, code, is_raw_error = judged
        masked = without_times(result) if digest and type(result) is str else result
        timeless = None if masked == result else self.of(masked)
        return ToolAnswer(outcome, self.of_id(shown.id), short_name(shown.name), digest, code, is_raw_error, timeless)

    def _judged(self, result: object) -> _Judged:
        value, is_flagged = decoded(result), result is None
        if type(fields(value).get("content")) is list and value.keys() <= _MCP_FIELDS:
            value, is_flagged = decoded(mcp_text(value["content"]) or value), value.get("isError") is True
        digest = self.of(value)
        if is_flagged:  # frameworks flag what a tool raised, and it may have written first
            return _FAILED, digest, "crashed", False
        if failure := failure_in(value, is_write=True):
            is_raw_error = failure_in(value, is_write=False) is not None
            has_raised = _RAISED.search(canonical(value)[:2000]) is not None
            return _FAILED if is_raw_error else _OK, digest, "crashed" if has_raised else failure.code, is_raw_error
        if type(value) is str and value.startswith("{'") and is_error_shaped(value):
            return _FAILED, digest, "crashed", True
        return _EMPTY if value in ([], {}) else _OK, digest, None, False
