"""Which runs belong together, by the tasks that they share."""

from collections.abc import Sequence
from itertools import chain, product

import numpy as np
from numpy.typing import NDArray

from evals.core.results import RunResults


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
