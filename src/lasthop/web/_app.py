"""Puts the routes, the guards and the answers to failures together."""

import sys
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import msgspec
from fastapi import Depends, FastAPI
from fastapi.openapi.utils import get_openapi
from starlette.types import ASGIApp, Receive, Scope, Send

from lasthop._alerts import watch
from lasthop._diagnosis.reports.notice_texts import with_replacements
from lasthop._facts.version import __version__
from lasthop._runtime.journal import process
from lasthop.web import _assets, _failures, _monitoring, _otlp
from lasthop.web._access import operator
from lasthop.web._admin_token import AdminToken
from lasthop.web._api import (
    agents,
    diagnoses,
    effects,
    errors,
    events,
    notice_answers,
    notices,
    receipts,
    runs,
    tasks,
    tokens,
    totals,
)
from lasthop.web._guards import Guards
from lasthop.web._holding import Holding
from lasthop.web._oidc import IdentityProvider
from lasthop.web._origins import open_to
from lasthop.web._pages import agents as agents_page, console, conversation, cost, forms, searching, sign_in
from lasthop.web._routing import SCHEMA_REFERENCE, answer_types

# FastAPI would otherwise export to whatever OTEL_* names, the URL of a sign-in link included.
_NO_TELEMETRY: Any = {"tracing": False, "metrics": False, "logs": False, "auto_configure": False}


def mountable_app(texts: Mapping[str, str] | None) -> ASGIApp:
    token = AdminToken(process.recorder().settings.admin_token)
    app = guarded(routed(token, texts))
    if token.is_generated:
        hint = f"Under the address where the console is mounted, open /sign-in?token={token.value}"
        print(f"lasthop: LASTHOP_ADMIN_TOKEN is not set, so this process has made a token. {hint}", file=sys.stderr)
    watch.of_this_process()

    async def app_that_delivers(scope: Scope, receive: Receive, send: Send) -> None:
        watch.of_this_process()  # a server that forks its workers has left that thread behind
        await app(scope, receive, send)

    return app_that_delivers


def guarded(app: ASGIApp) -> ASGIApp:
    settings = process.recorder().settings
    shared = open_to(settings.allowed_origins, Holding(app, _failures.answer_failure))
    own_name = [urlsplit(settings.console_url).hostname or ""] if settings.console_url else []
    return Guards(shared, (*settings.allowed_hosts, *own_name))


def routed(token: AdminToken, texts: Mapping[str, str] | None = None) -> FastAPI:
    app = FastAPI(title="Lasthop", version=__version__, openapi_url=None, telemetry=_NO_TELEMETRY)
    app.state.admin_token, app.state.texts, app.state.watcher = token, with_replacements(texts), None
    settings = process.recorder().settings
    app.state.identity_provider = IdentityProvider(settings) if settings.oidc_issuer else None
    for_operators = [Depends(operator)]
    for part in (notices, notice_answers, receipts):
        app.include_router(part.router, prefix="/api/v1")
    for part in (totals, runs, tasks, effects, errors, diagnoses, agents, events, tokens):
        app.include_router(part.router, prefix="/api/v1", dependencies=for_operators)
    for router in (_monitoring.router, _otlp.router):
        app.include_router(router)
    for router in (
        console.router,
        conversation.router,
        searching.router,
        forms.router,
        agents_page.router,
        cost.router,
    ):
        app.include_router(router, dependencies=for_operators, include_in_schema=False)
    for router in (sign_in.router, _assets.router):
        app.include_router(router, include_in_schema=False)
    _assets.mount_files(app)
    _failures.answer_failures(app)
    app.openapi = lambda: _description(app)  # type: ignore[method-assign]
    return app


def _description(app: FastAPI) -> dict[str, Any]:
    description = get_openapi(title=app.title, version=app.version, routes=app.routes)
    _, answers = msgspec.json.schema_components(answer_types, ref_template=SCHEMA_REFERENCE)
    description["components"]["schemas"].update(answers)
    description["components"]["schemas"]["HTTPValidationError"] = _failures.SCHEMA
    return description
