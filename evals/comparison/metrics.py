"""Metrics and scores' values, compared task by task."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import repeat

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

from evals.comparison.differences import Difference, Numbers, Shared, adjusted
from evals.comparison.intervals import t_interval
from evals.comparison.significance import sign_flip_p_value
from evals.core.results import (
    BUILT_IN_METRICS,
    DURATION,
    DURATION_P95,
    MEASURES,
    Verdict,
    value_name,
)
from evals.core.task_results import RunResults, TaskResults
from evals.core.trace import Trace

_RESAMPLES = 200
_ENOUGH_FOR_P95 = 50
_ROUNDING = 1e-12

Metrics = dict[str, Difference]


def values_of(trace: Trace, verdict: Verdict) -> dict[str, float]:
    """Return a trial's duration, its metrics and its scores' values, where they are known."""
    found = [(DURATION, trace.duration_ms), *verdict.metrics.items()]
    found += [(value_name(score.name), score.value) for score in verdict.scores]
    return {name: value for name, value in found if value is not None}


def metric_differences(first: RunResults, second: RunResults, shared: Shared) -> Metrics:
    """Compare each metric on the tasks that have it in both runs. The scorers' come first."""
    # A reused reply costs nothing and takes no time.
    is_replayed = first.summary.totals.replayed or second.summary.totals.replayed
    names = ["tokens", "steps"] if is_replayed else [*MEASURES.values(), DURATION]
    found = scorers_differences(shared) | _differences(names, shared)
    if DURATION in found:
        timed = _measured(shared, DURATION)[0].ids
        p95 = _p95_difference(first, second, timed)
        if len(timed) < _ENOUGH_FOR_P95:  # it is then little more than the slowest trial
            p95 = replace(p95, p_value=max(p95.p_value, found[DURATION].p_value))
        found[DURATION_P95] = p95
    return found


def scorers_differences(shared: Shared) -> Metrics:
    """Compare the metrics that are not built in."""
    return _differences(sorted(shared.first.metrics.keys() - BUILT_IN_METRICS), shared)


def _differences(names: Sequence[str], shared: Shared) -> Metrics:
    found = {}
    for name in names:
        tasks, before, after = _measured(shared, name)
        if tasks:
            found[name] = _mean_difference(before, after)
    return found


def _measured(shared: Shared, name: str) -> tuple[Shared, Numbers, Numbers]:
    """Return the tasks that have a metric in both runs, and its means on them in each."""

    def column(tasks: TaskResults) -> Sequence[float | None]:
        if name in tasks.spend:
            return tasks.spend[name]
        return list(map(tasks.metrics.get(name, {}).get, tasks.ids))

    before, after = shared.values(column)
    is_known = ~np.isnan(before + after)
    return shared.where(is_known), before[is_known], after[is_known]


def adjusted_metrics(comparisons: Sequence[Metrics]) -> list[Metrics]:
    """Correct for multiple comparisons. Built-in metrics are one family, the rest another."""
    built_in: dict[tuple[int, str], Difference] = {}
    from_scorers: dict[tuple[int, str], Difference] = {}
    for index, metrics in enumerate(comparisons):
        for name, difference in metrics.items():
            family = built_in if name in BUILT_IN_METRICS else from_scorers
            family[index, name] = difference
    corrected = adjusted(built_in) | adjusted(from_scorers)
    return [{name: corrected[i, name] for name in found} for i, found in enumerate(comparisons)]


def _mean_difference(before: Numbers, after: Numbers) -> Difference:
    after = np.where(np.isclose(after, before, rtol=_ROUNDING, atol=0), before, after)
    moved, tasks = after - before, len(before)
    interval = None
    if tasks > 1:
        error = float(moved.std(ddof=1)) / math.sqrt(tasks)
        interval = t_interval(float(after.mean() - before.mean()), error, tasks)
    means = float(before.mean()), float(after.mean())
    return Difference(*means, tasks, interval, sign_flip_p_value(moved))


def _p95_difference(first: RunResults, second: RunResults, ids: Sequence[str]) -> Difference:
    """Compare the 95th percentiles of the duration, with a bootstrap over tasks."""
    tasks = len(ids)
    random = np.random.default_rng(0)
    positions = {id: position for position, id in enumerate(ids)}
    old_p95, new_p95 = _p95_of_sample(first, positions), _p95_of_sample(second, positions)
    sample = np.ones(tasks, int)  # the tasks as they are, before the resamples
    old, new = np.zeros((2, _RESAMPLES + 1))
    for number in range(_RESAMPLES + 1):
        old[number], new[number] = old_p95(sample), new_p95(sample)
        sample = np.bincount(random.integers(tasks, size=tasks), minlength=tasks)
    before, after = float(old[0]), float(new[0])
    if tasks == 1:
        return Difference(before, after, tasks, None, 1.0)
    size = after - before
    error = float((new - old)[1:].std(ddof=1))
    p_value = 2 * float(stdtr(tasks - 1, -abs(size) / error)) if error else float(size == 0)
    return Difference(before, after, tasks, t_interval(size, error, tasks), max(p_value, _ROUNDING))


def _p95_of_sample(
    run: RunResults, positions: Mapping[str, int]
) -> Callable[[NDArray[np.int_]], float]:
    """Make a function from how often each task was drawn to the 95th percentile of their trials."""
    tasks = np.fromiter(map(positions.get, run.timed_tasks, repeat(-1)), int)
    times, tasks = np.array(run.durations)[tasks >= 0], tasks[tasks >= 0]
    trials = np.bincount(tasks, minlength=len(positions))
    # The percentile of any sample lies among the slowest 7%, with 50 tasks to spare.
    slowest = np.argsort(times)[-(int(0.07 * len(times)) + 50 * trials.max()) :]
    times, tasks = times[slowest], tasks[slowest]

    def p95(sample: NDArray[np.int_]) -> float:
        size = int(sample @ trials)
        drawn = times.repeat(sample[tasks])  # still sorted
        return float(np.interp(0.95 * (size - 1), np.arange(size - len(drawn), size), drawn))

    return p95
