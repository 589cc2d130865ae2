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


def money(usd: float | None, beside: float | None = None) -> str:
    """A small amount keeps three digits. `beside` is a smaller one, whose decimals it takes."""
    if usd is None:
        return "unknown"
    if 0 < usd < 1e-10:
        return "<$0.0000000001"
    least = beside or usd
    decimals = min(10, max(4, 2 - math.floor(math.log10(least)))) if 0 < least < 1 else 2
    return f"${usd:,.{decimals}f}"


def share(part: float) -> str:
    """Never rounded to none or to all."""
    return "<1%" if 0 < part < 0.01 else ">99%" if 0.99 < part < 1 - 1e-9 else f"{part:.0%}"
