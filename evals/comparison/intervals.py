"""95% intervals, which allow for tasks that are not in the dataset.

The task is the unit, because its repeats are not independent.
"""

import math
from collections.abc import Sequence

from scipy.special import betaincinv, ndtri, stdtrit

from evals.comparison.reliability import Tallies

Interval = tuple[float, float]

_TAIL = 0.025


def pass_rate_interval(tallies: Tallies) -> Interval | None:
    """Return the Clopper-Pearson interval, at the effective number of independent trials."""
    if not any(scored * number for (_, scored), number in tallies.items()):
        return None
    rate, size = rate_and_effective_size(tallies)
    passes = rate * size
    return (
        float(betaincinv(passes, size - passes + 1, _TAIL)) if rate > 0 else 0.0,
        float(betaincinv(passes + 1, size - passes, 1 - _TAIL)) if rate < 1 else 1.0,
    )


def rate_and_effective_size(tallies: Tallies) -> tuple[float, float]:
    """Return the pass rate, and how many independent trials would measure it as well."""
    tasks = sum(tallies.values())
    trials = sum(scored * number for (_, scored), number in tallies.items())
    rate = sum(passed * number for (passed, _), number in tallies.items()) / trials
    size: float = tasks
    if tasks > 1 and 0 < rate < 1:
        spread = sum(n * (passed - rate * scored) ** 2 for (passed, scored), n in tallies.items())
        variance = spread / trials**2 * tasks / (tasks - 1)
        variance *= (stdtrit(tasks - 1, _TAIL) / ndtri(_TAIL)) ** 2  # it is itself an estimate
        if variance:
            size = min(max(rate * (1 - rate) / variance, tasks), trials)
    return rate, size


def difference_interval(differences: Sequence[float]) -> Interval:
    """Return a t interval on per-task differences, with two pseudo-observations added.

    One is unchanged, and the other is half +1 and half -1. Without them, ten tasks that all
    happen to agree would claim a difference of exactly zero.
    """
    size = len(differences) + 2
    mean = sum(differences) / size
    variance = (sum(d * d for d in differences) + 1 - size * mean**2) / (size - 1)
    low, high = t_interval(mean, math.sqrt(variance / size), size)
    return max(low, -1), min(high, 1)


def t_interval(estimate: float, standard_error: float, tasks: int) -> Interval:
    margin = float(stdtrit(tasks - 1, 1 - _TAIL)) * standard_error
    return estimate - margin, estimate + margin


def match_p_value(interval: Interval, estimate: float, p_value: float) -> Interval:
    """Adjust an interval so that it holds zero exactly when the p-value is above 0.05.

    Where the two disagree, the end nearer zero moves to where it would be for a normal estimate
    with this p-value, but past zero by no more than a quarter of the estimate.
    """
    low, high = interval
    if (low <= 0 <= high) == (p_value > 2 * _TAIL):
        return interval
    z_score = min(ndtri(p_value / 2), ndtri(_TAIL) / 1.25)
    end = estimate * (1 - float(ndtri(_TAIL) / z_score))
    if estimate > 0:
        return end, max(high, estimate)
    return min(low, estimate), end
