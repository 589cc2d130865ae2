"""The write gate's table, from plain code."""

import asyncio
import datetime
import decimal
import io
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import pydantic
import pytest

import lasthop
from lasthop._rules import gate
from tests.support.billing import Billing, attempt, statuses
from tests.support.processes import cli, cli_json

pytestmark = pytest.mark.usefixtures("short_catch_up")


@contextmanager
def halted(cause, **options):
    with pytest.raises(lasthop.Halt) as raised, attempt(**options) as run:
        yield run
    assert raised.value.cause == lasthop.why(run.id).cause == cause
    run.halt = raised.value


class Flaky:
    """Its write takes effect and then times out, until it is mended."""

    def __init__(self, **options):
        self.paid, self.keys, self.is_mended = [], [], False

        @lasthop.tool(effect="write", summary="Pay {vendor}", **options)
        def pay(vendor: str) -> dict:
            self.paid.append(vendor)
            self.keys.append(lasthop.idempotency_key())
            if not self.is_mended:
                raise TimeoutError
            return {"paid": vendor}

        self.pay = pay

    def leave_in_doubt(self, **options):
        with suppress(TimeoutError), attempt(**options) as run:
            self.pay("Acme")
        self.is_mended = True
        return lasthop.why(run.id).side_effects[0].id


def test_a_retry_gets_recorded_results_and_goes_on(store):
    billing = Billing()
    with suppress(OSError), attempt() as first:
        billing.create_bill("Acme", 1250)
        raise OSError
    assert lasthop.why(first.id).retry_safety == "resumes"
    with attempt() as second:
        assert billing.create_bill(amount=1250.0, vendor="Acme") == {"bill": 1}
        billing.create_bill("Birch")
    with attempt(task="message-2"):
        billing.create_bill("Acme", 1250)
    assert [vendor for vendor, _ in billing.bills] == ["Acme", "Birch", "Acme"]
    assert (statuses(second), lasthop.why(second.id).findings) == (["done", "done"], [])


def test_a_repeat_is_suppressed_but_after_another_write_it_halts(store):
    billing = Billing()
    with halted("repeated_write") as run:
        for vendor in ("open", "open", "close", "open"):
            billing.create_bill(vendor)
    verdict = lasthop.why(run.id)
    assert (len(billing.bills), [finding.code for finding in verdict.findings]) == (2, ["write_suppressed"])
    assert (statuses(run), verdict.retry_safety) == (["done", "done", "refused"], "needs_decision")

    lasthop.allow(run.halt.effect_id, by="ann")
    for _ in range(2):
        with attempt():
            for vendor in ("open", "close", "open"):
                billing.create_bill(vendor)
    assert [vendor for vendor, _ in billing.bills] == ["open", "close", "open"]


def test_a_repeatable_write_is_counted_by_occurrence_also_in_parallel(store):
    billing = Billing(repeatable=True)
    for times in (2, 3):
        with attempt():
            assert [billing.create_bill()["bill"] for _ in range(times)] == list(range(1, times + 1))
    with attempt(), ThreadPoolExecutor(5) as pool:
        list(pool.map(lambda _: billing.create_bill(), range(5)))
    assert len(billing.bills) == 5


def test_the_same_key_with_other_arguments_is_a_conflict(store):
    billing = Billing(key=lambda vendor, amount: vendor)
    with attempt():
        billing.create_bill("Acme", 1250)
    with halted("key_conflict"):
        billing.create_bill("Acme", 1300)
    assert billing.bills == [("Acme", 1250)]


@pytest.mark.starts_processes
def test_a_diverging_retry_is_held_until_it_is_allowed_or_accounted_for(store):
    billing = Billing()
    with attempt() as first:
        billing.create_bill("Acme")
    with halted("retry_diverged") as second:
        billing.create_bill("Birch")
    assert 'already did "Draft bill for Acme"' in str(second.halt)
    assert f"lasthop effects allow {second.halt.effect_id}" in str(second.halt)
    assert "Held back: Draft bill for Birch" in cli("why").stdout

    cli("effects", "allow", second.halt.effect_id, "--by", "ann")
    assert lasthop.why(second.id).retry_safety == "resumes"
    with halted("retry_diverged"):
        billing.create_bill("Birch")
        billing.create_bill("Cedar")
    with attempt() as informed:
        informed.account_for(*(effect.id for effect in lasthop.why(first.id).side_effects))
        billing.create_bill("Cedar")
    assert [vendor for vendor, _ in billing.bills] == ["Acme", "Birch", "Cedar"]
    assert [effect["decided_by"] for effect in cli_json("effects", "--status", "refused")] == [None, "ann"]


@pytest.mark.starts_processes
def test_doubt_holds_every_write_until_a_person_resolves_it(store):
    flaky, billing = Flaky(), Billing()
    effect_id = flaky.leave_in_doubt()
    for write, why in (
        (lambda: flaky.pay("Acme"), '"Pay Acme" was not run again, because its earlier call may'),
        (billing.create_bill, 'was not run, because "Pay Acme" may'),
    ):
        with halted("effect_in_doubt") as run:
            write()
        assert why in str(run.halt)
        assert f"lasthop effects resolve {effect_id} --happened" in str(run.halt)
    assert [effect["summary"] for effect in cli_json("effects", "--status", "in_doubt")] == ["Pay Acme"]

    cli("effects", "resolve", effect_id, "--happened", "--result", '{"paid": "by phone"}')
    with attempt():
        assert flaky.pay("Acme") == {"paid": "by phone"}
        billing.create_bill()
    assert (flaky.paid, len(billing.bills)) == (["Acme"], 1)
    with pytest.raises(lasthop.InvalidDecision, match="is done"):
        lasthop.resolve(effect_id, happened=False)
    with pytest.raises(lasthop.InvalidDecision, match="Only a refused call"):
        lasthop.allow(effect_id)
    with pytest.raises(lasthop.NotFound):
        lasthop.allow("0123456789")


@pytest.mark.parametrize(("happened", "payments"), [(True, 1), (False, 2)])
def test_resolving_needs_no_result(store, happened, payments):
    flaky = Flaky()
    asyncio.run(lasthop.aresolve(flaky.leave_in_doubt(), happened=happened))
    with attempt():
        assert isinstance(flaky.pay("Acme"), dict)
    assert len(flaky.paid) == payments


async def found_later(call):
    return {"found": call.arguments["vendor"], "key": call.idempotency_key}


@pytest.mark.parametrize(
    ("reconcile", "payments"),
    [
        (found_later, 1),
        (lambda call: lasthop.NOT_APPLIED, 2),
        (lambda call: None, None),
        (lambda call: 1 / 0, None),
        (lambda call: {"error": "search is down"}, None),
        (lambda call: [], None),
    ],
)
def test_reconcile_settles_doubt_only_with_evidence(store, reconcile, payments):
    flaky = Flaky(reconcile=reconcile)
    flaky.leave_in_doubt()
    with attempt() if payments else halted("effect_in_doubt"):
        result = flaky.pay("Acme")
        assert result == ({"found": "Acme", "key": flaky.keys[0]} if payments == 1 else {"paid": "Acme"})
    assert len(flaky.paid) == (payments or 1)


def test_a_write_whose_caller_got_an_error_is_unaccounted_for_even_in_its_own_attempt(store):
    flaky, billing = Flaky(reconcile=found_later), Billing()
    with halted("retry_diverged") as run:
        with suppress(TimeoutError):
            flaky.pay("Acme")
        billing.create_bill()
    assert statuses(run) == ["done", "refused"]


def test_a_doubt_is_driven_again_under_its_key_while_the_key_is_young(store, monkeypatch):
    flaky = Flaky(accepts_key=True)
    flaky.leave_in_doubt()
    with monkeypatch.context() as patch, halted("effect_in_doubt"):
        patch.setattr(gate, "KEY_LIFE_S", 0)
        flaky.pay("Acme")
    with attempt() as run:
        flaky.pay("Acme")
        flaky.pay("Birch")
    assert flaky.keys[0] == flaky.keys[1] != flaky.keys[2]
    assert statuses(run) == ["done", "refused", "done"]


def test_a_second_drive_that_fails_does_not_clear_the_first_ones_doubt(store):
    errors = [TimeoutError(), lasthop.ToolError("unavailable", "refused the connection", applied=False)]

    @lasthop.tool(effect="write", accepts_key=True)
    def pay():
        raise errors.pop(0)

    for _ in range(2):
        with suppress(Exception), attempt() as run:
            pay()
    assert (errors, statuses(run)) == ([], ["in_doubt"])


@pytest.mark.parametrize(("scope", "is_held"), [("task", False), ("session", True)])
def test_doubt_holds_later_tasks_only_if_its_tool_says_so(store, scope, is_held):
    effect_id, billing = Flaky(scope=scope).leave_in_doubt(), Billing()
    with halted("effect_in_doubt", task="message-2") if is_held else attempt(task="message-2"):
        billing.create_bill()
    lasthop.resolve(effect_id, happened=True)
    with attempt(task="message-3"):
        billing.create_bill()
    assert len(billing.bills) == 2 - is_held


def test_a_double_click_waits_for_the_write_in_flight_but_not_for_ever(store):
    lasthop.init(write_wait=0.2)
    has_begun, may_end, calls = threading.Event(), threading.Event(), []

    @lasthop.tool(effect="write")
    def pay():
        calls.append(has_begun.set())
        may_end.wait()
        return "paid"

    def click():
        with attempt():
            return pay()

    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(click)
        has_begun.wait()
        with halted("effect_in_flight") as impatient:
            pay()
        assert lasthop.why(impatient.id).retry_safety == "resumes"
        lasthop.init(write_wait=60)
        second = pool.submit(click)
        time.sleep(0.2)
        may_end.set()
        assert (first.result(), second.result(), len(calls)) == ("paid", "paid", 1)


def test_parallel_writes_catch_up_in_any_order(store):
    billing = Billing()

    async def late(vendor, delay):
        async with lasthop.run("helper"):
            await asyncio.sleep(delay)
            return await billing.acreate_bill(vendor)

    async def main(vendors):
        async with attempt():
            await asyncio.gather(*(late(vendor, 0.3 if vendor == "Acme" else 0) for vendor in vendors))

    asyncio.run(main(["Acme", "Birch"]))
    asyncio.run(main(["Cedar", "Birch", "Acme"]))
    assert sorted(vendor for vendor, _ in billing.bills) == ["Acme", "Birch", "Cedar"]


def test_accounting_for_a_write_covers_those_inside_it_and_a_rerun_meets_them_again(store):
    billing, failures = Billing(), [lasthop.ToolError("busy", "later", applied=False)]

    @lasthop.tool(effect="write")
    def onboard():
        billing.create_bill("Acme")
        billing.create_bill("Birch")
        if failures:
            raise failures.pop()

    with attempt():
        with suppress(lasthop.ToolError):
            onboard()
        onboard()
    with attempt():
        onboard()
        billing.create_bill("Cedar")
    assert [vendor for vendor, _ in billing.bills] == ["Acme", "Birch", "Cedar"]


def test_keys_outlive_results(store):
    billing = Billing()
    with attempt() as first:
        billing.create_bill()
    lasthop.session("chat").forget()
    with halted("result_unavailable"):
        billing.create_bill()
    lasthop.resolve(lasthop.why(first.id).side_effects[0].id, happened=True, result={"bill": 1})
    with attempt():
        assert billing.create_bill() == {"bill": 1}
    assert len(billing.bills) == 1


class Invoice(pydantic.BaseModel):
    due: datetime.date = pydantic.Field(alias="dueDate")
    lines: list[tuple[str, decimal.Decimal]]


def test_a_recorded_result_comes_back_with_its_types(store):
    @dataclass
    class Local:
        invoice: Invoice

    invoice = Invoice(dueDate=datetime.date(2026, 1, 2), lines=[("fee", "12.50")])
    loose = {"at": datetime.datetime(2026, 1, 2, tzinfo=datetime.UTC), "ids": {1: (b"\xff", {2})}, "$": invoice}

    @lasthop.tool(effect="write")
    def annotated() -> list[Local]:
        return [Local(invoice)]

    @lasthop.tool(effect="write")
    def unannotated():
        return loose

    for _ in range(2):
        with attempt():
            assert (annotated(), unannotated()) == ([Local(invoice)], loose)


def test_a_result_that_is_not_data_is_never_replaced_by_its_text(store):
    connect = lasthop.tool(effect="write", name="connect")(lambda: threading.Lock())
    with attempt():
        connect()
    with halted("result_unavailable"):
        connect()


def test_objects_as_arguments_are_told_apart_by_their_attributes_not_their_addresses(store):
    class Order:
        def __init__(self, number):
            self.number = number

    shipped = []
    ship = lasthop.tool(effect="write", name="ship")(lambda order, pin: shipped.append(order.number))
    for _ in range(2):
        with attempt():
            for number, pin in ((1, "a"), (2, "a"), (2, "b")):
                ship(Order(number), pydantic.SecretStr(pin))
    assert shipped == [1, 2, 2]


def test_without_a_task_or_in_observe_mode_a_retry_may_duplicate(store):
    billing = Billing()
    with attempt(task=None) as untasked:
        billing.create_bill()
    lasthop.init(mode="observe")
    for _ in range(2):
        with attempt() as observed:
            billing.create_bill()
    assert len(billing.bills) == 3
    assert lasthop.why(untasked.id).retry_safety == lasthop.why(observed.id).retry_safety == "may_duplicate"


def test_plain_code_that_went_on_from_a_refused_write_does_so_again(store):
    calls = []

    @lasthop.tool(effect="write")
    def create_bill(vendor):
        calls.append(vendor)
        return "Error: no such vendor" if vendor == "Nobody" else "billed"

    for _ in range(2):
        with attempt():
            assert [create_bill(vendor) == "billed" for vendor in ("Acme", "Nobody", "Birch")] == [True, False, True]
    assert calls == ["Acme", "Nobody", "Birch"]


def test_a_call_that_only_looks_the_same_is_never_skipped_in_silence(store):
    class Account:
        def __init__(self):
            self._paid = []

        @lasthop.tool(effect="write")
        def pay(self, attachment=None):
            self._paid.append(attachment)

    first, second = Account(), Account()
    with halted("key_conflict"):
        for content in (b"a", b"a", b"b"):
            first.pay(io.BytesIO(content))
        second.pay(io.BytesIO(b"b"))
    assert (len(first._paid), second._paid) == (2, [])


def test_a_redacted_result_never_reaches_the_outside_world(store):
    charged = []
    save_card = lasthop.tool(effect="write", name="save_card")(lambda: {"token": "tok_opaque"})
    charge = lasthop.tool(effect="write", name="charge")(lambda card: charged.append(card))
    with attempt():
        save_card()
    with halted("result_unavailable"):
        charge(save_card()["token"])
    assert charged == []


@pytest.mark.starts_processes
def test_a_write_without_a_summary_is_named_by_its_redacted_arguments(store):
    with attempt():
        lasthop.tool(effect="write", name="add_user")(lambda name, password: None)("ann", "opaque")
    lasthop.flush()
    assert cli_json("effects")[0]["summary"] == "add_user(name=ann, password=[redacted])"
