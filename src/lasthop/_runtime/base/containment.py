"""A fault in Lasthop must not become a fault in its host. It is logged and kept, and tests fail on it."""

import functools
import logging
from collections import deque
from types import TracebackType

log = logging.getLogger("lasthop")
LOG_PREFIX = "Lasthop contained an internal error"

contained_errors: deque[Exception] = deque(maxlen=20)
_logged_places: set[tuple[type, str, int]] = set()


def contain(error: Exception) -> None:
    contained_errors.append(error)
    trace = error.__traceback__
    place = (type(error), trace.tb_frame.f_code.co_filename, trace.tb_lineno) if trace else (type(error), "", 0)
    if place not in _logged_places:
        _logged_places.add(place)
        log.error("%s. Please report it.", LOG_PREFIX, exc_info=error)


@functools.lru_cache(maxsize=1024)
def warn_once(message: str) -> None:
    log.warning("%s", message)


class _Contained:
    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> bool:
        if isinstance(error, Exception):
            contain(error)
            return True
        return False


contained = _Contained()
