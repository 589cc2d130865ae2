"""How long a provider asks its caller to wait, in a header, a field or a sentence."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from lasthop._wire.values import amount

_UNIT_SECONDS = {"ms": 0.001, "mi": 60, "m": 60, "s": 1, "se": 1, "h": 3600, "ho": 3600, "hr": 3600, "da": 86400}
_UNITS = "milliseconds?|ms|seconds?|secs?|s|minutes?|mins?|m|hours?|hrs?|h|days?"
_QUANTITY = rf"(\d{{1,9}}(?:\.\d{{1,12}})?) ?({_UNITS})(?![a-z])"
_STATED_WAIT = re.compile(
    r"(?:(?:try|tried)(?: again| your request)? (?:in|after)|wait(?: for)?|resets? (?:in|after)|available in)"
    rf":? (?:about |approximately |~)?((?:{_QUANTITY}(?:,| and)? ?){{1,4}})",
    re.IGNORECASE | re.ASCII,
)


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
        moment: datetime = parsedate_to_datetime(date)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None


def wait_in_message(message: str) -> float | None:
    match = _STATED_WAIT.search(message)
    if match is None:
        return None
    parts = re.findall(_QUANTITY, re.sub("milliseconds?", "ms", match[1].lower()))
    return round(sum(float(number) * _UNIT_SECONDS[unit[:2]] for number, unit in parts), 6)
