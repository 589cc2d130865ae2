"""`lasthop.run`: one attempt at a task."""

import inspect
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from lasthop._facts import facts as f
from lasthop._facts.limits import Budget, Policy
from lasthop._facts.vocabulary import STAGES, Stage
from lasthop._public.blocks import Block
from lasthop._public.stages import StageScope
from lasthop._runtime.base.arguments import (
    Id,
    RunOptions,
    checked_carry_over,
    checked_id,
    checked_moment,
    checked_retries,
)
from lasthop._runtime.base.containment import contained
from lasthop._runtime.base.threads import in_thread
from lasthop._runtime.prompts import pins
from lasthop._runtime.runs import parents
from lasthop._runtime.runs.lifecycle import Lifecycle
from lasthop._runtime.state import context
from lasthop._runtime.state.live_run import LiveRun

if TYPE_CHECKING:
    from lasthop._diagnosis.reports.notice import Notice
    from lasthop._runtime.prompts.fitting import Fitting

_NUMBER_WAIT_S = 10.0
_NOTES_WAIT_S = 2.0
_STEP_NAME = re.compile(r"[A-Za-z][\w.-]{0,63}", re.ASCII)


class Run:
    """An open or closed run. Get one from `lasthop.run`."""

    def __init__(self, options: RunOptions, parent: "Run | str | Mapping[str, str] | None" = None) -> None:
        if parent is None or isinstance(parent, Run):
            self._life = Lifecycle(options, parent._live if parent else None, None)
        else:
            self._life = Lifecycle(options, None, parents.named_by(parent))
        self._epoch: int | None = None

    @property
    def _live(self) -> LiveRun:
        return self._life.run

    @property
    def id(self) -> str:
        """Known at once. `lasthop.why` takes it."""
        return self._live.header.id

    @property
    def correlation_id(self) -> str:
        """Shared by the run and its children, and stored with every fact."""
        return self._live.header.correlation_id

    @property
    def task_correlation_id(self) -> str:
        """Shared by all attempts at its task. The `task_header` setting sends it with each model request."""
        return self._live.header.task_key

    @property
    def number(self) -> int | None:
        """The run's number in its session. The first use waits for the store; None if that is away."""
        return self._numbers()[0]

    @property
    def attempt(self) -> int | None:
        """Which attempt at its task this is, from 1. The first use waits for the store; None if that is away."""
        return self._numbers()[1]

    @property
    def session(self) -> str | None:
        """The conversation's id, if the run has one."""
        return self._live.header.session

    @property
    def task(self) -> str | None:
        """The id that its retries share, if it has one."""
        return self._live.header.task

    @property
    def epoch(self) -> int:
        """How often its session had been reset when it began. Outside a worker, the first use waits for the store."""
        if self._epoch is None:
            root = self._live.attempt.root
            is_stored = root.session is not None and not self._life.is_off
            store = self._live.recorder.connector.open(_NUMBER_WAIT_S) if is_stored else None
            self._epoch = store.sessions.epoch(root.session or "", root.started_at) if store else 0
        return self._epoch

    async def aepoch(self) -> int:
        """`epoch`, for async code."""
        return await in_thread(lambda: self.epoch)

    async def anumber(self) -> int | None:
        """`number`, for async code."""
        return (await in_thread(self._numbers))[0]

    async def aattempt(self) -> int | None:
        """`attempt`, for async code."""
        return (await in_thread(self._numbers))[1]

    def _numbers(self) -> tuple[int | None, int | None]:
        live = self._live
        # More than once, since another process may deliver a spooled request and get the answer.
        for _ in range(0 if self._life.is_off else 5):
            if live.numbers is not None:
                break
            live.recorder.ask_for_numbers(live)
            if not live.recorder.flush(_NUMBER_WAIT_S):
                break
        return live.numbers or (None, None)

    def stage(self, stage: str) -> StageScope:
        """A context manager around a step of your own. An exception that leaves it is placed at this stage.

        `stage` is one of Lasthop's stages, or a short name of your own, which counts as `orchestration`.
        """
        if stage not in STAGES and not (isinstance(stage, str) and _STEP_NAME.fullmatch(stage)):
            raise ValueError(f"A stage is one of {', '.join(Stage)}, or a short name without spaces; got {stage!r}")
        life = self._life
        return StageScope(None if life.is_off else life.opened or life.run, stage)

    def cancel(self, by: str = "user") -> None:
        """End the run as `cancelled`. A model request under way is cut, and later calls raise `Halt`."""
        self._live.cancel(checked_id("by", by), from_outside=False)
        self._life.spare_own_task()

    def pause(self, reason: str = "") -> None:
        """Say that the run waits for a person. It ends as `paused`, unless it fails or `finish` is called."""
        live = self._live
        if not self._life.is_off:
            seq = live.next_seq()
            live.put(f.Paused(seq, live.now()))
            with contained:
                live.keep_message(seq, str(reason))

    def finish(self) -> None:
        """Say that the application has handled the last failure or pause, so that a clean exit is `finished`."""
        live = self._live
        if not self._life.is_off:
            live.turns.last_failure = None
            if live.parent is None:  # what a child rejected is still its root's to publish
                live.attempt.publishing.steps.clear()
            live.put(f.Handled(live.next_seq(), live.now()))

    def notice(self, *, texts: Mapping[str, str] | None = None, finished: bool = False) -> "Notice | None":
        """What to tell the user about this run's task now. None once that has finished, or was dismissed.

        With `finished`, a finished task has a notice too, which says what it really did.
        """
        from lasthop._operations.notices import notices_in

        root = self._live.attempt.root
        return next(iter(notices_in(root.session, root.task_key, texts, finished)), None)

    async def anotice(self, *, texts: Mapping[str, str] | None = None, finished: bool = False) -> "Notice | None":
        """`notice`, for async code."""
        return await in_thread(self.notice, texts=texts, finished=finished)

    def block(self, name: Id = "answer") -> Block:
        """A piece of the task's answer. Naming it declares that it is expected; a later attempt continues it."""
        return Block(self._live, checked_id("A block's name", name))

    def trace_headers(self) -> dict[str, str]:
        """W3C headers that name this run. Another process passes them as `parent=` to open a child of it.

        It waits briefly for the store only if a pin or feedback has yet to be stored, which that child will look for.
        """
        self._live.recorder.save_notes(_NOTES_WAIT_S)
        return parents.trace_headers(self._live.header)

    def pin(self, text: str) -> None:
        """Keep a constraint for the session, outside its history. `fit` puts it into every request."""
        pins.change(self._live, text, is_removed=False)

    def unpin(self, text: str) -> None:
        """Remove the pin that has this text."""
        pins.change(self._live, text, is_removed=True)

    def pins(self) -> list[str]:
        """The session's pins, oldest first."""
        return pins.pins_of(self._live)

    async def apins(self) -> list[str]:
        """`pins`, for async code."""
        return await in_thread(self.pins)

    def fit(
        self,
        messages: Sequence[Any],
        max_tokens: int | None = None,
        *,
        system: Any = None,
        summarise: Callable[[list[Any]], Any] | None = None,
        restate: bool = False,
        pins_in_system: bool = False,
    ) -> list[Any]:
        """The messages to send: valid, within the limit, with the system prompt, the pins and the latest request.

        `system` is Anthropic's separate prompt, which only counts. `summarise` turns the removed messages into text.
        `restate` lists the writes so far even if nothing is removed. With `pins_in_system` the pins end the system
        message; a separate prompt gets them from `system_prompt`.
        Raises `ContextTooLarge` if the limit cannot be met.
        """
        return self._fitting(messages, max_tokens, system, summarise, restate, pins_in_system).run()

    async def afit(
        self,
        messages: Sequence[Any],
        max_tokens: int | None = None,
        *,
        system: Any = None,
        summarise: Callable[[list[Any]], Any] | None = None,
        restate: bool = False,
        pins_in_system: bool = False,
    ) -> list[Any]:
        """`fit`, for async code."""
        return await self._fitting(messages, max_tokens, system, summarise, restate, pins_in_system).arun()

    def _fitting(self, messages: Sequence[Any], max_tokens: int | None, system: Any, *options: Any) -> "Fitting":
        from lasthop._runtime.prompts.fitting import FitOptions, Fitting
        from lasthop._runtime.prompts.message_forms import Form

        # The caller sends a separate prompt as it is. Pins that it lacks must go into the note.
        chosen = FitOptions(*options)
        chosen = chosen._replace(pins_in_system=chosen.pins_in_system and system is None)
        return Fitting(self._live, Form(), messages, max_tokens, system=system, options=chosen)

    def system_prompt(self, system: Any = "") -> Any:
        """A system prompt that is sent apart from the messages, as text or as blocks, with the pins at its end."""
        from lasthop._rules.context_note import with_pins
        from lasthop._runtime.prompts.system_pins import checked_system

        return with_pins(checked_system(system), self.pins())

    async def asystem_prompt(self, system: Any = "") -> Any:
        """`system_prompt`, for async code."""
        return await in_thread(self.system_prompt, system)

    def briefing(self) -> str:
        """For a subagent's prompt: what has been tried and done so far, and the pins."""
        from lasthop._runtime.prompts import briefing

        return briefing.briefing(self._live)

    async def abriefing(self) -> str:
        """`briefing`, for async code."""
        return await in_thread(self.briefing)

    def account_for(self, *effect_ids: str) -> None:
        """Say that this attempt knows of these earlier writes, such as when your prompt tells the model of them.

        A retry may make a new write only once it knows of all the earlier ones.
        """
        for effect_id in effect_ids:
            if not isinstance(effect_id, str):
                raise TypeError(
                    f"account_for takes effects' ids, as separate arguments, not {type(effect_id).__name__}"
                )
            self._live.attempt.gate.knowledge.account_for(effect_id)

    def __enter__(self) -> Self:
        self._life.open(self, context.open_run())
        if not self._life.is_off:
            context.bind(self._life.run)
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        context.unbind(self._life.run)
        self._life.close(error)

    async def __aenter__(self) -> Self:
        await self._life.admit_off_the_loop(context.open_run())
        self.__enter__()
        # Between a generator's steps its task runs other people's code, which must not be cancelled.
        if not sys._getframe(1).f_code.co_flags & inspect.CO_ASYNC_GENERATOR:
            self._life.watch_task()
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        error = None if self._life.release_task(error) else error
        try:
            await self._life.settle_off_the_loop()
        finally:
            context.unbind(self._life.run)
            await self._life.aclose(error)

    def __repr__(self) -> str:
        opened = self._life.opened
        return f"<lasthop run {self._life.options.agent!r} {opened.header.id if opened else '(not opened)'}>"


def run(
    agent: str,
    *,
    session: Id | None = None,
    task: Id | None = None,
    deadline: float | None = None,
    budget: Budget | None = None,
    policy: Policy | None = None,
    tags: Mapping[str, Any] | None = None,
    parent: Run | str | Mapping[str, str] | None = None,
    tape: bool = True,
    resume: bool = True,
    generation_retries: int | None = None,
    queued_at: datetime | float | None = None,
    context_limit: int | None = None,
    carry_over: float | None = None,
) -> Run:
    """Record one attempt at a task. Use it with `with` or `async with`.

    A retry is another run with the same `agent`, `session` and `task`. Inside an open run, and without `task`, it is
    that run's child.

    - `agent`: your name for this agent.
    - `session`: the id of the conversation.
    - `task`: the id of what was asked for, such as the user's message. Without it, no retry is guarded.
    - `carry_over`: for a user who asks again instead of pressing Retry. A task that begins within that many seconds of
      a stop in its session gets the results of the stopped task's writes, and the other way round.
    - `deadline`: the seconds after which it is halted.
    - `budget`, `policy`: limits for the run and its descendants. A root run's count over all the task's attempts.
    - `tags`: labels by which to find it. They are kept as long as facts, so put no content in them.
    - `parent`: a run, its id, or the headers from its `trace_headers()`.
    - `tape`: False keeps none of the run's content, except what its writes need.
    - `resume`: False makes a retry ask the model afresh. Its writes are gated all the same.
    - `generation_retries`: how often to ask again for a broken or empty reply, of which the caller has seen nothing.
    - `queued_at`: when the work was asked for, if it has waited since. Timelines then show that wait.
    - `context_limit`: the default for `fit`, in tokens.
    """
    for name, given, kind in (("budget", budget, Budget), ("policy", policy, Policy)):
        if given is not None and not isinstance(given, kind):
            raise TypeError(f"{name} must be a lasthop.{kind.__name__}, not {type(given).__name__}")
    if context_limit is not None and (type(context_limit) is not int or context_limit < 1):
        raise ValueError(f"context_limit must be a number of tokens above 0, not {context_limit!r}")
    retries = None if generation_retries is None else checked_retries("generation_retries", generation_retries)
    options = RunOptions.checked(agent, session, task, deadline, tags, tape)._replace(
        resume=resume,
        generation_retries=retries,
        queued_at=checked_moment("queued_at", queued_at),
        budget=budget,
        policy=policy,
        context_limit=context_limit,
        carry_over=checked_carry_over(carry_over),
    )
    return Run(options, parent)


def current_run() -> Run | None:
    """The innermost open run, such as the one that `lasthop.stream` holds around a generator."""
    live = context.open_run()
    return live.handle if live and isinstance(live.handle, Run) else None
