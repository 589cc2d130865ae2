"""The tools that have been declared, by name."""

import fnmatch

from lasthop._runtime.catalog.spec import ToolOptions, ToolSpec


class Catalog:
    """The tools that a run may call."""

    def __init__(self) -> None:
        self._named: dict[str, ToolSpec] = {}
        self._patterns: dict[str, ToolOptions] = {}
        self._hinted: dict[str, ToolOptions | None] = {}

    def add(self, spec: ToolSpec) -> None:
        self._named[spec.name] = spec

    def add_pattern(self, pattern: str, options: ToolOptions) -> None:
        self._patterns.pop(pattern, None)
        self._patterns[pattern] = options

    def add_hint(self, name: str, options: ToolOptions | None) -> None:
        """An MCP server lists this tool. `options` is None if it says nothing about it."""
        self._hinted[name] = options

    def is_from_mcp(self, name: str) -> bool:
        return name in self._hinted

    def find(self, name: str) -> ToolSpec | None:
        """A name wins over a pattern, a later pattern over an earlier one, and any of them over a server's hint."""
        if spec := self._named.get(name):
            return spec
        patterns = reversed(list(self._patterns.items()))
        matching = (options for pattern, options in patterns if fnmatch.fnmatchcase(name, pattern))
        options = next(matching, None) or self._hinted.get(name)
        return None if options is None else ToolSpec(name, options)

    def is_decorated(self, name: str) -> bool:
        """A tool that is only declared is seen if a framework calls it, and not if a loop of the user's own does."""
        spec = self.find(name)
        return spec is not None and spec.function is not None


declared_tools = Catalog()
"""This process's own, which a run has unless it is given another."""
