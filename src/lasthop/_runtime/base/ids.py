"""Ids that sort by time, which keeps the store's indexes local."""

import secrets
import time


def new_id() -> str:
    return f"{time.time_ns() // 1000:013x}{secrets.token_hex(6)[:11]}"


def new_correlation_id(root_id: str = "") -> str:
    """Shaped as a W3C trace id. It starts with the id of its root run, so that it leads to that run."""
    return (root_id + secrets.token_hex(16))[:32]
