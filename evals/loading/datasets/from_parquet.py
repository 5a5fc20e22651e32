"""Parquet, with the extra of that name."""

from collections.abc import Iterator
from pathlib import Path

from pydantic_core import to_jsonable_python

from evals.core.errors import InputError
from evals.loading.datasets.layout import Layout
from evals.loading.datasets.rows import Row
from evals.loading.origin import Origin


def read_parquet(path: Path, layout: Layout) -> Iterator[Row]:
    try:
        from pyarrow import ArrowException, parquet
    except ImportError:
        raise InputError(
            f'{path} needs the extra "parquet": pip install "path/to/clone[parquet]".'
        ) from None
    try:
        records = (
            row for batch in parquet.ParquetFile(path).iter_batches() for row in batch.to_pylist()
        )
        for number, record in enumerate(records, 1):
            data = to_jsonable_python(record, bytes_mode="base64", inf_nan_mode="null")
            yield Row(data, Origin(f"{path}, row {number}"), of_cells=True)
    except (ArrowException, OSError) as error:
        raise InputError(f"{path} is not a Parquet file: {error}") from error
