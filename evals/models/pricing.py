"""What a call costs: its tokens, and its other charges. One that has no price makes it unknown."""

from evals.core.events import Usage
from evals.core.model_settings import Price
from evals.models.catalog import Listing

# For tokens with a rate of their own: its key in the list, and the rate that it replaces.
_TOKEN_RATES = {
    "cache_write_1hr": ("cache_creation_input_token_cost_above_1hr", "cache_write"),
    "cache_write_12hr": ("cache_creation_input_token_cost_above_12hr", "cache_write"),
    "audio_input": ("input_cost_per_audio_token", "input"),
    "audio_output": ("output_cost_per_audio_token", "output"),
    "image_output": ("output_cost_per_image_token", "output"),
}
_FACTORS = ("speed", "region")
_NO_FEES = {*_TOKEN_RATES, *_FACTORS, "service_tier", "longest_input"}


def cost_of(usage: Usage, listing: Listing, own: Price | None = None) -> float | None:
    """Price a call by the list. An agent's `own` price goes before the list's for tokens."""
    tokens = _at_own_price(usage, own) if own else _at_list_price(usage, listing)
    if tokens is None or not usage.charges:
        return tokens
    fees = 0.0
    for name in usage.charges.keys() - _NO_FEES:
        fee = listing.search_fee if name == "web_search" else None
        if fee is None:
            return None
        fees += fee * usage.charges[name]
    return tokens + fees


def _at_own_price(usage: Usage, price: Price) -> float | None:
    """Price tokens in any tier. Anthropic takes twice the input's price to cache for an hour."""
    cost = price.cost(usage)
    if cost is None or "cache_write_12hr" in usage.charges:
        return None
    surcharge = max(2 * price.input - price.rate("cache_write"), 0)
    written: int = usage.charges.get("cache_write_1hr", 0)
    return cost + written * surcharge / 1e6


def _at_list_price(usage: Usage, listing: Listing) -> float | None:
    charges = usage.charges
    size = charges.get("longest_input", usage.input_tokens or 0)
    tier = charges.get("service_tier")
    price = listing.price(size, tier)
    cost = price.cost(usage) if price else None
    if price is None or cost is None:
        return None
    for name, value in charges.items():
        if name in _TOKEN_RATES:
            key, replaced = _TOKEN_RATES[name]
            rate = listing.rate(key, size, tier)
            if rate is None:
                return None
            cost += value * (rate - price.rate(replaced)) / 1e6
    for name in _FACTORS:
        if name in charges:
            factor = listing.entry.get("provider_specific_entry", {}).get(charges[name])
            if factor is None:
                return None
            cost *= factor
    return cost
