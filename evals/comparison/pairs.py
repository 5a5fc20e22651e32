"""Comparing runs with their baseline, task by task."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from evals.comparison import differences
from evals.comparison.differences import Difference, Shared, adjusted, grouped
from evals.comparison.intervals import Interval, pass_rate_interval
from evals.comparison.metrics import Metrics, adjusted_metrics, metric_differences
from evals.comparison.ranking import Ranking, rank
from evals.core.results import BUILT_IN_METRICS, RunResults, TaskResult
from evals.store.reader import Reader
from evals.store.results import mistakes_on, run_results

_SMALLEST_SHIFT = 0.005


@dataclass(frozen=True, slots=True)
class RunFigures:
    results: RunResults
    interval: Interval | None
    cost_per_solved: float | None
    """What the scored trials cost, over those that passed."""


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
class Comparison:
    runs: list[RunFigures]
    pairs: list[Pair]
    rankings: list[Ranking]
    set_aside: list[RunResults]
    """The runs with nothing to compare: no verdict, and no metric of a scorer."""


def comparison_of(reader: Reader, references: Sequence[str]) -> Comparison:
    """Compare these runs or, with no references, those of the newest batch."""
    runs = [run_results(reader, run) for run in reader.find_runs(references)]
    pairs: list[Pair] = []
    for group in grouped([run for run in runs if _has_results(run)]):
        pairs += _pairs(reader, group)
    rates = adjusted({index: pair.rate for index, pair in enumerate(pairs) if pair.rate})
    metrics = adjusted_metrics([pair.metrics for pair in pairs])
    return Comparison(
        runs=[_figures(run) for run in runs],
        pairs=[replace(p, rate=rates.get(i), metrics=metrics[i]) for i, p in enumerate(pairs)],
        rankings=rank(runs),
        set_aside=[run for run in runs if not _has_results(run)],
    )


def _has_results(run: RunResults) -> bool:
    return bool(run.summary.totals.scored or run.summary.metrics.keys() - BUILT_IN_METRICS)


def _pairs(reader: Reader, runs: Sequence[RunResults]) -> Iterator[Pair]:
    """Pair each run with its baseline, which is the first run that shares a task with it."""
    for index, candidate in enumerate(runs):
        for baseline in runs[:index]:
            if shared := differences.shared_tasks(baseline, candidate):
                yield _pair(reader, baseline, candidate, shared)
                break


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
    totals, cost = run.summary.totals, run.summary.metrics.get("cost_usd")
    per_solved = cost / totals.pass_rate if cost is not None and totals.pass_rate else None
    return RunFigures(run, pass_rate_interval(totals.tallies), per_solved)


def _pair(reader: Reader, baseline: RunResults, candidate: RunResults, shared: Shared) -> Pair:
    edited = [id for id in baseline.tasks if id in candidate.tasks and id not in shared]
    paired = differences.scored_in_both(shared)
    gains = {id: b.rate - a.rate for id, (a, b) in paired.items()}
    largest_first = sorted(gains, key=lambda id: -abs(gains[id]))

    def mistakes(run: RunResults) -> Mapping[str, float]:
        """Count on the paired tasks alone. Other tasks say nothing about the pair."""
        if len(paired) == len(run.tasks):
            return run.mistakes
        return mistakes_on(reader, run.summary.run, paired)

    return Pair(
        baseline=baseline,
        candidate=candidate,
        rate=differences.rate_difference(paired) if paired else None,
        metrics=metric_differences(baseline, candidate, shared),
        worse=[id for id in largest_first if gains[id] < 0],
        better=[id for id in largest_first if gains[id] > 0],
        edited=edited,
        unpaired=len({*baseline.tasks, *candidate.tasks}) - len(paired) - len(edited),
        by_tag=_by_tag(paired.values()),
        mistakes=mistake_shifts(mistakes(baseline), mistakes(candidate)),
    )


def _by_tag(pairs: Iterable[tuple[TaskResult, TaskResult]]) -> list[Shift]:
    tagged = defaultdict(list)
    for a, b in pairs:
        for tag in b.tags:
            tagged[tag].append((a.rate, b.rate))
    shifts = []
    for tag, rates in sorted(tagged.items()):
        before, after = zip(*rates, strict=True)
        shifts.append(Shift(tag, fmean(before), fmean(after), len(rates)))
    return shifts


def by_dataset(comparison: Comparison) -> list[Comparison]:
    """Split a comparison by ranking. A run with no verdict joins the first that has its tasks."""
    groups = [[place.results for place in ranking.places] for ranking in comparison.rankings]
    for figures in comparison.runs:
        run = figures.results
        if run.summary.totals.scored:
            continue
        for group in groups:
            if len(grouped([group[0], run])) == 1:
                group.append(run)
                break
        else:
            groups.append([run])
    return [_part(comparison, {run.summary.run.id for run in group}) for group in groups]


def _part(whole: Comparison, ids: set[str]) -> Comparison:
    return Comparison(
        runs=[figure for figure in whole.runs if figure.results.summary.run.id in ids],
        pairs=[pair for pair in whole.pairs if pair.candidate.summary.run.id in ids],
        rankings=[one for one in whole.rankings if one.best.results.summary.run.id in ids],
        set_aside=[run for run in whole.set_aside if run.summary.run.id in ids],
    )
