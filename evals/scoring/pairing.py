"""Pairing the calls that were made with those that were expected."""

from collections.abc import Sequence

from evals.core.events import ToolCall
from evals.core.matching import differences
from evals.core.task import ExpectedCall


def fits(expected: ExpectedCall, call: ToolCall) -> bool:
    return (
        call.ran
        and expected.name == call.name
        and not any(differences(expected.arguments, call.arguments))
    )


def pair_up(expected: Sequence[ExpectedCall], calls: Sequence[ToolCall]) -> dict[int, int]:
    """As many pairs of positions as possible, whatever the order. Successes are preferred."""
    order = sorted(range(len(calls)), key=lambda index: calls[index].error is not None)
    table = [[fits(one, calls[index]) for index in order] for one in expected]
    return {row: order[column] for row, column in _assign(table).items()}


def first_out_of_order(expected: Sequence[ExpectedCall], calls: Sequence[ToolCall]) -> int | None:
    """The position of the first expected call that does not follow the one before it."""
    remaining = iter(calls)
    return next((i for i, e in enumerate(expected) if not any(fits(e, c) for c in remaining)), None)


def _assign(table: Sequence[Sequence[bool]]) -> dict[int, int]:
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for row, options in enumerate(table):
        column = next((c for c, fit in enumerate(options) if fit and c not in taken), None)
        if column is not None:
            pairs[row] = column
            taken.add(column)
        elif any(options):  # an earlier row may have taken the one column that this row fits
            return _assign_optimally(table)
    return pairs


def _assign_optimally(table: Sequence[Sequence[bool]]) -> dict[int, int]:
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(table, maximize=True)
    return {int(r): int(c) for r, c in zip(rows, columns, strict=True) if table[r][c]}
