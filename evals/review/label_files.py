"""Files of labels, for `evals score --labels`."""

from pathlib import Path

from evals.config.datasets import read_rows
from evals.config.datasets.layout import Layout, plain_name
from evals.core.results import Run
from evals.review.labels import TrialId
from evals.store.reader import Reader
from evals.util.errors import InputError
from evals.util.text import clip, listed

Labels = dict[TrialId, bool]

_WORDS = dict.fromkeys(("pass", "passed", "true", "yes", "1"), True)
_WORDS |= dict.fromkeys(("fail", "failed", "false", "no", "0"), False)


def read_labels(path: Path) -> Labels:
    labels: Labels = {}
    for row in read_rows(path, Layout()):
        with row.origin.blamed():
            task_id, repeat, passed = _label(row.data)
            if labels.setdefault((task_id, repeat), passed) != passed:
                raise InputError(f'the task "{task_id}" already has the opposite label.')
    if not labels:
        raise InputError(f"{path} holds no labels.")
    return labels


def _label(given: object) -> tuple[str, int, bool]:
    data = {plain_name(k): v for k, v in given.items()} if isinstance(given, dict) else {}
    task_id, label = data.get("task_id", data.get("id")), data.get("label", data.get("passed"))
    if task_id in (None, "") or label in (None, ""):
        raise InputError('a row needs a "task_id" and a "label": pass or fail.')
    if (word := _plain(label)) not in _WORDS:
        raise InputError(f'the label is "{clip(str(label))}". Write pass or fail.')
    if not (repeat := _plain(data.get("repeat") or 1)).isdecimal():
        raise InputError(f'the repeat is "{clip(repeat)}". Write a whole number.')
    return str(task_id), int(repeat), _WORDS[word]


def _plain(value: object) -> str:
    """pandas writes whole numbers as 1.0 once their column has a gap."""
    return str(value).strip().lower().removesuffix(".0")


def labels_in_file(reader: Reader, run: Run, path: Path) -> Labels:
    labels = read_labels(path)
    known = {(trial.task_id, trial.repeat) for trial in reader.trials(run)}
    if strangers := [f"{id} (repeat {k})" for id, k in labels if (id, k) not in known]:
        raise InputError(f"{path} labels trials that {run.name} lacks: {listed(strangers)}.")
    return labels
