"""Files of other tools' traces -> imported runs."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from evals.core.errors import InputError, describe, suggest
from evals.core.text import clip
from evals.interop.formats import IMPORTERS
from evals.interop.imported import ImportedRun
from evals.loading.jsonfiles import read_records


def read_traces(path: Path, format: str | None) -> ImportedRun:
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
        run = IMPORTERS[format].read([record.value for record in records])
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is not valid {format}: {clip(describe(error), 200)}") from error
    if not run.trials:
        raise InputError(f"{path} holds no traces.")
    [((task_id, repeat), number)] = Counter((t.task.id, t.repeat) for t in run.trials).most_common(
        1
    )
    if number > 1:
        raise InputError(f'{path} holds repeat {repeat} of the task "{task_id}" {number} times.')
    return replace(run, name=run.name or path.stem)
