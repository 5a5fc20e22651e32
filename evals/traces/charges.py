"""What a provider's response says that it charges for, besides plain tokens at the usual rate.

A charge's name is a key of `Usage.charges`, and `models/pricing.py` puts a price on it.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from evals.traces.values import count_at, first_of, whole_number
from evals.util.jsontext import JsonObject

_USUAL = ("default", "auto", "standard", "on_demand", "global", "not_available", "unspecified", "")
_TOKENS = {
    "cache_write_1hr": (
        "cache_creation/ephemeral_1h_input_tokens",
        "prompt_tokens_details/cache_creation_token_details/ephemeral_1h_input_tokens",
    ),
    "cache_write_12hr": (
        "input_tokens_details/cache_write_tokens_details/ttl_12h_tokens",
        "prompt_tokens_details/cache_write_tokens_details/ttl_12h_tokens",
    ),
    "audio_input": ("prompt_tokens_details/audio_tokens",),
    "audio_output": ("completion_tokens_details/audio_tokens",),
}
_MODALITIES = {
    ("promptTokensDetails", "AUDIO"): "audio_input",
    ("candidatesTokensDetails", "AUDIO"): "audio_output",
    ("candidatesTokensDetails", "IMAGE"): "image_output",
}
_FREE_TOOLS = ("web_fetch", "tool_search")
_PAID_ITEMS = ("file_search_call", "code_interpreter_call", "image_generation_call")


def read_charges(counts: Mapping[str, Any], response: Mapping[str, Any]) -> JsonObject:
    """Read a response's charges. `counts` is its usage object."""
    charges: JsonObject = _summed(_dearer_tokens(counts)) | hosted_tools(counts, response)
    tier = first_of(counts, "service_tier", "serviceTier", "trafficType")
    modes = {
        "service_tier": tier or response.get("service_tier"),
        "speed": counts.get("speed"),
        "region": counts.get("inference_geo"),
    }
    for name, given in modes.items():
        mode = given and _mode(given)
        if mode:
            charges[name] = mode
    return charges


def _dearer_tokens(counts: Mapping[str, Any]) -> Iterator[tuple[str, int | None]]:
    """Yield the tokens that have a rate of their own, and the uses of another model."""
    for part in (counts, *extra_iterations(counts)):
        for name, paths in _TOKENS.items():
            yield name, count_at(part, paths)
    for (key, modality), name in _MODALITIES.items():
        for detail in _objects(counts.get(key)):
            if detail.get("modality") == modality:
                yield name, whole_number(detail.get("tokenCount"))
    for iteration in _objects(counts.get("iterations")):
        if iteration.get("type") not in ("message", "compaction"):  # an advisor, or a fallback
            yield "other_model", 1


def _summed(amounts: Iterable[tuple[str, int | None]]) -> dict[str, int]:
    sums: dict[str, int] = {}
    for name, amount in amounts:
        if amount:
            sums[name] = sums.get(name, 0) + amount
    return sums


def extra_iterations(counts: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """List the work that Anthropic bills and leaves out of a reply's own counts."""
    iterations = _objects(counts.get("iterations"))
    return [one for one in iterations if one.get("type") in ("compaction", "advisor_message")]


def hosted_tools(counts: Mapping[str, Any], response: Mapping[str, Any]) -> dict[str, int]:
    """Count the uses of tools that have a fee."""
    uses = _summed(_tool_uses(counts, response))
    model = str(response.get("model"))
    if "-search-preview" in model or "-search-api" in model:  # OpenAI's, which always search
        uses.setdefault("web_search", 1)
    return uses


def _tool_uses(
    counts: Mapping[str, Any], response: Mapping[str, Any]
) -> Iterator[tuple[str, int | None]]:
    for requests in _objects(counts.get("server_tool_use")):
        for key, number in requests.items():
            tool = key.removesuffix("_requests")
            if tool not in _FREE_TOOLS:
                yield tool, whole_number(number)
    for item in _objects(response.get("output")):
        match item:
            case {"type": "web_search_call", "action": {"type": "open_page" | "find_in_page"}}:
                pass
            case {"type": kind} if kind == "web_search_call" or kind in _PAID_ITEMS:
                yield kind.removesuffix("_call"), 1
    for candidate in _objects(response.get("candidates")):
        if (candidate.get("groundingMetadata") or {}).get("webSearchQueries"):
            yield "grounding", 1


def _mode(given: Any) -> str | None:
    """Return a tier's, a speed's or a region's name, or None for the usual one."""
    name = str(given).lower()
    for prefix in ("traffic_type_", "service_tier_", "on_demand_"):  # of Gemini's names
        name = name.removeprefix(prefix)
    return None if name in _USUAL else name


def _objects(given: Any) -> list[Mapping[str, Any]]:
    if not given:
        return []
    if isinstance(given, list):
        return [one for one in given if isinstance(one, dict)]
    return [given] if isinstance(given, dict) else []
