"""`run.stage`: a step of the application's own."""

import time
from types import TracebackType

from lasthop._facts import facts as f
from lasthop._facts.vocabulary import STAGES, Outcome, Stage
from lasthop._runtime.base.containment import contained
from lasthop._runtime.guards.blame import blame, is_failure
from lasthop._runtime.state.live_run import Scope

_monotonic = time.monotonic


class StageScope:
    __slots__ = ("_entered", "_name", "_scope")

    def __init__(self, scope: Scope | None, name: str) -> None:
        self._scope = scope
        self._name = name

    def __enter__(self) -> None:
        if (scope := self._scope) is not None:
            self._entered = seq = scope.next_seq()
            scope.recorder.outbox.put(scope.lineage, f.StageEntered(seq, _monotonic() + scope.epoch, self._name))

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if (scope := self._scope) is None:
            return
        left = f.StageLeft(scope.next_seq(), _monotonic() + scope.epoch, self._entered)
        if error is not None:
            left.outcome = Outcome.UNKNOWN
            with contained:
                if is_failure(error):
                    stage = self._name if self._name in STAGES else Stage.ORCHESTRATION
                    left.failure = blame(scope, error, left.seq, stage)
                    # A provider's failure that passes through this step is not a failure of the step.
                    left.outcome = Outcome.FAILED if left.failure.stage == stage else Outcome.UNKNOWN
        scope.recorder.outbox.put(scope.lineage, left)

    async def __aenter__(self) -> None:
        self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self.__exit__(kind, error, trace)
