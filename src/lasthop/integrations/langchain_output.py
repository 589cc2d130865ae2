"""LangChain: the tools that only carry an agent's structured output."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from lasthop._runtime import frameworks
from lasthop._runtime.patching import patch


def install(structured_output: ModuleType) -> None:
    patch(structured_output.OutputToolBinding, "__init__", _noting_the_name)


def _noting_the_name(plain: Any) -> Callable[..., None]:
    def initialise(self: Any, *args: Any, **kwargs: Any) -> None:
        plain(self, *args, **kwargs)
        frameworks.own_tools.add(self.tool.name)

    return initialise
