"""The order of the runs on one dataset, and the one to ship."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import permutations

import numpy as np

from evals.comparison import differences
from evals.comparison.differences import Difference, Numbers, adjusted, rate_table
from evals.comparison.factors import FactorEffect, effects_of
from evals.comparison.intervals import Interval, pass_rate_interval
from evals.comparison.margin import Standing, standings
from evals.core.task_results import RunResults

MOST_ERRORS = 0.05


class Exclusion(StrEnum):
    """Why a run ranks last, and is never best or recommended."""

    ERRORS = "too many errors"
    FEW_VERDICTS = "too few verdicts"
    DROPPED = "dropped by the race"
    RETRY = "a retry of failures"
    """Its tasks were chosen for failing in another of the runs, so on these it cannot lose."""


@dataclass(frozen=True, slots=True)
class Place:
    results: RunResults
    interval: Interval | None
    gap: Difference | None
    """From the best. None for the best itself, and where the two scored no task in common."""
    standing: Standing | None
    """None for a run that is excluded."""
    exclusion: Exclusion | None

    @property
    def behind(self) -> bool:
        return self.gap is not None and self.gap.significant and self.gap.size < 0

    @property
    def ahead(self) -> bool:
        return self.gap is not None and self.gap.significant and self.gap.size > 0

    @property
    def is_within(self) -> bool:
        return self.standing is not None and self.standing.is_within

    @property
    def is_open(self) -> bool:
        return self.standing is not None and not (self.is_within or self.standing.is_outside)

    @property
    def has_passes(self) -> bool:
        return self.results.summary.totals.passed > 0

    @property
    def cost_per_1000(self) -> float | None:
        return cost_per_1000(self.results)

    def costs_less_than(self, other: "Place") -> bool:
        """Tell whether it is known to cost less."""
        return _price(self.results) < _price(other.results) < math.inf


@dataclass(frozen=True, slots=True)
class Ranking:
    places: list[Place]
    """Best first, and the excluded runs last."""
    margin: float
    """How far behind the best the recommended run may be, as a share."""
    tasks: int
    effects: list[FactorEffect]

    @property
    def eligible(self) -> list[Place]:
        return [place for place in self.places if not place.exclusion]

    @property
    def excluded(self) -> list[Place]:
        return [place for place in self.places if place.exclusion]

    @property
    def best(self) -> Place | None:
        return next(iter(self.eligible), None)

    @property
    def recommended(self) -> Place | None:
        """The cheapest run that is shown to be within the margin, or else the best.

        A run that passed nothing is never recommended.
        """
        chosen = self.best
        if chosen is None or not chosen.has_passes:
            return None
        for place in self.eligible:
            if place.is_within and place.has_passes and place.costs_less_than(chosen):
                chosen = place
        return chosen

    @property
    def cheapest(self) -> Place | None:
        """The cheapest run that is not clearly behind. None unless the cost of each is known."""
        places = [place for place in self.eligible if not place.behind]
        if any(place.cost_per_1000 is None for place in places):
            return None
        return min(places, key=lambda place: _price(place.results), default=None)


def cost_per_1000(run: RunResults) -> float | None:
    """Return all that the agent spent, for each 1,000 trials tried.

    It is unknown where replies were reused, as they cost nothing.
    """
    totals = run.summary.totals
    if totals.cost_usd is None or totals.replayed:
        return None
    return 1000 * totals.cost_usd / totals.trials


def rank(results: Sequence[RunResults], margin: float) -> Ranking | None:
    """Rank the runs of one dataset that have a verdict and no fault, if there are any."""
    runs = [run for run in results if run.summary.totals.scored and not run.summary.run.fault]
    if not runs:
        return None
    tasks = _dataset_size(runs)
    exclusions = {run: _exclusion(run, runs, tasks) for run in runs}
    eligible = [run for run in runs if not exclusions[run]]
    excluded = [run for run in runs if exclusions[run]]
    excluded.sort(key=lambda run: (run.summary.run.dropped, -(run.summary.totals.pass_rate or 0)))

    ordered: list[tuple[RunResults, Standing | None]] = []
    if eligible:
        rates = rate_table(eligible)
        strengths = _strengths(rates)
        found = standings(rates, margin)
        order = sorted(range(len(eligible)), key=lambda i: (-strengths[i], _price(eligible[i])))
        ordered += [(eligible[index], found[index]) for index in order]
    ordered += [(run, None) for run in excluded]

    gaps = _gaps([run for run, _ in ordered]) if eligible else {}
    places = []
    for index, (run, standing) in enumerate(ordered):
        interval = pass_rate_interval(run.summary.totals.tallies)
        places.append(Place(run, interval, gaps.get(index), standing, exclusions[run]))
    return Ranking(places, margin, tasks, effects_of(runs))


def scored_tasks(run: RunResults) -> int:
    return sum(run.summary.totals.tallies.values())


def _dataset_size(runs: Sequence[RunResults]) -> int:
    """Count the tasks of the largest run. One that barely started sets no bar for the others."""
    finished = [run for run in runs if 2 * scored_tasks(run) >= len(run.tasks)]
    return max(len(run.tasks) for run in finished or runs)


def _exclusion(run: RunResults, runs: Sequence[RunResults], tasks: int) -> Exclusion | None:
    totals = run.summary.totals
    if run.summary.run.dropped:
        return Exclusion.DROPPED
    if any(other.summary.run.id == run.summary.run.failed_in for other in runs):
        return Exclusion.RETRY
    if totals.errors / totals.trials > MOST_ERRORS:
        return Exclusion.ERRORS
    if 2 * scored_tasks(run) < max(tasks, len(run.tasks)):
        return Exclusion.FEW_VERDICTS
    return None


def _price(run: RunResults) -> float:
    """Return a cost to sort by. Equal costs may differ by rounding, and an unknown one is last."""
    cost = cost_per_1000(run)
    return math.inf if cost is None else round(cost, 9)


def _strengths(rates: Numbers) -> list[float]:
    """Fit a strength to each run, by least squares on their differences on shared tasks.

    Where all have the same tasks, this is the order of the pass rates. Where they have not, a
    run gains nothing by having missed the hard ones.
    """
    runs = len(rates)
    weights, leads = np.zeros((runs, runs)), np.zeros(runs)
    for a, b in permutations(range(runs), 2):
        lead = rates[a] - rates[b]
        shared = np.isfinite(lead).sum()
        weights[a, a] += shared
        weights[a, b] -= shared
        leads[a] += np.nansum(lead)
    return list(np.linalg.lstsq(weights, leads, rcond=1e-10)[0].round(9))


def _gaps(runs: Sequence[RunResults]) -> dict[int, Difference]:
    """Compare each run with the first. Any could have been best, so correct for every pair."""
    gaps = {}
    for index, run in enumerate(runs[1:], 1):
        paired = differences.scored_in_both(differences.shared_tasks(runs[0], run))
        if paired:
            gaps[index] = differences.rate_difference(paired)
    return adjusted(gaps, among=math.comb(len(runs), 2))
