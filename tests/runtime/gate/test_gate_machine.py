"""Both of the gate's promises, over generated histories of one task.

The oracle is `World`. It knows only what the tools' bodies did and what the model proposed, never the ledger.
Attempts are threads that run one at a time. A crash is an exception; a freeze parks the thread and ends its heartbeat.
Real kills and freezes are in test_gate_crashes.py.
"""

import itertools
import json
import queue
import threading
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import httpx2
import pytest
from hypothesis import Phase, seed, settings, strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import lasthop
from lasthop._runtime.gate import admitting
from lasthop.testing import Call, HttpError, Reply
from tests.support.billing import attempt, model
from tests.support.outside import POINTS, ask_model, in_threads, tool_message
from tests.support.wire import TLS

# A correct agent gets all the time it needs. Only a halt that the oracle expects is hurried.
PATIENT_S, HURRIED_S = 2, 0.005
PROMPT = {"role": "user", "content": "Do it all."}
INTERRUPTED = "The call was interrupted."


class Goal(NamedTuple):
    """One thing that the user wants done once, in whichever wording the model chooses."""

    name: str
    shape: str
    remedy: str

    @property
    def tools(self):
        return [f"{self.name}_inner", self.name] if self.shape == "nested" else [self.name]


class Write(NamedTuple):
    tool: str
    wording: str

    @property
    def goal(self):
        return self.tool.removesuffix("_inner")

    @property
    def receipt(self):
        return {"receipt": f"{self.tool} {self.wording}"}


class Crash(Exception):
    pass


class World:
    def __init__(self):
        self.applied = []
        self.doubts = set()
        """Writes that began, and of which nobody has said how they ended."""
        self.drivers = {}
        """For each write, the attempts that began it, in order."""
        self.running = Counter()
        self.violations = []
        self._keys = set()

    def apply(self, write, key):
        if key is None or key not in self._keys:
            self._keys.add(key)
            self.applied.append(write)

    def is_knowable(self, write):
        return write in self.applied or not self.running[write]

    def wordings(self):
        """For each goal, the wording in which it has, or may have, taken effect."""
        return {write.goal: write.wording for write in (*self.doubts, *self.applied)}


class Agent:
    """One attempt, in a thread of its own."""

    def __init__(self, machine, messages, wordings, fault=None, **options):
        self.messages, self.wordings, self.fault = messages, wordings, fault
        self.proposed, self.inherited_doubts, self.crashed_in = set(), set(), set()
        self.is_parallel = self.has_crashed = self.is_excused = False
        self.error = self.run = None
        self.events, self.alarm = queue.Queue(), threading.Event()
        self.thread = threading.Thread(target=self._main, args=(machine, options), daemon=True)

    def _main(self, machine, options):
        try:
            with attempt(session=machine.session, **options) as self.run:
                machine.converse(self, self.messages)
        except BaseException as error:
            self.error = error
        self.events.put("ended")


goals = st.tuples(st.sampled_from(["plain", "nested", "subagent"]), st.sampled_from(["none", "reconcile", "key"]))
plans = st.lists(
    st.lists(goals, min_size=1, max_size=3) | st.lists(goals, min_size=1, max_size=1), min_size=2, max_size=4
)
# The last item is how many of the writes that are still to be made come before the fault.
freezes = st.tuples(st.just("freeze"), st.sampled_from(POINTS), st.integers(0, 2))
crashes = st.tuples(st.just("crash"), st.sampled_from([*POINTS[::-1], "model"]), st.integers(0, 2))
wordings = st.sampled_from("ba")
sessions = (f"chat-{number}" for number in itertools.count())


class Gate(RuleBasedStateMachine):
    def __init__(self, store, provider, client, seen):
        super().__init__()
        self.store, self.provider, self.client, self.seen = store, provider, client, seen
        self.world, self.session = World(), next(sessions)
        self.goals, self.tools = {}, {}
        self.ended, self.frozen = [], []
        self.active = None
        self.has_failed = False
        provider.play(self.model)

    @initialize(plan=plans)
    def plan(self, plan):
        names = (f"goal_{letter}" for letter in "abcdefghijkl")
        self.turns = [[Goal(next(names), *goal) for goal in turn] for turn in plan]
        self.goals = {goal.name: goal for turn in self.turns for goal in turn}
        self.tools = {name: self.write_tool(goal, name) for goal in self.goals.values() for name in goal.tools}
        self.tools["delegate"] = lasthop.tool(effect="read", name="delegate")(lambda goal: self.subagent(goal))

    # The application

    def write_tool(self, goal, name):
        world = self.world

        def body(wording: str) -> dict:
            write, agent = Write(name, wording), self.active
            if held_by := write not in world.doubts and agent.inherited_doubts & world.doubts:
                world.violations.append(f"{write} began while {held_by} was in doubt")
            agent.inherited_doubts.discard(write)
            world.doubts.add(write)
            world.drivers.setdefault(write, []).append(agent)
            world.running[write] += 1
            try:
                self.reach("after_intent", name)
                if name != goal.tools[0]:
                    self.call(goal.tools[0], wording=wording)
                world.apply(write, lasthop.idempotency_key() if goal.remedy == "key" else None)
                self.reach("after_action", name)
            finally:
                world.running[write] -= 1
            world.doubts.discard(write)
            return write.receipt

        def reconcile(call):
            write = Write(name, call.arguments["wording"])
            if world.is_knowable(write) and write in self.active.inherited_doubts | self.active.crashed_in:
                world.doubts.discard(write)
            return write.receipt if write in world.applied else lasthop.NOT_APPLIED

        options = {"none": {}, "reconcile": {"reconcile": reconcile}, "key": {"accepts_key": True}}[goal.remedy]
        return lasthop.tool(effect="write", name=name, **options)(body)

    def subagent(self, goal):
        with lasthop.run("clerk"):
            self.converse(self.active, [{"role": "user", "content": goal}])
        return {"receipt": f"{goal} delegated"}

    def call(self, tool, **arguments):
        if tool == "delegate":
            return self.tools[tool](**arguments)
        self.reach("before_intent", tool)
        result = self.tools[tool](**arguments)
        write = Write(tool, arguments["wording"])
        if result != write.receipt or write not in self.world.applied:
            self.world.violations.append(f"{write} was answered with {result}")
        self.reach("after_result", tool)
        return result

    def converse(self, agent, messages):
        def carry_out(call):
            call_id, tool, arguments = call
            results[call_id] = self.call(tool, **arguments)

        while True:
            message, calls = ask_model(self.client, self.provider.url, messages)
            if not calls:
                return
            agent.proposed |= {Write(tool, given["wording"]) for _, tool, given in calls if tool != "delegate"}
            if messages is agent.messages:
                agent.is_parallel = len(calls) > 1
            self.look_for_an_excuse(agent)
            results = {}
            try:
                in_threads(carry_out, calls)
            finally:
                messages += [message, *(tool_message(each, results.get(each, INTERRUPTED)) for each, _, _ in calls)]

    def model(self, request):
        """Asks for the first turn's goals of which the history shows no receipt."""
        agent, messages = self.active, request.json["messages"]
        shown = " ".join(message.get("content") or "" for message in messages[1:])
        delegated = self.goals.get(messages[0]["content"])
        for turn in [[delegated]] if delegated else self.turns:
            if missing := [goal for goal in turn if f"{goal.name} " not in shown]:
                if agent.fault and agent.fault[1] == "model" and any(agent.fault[2] in g.tools for g in missing):
                    self.crash(agent)
                    return HttpError.out_of_credit()
                return Reply(
                    calls=[
                        Call("delegate", {"goal": goal.name})
                        if goal.shape == "subagent" and not delegated
                        else Call(goal.name, {"wording": agent.wordings[goal.name]})
                        for goal in missing
                    ]
                )
        return Reply("Done.")

    def reach(self, point, tool):
        agent = self.active
        if not agent.fault or agent.fault[1:] != (point, tool):
            return
        # A freeze stops a whole process, which one parked branch cannot stand for.
        if agent.fault[0] == "crash" or agent.is_parallel:
            self.seen["crashed"] += 1
            self.crash(agent)
            agent.crashed_in = {write for write in self.world.doubts if write.goal == Write(tool, "").goal}
            raise Crash
        agent.fault = None
        agent.events.put("frozen")
        agent.alarm.wait()

    def crash(self, agent):
        agent.fault, agent.has_crashed = None, True
        self.look_for_an_excuse(agent)

    # The oracle

    def look_for_an_excuse(self, agent):
        """An attempt may be halted only if it is failing anyway, diverges, or meets a doubt that it cannot settle."""
        world, wordings = self.world, self.world.wordings()
        diverges = any(wordings.get(write.goal, write.wording) != write.wording for write in agent.proposed)
        is_stuck = any(
            (remedy := self.goals[write.goal].remedy) == "none"
            or (remedy == "reconcile" and not world.is_knowable(write))
            or agent in world.drivers[write]  # it wakes inside a write that another has since left in doubt
            for write in agent.inherited_doubts & world.doubts
        )
        agent.is_excused = agent.has_crashed or diverges or is_stuck
        admitting.CATCH_UP_S = HURRIED_S if agent.is_excused else PATIENT_S

    def let_run(self, agent, start):
        self.active, self.has_failed = agent, True
        agent.inherited_doubts = {write for write in self.world.doubts if self.world.drivers[write][-1] is not agent}
        self.look_for_an_excuse(agent)
        start()
        if agent.events.get(timeout=60) == "frozen":
            self.frozen.append(agent)
            self.set_heartbeat(agent, lost_after=-1000)
        else:
            self.ended.append(agent)
            if isinstance(agent.error, lasthop.Halt):
                self.seen[str(agent.error.cause)] += 1
                assert agent.is_excused, f"A correct agent was halted: {agent.error}"
                assert agent.error.cause in ("effect_in_doubt", "retry_diverged"), agent.error
            elif agent.error is None:
                assert sorted(write.tool for write in self.world.applied) == self.all_writes()
            elif not (agent.has_crashed and isinstance(agent.error, Crash | httpx2.HTTPStatusError)):
                raise agent.error
        self.has_failed = False

    def set_heartbeat(self, agent, lost_after):
        """All attempts share this process's pulse, so a frozen one is given a limit that it can never meet."""
        lasthop.flush()
        self.store.sql(f"UPDATE lasthop_runs SET lost_after = {lost_after} WHERE '{agent.run.id}' IN (id, parent_id)")

    def all_writes(self):
        return sorted(tool for goal in self.goals.values() for tool in goal.tools)

    def reported(self, status):
        if self.active is None:
            return []
        return [effect for effect in lasthop.why(self.active.run.id).side_effects if effect.status == status]

    @invariant()
    def nothing_is_repeated_and_every_doubt_is_reported(self):
        world, self.has_failed = self.world, True
        assert world.violations == []
        assert max(Counter(write.tool for write in world.applied).values(), default=1) == 1, world.applied
        assert sorted(each.tool for each in self.reported("in_doubt")) == sorted(each.tool for each in world.doubts)
        if world.doubts:
            assert lasthop.why(self.active.run.id).retry_safety == "needs_decision"
        self.has_failed = False

    # What can happen

    def start(self, messages, wording, fault, **options):
        if fault:
            kind, point, skip = fault
            applied = {write.tool for write in self.world.applied}
            turns = [turn for turn in self.turns if kind == "crash" or len(turn) == 1]
            ahead = [tool for turn in turns for goal in turn for tool in goal.tools if tool not in applied]
            fault = (kind, point, ahead[min(skip, len(ahead) - 1)]) if ahead else None
        chosen = (
            dict.fromkeys(self.goals, wording) if wording else dict.fromkeys(self.goals, "a") | self.world.wordings()
        )
        agent = Agent(self, messages, chosen, fault, **options)
        self.let_run(agent, agent.thread.start)
        return agent

    @rule(wording=st.none() | wordings, fault=crashes, tape=st.booleans())
    def retry(self, wording, fault, tape):
        """With a `wording`, the model words its calls afresh. Without, it keeps to those that were made."""
        self.start([PROMPT], wording, fault, tape=tape)

    @precondition(lambda self: self.ended)
    @rule(back=st.integers(1, 3), compact=st.booleans(), wording=st.none() | wordings, fault=crashes | freezes)
    def go_on_from_a_saved_history(self, back, compact, wording, fault):
        """The history says "interrupted" where a result is missing. Compaction keeps a summary and the last turn."""
        messages = list(self.ended[-min(back, len(self.ended))].messages)
        last_turn = last_turn_in(messages)
        if compact and last_turn > 1:
            earlier = " ".join(message.get("content") or "" for message in messages[1:last_turn])
            summary = "".join(f"{name} is done. " for name in self.goals if f"{name} " in earlier)
            messages[1:last_turn] = [{"role": "user", "content": summary}]
            self.seen["compacted"] += 1
        self.seen["patched"] += INTERRUPTED in json.dumps(messages)
        self.start(messages, wording, fault)

    @rule(crash=crashes, compact=st.booleans(), wording=wordings)
    def crash_and_go_on(self, crash, compact, wording):
        self.start([PROMPT], None, crash)
        self.nothing_is_repeated_and_every_doubt_is_reported()
        self.go_on_from_a_saved_history(1, compact, wording, None)

    @rule(freeze=freezes, wording=wordings, tape=st.booleans())
    def freeze_and_be_overtaken(self, freeze, wording, tape):
        self.start([PROMPT], None, freeze, tape=tape)
        self.nothing_is_repeated_and_every_doubt_is_reported()
        self.start([PROMPT], wording, None)

    @precondition(lambda self: self.frozen)
    @rule(which=st.integers(0, 3))
    def wake_late(self, which):
        agent = self.frozen.pop(which % len(self.frozen))
        self.seen["overtaken"] += agent is not self.active
        self.set_heartbeat(agent, lost_after=30)
        self.let_run(agent, agent.alarm.set)

    @precondition(lambda self: any(map(self.world.is_knowable, self.world.doubts)))
    @rule()
    def a_person_looks_and_resolves(self):
        for effect in self.reported("in_doubt"):
            (write,) = (write for write in self.world.doubts if write.tool == effect.tool)
            if self.world.is_knowable(write):
                happened = write in self.world.applied
                lasthop.resolve(effect.id, happened=happened, result=write.receipt if happened else None)
                self.world.doubts.discard(write)
                self.seen["resolved"] += 1

    def teardown(self):
        """Whatever came before, the task can be finished, with each write made once."""
        try:
            if self.goals and not self.has_failed:
                while self.frozen:
                    self.wake_late(0)
                    self.nothing_is_repeated_and_every_doubt_is_reported()
                self.a_person_looks_and_resolves()
                assert self.start([PROMPT], None, None).error is None
                self.nothing_is_repeated_and_every_doubt_is_reported()
        finally:
            for agent in self.frozen:
                self.active, agent.inherited_doubts, admitting.CATCH_UP_S = agent, set(), HURRIED_S
                agent.alarm.set()
                agent.thread.join(60)


def last_turn_in(messages):
    return max((at for at, message in enumerate(messages) if message["role"] == "assistant"), default=1)


@pytest.fixture
def client(monkeypatch):
    monkeypatch.setattr(admitting, "CATCH_UP_S", HURRIED_S)
    with httpx2.Client(verify=TLS, timeout=60) as client:
        yield client


def test_no_write_is_repeated_and_no_correct_agent_is_halted(store, provider, client):
    lasthop.init(write_wait=2)
    seen = Counter()
    run_state_machine_as_test(
        seed(int(store.is_sqlite))(lambda: Gate(store, provider, client, seen)),
        settings=settings(max_examples=30, stateful_step_count=5, phases=[Phase.generate], report_multiple_bugs=False),
    )
    print(seen)  # shown if the histories fall short of what they are meant to cover
    expected = {"effect_in_doubt", "retry_diverged", "compacted", "patched", "crashed", "overtaken", "resolved"}
    assert set(+seen) == expected


def test_a_saved_history_that_ends_with_a_subagents_result_accounts_for_its_writes(store, provider, client):
    """As when a checkpointer resumes after the turn that follows the subagent was rate limited."""
    written = []
    write = lasthop.tool(effect="write", name="write")(lambda what: written.append(what) or {"wrote": what})

    @lasthop.tool(effect="read")
    def delegate() -> dict:
        with lasthop.run("clerk"):
            write("draft")
        return {"answer": "Drafted."}

    def converse():
        while calls := (turn := ask_model(client, provider.url, messages))[1]:
            ((call_id, tool, arguments),) = calls
            messages.extend([turn[0], tool_message(call_id, {"delegate": delegate, "write": write}[tool](**arguments))])

    messages, turns = [PROMPT], [[Call("delegate")], [Call("write", {"what": "send"})]]
    provider.play(model(turns[0], then=HttpError.out_of_credit()))
    with suppress(httpx2.HTTPStatusError), attempt():
        converse()
    provider.play(model(*turns))
    with attempt():
        converse()
    assert written == ["draft", "send"]


@pytest.mark.parametrize("remedy", [{"not_applied": ConnectionError}, {"accepts_key": True}], ids=["failed", "key"])
def test_a_step_retry_does_not_repeat_a_repeatable_write_nested_in_it(store, remedy):
    notes, tries = [], []
    note = lasthop.tool(effect="write", name="note", repeatable=True)(lambda text: notes.append(text))

    @lasthop.tool(effect="write", retries=1, **remedy)
    def order() -> dict:
        note("Ordering.")
        tries.append(1)
        if len(tries) == 1:
            raise ConnectionError
        return {"order": 1}

    with attempt():
        order()
    assert (len(tries), notes) == (2, ["Ordering."])


def test_accounting_for_a_write_covers_those_nested_in_its_earlier_tries(store, client):
    done, refusals = [], [lasthop.ToolError("closed", "Try later.", applied=False)]
    write = lasthop.tool(effect="write", name="write")(lambda what: done.append(what))

    @lasthop.tool(effect="write")
    def order() -> None:
        write("reserve")
        if refusals:
            raise refusals.pop()

    with pytest.raises(lasthop.ToolError), attempt():
        order()
    with attempt():
        order()
    with attempt():
        order()
        write("confirm")
    assert done == ["reserve", "confirm"]
