"""Turns a provider's own usage object into Lasthop's. genai-prices knows where each provider keeps its counts."""

import dataclasses
import functools
from enum import Enum
from typing import Any

from lasthop._facts.facts import BilledPart, Usage
from lasthop._wire.billing.prices import COMMON_UNITS, seller_of
from lasthop._wire.values import Json, amount, count, fields, name, objects, text

Counts = dict[str, int]
"""By the names of genai-prices. A unit includes its parts: `input_tokens` holds `input_audio_tokens`."""

_USD_PER_XAI_TICK = 1e-10
_USUAL_TERMS = ("default", "standard", "auto")
_STEPS_LEFT_OUT_OF_THE_TOTAL = ("compaction", "advisor_message")


class UsageShape(Enum):
    """The provider that defined it, its name there, and the other names that genai-prices has for it."""

    CHAT = "openai", "chat", "default"
    RESPONSES = "openai", "responses"
    ANTHROPIC = "anthropic", "default"
    GEMINI = "google", "default"
    BEDROCK = "aws", "default"


_SHAPE_OF_FIELD = {
    "prompt_tokens": UsageShape.CHAT,
    "input_tokens_details": UsageShape.RESPONSES,
    "input_tokens": UsageShape.ANTHROPIC,
    "promptTokenCount": UsageShape.GEMINI,
    "inputTokens": UsageShape.BEDROCK,
}


def shape_of(stated: Json) -> UsageShape | None:
    """For a usage object that comes without its request."""
    return next((shape for field, shape in _SHAPE_OF_FIELD.items() if stated.get(field) is not None), None)


def read_usage(shape: UsageShape, stated: Json, model: str | None, address: str | None) -> Usage:
    counts, thinks_apart = _counts(shape, stated, seller_of(model, address))
    usage = usage_from(counts, thinks_apart=thinks_apart, terms=terms_in(stated))
    usage.cost_usd = _stated_cost(stated)
    if shape is UsageShape.GEMINI and "candidatesTokenCount" not in stated:
        usage.output_tokens = None
    for step in _steps_billed_apart(stated, model):
        more = _extract(shape.value[0], shape.value[1], step)
        usage.charges = (*(usage.charges or [BilledPart(counts)]), BilledPart(more, name(step.get("model"))))
        # Another model's tokens count in the cost alone.
        for unit in more.keys() & COMMON_UNITS if step.get("type") == "compaction" else ():
            setattr(usage, unit, (getattr(usage, unit) or 0) + more[unit])
    return usage


def usage_from(counts: Counts, *, thinks_apart: bool, terms: dict[str, str]) -> Usage:
    usage = Usage(terms=terms)
    for unit in COMMON_UNITS:
        setattr(usage, unit, counts.get(unit))
    if thinks_apart and usage.output_tokens and (thought := counts.get("output_reasoning_tokens")):
        usage.output_tokens, usage.thought_tokens = usage.output_tokens - thought, thought
    if any(value for unit, value in counts.items() if unit not in COMMON_UNITS):
        usage.charges = (BilledPart(counts),)
    return usage


def terms_in(stated: Json) -> dict[str, str]:
    tier = text(stated.get("service_tier") or stated.get("serviceTier") or stated.get("trafficType"))
    terms = {"service_tier": tier.lower().removeprefix("on_demand").removeprefix("_"), "speed": stated.get("speed")}
    if tier == "batch":
        terms = {"processing": tier}
    return {term: word for term, value in terms.items() if (word := name(value)) and word not in _USUAL_TERMS}


def _counts(shape: UsageShape, stated: Json, seller: str | None) -> tuple[Counts, bool]:
    """With whether the provider's own count of the output leaves the reasoning out."""
    maker, *flavors = shape.value
    counts = _extract(maker, flavors[0], stated)
    if shape is not UsageShape.CHAT:
        return counts, shape is UsageShape.GEMINI
    if (cached := count(stated.get("prompt_cache_hit_tokens"))) is not None:  # DeepSeek's
        counts.setdefault("cache_read_tokens", cached)
    # Imitators count in their own ways, and a proxy may have recounted. The stated total tells which reading is right.
    total, output = count(stated.get("total_tokens")), counts.get("output_tokens", 0)
    readings = [counts | _extract(seller, flavor, stated) for flavor in flavors if seller not in (None, maker)]
    for reading in readings:
        if reading != counts and total in (None, _total(reading)):
            return reading, reading.get("output_tokens", 0) > output
    whole = with_thoughts(counts, total, are_unnamed=seller == "google")
    return whole, whole != counts


def with_thoughts(counts: Counts, total: int | None, *, are_unnamed: bool = False) -> Counts:
    """Adds the reasoning to the output, where the stated total shows that it was counted apart."""
    unexplained = (total or 0) - _total(counts)
    if unexplained <= 0 or not (are_unnamed or unexplained == counts.get("output_reasoning_tokens")):
        return counts
    return counts | {
        "output_tokens": counts.get("output_tokens", 0) + unexplained,
        "output_reasoning_tokens": unexplained,
    }


def _total(counts: Counts) -> int:
    return counts.get("input_tokens", 0) + counts.get("output_tokens", 0)


def _extract(provider: str | None, flavor: str, stated: Json) -> Counts:
    extractor = _extractor(provider, flavor, frozenset(stated) if len(stated) < 32 else None)
    try:
        found = vars(extractor.extract({"usage": stated})[1]) if extractor else {}
    except (ValueError, TypeError, AttributeError):
        # A detail in a form that it does not know must not cost the totals.
        totals = {field: value for field, value in stated.items() if count(value) is not None}
        return _extract(provider, flavor, totals) if totals != stated else {}
    return {unit: number for unit, value in found.items() if (number := count(value)) is not None}


@functools.lru_cache(maxsize=256)
def _extractor(provider: str | None, flavor: str, present: frozenset[str] | None) -> Any:
    """The library's, but no count is required, since a stream that is cut has only some."""
    from genai_prices.data_snapshot import get_snapshot

    for extractor in get_snapshot().find_provider(None, provider, None).extractors or ():
        if extractor.api_flavor == flavor:
            mappings = [
                dataclasses.replace(mapping, required=False)
                for mapping in extractor.mappings
                if present is None or (mapping.path if isinstance(mapping.path, str) else mapping.path[0]) in present
            ]
            return dataclasses.replace(extractor, root="usage", mappings=mappings)
    return None


def _stated_cost(stated: Json) -> float | None:
    if ticks := count(stated.get("cost_in_usd_ticks")):
        return round(ticks * _USD_PER_XAI_TICK, 12)
    cost = stated.get("cost")
    # With the user's own key, OpenRouter states only its fee.
    return None if stated.get("is_byok") else amount(fields(cost).get("total_cost", cost))


def _steps_billed_apart(stated: Json, model: str | None) -> list[Json]:
    """Anthropic's compactions, advisers, and models that wrote something before they gave way to a fallback."""
    steps = objects(stated.get("iterations"))[:100]
    fell_back = any(step.get("type") == "fallback_message" for step in steps)
    return [
        step
        for step in steps
        if step.get("type") in _STEPS_LEFT_OUT_OF_THE_TOTAL
        or (fell_back and step.get("type") == "message" and step.get("model") != model and step.get("output_tokens"))
    ]
