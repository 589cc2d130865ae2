"""One tool call's dealings with the budget and the policy."""

import functools

from lasthop._facts.vocabulary import EffectStatus, Outcome
from lasthop._rules import limits
from lasthop._runtime.base.steps import Blocking, Steps
from lasthop._runtime.catalog.spec import ToolSpec
from lasthop._runtime.gate import ledger_link
from lasthop._runtime.gate.admitting import WriteGate
from lasthop._runtime.gate.intent import Admission
from lasthop._runtime.guards import metering
from lasthop._runtime.state.live_run import Scope
from lasthop._runtime.tools.call_log import CallLog


class CallLimits:
    def __init__(self, scope: Scope, spec: ToolSpec, log: CallLog) -> None:
        self._scope = scope
        self._spec = spec
        self._log = log
        self._charged: list[str] = []

    def charge(self, gate: WriteGate | None, admission: Admission, *, is_retry: bool) -> Steps[None]:
        """After the gate, since a write that a retry is served must not count a second time. Raises Halt."""
        scope, name = self._scope, self._spec.name
        if admission.is_served and not admission.is_suppressed:
            scope.attempt.meter.add(limits.counting_write(scope.header.limits, name))
            return
        digest = None if is_retry or self._spec.options.polls else self._log.digest
        asked = metering.asked_call(scope, name, digest, effect=admission.effect)
        asked = asked._replace(is_retry=is_retry, runs=not admission.is_served)
        demands = list(limits.of_call(scope.header.limits, asked))
        try:
            stop = yield Blocking(functools.partial(metering.charge, scope, demands))
            if stop is not None and gate is not None and (unused := gate.intent.settlement(EffectStatus.REFUSED)):
                yield Blocking(functools.partial(ledger_link.settle, scope, unused))
        except BaseException:
            if gate is not None:
                gate.intent.withdraw()
            raise
        if stop is not None:
            self._log.tape_latest_try()
            raise stop.to_halt()
        self._charged += [demand.meter for demand in demands if demand.meter and demand.adds]

    def after(self) -> Steps[None]:
        scope, meter, finding = self._scope, self._scope.attempt.meter, self._log.finding
        if finding is None:
            return
        if finding.outcome in (Outcome.OK, Outcome.EMPTY):
            if metering.note_success(scope, self._spec.name):
                # Now, since the tool that waits for this one may be called in another process.
                yield Blocking(functools.partial(metering.charge, scope))
        elif finding.outcome is Outcome.UNKNOWN and finding.status is EffectStatus.FAILED:
            # It only asked for approval, and will be made again.
            meter.add(self._charged, -1)
            meter.count_repeat(self._log.digest, -1)
        elif self._spec.is_write and finding.status is EffectStatus.FAILED:
            meter.add(set(self._charged) & set(limits.counting_write(scope.header.limits, self._spec.name)), -1)
