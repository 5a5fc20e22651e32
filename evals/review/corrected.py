"""The pass rate that people would give a run, estimated from their labels on some of its trials.

The scorers' passes and failures are estimated apart, and then weighed by their numbers. So it
does not matter which of the two people label more of.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from evals.core.results import RunSummary, Status, Stratum

MOST_NEEDED = 10
"""How many labels each kind of trial needs, unless that kind is rare."""

_Z = 1.96


@dataclass(frozen=True, slots=True)
class Corrected:
    pass_rate: float
    interval: tuple[float, float]
    labels: int


def least_labels(trials: int, scored: int) -> int:
    """Return how many of these trials need a label: one for each percent of the scored ones."""
    return min(MOST_NEEDED, trials, math.ceil(100 * trials / scored))


def labels_needed(summary: RunSummary) -> dict[Status, int]:
    """Count the labels that a corrected rate still needs, on passed and on failed trials."""
    totals = summary.totals
    needed = {}
    for status, trials in ((Status.PASSED, totals.passed), (Status.FAILED, totals.failed)):
        labels = sum(one.labels for one in summary.strata if one.status is status)
        if trials and labels < least_labels(trials, totals.scored):
            needed[status] = least_labels(trials, totals.scored) - labels
    return needed


def corrected_rate(summary: RunSummary) -> Corrected | None:
    """Estimate the share of the scored trials that people would pass. None with too few labels."""
    strata, scored = summary.strata, summary.totals.scored
    if not strata or labels_needed(summary):
        return None
    from evals.comparison.intervals import rate_and_effective_size  # scipy is slow to import

    rates = [_rate(stratum, strata) for stratum in strata]
    passes = sum(stratum.trials * rate for stratum, rate in zip(strata, rates, strict=True))
    estimate = passes / scored
    _, size = rate_and_effective_size(summary.totals.tallies)
    # The margins of independent parts add as squares (Zou and Donner's MOVER).
    below = above = 0.0
    for stratum, rate in zip(strata, rates, strict=True):
        weight = stratum.trials / scored
        low, high = _interval(stratum)
        from_other_tasks = _Z**2 * weight * (rate - estimate) ** 2 / size
        below += (weight * (rate - low)) ** 2 + from_other_tasks
        above += (weight * (high - rate)) ** 2 + from_other_tasks
    interval = max(estimate - math.sqrt(below), 0.0), min(estimate + math.sqrt(above), 1.0)
    return Corrected(estimate, interval, sum(stratum.labels for stratum in strata))


def _rate(stratum: Stratum, strata: Sequence[Stratum]) -> float:
    """Return the share labelled pass. A stratum with no label takes that of its status."""
    alike = [stratum]
    if not stratum.labels:
        alike = [other for other in strata if other.status is stratum.status]
    return sum(one.passes for one in alike) / sum(one.labels for one in alike)


def _interval(stratum: Stratum) -> tuple[float, float]:
    """Return Jeffreys' 95% interval for the share that people would pass.

    It is too short where every label agrees, so the exact one-sided bound stands in there.
    """
    from scipy.special import betaincinv

    from evals.comparison.intervals import rate_and_effective_size

    if not stratum.labels:
        return 0.0, 1.0
    rate, size = rate_and_effective_size(stratum.tallies)
    if rate == 1:
        return 0.05 ** (1 / size), 1.0
    if rate == 0:
        return 0.0, 1 - 0.05 ** (1 / size)
    low, high = betaincinv(rate * size + 0.5, (1 - rate) * size + 0.5, (0.025, 0.975))
    return float(low), float(high)
