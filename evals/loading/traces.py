"""Files of other tools' traces -> imported runs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from evals.core.errors import InputError, describe, suggest
from evals.core.files import read_bytes
from evals.core.task import Task
from evals.core.text import clip
from evals.interop.formats import IMPORTERS
from evals.interop.imported import ImportedRun, ImportedTrial
from evals.interop.inspect_ai import from_archive
from evals.interop.otlp import from_protobuf
from evals.loading.jsonfiles import Record, read_records
from evals.loading.origin import Origin


def read_traces(path: Path, format: str | None, dataset: Mapping[str, Task]) -> ImportedRun:
    if format is not None and format not in IMPORTERS:
        raise InputError(f'unknown format "{format}". {suggest(format, IMPORTERS)}')
    records = _records(path)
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
    models = (call.model for trial in run.trials for call in trial.trace.model_calls)
    return replace(run, name=run.name or path.stem, model=next(models, run.model))


def _records(path: Path) -> list[Record]:
    data = read_bytes(path)
    # Protobuf opens with the byte of a line feed, and has control bytes that JSON never has.
    is_protobuf = data.startswith(b"\n") and b"\x12" in data[:2000]
    if not (is_protobuf or data.startswith(b"PK")):
        return list(read_records(path, strict=False))
    try:
        return [
            Record(
                from_protobuf(data) if is_protobuf else from_archive(data), "", Origin(str(path))
            )
        ]
    except ValueError as error:
        raise InputError(f"{path} cannot be read: {error}.") from error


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
