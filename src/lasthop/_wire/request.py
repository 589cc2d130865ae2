"""Recognises a model request by the end of its path, on any host."""

import re
from collections.abc import Collection, Iterator
from enum import StrEnum

import msgspec

from lasthop._wire.values import Json, fields, name, objects, raw_fields, text, value_of


class Api(StrEnum):
    OPENAI_CHAT = "openai-chat"
    OPENAI_RESPONSES = "openai-responses"
    ANTHROPIC = "anthropic-messages"
    GEMINI = "gemini"
    BEDROCK = "bedrock"
    OLLAMA = "ollama"
    INTERACTIONS = "gemini-interactions"
    COHERE = "cohere"
    COMPLETIONS = "completions"


_ROUTES = (
    (re.compile(r"(?:/deployments/(?P<model>[^/]+))?/chat/completions$"), Api.OPENAI_CHAT),
    (re.compile(r"(?:/models/(?P<model>[^/]+))?:(?:generateContent|(?P<stream>streamGenerateContent))$"), Api.GEMINI),
    (re.compile(r"/model/(?P<model>.+)/converse(?P<stream>-stream)?$"), Api.BEDROCK),
    (re.compile(r"/anthropic/models/(?P<model>[^/]+):(?:rawPredict|(?P<stream>streamRawPredict))$"), Api.ANTHROPIC),
    (re.compile(r"/deployments/(?P<model>[^/]+)/completions$"), Api.COMPLETIONS),
)
_INVOKE_MODEL = re.compile(r"/model/(?P<model>.+)/invoke(?P<stream>-with-response-stream)?$")
_TEXT_MODELS = re.compile(r"llama|mi[sx]tral|titan-t(?:ext|g1)|claude|deepseek|command")
_POLL = re.compile(r"/(?:responses|interactions)/(?P<id>[^/]+)$")
_PROMPTS = ("messages", "input", "previous_response_id")
# Ordinary applications have these paths too, so the body must name a model or hold only fields of the API.
_SHARED_ROUTES: tuple[tuple[str, Api, set[str]], ...] = (
    ("/responses", Api.OPENAI_RESPONSES, {"input", "instructions", "prompt", "previous_response_id", "tools"}),
    ("/v1/messages", Api.ANTHROPIC, {"messages", "max_tokens", "system", "tools"}),
    ("/converse", Api.BEDROCK, {"messages", "system", "inferenceConfig", "toolConfig"}),
    ("/api/chat", Api.OLLAMA, set()),
)
# These count only with a model and this field.
_PROMPTED_ROUTES = (
    ("/responses/compact", Api.OPENAI_RESPONSES, "model"),
    ("/interactions", Api.INTERACTIONS, "input"),
    ("/completions", Api.COMPLETIONS, "prompt"),
    ("/api/generate", Api.OLLAMA, "prompt"),
    ("/v2/chat", Api.COHERE, "messages"),
    ("/v1/chat", Api.COHERE, "message"),
)
_CHOICE_FIELDS = ("tool_choice", "function_call", "tool_config", "generation_config")
_MUST_CALL = ("required", "any", "2")  # Vertex AI's clients send ANY as its number
_ENDINGS = (
    *(ending for ending, _, _ in (*_SHARED_ROUTES, *_PROMPTED_ROUTES)),
    *("enerateContent", "/converse-stream", "awPredict", "/invoke", "-with-response-stream"),
)


class ModelRequest(msgspec.Struct, frozen=True):
    api: Api
    model: str | None = None
    streamed: bool = False
    tools: dict[str, bool] = {}
    """The tools on offer, and whether each takes arguments."""
    is_certain: bool = True
    """False if an ordinary application could have sent it. Then the reply must show what it is."""
    lets_provider_act: bool = False
    """It offers a tool that the provider runs by itself, and that can change something outside."""
    is_compaction: bool = False
    """It asks for a shorter history, and is no part of the conversation."""
    demands: tuple[str, ...] | None = None
    """Set if the reply must call a tool: one of these, or any if there are none."""


def may_be_model_request(method: str, path: str) -> bool:
    return method == "POST" and path.rstrip("/").endswith(_ENDINGS)


def polled_id(method: str, path: str) -> str | None:
    """That of the reply which this request fetches."""
    match = _POLL.search(path) if method == "GET" else None
    return match["id"] if match else None


def read_request(path: str, body: bytes) -> ModelRequest | None:
    path, raw = path.rstrip("/"), raw_fields(body)
    # The conversation is skipped, not parsed: it is most of the body.
    wanted = ("model", "stream", "tools", "toolConfig", "functions", "mcp_servers", "agent", "environment")
    head = {key: value_of(raw[key]) for key in (*wanted, *_CHOICE_FIELDS) if raw and key in raw}

    for pattern, api in _ROUTES:
        if match := pattern.search(path):
            return _model_request(api, head, match.groupdict())
    if match := _INVOKE_MODEL.search(path):
        invoked = _invoked_api(match["model"], raw or ())
        return None if invoked is None else _model_request(invoked, head, match.groupdict())
    for ending, api, prompt in _PROMPTED_ROUTES:
        if (
            path.endswith(ending)
            and raw
            and prompt in raw
            and ("model" in raw or (api is Api.INTERACTIONS and "agent" in raw))
        ):
            # Their SDKs always say whether to stream.
            is_certain = api not in (Api.OLLAMA, Api.COHERE) or "stream" in raw
            request = _model_request(api, head, {})
            return msgspec.structs.replace(request, is_certain=is_certain, is_compaction=ending.endswith("compact"))
    for ending, api, own_fields in _SHARED_ROUTES:
        if path.endswith(ending) and raw is not None:
            is_whole = "model" in raw and not raw.keys().isdisjoint(_PROMPTS)
            if is_whole or raw.keys() - {"model", "stream"} <= own_fields:
                # An application's own chat route often takes a model and messages too.
                is_certain = is_whole and (api is not Api.OLLAMA or "stream" in raw)
                return msgspec.structs.replace(_model_request(api, head, {}), is_certain=is_certain)
    return None


def _invoked_api(model: str, body: Collection[str]) -> Api | None:
    """Bedrock's InvokeModel passes on each maker's own format. It also serves embeddings and images."""
    if "prompt" in body or "inputText" in body:
        return Api.COMPLETIONS if _TEXT_MODELS.search(model) else None
    if "anthropic_version" in body or "anthropic." in model:
        return Api.ANTHROPIC
    if "messages" in body:
        return (
            Api.BEDROCK if "nova" in model or "schemaVersion" in body or "inferenceConfig" in body else Api.OPENAI_CHAT
        )
    return Api.COHERE if "message" in body and "cohere." in model else None


def _model_request(api: Api, head: Json, from_path: dict[str, str | None]) -> ModelRequest:
    streamed = bool(from_path.get("stream") or head.get("stream", api is Api.OLLAMA))
    model = name(head.get("model")) or name(from_path.get("model")) or name(head.get("agent"))
    has_sandbox = api is Api.INTERACTIONS and bool(head.get("environment"))
    can_act = has_sandbox or bool(head.get("mcp_servers")) or any(map(_acts_by_itself, objects(head.get("tools"))))
    tools = dict(offered_tools(head))
    return ModelRequest(api, model, streamed, tools, lets_provider_act=can_act, demands=demands_of(head, tools))


def demands_of(request: Json, tools: Collection[str]) -> tuple[str, ...] | None:
    """Reads `tool_choice` in any format's spelling."""
    config = fields(request.get("toolConfig") or request.get("tool_config"))
    choice = (
        request.get("tool_choice")
        or request.get("function_call")
        or fields(request.get("generation_config")).get("tool_choice")
        or next(filter(None, map(config.get, ("toolChoice", "functionCallingConfig", "function_calling_config"))), None)
    )
    if not choice:
        return None
    rule = {"mode": choice} if type(choice) is str else fields(fields(choice).get("allowed_tools") or choice)
    if named := _tool_named_by(rule):
        return (named,) if named in tools else None
    if not tools or not ("any" in rule or str(rule.get("mode") or rule.get("type")).lower() in _MUST_CALL):
        return None
    allowed = rule.get("tools") or rule.get("allowedFunctionNames") or rule.get("allowed_function_names")
    names = [text(each) or _tool_named_by(fields(each)) for each in allowed] if type(allowed) is list else []
    return tuple(names) if all(each in tools for each in names) else ()


def ignores(demands: tuple[str, ...] | None, called: Collection[str]) -> bool:
    return demands is not None and not any(tool in demands or not demands for tool in called)


def _tool_named_by(choice: Json) -> str:
    return text((fields(choice.get("function") or choice.get("custom") or choice.get("tool")) or choice).get("name"))


def _acts_by_itself(offer: Json) -> bool:
    """Hosted MCP, or code with a network. A container that is only named may have one."""
    if offer.get("type") in ("mcp", "mcp_toolset", "mcp_server") or offer.get("mcpServers") or offer.get("mcp_servers"):
        return True
    container = offer.get("container") or offer.get("environment")
    if offer.get("type") not in ("code_interpreter", "shell"):
        return False
    if type(container) is str or fields(container).get("type") == "container_reference":
        return container != "auto"
    return fields(fields(container).get("network_policy")).get("type") not in (None, "disabled")


def offered_tools(head: Json) -> Iterator[tuple[str, bool]]:
    offers = objects(head.get("tools") or head.get("functions") or fields(head.get("toolConfig")).get("tools"))
    for offer in offers:
        group = offer.get("functionDeclarations") or offer.get("function_declarations") or offer.get("tools")
        for tool in objects(group) or [
            fields(offer.get("function") or offer.get("toolSpec") or offer.get("custom")) or offer
        ]:
            if tool_name := text(tool.get("name")):
                schema = fields(tool.get("parameters") or tool.get("input_schema") or tool.get("inputSchema"))
                yield tool_name, bool(fields(schema.get("json") or schema).get("properties"))
