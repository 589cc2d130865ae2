"""The tokens and the cost of a model call, as a span or a logged reply states them."""

from lasthop._facts.facts import Usage
from lasthop._ingest.condensing import dialects as names
from lasthop._ingest.messages import decoded
from lasthop._ingest.spans import TraceSpan, whole_number
from lasthop._wire.billing.prices import cost_usd
from lasthop._wire.values import Json, amount, count, fields


def usage_of_span(span: TraceSpan, model: str | None, host: str) -> Usage | None:
    kinds = (names.INPUT_TOKENS, names.OUTPUT_TOKENS, names.CACHE_READ_TOKENS, names.CACHE_WRITE_TOKENS)
    fresh, output, read, written = map(whole_number, map(span.first, kinds))
    if fresh is None and output is None:
        details = fields(decoded(span.attributes.get("langfuse.observation.usage_details")))
        fresh, output, read, written = _langfuse_counts(details)
    if not (fresh or output):
        return None
    cached = (read or 0) + (written or 0)
    # Some tracers pass on Anthropic's count, which leaves the cached tokens out.
    usage = Usage(fresh + cached if fresh is not None and cached > fresh else fresh, output, read, written)
    usage.cost_usd = amount(span.first(names.COST))
    if usage.cost_usd is None and "langfuse.observation.cost_details" in span.attributes:
        usage.cost_usd = amount(fields(decoded(span.attributes["langfuse.observation.cost_details"])).get("total"))
    if not usage.cost_usd:
        usage.cost_usd = cost_usd(usage, model, f"https://{host}/" if host else None, span.start) if model else None
    return usage


def _langfuse_counts(details: Json) -> tuple[int | None, int | None, int | None, int | None]:
    """Input, output, and of the input those read from and written to the cache. Langfuse counts each kind apart."""

    def total(*words: str) -> int | None:
        counts = [count(value) for key, value in details.items() if all(word in key for word in words)]
        return sum(filter(None, counts)) if counts else None

    read = total("input", "cache_read") or total("input", "cached")
    counts = total("input"), total("output"), read, total("input", "cache_creation")
    return counts if any(counts) else (None, None, None, None)  # its zeros mean "not reported"


def usage_of_message(message: Json, model: str | None, now: float) -> Usage | None:
    given = fields(message.get("usage") or message.get("usage_metadata"))
    fresh = count(given.get("input_tokens", given.get("prompt_tokens")))
    if fresh is None:
        return None
    read, written = count(given.get("cache_read_input_tokens")), count(given.get("cache_creation_input_tokens"))
    output = count(given.get("output_tokens", given.get("completion_tokens")))
    usage = Usage(fresh + (read or 0) + (written or 0), output, read, written)
    details = fields(given.get("prompt_tokens_details") or given.get("input_tokens_details"))
    usage.cache_read_tokens = read or count(details.get("cached_tokens"))
    usage.cost_usd = cost_usd(usage, model, None, now) if model else None
    return usage
