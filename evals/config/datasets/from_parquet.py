"""Parquet, with the extra of that name."""

import contextlib
import datetime
import math
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from evals.config.datasets.layout import Layout
from evals.config.datasets.rows import DatasetRow, File
from evals.util.errors import InputError
from evals.util.origin import Origin


def read_parquet(path: Path, layout: Layout) -> Iterator[DatasetRow]:
    try:
        from pyarrow import ArrowException, parquet
    except ImportError:
        raise InputError(
            f'{path} needs the extra "parquet": pip install "path/to/clone[parquet]".'
        ) from None
    shared = File(is_table=True)
    try:
        file = parquet.ParquetFile(path)
        digits = {field.name: 7 if field.type == "float" else 15 for field in file.schema_arrow}
        batches = (batch.to_pylist(maps_as_pydicts="strict") for batch in file.iter_batches(1000))
        for number, record in enumerate(chain.from_iterable(batches), 1):
            cells = {
                name: _cell(value, digits[name])
                for name, value in record.items()
                if not name.startswith("__index_level_")  # pandas's row numbers
            }
            if any(cell != "" for cell in cells.values()):
                yield DatasetRow(cells, Origin(f"{path}, row {number}"), shared)
    except (ArrowException, OSError, KeyError, ValueError) as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}") from error


def _cell(value: Any, digits: int) -> Any:
    """Write a value as a spreadsheet would show it."""
    match value:
        case None:
            return ""
        case float() if math.isnan(value):
            return ""
        case float() if value.is_integer():  # pandas's whole numbers, if one is missing
            return str(int(value))
        case float():
            return f"{value:.{digits}g}"
        case datetime.datetime() if value.time() == datetime.time():
            return value.date().isoformat()
        case bytes():
            with contextlib.suppress(UnicodeDecodeError):
                value = value.decode()
    plain = to_jsonable_python(value, bytes_mode="base64", inf_nan_mode="null")
    return plain.strip() if isinstance(plain, str) else _without_nulls(plain)


def _without_nulls(value: Any) -> Any:
    """Drop the nulls that Parquet adds so that all objects in a column have the same keys."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value
