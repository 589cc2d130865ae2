"""Ids that sort by time, which keeps the store's indexes local."""

import secrets
import time

_EARLIEST_S = 1.7e9


def new_id() -> str:
    return f"{time.time_ns() // 1000:013x}{secrets.token_hex(6)[:11]}"


def time_of(an_id: str) -> float | None:
    """None if it cannot be one that `new_id` made."""
    at = int(an_id[:13].ljust(13, "0"), 16) / 1e6
    return at if _EARLIEST_S < at < time.time() else None


def new_correlation_id(root_id: str = "") -> str:
    """Shaped as a W3C trace id. It starts with the id of its root run, so that it leads to that run."""
    return (root_id + secrets.token_hex(16))[:32]
