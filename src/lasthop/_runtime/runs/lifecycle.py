"""A run's way from its options, through its admission, to its end. `with` and `lasthop.stream` both take it."""

from typing import TYPE_CHECKING

from lasthop._facts.vocabulary import Mode
from lasthop._rules import limits
from lasthop._runtime.base.arguments import RunOptions
from lasthop._runtime.base.containment import contained
from lasthop._runtime.base.threads import in_thread
from lasthop._runtime.catalog.registry import declared_tools
from lasthop._runtime.guards import metering
from lasthop._runtime.journal import process
from lasthop._runtime.runs import parents, stored_end
from lasthop._runtime.runs.closing import end_run
from lasthop._runtime.runs.host_span import put_verdict
from lasthop._runtime.runs.opening import new_run, parent_of
from lasthop._runtime.state.live_run import LiveRun
from lasthop._runtime.state.stops import Stop

if TYPE_CHECKING:
    from lasthop._runtime.runs.task_interrupt import TaskInterrupt
    from lasthop._runtime.tape.replay import Replay


class Lifecycle:
    """Opens and closes one `LiveRun` for a public `Run`."""

    def __init__(self, options: RunOptions, parent: LiveRun | None, parent_id: str | None) -> None:
        """`parent_id` names a parent that has yet to be found."""
        self.options = options
        self.replay: Replay | None = None
        self.catalog = declared_tools
        self.opened: LiveRun | None = None
        self.is_off = self.is_streamed = False
        self._parent, self._parent_id = parent, parent_id
        self._is_admitted = self._is_settled = self._is_in_a_task = False
        self._refused_by: Stop | None = None
        self._interrupt: TaskInterrupt | None = None

    @property
    def run(self) -> LiveRun:
        if self.opened is None:
            raise RuntimeError("This run has not been opened. Use it as `with lasthop.run(...) as run:`")
        return self.opened

    async def admit_off_the_loop(self, around: LiveRun | None) -> None:
        if self._parent_id is not None or any(each and each.has_limits for each in (self._parent, around)):
            await in_thread(self._admit, around)

    def _admit(self, around: LiveRun | None) -> None:
        """Find a parent that is only named, and charge this child to its limits. Both may wait for the store."""
        if self._is_admitted or self.replay is not None:
            return
        if self._parent_id is not None and process.recorder().settings.mode is not Mode.OFF:
            self._parent = parents.find_parent(self._parent_id, self.catalog)
        parent = parent_of(self.options, around, self._parent)
        if parent is not None and parent.has_limits:
            demands = limits.of_child(parent.header.limits, parent.header.depth + 1)
            self._refused_by = parent.stops.pending() or metering.charge(parent, demands)
        self._is_admitted = True

    def open(self, handle: object, around: LiveRun | None) -> None:
        if self.opened is not None:
            raise RuntimeError("A run is one attempt and opens once. For a retry, call lasthop.run() again.")
        self._admit(around)
        if self._refused_by is not None:
            raise self._refused_by.to_halt()
        run = self.opened = new_run(self.options, around, self._parent, self.replay, self.catalog)
        run.handle = handle
        self.is_off = run.header.mode == Mode.OFF
        if not self.is_off:
            with contained:
                run.recorder.opened(run)

    def watch_task(self) -> None:
        from lasthop._runtime.runs.task_interrupt import TaskInterrupt

        self._is_in_a_task = not self.is_streamed
        self._interrupt = TaskInterrupt(self.run) if self.run.guards else None

    def spare_own_task(self) -> None:
        """Code that cancels its own run is not waiting, so there is nothing to interrupt."""
        if self._interrupt is not None and self._interrupt.is_own_task:
            self.run.stops.waiters.discard(self._interrupt)

    def release_task(self, error: BaseException | None) -> bool:
        interrupt, self._interrupt = self._interrupt, None
        return interrupt is not None and interrupt.release(error)

    async def settle_off_the_loop(self) -> None:
        if self.run.has_limits:
            await in_thread(self._settle)

    def _settle(self) -> None:
        """Store what was used last, and learn of a halt that another process has met."""
        is_due, self._is_settled = self.run.has_limits and not self._is_settled, True
        if is_due and (stop := metering.charge(self.run)):
            stop.to_halt()

    def close(self, error: BaseException | None) -> None:
        halt = self._end(error)
        if not self.is_off and stored_end.is_awaited(self.run):
            stored_end.wait_until_stored(self.run.recorder)
        if self.run.host_span is not None:
            put_verdict(self.run)
        if halt is not None:
            raise halt from None

    async def aclose(self, error: BaseException | None) -> None:
        halt = self._end(error)
        may_await = not (self._is_in_a_task and isinstance(error, GeneratorExit))  # a closed coroutine may not
        if may_await and not self.is_off and stored_end.is_awaited(self.run):
            await stored_end.await_stored(self.run.recorder)
        if self.run.host_span is not None:
            await in_thread(put_verdict, self.run)
        if halt is not None:
            raise halt from None

    def _end(self, error: BaseException | None) -> BaseException | None:
        run, halt = self.run, None
        if not self.is_off:
            with contained:
                self._settle()
            with contained:
                halt = end_run(run, error, is_streamed=self.is_streamed)
        run.handle = None
        return halt
