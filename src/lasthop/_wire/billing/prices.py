"""List prices, from the data that ships inside genai-prices. Nothing is fetched."""

import functools
import math
import operator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from lasthop._facts.facts import BilledPart, Usage

COMMON_UNITS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_PROBE = 1000


class _Rates(NamedTuple):
    """Of one price, below its first tier. The library takes longer to apply a price than a span takes to store."""

    price: Any
    """Held so that the ids of its parts, the key in `_rates`, are never others'."""
    per_request: float
    per_token: tuple[float, ...]
    """Fresh input, output, cache reads and cache writes."""
    up_to: float


_rates: dict[tuple[int, ...], _Rates] = {}


def cost_usd(usage: Usage, model: str, address: str | None, at: float) -> float | None:
    """The price at `address` if that is a known provider, else the model's maker's. None if either is unknown."""
    if usage.input_tokens is None or (usage.output_tokens is None and usage.thought_tokens is None):
        return None
    common = {unit: getattr(usage, unit) or 0 for unit in COMMON_UNITS}
    common["output_tokens"] += usage.thought_tokens or 0
    try:
        costs = [
            _cost(_price(charge.model or model, address, at, usage.terms), charge.counts)
            for charge in usage.charges or [BilledPart(common)]
        ]
    except (LookupError, ValueError):
        return None
    return round(sum(costs), 12)


def _price(model: str, address: str | None, at: float, terms: dict[str, str]) -> Any:
    listing = _listing_that_applies(model, address)
    if listing is None:
        raise LookupError(model)
    return listing.model.get_prices(datetime.fromtimestamp(at, UTC), terms)


def _cost(price: Any, counts: dict[str, int]) -> float:
    key = tuple(map(id, (*vars(price), *vars(price).values())))
    rates = _rates.get(key) or _rates.setdefault(key, _rates_of(price))
    given, output, read, written = (counts.get(unit, 0) for unit in COMMON_UNITS)
    others = tuple(unit.removesuffix("tokens") for unit, count in counts.items() if count and unit not in COMMON_UNITS)
    if not read + written <= given < rates.up_to or any(name.startswith(others) for name in vars(price)):
        return _exact(price, _with_overlaps(counts))
    return rates.per_request + sum(map(operator.mul, rates.per_token, (given - read - written, output, read, written)))


def _with_overlaps(counts: dict[str, int]) -> dict[str, int]:
    """A reply may not say how much of its audio or images was cached. Then it is the least that the counts allow."""
    fresh = counts.get("input_tokens", 0) - counts.get("cache_read_tokens", 0)
    least = {
        f"cache_{kind}_read_tokens": max(0, counts[f"input_{kind}_tokens"] - fresh)
        for kind in ("audio", "image", "video")
        if f"input_{kind}_tokens" in counts
    }
    return least | counts


def _rates_of(price: Any) -> _Rates:
    tiers = [tier.start for value in vars(price).values() for tier in getattr(value, "tiers", ())]
    base = _exact(price, {})
    probes = ({"input_tokens": _PROBE * (unit != "output_tokens"), unit: _PROBE} for unit in COMMON_UNITS)
    per_token = tuple((_exact(price, probe) - base) / _PROBE for probe in probes)
    up_to = min(tiers, default=math.inf)
    return _Rates(price, base, per_token, up_to if up_to > _PROBE else 0)


def _exact(price: Any, counts: dict[str, int]) -> float:
    import genai_prices

    return float(price.calc_price(genai_prices.Usage(**dict.fromkeys(COMMON_UNITS, 0) | counts))["total_price"])


def _listing_that_applies(model: str, address: str | None) -> Any:
    return _listing(model, address) or _listing(model, None)


@functools.lru_cache(maxsize=256)
def _listing(model: str, address: str | None) -> Any:
    # Imported on first use: it takes half a second.
    import genai_prices

    try:
        return genai_prices.calc_price(genai_prices.Usage(input_tokens=1), model, provider_api_url=address)
    except (LookupError, ValueError):
        return None


def listed_as(model: str) -> str | None:
    """The name under which the price list has this model. It knows the aliases that providers publish."""
    listing = _listing(model, None)
    return None if listing is None else str(listing.model.id)


def seller_of(model: str | None, address: str | None) -> str | None:
    """The id of the provider whose prices apply."""
    listing = model and _listing_that_applies(model, address)
    return str(listing.provider.id) if listing else None
