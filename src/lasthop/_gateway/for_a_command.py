"""A gateway for as long as the command of `lasthop exec --gateway` runs."""

import asyncio
import os
import secrets
import socket
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager

from lasthop._facts import facts as f
from lasthop._facts.redaction import redact_id
from lasthop._facts.vocabulary import Blindness
from lasthop._gateway.held_run import HeldRun
from lasthop._gateway.routes import base_urls
from lasthop._gateway.server import Gateway, GatewayOptions
from lasthop._gateway.upstreams import USUAL, Upstream, upstreams_from
from lasthop._public.commands import CommandRun

_VARIABLES = {
    "openai": ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    "anthropic": ("ANTHROPIC_BASE_URL",),
    "gemini": ("GOOGLE_GEMINI_BASE_URL",),
}


def upstreams_of_the_environment() -> dict[str, Upstream]:
    """Where the command's requests would have gone."""
    urls = {name: next(filter(None, map(os.environ.get, each)), USUAL[name]) for name, each in _VARIABLES.items()}
    return upstreams_from(f"{name}={url}" for name, url in urls.items())


@contextmanager
def gateway_for(
    run: CommandRun, program: str, upstreams: Mapping[str, Upstream], max_body_mb: float, max_runs: int
) -> Iterator[dict[str, str]]:
    """Gives the variables that lead a command's requests into this run."""
    live, listener = run.live, socket.create_server(("127.0.0.1", 0))
    url, client_token = f"http://127.0.0.1:{listener.getsockname()[1]}", secrets.token_urlsafe(24)
    gateway = Gateway(run.recorder, GatewayOptions(upstreams, client_token, max_body_mb, max_runs))
    # It declares no tools, and only its model requests are seen.
    live.put(f.Attached(live.next_seq(), live.now(), os.getpid()))
    live.put(f.BlindSpot(live.next_seq(), live.now(), Blindness.SUBPROCESS, redact_id(os.path.basename(program))))
    token, has_ended = secrets.token_urlsafe(24), Future[None]()
    gateway.runs.hold(HeldRun(live, has_lease=False), token)

    async def serve() -> None:
        async with gateway.serving(listener):
            await asyncio.wrap_future(has_ended)

    thread = threading.Thread(target=asyncio.run, args=(serve(),), name="lasthop-gateway", daemon=True)
    thread.start()
    variables = {"LASTHOP_GATEWAY_URL": url, "LASTHOP_CLIENT_TOKEN": client_token}
    for name, base_url in base_urls(url, token, upstreams).items():
        variables |= dict.fromkeys(_VARIABLES.get(name, (f"{name.upper().replace('-', '_')}_BASE_URL",)), base_url)
    try:
        yield variables
    finally:
        has_ended.set_result(None)
        thread.join()
