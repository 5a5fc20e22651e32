"""litellm's list of prices and abilities, read from its package without importing it."""

import functools
import importlib.util
import json
import re
from datetime import date
from pathlib import Path

from evals.core.agent import Price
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
        entry = _entry(model)
        self.is_listed = bool(entry)
        self.vision = bool(entry.get("supports_vision"))
        self.takes_pdfs = bool(entry.get("supports_pdf_input"))
        self.takes_temperature = bool(entry.get("supports_sampling_params", True))
        day = str(entry.get("deprecation_date"))
        self.retires_on = date.fromisoformat(day) if _DATE.fullmatch(day) else None
        self.takes_schema = bool(entry.get("supports_response_schema"))
        self.context_window: int | None = entry.get("max_input_tokens")
        tiers = {int(m[2]) * 1000: m[1] for key in entry if (m := _LONG_INPUT_PRICE.fullmatch(key))}
        self._prices = [
            (above, _price(entry, suffix))
            for above, suffix in sorted({-1: "", **tiers}.items(), reverse=True)
        ]

    def price(self, input_tokens: int = 0) -> Price | None:
        """Some models cost more once the input passes a size."""
        return next(price for above, price in self._prices if input_tokens > above)


listing_of = functools.lru_cache(maxsize=256)(Listing)


def repeats_are_copies(agent: JsonObject) -> bool:
    """Whether a temperature of 0 reaches the model, and is not dropped on the way."""
    params = agent.get("params", {})
    if params.get("drop_params") or "temperature" in (params.get("additional_drop_params") or ()):
        return False
    return params.get("temperature") == 0 and listing_of(agent["model"]).takes_temperature


def _price(entry: JsonObject, suffix: str) -> Price | None:
    rates = {ours: entry.get(key + suffix, entry.get(key)) for ours, key in _PRICE_KEYS.items()}
    if not rates["input"] or rates["output"] is None:  # the list has 0 for "not known" too
        return None
    return Price(**{name: rate * 1e6 for name, rate in rates.items() if rate is not None})


def _entry(model: str) -> JsonObject:
    provider, _, name = model.partition("/")
    if provider == "local":
        return {}
    if (bare := _listed(name)).get("litellm_provider") == provider:
        return _listed(model) or bare
    return _listed(model)


def _listed(name: str) -> JsonObject:
    """The entry alone is parsed: the whole list would take a tenth of a command's start."""
    text, decoder = _list_text(), json.JSONDecoder()
    places = re.finditer(rf"{re.escape(json.dumps(name))}\s*:\s*(?=\{{)", text)
    entries = [decoder.raw_decode(text, place.end())[0] for place in places]
    return next((entry for entry in reversed(entries) if "litellm_provider" in entry), {})


@functools.cache
def _list_text() -> str:
    spec = importlib.util.find_spec("litellm")
    if spec is None or spec.origin is None:
        return ""
    path = Path(spec.origin).with_name("model_prices_and_context_window_backup.json")
    return path.read_text(encoding="utf-8") if path.exists() else ""
