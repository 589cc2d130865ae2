"""A client that goes away is no failure of the application. The agent's own connections are another matter."""

import asyncio
import threading
from contextlib import suppress

import pytest
from aiohttp import web
from starlette.applications import Starlette
from starlette.routing import WebSocketRoute
from starlette.websockets import WebSocketDisconnect
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect
from websockets.sync.server import serve

import lasthop
from tests.support import scenes
from tests.support.billing import attempt
from tests.support.ports import free_port
from tests.support.processes import eventually
from tests.support.servers import serving

GONE = ("cancelled", "client_disconnected")


def ending(session="chat"):
    def ended():
        verdict = lasthop.session(session).status()
        return verdict and verdict.state != "running" and (verdict.state, verdict.cause)

    return eventually(ended)


async def _listening(socket, run):
    await socket.receive_text()


async def _sending_after_another_has_heard(socket, run):
    await socket.receive()
    await socket.send_text("more")


async def _in_a_task_group_and_a_stage(socket, run):
    with run.stage("relay"):
        async with asyncio.TaskGroup() as group:
            group.create_task(socket.receive_text())


async def _in_a_tool(socket, run):
    @lasthop.tool(effect="read")
    async def ask_the_user():
        await socket.receive_text()

    await ask_the_user()


async def _after_the_answer(socket, run):
    await lasthop.aacknowledge(run.block().propose("Billed.").emitted(), "rendered")
    await socket.receive_text()


def test_a_websocket_that_closes_inside_a_run_is_an_interruption():
    ways = (_listening, _sending_after_another_has_heard, _in_a_task_group_and_a_stage, _in_a_tool, _after_the_answer)
    by_name = {way.__name__: way for way in ways}

    async def talk(socket):
        await socket.accept()
        with suppress(Exception):
            async with attempt(session=socket.path_params["way"]) as run:
                await by_name[run.session](socket, run)

    with serving(Starlette(routes=[WebSocketRoute("/{way}", talk)])) as origin:
        for name in by_name:
            with connect(f"{origin.replace('http', 'ws')}/{name}", proxy=None):
                pass
        assert {name: ending(name) for name in by_name} == dict.fromkeys(by_name, GONE)
    early, late = (str(lasthop.session(name).notice()) for name in ("_listening", "_after_the_answer"))
    assert early.startswith("Interrupted\nThe connection closed before the answer was complete")
    assert "has been shown" in late
    assert "before the answer" not in late


@pytest.mark.filterwarnings("ignore:ConnectionClosed.code is deprecated")
def test_only_the_servers_end_of_a_closed_connection_counts():
    def handle(connection):
        if connection.request.path == "/user":
            with suppress(ConnectionClosed), attempt(session="server"):
                connection.recv()

    with serve(handle, "127.0.0.1", port := free_port()) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with connect(f"ws://127.0.0.1:{port}/user", proxy=None):
            pass
        with connect(f"ws://127.0.0.1:{port}/", proxy=None) as own, pytest.raises(ConnectionClosed), attempt():
            own.recv()
        assert (ending("server"), ending()) == (GONE, ("stopped", "application_error"))


def test_aiohttp_cannot_write_to_a_client_that_has_gone():
    async def talk(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        with suppress(ConnectionResetError), attempt():
            await socket.receive()
            await socket.send_str("more")
        return socket

    def visit(port):
        with connect(f"ws://127.0.0.1:{port}/", proxy=None):
            pass
        return ending()

    async def main():
        app = web.Application()
        app.router.add_get("/", talk)
        await (runner := web.AppRunner(app)).setup()
        await web.TCPSite(runner, "127.0.0.1", port := free_port()).start()
        try:
            return await asyncio.to_thread(visit, port)
        finally:
            await runner.cleanup()

    assert asyncio.run(main()) == GONE


def test_a_disconnect_hides_no_fault_beside_it():
    scenes.crashed(ExceptionGroup("both", [WebSocketDisconnect(), KeyError("account")]))
    assert ending() == ("stopped", "application_error")
