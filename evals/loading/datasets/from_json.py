"""JSON Lines: a task a line."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evals.core import jsontext
from evals.loading.datasets.rows import TEXT_KEYS, Row
from evals.loading.files import read_text
from evals.loading.origin import Origin


def read_jsonl(path: Path) -> Iterator[Row]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        origin = Origin(str(path), {(): number})
        try:
            yield Row(_with_typed_text(jsontext.parse(line), line), origin)
        except ValueError as error:
            problem = getattr(error, "msg", error)
            raise origin.error(f"not valid JSON: {problem}. Write one task a line.") from None


def _with_typed_text(data: Any, line: str) -> Any:
    if not isinstance(data, dict):
        return data
    if keys := [key for key in TEXT_KEYS if isinstance(data.get(key), float)]:
        typed = json.loads(line, parse_float=str)
        data |= {key: typed[key] for key in keys}
    return data
