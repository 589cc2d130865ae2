"""Ids that sort by time, which keeps the store's indexes local."""

import os
import time


def new_id() -> str:
    return f"{time.time_ns() // 1000:013x}{os.urandom(6).hex()[:11]}"


def new_correlation_id() -> str:
    """Shaped as a W3C trace id."""
    return os.urandom(16).hex()
