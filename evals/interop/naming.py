"""Applying `--name` and `--model` to the runs that were read."""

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
        Spool(_renumbered(read)),
        name,
        _each_once(run.model for run in runs if run.model != UNKNOWN_MODEL) or UNKNOWN_MODEL,
        runs[0].agent if all(run.agent == runs[0].agent for run in runs) else {},
        _each_once(sorted(run.dataset for run in runs if run.dataset)),
    )


def with_model(run: ImportedRun, model: str) -> ImportedRun:
    """Name the run's model. A call that names its own model keeps it."""
    return replace(run, model=model, trials=Spool(_named(trial, model) for trial in run.trials))


def _named(trial: ImportedTrial, model: str) -> ImportedTrial:
    events = list(trial.trace.events)
    for position, event in enumerate(events):
        if isinstance(event, ModelCall) and event.model == UNKNOWN_MODEL:
            events[position] = replace(event, model=model)
    return replace(trial, trace=replace(trial.trace, events=tuple(events)))


def _renumbered(read: Sequence[tuple[Path, ImportedRun]]) -> Iterator[ImportedTrial]:
    """Add to the repeats of a task that an earlier file had. Rename another task of its id."""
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
