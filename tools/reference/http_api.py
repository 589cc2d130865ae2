"""The pages of the server's and the gateway's routes, from their OpenAPI documents."""

import json
from collections.abc import Iterator
from typing import Any

from lasthop._gateway import openapi
from lasthop._gateway.routes import Routes
from lasthop.web._admin_token import AdminToken
from lasthop.web._app import routed
from tools.reference.markdown import GENERATED, joined, table

_Json = dict[str, Any]
_BOUNDS = {"minimum": "at least {}", "maximum": "at most {}", "maxLength": "up to {} characters"}


def servers_page() -> str:
    about = (
        "A running server gives the same at `/openapi.json`. [Console and API](../server.md#the-api) explains "
        "paging and failures. Send an [API token](../access.md#api-tokens) as `Authorization: Bearer`. A "
        "[viewer token](../notice.md#tokens) opens its own session's routes too."
    )
    return _page("Server API", about, routed(AdminToken("token")).openapi())


def gateways_page() -> str:
    document = openapi.document(Routes(None, {}, "token", None).all)
    about = (
        "A running gateway gives the same at `/openapi.json`. [Its protocol](../gateway-protocol.md) shows their use."
    )
    return _page("Gateway API", f"{about}\n\n{document['info']['description']}", document)


def _page(title: str, about: str, document: _Json) -> str:
    groups: dict[str, list[str]] = {}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            group = f"Routes for {operation['tags'][0]}" if "tags" in operation else "Routes"
            groups.setdefault(group, []).extend(_route(f"{method.upper()} {path}", operation, document))
    routes = (part for group, parts in groups.items() for part in (f"## {group}", *parts))
    types = (part for name, schema in sorted(document["components"]["schemas"].items()) for part in _type(name, schema))
    return joined([f"# {title}", f"{GENERATED} {about}", *routes, "## Types", *types])


def _route(name: str, operation: _Json, document: _Json) -> Iterator[str]:
    yield f"### `{name}`"
    summary = (operation.get("summary") or "").rstrip(".")
    summary = f"{summary.capitalize() if summary.istitle() else summary}." if summary else ""
    yield f"{summary} {operation.get('description', '')}".strip()
    query = (each for each in operation.get("parameters", ()) if each["in"] == "query")
    yield table(
        ("query", "type", "notes"), (_row(each["name"], each["schema"], each.get("required", False)) for each in query)
    )
    schemes = document["components"]["securitySchemes"]
    needed = (name for each in operation.get("security", ()) for name in each if len(schemes) > 1)
    lines = [f"- Bearer token: {schemes[name]['description']}" for name in needed]
    if "requestBody" in operation:
        lines.append(f"- Body: {_content(operation['requestBody'])}")
    for status, answer in operation["responses"].items():
        said = (
            "" if answer["description"] in ("Successful Response", "OK", "Validation Error") else answer["description"]
        )
        told = ". ".join(filter(None, (_content(answer), said))) or "Done."
        lines.append(f"- {'Otherwise' if status == 'default' else status}: {told}")
    yield "\n".join(lines)


def _content(message: _Json) -> str:
    return " or ".join(
        _named(each.get("schema", {})) if media == "application/json" else f"`{media}`"
        for media, each in message.get("content", {}).items()
    )


def _type(name: str, schema: _Json) -> Iterator[str]:
    yield f"### {name}"
    yield schema.get("description", "")
    if "properties" in schema:
        rows = (_row(key, each, key in schema.get("required", ())) for key, each in schema["properties"].items())
        yield table(("field", "type", "notes"), rows) or "It has no fields."
    else:
        yield _named(schema)


def _row(name: str, schema: _Json, is_required: bool) -> tuple[str, str, str]:
    whole = {key: value for each in (*schema.get("anyOf", ()), schema) for key, value in each.items()}
    notes = ["required"] if is_required else []
    if whole.get("default") not in (None, [], {}):
        notes.append(f"default `{json.dumps(whole['default'])}`")
    notes += [text.format(f"{whole[key]:,.15g}") for key, text in _BOUNDS.items() if key in whole]
    return f"`{name}`", _named(schema), ". ".join(filter(None, (", ".join(notes), whole.get("description"))))


def _named(schema: _Json) -> str:
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(map(_named, choices))
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{value}`" for value in schema.get("enum", [schema.get("const")]))
    if inner := schema.get("items"):
        return f"array of {_named(inner)}"
    if isinstance(inner := schema.get("additionalProperties"), dict) and inner:
        return f"map of {_named(inner)}"
    return str(schema.get("type", "any"))
