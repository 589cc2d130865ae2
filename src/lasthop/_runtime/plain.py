"""Turns a tool's arguments and results into JSON data without changing them: an iterator is not consumed."""

import dataclasses
import datetime
import enum
import math
from collections.abc import Mapping
from typing import Any

import msgspec

_MAX_DEPTH = 50


def to_plain(value: Any, ancestors: tuple[int, ...] = ()) -> Any:
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, enum.Enum):
        return to_plain(value.value, ancestors)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if len(ancestors) > _MAX_DEPTH or id(value) in ancestors:
        return "..."
    ancestors = (*ancestors, id(value))
    if isinstance(value, Mapping):
        return {str(to_plain(key, ancestors)): to_plain(item, ancestors) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item, ancestors) for item in value]
    if isinstance(value, set | frozenset):
        return sorted((to_plain(item, ancestors) for item in value), key=repr)
    if (names := _field_names(value)) is not None:
        return {name: to_plain(getattr(value, name, None), ancestors) for name in names}
    try:
        return str(value)
    except Exception:
        return f"<{type(value).__name__}>"


def _field_names(value: Any) -> list[str] | None:
    kind = type(value)
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    if isinstance(value, msgspec.Struct):
        return list(value.__struct_fields__)
    if hasattr(kind, "__pydantic_fields__"):
        return [*kind.__pydantic_fields__, *(getattr(value, "__pydantic_extra__", None) or ())]
    return None
