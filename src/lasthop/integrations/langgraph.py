"""LangGraph: an interrupt, after which `invoke` returns as if all were done, and the command that answers it."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from lasthop._facts.facts import Awaiting
from lasthop._runtime import context
from lasthop._runtime.patching import patch
from lasthop.integrations._shared import report_waits


def install(errors: ModuleType) -> None:
    report_waits(errors.GraphInterrupt, lambda interrupt: [""])
    patch(errors.Command, "__init__", _noting_answers)


def _noting_answers(plain: Any) -> Callable[..., None]:
    def initialise(self: Any, *args: Any, **kwargs: Any) -> None:
        plain(self, *args, **kwargs)
        if kwargs.get("resume") is not None and (scope := context.open_scope()):
            scope.put(Awaiting(scope.next_seq(), scope.now(), is_over=True))

    return initialise
