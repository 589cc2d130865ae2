"""Tells an answer that does not fit its schema from one that is not JSON. The provider delivered both."""

import re
import traceback
from collections.abc import Sequence
from typing import Any

from lasthop._facts.vocabulary import Cause, Stage
from lasthop._runtime.base import frameworks
from lasthop._wire.reply import ModelReply
from lasthop._wire.values import NOT_JSON, parse

_MISMATCHES = frozenset({"pydantic_core.ValidationError", "msgspec.ValidationError", "jsonschema.ValidationError"})
_BROKEN = frozenset({"json.JSONDecodeError", "msgspec.DecodeError", "orjson.JSONDecodeError"})
_OWN_OBJECTIONS = frozenset({"pydantic_ai.ModelRetry"})
"""Raised by the application's own validator, after the schema was met."""
_SDK_PARSERS = re.compile(r"(?:openai|anthropic)\.lib\.(?:_parsing|_parse|streaming)\b")
_FENCE = re.compile(r"^```\w*\s*|\s*```$")


def output_failure(chain: Sequence[BaseException], stage: str, reply: ModelReply | None) -> tuple[Stage, Cause] | None:
    """`chain` is an error and those that it was raised from. None if it is not about the model's output."""
    if any(frameworks.is_one_of(link, _OWN_OBJECTIONS) for link in chain):
        return None
    is_frameworks = any(frameworks.is_one_of(link, frameworks.REJECTED_OUTPUT) for link in chain)
    is_agents = frameworks.is_unparsed_output(chain[0])
    is_validation = any(frameworks.is_one_of(link, _MISMATCHES | _BROKEN) for link in chain)
    if not (
        is_frameworks or is_agents or (is_validation and (stage == Stage.SCHEMA_VALIDATION or _in_an_sdk(chain[0])))
    ):
        return None
    # Some frameworks hide the parser's error, or mend cut JSON and then miss its fields.
    text = _FENCE.sub("", "".join(reply.text).strip()) if reply and not reply.calls else "null"
    is_cut = (is_agents or (is_frameworks and text.startswith(("{", "[")))) and parse(text) is NOT_JSON
    if is_cut or any(map(_is_about_syntax, chain)):
        return Stage.RESPONSE_PARSE, Cause.INVALID_JSON
    return Stage.SCHEMA_VALIDATION, Cause.SCHEMA_MISMATCH


def _is_about_syntax(error: BaseException) -> bool:
    if frameworks.is_one_of(error, _MISMATCHES):
        problems: list[Any] = getattr(error, "errors", list)()
        return any(problem["type"] == "json_invalid" and not problem["loc"] for problem in problems)
    return frameworks.is_one_of(error, _BROKEN)


def _in_an_sdk(error: BaseException) -> bool:
    modules = (str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_tb(error.__traceback__))
    return any(map(_SDK_PARSERS.match, modules))
