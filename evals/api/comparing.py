"""Comparing stored runs."""

from collections.abc import Sequence
from pathlib import Path

from evals.analysis.comparison import Comparison, compare
from evals.store.reader import Reader
from evals.store.results import run_results


def comparison_of(db: Path, references: Sequence[str], by_dataset: bool = False) -> Comparison:
    """With no references, the newest batch, whose runs are compared within each dataset."""
    with Reader(db) as reader:
        results = [run_results(reader, run) for run in reader.find_runs(references)]
    return compare(results, by_dataset or not references)
