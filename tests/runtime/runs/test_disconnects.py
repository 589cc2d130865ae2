"""A reader that goes away does not cut a write in the middle."""

import asyncio
import contextvars
import threading

import anyio
import httpx2
import pytest
from starlette.applications import Starlette
from starlette.responses import StreamingResponse
from starlette.routing import Route

import lasthop
from tests.support.processes import eventually
from tests.support.servers import serving
from tests.support.wire import TLS

pytestmark = pytest.mark.sqlite_only
NEVER = 3600


class Bank:
    """A payment ends only when it is let through."""

    def __init__(self):
        self.began, self.paid, self.may_end = [], [], threading.Event()

        @lasthop.tool(effect="write")
        async def pay(vendor: str) -> str:
            self.began.append(vendor)
            await until(self.may_end.is_set)
            self.paid.append(vendor)
            return "paid"

        self.pay = pay


async def until(condition):
    while not condition():
        await asyncio.sleep(0.005)


async def read(items):
    return [item async for item in items]


def outcome():
    verdict = lasthop.session("s").status()
    return verdict.state, verdict.cause, [effect.status for effect in verdict.side_effects]


async def one_after_the_other(bank):
    await bank.pay("Acme")
    await bank.pay("Birch")


async def in_a_task_group(bank):
    async with anyio.create_task_group() as group:
        group.start_soon(one_after_the_other, bank)


async def in_a_child_run(bank):
    async with lasthop.run("payer"):
        await one_after_the_other(bank)


async def then_waiting(bank):
    await bank.pay("Acme")
    await asyncio.sleep(NEVER)


@pytest.mark.parametrize("work", [one_after_the_other, in_a_task_group, in_a_child_run, then_waiting])
def test_a_write_under_way_ends_and_no_other_begins(store, work):
    bank = Bank()

    async def answer():
        yield "Paying."
        await work(bank)

    async def main():
        reader = asyncio.create_task(read(lasthop.stream(answer(), "chat", session="s", task="t")))
        await until(lambda: bank.began)
        reader.cancel()
        await asyncio.sleep(0.05)
        bank.may_end.set()
        with pytest.raises(asyncio.CancelledError):
            await reader
        assert bank.paid == bank.began == ["Acme"]

    asyncio.run(main())
    assert outcome() == ("cancelled", "client_disconnected", ["done"])


def test_a_browser_that_goes_away_leaves_no_doubt(store):
    bank, has_left = Bank(), threading.Event()

    async def answer():
        yield "Paying."
        await one_after_the_other(bank)

    class Noticing(StreamingResponse):
        async def listen_for_disconnect(self, receive):
            await super().listen_for_disconnect(receive)
            asyncio.get_running_loop().call_later(0.05, has_left.set)

    def endpoint(request):
        return Noticing(lasthop.stream(answer(), "chat", session="s", task="t"))

    with serving(Starlette(routes=[Route("/", endpoint)])) as origin:
        with httpx2.stream("GET", origin, verify=TLS):
            eventually(lambda: bank.began)
        assert has_left.wait(20)
        bank.may_end.set()
        eventually(lambda: outcome()[0] != "running")
    assert outcome() == ("cancelled", "client_disconnected", ["done"])


def test_a_write_in_the_background_can_report_its_progress_to_nobody(store):
    async def answer():
        progress = asyncio.Queue(1)

        @lasthop.tool(effect="write")
        async def pay() -> str:
            for step in range(5):
                await progress.put(step)
            return "paid"

        async with asyncio.TaskGroup() as group:
            group.create_task(pay())
            while True:
                yield await progress.get()

    async def main():
        items = lasthop.stream(answer(), "chat", session="s", task="t")
        assert await anext(items) == 0
        await items.aclose()

    asyncio.run(main())
    assert outcome() == ("cancelled", "client_disconnected", ["done"])


def test_a_write_that_fails_meanwhile_does_not_swallow_the_cancellation(store):
    began = []

    @lasthop.tool(effect="write")
    async def pay() -> str:
        began.append(True)
        await until(lambda: len(began) > 1)
        raise KeyError("no such account")

    async def answer():
        yield await pay()

    async def main():
        reader = asyncio.create_task(read(lasthop.stream(answer(), "chat", session="s", task="t")))
        await until(lambda: began)
        reader.cancel()
        await asyncio.sleep(0.05)
        began.append(True)
        await asyncio.wait([reader])
        return reader.cancelled()

    assert asyncio.run(main())


def test_a_second_cancellation_cuts_the_write(store):
    bank = Bank()

    async def answer():
        yield await bank.pay("Acme")

    async def main():
        reader = asyncio.create_task(read(lasthop.stream(answer(), "chat", session="s", task="t")))
        await until(lambda: bank.began)
        for _ in range(2):
            reader.cancel()
            await asyncio.sleep(0.02)
        with pytest.raises(asyncio.CancelledError):
            await reader

    asyncio.run(main())
    assert outcome() == ("cancelled", "client_disconnected", ["in_doubt"])


def test_the_generators_own_timeout_still_cuts_a_write(store):
    bank = Bank()

    async def answer():
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(None) as limit:
                waiting = asyncio.create_task(until(lambda: bank.began))
                waiting.add_done_callback(lambda _: limit.reschedule(0))
                await bank.pay("Acme")
        yield "Too slow."

    assert asyncio.run(read(lasthop.stream(answer(), "chat", session="s", task="t"))) == ["Too slow."]
    assert outcome()[2] == ["in_doubt"]


def test_a_stream_inside_a_write_does_not_wait_for_that_write(store):
    async def words():
        while True:
            yield "word"

    @lasthop.tool(effect="write")
    async def publish() -> str:
        items = lasthop.stream(words(), "writer")
        word = await anext(items)
        await items.aclose()
        return word

    async def main():
        async with lasthop.run("chat", session="s", task="t"):
            return await publish()

    assert asyncio.run(main()) == "word"


def test_a_generator_keeps_its_context_and_its_cancel_scope_over_its_steps(store):
    user = contextvars.ContextVar("user")

    async def answer():
        yield user.get()
        token = user.set("inner")
        with anyio.move_on_after(NEVER):
            yield user.get()
            yield user.get()
        user.reset(token)

    async def main():
        user.set("reader")
        return await read(lasthop.stream(answer(), "chat", session="s"))

    assert asyncio.run(main()) == ["reader", "inner", "inner"]
    assert outcome()[0] == "finished"


def test_an_error_that_the_reader_throws_in_stops_the_run(store):
    async def answer():
        yield "word"

    async def main():
        items = lasthop.stream(answer(), "chat", session="s")
        await anext(items)
        await items.athrow(KeyError("no such chat"))

    with pytest.raises(KeyError):
        asyncio.run(main())
    assert outcome()[:2] == ("stopped", "application_error")
