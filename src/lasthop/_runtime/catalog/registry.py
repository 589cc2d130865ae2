"""The tools that have been declared, by name."""

import fnmatch

from lasthop._runtime.catalog.spec import ToolOptions, ToolSpec


class Catalog:
    """The tools that a run may call."""

    def __init__(self) -> None:
        self._named: dict[str, dict[str | None, ToolSpec]] = {}
        """By name and origin, latest last. One that is only declared has no origin."""
        self._patterns: dict[str, ToolOptions] = {}
        self._hinted: dict[str, dict[str | None, ToolOptions | None]] = {}
        """By name and MCP server."""

    def add(self, spec: ToolSpec) -> None:
        others = {origin: each for origin, each in self._named.get(spec.name, {}).items() if origin != spec.origin}
        self._named[spec.name] = {**others, spec.origin: spec}

    def add_pattern(self, pattern: str, options: ToolOptions) -> None:
        self._patterns.pop(pattern, None)
        self._patterns[pattern] = options

    def add_hint(self, name: str, server: str | None, options: ToolOptions | None) -> None:
        """An MCP server has this tool. `options` is None if it says nothing about it."""
        self._hinted[name] = {**self._hinted.get(name, {}), server: options}

    def is_from_mcp(self, name: str) -> bool:
        return name in self._hinted

    def find(self, name: str, origin: str | None = None) -> ToolSpec | None:
        """A name wins over a pattern, a later pattern over an earlier one, and any of them over a server's hint."""
        named, hints = self._named.get(name, {}), self._hinted.get(name, {})
        if origin is not None and origin in hints:
            return self.find_on_server(name, origin)
        if named:
            return named[origin] if origin and origin in named else next(reversed(named.values()))
        options = self._by_pattern(name) or next(filter(None, hints.values()), None)
        return None if options is None else ToolSpec(name, options)

    def find_on_server(self, name: str, server: str | None) -> ToolSpec | None:
        """Neither a function nor another server's hint says anything of this server's tool."""
        if server not in self._hinted.get(name, {}):
            self.add_hint(name, server, None)
        declared = self._named.get(name, {}).get(None)
        options = declared.options if declared else self._by_pattern(name) or self._hinted[name][server]
        return None if options is None else ToolSpec(name, options, origin=server)

    def other_origins(self, spec: ToolSpec) -> set[str]:
        """Only those that are present here: any other may be this very tool, before it was moved."""
        present = (*self._named.get(spec.name, ()), *self._hinted.get(spec.name, ()))
        return {origin for origin in present if origin and spec.origin and origin != spec.origin}

    def _by_pattern(self, name: str) -> ToolOptions | None:
        patterns = reversed(list(self._patterns.items()))
        return next((options for pattern, options in patterns if fnmatch.fnmatchcase(name, pattern)), None)

    def is_declared_by_name(self, name: str) -> bool:
        """And not only matched by a pattern."""
        return name in self._named or any(self._hinted.get(name, {}).values())

    def is_decorated(self, name: str) -> bool:
        """A tool that is only declared is seen if a framework calls it, and not if a loop of the user's own does."""
        spec = self.find(name)
        return spec is not None and (spec.function is not None or spec.executor is not None)


declared_tools = Catalog()
"""This process's own, which a run has unless it is given another."""
