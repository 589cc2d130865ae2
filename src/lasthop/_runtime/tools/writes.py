"""A tool call as one caller of the gate: it describes the write, and answers the gate's questions about doubts."""

import functools
import os
import time
from typing import Any

import msgspec
from msgspec.structs import replace

from lasthop._facts.effects import Effect
from lasthop._facts.redaction import REDACTED
from lasthop._runtime.base import frameworks
from lasthop._runtime.base.containment import log
from lasthop._runtime.base.frozen import NotStorable, Thaw, freeze
from lasthop._runtime.base.plain import opaque_objects
from lasthop._runtime.base.steps import Callback, Steps, switched_on
from lasthop._runtime.catalog.judging import judge_result
from lasthop._runtime.catalog.recorded_results import as_stored, outcome_of, stored_result
from lasthop._runtime.catalog.results import NOT_APPLIED, DoubtfulCall
from lasthop._runtime.catalog.spec import ToolSpec
from lasthop._runtime.gate.admitting import admit
from lasthop._runtime.gate.data import Admission, Doubt, Reconciled, WriteRequest, idempotency_key_of, version_of
from lasthop._runtime.gate.settling import record_reconciled
from lasthop._runtime.tools.call import ToolCall, is_only_looking
from lasthop._store.db.liveness import process_name


class GatedWrite:
    """One write's questions to `admit`, through all its tries."""

    def __init__(self, call: ToolCall, digest: str) -> None:
        self._call = call
        self._request = _request_for(call, digest)

    def admit(self, *, may_halt: bool = True, is_step_retry: bool = False) -> Steps[Admission | None]:
        call, since = self._call, time.monotonic()
        decode = functools.partial(outcome_of, spec=call.spec)
        while True:
            effect_id = None if is_step_retry else call.first_effect_id
            self._request = self._request._replace(is_step_retry=is_step_retry, effect_id=effect_id)
            admission = yield from admit(call.run, self._request, decode, waiting_since=since, may_halt=may_halt)
            if admission is None or not admission.doubts:
                return admission
            for doubt in admission.doubts:
                asked_about = {*self._request.asked_about, version_of(doubt.effect)}
                self._request = self._request._replace(asked_about=asked_about)
                yield from self._reconcile(doubt)

    def _reconcile(self, doubt: Doubt) -> Steps[None]:
        run, own, tool = self._call.run, self._call.spec, doubt.effect.tool
        spec = own if self._request.has_tool_of(doubt.effect) else run.attempt.catalog.find(tool, doubt.effect.origin)
        assert spec is not None
        try:
            with switched_on(is_only_looking):
                answer = yield Callback(functools.partial(self._ask, spec, doubt.effect))
        except Exception as error:
            log.warning(
                "The reconcile= function of %s raised %s, so whether the write happened is still unknown. "
                "Fix it, or decide with `lasthop effects resolve`.",
                tool,
                type(error).__name__,
            )
            return
        if answer is NOT_APPLIED:
            yield from record_reconciled(run, Reconciled(doubt, happened=False))
        elif _is_evidence(spec, answer):
            yield from record_reconciled(run, Reconciled(doubt, True, stored_result(answer, is_own=False)))

    def _ask(self, spec: ToolSpec, effect: Effect) -> Any:
        assert effect.content is not None
        assert spec.options.reconcile is not None
        arguments, self._call.reconciles = self._call.arguments, effect
        # The waiting call's own arguments are better than the stored ones, which are redacted.
        if spec is not self._call.spec or effect.content.arguments != self._request.arguments:
            stored = Thaw()(msgspec.json.decode(effect.content.arguments))
            arguments = replace(arguments, named=spec.typed_arguments(stored))
        return spec.options.reconcile(
            DoubtfulCall(dict(arguments.named), arguments.context, idempotency_key_of(effect))
        )


def _request_for(call: ToolCall, digest: str) -> WriteRequest:
    spec, options, named, calls = call.spec, call.spec.options, call.arguments.named, call.enclosing()
    try:
        frozen = freeze(named)
    except NotStorable:
        frozen = call.plain
    return WriteRequest(
        tool=spec.name,
        key=spec.key_of(named, digest),
        arguments_digest=digest,
        arguments=as_stored(frozen),
        summary=spec.summarise(named, call.plain),
        executor=spec.executor or process_name(os.getpid()),
        call_ids=[each.id for each in calls],
        enclosing=[outer.effect.id for outer in calls[:0:-1] if outer.effect],
        proposal=call.proposal,
        step=frameworks.current_step(),
        origin=spec.origin,
        result_schema=spec.result_schema(),
        other_origins=call.run.attempt.catalog.other_origins(spec),
        conversations=[conversation.id for conversation in call.conversations()],
        repeatable=options.repeatable,
        accepts_key=options.accepts_key,
        can_reconcile=options.reconcile is not None,
        holds_session=options.scope == "session",
        has_placeholder=_holds_placeholder(call.plain),
        opaque_arguments=None if options.key else [*call.arguments.receiver, *opaque_objects(named)],
    )


def _holds_placeholder(plain: Any) -> bool:
    if isinstance(plain, dict | list):
        return any(map(_holds_placeholder, [*plain, *plain.values()] if isinstance(plain, dict) else plain))
    return isinstance(plain, str) and REDACTED in plain


def _is_evidence(spec: ToolSpec, answer: Any) -> bool:
    """An error or an empty search result is no evidence of the write. Taking it as one would lose the write."""
    if answer is None or answer is False or (type(answer) in (list, tuple, str) and not answer):
        return False
    failure = judge_result(spec, answer).returned
    return failure is None or failure.code == "invalid_result"
