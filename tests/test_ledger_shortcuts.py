"""An attempt decides from its copy of the ledger. Whatever changed behind its back must still count."""

from contextlib import suppress
from contextvars import Context

import pytest

import lasthop
from lasthop._runtime.tools import write_gate
from tests.support.billing import Billing, attempt


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(write_gate, "CATCH_UP_S", 0.02)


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
