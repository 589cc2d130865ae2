"""Takes times and durations out of a text, so that two results which differ in nothing else read the same."""

import re

_READ_AT_EACH_END = 2000
_LONGEST_NAME = 20
_NUMBER = r"\d+(?:[.,]\d+)?(?:e-\d+)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = rf"\d{{4}}[-/]\d\d[-/]\d\d[T ]|\d\d?[ /]{_MONTH}[ /]\d{{4}}[ :]"
_UNIT = r"[nuµμm]?s|m?secs?|(?:milli|micro|nano)?seconds?|mins?|minutes?|h|hrs?|hours?|秒|毫秒"
_TIME = re.compile(
    rf"(?=\d)(?<![\w.:])(?:(?:{_DATE})?\d\d?:[0-5]\d(?::[0-5]\d(?:[.,]\d+)?)?(?: ?[ap]m\b|Z|[+-]\d\d:?\d\d)?(?![\d:])"
    rf"|(?:\d+[hm] ?){{0,2}}{_NUMBER} ?(?:{_UNIT})(?![a-z0-9_-])|1[5-9]\d{{8}}\.\d+)",
    re.IGNORECASE,
)
_NAMED_NUMBER = re.compile(rf"([:=] ?\\?[\"']?| ){_NUMBER}(?![\d-])")
_NAME_OF_A_TIME = re.compile(
    r"(?:(?i:(?:elapsed|duration|latency|took|timestamp|uptime)\w{0,8}|time|(?<![a-z])(?:ts|now|at|[mn]s|secs?|seconds))"
    r"|_s|[a-z](?:At|Ms|Seconds|Millis))\\?[\"']?\Z"
)
_STILL_TO_GO = re.compile(r"(?<![a-z])(?:eta(?![a-z])|remaining|time[ _]?left)[^\d,;#]*\Z", re.IGNORECASE)
_LEFT = re.compile(r" (?:left|remaining|to go)\b", re.IGNORECASE)
_A_LETTER = re.compile(r"[^\W\d_]")
_BARE = re.compile(r"(?i:took|elapsed) \d| 1[5-9]\d{8}")
"""In prose a name is not enough: "at 3" may be a price."""


def without_times(text: str) -> str:
    """A date alone stays, since that is data more often than it is the moment of the call."""
    if len(text) > 2 * _READ_AT_EACH_END:
        # The middle of a long result is compared as it is.
        head, tail = _READ_AT_EACH_END, len(text) - _READ_AT_EACH_END
        return _masked(text[:head]) + text[head:tail] + _masked(text[tail:])
    return _masked(text)


def _masked(text: str) -> str:
    masked = _NAMED_NUMBER.sub(_unless_data, _TIME.sub(_unless_a_countdown, text))
    # A result that has nothing else is the answer to "when?" or "how long?".
    return masked if _A_LETTER.search(masked) else text


def _unless_a_countdown(time: re.Match[str]) -> str:
    before = time.string[max(0, time.start() - _LONGEST_NAME) : time.start()]
    return time[0] if _STILL_TO_GO.search(before) or _LEFT.match(time.string, time.end()) else "#"


def _unless_data(number: re.Match[str]) -> str:
    before = number.string[max(0, number.start() - _LONGEST_NAME) : number.start()]
    is_a_time = _NAME_OF_A_TIME.search(before.rpartition(" ")[2].rpartition(",")[2]) and (
        number[1] != " " or _BARE.search(before + number[0])
    )
    return f"{number[1]}#" if is_a_time and not _STILL_TO_GO.search(before) else number[0]
