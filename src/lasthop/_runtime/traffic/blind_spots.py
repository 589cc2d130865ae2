"""Records what a run does outside declared tools, where no ledger holds it."""

from fnmatch import fnmatchcase

from lasthop._facts.facts import BlindSpot, RuledOut
from lasthop._facts.redaction import redact_id
from lasthop._facts.vocabulary import Blindness
from lasthop._runtime.state.live_run import LiveRun
from lasthop._runtime.tools.call import ToolCall, current_call, is_only_looking

_MAX_PER_RUN = 50
_MAX_NAME = 200


def running_write() -> ToolCall | None:
    call = current_call()
    return call if call is not None and call.spec.is_write and not is_only_looking.get() else None


def is_outside_tools(run: LiveRun) -> bool:
    """A subagent is often started by a read tool, which does not answer for what the subagent does."""
    call = current_call()
    return not is_only_looking.get() and (call is None or not (call.spec.is_write or call.run is run))


def is_harmless_host(run: LiveRun, host: str, port: int | None) -> bool:
    host = host.lower().strip("[]")
    patterns = (pattern.replace("[", "").replace("]", "") for pattern in run.recorder.settings.harmless_hosts)
    return any(fnmatchcase(host, pattern) or fnmatchcase(f"{host}:{port}", pattern) for pattern in patterns)


class Suspicion:
    """A blind spot that is recorded at once, since the process may die before a reply rules it out."""

    def __init__(self, run: LiveRun, what: Blindness, name: str = "", pid: int = 0) -> None:
        self._run, self._kind = run, (what.value, redact_id(name)[:_MAX_NAME])
        self._seq: int | None = None
        if self._kind not in run.blind_spots and len(run.blind_spots) < _MAX_PER_RUN:
            self._seq = run.next_seq()
            run.put(BlindSpot(self._seq, run.now(), *self._kind, pid))
            run.save_if_short_lived()

    def confirm(self) -> None:
        if self._seq is not None:
            self._run.blind_spots.add(self._kind)

    def rule_out(self) -> None:
        seq, self._seq = self._seq, None
        if seq is not None:
            self._run.put(RuledOut(self._run.next_seq(), self._run.now(), seq))
