"""Reads a budget or a policy from a command's options."""

import json
import tomllib
from pathlib import Path
from typing import Any

import msgspec

from lasthop._cli.options import users_module
from lasthop._cli.output import fail
from lasthop._facts.limits import Budget, Policy


def budget_from(given: list[str]) -> Budget:
    limits = dict(each.partition("=")[::2] for each in given)
    try:
        return Budget(**msgspec.convert(limits, dict[str, float], strict=False))  # type: ignore[arg-type]
    except (TypeError, ValueError) as error:
        fail(f"--budget takes NAME=NUMBER, for {', '.join(Budget.__struct_fields__)}. {error}", 2)


def policy_from(fields: dict[str, Any]) -> Policy | None:
    try:
        return Policy(**fields) if fields else None
    except (TypeError, ValueError) as error:
        fail(f"The policy is not valid: {error}", 2)


def read_policy(source: str) -> dict[str, Any]:
    if ":" in source and not Path(source).exists():
        module, _, name = source.rpartition(":")
        found = getattr(users_module(module), name, None)
        if not isinstance(found, Policy):
            fail(f"{module} has no lasthop.Policy named {name!r}.", 2)
        return msgspec.structs.asdict(found)
    try:
        content = Path(source).read_bytes()
        # Editors on Windows write a BOM, or UTF-16.
        text = content.decode(json.detect_encoding(content))
        fields = tomllib.loads(text) if source.lower().endswith(".toml") else json.loads(text)
    except OSError as error:
        fail(f"Cannot read the policy {source}: {error.strerror}", 2)
    except (ValueError, RecursionError) as error:
        fail(f"The policy {source} is not valid JSON or TOML: {error}", 2)
    known = Policy.__struct_fields__
    if not (isinstance(fields, dict) and fields and fields.keys() <= set(known)):
        fail(f"The policy {source} must hold some of {', '.join(known)}, and nothing else.", 2)
    return fields
