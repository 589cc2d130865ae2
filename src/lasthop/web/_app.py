"""Puts the routes, the guards and the answers to failures together."""

import sys
from collections.abc import Mapping
from typing import Any

import msgspec
from fastapi import Depends, FastAPI
from fastapi.openapi.utils import get_openapi
from starlette.types import ASGIApp

from lasthop._diagnosis.reports.notice_texts import with_replacements
from lasthop._facts.version import __version__
from lasthop._runtime.journal import process
from lasthop.web import _assets, _failures, _monitoring, _otlp
from lasthop.web._access import AdminToken, operator
from lasthop.web._api import agents, diagnoses, effects, errors, notice_answers, notices, receipts, runs, totals
from lasthop.web._guards import Guards
from lasthop.web._holding import Holding
from lasthop.web._origins import open_to
from lasthop.web._pages import console, forms, sign_in
from lasthop.web._routing import SCHEMA_REFERENCE, answer_types

# FastAPI would otherwise export to whatever OTEL_* names, the URL of a sign-in link included.
_NO_TELEMETRY: Any = {"tracing": False, "metrics": False, "logs": False, "auto_configure": False}


def mountable_app(texts: Mapping[str, str] | None) -> ASGIApp:
    token = AdminToken(process.recorder().settings.admin_token)
    app = guarded(routed(token, texts))
    if token.is_generated:
        hint = f"Under the address where the console is mounted, open /sign-in?token={token.value}"
        print(f"lasthop: LASTHOP_ADMIN_TOKEN is not set, so this process has made a token. {hint}", file=sys.stderr)
    return app


def guarded(app: ASGIApp) -> ASGIApp:
    settings = process.recorder().settings
    shared = open_to(settings.allowed_origins, Holding(app, _failures.answer_failure))
    return Guards(shared, settings.allowed_hosts)


def routed(token: AdminToken, texts: Mapping[str, str] | None = None) -> FastAPI:
    app = FastAPI(title="Lasthop", version=__version__, openapi_url=None, telemetry=_NO_TELEMETRY)
    app.state.admin_token, app.state.texts, app.state.watcher = token, with_replacements(texts), None
    for_operators = [Depends(operator)]
    for part in (notices, notice_answers, receipts):
        app.include_router(part.router, prefix="/api/v1")
    for part in (totals, runs, effects, errors, diagnoses, agents):
        app.include_router(part.router, prefix="/api/v1", dependencies=for_operators)
    for router in (_monitoring.router, _otlp.router):
        app.include_router(router)
    for router in (console.router, forms.router):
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
