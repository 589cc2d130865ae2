"""How a process tells the harness what it did: through a FIFO, which neither a kill nor a file size limit can cut."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_fifo, _process = -1, "harness"


def write_notes_to(path: str) -> None:
    global _fifo
    _fifo = os.open(path, os.O_WRONLY)


def sign_notes_as(process: str) -> None:
    """Not by process id, since those come round again in a long run."""
    global _process
    _process = process


def note(event: str, **details: Any) -> None:
    """One short write, which is atomic. The monotonic clock is the same in all processes, and is never stepped."""
    line = json.dumps({"event": event, "process": _process, "at": time.monotonic(), **details})
    os.write(_fifo, f"{line}\n".encode())


@contextmanager
def working(kind: str, id: str, **details: Any) -> Iterator[None]:
    note("began", kind=kind, id=id, **details)
    try:
        yield
    finally:
        note("ended", id=id)
