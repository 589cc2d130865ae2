"""The names under which tracers say the same thing. In each list the first that a span has wins."""

from lasthop._facts.traces import Kind
from lasthop._ingest.spans import TraceSpan
from lasthop._wire.request import may_be_model_request
from lasthop._wire.values import by_word, text

AGENT = ("gen_ai.agent.name", "agent.name", "agent_name", "ai.telemetry.functionId", "traceloop.workflow.name")
SESSION = (
    *("langfuse.session.id", "session.id", "gen_ai.conversation.id", "gcp.vertex.agent.session_id"),
    *("traceloop.association.properties.session_id", "traceloop.association.properties.thread_id"),
)
STATUS = ("http.response.status_code", "http.status_code")

REQUESTED_MODEL = ("gen_ai.request.model", "llm.request.model", "ai.model.id")
SERVED_MODEL = ("gen_ai.response.model", "llm.response.model", "ai.response.model")
SOME_MODEL = ("llm.model_name", "langfuse.observation.model.name")
"""The served one, or after a failure the requested one."""
PROVIDER = ("gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system", "ai.model.provider")
FINISH_REASON = (
    *("gen_ai.response.finish_reasons", "gen_ai.response.finish_reason", "gen_ai.response.stop_reason"),
    *("anthropic.message.stop_reason", "llm.finish_reason", "llm.response.finish_reason", "ai.response.finishReason"),
)
INPUT_TOKENS = (
    *("llm.token_count.prompt", "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.usage.prompt_tokens"),
    *("ai.usage.inputTokens", "ai.usage.promptTokens"),
)

REQUEST = (
    *("gen_ai.input.messages", "gcp.vertex.agent.llm_request", "ai.prompt.messages", "gen_ai.prompt"),
    *("input.value", "langfuse.observation.input"),
)
REPLY = (
    *("gen_ai.output.messages", "gcp.vertex.agent.llm_response", "gen_ai.completion"),
    *("output.value", "langfuse.observation.output"),
)

TOOL = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")
CALL_ID = ("gen_ai.tool.call.id", "tool_call.id", "tool.id", "ai.toolCall.id")
ARGUMENTS = (
    *("gen_ai.tool.call.arguments", "tool_arguments", "gcp.vertex.agent.tool_call_args", "ai.toolCall.args"),
    *("input.value", "traceloop.entity.input", "langfuse.observation.input"),
)
RESULT = (
    *("gen_ai.tool.call.result", "tool_response", "gcp.vertex.agent.tool_response", "ai.toolCall.result"),
    *("output.value", "traceloop.entity.output", "langfuse.observation.output"),
)

_KINDS = (
    *("openinference.span.kind", "gen_ai.operation.name", "traceloop.span.kind", "llm.request.type"),
    *("langsmith.span.kind", "ai.operationId", "langfuse.observation.type"),
)
_KIND_OF_WORD = by_word(
    {
        Kind.MODEL: "llm chat completion text_completion generate_content generation responses dogenerate dostream",
        Kind.TOOL: "tool execute_tool toolcall",
        Kind.AGENT: "agent invoke_agent invoke_workflow workflow generatetext streamtext generateobject streamobject",
        Kind.CHAIN: "chain task create_agent guardrail",
        Kind.OTHER: "embedding embeddings embed doembed embedmany retriever retrieval reranker rerank evaluator",
    }
)


def kind_of(span: TraceSpan) -> Kind:
    attributes = span.attributes
    for name in _KINDS:
        if name in attributes and (kind := _KIND_OF_WORD.get(text(attributes[name]).lower().rpartition(".")[2])):
            # Google's ADK adds a span that only sums up a turn's parallel calls.
            return Kind.OTHER if kind is Kind.TOOL and "(merged" in span.name else kind
    if url := text(span.first(("url.full", "http.url"))):
        method = text(span.first(("http.request.method", "http.method")))
        is_to_a_model = not span.is_entry and may_be_model_request(method, url.partition("?")[0])
        if not span.first(INPUT_TOKENS):
            return Kind.HTTP if is_to_a_model else Kind.OTHER
    if span.first(TOOL[:-1]):
        return Kind.TOOL
    if span.first((*REQUESTED_MODEL, *SERVED_MODEL, "llm.model_name")):
        return Kind.OTHER if "embed" in span.name.lower() else Kind.MODEL
    return Kind.AGENT if "agent_name" in attributes else Kind.OTHER
