"""A tool's return type as JSON Schema, so that a process without the tool can check a result that a person supplies."""

from contextlib import suppress
from typing import Any

import msgspec

from lasthop._facts.errors import InvalidResult
from lasthop._runtime.base.plain import to_plain

_PLAIN_TYPES = {dict: "object", list: "array", str: "string", int: "integer", float: "number", bool: "boolean"}
# It is stored with every intent, so it keeps the shape and leaves out titles, examples and defaults.
_VALUES = ("type", "required", "enum", "const", "$ref", "minItems", "maxItems", "minimum", "maximum")
_SCHEMAS = ("items", "additionalProperties", "prefixItems", "anyOf", "oneOf", "allOf")
_NAMED_SCHEMAS = ("properties", "$defs")
_MAX_LENGTH = 4096
_MAX_PROBLEM = 300


def of_plain_type(hint: Any) -> str | None:
    """Without pydantic, which takes long to import."""
    return next((f'{{"type":"{name}"}}' for kind, name in _PLAIN_TYPES.items() if hint is kind), None)


def of_adapter(adapter: Any) -> str | None:
    """None for a type that JSON cannot describe."""
    with suppress(Exception):
        # A retry takes fields by their names and by their aliases.
        named, aliased = (_shape(adapter.json_schema(by_alias=by_alias)) for by_alias in (False, True))
        schema = named if named == aliased else {"anyOf": [{"$id": "named", **named}, {"$id": "aliased", **aliased}]}
        outline = {name: named[name] for name in ("type", "required") if name in named and named == aliased}
        text = msgspec.json.encode(schema).decode()
        return text if len(text) <= _MAX_LENGTH else msgspec.json.encode(outline).decode()
    return None


def check_result(result: Any, schema: str, tool: str) -> None:
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    # With a registry of its own, it fetches nothing that a reference names.
    validator = Draft202012Validator(msgspec.json.decode(schema), registry=Registry())
    with suppress(Unresolvable):
        if problem := best_match(validator.iter_errors(to_plain(result))):
            place = f" at {problem.json_path}" if problem.absolute_path else ""
            said = problem.message if len(problem.message) <= _MAX_PROBLEM else "…" + problem.message[-_MAX_PROBLEM:]
            raise InvalidResult(f"This is not what {tool} returns{place}: {said}. Nothing was recorded.")


def _shape(schema: Any) -> Any:
    if isinstance(schema, list):
        return list(map(_shape, schema))
    if not isinstance(schema, dict):
        return schema
    kept = {name: schema[name] for name in _VALUES if name in schema}
    # Without their patterns and discriminators, several of them may match.
    kept |= {name.replace("oneOf", "anyOf"): _shape(schema[name]) for name in _SCHEMAS if name in schema}
    for name in _NAMED_SCHEMAS:
        if name in schema:
            kept[name] = {key: _shape(each) for key, each in schema[name].items()}
    return kept
