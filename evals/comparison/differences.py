"""The tasks that two runs share, and how far one run lies from the other on those."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from evals.comparison.intervals import Interval, difference_interval, match_p_value
from evals.comparison.significance import holm, paired_p_value
from evals.core.task_results import RunResults, TaskKey, TaskResults

SIGNIFICANT = 0.05

Key = TypeVar("Key")
Numbers = NDArray[np.float64]
Positions = NDArray[np.intp]


@dataclass(frozen=True, slots=True)
class Shared:
    """The tasks that two runs share, as positions in the results of each."""

    first: TaskResults
    second: TaskResults
    in_first: Positions
    in_second: Positions

    def __len__(self) -> int:
        return len(self.in_first)

    @property
    def ids(self) -> list[str]:
        return [self.first.ids[position] for position in self.in_first.tolist()]

    def values(self, column: Callable[[TaskResults], object]) -> tuple[Numbers, Numbers]:
        """Return a column of each run, on these tasks. An unknown value is NaN."""
        before, after = np.array(column(self.first), float), np.array(column(self.second), float)
        return before[self.in_first], after[self.in_second]

    def where(self, is_kept: NDArray[np.bool_]) -> "Shared":
        return Shared(self.first, self.second, self.in_first[is_kept], self.in_second[is_kept])


@dataclass(frozen=True, slots=True)
class Difference:
    before: float
    after: float
    tasks: int
    interval: Interval | None
    """None with a single task, from which no spread can be estimated."""
    p_value: float

    @property
    def size(self) -> float:
        return self.after - self.before

    @property
    def significant(self) -> bool:
        return self.p_value <= SIGNIFICANT


def rates_of(tasks: TaskResults) -> Numbers:
    """Return each task's pass rate, or NaN where it has no verdict."""
    scored = np.array(tasks.scored, float)
    scored[scored == 0] = np.nan
    rates: Numbers = np.array(tasks.passed) / scored
    return rates


def _have_same_tasks(runs: Sequence[RunResults]) -> bool:
    """Tell whether the runs list the very same tasks, as most do. These need no matching."""
    lists = [(run.tasks.ids, run.tasks.digests) for run in runs]
    return bool(lists) and all(one == lists[0] for one in lists[1:])


def task_keys(runs: Sequence[RunResults]) -> list[TaskKey]:
    """List the tasks that any of the runs has."""
    if _have_same_tasks(runs):
        return list(zip(runs[0].tasks.ids, runs[0].tasks.digests, strict=True))
    keys = (zip(run.tasks.ids, run.tasks.digests, strict=True) for run in runs)
    return list(dict.fromkeys(chain.from_iterable(keys)))


def rate_table(runs: Sequence[RunResults]) -> Numbers:
    """Return pass rates, with a row for each run and a column for each of `task_keys`."""
    if _have_same_tasks(runs):
        return np.array([rates_of(run.tasks) for run in runs])
    columns: dict[TaskKey, int] = {}
    places = []
    for run in runs:
        keys = zip(run.tasks.ids, run.tasks.digests, strict=True)
        places.append([columns.setdefault(key, len(columns)) for key in keys])
    table = np.full((len(runs), len(columns)), np.nan)
    for row, run in enumerate(runs):
        table[row, places[row]] = rates_of(run.tasks)
    return table


def shared_tasks(first: RunResults, second: RunResults) -> Shared:
    """Pair the tasks that have the same id and digest in both runs, scored or not."""
    if _have_same_tasks([first, second]):
        every = np.arange(len(first.tasks))
        return Shared(first.tasks, second.tasks, every, every)
    positions, digests = second.tasks.positions, second.tasks.digests
    in_first, in_second = [], []
    for here, (id, digest) in enumerate(zip(first.tasks.ids, first.tasks.digests, strict=True)):
        there = positions.get(id)
        if there is not None and digests[there] == digest:
            in_first.append(here)
            in_second.append(there)
    return Shared(
        first.tasks, second.tasks, np.array(in_first, np.intp), np.array(in_second, np.intp)
    )


def scored_in_both(shared: Shared) -> Shared:
    before, after = shared.values(lambda tasks: tasks.scored)
    return shared.where(before * after > 0)


def rate_difference(paired: Shared) -> Difference:
    """Compare the pass rates on tasks that both runs scored. There must be at least one."""
    old_passed, new_passed = paired.values(lambda tasks: tasks.passed)
    old_scored, new_scored = paired.values(lambda tasks: tasks.scored)
    columns = np.array([old_passed, old_scored, new_passed, new_scored], int).tolist()
    # Fractions are slow, so tasks with equal counts are taken together.
    alike = Counter(zip(*columns, strict=True))
    differences: Counter[Fraction] = Counter()
    before = after = Fraction(0)
    for counts, number in alike.items():
        old_rate, new_rate = Fraction(*counts[:2]), Fraction(*counts[2:])
        differences[new_rate - old_rate] += number
        before += old_rate * number
        after += new_rate * number
    by_task = np.repeat(list(map(float, differences)), list(differences.values()))
    interval, p_value = difference_interval(by_task.tolist()), paired_p_value(differences)
    tasks = len(paired)
    return Difference(float(before / tasks), float(after / tasks), tasks, interval, p_value)


def adjusted(family: Mapping[Key, Difference], among: int = 0) -> dict[Key, Difference]:
    """Correct a family's p-values for multiple comparisons, and its intervals to match."""
    p_values = holm([difference.p_value for difference in family.values()], among)
    corrected = {}
    for (key, difference), p_value in zip(family.items(), p_values, strict=True):
        interval = difference.interval
        if interval:
            interval = match_p_value(interval, difference.size, p_value)
        corrected[key] = replace(difference, p_value=p_value, interval=interval)
    return corrected
