"""What Lasthop knows of SDKs and frameworks. All by name, so that none of them is imported."""

import functools
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from urllib.parse import unquote

WEB_SERVERS = ("uvicorn", "hypercorn", "granian")
FINGERPRINTED_BASES = frozenset(
    {
        *("openai.OpenAIError", "anthropic.AnthropicError", "groq.GroqError", "ollama.ResponseError"),
        *("pydantic_ai.AgentRunError", "pydantic_ai.FallbackExceptionGroup", "agents.AgentsException"),
        *("langchain_core.LangChainException", "langchain.StructuredOutputError"),
    }
)
"""Add to `ERROR_BASES` instead: a change here would regroup stored errors."""
ERROR_BASES = FINGERPRINTED_BASES | {
    "litellm.BaseLLMException",
    "dspy.LMError",
    "smolagents.AgentError",
    "strands.EventLoopException",
}
HTTP_ERRORS = frozenset(
    {"botocore.ClientError", "requests.HTTPError", "urllib.HTTPError", "aiohttp.ClientResponseError"}
)
REJECTED_OUTPUT = frozenset(
    {"pydantic_ai.OutputRetriesExceeded", "langchain.StructuredOutputError", "langchain_core.OutputParserException"}
)
TOOL_TYPES = frozenset(
    {
        *("langchain_core.BaseTool", "agents.FunctionTool", "pydantic_ai.Tool", "strands.AgentTool", "crewai.BaseTool"),
        *("llama_index.BaseTool", "smolagents.Tool", "agent_framework.FunctionTool", "dspy.Tool"),
    }
)
ENVELOPES = frozenset(
    {"mcp_types.CallToolResult", "mcp.CallToolResult", "langchain_core.ToolMessage", "lasthop.FlaggedError"}
)
"""Results that wrap their content, and flag an error beside it."""


HTTP_LIBRARIES = ("httpx2", "httpx")
VERSIONED = ("openai", "anthropic", "google.genai", "pydantic_ai", "agents", "langchain", *HTTP_LIBRARIES)

# The anthropic SDK retries any other exception from its transport, and LangChain's middleware turns one into an answer.
PASS_THROUGH_BASES = (
    ("openai", "OpenAIError"),
    ("anthropic", "AnthropicError"),
    ("langchain_core.exceptions", "ModelError"),
)

PAUSE_SIGNALS = frozenset(
    {
        *("langgraph.GraphInterrupt", "pydantic_ai.ApprovalRequired", "pydantic_ai.CallDeferred"),
        *("strands.InterruptException", "workflows.WaitingForEvent", "crewai.HumanFeedbackPending"),
    }
)
PAUSE_RESULTS = frozenset({"mcp_types.InputRequiredResult"})
TASK_HANDLE_BASES = frozenset({"mcp_types.Result", "mcp.Result"})
"""Any result of an MCP call that is neither an envelope nor a pause stands for work that has yet to end."""
_MCP_ERRORS = frozenset({"mcp.MCPError", "mcp.McpError"})
# Unparsed, invalid request, unknown method, invalid parameters, and four ways of needing something of the client first.
_MCP_REJECTIONS = (-32700, -32600, -32601, -32602, -32020, -32021, -32022, -32042)
NEVER_CONNECTED = frozenset(
    {"urllib3.NewConnectionError", "urllib3.ConnectTimeoutError"}
    | {"aiohttp.ClientConnectorError", "aiohttp.ConnectionTimeoutError"}
)
"""These libraries connect before the hook that sees their requests."""
_RETRY_SIGNALS = frozenset({"pydantic_ai.ModelRetry"})
JUMP_SIGNALS = frozenset({"langgraph.GraphBubbleUp"})

CONTEXT_TYPES = frozenset(
    {
        *("pydantic_ai.RunContext", "agents.RunContextWrapper", "langgraph.ToolRuntime", "langgraph.BaseStore"),
        *("langchain_core.BaseCallbackManager", "langchain_core.BaseRunManager", "mcp.Context", "fastmcp.Context"),
        *("strands.ToolContext", "strands.Agent", "google.ReadonlyContext", "workflows.Context"),
        "agent_framework.FunctionInvocationContext",
    }
)
CONTEXT_ANNOTATIONS = ("RunnableConfig", "InjectedTool", "InjectedState", "InjectedStore")

OUTPUT_TOOL_PREFIX = "final_result"
"""How structured output's tool is usually named. In a live run that may spare a finding, and proves nothing."""

EXCHANGE_KEY = "lasthop.exchange"
"""Under this key a request's extensions hold its `Exchange`, so that an SDK's error leads back to it."""

step_readers: list[Callable[[], str | None]] = []
own_tools: set[str] = set()
"""The names under which frameworks offer handoffs and structured output. A call of one runs no code of the user's."""


def name_of(kind: type) -> str:
    return f"{str(kind.__module__).partition('.')[0]}.{kind.__name__}"


@functools.lru_cache(maxsize=1024)
def names_of(kind: type) -> frozenset[str]:
    """`package.Class` for the class and its bases."""
    return frozenset(map(name_of, kind.__mro__))


def is_one_of(value: object, names: frozenset[str]) -> bool:
    kind: type = type(value)
    return not names.isdisjoint(names_of(kind))


def is_theirs(error: BaseException) -> bool:
    return is_one_of(error, ERROR_BASES)


def asks_for_other_arguments(error: BaseException) -> bool:
    """The model is to correct its call, and the tool has done nothing."""
    is_unparsed = is_one_of(error, frozenset({"agents.ModelBehaviorError"})) and str(error).startswith(
        "Invalid JSON input"
    )
    return is_unparsed or is_one_of(error, _RETRY_SIGNALS)


def is_rejected_by_mcp(error: BaseException) -> bool:
    """The server turned the call down before the tool's body ran."""
    return is_one_of(error, _MCP_ERRORS) and getattr(getattr(error, "error", None), "code", None) in _MCP_REJECTIONS


def http_status_of(error: BaseException) -> int | None:
    """The HTTP libraries, and the SDKs on top of them, each keep it under another name."""
    response = getattr(error, "response", None)
    if isinstance(response, dict):  # botocore
        return response.get("ResponseMetadata", {}).get("HTTPStatusCode")  # type: ignore[no-any-return]
    names = ("status_code", "http_status", "status", "code")
    found = (getattr(holder, name, None) for holder in (response, error) for name in names)
    return next((each for each in found if isinstance(each, int) and 100 <= each < 600), None)


def url_of(error: BaseException) -> str | None:
    """Only for an HTTP library's own error: a wrapper may make a URL up."""
    if not is_one_of(error, HTTP_ERRORS):
        return None
    holders = (error, getattr(error, "response", None), getattr(error, "request_info", None))
    return next((unquote(str(url)) for holder in holders if (url := getattr(holder, "url", None))), None)


def is_unparsed_output(error: BaseException) -> bool:
    """The Agents SDK says this of broken JSON and of a wrong field alike."""
    return is_one_of(error, frozenset({"agents.ModelBehaviorError"})) and str(error).startswith("Invalid JSON when")


def current_step() -> str | None:
    """The step of a checkpointed graph that is running, named alike in every attempt."""
    return next(filter(None, (read() for read in step_readers)), None)


def request_of(error: BaseException) -> object:
    for path in (("request",), ("response", "request")):
        found: object = error
        try:
            for name in path:
                found = getattr(found, name)
        except Exception:  # httpx raises RuntimeError for a request that was never set
            continue
        if hasattr(found, "extensions"):
            return found
    return None


def exchange_of(error: BaseException) -> object:
    extensions = getattr(request_of(error), "extensions", None)
    return extensions.get(EXCHANGE_KEY) if isinstance(extensions, dict) else None


def shielded_from_anyio() -> AbstractContextManager[object]:
    """For a wait after a cancellation, which anyio's scopes would repeat at each turn of the loop."""
    anyio = sys.modules.get("anyio")
    return anyio.CancelScope(shield=True) if anyio else nullcontext()
