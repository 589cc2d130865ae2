"""Corrects the token estimate by what the provider reports. Kept for each agent that uses `fit`, in this process."""

from collections import deque
from contextlib import suppress
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary, WeakSet

from lasthop._wire.values import TooComplex, fields, parse

if TYPE_CHECKING:
    from lasthop._runtime.journal.recorder import Recorder
    from lasthop._runtime.state.live_run import LiveRun

_SAMPLES = 8
_MAX_AGENTS = 1024
_SMALLEST_SAMPLE = 256
_LARGE_SAMPLE = 4000
_LOWEST_RATIO, _HIGHEST_RATIO = 0.25, 4.0
_MARGIN = 1.05


class Calibration:
    """Each figure is the highest of the latest few, since an agent may also make small requests on the side."""

    def __init__(self) -> None:
        self._ratios: deque[float] = deque(maxlen=_SAMPLES)
        self._tools: deque[int] = deque(maxlen=_SAMPLES)
        self._systems: deque[int] = deque(maxlen=_SAMPLES)

    @property
    def ratio(self) -> float:
        """The provider's tokens for each estimated one."""
        return max(self._ratios.copy(), default=1)

    @property
    def tools(self) -> int:
        return max(self._tools.copy(), default=0)

    @property
    def system(self) -> int:
        return max(self._systems.copy(), default=0)

    def learn(self, body: bytes, reported: int, *, was_fitted: bool) -> None:
        from lasthop._wire.tokens import size_of_request

        size = size_of_request(fields(parse(body)))
        if size is None:
            return
        if was_fitted:  # a request on the side has tools and a prompt of its own
            self._tools.append(size.tools)
            self._systems.append(size.system)
        ratio = reported / size.total
        is_plausible = size.is_all_text and _LOWEST_RATIO <= ratio <= _HIGHEST_RATIO
        if is_plausible and min(reported, size.total) >= (_SMALLEST_SAMPLE if ratio >= 1 else _LARGE_SAMPLE):
            self._ratios.append(ratio * _MARGIN)


_by_agent: "WeakKeyDictionary[Recorder, dict[str, Calibration]]" = WeakKeyDictionary()
_just_fitted: "WeakSet[LiveRun]" = WeakSet()


def calibration_of(run: "LiveRun") -> Calibration:
    """For a fit, whose result the run's next request will hold."""
    _just_fitted.add(run)
    agents = _by_agent.setdefault(run.recorder, {})
    if len(agents) >= _MAX_AGENTS and run.header.agent not in agents:
        agents.clear()
    return agents.setdefault(run.header.agent, Calibration())


def note_usage(run: "LiveRun", body: bytes, input_tokens: int) -> None:
    if calibration := _by_agent.get(run.recorder, {}).get(run.header.agent):
        was_fitted = run in _just_fitted
        _just_fitted.discard(run)
        with suppress(TooComplex, RecursionError):
            calibration.learn(body, input_tokens, was_fitted=was_fitted)
