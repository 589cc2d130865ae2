"""This process's error writers: one for each `init`, made when it is first needed."""

import os
from typing import TYPE_CHECKING

from lasthop._runtime.base.containment import contained
from lasthop._runtime.journal import process
from lasthop._store.db.fork_barrier import fork_barrier

if TYPE_CHECKING:
    from lasthop._runtime.errors.writer import ErrorWriter
    from lasthop._runtime.journal.recorder import Recorder

_error_writers: "dict[Recorder, ErrorWriter]" = {}


def error_writer() -> "ErrorWriter":
    """Made at its first use, which imports the store's code. Without the lock, so that logging an error never waits."""
    current = process.recorder()
    if writer := _error_writers.get(current):
        return writer
    with fork_barrier:
        from lasthop._runtime.errors.text import load_formatter
        from lasthop._runtime.errors.writer import ErrorWriter

        load_formatter()
    for earlier, writer in list(_error_writers.items()):
        if writer.is_spent:
            _error_writers.pop(earlier, None)
    writer = _error_writers.setdefault(current, ErrorWriter(current))
    with contained:
        writer.connector.load()
    return writer


def error_writers() -> "list[ErrorWriter]":
    return list(_error_writers.values())


def _close_all() -> None:
    for writer in error_writers():
        with contained:
            writer.close()


def _reset_after_fork() -> None:
    for writer in error_writers():
        writer.reset_after_fork()


process.exit_hooks.append(_close_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
