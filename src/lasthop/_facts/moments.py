"""Times as people and JSON write them."""

import re
from datetime import UTC, datetime, tzinfo

DAY_S = 86400
_UNIT_S = {"s": 1, "m": 60, "h": 3600, "d": DAY_S, "w": 7 * DAY_S}


def iso_time(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def length_of(text: str) -> float | None:
    """The seconds in a length such as "30m"."""
    length = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([smhdw])", text.strip())
    return float(length[1]) * _UNIT_S[length[2]] if length else None


def moment(text: str, now: float, zone: tzinfo | None = None) -> float:
    """An age or an ISO date. A date that names no zone is in `zone`, or else in the local one."""
    if (age := length_of(text)) is not None:
        return max(0.0, now - age)
    try:
        # A "+" that was not escaped in a URL arrives as a space.
        given = datetime.fromisoformat(re.sub(r"(?<=:\d\d)(\.\d+)? (?=\d\d:?\d\d$)", r"\1+", text.strip()))
        return given.replace(tzinfo=given.tzinfo or zone).timestamp()
    except (ValueError, OverflowError):
        raise ValueError(f"takes an age such as 30m, 12h or 7d, or a date such as 2026-01-31; not {text!r}") from None
