"""Reading the files that `evals import` takes. A format is one module and one line here."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, Protocol, cast

from evals.config.datasets import load_dataset
from evals.config.datasets.dataset import Dataset
from evals.core.events import EMBEDDING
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
from evals.interop.sub_agents import Logs
from evals.interop.trace_files import files_in, records_in
from evals.traces.builder import UNKNOWN_MODEL
from evals.traces.spans.otlp import is_logs
from evals.util import jsontext
from evals.util.errors import InputError, describe, suggest, warn
from evals.util.spool import Spool
from evals.util.text import clip, count, listed


class Importer(Protocol):
    def recognises(self, record: Any) -> bool:
        """Tell whether a file that starts with this record is in the format."""

    def read(self, records: Sequence[Any], dataset: Mapping[str, Task], /) -> ImportedRun:
        """Read a file's records. May raise any error that one of the wrong shape causes."""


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

_SPAN_FORMATS = ("otlp", "jaeger", "langfuse")
"""A trace or a session of these may be spread over several files."""
_WITH_SUB_AGENTS = ("atif", "claude-code", "codex")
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
    """Read a run from each file. With `together`, files of spans in one format make one run."""
    if format is not None and format not in IMPORTERS:
        raise InputError(f'unknown format "{format}". {suggest(format, IMPORTERS)}')
    sources, skipped = _sources(files_in(paths), format)
    given = _tasks_in(datasets)
    spool: Spool[ImportedTrial] = Spool()
    runs, unmatched = [], []
    logs: dict[Path, Sequence[ImportedTrial]] = {}
    for source in _with_related(sources, together):
        tasks, dataset_names = given
        if source.format == "bfcl" and not datasets:
            questions = bfcl.questions_of(source.path)
            tasks, dataset_names = _tasks_in([load_dataset(questions)] if questions else [])
        run = _run_of(source, tasks, dataset_names, spool)
        if run.trials:
            runs.append((source.path, run))
            if tasks and not any(trial.task.id in tasks for trial in run.trials):
                unmatched.append(source.path)
            if source.format in _WITH_SUB_AGENTS:
                logs[source.path] = cast(Spool[ImportedTrial], run.trials)
        elif source.is_named:
            raise InputError(f"{source.path} holds no traces.")
        else:
            skipped.append(f"{source.path} holds no traces.")
    if skipped:
        warn(f"skipped {count(len(skipped), 'file')}:\n{InputError.gather(skipped)}")
    if not runs:
        raise InputError(f"there are no traces in {listed([str(path) for path in paths])}.")
    related = Logs(logs)
    for path in unmatched:
        if not (path in related and related.is_of_a_sub_agent(path)):
            raise InputError(
                f"no trace in {path} has the id or the input of a task in the dataset."
            )
    return list(_with_sub_agents(runs, related))


def _with_sub_agents(
    runs: list[tuple[Path, ImportedRun]], logs: Logs
) -> Iterator[tuple[Path, ImportedRun]]:
    spool: Spool[ImportedTrial] = Spool()
    for path, run in runs:
        if path in logs:
            start = len(spool)
            for trial in logs.whole_trials(path):
                spool.append(trial)
            run = replace(run, trials=spool[start:])
        yield path, run


def _tasks_in(datasets: Sequence[Dataset]) -> tuple[dict[str, Task], dict[str, str]]:
    """Return the tasks, and the names of their datasets, by the tasks' ids."""
    tasks, names = {}, {}
    for dataset in datasets:
        for task in dataset:
            tasks[task.id], names[task.id] = task, dataset.name
    return tasks, names


def _sources(files: Mapping[Path, bool], chosen: str | None) -> tuple[list[_Source], list[str]]:
    """Read the files' records. Also return why each file of a folder was skipped, if it was."""
    sources, skipped = [], []
    spool: Spool[Any] = Spool()
    for path, is_named in files.items():
        records, start = records_in(path), len(spool)
        try:
            first = next(records, None)
            if first is None:
                raise InputError(f"{path} holds no traces.")
            format = chosen if chosen and is_named else _format_of(first.value, path, chosen)
        except InputError as error:
            if is_named:
                raise
            skipped.append(str(error))
            continue
        for record in chain([first], records):
            may_be_new_kind = format in _OPEN_ENDED and record is not first
            is_accepted = may_be_new_kind and isinstance(record.value, dict)
            if not (is_accepted or IMPORTERS[format].recognises(record.value)):
                raise record.origin.error(f"this record is not in the {format} format.")
            try:
                spool.append(record.value)
            except RecursionError:
                raise record.origin.error("this record is nested too deeply.") from None
        sources.append(_Source(path, format, spool[start:], is_named))
    return sources, skipped


def _format_of(record: Any, path: Path, chosen: str | None) -> str:
    for name in [chosen] if chosen else IMPORTERS:
        if IMPORTERS[name].recognises(record):
            return name
    if chosen:
        raise InputError(f"{path} is not in the {chosen} format.")
    raise InputError(f"{path} is in none of the known formats: {', '.join(IMPORTERS)}.")


def _with_related(sources: list[_Source], together: bool) -> Iterator[_Source]:
    """Join the files that make one run. Files of OTLP log records join each file of spans."""
    logs = [one for one in sources if one.format == "otlp" and all(map(is_logs, one.records))]
    groups: dict[object, list[_Source]] = defaultdict(list)
    for one in sources:
        if one not in logs:
            groups[one.format if together and one.format in _SPAN_FORMATS else one.path].append(one)
    if logs and not any(group[0].format == "otlp" for group in groups.values()):
        raise InputError(
            f"{logs[0].path}: these are log records. Name the file of their spans too."
        )
    for first, *others in groups.values():
        if first.format == "otlp":
            others += logs
        records = chain(first.records, *(one.records for one in others))
        yield replace(first, records=Spool(records)) if others else first


def _run_of(
    source: _Source,
    tasks: Mapping[str, Task],
    dataset_names: Mapping[str, str],
    spool: Spool[ImportedTrial],
) -> ImportedRun:
    """Read a run into the shared `spool`, so that a folder does not take an open file a run."""
    path, format = source.path, source.format
    with _reporting_bad_shape(source):
        run = IMPORTERS[format].read(source.records, tasks)
    trials = _storable(run.trials, source)
    if tasks:
        trials = _matched_to_tasks(trials, tasks, path)
    start, model, datasets = len(spool), None, {}
    uses: Counter[tuple[str, int]] = Counter()
    for trial in trials:
        uses[trial.task.id, trial.repeat] += 1
        calls = [call for call in trial.trace.model_calls if call.purpose != EMBEDDING]
        models = (call.model for call in calls if call.model != UNKNOWN_MODEL)
        model = model or next(models, None)
        datasets[dataset_names.get(trial.task.id)] = True
        spool.append(trial)
    for (id, repeat), number in uses.items():
        if number > 1:
            raise InputError(f'{path} holds repeat {repeat} of the task "{id}" {number} times.')
    if format == "bfcl":
        model = model or bfcl.model_of(path)
        folder = bfcl.folder_of(path)
        if folder:
            run = replace(run, name=folder.name, part_of=folder)
    return replace(
        run,
        trials=spool[start:],
        name=run.name or path.stem,
        model=model or run.model,
        dataset=", ".join(filter(None, datasets)) or run.dataset or format,
    )


@contextmanager
def _reporting_bad_shape(source: _Source) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        reason = clip(str(error) if type(error) is ValueError else describe(error), 200)
        raise InputError(f"{source.path} cannot be read as {source.format}: {reason}.") from error


def _storable(trials: Iterable[ImportedTrial], source: _Source) -> Iterator[ImportedTrial]:
    with _reporting_bad_shape(source):
        for trial in trials:
            jsontext.compact(jsontext.plain(trial.metadata))  # raises if it cannot be stored
            yield trial


def _matched_to_tasks(
    trials: Iterable[ImportedTrial], dataset: Mapping[str, Task], path: Path
) -> Iterator[ImportedTrial]:
    """Give each trial its task from the dataset. It loses its own scores, as ours will judge it."""
    by_input: dict[str, list[Task]] = defaultdict(list)
    for task in dataset.values():
        by_input[task.question.strip()].append(task)
    repeats: Counter[str] = Counter()
    for trial in trials:
        alike = by_input.get(trial.task.question.strip(), [])
        found = _task_for(trial, dataset.get(trial.task.id), alike, path)
        if found:
            repeats[found.id] += 1
            trial = ImportedTrial(found, repeats[found.id], trial.trace, log=trial.log)
        yield trial


def _task_for(
    trial: ImportedTrial, named: Task | None, alike: list[Task], path: Path
) -> Task | None:
    """Choose a task by its input before its id, which may be no more than a position."""
    if not alike or named in alike:
        return named
    if len(alike) > 1:
        raise InputError(
            f'{path}: the trace "{trial.task.id}" has the input of the tasks '
            f"{listed([task.id for task in alike])}. Give it the id of one."
        )
    return alike[0]
