"""Folds one run's facts into steps. The order of arrival and duplicates make no difference."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from lasthop._facts import facts as f
from lasthop._facts.records import TaskRecord
from lasthop._facts.vocabulary import Cause, Outcome, Stage


class RecordedRequest(Struct):
    sent: f.RequestSent | None
    began: f.ResponseBegan | None = None
    ended: f.RequestEnded | None = None
    is_withheld: bool = False
    was_fetched_later: bool = False
    """It only began a reply, whose calls and usage are those of a later poll."""

    @property
    def failure(self) -> f.Failure | None:
        return self.ended.failure if self.ended else None

    @property
    def status(self) -> int | None:
        return self.began.status if self.began else None

    @property
    def was_served(self) -> bool:
        return self.sent is not None and self.sent.served

    @property
    def was_accepted(self) -> bool:
        """The provider may have generated, and billed, a reply."""
        if self.ended and self.ended.usage:
            return True
        return self.began is not None and (self.status or 0) < 300 and not self._was_refused_inside_200

    @property
    def may_have_cost(self) -> bool:
        """A provider goes on with a request whose client has stopped waiting."""
        was_never_sent = self.failure is not None and self.failure.cause == Cause.CONNECTION_FAILED
        return not self.was_fetched_later and (self.was_accepted or (self.began is None and not was_never_sent))

    @property
    def _was_refused_inside_200(self) -> bool:
        return self.failure is not None and self.failure.stage == Stage.PROVIDER_DISPATCH


class Turn(Struct):
    number: int
    requests: list[RecordedRequest]

    @property
    def last(self) -> RecordedRequest:
        return self.requests[-1]

    @property
    def calls(self) -> tuple[f.ProposedCall, ...]:
        return self.last.ended.calls if self.last.ended else ()


class RecordedCall(Struct):
    started: f.ToolStarted
    ended: f.ToolEnded | None = None

    @property
    def outcome(self) -> str:
        return self.ended.outcome if self.ended else Outcome.UNKNOWN


class OwnStage(Struct):
    entered: f.StageEntered
    left: f.StageLeft | None = None


class Trail:
    """One run's facts, sorted into turns, tool calls and stages."""

    def __init__(self, facts: Iterable[f.AnyFact]) -> None:
        self.facts = _in_order(facts)
        self.turns: list[Turn] = []
        self.requests: dict[int, RecordedRequest] = {}
        self.turn_of: dict[int, Turn] = {}
        """By the `seq` of a request."""
        self.tool_calls: dict[int, RecordedCall] = {}
        self.stages: dict[int, OwnStage] = {}
        self.end: f.RunEnded | None = None
        self.crash: f.Failure | None = None
        self.unrecovered: f.Failure | None = None
        """The failure of the last turn, unless the application said that it handled it."""
        self.attached = False
        self.imported: f.Imported | None = None
        self.blind_spots: dict[int, f.BlindSpot] = {}
        self.pause: f.Paused | None = None
        self.worked_since_pause = False
        self.awaiting_approval: set[str] = set()
        self.block_facts: list[f.BlockNamed | f.RevisionProposed | f.RevisionStep] = []
        self.breaches: list[f.Breached] = []
        self.unenforced: list[f.Unenforced] = []
        self.fit_faults: list[f.FitFault] = []
        self._awaits_a_call = False
        self.missing = _count_gaps(self.facts)
        for fact in self.facts:
            self._add(fact)

    @property
    def is_paused(self) -> bool:
        return self.pause is not None or bool(self.awaiting_approval)

    @property
    def sent(self) -> list[f.RequestSent]:
        return [request.sent for request in self.requests.values() if request.sent]

    @property
    def has_unseen_calls(self) -> bool:
        return any(
            each.ended and each.ended.unseen_calls and not each.was_fetched_later for each in self.requests.values()
        )

    @property
    def offered_undeclared_tools(self) -> bool:
        return any(isinstance(fact, f.RequestSent) and fact.offers_undeclared for fact in self.facts)

    def _add(self, fact: f.AnyFact) -> None:
        match fact:
            case f.StageEntered():
                self.stages[fact.seq] = OwnStage(fact)
            case f.StageLeft() if fact.entered in self.stages:
                self.stages[fact.entered].left = fact
            case f.RequestSent():
                self._request(fact.seq, fact.turn).sent = fact
                self.worked_since_pause = True
                if self.end is None:
                    self.awaiting_approval.clear()
            case f.ResponseBegan():
                self._request(fact.request, fact.request).began = fact
            case f.RequestEnded():
                request = self._request(fact.request, fact.request)
                request.ended = fact
                if request.sent and request.sent.is_poll and request.was_accepted:
                    for earlier in self.turn_of[fact.request].requests[:-1]:
                        earlier.was_fetched_later = True
                # A stream that was abandoned long ago may be closed only now, by the garbage collector.
                is_stale = fact.outcome == Outcome.UNKNOWN and self.turn_of[fact.request] is not self.turns[-1]
                if self.end is None and not is_stale:
                    self.unrecovered = fact.failure or fact.unless_sent_back or fact.unless_called
                    self._awaits_a_call = fact.unless_called is not None
            case f.ToolStarted():
                self.tool_calls[fact.seq] = RecordedCall(fact)
                if self._awaits_a_call and self.end is None:
                    self.unrecovered, self._awaits_a_call = None, False
                if self.end is None and fact.tool in self.awaiting_approval:
                    self.awaiting_approval -= {fact.tool, ""}
                self.worked_since_pause = True
            case f.ToolEnded() if fact.started in self.tool_calls:
                self.tool_calls[fact.started].ended = fact
            case f.Withheld():
                self._request(fact.request, fact.request).is_withheld = True
            case f.BlockNamed() | f.RevisionProposed() | f.RevisionStep():
                self.block_facts.append(fact)
            case f.Breached():
                self.breaches.append(fact)
            case f.Unenforced():
                self.unenforced.append(fact)
            case f.FitFault():
                self.fit_faults.append(fact)
            case f.BlindSpot():
                self.blind_spots[fact.seq] = fact
            case f.RuledOut():
                self.blind_spots.pop(fact.blind_spot, None)
            case f.Attached():
                self.attached = True
            case f.Imported():
                self.imported = fact
            case _ if self.end is None:
                self._add_declaration(fact)

    def _add_declaration(self, fact: f.AnyFact) -> None:
        match fact:
            case f.Awaiting() if fact.is_over:
                self.awaiting_approval.clear()
            case f.Awaiting():
                self.awaiting_approval.add(fact.tool)
            case f.Paused():
                self.pause, self.worked_since_pause = fact, False
            case f.Handled():
                self.unrecovered = self.pause = None
                self.awaiting_approval.clear()
            case f.Recovered():
                self.unrecovered = None
            case f.Crashed():
                self.crash = fact.failure
            case f.RunEnded():
                self.end = fact

    def _request(self, seq: int, first_of_turn: int) -> RecordedRequest:
        if seq not in self.requests:
            turn = self.turn_of.get(first_of_turn)
            if turn is None:
                turn = Turn(len(self.turns) + 1, [])
                self.turns.append(turn)
            self.turn_of[seq] = self.turn_of[first_of_turn] = turn
            self.requests[seq] = RecordedRequest(None)
            turn.requests.append(self.requests[seq])
        return self.requests[seq]


def trails_of(task: TaskRecord) -> dict[str, Trail]:
    return {run_id: Trail(run.facts) for run_id, run in task.runs.items()}


def _in_order(facts: Iterable[f.AnyFact]) -> list[f.AnyFact]:
    by_seq = {fact.seq: fact for fact in facts}
    ordered = [by_seq[seq] for seq in sorted(by_seq)]
    if ordered and ordered[-1].seq >= f.SEQS_PER_PROCESS:
        # Only time can order the facts of several processes.
        ordered.sort(key=lambda fact: fact.at)
    return ordered


def _count_gaps(facts: list[f.AnyFact]) -> int:
    """Facts are numbered without gaps, so a gap is a fact that was dropped or has yet to arrive."""
    if not facts or (facts[-1].seq == len(facts) - 1 and max(fact.seq for fact in facts) == facts[-1].seq):
        return 0
    present: Counter[int] = Counter()
    highest: dict[int, int] = {}
    for fact in facts:
        seq_range, position = divmod(fact.seq, f.SEQS_PER_PROCESS)
        present[seq_range] += 1
        highest[seq_range] = max(position, highest.get(seq_range, 0))
    return sum(highest[seq_range] + 1 - present[seq_range] for seq_range in highest)
