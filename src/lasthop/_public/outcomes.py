"""`lasthop.outcome` and `lasthop.evaluator`."""

import math
import re
from collections.abc import Callable
from numbers import Real
from typing import Any, TypeVar

from lasthop._facts.spending import Judgement
from lasthop._facts.vocabulary import Mode
from lasthop._operations import access
from lasthop._operations.runs import diagnose
from lasthop._runtime import evaluation
from lasthop._runtime.base.arguments import checked_id
from lasthop._runtime.base.threads import in_thread
from lasthop._runtime.evaluation import Answered, Evaluator
from lasthop._runtime.journal import process

_Function = TypeVar("_Function", bound=Callable[[Answered], Any])


def outcome(run_id: str, ok: bool | None = None, score: float | None = None, evaluator: str | None = None) -> None:
    """Record whether a run's result was good. It changes no state, and replaces this evaluator's earlier word.

    Raises `NotFound` or `StoreError`.
    """
    if not isinstance(ok, bool | None):
        raise TypeError(f"ok must be True, False or None, not {ok!r}")
    if score is not None and not evaluation.is_score(score):
        raise ValueError(f"score must be a finite number, not {score!r}")
    name = None if evaluator is None else checked_id("evaluator", evaluator)
    if process.recorder().settings.mode is not Mode.OFF:
        store = access.open_store()
        judgement = Judgement(name, "judged", ok, None if score is None else float(score))
        store.runs.judge(diagnose(store, run_id).verdict.run_id, judgement)


async def aoutcome(
    run_id: str, ok: bool | None = None, score: float | None = None, evaluator: str | None = None
) -> None:
    """`outcome`, for async code."""
    await in_thread(outcome, run_id, ok, score, evaluator)


def evaluator(
    name: str | None = None, *, agent: str | None = None, sample: float = 1.0, timeout: float = 60
) -> Callable[[_Function], _Function]:
    """Judge finished runs in the background. The function, sync or async, returns a bool, a number or None.

    It gets an object with `run_id`, `agent`, `session`, `task`, `tags`, `question` and `answer`. `sample` is the share
    of tasks that it judges; the same ones in every process. One that raises, overruns or returns anything else is
    recorded as `evaluator_failed`.
    """
    if callable(name):
        raise TypeError("Write @lasthop.evaluator(), with parentheses")
    if not (isinstance(sample, Real) and 0 <= float(sample) <= 1):
        raise ValueError(f"sample is a share from 0 to 1, not {sample!r}")
    if not (isinstance(timeout, Real) and 0 < float(timeout) < math.inf):
        raise ValueError(f"timeout must be a number of seconds above 0, not {timeout!r}")
    only = None if agent is None else checked_id("agent", agent)

    def register(function: _Function) -> _Function:
        own_name = checked_id("name", name or re.sub(r"[<>]", "", getattr(function, "__name__", "")))
        evaluation.evaluators[own_name, only] = Evaluator(own_name, only, sample, timeout, function)
        return function

    return register
