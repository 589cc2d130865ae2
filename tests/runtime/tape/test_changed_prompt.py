"""Resume when a time, an id or retrieved text has changed the prompt."""

from contextlib import suppress

import pytest

import lasthop
from lasthop.testing import Call, Reply
from tests.support.agents import AGENTS
from tests.support.billing import RATE_LIMITED, Billing, attempt, bill, model
from tests.support.talks import LIMITED, bills, last_result, talk, try_once

pytestmark = [pytest.mark.sqlite_only, pytest.mark.usefixtures("short_catch_up")]


@pytest.mark.parametrize("agent", AGENTS)
def test_a_time_in_the_users_message_does_not_defeat_resume(store, provider, agent):
    billing = Billing()
    for time, script in (
        ("9:00", model([bill()], [bill("Birch")], then=RATE_LIMITED)),
        ("9:05", model([bill("Acme Inc")], [bill("Birch Ltd")])),
    ):
        provider.play(script)
        with suppress(Exception), attempt() as run:
            AGENTS[agent](provider, [billing.create_bill], f"It is {time}. Bill them.", "sync")
    verdict = lasthop.why(run.id)
    assert ([vendor for vendor, _ in billing.bills], verdict.state, verdict.prompt_differed) == (
        ["Acme", "Birch"],
        "finished",
        True,
    )
    assert [turn.served for turn in verdict.turns] == [True, True, False]


@pytest.mark.parametrize("asks_again", [False, True])
def test_a_call_that_never_ran_is_stale_at_once_and_the_user_is_told(store, provider, asks_again):
    billing, turn = Billing(), [bill(), bill("Birch")]
    try_once(provider, model(turn), {"create_bill": lambda **given: billing.create_bill(**given) and 1 / 0}, "9:00")
    run = try_once(
        provider, model(turn, *[turn[1:]] * asks_again, then=LIMITED), {"create_bill": billing.create_bill}, "9:05"
    )
    assert len(billing.bills) == 1 + asks_again
    assert [(each.summary, each.reason) for each in run.notice().not_done] == [("Draft bill for Birch", "stale")] * (
        not asks_again
    )


@pytest.mark.parametrize("options", [{"accepts_key": True}, {"reconcile": lambda call: lasthop.NOT_APPLIED}])
def test_a_doubt_is_not_sent_again_for_another_prompt(store, provider, options):
    tries = []
    tools = {
        "create_bill": lasthop.tool(effect="write", name="create_bill", **options)(
            lambda vendor: tries.append(1) or 1 / 0
        )
    }
    for time in ("9:00", "9:05"):
        try_once(provider, bills("Acme"), tools, time)
    assert (len(tries), last_result(provider)["error"]) == (1, "stale")


def test_it_needs_an_earlier_attempt_with_just_one_such_conversation(store, provider):
    tools = {"create_bill": Billing().create_bill}
    with attempt():
        for vendor in ("Acme", "Birch"):
            provider.play(bills(vendor))
            talk(provider, tools, f"Bill {vendor} at 9:00.")
    run = try_once(provider, [Reply("Done.")], tools, "Bill Birch at 9:05.")
    assert [turn.served for turn in lasthop.why(run.id).turns] == [False]


def test_it_is_done_once_and_not_after_a_write_is_accounted_for(store, provider):
    billing = Billing()
    tools = {"create_bill": billing.create_bill}
    first = try_once(provider, bills("Acme", then=LIMITED), tools, "Bill Acme at 9:00.")
    with attempt() as run:
        run.account_for(lasthop.why(first.id).side_effects[0].id)
        provider.play([Reply("Done.")])
        talk(provider, tools, "Anything else?")
    assert not lasthop.why(run.id).prompt_differed
    with attempt():
        for vendor in ("Acme", "Birch"):
            provider.play(model([Call("create_bill", {"vendor": vendor})]))
            talk(provider, tools, f"Bill {vendor} at 9:05.")
    assert [vendor for vendor, _ in billing.bills] == ["Acme", "Birch"]


@pytest.mark.parametrize(("options", "is_promised"), [({}, True), ({"tape": False}, False), ({"resume": False}, False)])
def test_to_continue_is_promised_only_with_a_tape_to_serve(store, provider, options, is_promised):
    run = try_once(provider, bills("Acme", then=LIMITED), {"create_bill": Billing().create_bill}, **options)
    said = run.notice().retry_effect
    assert ("continues after" in said, "asks before doing anything else" in said) == (is_promised, not is_promised)
