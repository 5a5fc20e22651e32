"""Tokens and money. None means unknown, and is never counted as zero."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

Number = TypeVar("Number", int, float)


@dataclass(frozen=True, slots=True)
class Usage:
    """Input includes the tokens read from or written to a cache; output includes reasoning."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


def total(values: Iterable[Number | None]) -> Number | None:
    """The sum; unknown if any part is, or if there are no parts."""
    result: Number | None = None
    for value in values:
        if value is None:
            return None
        result = value if result is None else result + value
    return result
