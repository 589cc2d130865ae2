"""Counts, lists and lengths of time in words."""

import math
from collections import Counter

MAX_LISTED = 8


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: list[str]) -> str:
    entries = [name if times == 1 else f"{name} ({times} times)" for name, times in Counter(names).items()]
    more = f", and {len(entries) - MAX_LISTED} more" if len(entries) > MAX_LISTED else ""
    return ", ".join(entries[:MAX_LISTED]) + more


def rounded_up(seconds: float) -> tuple[int, str]:
    if seconds < 120:
        return math.ceil(seconds), "s"
    return (math.ceil(seconds / 60), "min") if seconds < 7200 else (math.ceil(seconds / 3600), "h")


def duration(seconds: float) -> str:
    return "{} {}".format(*rounded_up(seconds))


def money(usd: float | None) -> str:
    if usd is None:
        return "unknown"
    if 0 < usd < 0.0001:
        return "<$0.0001"
    return f"${usd:,.4f}" if 0 < usd < 1 else f"${usd:,.2f}"


def share(part: float) -> str:
    """Never rounded to none or to all."""
    return "<1%" if 0 < part < 0.01 else ">99%" if 0.99 < part < 1 - 1e-9 else f"{part:.0%}"
