"""Which runs share tasks, and how far one lies from another on those."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain, product
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from evals.comparison.intervals import Interval, difference_interval, match_p_value
from evals.comparison.significance import holm, paired_p_value
from evals.core.results import RunResults, TaskResult

SIGNIFICANT = 0.05

Key = TypeVar("Key")
Shared = Mapping[str, tuple[TaskResult, TaskResult]]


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


def grouped(runs: Sequence[RunResults], least_shared: float = 0) -> list[list[RunResults]]:
    """Group the runs that share tasks, in the order given.

    Runs on datasets of different names must share `least_shared` of the smaller one's tasks, and
    never go together if one command made them.
    """
    tasks = [{(id, task.digest) for id, task in run.tasks.items()} for run in runs]
    records = [run.summary.run for run in runs]

    def linked(a: int, b: int) -> bool:
        share = least_shared if records[a].dataset != records[b].dataset else 0
        smaller = min(len(tasks[a]), len(tasks[b]))
        return len(tasks[a] & tasks[b]) >= max(share * smaller, 1)

    def kept_apart(a: int, b: int) -> bool:
        first, second = records[a], records[b]
        return first.batch_id == second.batch_id and first.dataset != second.dataset

    groups: list[list[int]] = []
    for index in range(len(runs)):
        joined = [index]
        for group in list(groups):
            is_linked = any(linked(index, other) for other in group)
            if is_linked and not any(kept_apart(*pair) for pair in product(joined, group)):
                groups.remove(group)
                joined += group
        groups = sorted([*groups, sorted(joined)])
    return [[runs[index] for index in group] for group in groups]


def rate_table(runs: Sequence[RunResults]) -> NDArray[np.float64]:
    """Return pass rates, with a row a run and a column a task. NaN where there is none."""
    rows = []
    for run in runs:
        rows.append({(id, task.digest): task.rate for id, task in run.tasks.items() if task.scored})
    columns = dict.fromkeys(chain.from_iterable(rows))
    return np.array([[row.get(task, np.nan) for task in columns] for row in rows])


def shared_tasks(first: RunResults, second: RunResults) -> Shared:
    """Pair the tasks that have the same id and digest in both runs, scored or not."""
    shared = {}
    for id, task in first.tasks.items():
        other = second.tasks.get(id)
        if other and other.digest == task.digest:
            shared[id] = (task, other)
    return shared


def scored_in_both(shared: Shared) -> Shared:
    return {id: (a, b) for id, (a, b) in shared.items() if a.scored and b.scored}


def rate_difference(paired: Shared) -> Difference:
    """Compare the pass rates on tasks that both runs scored. There must be at least one."""
    # Fractions are slow, so tasks with equal counts are taken together.
    alike = Counter((a.passed, a.scored, b.passed, b.scored) for a, b in paired.values())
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
