"""Action rules: live, afterwards and in pytest, with the same answer."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pydantic
import pytest
from hypothesis import given, settings, strategies as st

import lasthop
from lasthop import Policy
from lasthop._runtime.catalog.registry import declared_tools
from lasthop.testing import Call, assert_policy
from tests.support import scenes
from tests.support.agents import AGENTS, langchain_model, pydantic_ai_model
from tests.support.billing import attempt, model
from tests.support.processes import cli, cli_json, python


class Shop:
    def __init__(self, is_declared=True):
        self.ran = []

        def verify(order: int) -> str:
            self.ran.append("verify")
            return "Error: no such customer" if order < 0 else "verified"

        def refund(order: int) -> str:
            if order < 0:
                return "Error: no such order"
            self.ran.append("refund")
            return "refunded"

        self.verify = lasthop.tool(effect="read")(verify) if is_declared else verify
        self.refund = lasthop.tool(effect="write", repeatable=True)(refund) if is_declared else refund

    def do(self, calls):
        for name, order in calls:
            getattr(self, name)(order)


CASES = [
    (Policy(allow=["ver*"]), [("verify", 1), ("refund", 1)], "allow", "refund is not a permitted tool"),
    (Policy(at_most={"refund": 1}), [("refund", 1), ("refund", 2)], "at_most", "refund may be called once at most"),
    (Policy(at_most={"*": 2}), [("refund", 1), ("verify", 1), ("verify", 2)], "at_most", "2 times at most"),
    (Policy(after={"refund": "verify"}), [("verify", -1), ("refund", 1)], "after", "only after verify has succeeded"),
    (Policy(repeats=2), [("verify", 1), ("verify", 2), ("verify", 1), ("verify", 1)], "repeats", "the same arguments"),
]


@pytest.mark.parametrize(("policy", "calls", "rule", "words"), CASES)
def test_a_rule_stops_the_call_live_and_is_found_afterwards(store, policy, calls, rule, words):
    shop = Shop()
    with pytest.raises(lasthop.Halt, match=words) as halt, attempt(policy=policy) as stopped:
        shop.do(calls)
    assert (halt.value.cause, halt.value.rule, halt.value.tool) == ("policy_violation", rule, calls[-1][0])
    assert shop.ran == [name for name, _ in calls[:-1]]
    assert [(each.rule, each.was_stopped) for each in lasthop.check(stopped.id)] == [(rule, True)]

    with attempt(task="free") as free:
        shop.do(calls)
    with pytest.raises(AssertionError, match=words):
        assert_policy(free, policy)
    with attempt(task="near miss", policy=policy) as kept:
        shop.do(calls[:-1])
    assert_policy(kept)


@pytest.mark.parametrize("name", ["openai", "pydantic-ai-anthropic", "agents-responses", "langchain-chat"])
@pytest.mark.parametrize(("policy", "calls", "rule", "words"), CASES)
def test_undeclared_tools_are_held_to_the_rules_too(provider, name, policy, calls, rule, words):
    shop = Shop(is_declared=False)
    provider.play(model(*([Call(tool, {"order": order})] for tool, order in calls)))
    with pytest.raises(lasthop.Halt, match=words), attempt(policy=policy) as stopped:
        AGENTS[name](provider, [shop.verify, shop.refund], "Go.", "async-stream")
    assert shop.ran == [tool for tool, _ in calls[:-1]]
    with attempt(task="free") as free:
        AGENTS[name](provider, [shop.verify, shop.refund], "Go.", "async")
    assert [[each.rule for each in lasthop.check(run.id, policy)] for run in (stopped, free)] == [[rule], [rule]]


@pytest.mark.parametrize("is_declared", [True, False])
def test_a_tool_may_follow_one_that_succeeded(provider, is_declared):
    shop = Shop(is_declared)
    provider.play(model([Call("verify", {"order": 1})], [Call("refund", {"order": 1})]))
    with attempt(policy=Policy(after={"refund": ["verify"]})) as run:
        AGENTS["openai"](provider, [shop.verify, shop.refund], "Go.", "sync")
    assert (shop.ran, lasthop.check(run.id)) == (["verify", "refund"], [])


@settings(max_examples=40)
@given(
    calls=st.lists(st.tuples(st.sampled_from(["verify", "refund"]), st.integers(-1, 1)), max_size=6),
    policy=st.builds(
        Policy,
        allow=st.none() | st.just(["verify"]),
        at_most=st.dictionaries(st.sampled_from(["verify", "refund", "*"]), st.integers(0, 3)),
        after=st.sampled_from([{}, {"refund": "verify"}, {"verify": "refund"}]),
        depth=st.none(),
        repeats=st.none() | st.integers(1, 2),
    ),
)
def test_the_check_finds_first_what_enforcement_stops(calls, policy):
    shop, live = Shop(), None
    with lasthop.run("shop") as free:
        shop.do(calls)
    try:
        with lasthop.run("shop", policy=policy):
            shop.do(calls)
    except lasthop.Halt as halt:
        live = halt.rule, halt.tool
    assert next(((each.rule, each.tool) for each in lasthop.check(free.id, policy)), None) == live


def test_a_write_that_did_not_happen_or_is_served_uses_nothing_up(store):
    shop, policy = Shop(), Policy(at_most={"refund": 1, "pay": 1})
    for _ in range(2):
        with attempt(policy=policy) as run:
            shop.do([("refund", -1), ("refund", 1)][bool(shop.ran) :])
    assert (shop.ran, lasthop.check(run.id)) == (["refund"], [])

    lasthop.resolve(lasthop.why(scenes.in_doubt(task="b", policy=policy).id).side_effects[0].id, happened=False)
    assert lasthop.why(scenes.in_doubt(task="b", policy=policy).id).cause == "tool_failed"


def test_parallel_writes_never_pass_their_limit(store):
    shop = Shop()

    def refund(order):
        with suppress(lasthop.Halt):
            shop.refund(order)

    with (
        pytest.raises(lasthop.Halt),
        attempt(policy=Policy(at_most={"refund": 3})) as run,
        ThreadPoolExecutor(8) as pool,
    ):
        list(pool.map(refund, range(16)))
    statuses = [each.status for each in lasthop.why(run.id).side_effects]
    assert 1 <= len(shop.ran) == statuses.count("done") <= 3
    assert set(statuses) == {"done", "refused"}


def test_a_tool_that_polls_may_repeat_and_depth_is_a_rule_too():
    poll = lasthop.tool(effect="read", name="status", polls=True)(lambda: "pending")
    with attempt(policy=Policy(repeats=1)) as run, lasthop.run("child"), lasthop.run("grandchild"):
        poll(), poll()
    assert [each.rule for each in lasthop.check(run.id, Policy(repeats=1, depth=1))] == ["depth"]
    with pytest.raises(lasthop.Halt, match="depth 1 is past the limit of 0"), attempt(policy=Policy(depth=0)):
        lasthop.run("child").__enter__()


def test_a_record_that_is_not_whole_does_not_pass(store):
    with attempt() as run:
        Shop().verify(1)
    lasthop.flush()
    store.sql("DELETE FROM lasthop_facts WHERE seq = 0")
    assert [each.rule for each in lasthop.check(run.id, Policy(allow=[]))] == ["uncheckable"]
    with pytest.raises(ValueError, match="ran under no policy"):
        lasthop.check(run.id)


@pytest.mark.starts_processes
def test_the_command_fails_for_ci():
    assert "Nothing was checked" in cli("check", "--allow", "verify", status=2).stderr
    with attempt(task="a"):
        Shop().do([("verify", 1)] * 3)
    with attempt(task="b") as bad:
        Shop().do([("refund", 1), ("refund", 2)])
    lasthop.flush()
    assert "Nothing was checked" in cli("check", status=2).stderr
    assert cli("check", "--allow", "verify,refund").stdout == "Checked 2 runs: no violations.\n"
    assert "billing #2 at_most: refund may be called once" in cli("check", "--at-most", "refund=1", status=1).stdout
    assert cli("check", "billing#1", "--after", "refund=verify").stdout == "Checked 1 run: no violations.\n"
    assert [each["rule"] for each in cli_json("check", "--findings", status=1)] == ["tool_loop"]

    Path("rules.json").write_text(json.dumps({"at_most": {"refund": 1}}), encoding="utf-16")
    Path("rules.toml").write_text("[at_most]\r\nrefund = 1\r\n", encoding="utf-8-sig")
    Path("rules.py").write_text("import lasthop\nSHOP = lasthop.Policy(at_most={'refund': 1})")
    for source in ("rules.json", "rules.toml", "rules:SHOP"):
        assert [each["run_id"] for each in cli_json("check", "--policy", source, status=1)] == [bad.id]


@pytest.mark.starts_processes
@pytest.mark.parametrize(
    ("content", "words"),
    [("{", "not valid JSON"), ('{"atmost": {}}', "must hold some of allow"), ('{"at_most": {"a": -1}}', "0 or more")],
)
def test_a_bad_policy_file_is_named(content, words):
    Path("rules.json").write_text(content)
    assert words in cli("check", "--policy", "rules.json", status=2).stderr


@pytest.mark.starts_processes
def test_bad_rules_are_named():
    for rules, words in (
        ({"allow": [print]}, "names as strings"),
        ({"at_most": ["a"]}, "mapping"),
        ({"at_most": {"a": float("inf")}}, "finite"),
        ({"repeats": 0}, "1 or more"),
    ):
        with pytest.raises((TypeError, ValueError), match=words):
            Policy(**rules)
    assert Policy(allow="verify").allow == ("verify",)
    assert "Cannot import nowhere: ModuleNotFoundError" in cli("check", "--policy", "nowhere:X", status=2).stderr
    assert python("import lasthop.testing, sys; print('lasthop._public.run' in sys.modules)").stdout == "False\n"


def test_a_tool_that_was_never_offered_is_not_permitted_either(provider):
    provider.play(model([Call("delete_all", {"order": 1})]))
    with (
        pytest.raises(lasthop.Halt, match="unlisted is not a permitted tool"),
        attempt(policy=Policy(allow=["verify"])),
    ):
        AGENTS["openai"](provider, [Shop().verify], "Go.", "sync")


def test_langchains_structured_output_is_no_action(provider):
    from langchain.agents import create_agent
    from langchain.agents.structured_output import ToolStrategy

    class Answer(pydantic.BaseModel):
        total: int

    lasthop.init()
    provider.play(model([Call("Answer", {"total": 3})]))
    agent = create_agent(langchain_model(provider), response_format=ToolStrategy(Answer))
    answers = []
    lasthop.evaluator("reads")(lambda run: answers.append(run.answer))
    with attempt(policy=Policy(allow=[])) as run:
        agent.invoke({"messages": [{"role": "user", "content": "Go."}]})
    assert lasthop.flush(60)
    assert (lasthop.why(run.id).retry_safety, answers) == ("safe", ['{"total": 3}'])


@pytest.mark.parametrize("is_declared", [True, False])
def test_an_approval_uses_nothing_up_and_its_success_counts(provider, is_declared):
    from pydantic_ai import Agent, ApprovalRequired, DeferredToolRequests, DeferredToolResults, RunContext

    def verify(context: RunContext, order: int) -> str:
        if not context.tool_call_approved:
            raise ApprovalRequired
        return "verified"

    shop, policy = Shop(), Policy(after={"refund": "verify"}, at_most={"verify": 1}, repeats=1)
    tools = [lasthop.tool(effect="read")(verify) if is_declared else verify, shop.refund]
    if not is_declared:
        del declared_tools._named["verify"]
    provider.play(model([Call("verify", {"order": 1})], [Call("refund", {"order": 1})]))
    agent = Agent(pydantic_ai_model(provider), tools=tools, output_type=[str, DeferredToolRequests])
    with attempt(policy=policy):
        paused = agent.run_sync("Go.")
    approved = DeferredToolResults(approvals={call.tool_call_id: True for call in paused.output.approvals})
    with attempt(policy=policy) as run:
        agent.run_sync(message_history=paused.all_messages(), deferred_tool_results=approved)
    assert (shop.ran, lasthop.check(run.id)) == (["refund"], [])


def test_a_childs_own_limit_counts_served_writes_and_not_failed_ones():
    shop = Shop()

    def helper(*orders):
        with attempt() as run, suppress(lasthop.Halt), lasthop.run("helper", policy=Policy(at_most={"refund": 1})):
            shop.do([("refund", order) for order in orders])
        return [each.rule for each in lasthop.check(run.id)]

    assert (helper(-1, 1), helper(1, 2), shop.ran) == ([], ["at_most"], ["refund"])
