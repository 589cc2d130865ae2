"""What Lasthop knows of SDKs and frameworks. All by name, so that none of them is imported."""

import functools

PACKAGES = frozenset(
    {
        *("openai", "anthropic", "google", "ollama", "groq", "mistralai", "litellm", "instructor"),
        *(
            "pydantic_ai",
            "agents",
            "langchain",
            "langchain_core",
            "langchain_openai",
            "langchain_anthropic",
            "langgraph",
        ),
    }
)
VERSIONED = ("openai", "anthropic", "google.genai", "pydantic_ai", "agents", "langchain", "httpx2", "httpx")

# The anthropic SDK retries any other exception from its transport, and LangChain's middleware turns one into an answer.
PASS_THROUGH_BASES = (
    ("openai", "OpenAIError"),
    ("anthropic", "AnthropicError"),
    ("langchain_core.exceptions", "ModelError"),
)

PAUSE_SIGNALS = frozenset({"langgraph.GraphInterrupt", "pydantic_ai.ApprovalRequired", "pydantic_ai.CallDeferred"})
RETRY_SIGNALS = frozenset({"pydantic_ai.ModelRetry"})
JUMP_SIGNALS = frozenset({"langgraph.GraphBubbleUp"})

CONTEXT_TYPES = frozenset(
    {
        *("pydantic_ai.RunContext", "agents.RunContextWrapper", "langgraph.ToolRuntime", "langgraph.BaseStore"),
        *("langchain_core.BaseCallbackManager", "langchain_core.BaseRunManager", "mcp.Context", "fastmcp.Context"),
    }
)
CONTEXT_ANNOTATIONS = ("RunnableConfig", "InjectedTool", "InjectedState", "InjectedStore")

# Pydantic AI takes structured output through a tool of this name, which runs no code of the user's.
OUTPUT_TOOL_PREFIX = "final_result"


@functools.lru_cache(maxsize=1024)
def names_of(kind: type) -> frozenset[str]:
    """`package.Class` for the class and its bases."""
    return frozenset(f"{str(base.__module__).partition('.')[0]}.{base.__name__}" for base in kind.__mro__)


def is_one_of(value: object, names: frozenset[str]) -> bool:
    kind: type = type(value)
    return not names.isdisjoint(names_of(kind))


def is_theirs(value: object) -> bool:
    return str(type(value).__module__).partition(".")[0] in PACKAGES
