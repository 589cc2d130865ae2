"""How `fit` reads and builds messages. A framework with message classes of its own has a subclass."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from lasthop._rules.context_note import as_message
from lasthop._wire.values import Json


class Form:
    """The providers' own forms, as dicts or as their SDKs' objects."""

    orders_results = False
    """Its framework puts a turn's results before any other message by itself."""

    def view(self, message: Any) -> Json:
        """The message as JSON, in any of the providers' forms."""
        view = as_json(message)
        if type(view) is not dict or not (isinstance(view.get("role"), str) or "type" in view or "id" in view):
            raise TypeError(
                f"Each message must be a dict with a role or type, or an SDK's message; got {_kind(message)}"
            )
        if "parts" in view or ("role" not in view and view.get("type") in ("human", "ai", "system", "tool")):
            raise TypeError(
                f"fit takes OpenAI or Anthropic messages, not {_kind(message)} in this form. "
                "For a framework's messages, use the fit in its module of lasthop.integrations."
            )
        return view

    def note(self, text: str) -> Any:
        return as_message(text)

    def blanked(self, message: Any, view: Json) -> Any:
        """The message with the content that `view` has."""
        return view

    def result(self, view: Json, tool: str) -> Any:
        """A message that a repair has made."""
        return view

    def assemble(self, messages: list[Any]) -> list[Any]:
        return messages


def as_json(value: Any) -> Any:
    """A copy that holds only JSON's types."""
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if hasattr(value, "model_dump") and not isinstance(value, type):
        return as_json(value.model_dump(exclude_none=True, by_alias=True, warnings=False))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: as_json(getattr(value, field.name)) for field in dataclasses.fields(value)}
    return str(value)


def _kind(message: object) -> str:
    return f"a dict with the keys {list(message)}" if isinstance(message, dict) else type(message).__name__
