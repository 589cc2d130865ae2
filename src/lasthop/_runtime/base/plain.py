"""Turns a tool's arguments into JSON data that is the same for the same call. An iterator is not consumed."""

import dataclasses
import datetime
import enum
import hashlib
import io
import json
import math
import numbers
from collections.abc import Mapping
from typing import Any

import msgspec

_MAX_DEPTH = 50
_MAX_REVISITS = 2000
_as_sorted_json = json.JSONEncoder(sort_keys=True).encode
_VALUE_MODULES = ("datetime", "uuid", "pathlib", "ipaddress", "zoneinfo", "pydantic")


def to_plain(value: Any) -> Any:
    return _Walk().plain(value, (), is_inside_opaque=False)


def opaque_objects(value: Any) -> list[object]:
    """The objects in `value` that are not data."""
    walk = _Walk()
    walk.plain(value, (), is_inside_opaque=False)
    return walk.opaque


def call_digest(tool: str, plain: Any) -> str:
    text = _as_sorted_json([tool, _without_spelling(plain)])
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def _without_spelling(plain: Any) -> Any:
    """A model writes 1250 in one attempt and 1250.0 in the next."""
    if type(plain) is dict:
        return {key: _without_spelling(item) for key, item in plain.items()}
    if type(plain) is list:
        return [_without_spelling(item) for item in plain]
    return int(plain) if type(plain) is float and plain.is_integer() else plain


def field_names(value: Any) -> list[str] | None:
    """The fields of a dataclass, a msgspec Struct or a pydantic model."""
    kind = type(value)
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    if isinstance(value, msgspec.Struct):
        return list(value.__struct_fields__)
    if hasattr(kind, "__pydantic_fields__"):
        return [*kind.__pydantic_fields__, *(getattr(value, "__pydantic_extra__", None) or ())]
    return None


class _Walk:
    def __init__(self) -> None:
        self._visited: dict[int, object] = {}
        self._revisits = 0
        self.opaque: list[object] = []

    def plain(self, value: Any, ancestors: tuple[int, ...], is_inside_opaque: bool) -> Any:
        if value is None or type(value) in (str, int, bool):
            return value
        if isinstance(value, enum.Enum):
            return self.plain(value.value, ancestors, is_inside_opaque)
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else str(value)
        if isinstance(value, datetime.date | datetime.time):
            return value.isoformat()
        if len(ancestors) > _MAX_DEPTH or id(value) in ancestors or self._is_worn_out(value):
            return "..."
        ancestors = (*ancestors, id(value))

        def inner(item: Any) -> Any:
            return self.plain(item, ancestors, is_inside_opaque)

        if isinstance(value, Mapping):
            return {str(inner(key)): inner(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [inner(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(map(inner, value), key=repr)
        if (names := field_names(value)) is not None:
            return {name: inner(getattr(value, name, None)) for name in names}
        return self._opaque(value, ancestors, is_inside_opaque)

    def _is_worn_out(self, value: object) -> bool:
        """Objects that all refer to each other have more paths than could ever be walked."""
        if id(value) not in self._visited:
            self._visited[id(value)] = value
            return False
        self._revisits += 1
        return self._revisits > _MAX_REVISITS

    def _opaque(self, value: Any, ancestors: tuple[int, ...], is_inside_opaque: bool) -> Any:
        """An address differs between attempts, so an object that prints one is known by its public attributes."""
        if hasattr(value, "get_secret_value"):
            # Its text is always the same stars, which would make two different calls look alike.
            return {"secret": call_digest("", to_plain(value.get_secret_value()))}
        if isinstance(value, io.BytesIO | io.StringIO) and not value.closed:
            return {"content": call_digest("", str(value.getvalue()))}
        is_value = isinstance(value, str | bytes | bytearray | numbers.Number) or str(
            type(value).__module__
        ).startswith(_VALUE_MODULES)
        if not (is_value or is_inside_opaque):
            self.opaque.append(value)
        try:
            text = str(value)
        except Exception:
            text = " at 0x"
        if " at 0x" not in text or isinstance(value, str | bytes):
            return text
        names = [*getattr(value, "__dict__", ()), *getattr(type(value), "__slots__", ())]
        public = [] if is_inside_opaque else [name for name in names if not name.startswith("_")]
        attributes = {name: self.plain(getattr(value, name, None), ancestors, is_inside_opaque=True) for name in public}
        return {type(value).__name__: attributes}
