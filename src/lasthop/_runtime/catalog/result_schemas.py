"""A tool's return type as JSON Schema, so that a process without the tool can check a result that a person supplies."""

import functools
from contextlib import suppress
from typing import Any

import msgspec

from lasthop._facts.errors import InvalidResult
from lasthop._runtime.base.plain import field_names, to_plain

_PLAIN_TYPES = {dict: "object", list: "array", str: "string", int: "integer", float: "number", bool: "boolean"}
_CLASS = "class"
# It is stored with every intent, so it keeps the shape and leaves out titles, examples and defaults.
_VALUES = ("type", "required", "enum", "const", "$ref", "minItems", "maxItems", _CLASS)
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
        named, aliased = (
            _shape(adapter.json_schema(by_alias=by_alias, schema_generator=_lenient_generator()))
            for by_alias in (False, True)
        )
        schema = named if named == aliased else {"anyOf": [{"$id": "named", **named}, {"$id": "aliased", **aliased}]}
        outline = {name: named[name] for name in ("type", "required") if name in named and named == aliased}
        text = msgspec.json.encode(schema).decode()
        return text if len(text) <= _MAX_LENGTH else msgspec.json.encode(outline).decode()
    return None


def check_result(result: Any, schema: str, tool: str) -> None:
    """It must never refuse what a retry would take."""
    from jsonschema import Draft202012Validator, validators
    from jsonschema.exceptions import best_match
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    if f'"{_CLASS}":"{type(result).__name__}"' in schema and field_names(result) is not None:
        return
    strict = Draft202012Validator.TYPE_CHECKER
    numbers = {kind: functools.partial(_is_number, strict, kind) for kind in ("integer", "number")}
    lenient = validators.extend(Draft202012Validator, type_checker=strict.redefine_many(numbers))
    # With a registry of its own, it fetches nothing that a reference names.
    validator = lenient(msgspec.json.decode(schema), registry=Registry())
    with suppress(Unresolvable):
        if problem := best_match(validator.iter_errors(to_plain(result))):
            place = f" at {problem.json_path}" if problem.absolute_path else ""
            said = problem.message if len(problem.message) <= _MAX_PROBLEM else "…" + problem.message[-_MAX_PROBLEM:]
            raise InvalidResult(f"This is not what {tool} returns{place}: {said}. Nothing was recorded.")


def _is_number(strict: Any, kind: str, _: object, value: Any) -> bool:
    """pydantic also takes one that is written as text."""
    with suppress(ValueError):
        return bool(strict.is_type(float(value) if isinstance(value, str) else value, kind))
    return False


@functools.cache
def _lenient_generator() -> Any:
    from pydantic.json_schema import GenerateJsonSchema

    class Lenient(GenerateJsonSchema):
        """It says nothing of what the user's own code converts first."""

        def function_before_schema(self, schema: Any) -> Any:
            return {}

        function_wrap_schema = function_plain_schema = function_before_schema

        def model_schema(self, schema: Any) -> Any:
            model = schema["cls"]
            has_paths = any(not isinstance(each.validation_alias, str | None) for each in model.model_fields.values())
            is_loose = has_paths or model.model_config.get("coerce_numbers_to_str")
            return ({"type": "object"} if is_loose else super().model_schema(schema)) | {_CLASS: model.__name__}

        def dataclass_schema(self, schema: Any) -> Any:
            return super().dataclass_schema(schema) | {_CLASS: schema["cls"].__name__}

    return Lenient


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
