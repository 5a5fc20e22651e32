"""Reading the files that `evals import` takes. A format is one module and one line here."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, Protocol

from evals.config.datasets import load_dataset
from evals.config.datasets.dataset import Dataset
from evals.core.task import Task
from evals.interop import (
    atif,
    bfcl,
    claude_code,
    codex,
    inspect_ai,
    jaeger,
    langfuse,
    message_lists,
    otlp,
    own,
    tau2_bench,
    tau_bench,
)
from evals.interop.imported import ImportedRun, ImportedTrial
from evals.interop.trace_files import files_in, records_in
from evals.traces.builder import UNKNOWN_MODEL
from evals.traces.spans.otlp import is_logs
from evals.util import jsontext
from evals.util.errors import InputError, describe, suggest, warn
from evals.util.spool import Spool
from evals.util.text import clip, count, listed


class Importer(Protocol):
    def recognises(self, record: Any) -> bool:
        """Whether a file that starts with this record is in the format."""

    def read(self, records: Sequence[Any], dataset: Mapping[str, Task], /) -> ImportedRun:
        """May raise any error that a record of the wrong shape causes."""


IMPORTERS: dict[str, Importer] = {
    "tau-bench": tau_bench,
    "bfcl": bfcl,
    "otlp": otlp,
    "inspect": inspect_ai,
    "evals": own,
    "messages": message_lists,
    "tau2-bench": tau2_bench,
    "atif": atif,
    "claude-code": claude_code,
    "codex": codex,
    "jaeger": jaeger,
    "langfuse": langfuse,
}

_OF_SPANS = ("otlp", "jaeger", "langfuse")
"""A trace or a session of these may be spread over several files."""
_OPEN_ENDED = ("claude-code", "codex")
"""Each version of these programs writes new kinds of line."""


@dataclass(frozen=True, slots=True)
class _Source:
    path: Path
    format: str
    records: Sequence[Any]
    is_named: bool


def read_traces(
    paths: Sequence[Path], format: str | None, datasets: Sequence[Dataset], together: bool
) -> list[tuple[Path, ImportedRun]]:
    """A run for each file, but files of spans may be read `together`."""
    if format is not None and format not in IMPORTERS:
        raise InputError(f'unknown format "{format}". {suggest(format, IMPORTERS)}')
    sources, skipped = _sources(files_in(paths), format)
    given = _tasks_in(datasets)
    kept: Spool[ImportedTrial] = Spool()
    runs = []
    for source in _with_related(sources, together):
        questions = source.format == "bfcl" and not datasets and bfcl.questions_of(source.path)
        tasks, homes = _tasks_in([load_dataset(questions)]) if questions else given
        if (run := _run_of(source, tasks, homes, kept)).trials:
            runs.append((source.path, run))
        elif source.is_named:
            raise InputError(f"{source.path} holds no traces.")
        else:
            skipped.append(f"{source.path} holds no traces.")
    if skipped:
        warn(f"skipped {count(len(skipped), 'file')}:\n{InputError.gather(skipped)}")
    if not runs:
        raise InputError(f"there are no traces in {listed([str(path) for path in paths])}.")
    return runs


def _tasks_in(datasets: Sequence[Dataset]) -> tuple[dict[str, Task], dict[str, str]]:
    """By id, each task and the name of its dataset."""
    tasks = {task.id: task for dataset in datasets for task in dataset}
    return tasks, {task.id: dataset.name for dataset in datasets for task in dataset}


def _sources(files: Mapping[Path, bool], chosen: str | None) -> tuple[list[_Source], list[str]]:
    """With the reason for each file of a folder that does not begin as a trace does."""
    sources, skipped = [], []
    kept: Spool[Any] = Spool()
    for path, is_named in files.items():
        records, start = records_in(path), len(kept)
        try:
            if (first := next(records, None)) is None:
                raise InputError(f"{path} holds no traces.")
            format = chosen if chosen and is_named else _format_of(first.value, path, chosen)
        except InputError as error:
            if is_named:
                raise
            skipped.append(str(error))
            continue
        for record in chain([first], records):
            is_later = format in _OPEN_ENDED and record is not first
            if not (
                (is_later and isinstance(record.value, dict))
                or IMPORTERS[format].recognises(record.value)
            ):
                raise record.origin.error(f"this record is not in the {format} format.")
            try:
                kept.append(record.value)
            except RecursionError:
                raise record.origin.error("this record is nested too deeply.") from None
        sources.append(_Source(path, format, kept[start:], is_named))
    return sources, skipped


def _format_of(record: Any, path: Path, chosen: str | None) -> str:
    for name in [chosen] if chosen else IMPORTERS:
        if IMPORTERS[name].recognises(record):
            return name
    if chosen:
        raise InputError(f"{path} is not in the {chosen} format.")
    raise InputError(f"{path} is in none of the known formats: {', '.join(IMPORTERS)}.")


def _with_related(sources: list[_Source], together: bool) -> Iterator[_Source]:
    """Files of OTLP log records go with each file of spans."""
    logs = [one for one in sources if one.format == "otlp" and all(map(is_logs, one.records))]
    groups: dict[object, list[_Source]] = defaultdict(list)
    for one in sources:
        if one not in logs:
            groups[one.format if together and one.format in _OF_SPANS else one.path].append(one)
    if logs and not any(group[0].format == "otlp" for group in groups.values()):
        raise InputError(
            f"{logs[0].path}: these are log records. Name the file of their spans too."
        )
    for first, *others in groups.values():
        others += logs if first.format == "otlp" else []
        records = (record for one in (first, *others) for record in one.records)
        yield replace(first, records=Spool(records)) if others else first


def _run_of(
    source: _Source, tasks: Mapping[str, Task], homes: Mapping[str, str], kept: Spool[ImportedTrial]
) -> ImportedRun:
    """Its trials are moved to `kept`, so that a folder does not take an open file for each run."""
    path, format = source.path, source.format
    with _shape_blamed(source):
        run = IMPORTERS[format].read(source.records, tasks)
    trials = _storable(run.trials, source)
    start, model, datasets = len(kept), None, {}
    uses: Counter[tuple[str, int]] = Counter()
    for trial in _on_dataset(trials, tasks, path) if tasks else trials:
        uses[trial.task.id, trial.repeat] += 1
        models = (call.model for call in trial.trace.model_calls if call.model != UNKNOWN_MODEL)
        model = model or next(models, None)
        datasets[homes.get(trial.task.id)] = True
        kept.append(trial)
    for (id, repeat), number in uses.items():
        if number > 1:
            raise InputError(f'{path} holds repeat {repeat} of the task "{id}" {number} times.')
    return replace(
        run,
        trials=kept[start:],
        name=run.name or path.stem,
        model=model or (format == "bfcl" and bfcl.model_of(path)) or run.model,
        dataset=", ".join(filter(None, datasets)) or run.dataset or format,
    )


@contextmanager
def _shape_blamed(source: _Source) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        reason = clip(str(error) if type(error) is ValueError else describe(error), 200)
        raise InputError(f"{source.path} cannot be read as {source.format}: {reason}.") from error


def _storable(trials: Iterable[ImportedTrial], source: _Source) -> Iterator[ImportedTrial]:
    with _shape_blamed(source):
        for trial in trials:
            jsontext.compact(jsontext.plain(trial.metadata))  # raises if it cannot be stored
            yield trial


def _on_dataset(
    trials: Iterable[ImportedTrial], dataset: Mapping[str, Task], path: Path
) -> Iterator[ImportedTrial]:
    """Trials that find their task lose their own scores, and are for our scorers to judge."""
    by_input: dict[str, list[Task]] = defaultdict(list)
    for task in dataset.values():
        by_input[task.question.strip()].append(task)
    repeats: Counter[str] = Counter()
    trial = None
    for trial in trials:
        alike = by_input.get(trial.task.question.strip(), [])
        if found := _task_for(trial, dataset.get(trial.task.id), alike, path):
            repeats[found.id] += 1
            trial = ImportedTrial(found, repeats[found.id], trial.trace)
        yield trial
    if trial and not repeats:
        raise InputError(f"no trace in {path} has the id or the input of a task in the dataset.")


def _task_for(
    trial: ImportedTrial, named: Task | None, alike: list[Task], path: Path
) -> Task | None:
    """The input outranks the id, which on both sides may be no more than a position."""
    if not alike or named in alike:
        return named
    if len(alike) > 1:
        raise InputError(
            f'{path}: the trace "{trial.task.id}" has the input of the tasks '
            f"{listed([task.id for task in alike])}. Give it the id of one."
        )
    return alike[0]
