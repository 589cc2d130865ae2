"""The tools that this process has declared, by name."""

import fnmatch
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lasthop._runtime.catalog.spec import ToolOptions, ToolSpec

_named: dict[str, "ToolSpec"] = {}
_patterns: dict[str, "ToolOptions"] = {}
_hinted: dict[str, "ToolOptions | None"] = {}


def add(spec: "ToolSpec") -> None:
    _named[spec.name] = spec


def add_pattern(pattern: str, options: "ToolOptions") -> None:
    _patterns.pop(pattern, None)
    _patterns[pattern] = options


def add_hint(name: str, options: "ToolOptions | None") -> None:
    """An MCP server lists this tool. `options` is None if it says nothing about it."""
    _hinted[name] = options


def is_from_mcp(name: str) -> bool:
    return name in _hinted


def find(name: str) -> "ToolSpec | None":
    """A name wins over a pattern, a later pattern over an earlier one, and any of them over a server's hint."""
    if spec := _named.get(name):
        return spec
    from lasthop._runtime.catalog.spec import ToolSpec

    matching = (options for pattern, options in reversed(list(_patterns.items())) if fnmatch.fnmatchcase(name, pattern))
    options = next(matching, None) or _hinted.get(name)
    return None if options is None else ToolSpec(name, options)
