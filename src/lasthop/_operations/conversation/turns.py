"""One run's turns. The facts say when and how each went, and the tape what was said."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from lasthop._diagnosis.verdicts.places import facts_of, place_id
from lasthop._diagnosis.verdicts.trail import Trail, Turn
from lasthop._facts.causes import describe
from lasthop._facts.facts import ShownResult
from lasthop._facts.redaction import storable
from lasthop._facts.tape import TapedRequest
from lasthop._facts.vocabulary import Outcome
from lasthop._operations.conversation.requests import Change, RequestChanges
from lasthop._operations.conversation.views import CallStep, FailedTry, Said, TurnStep
from lasthop._runtime.tape.reading import parsed, readable, reply_in, shortened
from lasthop._runtime.tape.recording import Recording
from lasthop._wire.conversation import ShownCall, call_text, role_of, squeezed, text_of, utterance_of

MAX_TEXT = 1_000_000
_MAX_VANISHED_TEXT = 160


class PlacedTurn(NamedTuple):
    step: TurnStep
    conversation: int
    """The number of the turn that began it."""
    is_inside_a_tool: bool


class RunTurns:
    def __init__(
        self, run_id: str, trail: Trail, recording: Recording, entries: list[TapedRequest], no_end: str
    ) -> None:
        """`no_end` is the status of a turn that has not ended."""
        self.placed: list[PlacedTurn] = []
        self.by_request: dict[int, PlacedTurn] = {}
        """By the `seq` of each of its requests."""
        self.shown: dict[str, tuple[str, bool]] = {}
        """By the id of a call: the result that the model was given, and whether the tool had returned another."""
        self._run_id, self._recording, self._changes = run_id, recording, RequestChanges(recording)
        self._first_requests: dict[int | None, int] = {
            seq: it.sent.turn for seq, it in trail.requests.items() if it.sent
        }
        taped: dict[int, list[TapedRequest]] = {}
        for entry in entries:
            taped.setdefault(entry.turn, []).append(entry)
        for turn in trail.turns:
            if facts := facts_of(turn):
                sent = next((request.sent for request in turn.requests if request.sent), None)
                self._add(self._from_facts(turn, no_end), turn, taped.pop(sent.turn if sent else facts[0].seq, []))
        # A write's intent stores the tape at once, and a kill can then lose the facts.
        for number, (seq, tries) in enumerate(taped.items(), len(trail.turns) + 1):
            last, status = tries[-1], Outcome.OK if tries[-1].is_healthy else Outcome.FAILED
            step = TurnStep(
                id=place_id(run_id, seq), number=number, model=last.model, started_at=last.at, status=status
            )
            self._add(step, None, tries)

    def _from_facts(self, turn: Turn, no_end: str) -> TurnStep:
        first, sent, ended = facts_of(turn)[0], turn.last.sent, turn.last.ended
        return TurnStep(
            id=place_id(self._run_id, first.seq),
            number=turn.number,
            model=(ended.served_model if ended else None) or (sent.model if sent else None),
            started_at=first.at,
            ended_at=ended.at if ended else None,
            status=ended.outcome if ended else no_end,
            cause=ended.failure.cause if ended and ended.failure else None,
            served=turn.last.was_served,
            input_tokens=ended.usage.input_tokens if ended and ended.usage else None,
            output_tokens=ended.usage.output_tokens if ended and ended.usage else None,
        )

    def _add(self, step: TurnStep, turn: Turn | None, tries: list[TapedRequest]) -> None:
        sent = [request.sent for request in turn.requests if request.sent] if turn else []
        base = None
        if tries:
            self._add_replies(step, turn, tries)
            results = [result for each in sent for result in each.results]
            answers = {self._first_requests.get(result.proposed_by, -1) for result in results}
            change = self._changes.of(tries[-1], answers=answers, has_lost_steps=any(each.lost for each in sent))
            base = self.by_request[change.base.turn] if change.base else None
            self._add_request(step, change, base, results)
        elif self.placed:
            base = self.placed[-1]
        placed = PlacedTurn(step, base.conversation if base else step.number, any(each.nested for each in tries))
        self.placed.append(placed)
        self.by_request.update(dict.fromkeys([*(each.seq for each in sent), *(each.turn for each in tries)], placed))

    def _add_replies(self, step: TurnStep, turn: Turn | None, tries: list[TapedRequest]) -> None:
        ends = {each.ended.seq: each.ended for each in turn.requests if each.ended} if turn else {}
        is_last_taped = turn is None or (turn.last.ended is not None and turn.last.ended.seq == tries[-1].seq)
        for entry in tries[:-1] if is_last_taped else tries:
            failure = ends[entry.seq].failure if entry.seq in ends else None
            outcome = describe(failure.cause).label if failure else f"HTTP {entry.status}"
            step.failed_tries.append(FailedTry(place_id(self._run_id, entry.seq), outcome, self._body_of(entry)))
        if not is_last_taped:
            return
        if (reply := reply_in(tries[-1], self._recording.blob(tries[-1].body))) is None:
            step.reply = self._body_of(tries[-1])
            return
        step.reply = shortened("".join(reply.text), MAX_TEXT)
        step.calls = [
            CallStep(id=f"{step.id}-{place}", tool=storable(call.name), arguments=as_text(call.values))
            for place, call in enumerate(reply.calls.values())
        ]

    def _body_of(self, entry: TapedRequest) -> str:
        if entry.status is None:
            return entry.error or "No response."
        return as_text(parsed(self._recording.blob(entry.body)))

    def _add_request(self, step: TurnStep, change: Change, base: PlacedTurn | None, facts: list[ShownResult]) -> None:
        step.tools, step.follows = change.tools, base.step.number if base else None
        said = [(message, utterance_of(message, between="\n")) for message in change.added]
        results = [result for _, utterance in said for result in utterance.results]
        if change.has_instructions_of is not None:
            step.instructions_as_in = self.by_request[change.has_instructions_of.turn].step.number
        echoed = "".join(utterance.text for _, utterance in said if utterance.is_assistants)
        # Many loops send back only a reply's calls.
        is_echo = base is not None and "".join(echoed.split()) in ("", "".join((base.step.reply or "").split()))
        are_placed = iter(list(self._place_results(results, facts, base)))
        for message, utterance in said:
            step.new += [Said("tool", as_text(_text_in(each))) for each in utterance.results if not next(are_placed)]
            if base is not None and (utterance.is_assistants or utterance.kind == "reasoning"):
                is_own_text = (
                    is_echo or (not utterance.text) or squeezed(utterance.text) == squeezed(base.step.reply or "")
                )
                if is_own_text and {call.name for call in utterance.calls} <= {call.tool for call in base.step.calls}:
                    continue
            lines = [utterance.text, *(call_text(call.name, call.arguments) for call in utterance.calls)]
            if (text := "\n".join(filter(None, lines))) or not utterance.results:
                step.new.append(Said(storable(role_of(message)), as_text(text or message)))
        if base is None:
            questions = [place for place, each in enumerate(step.new) if each.role == "user"]
            for earlier in step.new[: max(questions, default=0)]:
                earlier.is_history = True
        step.new[:0] = [Said("system", as_text(text_of(each) or each)) for each in change.instructions]
        step.vanished = [
            *(_start_of("system", each) for each in change.dropped_instructions),
            *(_start_of(role_of(each), each) for each in change.dropped),
        ]

    def _place_results(
        self, results: list[ShownCall], facts: list[ShownResult], base: PlacedTurn | None
    ) -> Iterator[bool]:
        """The tape has no ids of calls. The facts have each result's call; else the order must do."""
        for result, fact in zip(results, facts if len(facts) == len(results) else [None] * len(results), strict=True):
            if fact is not None and fact.proposed_by in self.by_request:
                calls = self.by_request[fact.proposed_by].step.calls[fact.position :][:1]
            else:
                calls = [call for call in (base.step.calls if base else ()) if result.name in ("", call.tool)]
            if call := next((call for call in calls if call.id not in self.shown), None):
                self.shown[call.id] = as_text(_text_in(result)), fact is not None and fact.is_replaced
            yield call is not None


def as_text(value: Any) -> str:
    return shortened(readable(value), MAX_TEXT)


def _text_in(result: ShownCall) -> str:
    return result.error if result.result is None else result.result


def _start_of(role: str, message: Any) -> Said:
    text = squeezed((text_of(message) or readable(message))[: 4 * _MAX_VANISHED_TEXT])
    return Said(storable(role), storable(text[:_MAX_VANISHED_TEXT]) + "…" * (len(text) > _MAX_VANISHED_TEXT))
