"""Whether a tool message holds a recorded result, in any of the forms in which frameworks send one."""

from contextlib import suppress
from typing import Any

from lasthop._facts.redaction import redact_text
from lasthop._rules import accounting
from lasthop._rules.tool_results import mcp_text
from lasthop._runtime.base.frozen import NotStorable, Thaw
from lasthop._wire.values import fields, parse


def shows(shown: str, frozen: Any) -> bool:
    try:
        views = _views(frozen)
    except NotStorable:
        return False
    return any(accounting.shows_result(text, view) for text in {shown, redact_text(shown)} for view in views)


def _views(frozen: Any) -> list[Any]:
    recorded = Thaw(build_types=False)(frozen)
    if "is_error" in fields(recorded) and "content" in recorded:
        said = mcp_text(recorded["content"])
        return [
            parse(said) if said.startswith(("{", "[")) else said,
            *filter(None, [recorded.get("structured_content")]),
        ]
    from pydantic_core import to_jsonable_python

    with suppress(Exception):
        return [recorded, *(to_jsonable_python(Thaw()(frozen), by_alias=by_alias) for by_alias in (True, False))]
    return [recorded]
