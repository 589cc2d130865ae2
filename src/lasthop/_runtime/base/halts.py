"""What the guards raise."""

import functools
import sys
from typing import Any, TypeVar

from lasthop._facts.causes import CAUSES, describe
from lasthop._facts.errors import LasthopError
from lasthop._facts.facts import Failure
from lasthop._facts.stored_names import store_under
from lasthop._facts.vocabulary import FUTILE_RETRIES, Cause, Retry
from lasthop._facts.wakes import BY_TAKEOVER
from lasthop._runtime.base import frameworks


class GuardError(LasthopError):
    """A guard stopped a call. `cause` and `stage` are the codes that `lasthop why` shows."""

    def __init__(self, message: str, failure: Failure | None = None) -> None:
        """A job queue that stores an exception as JSON builds it again from its message alone."""
        super().__init__(message)
        failure = failure or _failure_named_in(message)
        self.cause = str(failure.cause)
        """Why, such as `effect_in_doubt`."""
        self.stage = str(failure.stage)
        """Where, such as `tool_execution`."""
        self.retry = failure.retry and str(failure.retry)
        """Can a retry work? As in a verdict."""
        self._failure = failure

    def __reduce__(self) -> tuple[Any, ...]:
        kind = next(base for base in type(self).__mro__ if "_is_mixed" not in vars(base))
        return kind, (str(self), self._failure), {name: vars(self)[name] for name in vars(self).keys() & {"effect_id"}}


class Halt(GuardError):
    """The run must stop. Once raised, the run's later calls and its exit raise it again."""

    effect_id: str | None = None
    """The refused call, if the write gate raised this."""
    rule: str | None = None
    """For a budget or policy: the name of its field, its value as `limit`, what was `used` of it, and the `tool`."""
    limit: float | None = None
    used: float | None = None
    tool: str | None = None

    def __init__(self, message: str, failure: Failure | None = None) -> None:
        super().__init__(message, failure)
        if breach := self._failure.breach:
            self.rule, self.limit, self.used, self.tool = breach.rule, breach.limit, breach.used, breach.tool


class FinalHalt(Halt):
    """A halt that a job queue must not retry: a person has to decide or change something first, or has pressed Stop."""


class BrokenTurn(GuardError):
    """A model's reply was cut, or holds an unusable tool call. The caller may catch this and generate again."""


_Guard = TypeVar("_Guard", bound=GuardError)


def guard_error(kind: type[_Guard], failure: Failure, detail: str = "", also: type | None = None) -> _Guard:
    """An error that SDKs and frameworks let through, since it derives from their own base classes too."""
    info = describe(failure.cause)
    if kind is Halt and _is_final(failure):
        kind = FinalHalt  # type: ignore[assignment]
    bases = [getattr(sys.modules.get(module), name, None) for module, name in frameworks.PASS_THROUGH_BASES]
    try:
        mixed = _mixed(tuple(base for base in (kind, also, *bases) if isinstance(base, type)))
    except TypeError:
        mixed = kind
    error: _Guard = mixed(f"{info.label[0].upper()}{info.label[1:]}: {detail or info.explanation}", failure)
    # LangChain's retry middleware reads this.
    error.is_retryable = kind is BrokenTurn and failure.retry in (Retry.REGENERATE, Retry.LATER)  # type: ignore[attr-defined]
    return error


def _is_final(failure: Failure) -> bool:
    was_told_to_stop = failure.cause == Cause.CANCELLED and failure.by != BY_TAKEOVER
    return was_told_to_stop or failure.retry in FUTILE_RETRIES


def _failure_named_in(message: str) -> Failure:
    """`guard_error` opens each message with its cause's label."""
    label = message.partition(":")[0].lower()
    cause = next((cause for cause, info in CAUSES.items() if info.label.lower() == label), Cause.UNKNOWN)
    return Failure.of("unknown", cause)


@functools.cache
def _mixed(bases: tuple[type, ...]) -> Any:
    kind = bases[0]

    def initialise(self: GuardError, message: str, failure: Failure | None = None) -> None:
        # Not the other bases' own constructors, whose arguments differ.
        Exception.__init__(self, message)
        vars(self).update(vars(kind(message, failure)), message=message)

    # Tapes, fingerprints and Temporal know every halt by one name. Celery finds the class again by the other.
    name = Halt.__name__ if kind is FinalHalt else kind.__name__
    namespace = {"__init__": initialise, "__module__": "lasthop", "__qualname__": kind.__name__, "_is_mixed": True}
    return type(name, bases, {**namespace, "_stored_name": f"lasthop:{name}"})


store_under("lasthop._runtime.halts", GuardError, Halt, FinalHalt, BrokenTurn)
