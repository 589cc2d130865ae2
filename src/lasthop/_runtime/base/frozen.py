"""Stores a tool's result or exception as JSON, and builds it again with its types. This is a stored format.

A value that JSON lacks is an object with a "$" key. Thawing imports nothing and runs no constructor of the user's.
"""

import base64
import dataclasses
import datetime
import decimal
import enum
import math
import pathlib
import sys
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from lasthop._facts.stored_names import own_class, stored_name
from lasthop._runtime.base.plain import field_names

_MAX_VALUES = 1_000_000
_MAX_DEPTH = 100
_RESPONSES = ("httpx:Response", "httpx2:Response")

_FROM_TEXT: dict[str, Callable[[str], object]] = {
    "datetime": datetime.datetime.fromisoformat,
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    "timedelta": lambda text: datetime.timedelta(seconds=float(text)),
    "Decimal": decimal.Decimal,
    "UUID": uuid.UUID,
    "Path": pathlib.Path,
    "float": float,
    "int": int,
    "bytes": base64.b64decode,
}
_COLLECTIONS: dict[str, Callable[[Any], object]] = {"tuple": tuple, "set": set, "frozenset": frozenset, "dict": dict}


class NotStorable(Exception):
    """The value could not be built again from JSON."""


def freeze(value: Any) -> Any:
    return _Freezer().freeze(value, 0)


class _Freezer:
    def __init__(self) -> None:
        self._room = _MAX_VALUES

    def freeze(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if value is None or kind is str or kind is bool or (kind is int and abs(value) < 2**63):
            return value
        if kind is float and math.isfinite(value):
            return value
        self._room -= len(value) + 1 if kind in (list, dict, tuple) else 10
        if self._room < 0 or depth > _MAX_DEPTH:
            raise NotStorable("it is too large, or refers to itself")
        depth += 1
        if isinstance(value, list):
            return [self.freeze(item, depth) for item in value]
        if isinstance(value, Mapping):
            if "$" not in value and all(type(key) is str for key in value):
                return {key: self.freeze(item, depth) for key, item in value.items()}
            return {
                "$": "dict",
                "value": [[self.freeze(key, depth), self.freeze(item, depth)] for key, item in value.items()],
            }
        if isinstance(value, enum.Enum):
            return {"$": "enum", "class": stored_name(kind), "value": self.freeze(value.value, depth)}
        if (names := getattr(value, "_fields", None) if isinstance(value, tuple) else field_names(value)) is not None:
            fields = {name: self.freeze(getattr(value, name, None), depth) for name in names}
            return {"$": "object", "class": stored_name(kind), "value": fields}
        if kind in (tuple, set, frozenset):
            return {"$": kind.__name__, "value": [self.freeze(item, depth) for item in value]}
        return _as_text(value)


def _as_text(value: Any) -> Any:
    if isinstance(value, datetime.datetime):
        return {"$": "datetime", "value": value.isoformat()}
    if isinstance(value, datetime.date | datetime.time):
        return {"$": "date" if isinstance(value, datetime.date) else "time", "value": value.isoformat()}
    if isinstance(value, datetime.timedelta):
        return {"$": "timedelta", "value": str(value.total_seconds())}
    if isinstance(value, bytes | bytearray):
        return {"$": "bytes", "value": base64.b64encode(value).decode()}
    for kind in (decimal.Decimal, uuid.UUID, pathlib.Path, float, int):
        if isinstance(value, kind):
            return {"$": kind.__name__, "value": str(value)}
    if isinstance(value, str):
        return str.__str__(value)
    if str(type(value).__module__).startswith("pydantic") and not hasattr(value, "get_secret_value"):
        return {"$": "typed", "value": str(value)}  # such as a URL, which only its annotation can build again
    raise NotStorable(f"{type(value).__name__} is not data")


class Thaw:
    """`is_exact` turns false if a class is not loaded here. Its instances then come back as plain data."""

    def __init__(self, *, build_types: bool = True) -> None:
        self.is_exact = True
        self._build_types = build_types

    def __call__(self, frozen: Any) -> Any:
        if type(frozen) is list:
            return [self(item) for item in frozen]
        if type(frozen) is not dict:
            return frozen
        if "$" not in frozen:
            return {key: self(item) for key, item in frozen.items()}
        tag, value = frozen["$"], frozen.get("value")
        if tag == "unstorable":
            raise NotStorable(value)
        value = self(value)
        if tag in _FROM_TEXT and self._build_types:
            with suppress(ValueError, ArithmeticError):  # redaction may have changed it
                return _FROM_TEXT[tag](value)
        elif tag in _COLLECTIONS and self._build_types:
            with suppress(TypeError):
                return _COLLECTIONS[tag](value)
        elif self._build_types and (kind := loaded_class(frozen.get("class", ""))):
            with suppress(Exception):
                return _instance(kind, value)
        self.is_exact = False
        return value


def _instance(kind: Any, value: Any) -> object:
    if issubclass(kind, enum.Enum):
        return kind(value)
    if stored_name(kind) in _RESPONSES:
        return kind(value["status_code"], text=value["text"])
    if hasattr(kind, "model_construct"):
        return (
            kind.model_construct(value["root"])
            if getattr(kind, "__pydantic_root_model__", False)
            else kind.model_construct(**value)
        )
    if issubclass(kind, tuple):
        return tuple.__new__(kind, [value[name] for name in kind._fields])
    if issubclass(kind, msgspec.Struct):
        return kind(**value)
    if not dataclasses.is_dataclass(kind):
        raise TypeError(kind)
    instance: object = object.__new__(kind)  # type: ignore[arg-type]
    for name, item in value.items():
        object.__setattr__(instance, name, item)
    return instance


def loaded_class(reference: str) -> type | None:
    module, _, path = reference.partition(":")
    found: object = sys.modules.get(module)
    for name in path.split("."):
        found = getattr(found, "__dict__", {}).get(name)
    return own_class(reference) or (found if isinstance(found, type) else None)


def freeze_error(error: BaseException) -> dict[str, Any]:
    """`is_lossy` is true if a part of it could not be kept."""
    lost = []

    def storable(value: object) -> Any:
        try:
            return freeze(value)
        except NotStorable:
            lost.append(value)
            return _http_response(value)

    return {
        "classes": [stored_name(kind) for kind in type(error).__mro__],
        "args": [storable(each) for each in error.args],
        "attributes": {name: storable(value) for name, value in vars(error).items() if not name.startswith("__")},
        "text": str(error),
        "is_lossy": bool(lost),
    }


def _http_response(value: Any) -> Any:
    """Handlers read an HTTP error's status and body, so a replay keeps those."""
    if stored_name(type(value)) not in _RESPONSES:
        return None
    body = getattr(value, "_content", b"")[:65536].decode(errors="replace")
    return {
        "$": "response",
        "class": stored_name(type(value)),
        "value": {"status_code": value.status_code, "text": body},
    }


def thaw_error(frozen: Mapping[str, Any]) -> Exception:
    """Of the same class if that is loaded, or else of one with its name and its nearest loaded base."""
    loaded = [kind for kind in map(loaded_class, frozen["classes"]) if kind and issubclass(kind, Exception)]
    kind: Any = loaded[0] if loaded and not issubclass(loaded[0], BaseExceptionGroup) else Exception
    name, text, thaw = frozen["classes"][0].rpartition(":")[2].rpartition(".")[2], frozen["text"], Thaw()

    def build(kind: Any) -> Exception:
        error: Exception = kind.__new__(kind, *thaw(frozen["args"]))
        error.args = tuple(thaw(frozen["args"]))
        vars(error).update(thaw(frozen["attributes"]))
        return error

    with suppress(Exception):
        if kind.__name__ == name and str(error := build(kind)) == text:
            return error
    return build(type(name, (kind,), {"__str__": lambda self: text, "__module__": kind.__module__}))
