"""LangGraph: an interrupt, after which `invoke` returns as if all were done, and going on from a checkpoint."""

from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any

from lasthop._runtime.plugin import call_digest, frameworks, patch, report_resumed, report_waits


def install(pregel: ModuleType) -> None:
    from langgraph.errors import GraphInterrupt

    report_waits(GraphInterrupt, lambda interrupt: [""])
    for name in ("stream", "astream"):
        patch(pregel.Pregel, name, _noting_continuations)
    frameworks.step_readers.append(_current_step)


def _noting_continuations(plain: Any) -> Callable[..., Any]:
    def stream(self: Any, input: Any, *args: Any, **kwargs: Any) -> Any:
        is_answer = type(input).__name__ == "Command" and input.resume is not None
        if (input is None or is_answer) and self.checkpointer:
            report_resumed()
        return plain(self, input, *args, **kwargs)

    return stream


def _current_step() -> str | None:
    """The namespace holds the node's task id, which is derived from its checkpoint."""
    from langgraph.config import get_config

    with suppress(RuntimeError, KeyError):
        return call_digest("step", get_config()["metadata"]["langgraph_checkpoint_ns"])
    return None
