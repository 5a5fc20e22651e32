"""JSON Lines, JSON and YAML: a list of tasks, bare or as the one list in an object."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from evals.config.datasets.from_bfcl import bfcl_rows, is_question
from evals.config.datasets.layout import WRAPPERS, Layout
from evals.config.datasets.mocks import mock_keys
from evals.config.datasets.rows import DatasetRow, File
from evals.util import jsontext
from evals.util.jsonfiles import read_records
from evals.util.origin import Keys, Origin
from evals.util.yamltext import Document, read_yaml


def read_json_tasks(path: Path, layout: Layout) -> Iterator[DatasetRow]:
    records, file = read_records(path), File()
    for record in records:
        data = record.value
        if is_question(data):
            yield from bfcl_rows(path, chain([record], records))
            return
        key = _key_of_tasks(data, layout)
        typed = json.loads(record.text, parse_float=str)
        if key is None:
            yield DatasetRow(_as_typed_in_json(data, typed, layout), record.origin, file)
            continue
        _refuse_shared_mocks(data, record.origin)
        for index, task in enumerate(data[key]):
            origin = Origin(f"{path}, task {index + 1}")
            yield DatasetRow(_as_typed_in_json(task, typed[key][index], layout), origin, file)


def read_yaml_tasks(path: Path, layout: Layout) -> Iterator[DatasetRow]:
    document, file = read_yaml(path), File()
    tasks, origin = document.data or [], document.origin
    for key in WRAPPERS:
        if isinstance(tasks, dict) and key in tasks:
            _refuse_shared_mocks(tasks, origin)
            tasks, origin = tasks[key] or [], origin.at(key)
            break
    if not isinstance(tasks, list):
        raise origin.error('a dataset is a list of tasks. Start each with "- input: ...".')
    for index, task in enumerate(tasks):
        place = origin.at(index)
        yield DatasetRow(_as_typed_in_yaml(task, place.keys, document, layout), place, file)


def _key_of_tasks(data: Any, layout: Layout) -> str | None:
    """Find the key under which an object holds the tasks, unless it is a task itself."""
    if not isinstance(data, dict) or any(map(layout.is_text, data)):
        return None
    return next((key for key in WRAPPERS if isinstance(data.get(key), list)), None)


def _refuse_shared_mocks(document: dict[str, Any], origin: Origin) -> None:
    for key in mock_keys(document):
        raise origin.at(key).error(
            f'"{key}" beside the list of tasks replaces no tool. Give each task its "mocks". '
            "If it only holds a YAML anchor, rename it."
        )


def _keeps_text(name: str, value: Any, layout: Layout) -> bool:
    """Tell whether a field keeps the text that was typed, so that `1.10` is not `1.1`."""
    if layout.is_text(name) or name in ("expected_context", layout.columns.get("expected_context")):
        return True
    is_choices = name in ("choices", "options") and isinstance(value, list)
    return is_choices and any(type(choice) in (float, bool) for choice in value)


def _as_typed_in_json(data: Any, typed: Any, layout: Layout, prefix: str = "") -> Any:
    """Take such fields from `typed`, which is the same record with its floats as text."""
    if not isinstance(data, dict):
        return data
    kept = dict(data)
    for key, value in data.items():
        name = f"{prefix}{key}"
        if layout.reads_within(name):
            kept[key] = _as_typed_in_json(value, typed[key], layout, f"{name}.")
        elif _keeps_text(name, value, layout):
            items = value if isinstance(value, list) else [value]
            if all(isinstance(item, str | float) for item in items):
                kept[key] = jsontext.plain(typed[key])
    return kept


def _as_typed_in_yaml(
    data: Any, keys: Keys, document: Document, layout: Layout, prefix: str = ""
) -> Any:
    if not isinstance(data, dict):
        return data
    kept = dict(data)
    for key, value in data.items():
        name, place = f"{prefix}{key}", (*keys, key)
        if layout.reads_within(name):
            kept[key] = _as_typed_in_yaml(value, place, document, layout, f"{name}.")
        elif not _keeps_text(name, value, layout):
            continue
        elif isinstance(value, list):
            kept[key] = [document.typed.get((*place, i), item) for i, item in enumerate(value)]
        else:
            kept[key] = document.typed.get(place, value)
    return kept
