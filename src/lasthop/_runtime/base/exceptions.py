"""Reads exceptions: which are failures, what they were raised from, and where."""

import os
import traceback
from collections.abc import Iterator
from types import CodeType

from lasthop._runtime.base import frameworks

CANCELLATIONS = frozenset({"asyncio.CancelledError", "trio.Cancelled"})
_MAX_LINKS = 100
_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_OWN_FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep


def is_failure(error: BaseException) -> bool:
    """False for what only steers: a cancellation, a clean exit, a framework's signal."""
    if isinstance(error, SystemExit):
        return error.code not in (0, None)
    if isinstance(error, BaseExceptionGroup):
        return any(map(is_failure, error.exceptions))
    signals = frameworks.PAUSE_SIGNALS | frameworks.JUMP_SIGNALS
    return isinstance(error, Exception) and not frameworks.is_one_of(error, signals | CANCELLATIONS)


def links(error: BaseException, *, for_fingerprint: bool = False) -> Iterator[BaseException]:
    """The error and what it was raised from. Being raised while another was handled is no link: order is not cause.

    Fingerprints are stored, so the wrappers that they look through must stay the same.
    """
    pending = [error]
    for link in pending:
        yield link
        wraps_silently = (isinstance(link, SystemExit) and isinstance(link.code, int)) or (
            frameworks.is_one_of(link, frameworks.FINGERPRINTED_BASES)
            if for_fingerprint
            else frameworks.is_theirs(link) or _holds_its_context(link)
        )
        behind = [link.__cause__ or (link.__context__ if wraps_silently else None)]
        if isinstance(link, BaseExceptionGroup):
            behind = [*reversed(link.exceptions), *behind]
        if len(pending) < _MAX_LINKS:
            pending.extend(other for other in behind if other is not None and not any(other is p for p in pending))


def _holds_its_context(error: BaseException) -> bool:
    """As requests, urllib and botocore wrap an error."""
    named = vars(error).get("kwargs")
    held = (*error.args, vars(error).get("reason"), *(named.values() if type(named) is dict else ()))
    return any(each is error.__context__ for each in held)


def is_same(error: BaseException, earlier: BaseException) -> bool:
    """Before Python 3.13, asyncio replaces a thread's `TimeoutError` with a copy that has no link to it."""
    if error is earlier or not (type(error) is type(earlier) is TimeoutError and error.__cause__ is None):
        return error is earlier
    names = [frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__)]
    return error.args == earlier.args and (bool(error.args) or names[-1:] == ["to_thread"])


def is_a_librarys(error: BaseException) -> bool:
    """It was raised in a library's code, and not in the application's."""
    frames = list(traceback.walk_tb(error.__traceback__))
    return bool(frames) and _is_a_library(frames[-1][0].f_code.co_filename)


def error_text(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""


def location_of(error: BaseException) -> str | None:
    found = deepest_own_frame(error)
    return None if found is None else f"{os.path.basename(found[0].co_filename)}:{found[1]}"


def deepest_own_frame(error: BaseException, *, may_be_lasthops: bool = True) -> tuple[CodeType, int] | None:
    """The code and line of the application's own deepest frame, or failing that of the deepest of all."""
    frames = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    frames = [frame for frame in frames if may_be_lasthops or not frame[0].co_filename.startswith(_OWN_FOLDER)]
    own = (frame for frame in reversed(frames) if not _is_a_library(frame[0].co_filename))
    return next(own, frames[-1] if frames else None)


def _is_a_library(path: str) -> bool:
    return "-packages" in path or path.startswith((_STANDARD_LIBRARY, _OWN_FOLDER))
