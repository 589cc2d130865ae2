"""`lasthop.agent`"""

import inspect
import math
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any, NamedTuple, TypeVar

from lasthop._facts.limits import Budget, Policy
from lasthop._facts.wakes import DEFAULT_DEBOUNCE, AgentInfo
from lasthop._public.run import run
from lasthop._runtime.base.arguments import Id, RunOptions, checked_id, is_number
from lasthop._runtime.base.timers import checked_timer

_Handler = TypeVar("_Handler", bound=Callable[..., Any])


class Agent(NamedTuple):
    info: AgentInfo
    options: RunOptions
    handler: Callable[..., Any]
    on_reset: Callable[[str], Any] | None


declared: list[Agent] = []


def agent(
    name: str,
    *,
    session: Id | None = None,
    every: float | timedelta | str | None = None,
    timezone: str = "UTC",
    max_attempts: int = 3,
    backoff: float = 1.0,
    debounce: Mapping[str, float] | None = None,
    max_wakes: int = 500,
    too_often: int = 20,
    on_reset: Callable[[str], Any] | None = None,
    deadline: float | None = None,
    budget: Budget | None = None,
    policy: Policy | None = None,
    context_limit: int | None = None,
    tags: Mapping[str, Any] | None = None,
    tape: bool = True,
) -> Callable[[_Handler], _Handler]:
    """Declare an autonomous agent for `lasthop worker`. The handler, sync or async, takes `(run, wakes)`.

    `every` is seconds, a length such as "5m", or a cron expression in `timezone`. Its ticks go to `session`, by default
    the agent's name. `on_reset(session)` clears the history that you keep. The last six are those of `lasthop.run`.
    """
    if callable(name):
        raise TypeError('Write @lasthop.agent("name"), with the agent\'s name')
    limits: dict[str, Any] = {"deadline": deadline, "budget": budget, "policy": policy, "context_limit": context_limit}
    options = run(name, session=session, tags=tags, tape=tape, **limits)._life.options
    for option, count in (("max_attempts", max_attempts), ("max_wakes", max_wakes), ("too_often", too_often)):
        if type(count) is not int or count < 1:
            raise ValueError(f"{option} must be a whole number above 0, not {count!r}")
    if not (debounce is None or (isinstance(debounce, Mapping) and debounce.keys() <= DEFAULT_DEBOUNCE.keys())):
        raise ValueError(f'debounce takes seconds for "human" and "state", such as {{"state": 30}}; not {debounce!r}')
    if on_reset is not None:
        _check_takes(on_reset, "on_reset", "session")
    info = AgentInfo(
        checked_id("name", name),
        None if every is None else checked_timer(options.session or options.agent, every, timezone),
        {each: _seconds("debounce", window) for each, window in {**DEFAULT_DEBOUNCE, **(debounce or {})}.items()},
        max_attempts,
        max_wakes,
        _seconds("backoff", backoff),
        too_often,
        on_reset is not None,
        options.session,
    )

    def declare(handler: _Handler) -> _Handler:
        _check_takes(handler, f"The handler of {info.name}", "run", "wakes")
        declared.append(Agent(info, options, handler, on_reset))
        return handler

    return declare


def _seconds(option: str, value: object) -> float:
    if not is_number(value) or not 0 <= value < math.inf:
        raise ValueError(f"{option} must be 0 or more seconds, not {value!r}")
    return float(value)


def _check_takes(function: Callable[..., Any], what: str, *arguments: str) -> None:
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        raise TypeError(f"{what} must be a function that takes ({', '.join(arguments)})") from None
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"{what} must not be a generator: nothing would read it")
