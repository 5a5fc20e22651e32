"""JSON Lines, JSON and YAML: a list of tasks, bare or as the one list in an object."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from evals.config.datasets.from_bfcl import bfcl_rows, is_question
from evals.config.datasets.layout import WRAPPERS, Layout
from evals.config.datasets.mocks import mock_keys
from evals.config.datasets.rows import File, Row
from evals.util.jsonfiles import read_records
from evals.util.origin import Keys, Origin
from evals.util.yamltext import Document, read_yaml


def read_json_tasks(path: Path, layout: Layout) -> Iterator[Row]:
    records, file = read_records(path), File()
    for record in records:
        data = record.value
        if is_question(data):
            yield from bfcl_rows(path, chain([record], records))
        elif not isinstance(data, dict):
            yield Row(data, record.origin, file)
        elif key := _wrapper(data, layout):
            _refuse_shared_mocks(data, record.origin)
            pairs = zip(data[key], json.loads(record.text, parse_float=str)[key], strict=True)
            for number, pair in enumerate(pairs, 1):
                yield Row(_as_typed(*pair, layout), Origin(f"{path}, task {number}"), file)
        elif any(isinstance(value, float | list | dict) for value in data.values()):
            typed = json.loads(record.text, parse_float=str)
            yield Row(_as_typed(data, typed, layout), record.origin, file)
        else:
            yield Row(data, record.origin, file)


def _wrapper(data: dict[str, Any], layout: Layout) -> str | None:
    """The key under which an object holds the tasks, unless it is a task itself."""
    key = next((key for key in WRAPPERS if isinstance(data.get(key), list)), None)
    return None if key and any(map(layout.is_text, data)) else key


def _refuse_shared_mocks(document: dict[str, Any], origin: Origin) -> None:
    for key in mock_keys(document):
        raise origin.at(key).error(
            f'"{key}" beside the list of tasks replaces no tool. Give each task its "mocks". '
            "If it only holds a YAML anchor, rename it."
        )


def _keeps_text(name: str, value: Any, layout: Layout) -> bool:
    is_choices = name in ("choices", "options") and isinstance(value, list)
    return layout.is_text(name) or (is_choices and any(type(v) in (float, bool) for v in value))


def _as_typed(data: Any, typed: Any, layout: Layout, within: str = "") -> Any:
    if not isinstance(data, dict):
        return data
    kept = dict(data)
    for key, value in data.items():
        if layout.reads_within(name := f"{within}{key}"):
            kept[key] = _as_typed(value, typed[key], layout, f"{name}.")
        elif _keeps_text(name, value, layout) and all(
            isinstance(v, str | float) for v in (value if isinstance(value, list) else [value])
        ):
            kept[key] = typed[key]
    return kept


def read_yaml_tasks(path: Path, layout: Layout) -> Iterator[Row]:
    document, file = read_yaml(path), File()
    tasks, origin = document.data or [], document.origin
    if isinstance(tasks, dict) and (key := next((key for key in WRAPPERS if key in tasks), None)):
        _refuse_shared_mocks(tasks, origin)
        tasks, origin = tasks[key] or [], origin.at(key)
    if not isinstance(tasks, list):
        raise origin.error('a dataset is a list of tasks. Start each with "- input: ...".')
    for index, task in enumerate(tasks):
        place = origin.at(index)
        yield Row(_as_typed_in_yaml(task, place.keys, document, layout), place, file)


def _as_typed_in_yaml(
    data: Any, keys: Keys, document: Document, layout: Layout, within: str = ""
) -> Any:
    if not isinstance(data, dict):
        return data
    kept = dict(data)
    for key, value in data.items():
        if layout.reads_within(name := f"{within}{key}"):
            kept[key] = _as_typed_in_yaml(value, (*keys, key), document, layout, f"{name}.")
        elif _keeps_text(name, value, layout):
            kept[key] = (
                [document.typed.get((*keys, key, index), item) for index, item in enumerate(value)]
                if isinstance(value, list)
                else document.typed.get((*keys, key), value)
            )
    return kept
