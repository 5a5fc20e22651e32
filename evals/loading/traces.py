"""Files of other tools' traces -> imported runs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from evals.core.errors import InputError, describe, suggest
from evals.core.task import Task
from evals.core.text import clip
from evals.interop.formats import IMPORTERS
from evals.interop.imported import ImportedRun, ImportedTrial
from evals.loading.jsonfiles import read_records


def read_traces(path: Path, format: str | None, dataset: Mapping[str, Task]) -> ImportedRun:
    if format is not None and format not in IMPORTERS:
        raise InputError(f'unknown format "{format}". {suggest(format, IMPORTERS)}')
    records = list(read_records(path))
    if not records:
        raise InputError(f"{path} holds no traces.")
    format = format or next(
        (n for n, i in IMPORTERS.items() if i.recognises(records[0].value)), None
    )
    if format is None:
        raise InputError(f"{path} is in none of the known formats: {', '.join(IMPORTERS)}.")
    for record in records:
        if not IMPORTERS[format].recognises(record.value):
            raise record.origin.error(f"this record is not in the {format} format.")
    try:
        run = IMPORTERS[format].read([record.value for record in records], dataset)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        reason = clip(str(error) if type(error) is ValueError else describe(error), 200)
        raise InputError(f"{path} cannot be read as {format}: {reason}.") from error
    if not run.trials:
        raise InputError(f"{path} holds no traces.")
    if dataset:
        run = replace(run, trials=_on_dataset(run.trials, dataset, path))
    [((task_id, repeat), number)] = Counter((t.task.id, t.repeat) for t in run.trials).most_common(
        1
    )
    if number > 1:
        raise InputError(f'{path} holds repeat {repeat} of the task "{task_id}" {number} times.')
    return replace(run, name=run.name or path.stem)


def _on_dataset(
    trials: Sequence[ImportedTrial], dataset: Mapping[str, Task], path: Path
) -> list[ImportedTrial]:
    """Trials find their task by id, else by input, and are then for our scorers to judge."""
    by_question = {task.question.strip(): task for task in dataset.values()}
    repeats: Counter[str] = Counter()
    placed = []
    for trial in trials:
        if task := dataset.get(trial.task.id) or by_question.get(trial.task.question.strip()):
            repeats[task.id] += 1
            trial = ImportedTrial(task, repeats[task.id], trial.trace)
        placed.append(trial)
    if not repeats:
        raise InputError(f"no trace in {path} has the id or the input of a task in the dataset.")
    return placed
