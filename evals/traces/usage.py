"""The one reader of token counts, for our loop, the gateway, spans and imports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from evals.core.events import UNKNOWN_USAGE, Usage
from evals.traces.charges import extra_iterations, read_charges
from evals.traces.values import count_at, first_of


@dataclass(frozen=True, slots=True)
class UsageNames:
    """The keys under which a format has each count. `a/b` is the key `b` of the object `a`.

    The defaults are all the names that providers have for a count, since logs and proxies pass
    on those of whichever provider is behind them.
    """

    input: Sequence[str] = ("input_tokens",)
    output: Sequence[str] = ("output_tokens",)
    cached: Sequence[str] = (
        *("prompt_tokens_details/cached_tokens", "input_tokens_details/cached_tokens"),
        *("cache_read_input_tokens", "cached_tokens", "cached_input_tokens"),
        *("prompt_cache_hit_tokens", "num_cached_tokens", "cachedContentTokenCount"),
    )
    cache_write: Sequence[str] = (
        *("prompt_tokens_details/cache_write_tokens", "input_tokens_details/cache_write_tokens"),
        *("cache_creation_input_tokens", "cache_write_input_tokens"),
        "prompt_tokens_details/cache_creation_input_tokens",
    )
    reasoning: Sequence[str] = (
        *("completion_tokens_details/reasoning_tokens", "output_tokens_details/reasoning_tokens"),
        *("output_tokens_details/thinking_tokens", "reasoning_tokens"),
        *("reasoning_output_tokens", "thoughtsTokenCount"),
    )
    total: Sequence[str] = ()
    """Where a total is named, it shows what the input and the output leave out."""
    input_excludes_cache: bool = False


CHAT = UsageNames(
    input=["prompt_tokens"],
    output=["completion_tokens"],
    total=["total_tokens"],  # xAI and Gemini count reasoning in the total alone
)
RESPONSES = UsageNames(total=["total_tokens"])
ANTHROPIC = UsageNames(input_excludes_cache=True)
GEMINI = UsageNames(
    input=["promptTokenCount"], output=["candidatesTokenCount"], total=["totalTokenCount"]
)


def read_usage(counts: Any, names: UsageNames) -> Usage:
    """Read token counts. One that is missing, or is no whole number, is unknown."""
    if not isinstance(counts, dict):
        return UNKNOWN_USAGE
    usage = _read_counts(counts, names)
    extras = [_read_counts(one, names) for one in extra_iterations(counts)]
    if not extras or usage.input_tokens is None or usage.output_tokens is None:
        return usage
    parts = [usage, *extras]
    summed = {}
    for name, count in usage.counts.items():
        added = sum(one.counts[name] or 0 for one in extras)
        summed[name] = (count or 0) + added if added else count
    # A long input has a higher rate, which each iteration reaches or not by itself.
    longest = max(one.input_tokens or 0 for one in parts)
    return Usage(**summed, charges={"longest_input": longest})


def read_reply_usage(counts: Any, names: UsageNames = CHAT) -> Usage:
    """Read a provider's own counts, where zero input tokens is how some servers say "unknown"."""
    usage = read_usage(counts, names)
    return usage if usage.input_tokens else UNKNOWN_USAGE


def usage_in(response: Mapping[str, Any], names: UsageNames = CHAT) -> Usage:
    """Read a provider's whole response for its counts and all else that it charges for."""
    counts = first_of(response, "usage", "usageMetadata")
    usage = read_reply_usage(counts, names)
    charges = read_charges(counts, response) if usage.input_tokens else None
    return replace(usage, charges={**usage.charges, **charges}) if charges else usage


def _read_counts(counts: Mapping[str, Any], names: UsageNames) -> Usage:
    tokens_in, tokens_out = count_at(counts, names.input), count_at(counts, names.output)
    cached, cache_write = count_at(counts, names.cached), count_at(counts, names.cache_write)
    reasoning = count_at(counts, names.reasoning)
    if tokens_in is None:
        return Usage(None, tokens_out, cached, cache_write, reasoning)
    if names is GEMINI:  # it counts these apart, and leaves out a count of 0
        tokens_in += count_at(counts, ["toolUsePromptTokenCount"]) or 0
        tokens_out = (tokens_out or 0) + (reasoning or 0)
    cache = (cached or 0) + (cache_write or 0)
    uncounted = (count_at(counts, names.total) or 0) - tokens_in - (tokens_out or 0)
    is_in_total_alone = uncounted != reasoning and uncounted in (cache, cache + (reasoning or 0))
    if names.input_excludes_cache or is_in_total_alone or (cached or 0) > tokens_in:
        tokens_in += cache
        uncounted -= cache
    if tokens_out is not None and uncounted > 0:
        tokens_out += uncounted
    return Usage(tokens_in, tokens_out, cached, cache_write, reasoning)


def read_loose_usage(given: Mapping[str, Any]) -> Usage:
    """Read counts whose keys each integration chooses for itself, as in Langfuse.

    Cached and reasoning tokens are added to the others, unless the total shows that they are
    included already.
    """
    counts = {key: count for key, count in given.items() if isinstance(count, int)}
    if not any(counts.values()):
        return UNKNOWN_USAGE
    tokens_in = first_of(counts, "input", "input_tokens", "prompt_tokens", "promptTokens")
    tokens_out = first_of(
        counts, "output", "output_tokens", "completion_tokens", "completionTokens"
    )
    cached = _count_with_word(counts, "cached", "cache_read")
    cache_write = _count_with_word(counts, "cache_creation", "cache_write")
    reasoning = _count_with_word(counts, "reasoning")
    if tokens_in is not None and tokens_out is not None:
        cache = (cached or 0) + (cache_write or 0)
        total = first_of(counts, "total", "total_tokens")
        uncounted = cache + (reasoning or 0) if total is None else total - tokens_in - tokens_out
        if uncounted >= cache:
            tokens_in += cache
            uncounted -= cache
        if reasoning and uncounted >= reasoning:
            tokens_out += reasoning
    return Usage(tokens_in, tokens_out, cached, cache_write, reasoning)


def _count_with_word(counts: Mapping[str, int], *words: str) -> int | None:
    for key, count in counts.items():
        if any(word in key for word in words):
            return count
    return None
