"""An attempt's recent requests, replies, arguments and results, read only to find their echoes in an error."""

from collections import deque
from collections.abc import Mapping

from lasthop._runtime.base.plain import field_names
from lasthop._wire.reply import ModelReply
from lasthop._wire.values import NOT_JSON, TooComplex, parse

_REQUEST_BYTES_KEPT = 2 * 1024 * 1024
_MAX_VALUES_READ = 100_000
_NOT_CONTENT = ("model", "tools", "toolConfig", "tool_choice")


class RecentContent:
    def __init__(self) -> None:
        self.requests: list[bytes] = []
        self.values: deque[object] = deque(maxlen=64)

    def saw_request(self, body: bytes) -> None:
        kept = [*self.requests[-31:], body]
        size = sum(map(len, kept))
        while len(kept) > 1 and size > _REQUEST_BYTES_KEPT:
            size -= len(kept.pop(0))
        self.requests = kept

    def texts(self) -> list[str] | None:
        """None if there is too much to read."""
        texts: list[str] = []
        # Only the latest request is parsed: the earlier ones are mostly its beginning.
        pending: list[tuple[object, bool]] = [(value, True) for value in list(self.values)]
        for body in self.requests[::-1]:
            if body.isascii() and b"\\u" not in body and body is not self.requests[-1]:
                texts.append(body.decode())
            elif type(request := _parsed(body)) is dict:
                pending.append(([item for key, item in request.items() if key not in _NOT_CONTENT], False))
            else:
                texts.append(body.decode(errors="replace"))
        visited: dict[int, object] = {}
        for position, (value, with_keys) in enumerate(pending):
            if position > _MAX_VALUES_READ:
                return None
            if isinstance(value, str | int | float):
                texts.append(str(value))
            elif value is not None and id(value) not in visited:
                visited[id(value)] = value
                pending.extend((part, with_keys) for part in _parts(value, with_keys)[: _MAX_VALUES_READ + 1])
        return texts

    def clear(self) -> None:
        self.requests = []
        self.values.clear()


def _parsed(body: bytes | bytearray) -> object:
    try:
        return parse(body)
    except TooComplex:
        return NOT_JSON


def _parts(value: object, with_keys: bool) -> list[object]:
    if isinstance(value, Mapping):
        return [*(value if with_keys else ()), *value.values()]
    if isinstance(value, list | tuple | set | frozenset):
        return list(value)
    if isinstance(value, bytes | bytearray):
        parsed = _parsed(value)
        return [value.decode(errors="replace") if parsed is NOT_JSON else parsed]
    if isinstance(value, ModelReply):
        return ["".join(value.text), *((call.arguments, call.parsed) for call in list(value.calls.values()))]
    if (names := field_names(value)) is not None:
        return [getattr(value, name, None) for name in names]
    # An object's own __str__ may do anything, such as run a query, so only values of known libraries are printed.
    if str(type(value).__module__).partition(".")[0] in ("datetime", "decimal", "uuid", "pathlib", "ipaddress"):
        return [str(value)]
    return [item for item in getattr(value, "__dict__", {}).values() if isinstance(item, str | int | float)]
