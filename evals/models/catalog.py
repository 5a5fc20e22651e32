"""litellm's list of prices and abilities, read from its package without importing it."""

import functools
import importlib.util
import json
import re
from datetime import date
from pathlib import Path

from evals.core.model_settings import Price
from evals.traces.values import first_of
from evals.util.jsontext import JsonObject

_PRICE_KEYS = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cached_input": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
}
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_LONG_INPUT_PRICE = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


class Listing:
    """What the list says of one model; nothing, for a model that is not on it."""

    def __init__(self, model: str) -> None:
        self.entry = entry = _entry(model)
        self.is_listed = bool(entry)
        self.vision = bool(entry.get("supports_vision"))
        self.takes_pdfs = bool(entry.get("supports_pdf_input"))
        self.takes_temperature = bool(entry.get("supports_sampling_params", True))
        self.takes_schema = bool(entry.get("supports_response_schema"))
        self.context_window: int | None = entry.get("max_input_tokens")
        day = str(entry.get("deprecation_date"))
        self.retires_on = date.fromisoformat(day) if _DATE.fullmatch(day) else None
        matches = filter(None, map(_LONG_INPUT_PRICE.fullmatch, entry))
        self._size_suffixes = sorted((int(match[2]) * 1000, match[1]) for match in matches)
        self._price = functools.cache(functools.partial(_price, entry))
        fees = set(entry.get("search_context_cost_per_query", {}).values())
        self.search_fee: float | None = fees.pop() if len(fees) == 1 else None
        """In USD, if it is the same for every size of a search's context."""

    def price(self, input_tokens: int = 0, service_tier: str | None = None) -> Price | None:
        """Return the price for an input of this size, in a tier such as `flex`."""
        return self._price(self._size_suffix(input_tokens), _tier_suffix(service_tier))

    def rate(self, key: str, input_tokens: int, service_tier: str | None) -> float | None:
        """Return the USD a million tokens under a key of the list."""
        size, tier = self._size_suffix(input_tokens), _tier_suffix(service_tier)
        rate = first_of(self.entry, key + size + tier, key + tier)
        return None if rate is None else float(rate) * 1e6

    def _size_suffix(self, input_tokens: int) -> str:
        size = ""
        for threshold, suffix in self._size_suffixes:
            if input_tokens > threshold:
                size = suffix
        return size


listing_of = functools.lru_cache(maxsize=256)(Listing)


def repeats_are_copies(agent: JsonObject) -> bool:
    """Return whether a temperature of 0 reaches the model, and is not dropped on the way."""
    params = agent.get("params", {})
    if params.get("drop_params") or "temperature" in (params.get("additional_drop_params") or ()):
        return False
    return params.get("temperature") == 0 and listing_of(agent["model"]).takes_temperature


@functools.cache
def all_entries() -> dict[str, JsonObject]:
    """Read the whole list, by model name."""
    spec = importlib.util.find_spec("litellm")
    if spec is None or spec.origin is None:
        return {}
    path = Path(spec.origin).with_name("model_prices_and_context_window_backup.json")
    return json.loads(path.read_bytes()) if path.exists() else {}


def _tier_suffix(service_tier: str | None) -> str:
    if service_tier is None:
        return ""
    return "_batches" if service_tier == "batch" else f"_{service_tier}"


def _price(entry: JsonObject, size: str, tier: str) -> Price | None:
    """Build a price from the most specific key that the entry has for each rate."""
    if entry.get(_PRICE_KEYS["input"] + size + tier) is None:
        return None
    rates = {}
    for name, key in _PRICE_KEYS.items():
        for candidate in (key + size + tier, key + size, key + tier, key):
            if entry.get(candidate) is not None:
                rates[name] = entry[candidate] * 1e6
                break
    if not rates.get("input") or "output" not in rates:  # the list has 0 for "not known" too
        return None
    return Price(**rates)


def _entry(model: str) -> JsonObject:
    provider, _, name = model.partition("/")
    if provider == "local":
        return {}
    entries = all_entries()
    if "litellm_provider" in entries.get(model, {}):
        return entries[model]
    if entries.get(name, {}).get("litellm_provider") == provider:
        return entries[name]
    return {}
