"""A file of labels: the verdicts that a judge should reach."""

from pathlib import Path

from evals.core.errors import InputError
from evals.loading.datasets import read_rows
from evals.loading.datasets.layout import Layout, plain_name

Labels = dict[tuple[str, int], bool]
"""By task id and repeat."""

_WORDS = dict.fromkeys(("pass", "passed", "true", "yes", "1"), True)
_WORDS |= dict.fromkeys(("fail", "failed", "false", "no", "0"), False)


def read_labels(path: Path) -> Labels:
    labels: Labels = {}
    for row in read_rows(path, Layout()):
        data = {plain_name(k): v for k, v in row.data.items()} if isinstance(row.data, dict) else {}
        task_id, repeat = data.get("task_id", data.get("id")), str(data.get("repeat") or 1)
        word = str(data.get("label", data.get("passed"))).strip().lower()
        if task_id is None or word not in _WORDS or not repeat.isdecimal():
            raise row.origin.error('a label reads {"task_id": "t1", "repeat": 1, "label": "pass"}.')
        if labels.setdefault((str(task_id), int(repeat)), _WORDS[word]) != _WORDS[word]:
            raise row.origin.error(f'the task "{task_id}" already has the opposite label.')
    if not labels:
        raise InputError(f"{path} holds no labels.")
    return labels
