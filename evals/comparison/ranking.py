"""Which run is best, which may be as good, and which of these is cheapest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from evals.comparison import differences
from evals.comparison.differences import Difference, adjusted, grouped, rate_table
from evals.comparison.factors import FactorEffect, effects_of
from evals.comparison.intervals import Interval, pass_rate_interval
from evals.core.results import RunResults


@dataclass(frozen=True, slots=True)
class Place:
    results: RunResults
    interval: Interval | None
    gap: Difference | None
    """From the best. None for the best itself, and where the two scored no task in common."""

    @property
    def behind(self) -> bool:
        return self.gap is not None and self.gap.significant and self.gap.size < 0

    @property
    def cost_usd(self) -> float | None:
        """The cost of a scored trial. Unknown where replies were reused, as they cost nothing."""
        summary = self.results.summary
        return None if summary.totals.replayed else summary.metrics.get("cost_usd")


@dataclass(frozen=True, slots=True)
class Ranking:
    """The runs on one dataset, in order."""

    places: list[Place]
    """Best first."""
    effects: list[FactorEffect]

    @property
    def best(self) -> Place:
        return self.places[0]

    @property
    def tied(self) -> list[Place]:
        """The runs that may be as good as the best, except any that a race dropped."""
        unclear = (p for p in self.places if p.gap and not p.gap.significant)
        return [place for place in unclear if not place.results.summary.run.dropped]

    @property
    def contenders(self) -> list[Place]:
        """The best run, and those tied with it that have enough verdicts to be recommended."""
        return [self.best, *(p for p in self.tied if not is_mostly_unscored(p.results))]

    @property
    def cheapest(self) -> Place | None:
        """The cheapest contender. None unless the cost of each is known."""
        if any(place.cost_usd is None for place in self.contenders):
            return None
        return min(self.contenders, key=lambda place: round(place.cost_usd or 0, 12))


def rank(results: Sequence[RunResults]) -> list[Ranking]:
    """Rank the runs of each dataset. A run with no scored trial is in no ranking."""
    scored = [run for run in results if run.summary.totals.scored]
    return [_ranking(group) for group in grouped(scored, least_shared=0.5)]


def is_mostly_unscored(run: RunResults) -> bool:
    return 2 * sum(run.summary.totals.tallies.values()) < len(run.tasks)


def _ranking(runs: Sequence[RunResults]) -> Ranking:
    strengths = _strengths(runs)
    order = sorted(
        range(len(runs)),
        key=lambda i: (runs[i].summary.run.dropped, is_mostly_unscored(runs[i]), -strengths[i]),
    )
    gaps = _gaps(runs, order[0])
    for index in order[1:]:  # few verdicts can still be enough to beat the leader
        gap = gaps.get(index)
        if gap and gap.significant and gap.size > 0 and not runs[index].summary.run.dropped:
            order = [index, *(other for other in order if other != index)]
            gaps = _gaps(runs, index)
            break
    places = []
    for index in order:
        interval = pass_rate_interval(runs[index].summary.totals.tallies)
        places.append(Place(runs[index], interval, gaps.get(index)))
    return Ranking(places, effects_of(runs))


def _strengths(runs: Sequence[RunResults]) -> list[float]:
    """Fit a strength to each run, by least squares on their differences on shared tasks.

    Where all have the same tasks, this is the order of the pass rates. Where they have not, a
    run gains nothing by having missed the hard ones.
    """
    rates = rate_table(runs)
    weights, leads = np.zeros((len(runs), len(runs))), np.zeros(len(runs))
    for a, b in permutations(range(len(runs)), 2):
        lead = rates[a] - rates[b]
        shared = np.isfinite(lead).sum()
        weights[a, a] += shared
        weights[a, b] -= shared
        leads[a] += np.nansum(lead)
    return list(np.linalg.lstsq(weights, leads, rcond=1e-10)[0].round(9))


def _gaps(runs: Sequence[RunResults], best: int) -> dict[int, Difference]:
    """Compare each run with the best. Any could have been best, so correct for every pair."""
    gaps = {}
    for index, run in enumerate(runs):
        if index == best:
            continue
        paired = differences.scored_in_both(differences.shared_tasks(runs[best], run))
        if paired:
            gaps[index] = differences.rate_difference(paired)
    return adjusted(gaps, among=math.comb(len(runs), 2))
