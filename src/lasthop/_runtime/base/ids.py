"""Ids that sort by time, which keeps the store's indexes local."""

import os
import time
from collections import deque

_PIECE = 16
_drawn: deque[bytes] = deque()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_drawn.clear)


def random_bytes() -> bytes:
    """16 of them, drawn ahead: a system call hands the interpreter to the writer's thread, for milliseconds."""
    try:
        return _drawn.pop()
    except IndexError:
        many = os.urandom(_PIECE * 256)
        _drawn.extend([many[start : start + _PIECE] for start in range(_PIECE, len(many), _PIECE)])
        return many[:_PIECE]


def new_id() -> str:
    return f"{time.time_ns() // 1000:013x}{random_bytes().hex()[:11]}"


def new_correlation_id(root_id: str = "") -> str:
    """Shaped as a W3C trace id. It starts with the id of its root run, so that it leads to that run."""
    return (root_id + random_bytes().hex())[:32]
