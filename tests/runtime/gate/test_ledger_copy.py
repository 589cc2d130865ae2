"""An attempt decides from its copy of the ledger. Whatever changed behind its back must still count."""

import threading
from contextlib import suppress
from contextvars import Context

import pytest

import lasthop
from tests.support.billing import Billing, attempt

pytestmark = pytest.mark.usefixtures("short_catch_up")


def meanwhile(work, **options):
    def in_its_own_attempt():
        with suppress(TimeoutError), attempt(**options):
            work()

    Context().run(in_its_own_attempt)


def test_a_write_that_another_attempt_made_meanwhile_is_served(store):
    billing = Billing()
    with attempt():
        billing.create_bill("Acme")
        meanwhile(lambda: [billing.create_bill("Acme"), billing.create_bill("Globex")])
        assert billing.create_bill("Globex") == {"bill": 2}
        assert billing.create_bill("Initech") == {"bill": 3}
    assert [vendor for vendor, _ in billing.bills] == ["Acme", "Globex", "Initech"]


def test_a_doubt_that_arose_meanwhile_in_the_session_holds_the_next_write(store):
    billing = Billing()

    @lasthop.tool(effect="write", scope="session")
    def pay() -> None:
        raise TimeoutError

    with pytest.raises(lasthop.Halt) as raised, attempt():
        billing.create_bill("Acme")
        meanwhile(pay, task="message-2")
        billing.create_bill("Globex")
    assert raised.value.cause == "effect_in_doubt"
    assert billing.bills == [("Acme", 0)]


def test_a_result_that_comes_after_forget_is_not_kept(store):
    @lasthop.tool(effect="write")
    def export() -> dict:
        lasthop.session("chat").forget()
        return {"address": "1 Main Street"}

    with attempt():
        export()
    with pytest.raises(lasthop.Halt) as raised, attempt():
        export()
    assert raised.value.cause == "result_unavailable"


def test_results_that_a_crash_took_back_do_not_hide_the_next_intent(store):
    paid, is_paying, may_end = [], threading.Event(), threading.Event()

    @lasthop.tool(effect="write")
    def add_owner() -> None:
        synced.extend(store.sql("SELECT revision, status, body, id FROM lasthop_effects ORDER BY revision"))

    @lasthop.tool(effect="write")
    def open_account() -> None:
        add_owner()

    @lasthop.tool(effect="write")
    def pay() -> None:
        paid.append(1)
        if len(paid) == 1:
            is_paying.set()
            may_end.wait(60)

    def pay_in_a_second_attempt():
        with attempt() as second:
            second.account_for(*(id for (id,) in store.sql("SELECT id FROM lasthop_effects")))
            pay()

    lasthop.init(write_wait=0)
    synced, other = [], threading.Thread(target=pay_in_a_second_attempt)
    with pytest.raises(lasthop.Halt) as raised, attempt():
        open_account()
        # What recovery leaves of the unsynced results.
        for row in synced:
            store.sql(
                "UPDATE lasthop_effects SET revision = {}, status = '{}', body = '{}' WHERE id = '{}'".format(*row)
            )
        store.sql(f"UPDATE lasthop_counters SET value = {synced[-1][0]} WHERE name LIKE 'ledger:%'")
        Context().run(other.start)
        try:
            assert is_paying.wait(60)
            pay()
        finally:
            may_end.set()
            other.join()
    assert (raised.value.cause, paid) == ("effect_in_flight", [1])
