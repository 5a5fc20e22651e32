"""Comparing values with expected ones, and pairing calls with expected calls."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from evals.core import jsontext
from evals.core.text import clip

ABSENT = object()


@dataclass(frozen=True, slots=True)
class Difference:
    path: str
    expected: Any
    actual: Any

    def __str__(self) -> str:
        actual = "missing" if self.actual is ABSENT else clip(jsontext.show(self.actual))
        return f"{self.path} is {actual}, expected {clip(jsontext.show(self.expected))}"


def differences(expected: Any, actual: Any, path: str = "") -> Iterator[Difference]:
    """An object may hold more keys than expected, unless it is expected to be empty."""
    if isinstance(expected, dict) and isinstance(actual, dict) and (expected or not path):
        for key, value in expected.items():
            yield from differences(value, actual.get(key, ABSENT), f"{path}.{key}" if path else key)
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        for index, pair in enumerate(zip(expected, actual, strict=True)):
            yield from differences(*pair, f"{path}[{index}]")
    elif not _same(expected, actual):
        yield Difference(path, expected, actual)


def _same(expected: Any, actual: Any) -> bool:
    """A number that was typed in quotes still expects that number; `true` is not 1."""
    if isinstance(expected, str) and isinstance(actual, int | float):
        return expected == jsontext.show(actual)
    return bool(expected == actual) and isinstance(expected, bool) == isinstance(actual, bool)


def assign(fits: Sequence[Sequence[bool]]) -> dict[int, int]:
    """Pair as many rows as possible with a column each, whatever their order."""
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for row, options in enumerate(fits):
        column = next((c for c, fit in enumerate(options) if fit and c not in taken), None)
        if column is not None:
            pairs[row] = column
            taken.add(column)
        elif any(options):  # an earlier row may have taken the one column that this row fits
            return _assign_optimally(fits)
    return pairs


def _assign_optimally(fits: Sequence[Sequence[bool]]) -> dict[int, int]:
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(fits, maximize=True)
    return {int(r): int(c) for r, c in zip(rows, columns, strict=True) if fits[r][c]}
