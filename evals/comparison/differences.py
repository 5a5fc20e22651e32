"""How far one run lies from another, on the tasks that they share."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TypeVar

import numpy as np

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
