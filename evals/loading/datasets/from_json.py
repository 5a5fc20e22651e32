"""JSON Lines, or a JSON array."""

import json
from collections.abc import Iterator
from pathlib import Path

from evals.loading.datasets.rows import TEXT_KEYS, Row
from evals.loading.jsonfiles import read_records


def read_json_tasks(path: Path) -> Iterator[Row]:
    for record in read_records(path):
        data = record.value
        if isinstance(data, dict) and any(isinstance(data.get(key), float) for key in TEXT_KEYS):
            typed = json.loads(record.text, parse_float=str)
            data |= {key: typed[key] for key in TEXT_KEYS if isinstance(data.get(key), float)}
        yield Row(data, record.origin)
