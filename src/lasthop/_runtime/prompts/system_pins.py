"""Keeps the pins at the end of the system prompt, wherever a request has that."""

from collections.abc import Sequence
from typing import Any

from lasthop._rules.context_note import with_pins
from lasthop._wire.conversation import is_system
from lasthop._wire.tokens import estimate
from lasthop._wire.values import Json


def checked_system(system: Any) -> Any:
    if not isinstance(system, str | list | tuple | None):
        raise TypeError(f"system must be a string or a list of blocks, not {type(system).__name__}")
    return system


class SystemPins:
    """For one fit. Many chat templates take only one system message, so the pins join the first."""

    def __init__(self, system: Any, views: list[Json]) -> None:
        self._system = system
        self._message = views[0] if system is None and views and is_system(views[0]) else None

    @staticmethod
    def size_of(pins: Sequence[str]) -> int:
        return estimate({"role": "system", "content": with_pins([], pins)}) if pins else 0

    def take_out(self, messages: list[Any], views: list[Json]) -> Any:
        """An earlier fit may have put pins there that no longer apply. Gives the separate prompt without them."""
        if self._message is not None:
            messages[0] = views[0] = self._pinned([])
        return self._system and with_pins(self._system, [])

    def put_in(self, messages: list[Any], pins: Sequence[str]) -> tuple[list[Any], Any]:
        """Gives the messages and the separate prompt."""
        if self._system is not None:
            return messages, with_pins(self._system, pins)
        first = self._pinned(pins)
        return [*([first] if first["content"] else []), *messages[self._message is not None :]], None

    def _pinned(self, pins: Sequence[str]) -> Json:
        message = self._message or {"role": "system"}
        return {**message, "content": with_pins(message.get("content"), pins)}
