"""JSON Lines, or a JSON array, bare or as the one list in an object."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from evals.interop.bfcl import is_question
from evals.loading.datasets.from_bfcl import bfcl_rows
from evals.loading.datasets.layout import WRAPPERS, Layout
from evals.loading.datasets.rows import Row
from evals.loading.jsonfiles import read_records
from evals.loading.origin import Origin


def read_json_tasks(path: Path, layout: Layout) -> Iterator[Row]:
    records = read_records(path)
    for record in records:
        data = record.value
        if is_question(data):
            yield from bfcl_rows(path, chain([record], records))
        elif not isinstance(data, dict):
            yield Row(data, record.origin)
        elif key := _wrapper(data, layout):
            pairs = zip(data[key], json.loads(record.text, parse_float=str)[key], strict=True)
            for number, pair in enumerate(pairs, 1):
                yield Row(_as_typed(*pair, layout), Origin(f"{path}, task {number}"))
        elif any(isinstance(value, float | list) for value in data.values()):
            typed = json.loads(record.text, parse_float=str)
            yield Row(_as_typed(data, typed, layout), record.origin)
        else:
            yield Row(data, record.origin)


def _wrapper(data: dict[str, Any], layout: Layout) -> str | None:
    """The key under which an object holds the tasks, unless it is a task itself."""
    key = next((key for key in WRAPPERS if isinstance(data.get(key), list)), None)
    return None if key and any(map(layout.is_text, data)) else key


def _as_typed(data: Any, typed: Any, layout: Layout) -> Any:
    if not isinstance(data, dict):
        return data
    return data | {
        key: typed[key]
        for key, value in data.items()
        if layout.is_text(key)
        and all(isinstance(v, str | float) for v in (value if isinstance(value, list) else [value]))
    }
