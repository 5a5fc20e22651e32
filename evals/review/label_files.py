"""Files of labels, for `evals score --labels`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from evals.config.datasets import read_rows
from evals.config.datasets.layout import Layout, plain_name
from evals.core.results import Run, RunSummary
from evals.review.labels import TrialId
from evals.store.reader import Reader
from evals.store.strata import changed_trials, strata_of
from evals.util.errors import InputError
from evals.util.text import clip, listed

_PASS = ("pass", "passed", "true", "yes", "1")
_FAIL = ("fail", "failed", "false", "no", "0")


def labels_in_file(reader: Reader, run: Run, path: Path) -> dict[TrialId, bool]:
    """Read whether each trial that a file names should pass. All must be trials of the run."""
    labels: dict[TrialId, bool] = {}
    for row in read_rows(path, Layout()):
        with row.origin.blamed():
            task_id, repeat, passed = _read_row(row.data)
            if labels.setdefault((task_id, repeat), passed) != passed:
                raise InputError(f'the task "{task_id}" already has the opposite label.')
    if not labels:
        raise InputError(f"{path} holds no labels.")
    known = {(trial.task_id, trial.repeat) for trial in reader.trials(run)}
    unknown = [f"{id} (repeat {repeat})" for id, repeat in labels if (id, repeat) not in known]
    if unknown:
        raise InputError(f"{path} labels trials that {run.name} lacks: {listed(unknown)}.")
    return labels


def with_labels(reader: Reader, summary: RunSummary, labels: Mapping[TrialId, bool]) -> RunSummary:
    """Return a run's summary as it would be if these were its stored labels."""
    labelled = []
    for trial in reader.trials(summary.run):
        label = labels.get((trial.task_id, trial.repeat))
        if label is not None:
            labelled.append((trial.task_id, trial.repeat, trial.status, label))
    changed = changed_trials(reader, summary.run)
    return replace(summary, strata=strata_of(summary.totals, labelled, changed))


def _read_row(row: object) -> tuple[str, int, bool]:
    cells = {}
    if isinstance(row, dict):
        cells = {plain_name(name): value for name, value in row.items()}
    task_id = cells.get("task_id", cells.get("id"))
    label = cells.get("label", cells.get("passed"))
    repeat = _as_word(cells.get("repeat") or 1)
    if task_id in (None, "") or label in (None, ""):
        raise InputError('a row needs a "task_id" and a "label": pass or fail.')
    if _as_word(label) not in _PASS + _FAIL:
        raise InputError(f'the label is "{clip(str(label))}". Write pass or fail.')
    if not repeat.isdecimal():
        raise InputError(f'the repeat is "{clip(repeat)}". Write a whole number.')
    return str(task_id), int(repeat), _as_word(label) in _PASS


def _as_word(value: object) -> str:
    # pandas writes whole numbers as 1.0 once their column has a gap.
    return str(value).strip().lower().removesuffix(".0")
