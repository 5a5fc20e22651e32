"""The grid of a comparison: a row for each task, a column for each run, and its filters."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass

from evals.comparison.pairs import Comparison
from evals.core.results import Run, Trial
from evals.store.reader import Reader
from evals.store.results import errored_tasks

MARKS = {
    "worse": "Got worse",
    "better": "Got better",
    "flaky": "Flaky",
    "errored": "Had an error",
    "failed": "Had a failure",
    "disagree": "Runs disagree",
}

TaskKey = tuple[str, str]
"""A task's id and digest. Different tasks that share an id get a row each."""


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
    question: str
    cells: list[GridCell | None]
    tags: Sequence[str] = ()


class Grid:
    def __init__(self, reader: Reader, comparison: Comparison) -> None:
        self._reader = reader
        results = [figure.results for figure in comparison.runs]
        self.runs = [one.summary.run for one in results]
        self.tasks: dict[TaskKey, list[str]] = {}
        """The ids of the runs that have each task."""
        self.marked: dict[str, dict[str, set[str]]] = {}
        """For each run and each of `MARKS` except "disagree", the ids of the tasks that have it."""
        self._disputed: set[TaskKey] = set()
        first_rates: dict[TaskKey, float] = {}
        for run, one in zip(self.runs, results, strict=True):
            for id, task in one.tasks.items():
                key = id, task.digest
                self.tasks.setdefault(key, []).append(run.id)
                if task.scored and first_rates.setdefault(key, task.rate) != task.rate:
                    self._disputed.add(key)
            failed = {id for id, task in one.tasks.items() if task.passed < task.scored}
            flaky = {id for id in failed if one.tasks[id].passed}
            errored = errored_tasks(reader, run)
            self.marked[run.id] = {"failed": failed, "flaky": flaky, "errored": errored}
        self._baselines = {}
        for pair in comparison.pairs:
            run_id = pair.candidate.summary.run.id
            self._baselines[run_id] = pair.baseline.summary.run.id
            self.marked[run_id] |= {"worse": set(pair.worse), "better": set(pair.better)}

    def marks(self, key: TaskKey, run_id: str) -> list[str]:
        return [mark for mark in MARKS if self._has(key, run_id, mark)]

    def matching(
        self, mark: str, run_id: str, among: Mapping[str, Container[str]] | None = None
    ) -> list[TaskKey]:
        """Find the tasks with this mark in this run. An empty mark or run stands for any.

        `among` limits the search to the given task ids of each run.
        """

        def matches(key: TaskKey, id: str) -> bool:
            if run_id not in ("", id) or (among is not None and key[0] not in among[id]):
                return False
            return not mark or self._has(key, id, mark)

        return [key for key, ids in self.tasks.items() if any(matches(key, id) for id in ids)]

    def row(self, key: TaskKey) -> GridRow:
        cells = [self._cell(key, run) for run in self.runs]
        first_run = next(cell.run for cell in cells if cell)
        task = self._reader.task(first_run, key[0])
        return GridRow(key[0], task.question, cells, task.tags)

    def _cell(self, key: TaskKey, run: Run) -> GridCell | None:
        if run.id not in self.tasks[key]:
            return None
        trials = list(self._reader.trials(run, key[0]))
        change = next((mark for mark in ("worse", "better") if self._has(key, run.id, mark)), "")
        return GridCell(run, trials, change, self._baselines.get(run.id, ""))

    def _has(self, key: TaskKey, run_id: str, mark: str) -> bool:
        if mark == "disagree":
            return key in self._disputed
        return key[0] in self.marked[run_id].get(mark, ())
