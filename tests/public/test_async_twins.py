"""The async forms of the calls that wait for the store."""

import asyncio

import pytest

import lasthop
from tests.support.billing import Billing, attempt


def test_a_runs_numbers_and_its_sessions_status(store):
    async def main():
        for task in ("message-1", "message-2", "message-2"):
            async with attempt(task=task) as run:
                numbers = await run.anumber(), await run.aattempt()
        return run.id, numbers, await lasthop.session("chat").astatus()

    run_id, numbers, status = asyncio.run(main())
    assert numbers == (3, 2)
    assert (status.run_id, status.state) == (run_id, "finished")


def test_cancel_stops_the_sessions_run_before_its_next_write(store):
    billing = Billing()

    async def main():
        async with attempt():
            await lasthop.session("chat").acancel()
            await billing.acreate_bill("Acme")

    with pytest.raises(lasthop.Halt):
        asyncio.run(main())
    assert (lasthop.session("chat").status().state, billing.bills) == ("cancelled", [])


def test_forget_deletes_a_writes_result(store):
    billing = Billing()
    with attempt():
        billing.create_bill("Acme")
    asyncio.run(lasthop.session("chat").aforget())
    with pytest.raises(lasthop.Halt) as raised, attempt():
        billing.create_bill("Acme")
    assert raised.value.cause == "result_unavailable"
