"""One tool call's dealings with the budget and the policy."""

import functools

from lasthop._facts.vocabulary import SUCCESSES, EffectStatus, Outcome
from lasthop._rules import limits
from lasthop._runtime.base.steps import Blocking, Steps
from lasthop._runtime.catalog.spec import ToolSpec
from lasthop._runtime.gate.data import Admission
from lasthop._runtime.gate.settling import settle, settle_later
from lasthop._runtime.guards import metering
from lasthop._runtime.state.live_run import LiveRun
from lasthop._runtime.tools.call_log import CallLog


class CallLimits:
    def __init__(self, run: LiveRun, spec: ToolSpec, log: CallLog) -> None:
        self._run = run
        self._spec = spec
        self._log = log
        self._charged: list[str] = []

    def charge(self, admission: Admission, *, is_retry: bool) -> Steps[None]:
        """After the gate, since a write that a retry is served must not count a second time. Raises Halt."""
        run, name = self._run, self._spec.name
        if admission.is_served and not admission.is_suppressed:
            if admission.effect is None or admission.effect.status != EffectStatus.FAILED:
                run.attempt.meter.add(limits.counting_write(run.header.limits, name))
            return
        digest = None if is_retry or self._spec.options.polls else self._log.digest
        asked = metering.asked_call(run, name, digest, effect=admission.effect)
        asked = asked._replace(is_retry=is_retry, runs=not admission.is_served)
        demands = list(limits.of_call(run.header.limits, asked))
        unused = admission.settlement(EffectStatus.REFUSED)
        try:
            stop = yield Blocking(functools.partial(metering.charge, run, demands))
            if stop is not None and unused is not None:
                yield from settle(run, lambda: unused)
        except BaseException:
            settle_later(run, unused)
            raise
        if stop is not None:
            self._log.tape_latest_try()
            raise stop.to_halt()
        self._charged += [demand.meter for demand in demands if demand.meter and demand.adds]

    def after(self) -> Steps[None]:
        run, meter, judged = self._run, self._run.attempt.meter, self._log.judged
        if judged is None:
            return
        if judged.outcome in SUCCESSES:
            if metering.note_success(run, self._spec.name):
                # Now, since the tool that waits for this one may be called in another process.
                yield Blocking(functools.partial(metering.charge, run))
        elif judged.outcome is Outcome.UNKNOWN and judged.status is EffectStatus.FAILED:
            # It only asked for approval, and will be made again.
            meter.add(self._charged, -1)
            meter.count_repeat(self._log.digest, -1)
        elif self._spec.is_write and judged.status is EffectStatus.FAILED:
            meter.add(set(self._charged) & set(limits.counting_write(run.header.limits, self._spec.name)), -1)
