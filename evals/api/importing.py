"""Bringing in other tools' traces."""

from collections.abc import Sequence
from pathlib import Path

from evals.api.waiting import wait_for
from evals.loading.traces import read_traces
from evals.runner.importing import Stored, store_imports


def import_traces(paths: Sequence[Path], format: str | None, db: Path) -> list[Stored]:
    """A run for each file. Every file is read before any is stored."""
    return wait_for(store_imports([read_traces(path, format) for path in paths], db))
