"""What `--name` and `--model` make of the runs that were read."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from evals.core.events import ModelCall
from evals.interop.imported import ImportedRun, ImportedTrial
from evals.traces.builder import UNKNOWN_MODEL
from evals.util.spool import Spool


def joined(read: Sequence[tuple[Path, ImportedRun]], name: str) -> ImportedRun:
    runs = [run for _, run in read]
    if len(runs) == 1:
        return replace(runs[0], name=name)
    return ImportedRun(
        Spool(_side_by_side(read)),
        name,
        _each_once(run.model for run in runs if run.model != UNKNOWN_MODEL) or UNKNOWN_MODEL,
        runs[0].agent if all(run.agent == runs[0].agent for run in runs) else {},
        _each_once(sorted(run.dataset for run in runs if run.dataset)),
    )


def with_model(run: ImportedRun, model: str) -> ImportedRun:
    """A call that names its own model keeps it."""

    def named(trial: ImportedTrial) -> ImportedTrial:
        events = tuple(
            replace(e, model=model) if isinstance(e, ModelCall) and e.model == UNKNOWN_MODEL else e
            for e in trial.trace.events
        )
        return replace(trial, trace=replace(trial.trace, events=events))

    return replace(run, model=model, trials=Spool(map(named, run.trials)))


def _side_by_side(read: Sequence[tuple[Path, ImportedRun]]) -> Iterator[ImportedTrial]:
    """A task that an earlier file had gets more repeats. Another task of its id gets a new id."""
    digests: dict[str, str] = {}
    repeats: dict[str, int] = {}
    for path, run in read:
        earlier: dict[str, int] = {}
        for trial in run.trials:
            id, digest = trial.task.id, trial.task.digest
            while digests.setdefault(id, digest) != digest:
                id = f"{path.stem}/{id}"
            repeat = earlier.setdefault(id, repeats.get(id, 0)) + trial.repeat
            repeats[id] = max(repeats.get(id, 0), repeat)
            yield replace(trial, task=trial.task.model_copy(update={"id": id}), repeat=repeat)


def _each_once(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(names))
