"""`lasthop serve`"""

import secrets
from contextlib import suppress
from typing import Annotated

import typer

from lasthop._alerts import watch
from lasthop._cli.listening import listen, name_of, warn_if_exposed
from lasthop._cli.options import Host, Modules, Port, Reads, Url, Writes, load_modules
from lasthop._cli.output import say
from lasthop._facts.errors import StoreError, missing_extra
from lasthop._facts.vocabulary import Mode
from lasthop._runtime.journal import process

DEFAULT_PORT = 8765


def serve(
    port: Port = DEFAULT_PORT,
    host: Host = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A name by which it is reached. May be repeated.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, typer.Option(metavar="ORIGIN", help="A site that shows the notice. May be repeated.")
    ] = None,
    writes: Writes = None,
    reads: Reads = None,
    load: Modules = None,
    url: Url = None,
) -> None:
    """Serve the console, the notice and the API, deliver alerts, and receive OTLP traces."""
    settings = load_modules(
        load, url, mode=Mode.GUARD, allowed_hosts=allow_host, allowed_origins=allow_origin, writes=writes, reads=reads
    )
    try:
        import uvicorn

        from lasthop.web._admin_token import AdminToken
        from lasthop.web._app import guarded, routed
    except ModuleNotFoundError as error:
        raise missing_extra("lasthop serve", "web", error) from None

    listener = listen(host, port)
    name, port = name_of(listener, host), listener.getsockname()[1]
    ingest_token = settings.ingest_token or secrets.token_urlsafe(24)
    hosts = (*settings.allowed_hosts, name)
    recorder = process.configure(settings._replace(allowed_hosts=hosts, ingest_token=ingest_token))
    recorder.prunes = False
    token = AdminToken(settings.admin_token)
    alerts = watch.of_this_process(f"http://{name}:{port}")
    app = guarded(routed(token))

    say(f"Serving {settings.url}")
    try:
        recorder.connector.open(10)
        recorder.flush(0)  # starts the thread that folds received traces into the rollups
    except StoreError as error:
        say((f"{error}. Requests get 503 until it can be used.", "yellow"))
    alerts.start()
    for destination in alerts.destinations:
        say(f"Alerts go to: {destination.name}")
    if settings.oidc_issuer is not None:
        say(f"People sign in through {settings.oidc_issuer}")
    if token.is_generated:
        say("Sign in: ", (f"http://{name}:{port}/sign-in?token={token.value}", "bold"))
        say(("That link holds until this server stops. Set LASTHOP_ADMIN_TOKEN for a lasting token.", "dim"))
    else:
        say("Console: ", (f"http://{name}:{port}/", "bold"), " (sign in with LASTHOP_ADMIN_TOKEN)")
    say("To send traces here:")
    say(f"  export OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://{name}:{port}/v1/traces")
    shown = "$LASTHOP_INGEST_TOKEN" if settings.ingest_token else ingest_token
    say(f'  export OTEL_EXPORTER_OTLP_TRACES_HEADERS="Authorization=Bearer%20{shown}"')
    warn_if_exposed(listener)
    # No access log: it would keep the sign-in link.
    config = uvicorn.Config(
        app, log_level="warning", access_log=False, server_header=False, timeout_graceful_shutdown=3
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
