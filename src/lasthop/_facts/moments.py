"""Times as people and JSON write them."""

import re
from datetime import UTC, date, datetime, timedelta, tzinfo

DAY_S = 86400
_DAYS_AGO = {"today": 0, "yesterday": 1}
_UNIT_S = {"s": 1, "m": 60, "h": 3600, "d": DAY_S, "w": 7 * DAY_S}


def iso_time(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def length_of(text: str) -> float | None:
    """The seconds in a length such as "30m"."""
    length = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([smhdw])", text.strip())
    return float(length[1]) * _UNIT_S[length[2]] if length else None


def moment(text: str, now: float, zone: tzinfo | None = None) -> float:
    """An age, an ISO time or the start of a day. One that names no zone is in `zone`, or else in the local one."""
    if (age := length_of(text)) is not None:
        return max(0.0, now - age)
    try:
        if day := _day_named(text, now, zone):
            return _start_of(day, zone)
        # A "+" that was not escaped in a URL arrives as a space.
        given = datetime.fromisoformat(re.sub(r"(?<=:\d\d)(\.\d+)? (?=\d\d:?\d\d$)", r"\1+", text.strip()))
        return given.replace(tzinfo=given.tzinfo or zone).timestamp()
    except (ValueError, OverflowError):
        forms = "an age such as 30m, 12h or 7d, today, yesterday, or a date such as 2026-01-31"
        raise ValueError(f"takes {forms}; not {text!r}") from None


def span(since: str | None, until: str | None, now: float, zone: tzinfo) -> tuple[float | None, float | None]:
    """A date ends it at that day's start, unless it began there too. "today" and "yesterday" are always whole."""
    start, end = (None if text is None else moment(text, now, zone) for text in (since, until))
    day = _day_named(until or "", now, zone)
    if day is not None and day < date.max and (start == end or (until or "").strip().lower() in _DAYS_AGO):
        end = _start_of(day + timedelta(days=1), zone)
    return start, end


def _day_named(text: str, now: float, zone: tzinfo | None) -> date | None:
    word = text.strip().lower()
    if word in _DAYS_AGO:
        return datetime.fromtimestamp(now, zone).date() - timedelta(days=_DAYS_AGO[word])
    return date.fromisoformat(word) if re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", word) else None


def _start_of(day: date, zone: tzinfo | None) -> float:
    return datetime(day.year, day.month, day.day, tzinfo=zone).timestamp()
