"""Puts a run's turns, calls and children in their places. Whatever may belong to several calls is put inside none."""

import json
import math
from collections.abc import Iterator

from lasthop._diagnosis.reports.wording import SKIP_HEADINGS
from lasthop._diagnosis.verdicts.ending import ending_in
from lasthop._diagnosis.verdicts.places import place_id
from lasthop._diagnosis.verdicts.trail import RecordedCall, trails_of
from lasthop._facts.causes import describe
from lasthop._facts.effects import Effect
from lasthop._facts.records import TaskRecord
from lasthop._facts.tape import AnyEntry, TapedCall, TapedRequest
from lasthop._facts.vocabulary import EffectStatus, Outcome, State
from lasthop._operations.conversation.turns import PlacedTurn, RunTurns, as_text
from lasthop._operations.conversation.views import AgentStep, AnyStep, CallStep, FailedTry, TurnStep
from lasthop._runtime.tape.reading import as_plain_data, parsed, result_in
from lasthop._runtime.tape.recording import Recording

_Loose = tuple[AnyStep, bool]
"""A step without a place yet, and whether it may have happened inside a tool."""


class ConversationTree:
    def __init__(self, task: TaskRecord, recording: Recording) -> None:
        self._task, self._trails, self._recording = task, trails_of(task), recording
        self._effects = {effect.id: effect for effect in task.effects}
        self._entries: dict[str, dict[int, AnyEntry]] = {}
        for entry in (entry for entry in recording.entries if entry.is_a_call):
            self._entries.setdefault(entry.run_id, {})[entry.seq] = entry

    def of_run(self, run_id: str) -> AgentStep:
        header, trail = self._task.runs[run_id].header, self._trails[run_id]
        ending = ending_in(self._task, run_id, self._trails)
        no_end = State.RUNNING.value if ending.state == State.RUNNING else Outcome.UNKNOWN.value
        requests = [each for each in self._entries.get(run_id, {}).values() if isinstance(each, TapedRequest)]
        turns = RunTurns(run_id, trail, self._recording, requests, no_end)
        by_seq, loose = self._calls(run_id, turns, no_end)
        loose += self._writes_without_facts(run_id, turns)
        for each in _conversations(turns.placed, is_child=header.parent_id is not None):
            if caller := _call_that_asked(each[0], turns.placed):
                caller.steps.append(each[0])
            else:
                loose.append(each)
        for child in (run.header for run in self._task.runs.values() if run.header.parent_id == run_id):
            if child.opened_in in by_seq:
                by_seq[child.opened_in].steps.append(self.of_run(child.id))
            else:
                loose.append((self.of_run(child.id), True))
        return AgentStep(
            id=place_id(run_id),
            name=header.agent,
            run_id=run_id,
            status=ending.state.value,
            cause=ending.cause,
            started_at=header.started_at,
            ended_at=trail.end.at if trail.end else None,
            steps=_nested(loose, list({id(call): call for call in by_seq.values()}.values())),
        )

    def _calls(self, run_id: str, turns: RunTurns, no_end: str) -> tuple[dict[int, CallStep], list[_Loose]]:
        """Each by the `seq` of its tries; and those that no turn asked for."""
        by_seq: dict[int, CallStep] = {}
        loose: list[_Loose] = []
        latest: dict[str | None, CallStep] = {}
        for placed in turns.placed:
            for asked in (call for call in placed.step.calls if call.id in turns.shown):
                shown, is_replaced = turns.shown[asked.id]
                asked.result, asked.shown_instead, asked.status = shown, shown if is_replaced else None, Outcome.UNKNOWN
        for seq, call in self._trails[run_id].tool_calls.items():
            entry = self._entries.get(run_id, {}).get(call.ended.seq) if call.ended else None
            request, position = call.started.origin or (-1, 0)
            proposed = turns.by_request[request].step.calls[position:] if request in turns.by_request else []
            step = proposed[0] if proposed else latest.get(call.started.digest) if call.started.is_retry else None
            if step is None:
                step = CallStep(id="", tool=call.started.tool)
                loose.append((step, entry is not None and entry.nested))
            elif step.started_at is not None:
                step.failed_tries.append(FailedTry(step.id, step.status, step.result or ""))
            self._fill(step, run_id, call, entry, no_end)
            by_seq[seq] = latest[call.started.digest] = step
        return by_seq, loose

    def _fill(self, step: CallStep, run_id: str, call: RecordedCall, entry: AnyEntry | None, no_end: str) -> None:
        started, ended = call.started, call.ended
        step.id, step.served, step.note = (
            place_id(run_id, started.seq),
            started.served,
            SKIP_HEADINGS.get(started.skip or ""),
        )
        step.started_at, step.ended_at = step.started_at or started.at, ended.at if ended else None
        step.status = no_end if ended is None else Outcome.OK.value if ended.outcome == Outcome.EMPTY else ended.outcome
        if isinstance(entry, TapedCall):
            step.arguments = step.arguments or as_text(parsed(self._recording.blob(entry.arguments)))
            if entry.body is not None and not entry.interrupted:
                step.result = as_text(result_in(entry, self._recording.blob(entry.body)))
            step.effect = entry.effect_status
        if effect := self._effects.get(started.effect_id or ""):
            step.effect, step.arguments = effect.status, step.arguments or _arguments_of(effect)

    def _writes_without_facts(self, run_id: str, turns: RunTurns) -> Iterator[_Loose]:
        """Those that the gate refused, and those whose facts died with their process."""
        seen = {call.started.effect_id for call in self._trails[run_id].tool_calls.values()}
        unrun = [call for each in reversed(turns.placed) for call in each.step.calls if call.started_at is None]
        for effect in (each for each in self._task.effects if each.run_id == run_id and each.id not in seen):
            arguments, alike = _arguments_of(effect), [call for call in unrun if call.tool == effect.tool]
            alike = [call for call in alike if call.arguments == arguments] or alike
            step = alike[0] if alike and (len(alike) == 1 or alike[0].arguments == arguments) else None
            if step is None:
                step = CallStep(id="", tool=effect.tool, arguments=arguments)
                yield step, False
            unrun = [call for call in unrun if call is not step]
            step.id, step.effect, step.started_at = place_id(effect.id), effect.status, effect.sent_at
            step.ended_at, step.status = effect.sent_at, Outcome.UNKNOWN.value
            if effect.status == EffectStatus.REFUSED:
                step.note = f"Held back: {describe(effect.refusal).label}" if effect.refusal else "Held back"


def _arguments_of(effect: Effect) -> str | None:
    return as_text(as_plain_data(parsed(effect.content.arguments))) if effect.content else None


def _conversations(turns: list[PlacedTurn], *, is_child: bool) -> Iterator[_Loose]:
    """The run's first conversation stands by itself. Each other keeps its turns together."""
    # A child's own turns are inside its parent's tool.
    main = next((each.conversation for each in turns if is_child or not each.is_inside_a_tool), None)
    together: dict[int, list[PlacedTurn]] = {}
    for each in turns:
        together.setdefault(each.conversation, []).append(each)
    for number, members in together.items():
        first, last = members[0].step, members[-1].step
        if number == main or len(members) == 1:
            yield from ((each.step, each.is_inside_a_tool and number != main) for each in members)
        else:
            name, steps = f"The conversation from turn {number}", [each.step for each in members]
            other = AgentStep(id=f"{first.id}-on", name=name, started_at=first.started_at, ended_at=last.ended_at)
            other.steps += steps
            yield other, members[0].is_inside_a_tool


def _call_that_asked(step: AnyStep, turns: list[PlacedTurn]) -> CallStep | None:
    """An agent that is used as a tool has no run of its own. Its first question is an argument of the call."""
    first = step.steps[0] if isinstance(step, AgentStep) else step
    if not isinstance(first, TurnStep) or first.follows is not None:
        return None
    questions = [json.dumps(said.text, ensure_ascii=False) for said in first.new if said.role == "user"][-1:]
    earlier = [each.step for each in turns if each.step.number < first.number]
    answered = {turn.follows for turn in earlier}
    waiting = [turn for turn in earlier if turn.calls and turn.number not in answered]
    calls = [call for turn in waiting for call in turn.calls if any(it in (call.arguments or "") for it in questions)]
    return calls[0] if len(calls) == 1 else None


def _nested(loose: list[_Loose], calls: list[CallStep]) -> list[AnyStep]:
    top: list[AnyStep] = []
    for step, may_be_inside in sorted(loose, key=lambda each: each[0].started_at or 0):
        around = [call for call in calls if _spans(call, step)] if may_be_inside else []
        # Of calls within each other, the innermost.
        innermost = [call for call in around if not any(_holds(call, other) for other in around)]
        (innermost[0].steps if len(innermost) == 1 else top).append(step)
    return top


def _spans(call: CallStep, step: AnyStep) -> bool:
    ends_in_time = (step.ended_at or math.inf) <= (call.ended_at or math.inf)
    return call is not step and (call.started_at or math.inf) < (step.started_at or 0) and ends_in_time


def _holds(call: CallStep, other: CallStep) -> bool:
    return any(each is other for each in call.steps)
