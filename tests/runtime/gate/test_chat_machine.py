"""The gate's three promises, over generated histories of one chat: linked tasks, unproven failures, restarts inside
a run, changed prompts, and two tools with one name. test_gate_machine.py has the crashes and freezes of one task.

The oracle knows only what the tools' bodies did and what the model was told, never the ledger.
"""

import itertools
import json
import os
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import httpx2
from hypothesis import Phase, seed, settings, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

import lasthop
from lasthop._facts.records import EffectFilter
from lasthop._operations import access, effects
from lasthop.testing import Call, Reply
from tests.support.billing import attempt
from tests.support.service import send
from tests.support.talks import LIMITED, talk

ENDINGS = ("works", "works", "refuses", "catches_before", "catches_after", "posts_then_refuses")
LEAVES_IT_OPEN = ("catches_before", "catches_after", "posts_then_refuses")


class Write(NamedTuple):
    channel: str
    text: str
    ending: str
    """How its body ends the first time. Only a refusal is the same every time."""

    @property
    def receipt(self):
        return {"sent": f"{self.channel} {self.text}"}


writes = st.builds(Write, st.sampled_from(["sms", "email"]), st.sampled_from("abc"), st.sampled_from(ENDINGS))
plans = st.lists(
    st.tuples(writes, st.sampled_from([1, 1, 1, 2])), min_size=3, max_size=5, unique_by=lambda each: each[0][:2]
)
# For each pass of the framework: after how many calls the provider says 429. It starts over until none is left.
passes = st.lists(st.integers(0, 6), min_size=1, max_size=3).map(sorted)
sessions = (f"chat-{number}" for number in itertools.count())


class Chat(RuleBasedStateMachine):
    def __init__(self, provider, service, seen):
        super().__init__()
        self.provider, self.service, self.seen, self.session = provider, service, seen, next(sessions)
        self.latest, self.finished = {}, set()
        """By task: its latest run."""
        self.applied, self.begun, self.open = [], set(), set()
        """Tasks with their writes: those that took effect, that began, and of which nobody has said how they ended."""
        self.clock = itertools.count()

        def sms(text: str):
            return self.body("sms")

        def email(text: str):
            return self.body("email")

        self.tools = {
            each.__name__: lasthop.tool(effect="write", name="send", summary=each.__name__ + " {text}")(each)
            for each in (sms, email)
        }
        provider.play(self.model)

    @initialize(plan=plans, carry_over=st.booleans(), limit=st.integers(1, 4))
    def first_message(self, plan, carry_over, limit):
        self.plan, self.carry_over = [write for write, times in plan for _ in range(times)], carry_over
        self.run_attempt("message-0", [limit])

    def model(self, request):
        results = [each["content"] for each in request.json["messages"] if each["role"] == "tool"]
        position = sum("stale" not in result for result in results)
        if position >= self.limit:
            return LIMITED
        return Reply(
            calls=[Call("send", {"text": write.text}) for write in self.plan[position : position + 1]], text="Well."
        )

    def body(self, channel):
        made = self.task, self.write
        ending = self.write.ending if self.write.ending == "refuses" or not self.tasks_in(self.begun) else "works"
        assert channel == self.write.channel
        assert not self.tasks_in(self.open), f"{self.write} ran again while it was unknown whether it had happened"
        self.begun.add(made)
        if ending in LEAVES_IT_OPEN:
            self.open.add(made)
        if ending in ("works", "catches_after", "posts_then_refuses"):
            self.duplicates += any(write == self.write for _, write in self.applied)
            self.applied.append(made)
        if ending == "posts_then_refuses":
            send("urllib", f"{self.service.url}/201")
        return (
            self.write.receipt
            if ending == "works"
            else "Error sending it: 'id'"
            if "catches" in ending
            else "Error: no"
        )

    def tasks_in(self, made):
        """Those that hold the current write, of the tasks that this one answers for."""
        return [task for task, write in made if write == self.write and (self.carry_over or task == self.task)]

    def call(self, text):
        self.write = self.plan[self.position]
        result = self.tools[self.write.channel](text)
        if result.get("error") == "stale":
            self.seen["stale"] += 1
            return result
        self.position += 1
        if "sent" in result:
            assert (result, bool(self.tasks_in(self.applied))) == (self.write.receipt, True)
            self.was_done_elsewhere |= (self.task, self.write) not in self.applied
            self.was_asked_twice |= self.plan[: self.position].count(self.write) > 1
        elif "Nothing was written" in json.dumps(result):
            assert self.write.ending == "refuses"
        return result

    def run_attempt(self, task, limits, prompt="Send them.", **options):
        self.task, self.duplicates, self.was_done_elsewhere, self.was_asked_twice = task, 0, False, False
        run = self.latest[task] = attempt(session=self.session, task=task, carry_over=600 * self.carry_over, **options)
        try:
            with run:
                for number, self.limit in enumerate(limits):
                    self.position = 0
                    self.seen["started over"] += number > 0
                    with suppress(httpx2.HTTPStatusError):
                        talk(self.provider, {"send": self.call}, prompt)
                        self.finished.add(task)
                        break
        except lasthop.Halt as halt:
            self.check_halt(halt)
        self.check(lasthop.why(run.id))

    def check_halt(self, halt):
        """Only for this very write, or for one of the task's own of which a person has been asked."""
        self.seen["halted"] += 1
        is_asked = any(task == self.task for task, _ in self.open) and any(
            each.status == "in_doubt" for each in self.effects_of(self.task)
        )
        is_excused = halt.cause == "effect_in_doubt" and (is_asked or self.tasks_in(self.open))
        assert is_excused, f"A correct agent was halted: {halt}"

    def effects_of(self, task):
        return lasthop.why(self.latest[task].id).side_effects

    def check(self, verdict):
        counted = Counter(write if self.carry_over else (task, write) for task, write in self.applied)
        assert max(counted.values(), default=1) == 1, f"A write was repeated: {self.applied}"
        if self.duplicates:
            self.seen["duplicate found"] += 1
            assert "possible_duplicate" in [finding.code for finding in verdict.findings]
        reasons = {each.reason for each in verdict.not_done}
        self.seen.update(reasons)
        assert ("asked_twice" in reasons) == self.was_asked_twice
        assert ("done_in_linked_task" in reasons) == self.was_done_elsewhere
        for task, run in self.latest.items():
            told, is_open = lasthop.why(run.id), [write for each, write in self.open if each == task]
            certain = [write for each, write in self.applied if each == task and write not in is_open]
            assert sum(each.status == "done" for each in told.side_effects) == len(certain)
            assert sum(each.unproven or each.status == "in_doubt" for each in told.side_effects) == len(is_open)
            assert told.retry_safety not in (("safe", "resumes") if is_open else ("safe",) if certain else ())
        if self.duplicates and self.task != "message-0" and "message-0" not in self.finished:
            assert self.latest["message-0"].notice().retry_gate != "open"

    @precondition(lambda self: not self.finished and len(self.latest) < 3)
    @rule(limits=passes)
    def the_user_asks_again(self, limits):
        self.run_attempt(f"message-{len(self.latest)}", limits, "Try again.")

    @precondition(lambda self: len(self.finished) < len(self.latest))
    @rule(which=st.integers(0, 2), limits=passes, resume=st.booleans(), has_the_time=st.booleans())
    def the_user_presses_retry(self, which, limits, resume, has_the_time):
        stopped = [task for task in self.latest if task not in self.finished]
        prompt = f"It is {next(self.clock)}." if has_the_time else "Send them."
        self.run_attempt(stopped[which % len(stopped)], limits, prompt, resume=resume)

    @rule()
    def a_person_looks_and_resolves(self):
        for task in self.latest:
            unsettled = {each.id for each in self.effects_of(task) if each.unproven or each.status == "in_doubt"}
            for effect in effects.matching(access.open_store(), EffectFilter(session=self.session, task=task)):
                if effect[0].id in unsettled:
                    (write,) = {each for each in self.plan if f"{each.channel} {each.text}" == effect[0].label}
                    happened = (task, write) in self.applied
                    lasthop.resolve(effect[0].id, happened=happened, result=write.receipt if happened else None)
                    self.open.remove((task, write))
                    self.seen["resolved"] += 1


def test_no_repeat_no_needless_halt_and_nothing_said_without_evidence(store, provider, service, short_catch_up):
    seen = Counter()
    run_state_machine_as_test(
        seed(int(store.is_sqlite))(lambda: Chat(provider, service, seen)),
        settings=settings(
            max_examples=int(os.environ.get("FUZZ", 40)),
            stateful_step_count=6,
            phases=[Phase.generate],
            report_multiple_bugs=False,
        ),
    )
    print(seen)  # shown if the histories fall short of what they are meant to cover
    assert set(+seen) >= {"started over", "halted", "resolved", "duplicate found", "asked_twice", "done_in_linked_task"}
