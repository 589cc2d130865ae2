"""A module that a background thread has half imported would be visible to the application."""

import sys

import pytest

from tests.support.processes import finish, python

APPLICATION = """
    import sys, threading

    def note(event, arguments):
        if event == "import" and threading.current_thread().name.startswith("lasthop-"):
            if not arguments[0].startswith("lasthop._"):
                print(arguments[0])

    sys.addaudithook(note)
    import asyncio, httpx, lasthop, lasthop.web

    @lasthop.tool(effect="write")
    async def pay(amount: int) -> dict:
        return {"paid": amount}

    async def main():
        async with lasthop.run("billing", session="chat", carry_over=60) as run, httpx.AsyncClient() as client:
            await client.post(f"{sys.argv[1]}/chat/completions", json={"model": "gpt-4o", "messages": []})
            await pay(1)
            await run.abriefing()
        lasthop.web.capture(ValueError("late"))
        assert lasthop.flush()
        print("cost", lasthop.why(run.id).usage.cost_usd > 0)

    asyncio.run(main())
"""


@pytest.mark.starts_processes
@pytest.mark.unmade_store
def test_nothing_is_imported_in_the_background(store, provider):
    assert python(APPLICATION, provider.base_url).stdout.splitlines() == ["cost True"]


@pytest.mark.starts_processes
@pytest.mark.parametrize("library", ["email.utils", "urllib.request", "asyncio", "subprocess"])
def test_hooks_hold_whichever_library_is_imported_first_after_init(library):
    source = f"import lasthop; lasthop.init(); import {library}, socket; print('connect' in vars(socket.socket))"
    done = finish([sys.executable, "-c", source])
    assert (done.stdout, done.stderr) == ("True\n", "")
