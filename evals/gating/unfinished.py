"""Finding the runs of a gate that was cut short, even between its last trial and its verdict."""

from collections.abc import Collection, Mapping
from pathlib import Path

from evals.core.results import Run, RunKind
from evals.engine.resuming import check_idle, check_unchanged
from evals.engine.session import LoadedSpec
from evals.store.reader import Reader
from evals.store.results import has_work_left
from evals.util.errors import InputError


def verdict_mark(db: Path, batch_id: str) -> Path:
    """Name the file that is there from a gate's last trial until its verdict has been given."""
    return db.with_name(f"{db.name}-{batch_id}.verdict")


def has_trials_left(reader: Reader, names: Collection[str]) -> bool:
    return any(has_work_left(reader, run) for run in _last_gate(reader, names))


def runs_to_resume(reader: Reader, tried: Mapping[str, LoadedSpec]) -> list[Run]:
    """Find the last gate's runs. A gate that gave its verdict on all trials cannot go on."""
    runs = _last_gate(reader, tried)
    owes_verdict = runs and verdict_mark(reader.path, runs[0].batch_id).exists()
    if not (owes_verdict or has_trials_left(reader, tried)):
        raise InputError("the last gate on this agent was not cut short. Leave out --resume.")
    for run in runs:
        check_idle(run)
        if run.name in tried:
            check_unchanged(reader, run, tried[run.name].spec)
    return runs


def _last_gate(reader: Reader, names: Collection[str]) -> list[Run]:
    last = next((r for r in reader.runs() if r.kind is RunKind.GATE and r.name in names), None)
    return reader.batch(last) if last else []
