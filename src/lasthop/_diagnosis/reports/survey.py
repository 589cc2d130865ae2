"""What many runs add up to, and which to open first."""

from collections import Counter

from lasthop._diagnosis.reports.wording import headline, run_name
from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._facts.vocabulary import EffectStatus, FindingCode as Code, Safety, State

_TO_OPEN = 5
_STOP, _RISKY_STOP, _UNREAD = "stop", "stop whose retry may duplicate", "unread part"
_URGENCY: dict[str, int] = {
    _RISKY_STOP: 7,
    Code.WRITE_REPEATED: 6,
    _STOP: 5,
    Code.TOOL_LOOP: 4,
    _UNREAD: 3,
    Code.ORPHANED_TOOL_CALL: 3,
    Code.CONTEXT_OVER_LIMIT: 2,
    Code.RETRY_AMPLIFICATION: 1,
}


class Survey:
    def __init__(self) -> None:
        self.states: Counter[str] = Counter()
        self.blockers: Counter[str] = Counter()
        self.findings: Counter[str] = Counter()
        """The runs that have each."""
        self.tool_calls: Counter[str] = Counter()
        self.writes: Counter[str] = Counter()
        self.unread: Counter[str] = Counter()
        """The parts of files that were not understood, by their type."""
        self.turns = 0
        self._worst: dict[str, tuple[tuple[int, ...], str, str]] = {}
        """One run for each kind of trouble."""

    def add(self, diagnosis: Diagnosis) -> None:
        verdict = diagnosis.verdict
        codes = list(dict.fromkeys(finding.code for finding in verdict.findings))
        self.states[verdict.state] += 1
        self.findings.update(codes)
        self.tool_calls.update(call.status for call in verdict.tool_calls)
        self.writes.update(effect.status for effect in verdict.side_effects)
        self.turns += len(verdict.turns)
        weight = (len(verdict.findings), -(verdict.number or 0))
        if verdict.state == State.STOPPED:
            blocker = f"{verdict.terminal_blocker}:{verdict.cause}"
            self.blockers[blocker] += 1
            done = sum(effect.status == EffectStatus.DONE for effect in verdict.side_effects)
            rank = _URGENCY[_RISKY_STOP if verdict.retry_safety == Safety.MAY_DUPLICATE else _STOP]
            self._offer(blocker, (rank, *weight), diagnosis, headline(diagnosis) + (", after a write" if done else ""))
        if diagnosis.trail.imported and (unread := diagnosis.trail.imported.unread):
            self.unread.update(unread)
            reason = f"{run_name(verdict)}: a part of its file was not understood"
            self._offer(_UNREAD, (_URGENCY[_UNREAD], *weight), diagnosis, reason)
        for finding in verdict.findings:
            rank = _URGENCY.get(finding.code, 0)
            self._offer(finding.code, (rank, *weight), diagnosis, f"{run_name(verdict)}: {finding.detail}")

    def _offer(self, kind: str, weight: tuple[int, ...], diagnosis: Diagnosis, reason: str) -> None:
        if kind not in self._worst or weight > self._worst[kind][0]:
            self._worst[kind] = weight, diagnosis.verdict.run_id, reason

    def to_open(self) -> dict[str, str]:
        """Reasons by run id, the most pressing first."""
        chosen: dict[str, str] = {}
        for _, run_id, reason in sorted(self._worst.values(), reverse=True):
            if len(chosen) < _TO_OPEN:
                chosen.setdefault(run_id, reason)
        return chosen
