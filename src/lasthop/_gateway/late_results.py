"""Stores the result of a write whose run this gateway does not hold."""

import re

from msgspec.structs import replace

from lasthop._facts.effects import Effect
from lasthop._facts.records import EffectFilter
from lasthop._gateway.calls import UNRECORDED, effect_id_for, served
from lasthop._gateway.protocol import CallOutcome, Instruction, Refused
from lasthop._gateway.tools import as_ran, unseen_requests
from lasthop._runtime.base.steps import run_async
from lasthop._runtime.base.threads import in_thread
from lasthop._runtime.catalog.registry import Catalog
from lasthop._runtime.catalog.spec import Arguments, ToolOptions, ToolSpec
from lasthop._runtime.gate.data import Admission
from lasthop._runtime.gate.settling import open_store, settle
from lasthop._runtime.runs.parents import find_parent
from lasthop._runtime.state.live_run import LiveRun
from lasthop._runtime.tools.call import ToolCall
from lasthop._runtime.tools.call_steps import settlement_of

_EFFECT = re.compile(r"(?P<id>[0-9a-f]{24})(?:-(?P<send>\d{1,6}))?")


async def take(run_id: str, call_id: str, outcome: CallOutcome) -> Instruction:
    run = await in_thread(find_parent, run_id, Catalog())
    effect = None if call_id.startswith(UNRECORDED) else await in_thread(_effect_named, run, call_id)
    spec = ToolSpec(effect.tool if effect else "read", ToolOptions("write" if effect else "read"))
    call, ran = ToolCall(run, spec, Arguments({}), None), as_ran(outcome)
    call.requests = unseen_requests(outcome)
    judged = call.judge(*ran)
    ran = call.as_given(ran, judged)
    if effect is not None:
        await run_async(settle(run, settlement_of(Admission(effect), ran, judged, run.guards)))
    return served(ran, judged, is_write=spec.is_write)


def _effect_named(run: LiveRun, call_id: str) -> Effect:
    """As it was at the send that the id names."""
    header, match = run.header, _EFFECT.fullmatch(call_id)
    names = [(match["id"], int(match["send"] or 1))] if match else []
    for effect_id, send in (*names, (effect_id_for(header.id, call_id), 1)):
        for effect, _ in open_store(run).ledger.find(EffectFilter(id_prefix=effect_id, task_key=header.task_key)):
            # A later run that has sent it again has taken it over.
            if (effect.run_id == header.id and send == effect.sends) or 0 < send < effect.sends:
                return replace(effect, sends=send)
    raise Refused(404, "no_such_call", f"This run has no write with the id {call_id[:200]}.")
