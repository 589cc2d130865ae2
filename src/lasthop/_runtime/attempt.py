"""What a root run and its descendants share in one process."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from lasthop._facts.facts import Failure
from lasthop._runtime.plain import to_plain
from lasthop._wire.values import TooComplex, parse

_REQUEST_BYTES_KEPT = 2 * 1024 * 1024
_NOT_CONTENT = frozenset({"model", "role", "type", "tools", "toolConfig", "tool_choice"})


class Attempt:
    def __init__(self) -> None:
        self.writes_in_flight: set[str] = set()
        self.abortable_requests: set[object] = set()
        self.values: deque[object] = deque(maxlen=64)
        """Recent replies, arguments and results. They are read only to take their echoes out of an error message."""
        self._requests: list[bytes] = []
        self._blamed: deque[tuple[BaseException, Failure]] = deque(maxlen=64)

    def saw_request(self, body: bytes) -> None:
        kept = [*self._requests[-31:], body]
        while len(kept) > 1 and sum(map(len, kept)) > _REQUEST_BYTES_KEPT:
            del kept[0]
        self._requests = kept

    def content(self) -> Iterator[str]:
        for body in self._requests:
            try:
                request = parse(body)
            except TooComplex:
                request = None
            yield from _leaves(request, _NOT_CONTENT) if type(request) is dict else [body.decode(errors="replace")]
        for value in list(self.values):
            with suppress(Exception):
                yield from _leaves(to_plain(value), frozenset())

    def remember(self, error: BaseException, failure: Failure) -> None:
        self._blamed.append((error, failure))

    def recall(self, error: BaseException) -> Failure | None:
        return next((failure for seen, failure in reversed(list(self._blamed)) if seen is error), None)

    def forget(self) -> None:
        self._requests = []
        self.values.clear()
        self._blamed.clear()


def _leaves(value: object, skipped: frozenset[str]) -> Iterator[str]:
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            pending.extend(item for key, item in value.items() if key not in skipped)
        elif isinstance(value, list):
            pending.extend(value)
        elif value is not None:
            yield str(value)
