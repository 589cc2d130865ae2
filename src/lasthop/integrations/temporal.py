"""Temporal: a halt that leaves an activity keeps its cause, and a final one is not retried."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from lasthop._runtime.plugin import FinalHalt, Halt, patch


def install(converter: ModuleType) -> None:
    patch(converter.DefaultFailureConverter, "to_failure", _converting)


def _converting(plain: Any) -> Callable[..., Any]:
    def to_failure(self: Any, exception: BaseException, *args: Any, **kwargs: Any) -> Any:
        if isinstance(exception, Halt):
            from temporalio.exceptions import ApplicationError

            details = {"cause": exception.cause, "stage": exception.stage, "effect_id": exception.effect_id}
            converted = ApplicationError(
                str(exception), details, type="Halt", non_retryable=isinstance(exception, FinalHalt)
            )
            exception = converted.with_traceback(exception.__traceback__)
        return plain(self, exception, *args, **kwargs)

    return to_failure
