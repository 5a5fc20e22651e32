"""Comparing arguments with expected ones, by the tool's schema and the task's matchers.

Mocks use this to pick their answer. Scorers use it for calls, and with no schema for a state or a
JSON answer.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from evals.core.matchers import is_matcher
from evals.util import jsontext, patterns
from evals.util.jsondiff import ABSENT
from evals.util.shapes import Shape, distinct, extended

_NO_SCHEMA = Shape()


@dataclass(frozen=True, slots=True)
class Mismatch:
    path: str
    expected: Any
    actual: Any
    is_default: bool = False
    """Whether the value was left out, so that `actual` is the schema's default."""

    def __str__(self) -> str:
        found = preview_or_missing(self.actual)
        if self.is_default:
            found = f"missing (its default is {found})"
        return f"{self.path} is {found}, expected {jsontext.preview(self.expected)}"


def preview_or_missing(value: Any) -> str:
    return "missing" if value is ABSENT else jsontext.preview(value)


def matches(expected: Any, actual: Any, path: str = "", shape: Shape = _NO_SCHEMA) -> bool:
    return not any(mismatches(expected, actual, path, shape))


def mismatches(
    expected: Any, actual: Any, path: str = "", shape: Shape = _NO_SCHEMA
) -> Iterator[Mismatch]:
    """Yield each place where `actual` is not as expected.

    An object may hold more keys than expected, unless it is expected to be empty. `shape` is the
    schema of `actual`: a missing member takes its default, and a set has no order.
    """
    shape = shape.fitted(actual)
    are_lists = isinstance(expected, list) and isinstance(actual, list)
    if is_matcher(expected):
        fits = _satisfies(expected, actual, path, shape)
    elif isinstance(expected, dict) and isinstance(actual, dict):
        yield from _member_mismatches(expected, actual, path, shape)
        must_be_empty = bool(path) and not expected
        fits = not (must_be_empty and shape.simplest(actual))
    elif are_lists and shape.is_set:
        fits = _same_members(expected, actual, path, shape)
    elif are_lists and len(expected) == len(actual):
        for index, item in enumerate(actual):
            yield from mismatches(expected[index], item, extended(path, index), shape.at(index))
        return
    else:
        fits = _same(expected, actual)
    if not fits:
        yield Mismatch(path, expected, actual)


def assign(table: Sequence[Sequence[bool]]) -> dict[int, int]:
    """Give as many rows as possible a column of their own, where the table says which fit.

    Early columns are taken first. scipy is slow to import, so it is asked only if rows compete.
    """
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for row, fits in enumerate(table):
        free = [column for column, fit in enumerate(fits) if fit and column not in taken]
        if free:
            pairs[row] = free[0]
            taken.add(free[0])
        elif any(fits):
            return _assign_optimally(table)
    return pairs


def _assign_optimally(table: Sequence[Sequence[bool]]) -> dict[int, int]:
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(table, maximize=True)
    pairs = zip(rows.tolist(), columns.tolist(), strict=True)
    return {row: column for row, column in pairs if table[row][column]}


def _member_mismatches(
    expected: dict[str, Any], actual: dict[str, Any], path: str, shape: Shape
) -> Iterator[Mismatch]:
    for key, value in expected.items():
        member = actual[key] if key in actual else shape.default(key)
        for mismatch in mismatches(value, member, extended(path, str(key)), shape.at(key)):
            if key not in actual and mismatch.actual is not ABSENT:
                yield replace(mismatch, is_default=True)
            else:
                yield mismatch


def _same_members(expected: list[Any], actual: list[Any], path: str, shape: Shape) -> bool:
    """Return whether two sets match one to one."""
    if len(expected) != len(actual):
        # Equal objects or matchers may stand for different members, so they all count.
        objects = [item for item in expected if isinstance(item, dict)]
        plain = distinct(item for item in expected if not isinstance(item, dict))
        expected, actual = plain + objects, distinct(actual)
    if len(expected) != len(actual):
        return False
    item_path, item_shape = extended(path, 0), shape.at(0)
    table = []
    for wanted in expected:
        table.append([matches(wanted, item, item_path, item_shape) for item in actual])
    return len(assign(table)) == len(expected)


def _satisfies(matcher: dict[str, Any], actual: Any, path: str, shape: Shape) -> bool:
    if "$ignore" in matcher:
        return True
    if actual is ABSENT:
        return False
    if "$any_of" in matcher:
        return any(matches(option, actual, path, shape) for option in matcher["$any_of"])
    if "$regex" in matcher:
        text = actual if isinstance(actual, str) else jsontext.show(actual)
        return bool(patterns.search(matcher["$regex"], text))
    is_number = isinstance(actual, int | float) and not isinstance(actual, bool)
    return is_number and round(abs(actual - matcher["$near"]), 12) <= matcher["$tolerance"]


def _same(expected: Any, actual: Any) -> bool:
    """Compare plain values. A number typed in quotes still expects that number; `true` is not 1."""
    if isinstance(expected, str) and isinstance(actual, int | float):
        return expected == jsontext.show(actual)
    return bool(expected == actual) and isinstance(expected, bool) == isinstance(actual, bool)
