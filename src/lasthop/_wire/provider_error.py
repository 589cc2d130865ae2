"""Collects what a provider said about a failure, from the many shapes that error bodies take."""

import email.utils  # not a name from it: the hook for sockets may load this while that is half imported
import re
from collections.abc import Mapping
from datetime import UTC, datetime

import msgspec

from lasthop._wire.values import Json, amount, fields, parse, text
from lasthop._wire.wordings import ECHO

MAX_ERROR_BODY = 64 * 1024
_MAX_DEPTH = 8

# Only these fields are read. Others, such as `failed_generation` and `input`, hold what the model or the user said.
_CODE_FIELDS = ("code", "type", "status", "status_code", "reason", "error_type", "error_code", "__type", "quotaId")
_TEXT_FIELDS = ("error", "message", "Message", "msg", "detail", "title", "error_msg", "status_msg", "raw", "errors")
_NESTED_FIELDS = ("innererror", "inner_error", "details", "violations", "metadata", "base_resp")
_WAIT_FIELDS = ("retry_after", "retryAfter", "retry_after_seconds", "retryDelay", "estimated_time", "resets_in_seconds")
_ALL_IS_WELL = (200, "0", "200", "ok", "OK", "success", "Success")
_UNIT_SECONDS = {"ms": 0.001, "mi": 60, "m": 60, "s": 1, "se": 1, "h": 3600, "ho": 3600, "hr": 3600, "da": 86400}
_UNIT_SECONDS |= {"秒": 1, "分钟": 60, "小时": 3600}
_UNITS = "milliseconds?|ms|seconds?|secs?|s|minutes?|mins?|m|hours?|hrs?|h|days?"
_QUANTITY = rf"(\d{{1,9}}(?:\.\d{{1,12}})?) ?({_UNITS})(?![a-z])"
_STATED_WAIT = re.compile(
    r"(?:(?:try|tried)(?: again| your request)? (?:in|after)|wait(?: for)?"
    r"|(?:resets?|refresh(?:es|ed)?|renew(?:s|ed)?|available(?: again)?|come back) (?:in|after))"
    rf":? (?:about |approximately |~)?((?:{_QUANTITY}(?:,| and)? ?){{1,4}})",
    re.IGNORECASE | re.ASCII,
)
_STATED_WAIT_IN_CHINESE = re.compile(r"(\d{1,9}) ?(秒|分钟|小时)后(?:重试|再试)")
_STATED_MOMENT = re.compile(
    r"(?:resets?|try again|retry) (?:at|after) (\d{4}-\d\d-\d\d[T ][\d:.]{5,18}) ?(Z|UTC|[+-]\d\d:?\d\d)", re.IGNORECASE
)
_CONDITION = re.compile(r"\b(?:(?:if|once|after) you|top up|(?:add|buy) credits)\b[^.]*$", re.IGNORECASE)


class ProviderError(msgspec.Struct):
    status: int
    """200 if there is no error status to go by, as for an error inside a stream."""
    stated_status: int | None = None
    """The innermost error status that the body states, which a gateway may have had from its upstream."""
    codes: set[str] = set()
    """Every code and type, in lower case without separators."""
    texts: list[str] = []
    retry_after_s: float | None = None
    is_json: bool = True
    is_page: bool = False
    is_challenge: bool = False

    @property
    def message(self) -> str:
        return " ".join(dict.fromkeys(self.texts))


def carries_error(document: Json, has_answer: bool = True) -> bool:
    """Whether a 200's body or event is an error. An error field that is empty, or says "success", is not."""
    if (error := document.get("error")) and _is_filled_in(error):
        return True
    if document.get("type") in ("error", "response.error") or document.get("object") == "error":
        return True
    if "base_resp" in document and fields(document["base_resp"]).get("status_code"):
        return True
    # A bare code and message may stand in a stream as an event of their own.
    if has_answer and (type(document.get("message")) is not str or "choices" in document):
        return False
    stated = any(type(code := document.get(field)) is int and code not in (0, 200) for field in _CODE_FIELDS)
    return bool(stated or document.get("errors") or document.get("success") is False or "__type" in document)


def _is_filled_in(error: object) -> bool:
    values = error.values() if type(error) is dict else (error,)
    return any(value and value not in _ALL_IS_WELL for value in values)


def read_error_body(status: int, headers: Mapping[str, str], body: bytes, now: float) -> ProviderError:
    body = body[:MAX_ERROR_BODY].strip()
    event = re.search(rb"^data: ?(\{.*)", body, re.MULTILINE)
    document = parse(event[1] if event else body)
    if type(document) in (dict, list):
        return read_error(status, headers, document, now)
    words = body.decode(errors="replace")
    is_page = words.startswith("<")
    if is_page:
        title = re.search(r"<title[^>]{0,100}>([^<]{0,300})", words, re.IGNORECASE)
        words = title[1] if title else ""
    error = read_error(status, headers, words, now)
    error.is_json, error.is_page = False, is_page
    return error


def read_error(status: int, headers: Mapping[str, str], document: object, now: float | None = None) -> ProviderError:
    error = ProviderError(status, is_challenge="cf-mitigated" in headers or "x-vercel-mitigated" in headers)
    _add_code(error, headers.get("x-amzn-errortype", "").partition(":")[0])
    _collect(error, document, 0)
    waits = (
        wait_in_headers(headers, now),
        error.retry_after_s,
        wait_in_message(error.message),
        _wait_until_stated_moment(error.message, _timestamp(headers.get("date", "")) or now),
    )
    error.retry_after_s = next((wait for wait in waits if wait is not None), None)
    return error


def _collect(error: ProviderError, value: object, depth: int) -> None:
    if depth > _MAX_DEPTH:
        return
    if type(value) is str:
        _collect_text(error, value[:4000], depth)
    elif type(value) is list:
        for item in value[:10]:
            _collect(error, item, depth + 1)
    elif type(value) is dict:
        for field in _CODE_FIELDS:
            _add_code(error, value.get(field))
        for field in _WAIT_FIELDS:
            if field in value and error.retry_after_s is None:
                error.retry_after_s = seconds_in(value[field])
        if value.get("cloudflare_error"):
            error.codes.add("cloudflareerror")
        if value.get("flagged_input") is not None:
            error.codes.add("contentfilter")
        for field in (*_TEXT_FIELDS, *_NESTED_FIELDS):
            _collect(error, value.get(field), depth + 1)


def _collect_text(error: ProviderError, words: str, depth: int) -> None:
    # Gateways wrap the upstream's JSON in a string of their own.
    start, end = words.find("{"), words.rfind("}") + 1
    # JSON that the model or the user wrote is not the upstream's.
    wrapped = fields(parse(words[start:end])) if 0 <= start < end and not ECHO.search(words, 0, start) else {}
    is_wrapper = "error" in wrapped or "message" in wrapped
    words = (words[:start] + words[end:] if is_wrapper else words).strip()
    if words and len(error.texts) < 10:
        error.texts.append(words)
    if is_wrapper:
        _collect(error, wrapped, depth + 1)


def _add_code(error: ProviderError, value: object) -> None:
    code = str(value) if type(value) is int and abs(value) < 10**9 else text(value)[:200]
    if re.fullmatch(r"[45]\d\d", code, re.ASCII):
        error.stated_status = int(code)
    elif code:
        error.codes.add(re.sub(r"[^a-z0-9]", "", code.rpartition("#")[2].lower()))


def seconds_in(value: object) -> float | None:
    try:
        return amount(float(value.removesuffix("s")) if type(value) is str else value)
    except ValueError:
        return None


def wait_in_headers(headers: Mapping[str, str], now: float | None) -> float | None:
    if (milliseconds := seconds_in(headers.get("retry-after-ms"))) is not None:
        return milliseconds / 1000
    value = headers.get("retry-after", "")
    if (seconds := seconds_in(value)) is not None:
        return seconds
    # A date is on the server's clock, so the server's own Date is the better "now".
    until, start = _timestamp(value), _timestamp(headers.get("date", "")) or now
    return None if until is None or start is None else max(0.0, round(until - start, 3))


def _timestamp(date: str) -> float | None:
    try:
        moment: datetime = email.utils.parsedate_to_datetime(date)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None


def wait_in_message(message: str) -> float | None:
    if match := _STATED_WAIT_IN_CHINESE.search(message):
        return int(match[1]) * _UNIT_SECONDS[match[2]]
    match = _STATED_WAIT.search(message)
    # "If you have just fixed this, try again after 5 minutes" promises nothing.
    if match is None or _CONDITION.search(message, max(0, match.start() - 120), match.start()):
        return None
    parts = re.findall(_QUANTITY, re.sub("milliseconds?", "ms", match[1].lower()))
    return round(sum(float(number) * _UNIT_SECONDS[unit[:2]] for number, unit in parts), 6)


def _wait_until_stated_moment(message: str, now: float | None) -> float | None:
    """Only a time with its zone. Some providers mean Beijing's and do not say so."""
    match = _STATED_MOMENT.search(message)
    if match is None or now is None:
        return None
    try:
        wait = datetime.fromisoformat(match[1] + match[2].upper().replace("UTC", "Z")).timestamp() - now
    except (ValueError, OverflowError):
        return None
    return round(wait, 3) if wait > 0 else None
