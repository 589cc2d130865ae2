"""`fit` mends a history whose calls and results have come apart, and says so."""

import copy
import json

import pytest
from hypothesis import given, settings, strategies as st

import lasthop
from tests.support.billing import Billing, attempt
from tests.support.histories import FORMS, assert_valid, assistant, said, turn, user
from tests.support.troubles import Chat, findings

pytestmark = pytest.mark.sqlite_only
LIMIT = 5000
UNKNOWN = "may have taken effect"
every_form = pytest.mark.parametrize("form", FORMS)


def history_in(form):
    turns = (turn(form, [(f"c{n}", f"result {n}")], name=str(n)) for n in range(2))
    return [user("Bill them."), *(message for each in turns for message in each), assistant("Done."), user("Sure?")]


@every_form
def test_each_fault_is_mended_and_told(form, caplog):
    whole = history_in(form)
    faults = {
        "1 call without a result": [*whole[:2], *whole[3:]],
        "1 result without a call": [whole[0], *whole[2:]],
        "1 result out of place": [*whole[:2], user("Hurry."), *whole[2:]],
    }
    for fault, history in faults.items():
        before = copy.deepcopy(history)
        with lasthop.run("billing") as run:
            fitted = run.fit(history, LIMIT)
            assert run.fit(history, LIMIT) == run.fit(fitted, LIMIT) == fitted
        assert history == before
        if form == "responses" and "place" in fault:  # that API takes a result anywhere after its call
            assert (fitted, findings(run)) == (history, {})
            continue
        assert_valid(form, fitted)
        assert "repaired in 1 place," in said(fitted[0])
        assert (UNKNOWN in said(fitted), "result 0" in said(fitted)) == ("1 call" in fault, "place" in fault)
        assert f"had {fault}," in findings(run)["history_repaired"]
        assert caplog.text.count(fault) == 1


@every_form
@settings(max_examples=25)
@given(data=st.data())
def test_whatever_is_dropped_doubled_or_put_between_the_output_is_valid(form, data):
    history = [user("Go.")]
    for number in range(3):
        ids = [f"{data.draw(st.sampled_from(['same', number]))}_{at}" for at in range(data.draw(st.integers(1, 3)))]
        for message in turn(form, [(id, "found") for id in ids], name=str(number)):
            is_result = "found" in said(message)
            history += data.draw(
                st.sampled_from([[message], [], [user("Well?"), message], [message] * (1 + is_result)])
            )
    with lasthop.run("billing") as run:
        fitted = run.fit(history, LIMIT)
        assert run.fit(fitted, LIMIT) == fitted
    if form == "anthropic":  # it takes a turn's results in any order, and joins messages of one role
        fitted = joined(fitted)
    assert_valid(form, fitted)


def joined(messages):
    turns = []
    for message in messages:
        blocks = [{"type": "text"}] if isinstance(message["content"], str) else message["content"]
        if turns and turns[-1]["role"] == message["role"]:
            blocks = turns.pop()["content"] + blocks
        turns.append({"role": message["role"], "content": blocks})
    for each in turns:
        kinds = [block["type"] != "tool_result" for block in each["content"]]
        assert kinds == sorted(kinds)
        each["content"].sort(key=lambda block: block.get("id") or block.get("tool_use_id") or "")
    return turns


def test_what_providers_take_is_left_alone():
    call, results = turn("anthropic", [("a", "one"), ("b", "two")])
    output = {"type": "function_call_output", "call_id": "held", "output": "found"}
    for history in (
        [output, user("Go on.")],
        [user("Go."), {"type": "item_reference", "id": "fc_1"}, output],
        [user("Go."), call, *(user([block]) for block in results["content"])],
        [user("Go."), assistant([{"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}])],
        [
            user("Go."),
            {**assistant(""), "tool_calls": [{"function": {"name": "look"}}]},
            {"role": "tool", "content": "x"},
        ],
    ):
        with lasthop.run("billing") as run:
            assert run.fit(history, LIMIT) == history
        assert findings(run) == {}


def test_a_real_result_takes_the_place_of_the_unknown_one():
    question, call, result = [user("Go."), *turn("chat", [("a", "found")])]
    with lasthop.run("billing") as run:
        assert run.fit([*run.fit([question, call], LIMIT), result], LIMIT)[1:] == [question, call, result]


def test_a_call_whose_result_cannot_say_unknown_becomes_text():
    thought, click = {"type": "reasoning", "id": "rs", "summary": []}, {"type": "computer_call", "call_id": "c"}
    with lasthop.run("billing") as run:
        _, question, told, last = run.fit([user("Pay."), thought, click, user("Well?")], LIMIT)
    assert (question, told["role"], UNKNOWN in told["content"], last) == (
        user("Pay."),
        "assistant",
        True,
        user("Well?"),
    )


def test_a_write_whose_result_was_lost_is_listed_as_done(store):
    with attempt():
        Billing().create_bill("Acme")
    with attempt(task="message-2") as run:
        fitted = run.fit([user("Bill Acme."), turn("chat", [("a", "")])[0], user("Well?")], LIMIT)
    assert "Already done:\n- Draft bill for Acme" in fitted[0]["content"]
    assert json.loads(fitted[3]["content"])["outcome"] == "unknown"


def test_an_unknown_result_is_neither_an_error_nor_a_success(provider):
    with pytest.raises(lasthop.Halt), attempt(policy=lasthop.Policy(after={"create_bill": "look_up"})) as run:
        chat = Chat(provider)
        chat.look_up("Acme")
        chat.messages = run.fit(chat.messages[:-1], LIMIT)
        chat.turn()
        Billing().create_bill("Acme")
    assert list(findings(run)) == ["history_repaired"]
