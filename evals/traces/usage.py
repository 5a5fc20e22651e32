"""The one reader of token counts, for our loop, the gateway, spans and imports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evals.core.events import UNKNOWN_USAGE, Usage
from evals.traces.values import first_of, whole_number

_MOST_TOKENS = 2**40


@dataclass(frozen=True, slots=True)
class UsageNames:
    """The keys under which a format has each count. `a/b` is the key `b` of the object `a`."""

    input: Sequence[str] = ("input_tokens",)
    output: Sequence[str] = ("output_tokens",)
    cached: Sequence[str] = ()
    cache_write: Sequence[str] = ()
    reasoning: Sequence[str] = ()
    total: Sequence[str] = ()
    """Where a total is named, all of it that is not input counts as output."""
    input_excludes_cache: bool = False


CHAT = UsageNames(
    input=["prompt_tokens"],
    output=["completion_tokens"],
    cached=["prompt_tokens_details/cached_tokens"],
    cache_write=["prompt_tokens_details/cache_write_tokens", "cache_creation_input_tokens"],
    reasoning=["completion_tokens_details/reasoning_tokens"],
    total=["total_tokens"],  # xAI and Gemini count reasoning in the total alone
)
RESPONSES = UsageNames(
    cached=["input_tokens_details/cached_tokens"],
    cache_write=["input_tokens_details/cache_write_tokens"],
    reasoning=["output_tokens_details/reasoning_tokens"],
)
ANTHROPIC = UsageNames(
    cached=["cache_read_input_tokens"],
    cache_write=["cache_creation_input_tokens"],
    input_excludes_cache=True,
)
GEMINI = UsageNames(
    input=["promptTokenCount"],
    output=["candidatesTokenCount", "thoughtsTokenCount"],
    cached=["cachedContentTokenCount"],
    reasoning=["thoughtsTokenCount"],
    total=["totalTokenCount"],
)


def read_usage(counts: Any, names: UsageNames) -> Usage:
    """Read token counts. One that is missing, or is no whole number, is unknown."""
    if not isinstance(counts, Mapping):
        return UNKNOWN_USAGE
    tokens_in = _count(counts, names.input)
    tokens_out = _count(counts, names.output)
    cached = _count(counts, names.cached)
    cache_write = _count(counts, names.cache_write)
    if tokens_in is not None and names.input_excludes_cache:
        tokens_in += (cached or 0) + (cache_write or 0)
    if tokens_in is not None and tokens_out is not None:
        total = _count(counts, names.total) or 0
        tokens_out = max(tokens_out, total - tokens_in)
    return Usage(tokens_in, tokens_out, cached, cache_write, _count(counts, names.reasoning))


def read_reply_usage(counts: Any, names: UsageNames = CHAT) -> Usage:
    """Read a provider's own counts, where zero input tokens is how some servers say "unknown"."""
    usage = read_usage(counts, names)
    return usage if usage.input_tokens else UNKNOWN_USAGE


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


def _count(counts: Mapping[str, Any], names: Sequence[str]) -> int | None:
    """Find a count under any of its names. A zero gives way to a later name's count."""
    found = None
    for name in names:
        key, _, inner_key = name.partition("/")
        value = counts.get(key)
        if inner_key:
            value = value.get(inner_key) if isinstance(value, Mapping) else None
        number = None if value is None else whole_number(value)
        if number is not None and number < _MOST_TOKENS:
            found = found or number
    return found


def _count_with_word(counts: Mapping[str, int], *words: str) -> int | None:
    for key, count in counts.items():
        if any(word in key for word in words):
            return count
    return None
