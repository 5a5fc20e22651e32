"""The grid of a comparison: a row for each task, a column for each run, and its filters."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from evals.comparison.pairs import Comparison
from evals.core.results import Run, Trial
from evals.store.reader import Reader
from evals.store.results import errored_tasks

SHOWS = {
    "worse": "Got worse",
    "better": "Got better",
    "flaky": "Flaky",
    "errored": "Had an error",
    "failed": "Had a failure",
    "disagree": "Runs disagree",
}

TaskKey = tuple[str, str]
"""A task's id and digest. Unlike tasks that share an id get a row each."""


@dataclass(frozen=True, slots=True)
class Cell:
    run: Run
    trials: Sequence[Trial]
    change: str
    """Worse, better or empty."""
    against: str
    """The id of the run that the change is measured from."""


@dataclass(frozen=True, slots=True)
class Row:
    task_id: str
    question: str
    cells: list[Cell | None]
    tags: Sequence[str] = ()


class Grid:
    def __init__(self, reader: Reader, comparison: Comparison) -> None:
        self._reader = reader
        self._results = {f.results.summary.run.id: f.results for f in comparison.runs}
        self._baselines = {
            pair.candidate.summary.run.id: pair.baseline.summary.run.id for pair in comparison.pairs
        }
        self.runs = [results.summary.run for results in self._results.values()]
        self.tasks: defaultdict[TaskKey, list[str]] = defaultdict(list)
        """The ids of the runs that have each task."""
        for run_id, results in self._results.items():
            for id, task in results.tasks.items():
                self.tasks[id, task.digest].append(run_id)
        self.marked = {run.id: self._marked(run) for run in self.runs}
        """By run and by a key of `SHOWS`, the ids of the tasks."""
        for pair in comparison.pairs:
            changes = {"worse": set(pair.worse), "better": set(pair.better)}
            self.marked[pair.candidate.summary.run.id] |= changes

    def marks(self, key: TaskKey, run_id: str) -> list[str]:
        return [show for show in SHOWS if self._has(key, run_id, show)]

    def matching(
        self, show: str, of: str, among: Mapping[str, Container[str]] | None = None
    ) -> list[TaskKey]:
        """The tasks with this mark in this run; either may be empty. `among` has ids by run."""
        if not (show or of) and among is None:
            return list(self.tasks)
        if show == "disagree" and not of and among is None:
            return [key for key in self.tasks if key in self._disputed]
        return [
            key
            for key, run_ids in self.tasks.items()
            if any(
                (not show or self._has(key, id, show)) and (among is None or key[0] in among[id])
                for id in run_ids
                if of in ("", id)
            )
        ]

    def row(self, key: TaskKey) -> Row:
        runs = [run for run in self.runs if run.id in self.tasks[key]]
        trials = {run.id: list(self._reader.trials(run, key[0])) for run in runs}
        task = self._reader.task(runs[0], key[0])
        cells = [self._cell(key, r, trials[r.id]) if r.id in trials else None for r in self.runs]
        return Row(key[0], task.question, cells, task.tags)

    def _cell(self, key: TaskKey, run: Run, trials: Sequence[Trial]) -> Cell:
        change = next((show for show in ("worse", "better") if self._has(key, run.id, show)), "")
        return Cell(run, trials, change, self._baselines.get(run.id, ""))

    def _has(self, key: TaskKey, run_id: str, show: str) -> bool:
        if show == "disagree":
            return key in self._disputed
        return key[0] in self.marked[run_id].get(show, ())

    @cached_property
    def _disputed(self) -> set[TaskKey]:
        first: dict[TaskKey, float] = {}
        tasks = (one for results in self._results.values() for one in results.tasks.items())
        rates = (((id, task.digest), task.rate) for id, task in tasks if task.scored)
        return {key for key, rate in rates if first.setdefault(key, rate) != rate}

    def _marked(self, run: Run) -> dict[str, set[str]]:
        tasks = self._results[run.id].tasks
        failed = {id for id, task in tasks.items() if task.passed < task.scored}
        flaky = {id for id in failed if tasks[id].passed}
        return {"failed": failed, "flaky": flaky, "errored": errored_tasks(self._reader, run)}
