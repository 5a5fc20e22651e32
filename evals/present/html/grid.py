"""The grid of a comparison: a row for each task, a column for each run, and its filters."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from evals.comparison.differences import rate_table, rates_of, task_keys
from evals.comparison.pairs import OnDataset, Pair
from evals.core.results import Run, Trial
from evals.core.task import Task
from evals.core.task_results import TaskKey
from evals.present.runs import RunNames, name_of
from evals.store.reader import Reader
from evals.store.results import errored_tasks

_MARKS = {
    "worse": "Got worse",
    "better": "Got better",
    "flaky": "Flaky",
    "errored": "Had an error",
    "failed": "Had a failure",
    "disagree": "Runs disagree",
}


@dataclass(frozen=True, slots=True)
class GridCell:
    run: Run
    trials: Sequence[Trial]
    change: str
    """One of "worse", "better" or empty."""
    against: str
    """The id of the run that the change is measured from."""


@dataclass(frozen=True, slots=True)
class GridRow:
    task_id: str
    task: Task
    cells: list[GridCell | None]


class Grid:
    def __init__(self, reader: Reader, dataset: OnDataset, names: RunNames) -> None:
        self._reader = reader
        self._results = {run.results.summary.run.id: run.results for run in dataset.runs}
        self.shows = dict(_MARKS)
        """The label of each mark that a task can have."""
        self.marked: dict[str, dict[str, set[str]]] = {}
        """For each run and each mark except "disagree", the ids of the tasks that have it."""
        results = list(self._results.values())
        self.tasks = task_keys(results)
        """Different tasks that share an id get a row each."""
        table = rate_table(results)
        is_disputed = np.fmax.reduce(table) > np.fmin.reduce(table)
        self._disputed = set(compress(self.tasks, is_disputed))
        for run_id, one in self._results.items():
            rates = rates_of(one.tasks)
            failed = set(compress(one.tasks.ids, rates < 1))
            flaky = set(compress(one.tasks.ids, (rates > 0) & (rates < 1)))
            errored = errored_tasks(reader, one.summary.run)
            self.marked[run_id] = {"failed": failed, "flaky": flaky, "errored": errored}
        self._baselines = {}
        for pair in dataset.pairs:
            run_id = pair.candidate.summary.run.id
            self._baselines[run_id] = pair.baseline.summary.run.id
            self.marked[run_id] |= {"worse": set(pair.worse), "better": set(pair.better)}
        for pair in dataset.trade_offs:
            mark = self.worse_than(pair)
            self.shows[mark] = f"Recommended is worse than {name_of(pair.baseline, names)}"
            self.marked[pair.candidate.summary.run.id][mark] = set(pair.worse)

    @staticmethod
    def worse_than(pair: Pair) -> str:
        """Name the mark of the tasks on which the recommended run is worse than this baseline."""
        return f"worse-than-{pair.baseline.summary.run.id}"

    def runs_with(self, key: TaskKey) -> list[str]:
        """Return the ids of the runs that have this task."""
        return [run_id for run_id in self._results if self._is_in(key, run_id)]

    def marks(self, key: TaskKey, run_id: str) -> list[str]:
        return [mark for mark in self.shows if self._has(key, run_id, mark)]

    def matching(
        self, mark: str, run_id: str, among: Mapping[str, Container[str]] | None = None
    ) -> list[TaskKey]:
        """Find the tasks with this mark in this run. An empty mark or run stands for any.

        `among` limits the search to the given task ids of each run.
        """
        if not (mark or run_id) and among is None:
            return self.tasks
        found: set[TaskKey] = set()
        for id in self._results:
            if run_id not in ("", id):
                continue
            keys = [key for key in self.tasks if key not in found] if found else self.tasks
            if among is not None:
                keys = [key for key in keys if key[0] in among[id]]
            if mark:
                keys = [key for key in keys if self._has(key, id, mark)]
            found.update([key for key in keys if self._is_in(key, id)])
        return [key for key in self.tasks if key in found]

    def row(self, key: TaskKey) -> GridRow:
        runs = [one.summary.run for one in self._results.values()]
        cells = [self._cell(key, run) for run in runs]
        first_run = next(cell.run for cell in cells if cell)
        task = self._reader.task(first_run, key[0])
        return GridRow(key[0], task, cells)

    def _cell(self, key: TaskKey, run: Run) -> GridCell | None:
        if not self._is_in(key, run.id):
            return None
        trials = list(self._reader.trials(run, key[0]))
        change = next((mark for mark in ("worse", "better") if self._has(key, run.id, mark)), "")
        return GridCell(run, trials, change, self._baselines.get(run.id, ""))

    def _is_in(self, key: TaskKey, run_id: str) -> bool:
        tasks = self._results[run_id].tasks
        position = tasks.positions.get(key[0])
        return position is not None and tasks.digests[position] == key[1]

    def _has(self, key: TaskKey, run_id: str, mark: str) -> bool:
        if mark == "disagree":
            return key in self._disputed
        return key[0] in self.marked[run_id].get(mark, ())
