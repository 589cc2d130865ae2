"""Ids that sort by time, which keeps the store's indexes local."""

import os
import time


def new_id() -> str:
    return f"{time.time_ns() // 1000:013x}{os.urandom(6).hex()[:11]}"


def new_correlation_id(root_id: str = "") -> str:
    """Shaped as a W3C trace id. It starts with the id of its root run, so that it leads to that run."""
    return root_id + os.urandom(16 - len(root_id) // 2).hex()
