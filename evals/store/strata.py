"""Grouping a run's scored trials and their labels by what the scorers said of them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from evals.core.results import Run, Status, Stratum, Totals
from evals.store.reductions import Reduction

if TYPE_CHECKING:
    from evals.store.reader import Reader

LabelledTrial = tuple[str, int, str, bool]
"""A trial's task id, repeat and status, and whether it is labelled pass."""


def labelled_trials(reader: "Reader", run: Run) -> list[LabelledTrial]:
    rows = reader.query(
        "SELECT task_id, repeat, status, label = 'pass'"
        " FROM labels CROSS JOIN _trials USING (run_id, task_id, repeat) WHERE run_id = ?",
        run.id,
    )
    return rows.fetchall()


def changed_trials(reader: "Reader", run: Run) -> dict[tuple[str, int], str]:
    """Return the status of each scored trial that an earlier scoring gave another."""
    rows = reader.reduce(run, Reduction.CHANGED)
    return {(task_id, repeat): status for task_id, repeat, status in rows}


def strata_of(
    totals: Totals, labelled: Iterable[LabelledTrial], changed: Mapping[tuple[str, int], str]
) -> list[Stratum]:
    """Group the trials by their status, and by whether scoring again has changed it.

    People may have chosen what to label by the old status, so the changed trials are not
    labelled as often as the others of their new one.
    """
    by_task: defaultdict[tuple[str, bool], dict[str, tuple[int, int]]] = defaultdict(dict)
    for task_id, repeat, status, is_pass in labelled:
        tasks = by_task[status, (task_id, repeat) in changed]
        passes, labels = tasks.get(task_id, (0, 0))
        tasks[task_id] = (passes + is_pass, labels + 1)
    changed_to = Counter(changed.values())
    strata = []
    for status, trials in ((Status.PASSED, totals.passed), (Status.FAILED, totals.failed)):
        for has_changed, size in ((False, trials - changed_to[status]), (True, changed_to[status])):
            if size > 0:
                tallies = Counter(by_task[status, has_changed].values())
                strata.append(Stratum(status, has_changed, size, tallies))
    return strata
