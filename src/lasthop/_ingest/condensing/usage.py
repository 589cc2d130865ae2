"""The tokens and the cost of a model call, as a span or a logged reply states them."""

from lasthop._facts.facts import Usage
from lasthop._ingest.condensing.dialects import INPUT_TOKENS
from lasthop._ingest.messages import decoded
from lasthop._ingest.spans import TraceSpan, whole_number
from lasthop._wire.billing.prices import cost_usd
from lasthop._wire.billing.usage import Counts, read_usage, shape_of, terms_in, usage_from, with_thoughts
from lasthop._wire.values import Json, amount, count, fields, text

_ATTRIBUTES = {
    "output_tokens": "llm.token_count.completion gen_ai.usage.output_tokens gen_ai.usage.completion_tokens "
    "llm.usage.completion_tokens ai.usage.outputTokens ai.usage.completionTokens",
    "cache_read_tokens": "llm.token_count.prompt_details.cache_read gen_ai.usage.cache_read.input_tokens "
    "gen_ai.usage.cache_read_input_tokens gen_ai.usage.details.cache_read_tokens ai.usage.cachedInputTokens",
    "cache_write_tokens": "llm.token_count.prompt_details.cache_write gen_ai.usage.cache_creation.input_tokens "
    "gen_ai.usage.cache_write.input_tokens gen_ai.usage.cache_creation_input_tokens",
    "cache_write_1h_tokens": "gen_ai.usage.details.cache_write_1h_tokens",
    "input_audio_tokens": "llm.token_count.prompt_details.audio gen_ai.usage.details.input_audio_tokens",
    "output_audio_tokens": "llm.token_count.completion_details.audio gen_ai.usage.details.output_audio_tokens",
    "output_image_tokens": "gen_ai.usage.details.output_image_tokens gen_ai.usage.details.image_candidates_tokens",
    "output_reasoning_tokens": "llm.token_count.completion_details.reasoning gen_ai.usage.reasoning.output_tokens "
    "gen_ai.usage.reasoning_tokens llm.usage.reasoning_tokens gen_ai.usage.details.reasoning_tokens "
    "ai.usage.reasoningTokens",
}
_NAMES_OF_UNIT = {"input_tokens": INPUT_TOKENS} | {unit: tuple(names.split()) for unit, names in _ATTRIBUTES.items()}
_TOTAL = ("llm.token_count.total", "gen_ai.usage.total_tokens", "llm.usage.total_tokens", "ai.usage.totalTokens")
_TIER = ("openai.response.service_tier", "gen_ai.openai.response.service_tier")
_COST = ("operation.cost", "llm.cost.total", "gen_ai.usage.cost")

# How LangChain and Langfuse name a part of the input or the output.
_PARTS = {
    "cache_read_tokens": ("input", ("cache_read", "cached")),
    "cache_write_1h_tokens": ("input", ("1h",)),
    "input_audio_tokens": ("input", ("audio",)),
    "output_audio_tokens": ("output", ("audio",)),
    "output_image_tokens": ("output", ("image",)),
    "output_reasoning_tokens": ("output", ("reasoning",)),
}
_CACHE_WRITES = (("cache_creation", "cache_write"), ("ephemeral",))
"""The whole, or else its parts by their lifetime."""


def usage_of_span(span: TraceSpan, model: str | None, host: str) -> Usage | None:
    address = f"https://{host}/" if host else None
    usage = (
        _of_reply(_reply_in(span), model, address)
        or _of_langchain(fields(span.attributes.get("langsmith.usage")))
        or _of_attributes(span)
    )
    if usage is None:
        return None
    stated = amount(span.first(_COST))
    if stated is None and "langfuse.observation.cost_details" in span.attributes:
        stated = amount(fields(decoded(span.attributes["langfuse.observation.cost_details"])).get("total"))
    usage.cost_usd = usage.cost_usd or stated or (cost_usd(usage, model, address, span.start) if model else None)
    return usage


def usage_of_message(message: Json, model: str | None, now: float) -> Usage | None:
    usage = _of_reply(message, model, None) or _of_langchain(message)
    if usage and usage.cost_usd is None and model:
        usage.cost_usd = cost_usd(usage, model, None, now)
    return usage


def _reply_in(span: TraceSpan) -> Json:
    """OpenInference keeps the provider's whole reply, which tells more than the attributes do."""
    output = span.attributes.get("output.value")
    return fields(decoded(output)) if '"usage' in text(output) else {}


def _of_reply(reply: Json, model: str | None, address: str | None) -> Usage | None:
    stated = fields(reply.get("usage") or reply.get("usageMetadata"))
    if "prompt_token_count" in fields(reply.get("usage_metadata")):
        stated = _as_gemini_sent_it(reply["usage_metadata"])
    shape = shape_of(stated)
    usage = shape and read_usage(shape, {"service_tier": reply.get("service_tier")} | stated, model, address)
    return usage if usage and (usage.input_tokens or usage.output_tokens) else None


def _as_gemini_sent_it(dumped: Json) -> Json:
    """Google's SDK saves its fields in snake case."""

    def renamed(each: Json) -> Json:
        return {_camel_case(field): value for field, value in each.items()}

    return {
        field: [renamed(fields(part)) for part in value] if type(value) is list else value
        for field, value in renamed(dumped).items()
    }


def _camel_case(field: str) -> str:
    first, *rest = field.split("_")
    return first + "".join(map(str.title, rest))


def _of_attributes(span: TraceSpan) -> Usage | None:
    found = {unit: whole_number(span.first(names)) for unit, names in _NAMES_OF_UNIT.items()}
    counts = {unit: number for unit, number in found.items() if number is not None}
    if not counts.keys() & {"input_tokens", "output_tokens"}:
        counts = _langfuse_counts(fields(decoded(span.attributes.get("langfuse.observation.usage_details"))))
    if not (counts.get("input_tokens") or counts.get("output_tokens")):
        return None
    cached = counts.get("cache_read_tokens", 0) + counts.get("cache_write_tokens", 0)
    # Some tracers pass on Anthropic's count, which leaves the cached tokens out.
    if cached > counts.get("input_tokens", cached):
        counts["input_tokens"] += cached
    return _of_counts(counts, whole_number(span.first(_TOTAL)), span.first(_TIER))


def _of_counts(counts: Counts, total: int | None, tier: object) -> Usage:
    whole = with_thoughts(counts, total)
    return usage_from(whole, thinks_apart=whole != counts, terms=terms_in({"service_tier": tier}))


def _langfuse_counts(details: Json) -> Counts:
    """Langfuse counts each kind apart, and names it with the word "input" or "output"."""
    sides = {side: {key: value for key, value in details.items() if side in key} for side in ("input", "output")}
    return {f"{side}_tokens": _sum(parts, (side,)) for side, parts in sides.items() if parts} | _parts_in(sides)


def _of_langchain(message: Json) -> Usage | None:
    stated = fields(message.get("usage_metadata"))
    wholes = {unit: number for unit in ("input_tokens", "output_tokens") if (number := count(stated.get(unit)))}
    if not wholes:
        return None
    sides = {side: fields(stated.get(f"{side}_token_details")) for side in ("input", "output")}
    metadata = fields(message.get("response_metadata"))
    tier = next((tier for tier in ("priority", "flex") if tier in sides["input"]), metadata.get("service_tier"))
    return _of_counts(wholes | _parts_in(sides), count(stated.get("total_tokens")), tier)


def _parts_in(sides: dict[str, Json]) -> Counts:
    parts = {unit: _sum(sides[side], words) for unit, (side, words) in _PARTS.items()}
    parts["cache_write_tokens"] = next(filter(None, (_sum(sides["input"], words) for words in _CACHE_WRITES)), 0)
    return {unit: number for unit, number in parts.items() if number}


def _sum(parts: Json, words: tuple[str, ...]) -> int:
    return sum(count(value) or 0 for key, value in parts.items() if any(word in key for word in words))
