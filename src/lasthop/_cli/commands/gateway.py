"""`lasthop gateway`"""

import asyncio
import secrets
import signal
import socket
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from lasthop._cli.listening import listen, name_of, warn_if_exposed
from lasthop._cli.options import Host, Port, Upstreams, Url
from lasthop._cli.output import fail, say
from lasthop._facts.errors import StoreError, missing_extra
from lasthop._facts.vocabulary import Mode
from lasthop._runtime.base.settings import Settings
from lasthop._runtime.journal import process
from lasthop._runtime.journal.libraries import load_prices

if TYPE_CHECKING:
    from lasthop._gateway.server import Gateway

MAX_BODY_MB, MAX_RUNS = 100, 2000


def gateway(
    upstream: Upstreams = None,
    port: Port = 8766,
    host: Host = "127.0.0.1",
    public_url: Annotated[
        str | None, typer.Option(help="Where clients reach this very gateway. By default as they have asked for it.")
    ] = None,
    max_body_mb: Annotated[float, typer.Option(min=0.001, max=4096, help="A larger request gets 413.")] = MAX_BODY_MB,
    max_runs: Annotated[int, typer.Option(min=1, help="How many runs may be open.")] = MAX_RUNS,
    drain: Annotated[float, typer.Option(min=0, help="Seconds for which open runs may go on after SIGTERM.")] = 25,
    url: Url = None,
) -> None:
    """Guard the runs of programs in any language: their model requests and their tools."""
    settings = Settings.load(url=url, serverless=False)
    try:
        from lasthop._gateway.server import Gateway, GatewayOptions
        from lasthop._gateway.upstreams import USUAL, is_plain_url, upstreams_from
    except ModuleNotFoundError as error:
        raise missing_extra("lasthop gateway", "gateway", error) from None
    if settings.mode is Mode.OFF:
        fail("LASTHOP_MODE is off. For a gateway that never intervenes, set it to observe.", 2)
    if public_url is not None and not is_plain_url(public_url):
        fail("--public-url takes an http or https URL without a password or a query.", 2)
    upstreams = upstreams_from(upstream or map("=".join, USUAL.items()))
    token, listener = settings.client_token or secrets.token_urlsafe(24), listen(host, port)
    recorder = process.configure(settings)
    say(f"Recording in {settings.url}")
    try:
        recorder.connector.open(10)
    except StoreError as error:
        say((f"{error}. No run opens until it can be used.", "yellow"))
    load_prices()
    for name, each in upstreams.items():
        say(f"Upstream {name}: {each.url}")
    warn_if_exposed(listener)
    say("For your application:")
    say((f"  export LASTHOP_GATEWAY_URL=http://{name_of(listener, host)}:{listener.getsockname()[1]}", "bold"))
    if settings.client_token is None:
        say((f"  export LASTHOP_CLIENT_TOKEN={token}", "bold"))
        say(("That token holds until this gateway stops. Set LASTHOP_CLIENT_TOKEN for a lasting one.", "dim"))
    options = GatewayOptions(upstreams, token, max_body_mb, max_runs, public_url and public_url.rstrip("/"))
    with suppress(KeyboardInterrupt):
        asyncio.run(_until_told_to_stop(Gateway(recorder, options), listener, drain))


async def _until_told_to_stop(server: "Gateway", listener: socket.socket, drain_s: float) -> None:
    is_told, loop = asyncio.Event(), asyncio.get_running_loop()
    signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(is_told.set))
    async with server.serving(listener):
        await is_told.wait()
        with suppress(TimeoutError):
            await asyncio.wait_for(server.drain(), drain_s)
