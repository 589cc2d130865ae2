"""A person's decisions: none is lost, a mistake can be undone, and the task can go on afterwards."""

import enum
import json
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Literal

import pydantic
import pytest

import lasthop
from lasthop.testing import HttpError, Reply
from tests.support.billing import Billing, asks_for, attempt, bill, model, results_in, statuses
from tests.support.processes import cli, cli_json
from tests.support.scenes import crashed, diverged, in_doubt, payer, play

pytestmark = pytest.mark.usefixtures("short_catch_up")


def latest_effect(run):
    return lasthop.why(run.id).side_effects[-1].id


def test_a_decision_on_an_older_version_is_refused_and_names_who_decided(store):
    held = latest_effect(diverged())
    lasthop.decline(held, by="Ana", version=1)
    with pytest.raises(lasthop.InvalidDecision, match=r"Ana declined it at 20\d\d-"):
        lasthop.allow(held, by="Bob", version=1)
    with pytest.raises(lasthop.InvalidDecision, match="has no version 9"):
        lasthop.allow(held, by="Bob", version=9)
    billing = Billing()
    with attempt():
        assert billing.create_bill("Cedar", 1).code == "declined_by_person"
    assert billing.bills == []

    lasthop.allow(held, by="Bob", version=2)
    with attempt():
        billing.create_bill("Cedar", 1)
    assert billing.bills == [("Cedar", 1)]


@pytest.mark.sqlite_only
@pytest.mark.starts_processes
def test_the_command_keeps_every_decision_with_its_time(store):
    doubt = latest_effect(in_doubt())
    assert f"take-back {doubt}" in cli("effects", "resolve", doubt, "--not-happened", "--by", "Ana").stdout
    cli("effects", "take-back", doubt, "--by", "Ana", "--version", "2")
    lasthop.resolve(doubt, happened=True, by="Bob")
    (effect,) = cli_json("effects")
    said = [(each["decision"], each["by"]) for each in effect["decisions"]]
    assert said == [("not_happened", "Ana"), ("taken_back", "Ana"), ("happened", "Bob")]
    times = [each["at"] for each in effect["decisions"]]
    assert (times, effect["version"]) == (sorted(times), 4)


@pytest.mark.sqlite_only
@pytest.mark.starts_processes
def test_the_command_says_at_once_that_a_retry_needs_the_result(store):
    @lasthop.tool(effect="write")
    def refund(order: str) -> list[int]:
        raise TimeoutError

    def resolve(run, *more):
        return cli("effects", "resolve", latest_effect(run), "--happened", *more).stdout

    with suppress(TimeoutError), attempt(task="refund") as run:
        refund("A")
    assert "A retry also needs" in resolve(run)
    assert "A retry also needs" not in resolve(run, "--result", "[7]") + resolve(run) + resolve(in_doubt())
    with attempt(task="refund"):
        assert refund("A") == [7]


def test_it_did_not_happen_is_taken_back_until_a_retry_has_made_a_write(store):
    run, billing = in_doubt(), Billing()
    doubt = latest_effect(run)
    lasthop.resolve(doubt, happened=False)
    crashed()  # a retry that wrote nothing has not acted on it
    lasthop.take_back(doubt)
    assert (statuses(run), lasthop.why(run.id).retry_safety) == (["in_doubt"], "needs_decision")
    with pytest.raises(lasthop.Halt, match="may or may not have happened"), attempt():
        billing.create_bill()

    lasthop.resolve(doubt, happened=False, by="Ana")
    with attempt():
        billing.create_bill()
    with pytest.raises(lasthop.InvalidDecision, match="no longer be taken back: Ana said that it did not happen"):
        lasthop.take_back(doubt)


@pytest.mark.sqlite_only
def test_an_allowance_is_taken_back_until_it_is_used(store):
    run, billing = diverged(), Billing()
    held = latest_effect(run)
    with pytest.raises(lasthop.InvalidDecision, match="no decision to take back"):
        lasthop.take_back(held)
    lasthop.allow(held)
    lasthop.take_back(held)
    assert lasthop.why(run.id).retry_safety == "needs_decision"
    with pytest.raises(lasthop.Halt) as again, attempt():
        billing.create_bill("Cedar", 1)
    assert billing.bills == []

    lasthop.allow(again.value.effect_id)
    with attempt():
        # It now knows of the first bill, so the gate has no need of the allowance.
        billing.create_bill("Acme", 1)
        billing.create_bill("Cedar", 1)
    with pytest.raises(lasthop.InvalidDecision, match="no longer be taken back"):
        lasthop.take_back(again.value.effect_id)


@pytest.mark.sqlite_only
def test_an_unproven_failure_is_unproven_again_when_its_decision_is_taken_back(store):
    @lasthop.tool(effect="write")
    def pay() -> str:
        return "Payment failed: card declined"

    with attempt() as run:
        pay()
    lasthop.resolve(latest_effect(run), happened=False)
    lasthop.take_back(latest_effect(run))
    assert [(each.status, each.unproven) for each in lasthop.why(run.id).side_effects] == [("failed", True)]


@pytest.mark.sqlite_only
def test_the_model_is_told_of_a_declined_call_and_the_task_finishes(store):
    billing, told = Billing(), []
    play(model([bill("Acme")], then=HttpError.rate_limited()), billing)

    def other_path(request):
        if results_in(request) < 1:
            return asks_for(bill("Cedar"))
        told.append(json.loads(json.loads(request.body)["messages"][-1]["content"]))
        return Reply("Cedar's bill was declined.")

    held = play(other_path, billing, resume=False)
    lasthop.decline(latest_effect(held), by="Ana")
    verdict = lasthop.why(play(other_path, billing, resume=False).id)
    assert (verdict.state, billing.bills, verdict.findings) == ("finished", [("Acme", 1250)], [])
    assert (told[0]["error"], "A person declined" in told[0]["advice"]) == ("declined_by_person", True)
    assert [each.reason for each in verdict.not_done] == ["declined_by_person"]
    assert ([each.status for each in verdict.side_effects], lasthop.session("chat").notice()) == (
        ["done", "refused"],
        None,
    )


@pytest.mark.sqlite_only
def test_a_declined_call_does_not_run_even_where_the_gate_would_let_it(store):
    lasthop.decline(latest_effect(diverged()))
    billing = Billing(on_failure="raise")
    with attempt():
        billing.create_bill("Acme", 1)
        with pytest.raises(lasthop.ToolError, match="A person declined") as raised:
            billing.create_bill("Cedar", 1)
        billing.create_bill("Dale", 1)
    assert (billing.bills, raised.value.applied) == ([("Dale", 1)], False)


@pytest.mark.sqlite_only
def test_a_declined_repeat_leaves_the_first_write_served(store):
    billing, results = Billing(), []
    with pytest.raises(lasthop.Halt) as halt, attempt():
        for vendor in ("open", "close", "open"):
            billing.create_bill(vendor)
    lasthop.decline(halt.value.effect_id)
    with attempt():
        results += [billing.create_bill(vendor) for vendor in ("open", "close", "open")]
    assert (results[:2], len(billing.bills)) == ([{"bill": 1}, {"bill": 2}], 2)
    assert "already done earlier" in results[2]["reason"]


@pytest.mark.sqlite_only
def test_a_call_that_was_held_twice_is_one_question(store):
    older, newer = latest_effect(diverged()), latest_effect(crashed(writes=["Cedar"]))
    lasthop.decline(newer, by="Ana", version=1)
    with pytest.raises(lasthop.InvalidDecision, match="Ana declined it"):
        lasthop.allow(older, by="Bob", version=1)

    billing = Billing()
    lasthop.allow(older), lasthop.allow(newer), lasthop.take_back(newer)
    with pytest.raises(lasthop.Halt) as halted, attempt():
        billing.create_bill("Cedar", 1)
    lasthop.allow(newer)
    with attempt():
        billing.create_bill("Cedar", 1)
    with pytest.raises(lasthop.InvalidDecision, match="has changed since you looked"):
        lasthop.decline(halted.value.effect_id, version=1)
    assert billing.bills == [("Cedar", 1)]


@pytest.mark.sqlite_only
def test_no_allowance_sends_a_write_again_that_came_to_be_in_doubt_after_its_refusal(store):
    crashed(writes=["Acme"])
    refused = []
    for _ in range(2):
        with pytest.raises(lasthop.Halt) as halted, attempt():
            payer()("Acme")
        refused.append(halted.value.effect_id)
    older, newer = refused
    lasthop.allow(newer)
    assert statuses(in_doubt()) == ["done", "refused", "refused", "in_doubt"]
    lasthop.allow(older)
    with pytest.raises(lasthop.Halt, match="may or may not have happened"), attempt():
        payer()("Acme")


@pytest.mark.sqlite_only
def test_a_declined_write_is_known_by_its_key_and_a_caller_that_takes_no_result_gets_an_exception(store):
    @lasthop.tool(effect="write", key=lambda vendor, note: vendor)
    def pay(vendor: str, note: str) -> None:
        raise AssertionError

    crashed(writes=["Acme"])
    with pytest.raises(lasthop.Halt) as halted, attempt():
        pay("Birch", "first words")
    lasthop.decline(halted.value.effect_id)
    with attempt():
        Billing().create_bill("Acme", 1)
        with pytest.raises(lasthop.ToolError, match="A person declined"):
            pay("Birch", "other words")


class Kind(enum.Enum):
    DRAFT = "draft"


@dataclass
class Line:
    amount: int


class Bill(pydantic.BaseModel):
    bill_id: int = pydantic.Field(alias="billId")
    kind: Kind
    lines: list[Line] = []


class Converted(pydantic.BaseModel):
    id: Annotated[str, pydantic.BeforeValidator(str)]
    note: str = None


class Chosen(pydantic.BaseModel):
    id: int = pydantic.Field(validation_alias=pydantic.AliasChoices("billId", "bill_id"))


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("returns", "wrong", "named", "right"),
    [
        (dict, [1], "is not of type 'object'", {"bill": 1}),
        (int, "seven", "is not of type 'integer'", 7),
        (float, "much", "is not of type 'number'", Decimal("1.5")),
        (Converted, {}, "'id' is a required", {"id": 41}),
        (Converted, Line(1), "'id' is a required", Converted(id="41")),
        (Chosen, [41], "is not of type 'object'", {"bill_id": 41}),
        (Literal["sent", "queued"], "made", "is not one of", "sent"),
        (list[Line], [{"amount": "much"}], r"at \$\[0\].amount", [{"amount": 5}]),
        (Line | None, {"sum": 1}, "Nothing was recorded", Line(1)),
        (Bill, {"billId": 1, "kind": "final"}, "Nothing was recorded", {"billId": 1, "kind": "draft"}),
        (Bill, {"kind": "draft"}, "Nothing was recorded", Bill(billId=1, kind=Kind.DRAFT, lines=[Line(2)])),
    ],
)
def test_a_result_must_fit_the_tools_return_type(store, returns, wrong, named, right):
    @lasthop.tool(effect="write")
    def pay() -> returns:
        raise TimeoutError

    with suppress(TimeoutError), attempt() as run:
        pay()
    with pytest.raises(lasthop.InvalidDecision, match=named):
        lasthop.resolve(latest_effect(run), happened=True, result=wrong)
    assert statuses(run) == ["in_doubt"]
    lasthop.resolve(latest_effect(run), happened=True, result=right)
    with attempt():
        assert pay() == pydantic.TypeAdapter(returns).validate_python(right)


@pytest.mark.sqlite_only
def test_the_result_of_a_done_write_is_checked_when_it_is_supplied_later(store):
    @lasthop.tool(effect="write")
    def pay() -> Line:
        return Line(1)

    with attempt() as run:
        pay()
    lasthop.session("chat").forget()
    with pytest.raises(lasthop.Halt, match="needed but not stored"), attempt():
        pay()
    done = lasthop.why(run.id).side_effects[0].id
    with pytest.raises(lasthop.InvalidDecision, match="'amount' is a required property"):
        lasthop.resolve(done, happened=True, result={})
