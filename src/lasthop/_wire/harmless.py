"""Recognises the HTTP requests that change nothing that a retry could change again."""

import re
from collections.abc import Mapping
from contextlib import suppress

from lasthop._wire.request import may_be_model_request, read_request
from lasthop._wire.values import TooComplex, fields, parse, raw_fields, text

_READING_METHODS = ("GET", "HEAD", "OPTIONS")
_MAX_PARSED = 1024 * 1024

_MODEL_SERVICES = re.compile(
    r"(?::(?:embedContent|batchEmbedContents|countTokens|computeTokens)|/count[_-]tokens(?::rawPredict)?"
    r"|/responses/input_tokens|/model/.+/invoke(?:-with-response-stream)?|embedding[^/]*:predict"
    r"|/deployments/[^/]+/embeddings|/audio/(?:transcriptions|translations)|/v1/moderations)$"
)
# Ordinary applications have these paths too, so the body must name a model.
_MAY_BE_MODEL_SERVICES = re.compile(
    r"/(?:embeddings|embed|rerank|tokenize|completions|api/generate|api/show|v[12]/chat|audio/speech)$"
)
_TOKEN_EXCHANGES = re.compile(r"(?:/latest/api/token|:generate(?:Access|Id)Token|/installations/\d+/access_tokens)$")
_ASKS_FOR_A_TOKEN = re.compile(
    rb'(?:^|&)(?:grant_type=|Action=(?:AssumeRole|GetSessionToken|GetCallerIdentity))|^\s*\{[^{]*"grant_?[tT]ype"\s*:'
)
_TELEMETRY = re.compile(r"(?:/v1/traces(?:/ingest)?|/api/public/ingestion|/api/\d+/envelope|/v0\.\d/traces)$")
# Ordinary applications have these paths too, so the request must have OTLP's form.
_MAY_BE_TELEMETRY = ("/v1/metrics", "/v1/logs")
_TELEMETRY_CLIENTS = ("otel-otlp-exporter", "sentry.python", "posthog-python", "logfire/")
_GRAPHQL_QUERY = re.compile(r"\s*(?:\{\s*\w+\s*[({:\w]|query\b\s*\w*\s*[({@]|fragment \w+ on )")
_GRAPHQL_FIELDS = {"query", "variables", "operationName", "extensions", "id"}
_GRAPHQL_MUTATION = re.compile(r"(?:^|\})\s*mutation\b")
_MCP_METHODS = ("initialize", "ping", "server/", "tools/list", "resources/", "prompts/", "notifications/")


def is_harmless(method: str, path: str, headers: Mapping[str, str], body: bytes) -> bool:
    """`headers` are looked up by lower-case name."""
    path = path.rstrip("/")
    # An MCP client's tool calls are judged where it makes them.
    if method in _READING_METHODS or "mcp-session-id" in headers or "mcp-protocol-version" in headers:
        return True
    if method not in ("POST", "PUT"):
        return False
    with suppress(TooComplex, RecursionError):
        return (
            _asks_a_model(method, path, body)
            or bool(_TOKEN_EXCHANGES.search(path) or _ASKS_FOR_A_TOKEN.search(body[:16384]))
            or is_telemetry(path, headers, body)
            or _only_asks(body)
        )
    return False


def _asks_a_model(method: str, path: str, body: bytes) -> bool:
    if may_be_model_request(method, path) and (request := read_request(path, body)) is not None:
        return request.is_certain and not request.lets_provider_act
    return bool(
        _MODEL_SERVICES.search(path) or (_MAY_BE_MODEL_SERVICES.search(path) and "model" in (raw_fields(body) or ()))
    )


def is_telemetry(path: str, headers: Mapping[str, str], body: bytes) -> bool:
    if path.endswith(_MAY_BE_TELEMETRY) and (
        "protobuf" in headers.get("content-type", "") or b'"resource' in body[:50]
    ):
        return True
    client = headers.get("user-agent", "").lower()
    is_langsmiths = client.startswith("langsmith-py") and "/runs" in path
    return is_langsmiths or client.startswith(_TELEMETRY_CLIENTS) or bool(_TELEMETRY.search(path))


def _only_asks(body: bytes) -> bool:
    """A GraphQL query, or a message of MCP that is no tool call."""
    if len(body) > _MAX_PARSED or not (b'"query"' in body or b'"jsonrpc"' in body):
        return False
    sent = parse(body)
    return bool(sent) and all(map(_is_a_question, sent if type(sent) is list else [sent]))


def _is_a_question(message: object) -> bool:
    given = fields(message)
    if "jsonrpc" in given:
        return text(given.get("method")).startswith(_MCP_METHODS)
    query = re.sub(r"(?m)^\s*#.*", "", text(given.get("query")))
    return given.keys() <= _GRAPHQL_FIELDS and bool(_GRAPHQL_QUERY.match(query)) and not _GRAPHQL_MUTATION.search(query)
