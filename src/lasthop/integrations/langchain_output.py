"""LangChain: the tools that only carry an agent's structured output."""

from types import ModuleType

from lasthop._runtime.plugin import after_init, frameworks


def install(structured_output: ModuleType) -> None:
    after_init(structured_output.OutputToolBinding, lambda binding: frameworks.own_tools.add(binding.tool.name))
