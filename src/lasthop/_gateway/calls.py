"""A client's tool call. It takes the way of every call, and where a body would run, it waits for the client's word."""

import asyncio
import hashlib
from typing import Any

from lasthop._facts.effects import Effect
from lasthop._facts.vocabulary import EffectStatus
from lasthop._gateway.protocol import CallOutcome, ClientError, Instruction, NewCall
from lasthop._gateway.tools import ClientTool, as_ran, unseen_requests
from lasthop._rules.tool_results import ReturnedFailure
from lasthop._runtime.base.exceptions import error_text
from lasthop._runtime.base.halts import GuardError
from lasthop._runtime.base.plain import to_plain
from lasthop._runtime.catalog.judging import CallResult
from lasthop._runtime.catalog.recorded_results import Ran
from lasthop._runtime.catalog.results import NOT_APPLIED, DoubtfulCall, ForeignError, ToolError, typed_failure
from lasthop._runtime.catalog.spec import Arguments
from lasthop._runtime.gate.data import idempotency_key_of
from lasthop._runtime.state.live_run import LiveRun
from lasthop._runtime.tools.call import ToolCall
from lasthop._runtime.tools.call_steps import NoWord, acarry_out

UNRECORDED = "read-"
"""Starts the id of a call that has no effect in the ledger."""


def effect_id_for(run_id: str, clients_id: str) -> str:
    """So any gateway finds the effect of a call whose answer never arrived. It sorts by time, as the run's id does."""
    return run_id[:8] + hashlib.blake2b(f"{run_id} {clients_id}".encode(), digest_size=8).hexdigest()


def id_of(effect: Effect) -> str:
    return effect.id if effect.sends == 1 else f"{effect.id}-{effect.sends}"


class ClientCall:
    def __init__(self, run: LiveRun, spec: ClientTool, asked: NewCall, outer: ToolCall | None) -> None:
        self.call = ToolCall(run, spec, Arguments(asked.arguments, self, model_call_id=asked.call_id), outer)
        self.stand_for(asked)
        self.open: Instruction | None = None
        """The `run` or `reconcile` to which the client has yet to answer."""
        self.ids: list[str] = []
        """Those under which it was told to run."""
        self.raised: tuple[ClientError, BaseException] | None = None
        """What its latest try failed with: in the client's words, and as the run has recorded it."""
        self._not_applied = spec.not_applied
        self._found: CallOutcome | None = None
        self._loop = asyncio.get_running_loop()
        self._next: asyncio.Future[Instruction] = self._loop.create_future()
        self._word: asyncio.Future[CallOutcome] = self._loop.create_future()
        self.task = self._loop.create_task(self._carry_out())

    def stand_for(self, asked: NewCall) -> None:
        self.asked = asked
        self.call.first_effect_id = asked.id and effect_id_for(self.call.run.header.id, asked.id)

    @property
    def has_found(self) -> bool:
        """The client has reconciled before anything ran, and has yet to ask again."""
        return self._found is not None and not self.ids

    @property
    def is_settling(self) -> bool:
        return self._word.done() and bool(self.ids)

    def is_reconciling(self, call_id: str) -> bool:
        return self.open is not None and (self.open.action, self.open.id) == ("reconcile", call_id)

    async def instruction(self) -> Instruction:
        """The same, however often it is asked for, until the client has answered it."""
        if (found := self._found) is not None:
            self._go_on(found)
        return await asyncio.shield(self._next)

    async def take(self, outcome: CallOutcome) -> Instruction:
        if self.open is not None and self.open.action == "run":
            self._go_on(outcome)
        return await asyncio.shield(self._next)

    def take_finding(self, outcome: CallOutcome) -> None:
        """It waits until the client asks again, since going on may record an intent that nobody would read."""
        self._found = outcome

    def abandon(self, why: Instruction) -> None:
        if not self._next.done():
            self._next.set_result(why)
        self.task.cancel()

    def _go_on(self, outcome: CallOutcome) -> None:
        self.open = self._found = None
        self._next = self._loop.create_future()
        self._word.set_result(outcome)

    async def _tell(self, instruction: Instruction) -> CallOutcome:
        self.open, self._word = instruction, self._loop.create_future()
        self._next.set_result(instruction)
        try:
            return await self._word
        except asyncio.CancelledError:
            raise NoWord from None

    async def _have_it_run(self) -> Any:
        call, effect = self.call, self.call.effect
        self.ids.append(id_of(effect) if effect else f"{UNRECORDED}{call.id}-{len(self.ids)}")
        key = idempotency_key_of(effect) if effect else call.id if call.spec.is_write else None
        outcome = await self._tell(Instruction("run", self.ids[-1], key))
        call.requests += unseen_requests(outcome)
        ran = as_ran(outcome, self._not_applied)
        self.raised = (outcome.error, ran.error) if outcome.error and ran.error else None
        return ran.unwrap()

    async def reconcile(self, doubtful: DoubtfulCall) -> Any:
        effect = self.call.reconciles
        assert effect is not None
        arguments = to_plain(doubtful.arguments)
        found = await self._tell(
            Instruction("reconcile", id_of(effect), doubtful.idempotency_key, effect.tool, arguments)
        )
        if found.error is None:
            return found.result
        return {True: {"status": "done"}, False: NOT_APPLIED, None: None}[found.error.applied]

    async def _carry_out(self) -> None:
        try:
            last = served(Ran(await acarry_out(self.call, self._have_it_run)))
        except NoWord:
            if self.call.effect is not None:  # a parent's later calls must not wait for it
                self.call.run.attempt.gate.in_flight.pop(self.call.effect.id, None)
            return
        except GuardError as error:
            last = Instruction.halt(error)
        except Exception as error:
            judged = self.call.log.judged if hasattr(self.call, "log") else None
            if judged is None:  # no tool's failure, but a fault of our own
                self._next.set_exception(error)
                return
            last = served(Ran(error=error), judged, is_write=self.call.spec.is_write)
        if not self._next.done():
            self._next.set_result(last)


def reconcile(doubtful: DoubtfulCall) -> Any:
    """That of every tool that declares one. Its context is the call that waits."""
    return doubtful.context.reconcile(doubtful)


def served(ran: Ran, judged: CallResult | None = None, *, is_write: bool = False) -> Instruction:
    """An exception comes in both forms: to raise, and as a result that tells the model what it may conclude."""
    if (error := ran.error) is None or judged is None:
        return Instruction("serve", result=to_plain(ran.value))
    own = error if isinstance(error, ToolError) else None
    message = own.message if own else error_text(error)
    result = typed_failure(
        ReturnedFailure(judged.code or "failed", message),
        is_write=is_write,
        is_in_doubt=is_write and judged.status is EffectStatus.IN_DOUBT,
        may_have_written=is_write and (judged.is_unproven or judged.status is EffectStatus.DONE),
    )
    kind = error.type_name if isinstance(error, ForeignError) else type(error).__name__
    raised = ClientError(type=kind, message=message, code=judged.code, applied=own.applied if own else None)
    return Instruction("serve", result=dict(result), error=raised)
