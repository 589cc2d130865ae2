"""List prices, from the data that ships inside genai-prices. Nothing is fetched."""

import functools
from datetime import UTC, datetime

from lasthop._facts.facts import Usage


def cost_usd(usage: Usage, model: str, address: str | None, at: float) -> float | None:
    """The price at `address` if that is a known provider, else the model's maker's. None if either is unknown."""
    # Imported on first use: it takes half a second.
    import genai_prices

    if usage.input_tokens is None or (usage.output_tokens is None and usage.thought_tokens is None):
        return None
    for url in dict.fromkeys((address, None)):
        try:
            priced = genai_prices.Usage(
                input_tokens=usage.input_tokens,
                output_tokens=(usage.output_tokens or 0) + (usage.thought_tokens or 0),
                cache_read_tokens=usage.cache_read_tokens,
                cache_write_tokens=usage.cache_write_tokens,
            )
            moment = datetime.fromtimestamp(at, UTC)
            price = genai_prices.calc_price(priced, model, provider_api_url=url, genai_request_timestamp=moment)
        except (LookupError, ValueError):
            continue
        return float(price.total_price)
    return None


@functools.lru_cache(maxsize=256)
def listed_as(model: str) -> str | None:
    """The name under which the price list has this model. It knows the aliases that providers publish."""
    import genai_prices

    try:
        return genai_prices.calc_price(genai_prices.Usage(input_tokens=1), model).model.id
    except (LookupError, ValueError):
        return None
