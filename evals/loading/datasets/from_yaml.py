"""YAML: a list of tasks, bare or under `tasks:`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evals.loading.datasets.layout import WRAPPERS, Layout
from evals.loading.datasets.rows import Row
from evals.loading.origin import Keys
from evals.loading.yamltext import Document, read_yaml


def read_yaml_tasks(path: Path, layout: Layout) -> Iterator[Row]:
    document = read_yaml(path)
    tasks, origin = document.data or [], document.origin
    if isinstance(tasks, dict) and (key := next((key for key in WRAPPERS if key in tasks), None)):
        tasks, origin = tasks[key] or [], origin.at(key)
    if not isinstance(tasks, list):
        raise origin.error('a dataset is a list of tasks. Start each with "- input: ...".')
    for index, task in enumerate(tasks):
        place = origin.at(index)
        if isinstance(task, dict):
            typed = {
                k: _as_typed(task[k], (*place.keys, k), document) for k in task if layout.is_text(k)
            }
            task = task | typed
        yield Row(task, place)


def _as_typed(value: Any, keys: Keys, document: Document) -> Any:
    if isinstance(value, list):
        return [document.typed.get((*keys, index), item) for index, item in enumerate(value)]
    return document.typed.get(keys, value)
