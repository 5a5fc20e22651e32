"""Comparing runs with their baseline, task by task."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from evals.comparison import differences
from evals.comparison.datasets import are_kept_apart, dataset_names, grouped
from evals.comparison.differences import Difference, Numbers, Shared, adjusted
from evals.comparison.faults import FaultEffect, fault_effects
from evals.comparison.intervals import Interval, pass_rate_interval
from evals.comparison.metrics import (
    Metrics,
    adjusted_metrics,
    metric_differences,
    scorers_differences,
)
from evals.comparison.ranking import Exclusion, Ranking, rank
from evals.config.command_options import DEFAULT_MARGIN
from evals.core.results import BUILT_IN_METRICS
from evals.core.task_results import RunResults
from evals.store.reader import Reader
from evals.store.results import mistakes_on, run_results

_SMALLEST_SHIFT = 0.005


@dataclass(frozen=True, slots=True)
class RunFigures:
    results: RunResults
    interval: Interval | None
    cost_per_solved: float | None
    """All that the agent spent, over the trials that passed."""


@dataclass(frozen=True, slots=True)
class Shift:
    """A share on each side: a tag's pass rate, or how often a kind of mistake occurs."""

    name: str
    before: float
    after: float
    tasks: int = 0


@dataclass(frozen=True, slots=True)
class Pair:
    baseline: RunResults
    candidate: RunResults
    rate: Difference | None
    """Of the pass rates. None if no task is the same on both sides and scored on both."""
    metrics: Metrics
    worse: list[str]
    better: list[str]
    edited: list[str]
    unpaired: int
    by_tag: list[Shift]
    mistakes: list[Shift]

    @property
    def scorers_differ(self) -> bool:
        return self.baseline.summary.run.scorers != self.candidate.summary.run.scorers


@dataclass(frozen=True, slots=True)
class OnDataset:
    """The part of a comparison that is about one dataset."""

    name: str
    """No other dataset of the comparison has it."""
    runs: list[RunFigures]
    pairs: list[Pair]
    """Each run against its baseline."""
    ranking: Ranking | None
    trade_offs: list[Pair]
    """The recommended run against those that one would ship in its place."""
    faults: list[FaultEffect]

    @property
    def has_choice(self) -> bool:
        """Whether it has two runs to choose between. One with a fault is no candidate."""
        return sum(not run.results.summary.run.fault for run in self.runs) > 1


@dataclass(frozen=True, slots=True)
class Comparison:
    runs: list[RunFigures]
    datasets: list[OnDataset]
    margin: float
    """In points."""

    @property
    def pairs(self) -> list[Pair]:
        return [pair for dataset in self.datasets for pair in dataset.pairs]

    @property
    def set_aside(self) -> list[RunResults]:
        """The runs with nothing to compare: no verdict, and no metric of a scorer."""
        return [run.results for run in self.runs if not _has_results(run.results)]


def comparison_of(
    reader: Reader, references: Sequence[str], margin: float = DEFAULT_MARGIN
) -> Comparison:
    """Compare these runs or, with no references, those of the newest batch."""
    runs = [run_results(reader, run) for run in reader.find_runs(references)]
    groups = grouped(runs)
    pairs = _adjusted_pairs(list(_pairs(reader, runs, groups)))
    datasets = []
    for name, group in zip(dataset_names(groups), groups, strict=True):
        ranking = rank(group, margin / 100)
        own_pairs = [pair for pair in pairs if pair.candidate in group]
        trade_offs = _trade_offs(reader, group, ranking) if ranking else []
        figures = [_figures(run) for run in group]
        faults = fault_effects(reader, group)
        datasets.append(OnDataset(name, figures, own_pairs, ranking, trade_offs, faults))
    return Comparison(list(map(_figures, runs)), datasets, margin)


def _has_results(run: RunResults) -> bool:
    return bool(run.summary.totals.scored or run.summary.metrics.keys() - BUILT_IN_METRICS)


def _pairs(
    reader: Reader, runs: Sequence[RunResults], groups: Sequence[Sequence[RunResults]]
) -> Iterator[Pair]:
    """Pair each run with its baseline: the first run on its dataset that shares a task with it.

    A run that is alone on its dataset may take its baseline from another. Runs with a fault are
    paired only with the same fault, and only where there is no clean run to compare.
    """
    with_results = [run for run in runs if _has_results(run)]
    comparable = [run for run in with_results if not run.summary.run.fault] or with_results
    for index, candidate in enumerate(comparable):
        group = next(group for group in groups if candidate in group)
        for baseline in comparable[:index]:
            if baseline.summary.run.fault != candidate.summary.run.fault:
                continue
            if are_kept_apart(baseline, candidate) or (len(group) > 1 and baseline not in group):
                continue
            shared = differences.shared_tasks(baseline, candidate)
            if shared:
                metrics = metric_differences(baseline, candidate, shared)
                yield _pair(reader, baseline, candidate, shared, metrics)
                break


def _trade_offs(reader: Reader, runs: Sequence[RunResults], ranking: Ranking) -> list[Pair]:
    """Pair the recommended run with the strongest other run, and with the first that was given."""
    if ranking.recommended is None:
        return []
    chosen = ranking.recommended.results
    others = [place.results for place in ranking.places if place.results is not chosen]
    rivals = others[:1]
    # A run with errors may well be the one that is in use.
    whole = [p.results for p in ranking.places if p.exclusion in (None, Exclusion.ERRORS)]
    first = next(run for run in runs if run in whole)
    if first in others[1:]:
        rivals.append(first)
    pairs = []
    for rival in rivals:
        shared = differences.shared_tasks(rival, chosen)
        pairs.append(_pair(reader, rival, chosen, shared, scorers_differences(shared)))
    return [pair for pair in _adjusted_pairs(pairs) if pair.rate]


def _adjusted_pairs(pairs: Sequence[Pair]) -> list[Pair]:
    """Correct the pairs' p-values for their number."""
    rates = adjusted({index: pair.rate for index, pair in enumerate(pairs) if pair.rate})
    metrics = adjusted_metrics([pair.metrics for pair in pairs])
    return [replace(pair, rate=rates.get(i), metrics=metrics[i]) for i, pair in enumerate(pairs)]


def mistake_shifts(before: Mapping[str, float], after: Mapping[str, float]) -> list[Shift]:
    """Return the kinds of mistake that rose or fell, largest change first."""
    shifts = [Shift(k, before.get(k, 0), after.get(k, 0)) for k in sorted({*before, *after})]
    moved = [shift for shift in shifts if abs(shift.after - shift.before) >= _SMALLEST_SHIFT]
    return sorted(moved, key=lambda shift: -abs(shift.after - shift.before))


def pareto_front(points: Sequence[tuple[float, float]]) -> list[int]:
    """Find the (cost, quality) points that no other beats on both, cheapest first."""
    front: list[int] = []
    for index in sorted(range(len(points)), key=lambda i: (points[i][0], -points[i][1])):
        best = points[front[-1]] if front else None
        if best is None or points[index][1] > best[1] or points[index] == best:
            front.append(index)
    return front


def _figures(run: RunResults) -> RunFigures:
    totals = run.summary.totals
    per_solved = None
    if totals.cost_usd is not None and totals.passed:
        per_solved = totals.cost_usd / totals.passed
    return RunFigures(run, pass_rate_interval(totals.tallies), per_solved)


def _pair(
    reader: Reader, baseline: RunResults, candidate: RunResults, shared: Shared, metrics: Metrics
) -> Pair:
    unshared = np.delete(np.arange(len(baseline.tasks)), shared.in_first).tolist()
    edited = [baseline.tasks.ids[n] for n in unshared if baseline.tasks.ids[n] in candidate.tasks]
    paired = differences.scored_in_both(shared)
    before, after = paired.values(differences.rates_of)
    ids, gains = paired.ids, after - before
    largest_first = np.argsort(-abs(gains), kind="stable")
    worse = [ids[n] for n in largest_first[gains[largest_first] < 0]]
    better = [ids[n] for n in largest_first[gains[largest_first] > 0]]
    all_ids = len(baseline.tasks) + len(candidate.tasks) - len(shared) - len(edited)

    def mistakes(run: RunResults) -> Mapping[str, float]:
        """Count on the paired tasks alone. Other tasks say nothing about the pair."""
        if len(paired) == len(run.tasks):
            return run.mistakes
        return mistakes_on(reader, run.summary.run, set(ids))

    return Pair(
        baseline=baseline,
        candidate=candidate,
        rate=differences.rate_difference(paired) if paired else None,
        metrics=metrics,
        worse=worse,
        better=better,
        edited=edited,
        unpaired=all_ids - len(paired) - len(edited),
        by_tag=_by_tag(paired, before, after),
        mistakes=mistake_shifts(mistakes(baseline), mistakes(candidate)),
    )


def _by_tag(paired: Shared, before: Numbers, after: Numbers) -> list[Shift]:
    tagged = defaultdict(list)
    for index, position in enumerate(paired.in_second.tolist()):
        for tag in paired.second.tags[position]:
            tagged[tag].append(index)
    shifts = []
    for tag, tasks in sorted(tagged.items()):
        shifts.append(
            Shift(tag, fmean(before[tasks].tolist()), fmean(after[tasks].tolist()), len(tasks))
        )
    return shifts
