"""`capture`, and the ways to reach, flush and forget error records."""

import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

from lasthop._facts.error_records import LEVELS
from lasthop._facts.errors import StoreError
from lasthop._facts.vocabulary import Mode
from lasthop._runtime.base.arguments import Id
from lasthop._runtime.errors import fingerprint
from lasthop._runtime.errors.capturing import Occurrence, record
from lasthop._runtime.errors.text import printed
from lasthop._runtime.errors.writers import error_writer, error_writers
from lasthop._runtime.journal import process
from lasthop._store.db.fork_barrier import fork_barrier
from lasthop._store.db.location import Location

if TYPE_CHECKING:
    from lasthop._store.errors.store import ErrorStore

_OPEN_WAIT_S = 10.0
_FLUSH_WAIT_S = 5.0


def capture(
    error: BaseException | str | None = None,
    *,
    message: str | None = None,
    level: str = "error",
    tags: Mapping[str, Any] | None = None,
    session: Id | None = None,
    task: Id | None = None,
    run_id: str | None = None,
    request_id: str | None = None,
) -> str | None:
    """Record an exception, by default the one being handled, or only a message. It never waits and never raises.

    Gives the record's id. None if there is no record: the error was rate-limited, it is a cancellation, a disconnect
    or a user's Stop, or the mode is `off`. The run, its session, task and tags, and the request are filled in where
    they are known. `level` is debug, info, warning, error or critical; anything else counts as error.
    """
    if error is not None and not isinstance(error, BaseException):
        error, message = None, message or error
    exception = sys.exception() if error is None else error
    if exception is None and message is None:
        return None
    caller = sys._getframe(1)
    location = f"{os.path.basename(caller.f_code.co_filename)}:{caller.f_lineno}"

    def describe() -> Occurrence:
        text, level_name = "" if message is None else printed(message), printed(level).lower()
        return Occurrence(
            source="capture",
            level=level_name if level_name in LEVELS else "error",
            error=exception,
            message=text,
            identity=fingerprint.of_log_line("", text, text, location) if exception is None else None,
            location=location,
            tags=tags,
            session=session,
            task=task,
            run_id=run_id,
            request_id=request_id,
        )

    return record(describe)


def flush_errors(timeout: float) -> bool:
    """True once all the errors that this process captured are in the store."""
    deadline = time.monotonic() + timeout
    flushed = [writer.flush(max(0.0, deadline - time.monotonic())) for writer in error_writers()]
    return all(flushed)


def forget_errors(session: str) -> None:
    """Delete the session's error records. Raises `StoreError` if the store is away."""
    for writer in error_writers():
        writer.backlog.forget(session)
    # A batch that was already on its way may still hold some.
    flush_errors(_OPEN_WAIT_S + _FLUSH_WAIT_S)
    with existing_error_store(process.recorder().settings.errors_location) as store:
        if store is not None:
            store.forget(session)


def open_error_store() -> "ErrorStore":
    """The process's shared error store, after its own errors have been offered to it. Raises `StoreError`."""
    writer, settings = error_writer(), process.recorder().settings
    if settings.mode is Mode.OFF and writer.connector.store is None:
        with existing_error_store(settings.errors_location) as existing:
            if existing is None:
                raise StoreError("Lasthop's mode is off, so no error has been recorded.")
    store = writer.connector.open(_OPEN_WAIT_S)
    writer.flush(_FLUSH_WAIT_S)
    writer.start()  # a console prunes too, since a healthy application may never get to
    return store


@contextmanager
def existing_error_store(location: Location) -> "Iterator[ErrorStore | None]":
    """On connections of its own. None if no error store was ever created there."""
    with fork_barrier:
        from lasthop._store.errors.store import ErrorStore

    if ErrorStore.exists(location):
        with closing(ErrorStore(location)) as store:
            yield store
    else:
        yield None
