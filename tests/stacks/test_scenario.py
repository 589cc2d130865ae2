"""The same scenario on every stack. `docs/stacks.md` has the table of what these tests show."""

from uuid import uuid4

import pytest

import lasthop
from tests.stacks.agents import STACKS
from tests.stacks.scenario import ANSWER, RATE_LIMITED, Office, model

BOTH_WRITES = ["bill 1250", "email"]
each_guarded = pytest.mark.parametrize(
    ("name", "how"),
    [
        (name, how)
        for name in STACKS
        for how in ("decorated", "declared")
        if how == "decorated" or STACKS[name].can_declare
    ],
)


class Scene:
    def __init__(self, name, how, provider):
        self.stack, self.office, self.provider, self.task = STACKS[name], Office(how), provider, uuid4().hex
        self.answer = self.error = None

    def attempt(self, run_options=(), **script):
        self.provider.play(model(self.stack.speak, **script))
        self.provider.requests.clear()
        return self.inside(lasthop.run("billing", session=self.task, task=self.task, **dict(run_options)))

    def inside(self, opened):
        self.answer = self.error = None
        try:
            with opened as run:
                self.answer = self.stack.ask(self.provider, self.office.tools)
        except Exception as error:
            self.error = error
        return lasthop.why(run.id)


def ending(verdict):
    return verdict.state, verdict.cause, verdict.retry_safety


@each_guarded
def test_a_healthy_run_is_seen_whole_and_replays_without_a_request(name, how, provider):
    scene = Scene(name, how, provider)
    verdict = scene.attempt()
    assert (scene.error, scene.answer, scene.office.writes) == (None, ANSWER, BOTH_WRITES)
    assert (verdict.state, len(verdict.turns), verdict.tape) == ("finished", 4, "complete")
    assert (verdict.findings, verdict.not_seen) == ([], [])
    provider.requests.clear()
    assert scene.inside(lasthop.replay(verdict.run_id)).state == "finished"
    assert (scene.answer, provider.requests, scene.office.writes) == (ANSWER, [], BOTH_WRITES)


@each_guarded
def test_after_a_429_the_retry_repeats_no_write_though_the_model_would_reword_one(name, how, provider):
    scene = Scene(name, how, provider)
    stopped = scene.attempt(last=RATE_LIMITED)
    assert (*ending(stopped), stopped.terminal_blocker) == ("stopped", "rate_limited", "resumes", "provider_dispatch")
    provider.requests.clear()
    assert (scene.inside(lasthop.replay(stopped.run_id)).cause, provider.requests) == ("rate_limited", [])
    assert scene.attempt().state == "finished"
    assert (scene.answer, scene.office.writes, len(provider.requests)) == (ANSWER, BOTH_WRITES, 1)


@each_guarded
def test_a_cut_call_does_not_run(name, how, provider):
    scene = Scene(name, how, provider)
    verdict = scene.attempt(cuts_the_bill=True)
    assert (*ending(verdict), scene.office.writes) == ("stopped", "output_truncated", "safe", [])


@each_guarded
def test_a_halt_in_a_tool_ends_the_run(name, how, provider):
    scene = Scene(name, how, provider)
    verdict = scene.attempt({"policy": lasthop.Policy(at_most={"create_bill": 0})})
    assert (verdict.cause, scene.office.writes, len(provider.requests)) == ("policy_violation", [], 2)
    assert isinstance(scene.error, lasthop.Halt)


@pytest.mark.parametrize("name", STACKS)
def test_undeclared_writes_are_never_called_safe_and_do_not_run_in_a_replay(name, provider):
    scene = Scene(name, "undeclared", provider)
    verdict = scene.attempt(last=RATE_LIMITED)
    assert ending(verdict) == ("stopped", "rate_limited", "unknown")
    assert {"create_bill", "send_email"} <= {gap.name for gap in verdict.not_seen}
    written = list(scene.office.writes)
    assert (scene.inside(lasthop.replay(verdict.run_id)).cause, scene.office.writes) == ("replay_diverged", written)


@pytest.mark.parametrize("name", [name for name in STACKS if not STACKS[name].can_declare])
def test_where_declare_cannot_guard_it_says_so(name, provider, caplog):
    scene = Scene(name, "declared", provider)
    for _ in range(2):
        verdict = scene.attempt(last=RATE_LIMITED)
        assert ending(verdict) == ("stopped", "rate_limited", "unknown")
        assert [finding.code for finding in verdict.findings] == ["tool_unguarded"] * 3
    assert sum("create_bill is declared, but" in record.message for record in caplog.records) == 1
