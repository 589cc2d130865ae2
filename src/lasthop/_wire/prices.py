"""List prices, from the data that ships inside genai-prices. Nothing is fetched."""

import functools
import math
import operator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from lasthop._facts.facts import Usage

_PROBE = 1000


class _Rates(NamedTuple):
    """Of one price, below its first tier. The library takes longer to apply a price than a span takes to store."""

    price: Any
    """Held so that its `id`, the key in `_rates`, is never another's."""
    per_request: float
    per_token: tuple[float, ...]
    """Fresh input, output, cache reads and cache writes."""
    up_to: float


_rates: dict[int, _Rates] = {}


def cost_usd(usage: Usage, model: str, address: str | None, at: float) -> float | None:
    """The price at `address` if that is a known provider, else the model's maker's. None if either is unknown."""
    if usage.input_tokens is None or (usage.output_tokens is None and usage.thought_tokens is None):
        return None
    cached = (usage.cache_read_tokens or 0, usage.cache_write_tokens or 0)
    counts = (usage.input_tokens - sum(cached), (usage.output_tokens or 0) + (usage.thought_tokens or 0), *cached)
    if counts[0] < 0 or (listing := _listing(model, address) or _listing(model, None)) is None:
        return None
    price = listing.get_prices(datetime.fromtimestamp(at, UTC))
    try:
        rates = _rates.get(id(price)) or _rates.setdefault(id(price), _rates_of(price))
        if usage.input_tokens >= rates.up_to:
            return _exact(price, *counts)
    except ValueError:
        return None
    return round(rates.per_request + sum(map(operator.mul, rates.per_token, counts)), 12)


def _rates_of(price: Any) -> _Rates:
    tiers = [tier.start for value in vars(price).values() for tier in getattr(value, "tiers", ())]
    base = _exact(price, 0, 0, 0, 0)
    probes = ([_PROBE * (place == kind) for place in range(4)] for kind in range(4))
    per_token = tuple((_exact(price, *probe) - base) / _PROBE for probe in probes)
    up_to = min(tiers, default=math.inf)
    return _Rates(price, base, per_token, up_to if up_to > _PROBE else 0)


def _exact(price: Any, fresh: int, output: int, read: int, written: int) -> float:
    import genai_prices

    usage = genai_prices.Usage(
        input_tokens=fresh + read + written, output_tokens=output, cache_read_tokens=read, cache_write_tokens=written
    )
    return float(price.calc_price(usage)["total_price"])


@functools.lru_cache(maxsize=256)
def _listing(model: str, address: str | None) -> Any:
    # Imported on first use: it takes half a second.
    import genai_prices

    try:
        return genai_prices.calc_price(genai_prices.Usage(input_tokens=1), model, provider_api_url=address).model
    except (LookupError, ValueError):
        return None


def listed_as(model: str) -> str | None:
    """The name under which the price list has this model. It knows the aliases that providers publish."""
    listing = _listing(model, None)
    return None if listing is None else str(listing.id)
