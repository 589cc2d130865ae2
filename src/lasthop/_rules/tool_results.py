"""Tells a failure that a tool returned from data. When in doubt it is data: a false alarm breaks a working agent."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from lasthop._facts.redaction import redact_text
from lasthop._wire.values import amount, parse

MAX_REASON_LENGTH = 200
_MAX_ERROR_TEXT = 50_000

TRANSIENT_CODES = frozenset({"rate_limited", "timeout", "unavailable"})
UNCERTAIN_CODES = frozenset({"timeout", "unavailable", "crashed", "invalid_result"})
"""After one of these a write may have happened."""

# An object with other keys beside `error` is a row about an error, such as a job or a log entry.
_ENVELOPE = frozenset(
    re.findall(
        r"\w+",
        """error errors message msg detail details description reason hint code type status statuscode httpstatus
        success ok requestid traceid retryafter retryable errorcode errortype errormessage errordescription
        traceback exception body""",
    )
)
_TELLING = frozenset({"error", "errormessage", "errors", "status", "statuscode", "ok", "success"})
_ERROR_FLAGS = ("isError", "is_error")
_PAYLOADS = frozenset({"data", "result", "results", "items", "rows"})
_NAMES_WHAT_WAS_MADE = re.compile(r"(?:^id|_id|Id)s?$|^(?:created|updated|deleted|inserted)$")
_FAILED_STATUSES = ("failed", "failure", "rejected", "timeout")
_ERROR_OPENING = re.compile(
    r"(?:(?i:error|exception|fatal)(?: \(?(?:code:? )?\d{3}\)?)?|[\w.]*[a-z](?:Error|Exception)"
    r"|HTTPError|OSError|IOError) ?[:-](?:\s|$)"
    r"|Error (?:executing|calling|running|while) |An (?:unexpected )?error occurred"
    r"|(?:HTTP |Error )[45]\d\d\b(?! (?:is|was|means) )"
)
# How `except Exception as error: return f"…{error}"` usually reads. "Error handling" and its like name a topic.
_ERROR_DOING = (
    r"(?:Error|Exception) (?!(?:handling(?! (?:the )?request)|reporting|logging|tracking|monitoring|correcting)\b)"
    r"(?:while |when |on |[a-z]{2,}ing )(?=\S)"
)
_CAUGHT_BY_A_READ = re.compile(rf"(?:{_ERROR_DOING}|Failed to [a-z])[^\n:]{{0,200}}: \S[^\n]*(?:\n[^\n]*){{0,2}}$")
_CAUGHT_BY_A_WRITE = re.compile(
    rf"(?i:(?:sorry,? )?(?:{_ERROR_DOING}|(?:I )?(?:failed to|(?:was )?unable to|could not|couldn't) [a-z](?!.*, so )"
    r"|failed [a-z]{2,}ing [^\n:]{0,100}: |(?:an? )?unexpected (?:error|exception)\b|something went wrong"
    r"|there was an? (?:error|problem)\b|(?:an? )?(?:\w+ )?(?:error|exception) occurred|\[error\] |error in \w+: "
    r"|(?:api|database|db|http|network|connection|request|server) error: |request failed with status))"
    r"|(?:[A-Z][a-z_A-Z]* (?:[a-z]+ ){0,2}(?<! as )(?<! to )(?<!None )(?<!Nothing )failed|Failed): (?!\d+(?:$|[,;]))"
)
# What `str(error)` gives for the mistakes that code makes while it reads a reply.
_PYTHONS_WORDS = (
    r"'\w+'$|'\w+' object |(?:list|tuple|string) ind(?:ex|ices) |invalid literal for |unsupported operand "
    r"|Object of type \w+ is not|name '\w+' is not defined|division by zero"
)
_CAUGHT = re.compile(
    rf"(?i:error:\s*)?(?:{_CAUGHT_BY_A_WRITE.pattern}|(?:[\w.]*\w(?:Error|Exception)|Exception) ?[:(-]"
    rf"|{_PYTHONS_WORDS}|\d+ validation errors? for |Rate limited by upstream)"
)
_REJECTED_BY_MCP = re.compile(
    r"(?:Error executing tool \S+: )?(?:\d+ validation errors? for (?:\w+Arguments\b|call\[)|Unknown tool: "
    r"|Input validation error: |MCP error -32602: (?!Output|Invalid structured))"
)
_WARNING_SIGNS = "❌⚠✗✘🚫\ufe0f "
_GATEWAY_WORDS = r"bad gateway|service (?:temporarily )?unavailable|gateway time-?out|internal server error"
_GATEWAY_TEXT = re.compile(
    rf"(?:http(?:/[\d.]+)? |error )?(?:5\d\d\W{{0,3}})?(?:{_GATEWAY_WORDS})\W?|(?:\S+ \| )?(?:error )?5\d\d: .{{1,50}}"
    r"|upstream connect error.{0,200}|(?:error: )?the request could not be satisfied\.?|50[0234] (?:error|unavailable)",
    re.IGNORECASE,
)
_LOG_LINE = re.compile(r"\W?(?:DEBUG|INFO|WARN|ERROR|CRITICAL|FATAL|\d{4}-\d\d-\d\d|\d\d:\d\d)")
_HEADING = re.compile(r"<(?:title|h1)[^>]{0,100}>\s*([^<]{0,200}?)\s*</", re.IGNORECASE)
# A bare 500 may be an amount, so a status needs a word beside it that says so.
_CODES = {
    "crashed": r"traceback \(most recent|an error occurred while running the tool"
    r"|error (?:executing|calling) tool \S+$|^output validation error",
    "timeout": r"timed[ -]out|time-?out(?:error|exception)?\b(?! (?:must|should|is|value|param))"
    r"|deadline exceeded|etimedout|no (?:response|answer)\b",
    "unavailable": rf"{_GATEWAY_WORDS}|(?:http|status|code|returned|responded with|upstream)\D{{0,8}}5\d\d\b|\b5xx\b"
    r"|^(?:error\W{0,3})?5\d\d(?:$|\W\W| -)|(?:server|internal|upstream|network|unknown|unexpected) (?:error|failure)"
    r"|connection ?(?:was )?(?:reset|closed|aborted|error|lost|refused|failed)|broken pipe"
    r"|disconnected|<html|econn[a-z]+|epipe|socket hang up|expecting value: line|unexpected (?:eof|end of|token <)"
    r"|(?:answered|replied|got|received)\D{0,8}50[0234]\b|^(?:error\W{0,3})?50[234]\b(?! (?:is|are|exceeds) )"
    r"|^error\W*$"
    r"|temporarily unavailable|(?:server|service|backend|upstream|database) (?:is )?(?:down|unavailable|unreachable)",
    "rate_limited": r"rate[ _-]?limit|too many requests|throttl|(?:http|status|code)\D{0,8}429\b",
    "denied": r"unauthori[sz]ed|forbidden|(?:permission|access) denied|(?:http|status|code)\D{0,8}40[13]\b",
    "not_found": r"not[ _]found|no such |does ?no?t exist|(?:http|status|code)\D{0,8}404\b",
}
_CODE_PATTERNS = {code: re.compile(pattern) for code, pattern in _CODES.items()}


class ReturnedFailure(NamedTuple):
    code: str
    reason: str = ""
    """Short and redacted. Only a refusal has one: any other text is an upstream's body."""
    retry_after_s: float | None = None
    is_caught: bool = False
    """It reads as a caught exception of unknown kind, which may have come after the write."""


def failure_in(result: object, *, is_write: bool, arguments: Mapping[str, Any] | None = None) -> ReturnedFailure | None:
    if isinstance(result, str) and result.lstrip().startswith("{") and len(result) < _MAX_ERROR_TEXT:
        result = parse(result)
    if isinstance(result, str):
        is_echo = is_write and result in [each for each in (arguments or {}).values() if type(each) is str]
        is_read = len(result) < _MAX_ERROR_TEXT and not is_echo
        return _in_text(result.lstrip().lstrip(_WARNING_SIGNS), is_write) if is_read else None
    if isinstance(result, Mapping):
        if any(result.get(flag) is True for flag in _ERROR_FLAGS):
            return flagged_failure(mcp_text(result.get("content")))
        if any(flag in result for flag in _ERROR_FLAGS) and isinstance(result.get("content"), list):
            return failure_in(mcp_text(result["content"]), is_write=is_write, arguments=arguments)
        if in_graphql := _in_graphql(result, is_write):
            return in_graphql
        return _in_object(result, is_write, arguments or {}) if len(result) <= 10 else None
    if isinstance(result, BaseException):
        return ReturnedFailure("crashed")
    return None


def mcp_text(content: Any) -> str:
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    texts = (block.get("text") if isinstance(block, Mapping) else getattr(block, "text", block) for block in content)
    return "\n".join(text for text in texts if isinstance(text, str))


def flagged_failure(text: str) -> ReturnedFailure:
    """The failure in a result that its protocol marks as an error."""
    if _REJECTED_BY_MCP.match(text):  # the tool's body never ran, whatever the rejected arguments are called
        return ReturnedFailure("refused", _reason_in(" ".join(text.split())))
    return classify_text(text)


def is_refusal(reply: object) -> bool:
    """Whether a reply's very structure says that nothing was done."""
    if not isinstance(reply, Mapping):
        return False
    if reply.get("ok") is False or reply.get("success") is False:
        made = (key for key, value in reply.items() if value and _plain_key(key) not in _ENVELOPE)
        failure = None if any(map(_NAMES_WHAT_WAS_MADE.search, made)) else _in_object(reply, True, {})
    else:
        failure = _in_graphql(reply, is_write=True)
    return failure is not None and failure.code not in UNCERTAIN_CODES and not failure.is_caught


def classify_text(text: str, hints: str = "") -> ReturnedFailure:
    """The failure that an error's text describes. `hints` are its other fields, which the model is not shown."""
    words = text[:4000].strip().lower()
    code = next((code for code, kind in _CODE_PATTERNS.items() if kind.search(words) or kind.search(hints)), "refused")
    reason = "" if code in UNCERTAIN_CODES or code == "rate_limited" else _reason_in(text)
    return ReturnedFailure(code, reason, is_caught=bool(_CAUGHT.match(text.lstrip())))


def _reason_in(text: str) -> str:
    # What follows the first line, or opens a document, is a quoted body.
    reason = re.split(r"\n|<[!a-zA-Z]|\{[\"']", redact_text(text[:4000].strip()), maxsplit=1)[0]
    return re.sub(r"(?i)^error:\s*", "", reason).strip()[:MAX_REASON_LENGTH]


def _in_text(text: str, is_write: bool) -> ReturnedFailure | None:
    if text.startswith("<"):
        headings = [
            re.split(r" [-|] (?:nginx|apache|cloud)", heading, flags=re.IGNORECASE)[0]
            for heading in _HEADING.findall(text)[:2]
        ]
        return ReturnedFailure("unavailable") if any(map(_GATEWAY_TEXT.fullmatch, headings)) else None
    lines = text.splitlines()[:50]
    if any(line.startswith("Traceback (most recent call last)") for line in lines[:2]) and not _LOG_LINE.match(text):
        return ReturnedFailure("crashed")
    if len(text) < 300 and _GATEWAY_TEXT.fullmatch(text.rstrip()) and not re.match(r"5\d\d: ", text):
        return ReturnedFailure("unavailable")
    # A read may return a log whose first line happens to be an error.
    is_log = not is_write and sum(bool(_LOG_LINE.match(line)) for line in lines[1:]) >= 2
    is_caught = (_CAUGHT_BY_A_WRITE if is_write else _CAUGHT_BY_A_READ).match(text.rstrip())
    return classify_text(text) if (is_caught or _ERROR_OPENING.match(text)) and not is_log else None


def _in_graphql(result: Mapping[Any, Any], is_write: bool) -> ReturnedFailure | None:
    """A whole reply, its `data`, or one mutation's payload."""
    data = result.get("data", result)
    if not isinstance(data, Mapping) or not data:
        return None
    payloads = [data] if "userErrors" in data else list(data.values())
    refused = [each for each in payloads if isinstance(each, Mapping) and each.get("userErrors")]
    if refused:
        has_made = any(value for each in refused for name, value in each.items() if name != "userErrors")
        failure = classify_text(_first_message(refused[0]["userErrors"]))
        is_partly_done = len(refused) < len(payloads)
        return ReturnedFailure("invalid_result") if is_partly_done else failure._replace(is_caught=has_made)
    if data is result or not result.get("errors") or not result.keys() <= {"data", "errors", "extensions"}:
        return None
    if any(payloads):
        return ReturnedFailure("invalid_result") if is_write else None
    # A resolver that raises leaves its field null, whatever it had done by then.
    return classify_text(_first_message(result["errors"]))._replace(is_caught=True)


def _first_message(errors: object) -> str:
    first = errors[0] if isinstance(errors, list) and errors else None
    first = first.get("message") if isinstance(first, Mapping) else first
    return first if isinstance(first, str) else ""


def _plain_key(key: object) -> str:
    return str(key).lower().replace("_", "").replace("-", "")


def _in_object(result: Mapping[Any, Any], is_write: bool, arguments: Mapping[str, Any]) -> ReturnedFailure | None:
    if _TELLING.isdisjoint(map(_plain_key, result)):
        return None
    given = [value for value in arguments.values() if isinstance(value, str | int) and type(value) is not bool]
    # What a write echoes of its arguments says nothing about how it went, be it an id or an error that it logs.
    told = {
        key: value for key, value in result.items() if not (is_write and type(value) in (str, int) and value in given)
    }
    fields = {_plain_key(key): value for key, value in told.items()}
    error, status = fields.get("error") or fields.get("errormessage"), fields.get("statuscode") or fields.get("status")
    has_error = isinstance(error, str | Mapping) or error is True
    says_failed = fields.get("ok") is False or fields.get("success") is False
    is_envelope = all(
        key in _ENVELOPE or (not value and (is_write or key in _PAYLOADS)) for key, value in fields.items()
    )
    has_bad_status = (type(status) is int and 400 <= status < 600) or status == "error"
    if is_write:
        says_failed = says_failed or status == "error" or (is_envelope and status in _FAILED_STATUSES)
        if has_error and not (says_failed or is_envelope):
            # An error beside something that was made: neither "done" nor "nothing was written" is safe to say.
            return ReturnedFailure("invalid_result")
        is_failure = says_failed or (is_envelope and (has_error or has_bad_status or bool(fields.get("errors"))))
    else:
        has_errors_for_data = bool(fields.get("errors")) and ("data" in fields or says_failed)
        echoes_the_query = has_error and all(key in _ENVELOPE or key in ("query", "url", "q") for key in fields)
        is_a_row = any(key.endswith("id") and key not in _ENVELOPE for key in fields) or "name" in fields
        is_failure = (
            echoes_the_query
            or (says_failed and has_error and not is_a_row)
            or (is_envelope and (has_error or has_errors_for_data or (has_bad_status and len(fields) > 1)))
        )
    return _classify_object(fields, error, status) if is_failure else None


def _classify_object(fields: Mapping[str, Any], error: object, status: object) -> ReturnedFailure:
    inner = error if isinstance(error, Mapping) else {}
    first = _first_message(fields.get("errors"))
    texts = (inner.get("message"), fields.get("message"), error, fields.get("detail"), fields.get("reason"), first)
    text = next((text for text in texts if isinstance(text, str)), "")
    codes = [status, error]
    codes += [holder.get(key) for holder in (fields, inner) for key in ("code", "type", "status", "body")]
    hints = " ".join(
        f"status {code}" if type(code) is int else str(code)[:500] for code in codes if type(code) in (int, str)
    )
    failure = classify_text(text, hints.lower().replace("_", " "))
    is_caught = failure.is_caught or bool(fields.get("exception") or fields.get("traceback"))
    return failure._replace(retry_after_s=amount(fields.get("retryafter")), is_caught=is_caught)
