"""Calls the user's summariser, and remembers what it has covered."""

import functools
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

from lasthop._runtime.base.containment import log
from lasthop._runtime.base.exceptions import links
from lasthop._runtime.base.halts import Halt
from lasthop._runtime.base.steps import Callback, Steps, switched_on
from lasthop._runtime.state.history import is_aside

if TYPE_CHECKING:
    from lasthop._runtime.journal.recorder import Recorder

Summariser = Callable[[list[Any]], str | Awaitable[str]]

_MOST_KEPT = 256


class Summary(NamedTuple):
    text: str
    steps: frozenset[int]


class Summaries:
    """By a digest of the history up to the cut. A hook, or a caller who keeps the whole history, shows that again."""

    def __init__(self) -> None:
        self._kept: dict[bytes, Summary] = {}

    def find(self, key: bytes) -> Summary | None:
        return self._kept.get(key)

    def keep(self, key: bytes, summary: Summary) -> None:
        self._kept.pop(key, None)
        self._kept[key] = summary
        for old in list(self._kept)[:-_MOST_KEPT]:
            with suppress(KeyError):  # another thread has dropped it
                del self._kept[old]


_outside_runs = Summaries()
_by_recorder: "WeakKeyDictionary[Recorder, Summaries]" = WeakKeyDictionary()


def summaries_of(recorder: "Recorder | None") -> Summaries:
    return _outside_runs if recorder is None else _by_recorder.setdefault(recorder, Summaries())


def ask(summarise: Summariser, messages: list[Any], on_failure: Callable[[str], None]) -> Steps[str | None]:
    """None if the summariser fails. `on_failure` is told how."""
    try:
        with switched_on(is_aside):
            summary = yield Callback(functools.partial(summarise, messages))
    except Exception as error:
        if halt := next((each for each in links(error) if isinstance(each, Halt)), None):
            raise halt from None
        log.warning("The summariser raised %s, so the history is trimmed without it.", type(error).__name__)
        on_failure("raised")
        return None
    if isinstance(summary, str) and summary.strip():
        return summary.strip()
    log.warning("The summariser returned no text (%s), so the history is trimmed without it.", type(summary).__name__)
    on_failure("empty")
    return None
