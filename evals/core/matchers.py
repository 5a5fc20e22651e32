"""The matchers that a task can write in place of an expected value, such as {"$regex": ...}."""

from typing import Any

from evals.util import patterns
from evals.util.errors import closest

MATCHERS = ("$any_of", "$ignore", "$regex", "$near", "$tolerance")


def is_matcher(expected: Any) -> bool:
    return isinstance(expected, dict) and not expected.keys().isdisjoint(MATCHERS)


def check_matchers(expected: Any) -> Any:
    """Return the value, or raise ValueError for a matcher that is misspelt or could never match."""
    if isinstance(expected, dict):
        _check_spelling(expected)
    match expected:
        case {"$regex": str(pattern), **rest} if not rest:
            patterns.checked(pattern)
        case {"$any_of": [_, *_] as options, **rest} if not rest:
            check_matchers(options)
        case {"$ignore": True} | {"$near": int() | float(), "$tolerance": int() | float()}:
            pass
        case dict() if is_matcher(expected):
            raise ValueError(
                'has a bad matcher. Write {"$any_of": [...]}, {"$ignore": true}, '
                '{"$regex": "..."} or {"$near": 5, "$tolerance": 0.1}'
            )
        case dict():
            check_matchers(list(expected.values()))
        case list():
            for item in expected:
                check_matchers(item)
    return expected


def _check_spelling(expected: dict[str, Any]) -> None:
    """Refuse a key that is nearly a matcher. Other keys may start with $, as "$ref" does."""
    for key in expected:
        if key.startswith("$") and key not in MATCHERS:
            meant = closest(key, MATCHERS)
            if meant:
                raise ValueError(f'has the unknown matcher "{key}". Did you mean "{meant}"')
