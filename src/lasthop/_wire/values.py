"""Reads JSON that may hold anything. A value of the wrong type reads as absent."""

import json
import re
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

Json = dict[str, Any]
_Meaning = TypeVar("_Meaning")

NOT_JSON = object()
_NO_FIELDS: Json = {}
_MAX_VALUES = 400_000
_NAME = re.compile(r"[\w.:/@+=~ -]{1,200}", re.ASCII)
_ESCAPE = re.compile(rb"\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f]..))", re.IGNORECASE)
_decode = msgspec.json.Decoder().decode
_decode_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class TooComplex(Exception):
    """Parsing this JSON would take many times its size in memory."""


def parse(data: bytes | bytearray | str) -> Any:
    if len(data) > _MAX_VALUES:
        raw = data.encode(errors="replace") if isinstance(data, str) else data
        if len(raw) - len(raw.translate(None, b",[{")) > _MAX_VALUES:
            raise TooComplex
    return parse_any_size(data)


def parse_any_size(data: bytes | bytearray | str) -> Any:
    try:
        return _decode(data)
    except (ValueError, RecursionError):
        pass
    # The SDKs read with the standard library, which also takes NaN, lone surrogates and a BOM.
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return NOT_JSON


def may_be_json(said: str) -> bool:
    """Whether it opens like an object, a list or a string."""
    return said.lstrip()[:1] in ("{", "[", '"')


def raw_fields(body: bytes) -> dict[str, msgspec.Raw] | None:
    """An object's fields, unparsed. None for anything else."""
    with suppress(ValueError, RecursionError):
        return _decode_fields(body)
    # Text that was cut in the middle of an emoji has half a surrogate pair, which `json` writes and providers take.
    with suppress(ValueError, RecursionError):
        return _decode_fields(_ESCAPE.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], body))
    return None


def value_of(raw: msgspec.Raw) -> Any:
    value = parse_any_size(bytes(raw))
    return None if value is NOT_JSON else value


def fields(value: object) -> Json:
    return value if type(value) is dict else _NO_FIELDS


def first_of(holder: Json, names: tuple[str, ...]) -> Any:
    """The value of the first of these fields that it has, even if that is null or empty."""
    return next((holder[name] for name in names if name in holder), None)


def objects(value: object) -> list[Json]:
    return [item for item in value if type(item) is dict] if type(value) is list else []


def text(value: object) -> str:
    return value if type(value) is str else ""


def count(value: object) -> int | None:
    if type(value) is float and value.is_integer():
        value = int(value)
    return value if type(value) is int and 0 <= value < 2**40 else None


def amount(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and type(value) is not bool and 0 <= value < 1e9 else None


def name(value: object) -> str | None:
    """A model, tool or request id. Anything that looks like prose is dropped, since facts hold no content."""
    return value if type(value) is str and _NAME.fullmatch(value) and value.count(" ") < 4 else None


def arguments_of(value: object) -> Json:
    """A call's arguments, which formats give as an object, as JSON text, or as that encoded again."""
    for _ in range(2):
        value = parse(value) if isinstance(value, str | bytearray) else value
    return fields(value)


def by_word(groups: dict[_Meaning, str]) -> dict[str, _Meaning]:
    """A table from each word to its meaning, written as each meaning with its words."""
    return {word: meaning for meaning, words in groups.items() for word in words.split()}
