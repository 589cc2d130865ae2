"""`ErrorHandler`: log lines become error records."""

import logging
import sys
import threading
from collections.abc import Mapping
from typing import Any

from lasthop._facts.error_records import LEVELS
from lasthop._runtime.errors import capturing, fingerprint
from lasthop._runtime.errors.marks import run_left_by
from lasthop._runtime.errors.text import printed
from lasthop._runtime.errors.writer import THREAD_NAME

_DATABASE_LOGGERS = ("sqlalchemy", "psycopg", "alembic")
_TRACEBACK_STARTS = ("Traceback (most recent call last)", "  + Exception Group Traceback")


class ErrorHandler(logging.Handler):
    """Records what is logged at `level` and above. `tags` are added to each record. It never waits or raises."""

    def __init__(self, level: int | str = logging.ERROR, *, tags: Mapping[str, Any] | None = None) -> None:
        if tags is not None and not isinstance(tags, Mapping):
            raise TypeError(f"tags must map names to values, such as {{'node': 'a'}}, not {type(tags).__name__}")
        super().__init__(level)
        self._tags = tags

    def handle(self, record: logging.LogRecord) -> bool:
        # Without the handler's lock: a finaliser that logs while the queue is locked would deadlock with it.
        if passed := self.filter(record):
            self.emit(passed if isinstance(passed, logging.LogRecord) else record)
        return bool(passed)

    def emit(self, record: logging.LogRecord) -> None:
        if not _comes_from_storing(record):
            capturing.record(lambda: self._describe(record))

    def _describe(self, record: logging.LogRecord) -> capturing.Occurrence:
        logger, location = printed(record.name), f"{record.filename}:{record.lineno}"
        error, message, handled = _exception_in(record), _message_of(record), sys.exception()
        # Such as uvicorn's report of a failed start-up.
        if error is None and handled is not None and message.startswith(_TRACEBACK_STARTS):
            error, message = handled, ""
        return capturing.Occurrence(
            source="logging",
            level=next((name for name, least in reversed(LEVELS.items()) if record.levelno >= least), "debug"),
            error=error,
            message=message,
            identity=fingerprint.of_log_line(logger, printed(record.msg), message, location) if error is None else None,
            location=location,
            logger=logger,
            likely_run=None if handled is None else run_left_by(handled),
            default_tags=self._tags,
        )


def _comes_from_storing(record: logging.LogRecord) -> bool:
    """Recording such a line would cause another."""
    thread = record.threadName or threading.current_thread().name
    return thread == THREAD_NAME or (thread.startswith("lasthop-") and str(record.name).startswith(_DATABASE_LOGGERS))


def _exception_in(record: logging.LogRecord) -> BaseException | None:
    """Also one that is only an argument, as in `log.error("Failed: %s", error)`."""
    parts = [
        part for parts in (record.exc_info, (record.msg,), record.args) if isinstance(parts, tuple) for part in parts
    ]
    return next((part for part in parts if isinstance(part, BaseException)), None)


def _message_of(record: logging.LogRecord) -> str:
    try:
        return record.getMessage()
    except Exception:  # without their labels, the arguments could not be redacted
        return f"{printed(record.msg)} (its arguments could not be formatted)"
