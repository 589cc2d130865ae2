"""Describes the gateway's routes."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from lasthop._facts.version import __version__
from lasthop._gateway.protocol import Health, NotCarriedOut
from lasthop._gateway.routes import Endpoint

_ABOUT = (
    "Model requests go to a run's `base_urls`, or to `/upstreams/NAME/...` with the header `lasthop-run: TOKEN`, "
    "as the SDK would send them to the provider. Every request here may be sent twice."
)


def document(routes: Sequence[Endpoint]) -> dict[str, Any]:
    kinds = [Health, NotCarriedOut, *(kind for route in routes for kind in (route.takes, route.gives))]
    found, components = msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")
    content = {kind: {"application/json": {"schema": schema}} for kind, schema in zip(kinds, found, strict=True)}
    healthy = {"200": {"description": "It opens runs. While it shuts down, 503.", "content": content[Health]}}
    paths: dict[str, Any] = {"/healthz": {"get": {"operationId": "health", "responses": healthy}}}
    for route in routes:
        names = re.findall(r"\{(\w+)\}", route.path)
        operation: dict[str, Any] = {
            "operationId": route.answer.__name__,
            "summary": route.answer.__doc__,
            "security": [{"run" if route.is_of_a_run else "client": []}],
            "parameters": [
                {"name": name, "in": "path", "required": True, "schema": {"type": "string"}} for name in names
            ],
            "requestBody": {"content": content[route.takes]},
            "responses": {
                "200": {"description": "OK", "content": content[route.gives]},
                "default": {"description": "Only a 503 is worth sending again.", "content": content[NotCarriedOut]},
            },
        }
        paths[route.path] = {"post": operation}
    tokens = {"client": "LASTHOP_CLIENT_TOKEN", "run": "The `token` with which the run was opened."}
    schemes = {name: {"type": "http", "scheme": "bearer", "description": text} for name, text in tokens.items()}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Lasthop gateway", "version": __version__, "description": _ABOUT},
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": schemes},
    }
