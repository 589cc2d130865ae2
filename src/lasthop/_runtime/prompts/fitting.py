"""`run.fit`: a history within a token limit."""

import copy
import functools
import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import msgspec
from msgspec.structs import replace

from lasthop._diagnosis.verdicts.findings.context import repair_text
from lasthop._facts.facts import FitFault
from lasthop._facts.vocabulary import Mode
from lasthop._rules.context_note import ContextNote
from lasthop._rules.recap import Writes, newest
from lasthop._rules.repairs import RepairedEntry, repair_of
from lasthop._rules.trimming import ContextTooLarge, Plan, Room, Trimmer
from lasthop._runtime.base.containment import contained, log
from lasthop._runtime.base.steps import Blocking, Steps, run_async, run_sync
from lasthop._runtime.prompts import summaries
from lasthop._runtime.prompts.calibration import Calibration, calibration_of
from lasthop._runtime.prompts.memos import Memo
from lasthop._runtime.prompts.message_forms import Form, as_json
from lasthop._runtime.prompts.pins import pins_of
from lasthop._runtime.prompts.recollection import carried_over, writes_of
from lasthop._runtime.prompts.summaries import Summariser, Summary
from lasthop._runtime.prompts.system_pins import SystemPins, checked_system
from lasthop._runtime.state.live_run import LiveRun
from lasthop._runtime.tape.writer import canonical, taped_message
from lasthop._wire.conversation import is_system, texts_in
from lasthop._wire.tokens import estimate
from lasthop._wire.values import Json

_MOST_GUESSED = 0.8
_SUMMARY_SHARE = 4
"""One part in this many of the room is freed for a summary. What it leaves puts off the next one."""


class _Measure(NamedTuple):
    tokens: int
    digest: bytes
    """The same for two messages that the tape takes for the same."""


class _Question(NamedTuple):
    """What the summariser is asked."""

    earlier_summary: str
    steps: tuple[int, ...]


class _Outcome(NamedTuple):
    plan: Plan
    pins: list[str]
    asked: _Question | None = None


class FitOptions(NamedTuple):
    summarise: Summariser | None = None
    restate: bool = False
    pins_in_system: bool = False


_measured: WeakKeyDictionary[LiveRun, dict[bytes, _Measure]] = WeakKeyDictionary()
"""The messages of each run's latest fit, since most come again in the next."""


def checked_limit(max_tokens: object, summarise: object) -> int:
    if max_tokens is None:
        raise ValueError("fit needs a limit. Give it max_tokens, or open the run with context_limit.")
    if isinstance(max_tokens, bool) or not isinstance(max_tokens, int):
        raise TypeError(f"max_tokens must be a whole number of tokens, not {type(max_tokens).__name__}")
    if max_tokens < 1:
        raise ValueError(f"max_tokens must be 1 or more, not {max_tokens}")
    if summarise is not None and not callable(summarise):
        raise TypeError(f"summarise must be a function from messages to text, not {type(summarise).__name__}")
    return max_tokens


class Fitting:
    """One call of `fit`. A framework's hook may make it outside any run."""

    def __init__(
        self,
        run: LiveRun | None,
        form: Form,
        messages: Sequence[Any],
        max_tokens: int | None,
        *,
        system: Any = None,
        tools: Sequence[Any] = (),
        options: FitOptions,
    ) -> None:
        """`system` is None unless the system prompt is sent apart from the messages."""
        limit = checked_limit(run.turns.context_limit if run and max_tokens is None else max_tokens, options.summarise)
        if not isinstance(messages, list | tuple):
            raise TypeError(f"messages must be a list of messages, not {type(messages).__name__}")
        self._run, self._form, self._summarise, self._options = run, form, options.summarise, options
        self._is_first = run is None or run not in _measured
        self._given = [form.view(message) for message in messages]
        self._repair = repair_of(self._given, orders_results=form.orders_results)
        self._messages = [_as_repaired(form, messages, self._given, entry) for entry in self._repair.entries]
        views = [entry.view for entry in self._repair.entries]
        self._pinned = None
        self.system = checked_system(system)
        """With the pins, once it has run, if they go there."""
        if options.pins_in_system:
            self._pinned = SystemPins(system, views)
            system = self._pinned.take_out(self._messages, views)
        self._measures = _measures_of(run, views)
        self._history = Trimmer(views, [measure.tokens for measure in self._measures], self._repair.places)
        seen = calibration_of(run) if run else Calibration()
        given = (estimate(as_json(system)) if system else 0, estimate(as_json(tools)) if tools else 0)
        reserved = max(given[0], seen.system - self._history.system_size) + max(given[1], seen.tools)
        # What other requests carried is a guess, and must not leave this one without room.
        self._room = Room(limit, seen.ratio, reserved if reserved * seen.ratio < limit * _MOST_GUESSED else sum(given))
        self._summaries = summaries.summaries_of(run.recorder if run else None)
        if run:
            run.turns.context_limit = limit

    def run(self) -> list[Any]:
        fitted: list[Any] = run_sync(self._steps(), self._apply)
        return fitted

    async def arun(self) -> list[Any]:
        fitted: list[Any] = await run_async(self._steps(), self._apply)
        return fitted

    def _steps(self) -> Steps[_Outcome]:
        run, repair = self._run, self._repair
        if repair.places:
            self._report(unanswered=repair.unanswered, strays=repair.strays, misplaced=repair.misplaced)
        if run is None:
            return (yield from self._decide([]))
        if run.attempt.needs_past:
            yield from run.attempt.load_past()
        pins = yield Blocking(functools.partial(pins_of, run))
        memo = Memo(run, "fit", self._identity())
        outcome = (yield from self._as_recorded(run, memo, pins)) or (yield from self._decide(pins))
        memo.keep(as_json(outcome), needs_a_turn=True)
        return outcome

    def _report(self, summariser: str | None = None, **repairs: int) -> None:
        run, fault = self._run, FitFault(0, 0, summariser, **repairs)
        # A hook is given the same broken history on every turn.
        if repairs and run and not run.attempt.meter.is_news((run.header.id, *repairs.values())):
            return
        if repairs:
            log.warning("%s", repair_text(fault))
        if run and run.header.mode != Mode.OFF:
            run.put(replace(fault, seq=run.next_seq(), at=run.now()))

    def _as_recorded(self, run: LiveRun, memo: Memo, pins: list[str]) -> Steps[_Outcome | None]:
        try:
            outcome = msgspec.convert(memo.recall(), _Outcome)
        except msgspec.ValidationError:
            return None
        resume = run.attempt.resume
        if resume and resume.is_live and outcome.pins != pins:
            return None
        if run.attempt.replay and outcome.asked and self._summarise:
            # Its model calls are in the recording, which a replay must use up.
            yield from self._ask(self._summarise, outcome.asked)
        if outcome.asked:
            self._remember(outcome.plan)
        return outcome._replace(asked=outcome.asked and outcome.asked._replace(steps=()))

    def _decide(self, pins: list[str]) -> Steps[_Outcome]:
        for_the_note = []
        if self._pinned is None:
            instructions = list(texts_in(as_json(self.system))) if pins else []
            for_the_note = [pin for pin in pins if not any(pin in each for each in instructions)]
        else:
            self._room = self._room._replace(reserved=self._room.reserved + SystemPins.size_of(pins))
        return (yield from self._planned(for_the_note))._replace(pins=pins)

    def _planned(self, pins: list[str]) -> Steps[_Outcome]:
        """`pins` are those for the note."""
        history, room, run = self._history, self._room, self._run
        # An earlier run's note is renewed, since the ledger may have moved on without this history.
        needs_a_note = (self._is_first and bool(history.notes)) or self._options.restate or self._repair.places > 0
        if run and run.header.carry_over and not (history.notes or needs_a_note):
            needs_a_note = bool((yield Blocking(functools.partial(carried_over, run))))
        if history.size <= room.size and history.holds(pins) and not needs_a_note:
            return _Outcome(Plan(), pins)
        writes = (yield Blocking(functools.partial(writes_of, run, run.header.session))) if run else Writes()
        writes = writes._replace(has_news=writes.has_news or self._options.restate)
        outcome = _Outcome(history.plan(room, pins, writes, history.earlier.summary), pins)
        if self._summarise and history.removed_by(outcome.plan.cut):
            outcome = yield from self._summarised(self._summarise, outcome, writes)
        if run and run.header.task is not None:
            with contained:
                self._account(run, outcome.plan, writes)
        return outcome

    def _summarised(self, summarise: Summariser, trimmed: _Outcome, writes: Writes) -> Steps[_Outcome]:
        history, room, pins = self._history, self._room, trimmed.pins
        first_cut, known = self._latest_summary()
        plan = history.plan(room, pins, writes, known.text, first_cut)
        if known.steps.issuperset(history.removed_by(plan.cut)):
            return _Outcome(plan, pins)
        try:
            tighter = room._replace(reserved=room.reserved + room.size // _SUMMARY_SHARE)
            roomy = history.plan(tighter, pins, writes, "", plan.cut)
            cut = roomy.cut if roomy.blanked == plan.blanked else len(history.steps) - 1
        except ContextTooLarge:
            cut = len(history.steps) - 1
        asked = _Question(known.text, tuple(step for step in history.removed_by(cut) if step not in known.steps))
        if text := (yield from self._ask(summarise, asked)):
            summarised = history.plan(room, pins, writes, text, cut)
            if summarised.cut == cut and summarised.note and summarised.note.summary:
                plan = summarised
                self._remember(plan)
            else:
                log.warning("The summary of about %d tokens does not fit, so it is left out.", estimate(text))
                self._report("too_long")
        return _Outcome(plan, pins, asked)

    def _ask(self, summarise: Summariser, question: _Question) -> Steps[str | None]:
        if not question.steps:
            return None
        earlier = (
            [self._form.note(ContextNote(summary=question.earlier_summary).text)] if question.earlier_summary else []
        )
        removed = [self._messages[at] for at in self._history.positions_of(question.steps)]
        with suppress(Exception):  # not all that a framework puts in a message can be copied
            removed = copy.deepcopy(removed)
        return (yield from summaries.ask(summarise, self._form.assemble(earlier + removed), self._report))

    def _latest_summary(self) -> tuple[int, Summary]:
        for cut, key in reversed(list(enumerate(self._keys_by_cut()))):
            if summary := self._summaries.find(key):
                return cut, summary
        return 0, Summary(self._history.earlier.summary, frozenset())

    def _remember(self, plan: Plan) -> None:
        if plan.note and plan.note.summary:
            summary = Summary(plan.note.summary, frozenset(self._history.removed_by(plan.cut)))
            self._summaries.keep(self._keys_by_cut()[plan.cut], summary)

    def _keys_by_cut(self) -> list[bytes]:
        history, conversation = self._history, self._run.header.conversation if self._run else None
        # Exact, unlike the tape's digests: a summary must never reach a history that only looks like its own.
        chain, keys = hashlib.blake2b(canonical([conversation, self._room.limit, history.earlier.summary])), []
        for step in history.steps:
            keys.append(chain.digest())
            chain.update(canonical([history.messages[at] for at in step.positions]))
        return keys

    def _account(self, run: LiveRun, plan: Plan, writes: Writes) -> None:
        """Trimming takes away the gate's evidence that the conversation knows of earlier attempts' writes."""
        attempt = run.attempt
        earlier = [each for each in writes.done if each.task_key == run.header.task_key]
        if all(each.root_id == run.header.root_id or each.id in attempt.gate.knowledge.accounted for each in earlier):
            return
        attempt.gate.evidence.learn_from_request(canonical({"messages": self._given}))
        # A turn that is yet to be served never saw this note, so its repeatable write would run once more.
        may_be_served = attempt.resume is not None and not attempt.resume.is_live and run.parent is not None
        for effect in newest(writes.done, plan.listed):
            if effect in earlier and effect.root_id != run.header.root_id and not (effect.repeatable and may_be_served):
                attempt.gate.knowledge.account_for(effect.id)

    def _identity(self) -> str:
        """The same whenever the tape would take the history for the same."""
        digests = b" ".join(measure.digest for measure in self._measures) + b" pinned" * self._options.pins_in_system
        return hashlib.blake2b(b"%d %b" % (self._room.limit, digests), digest_size=16).hexdigest()

    def _apply(self, outcome: _Outcome) -> list[Any]:
        fitted = self._trimmed(outcome.plan)
        if self._pinned is not None:
            fitted, self.system = self._pinned.put_in(fitted, outcome.pins)
        return self._form.assemble(fitted)

    def _trimmed(self, plan: Plan) -> list[Any]:
        history, form = self._history, self._form
        if plan.note is None:
            return self._messages
        dropped = {*history.notes, *history.positions_of(history.removed_by(plan.cut))}
        changed = {at: form.blanked(self._messages[at], view) for at, view in history.blanked(plan.blanked).items()}
        kept = [at for at in range(len(self._messages)) if at not in dropped]
        fitted = [changed.get(at, self._messages[at]) for at in kept]
        if plan.note.text:
            after_system = next(
                (index for index, at in enumerate(kept) if not is_system(history.messages[at])), len(kept)
            )
            fitted.insert(after_system, form.note(plan.note.text))
        return fitted


def _as_repaired(form: Form, messages: Sequence[Any], views: list[Json], entry: RepairedEntry) -> Any:
    if entry.source is None:
        return form.result(entry.view, entry.tool)
    message = messages[entry.source]
    return message if entry.view is views[entry.source] else form.blanked(message, entry.view)


def _measures_of(run: LiveRun | None, views: list[Json]) -> list[_Measure]:
    before, now, measures = _measured.get(run, {}) if run else {}, {}, []
    for view in views:
        raw = json.dumps(view).encode()
        key = hashlib.blake2b(raw, digest_size=16).digest()
        if (measure := before.get(key)) is None:
            taped = b"" if is_system(view) else canonical(taped_message(raw))
            measure = _Measure(estimate(view), hashlib.blake2b(taped, digest_size=16).digest())
        now[key] = measure
        measures.append(measure)
    if run:
        _measured[run] = now
    return measures
