"""Exact tests on pass counts."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from evals.core.task_results import TaskResult

# Beyond this many possible totals, the normal curve is as good and far quicker.
_MAX_TOTALS = 2**21
_RESOLUTION = 1e-12
_MAX_EXACT_TASKS = 60
_GRID_STEPS = 200

Distribution = tuple[float, ...]
"""The chance of each whole number from 0."""


def fall_p_value(pairs: Iterable[tuple[TaskResult, TaskResult]]) -> float:
    """Return the chance of so few passes on the second side, were each task's trials shuffled."""
    observed = 0
    tables: Counter[tuple[int, int, int]] = Counter()
    for before, now in pairs:
        observed += now.passed
        tables[before.scored + now.scored, before.passed + now.passed, now.scored] += 1
    parts: Counter[Distribution] = Counter()
    for (trials, passes, drawn), number in tables.items():
        ways = (
            math.comb(passes, k) * math.comb(trials - passes, drawn - k) for k in range(drawn + 1)
        )
        parts[tuple(way / math.comb(trials, drawn) for way in ways)] += number
    return _chance_of_at_most(observed, parts)


def paired_p_value(differences: Mapping[Fraction, int]) -> float:
    """Return the two-sided p-value of a sign-flip test. With one trial a task, it is McNemar's.

    Each per-task difference is given with the number of tasks that have it.
    """
    counts = {difference: number for difference, number in differences.items() if difference}
    scale = math.lcm(*(difference.denominator for difference in counts))
    gains = sum(int(d * scale) * number for d, number in counts.items() if d > 0)
    losses = sum(int(-d * scale) * number for d, number in counts.items() if d < 0)
    if gains + losses > _MAX_TOTALS:
        spread = math.sqrt(sum(float(d) ** 2 * number for d, number in counts.items()))
        return max(math.erfc(abs(gains - losses) / scale / spread / math.sqrt(2)), _RESOLUTION)
    parts: Counter[Distribution] = Counter()
    for difference, number in counts.items():
        size = int(abs(difference) * scale)
        zero_or_size = (0.5, *[0.0] * (size - 1), 0.5)
        parts[zero_or_size] += number
    return min(2 * _chance_of_at_most(min(gains, losses), parts), 1.0)


def sign_flip_p_value(differences: ArrayLike) -> float:
    """Apply the test of `paired_p_value` to any numbers, with their sizes rounded to a grid."""
    moved = np.asarray(differences, float)
    moved = moved[moved != 0]
    if not moved.size:
        return 1.0
    moved /= np.abs(moved).max()
    if moved.size > _MAX_EXACT_TASKS:
        return max(math.erfc(abs(moved.sum()) / math.sqrt(2 * (moved**2).sum())), _RESOLUTION)
    sizes = np.maximum(np.rint(np.abs(moved) * _GRID_STEPS), 1).astype(int)
    smaller_side = min(sizes[moved > 0].sum(), sizes[moved < 0].sum())
    chances = np.zeros(smaller_side + 1)
    chances[0] = 1
    for size in sizes:
        chances[size:] += chances[:-size].copy()
        chances /= 2
    return min(max(2 * float(chances.sum()), _RESOLUTION), 1.0)


def holm(p_values: Sequence[float], among: int = 0) -> list[float]:
    """Apply Holm's correction for several comparisons, or for having picked these `among` more."""
    comparisons = max(among, len(p_values))
    order = np.argsort(p_values)
    scaled = np.take(p_values, order) * (comparisons - np.arange(len(order)))
    corrected = np.maximum.accumulate(scaled).clip(max=1)
    return list(map(float, corrected[np.argsort(order)]))


def cohens_kappa(pairs: Sequence[tuple[bool, bool]]) -> float | None:
    """Return the agreement beyond chance, or None if every verdict on both sides is the same."""
    if not pairs:
        return None
    first, second = (sum(side) / len(pairs) for side in zip(*pairs, strict=True))
    by_chance = first * second + (1 - first) * (1 - second)
    observed = sum(a == b for a, b in pairs) / len(pairs)
    return (observed - by_chance) / (1 - by_chance) if by_chance < 1 else None


def _chance_of_at_most(total: int, parts: Mapping[Distribution, int]) -> float:
    """Return the chance that a sum of independent parts is at most `total`, by convolution.

    Each part is given with how often it occurs.
    """
    largest = sum((len(part) - 1) * number for part, number in parts.items())
    size = 2 ** (largest + 1).bit_length()
    spectrum = np.ones(size // 2 + 1, complex)
    for part, number in parts.items():
        spectrum *= np.fft.rfft(part, size) ** number
    chance = float(np.fft.irfft(spectrum, size)[: total + 1].sum())
    return min(max(round(chance, 12), _RESOLUTION), 1.0)
