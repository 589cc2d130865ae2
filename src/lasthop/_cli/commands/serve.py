"""`lasthop serve`"""

import ipaddress
import secrets
import socket
from contextlib import suppress
from typing import Annotated

import typer

from lasthop._cli.options import Reads, Url, Writes
from lasthop._cli.output import fail, say
from lasthop._facts.errors import StoreError, missing_extra
from lasthop._facts.vocabulary import Mode
from lasthop._runtime.base.settings import Settings
from lasthop._runtime.journal import process

DEFAULT_PORT = 8765


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = DEFAULT_PORT,
    host: Annotated[str, typer.Option(help="The address to listen on. By default this machine only.")] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A name by which it is reached. May be repeated.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, typer.Option(metavar="ORIGIN", help="A site that shows the notice. May be repeated.")
    ] = None,
    writes: Writes = None,
    reads: Reads = None,
    url: Url = None,
) -> None:
    """Serve the console, the notice and the API, and receive OTLP traces."""
    settings = Settings.load(
        url=url, mode=Mode.GUARD, allowed_hosts=allow_host, allowed_origins=allow_origin, writes=writes, reads=reads
    )
    try:
        import uvicorn

        from lasthop.web._access import AdminToken
        from lasthop.web._app import guarded, routed
    except ModuleNotFoundError as error:
        raise missing_extra("lasthop serve", "web", error) from None

    listener = _listen(host, port)
    address, port = listener.getsockname()[:2]
    bound = ipaddress.ip_address(address)
    name = "127.0.0.1" if bound.is_unspecified else f"[{host}]" if ":" in host else host.lower()
    ingest_token = settings.ingest_token or secrets.token_urlsafe(24)
    hosts = (*settings.allowed_hosts, name)
    recorder = process.configure(settings._replace(allowed_hosts=hosts, ingest_token=ingest_token))
    recorder.prunes = False
    token = AdminToken(settings.admin_token)
    app = guarded(routed(token))

    say(f"Serving {settings.url}")
    try:
        recorder.connector.open(10)
        recorder.flush(0)  # starts the thread that folds received traces into the rollups
    except StoreError as error:
        say((f"{error}. Requests get 503 until it can be used.", "yellow"))
    if token.is_generated:
        say("Sign in: ", (f"http://{name}:{port}/sign-in?token={token.value}", "bold"))
        say(("That link holds until this server stops. Set LASTHOP_ADMIN_TOKEN for a lasting token.", "dim"))
    else:
        say("Console: ", (f"http://{name}:{port}/", "bold"), " (sign in with LASTHOP_ADMIN_TOKEN)")
    say("To send traces here:")
    say(f"  export OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://{name}:{port}/v1/traces")
    shown = "$LASTHOP_INGEST_TOKEN" if settings.ingest_token else ingest_token
    say(f'  export OTEL_EXPORTER_OTLP_TRACES_HEADERS="Authorization=Bearer%20{shown}"')
    if not bound.is_loopback:
        say(("Other machines can reach this server, and it speaks plain HTTP. Put TLS in front of it.", "yellow"))
    # No access log: it would keep the sign-in link.
    config = uvicorn.Config(
        app, log_level="warning", access_log=False, server_header=False, timeout_graceful_shutdown=3
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = (error.strerror or str(error)).partition(" (while")[0]
        fail(f"Cannot listen on {host}:{port}: {reason}. Choose another with --port or --host.")
    # Connections inherit this. asyncio would set it only on a socket of its own making.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
