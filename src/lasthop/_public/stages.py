"""`run.stage`: a step of the application's own."""

from types import TracebackType

from lasthop._facts import facts as f
from lasthop._facts.vocabulary import STAGES, Outcome, Stage
from lasthop._runtime.base.containment import contained
from lasthop._runtime.base.exceptions import is_failure
from lasthop._runtime.guards.blame import blame
from lasthop._runtime.state.live_run import LiveRun


class StageScope:
    def __init__(self, live: LiveRun | None, name: str) -> None:
        self._live = live
        self._name = name

    def __enter__(self) -> None:
        if (live := self._live) is not None:
            self._entered = seq = live.next_seq()
            live.put(f.StageEntered(seq, live.now(), self._name))

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if (live := self._live) is None:
            return
        left = f.StageLeft(live.next_seq(), live.now(), self._entered)
        if error is not None:
            left.outcome = Outcome.UNKNOWN
            with contained:
                if is_failure(error):
                    stage = self._name if self._name in STAGES else Stage.ORCHESTRATION
                    left.failure = blame(live, error, left.seq, stage)
                    # A provider's failure that passes through this step is not a failure of the step.
                    left.outcome = Outcome.FAILED if left.failure.stage == stage else Outcome.UNKNOWN
        live.put(left)

    async def __aenter__(self) -> None:
        self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self.__exit__(kind, error, trace)
