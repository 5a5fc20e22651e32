"""Comparing two expected values, either of which may hold matchers or leave keys out."""

from typing import Any

from evals.core.matchers import is_matcher
from evals.tools.matching import matches
from evals.util.shapes import Shape

_NO_SCHEMA = Shape()


def can_both_hold(first: Any, second: Any, shape: Shape = _NO_SCHEMA) -> bool:
    """Tell whether one value could match both. Where that is hard to tell, it could."""
    for one, other in ((first, second), (second, first)):
        if is_matcher(one) and "$any_of" in one:
            return any(can_both_hold(option, other, shape) for option in one["$any_of"])
    for one, other in ((first, second), (second, first)):
        if is_matcher(one):
            return isinstance(other, dict | list) or matches(one, other)
    if isinstance(first, dict) and isinstance(second, dict):
        shared = first.keys() & second.keys()
        return all(can_both_hold(first[key], second[key], shape.at(key)) for key in shared)
    if isinstance(first, list) and isinstance(second, list):
        if shape.is_set:
            return _each_has_a_match(first, second) and _each_has_a_match(second, first)
        pairs = enumerate(zip(first, second, strict=False))
        items_fit = all(can_both_hold(a, b, shape.at(index)) for index, (a, b) in pairs)
        return len(first) == len(second) and items_fit
    return matches(first, second) or matches(second, first)


def _each_has_a_match(items: list[Any], others: list[Any]) -> bool:
    return all(any(can_both_hold(item, other) for other in others) for item in items)
