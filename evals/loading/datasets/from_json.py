"""JSON Lines, or a JSON array."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from evals.interop.bfcl import is_question
from evals.loading.datasets.from_bfcl import bfcl_rows
from evals.loading.datasets.rows import TEXT_KEYS, Row
from evals.loading.jsonfiles import read_records


def read_json_tasks(path: Path) -> Iterator[Row]:
    records = read_records(path)
    for record in records:
        data = record.value
        if is_question(data):
            yield from bfcl_rows(path, chain([record], records))
            return
        if isinstance(data, dict) and any(isinstance(data.get(key), float) for key in TEXT_KEYS):
            typed = json.loads(record.text, parse_float=str)
            data |= {key: typed[key] for key in TEXT_KEYS if isinstance(data.get(key), float)}
        yield Row(data, record.origin)
