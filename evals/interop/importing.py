"""Scoring other tools' traces and storing them."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import count
from pathlib import Path

from evals.config.command_options import ImportOptions
from evals.config.datasets.dataset import Dataset
from evals.config.suite import ScorerConfig
from evals.core.events import ModelCall
from evals.core.results import Run, RunKind, RunStatus, Verdict
from evals.core.task import IMPORTED, Task
from evals.core.trace import BREAKDOWNS
from evals.drivers.journal import Journal
from evals.engine.session import Session
from evals.interop.formats import read_traces
from evals.interop.imported import ImportedRun, ImportedTrial
from evals.interop.own import event_entry
from evals.models.model import ModelPool
from evals.review.labels import merge_label
from evals.scoring.registry import Scorers
from evals.scoring.verdict import assess
from evals.store.changes import Changes, id_of, now
from evals.store.locks import claim_run, release_run
from evals.traces.builder import UNKNOWN_MODEL
from evals.util import jsontext
from evals.util.errors import InputError, suggest
from evals.util.jsontext import JsonObject
from evals.util.spool import Spool
from evals.util.text import listed


@dataclass(frozen=True, slots=True)
class _Summary:
    """What one pass over a run's trials shows."""

    run_id: str
    repeats: int
    scorers: list[JsonObject]
    tools: set[str]
    has_labels: bool
    fault: str | None
    """The kind of fault that struck in them, if they are an export of such a run."""


def import_files(
    session: Session, paths: Sequence[Path], datasets: Sequence[Dataset], options: ImportOptions
) -> list[str]:
    """Store a run for each file, or one with the given name, and return their ids.

    All are stored, or none. Trials and verdicts wait on disk, so that the database is locked
    only while they are copied in.
    """
    name, model = options.name, options.model
    effects = dict.fromkeys(options.read_only, "read") | dict.fromkeys(options.writes, "write")
    scorers = Scorers(ScorerConfig(), ModelPool())
    for dataset in datasets:
        scorers.prepare(dataset, dataset.folder)
    read = read_traces(paths, options.format, datasets, together=bool(name))
    if name:
        sources, runs = [listed([str(path) for path in paths])], [_joined(read, name)]
    else:
        sources, runs = [], []
        for files in _files_by_run(read):
            sources.append(listed([str(path) for path, _ in files]))
            runs.append(_joined(files, files[0][1].name))
    if model:
        runs = [_with_model(run, model) for run in runs]
    if effects:
        runs = [replace(run, agent={**run.agent, "tool_effects": effects}) for run in runs]
    summaries = [_summarise(run, scorers, [name, model] if name or model else []) for run in runs]
    _check_tools(effects, summaries)

    async def work() -> list[bool]:
        verdicts: Spool[Verdict] = Spool()
        scored = []
        for run, summary in zip(runs, summaries, strict=True):
            start = len(verdicts)
            for trial in run.trials:
                verdicts.append(await verdict_of(trial, scorers, effects))
                await asyncio.sleep(0)  # for Ctrl-C
            scored.append((run, summary, verdicts[start:]))
        for run_id in {summary.run_id for summary in summaries if summary.has_labels}:
            # Its labels go into the run, if that was imported before.
            session.work_resources.callback(release_run, claim_run(session.db, run_id))
        return await session.writer.commit(
            lambda db: [_add_run(db, *each, session.batch_id) for each in scored]
        )

    for source, summary, is_new in zip(sources, summaries, session.execute(work), strict=True):
        if not is_new:
            but = " but its newer labels" if summary.has_labels else ""
            session.tell(
                f"{source} was imported before, as {summary.run_id}; nothing was added{but}."
            )
    return [summary.run_id for summary in summaries]


def _check_tools(names: Iterable[str], summaries: Sequence[_Summary]) -> None:
    tools = sorted({tool for summary in summaries for tool in summary.tools})
    for name in names:
        if name not in tools:
            raise InputError(f'the traces have no tool "{name}". {suggest(name, tools)}')


def _summarise(run: ImportedRun, scorers: Scorers, names: list[str | None]) -> _Summary:
    """Go through a run's trials. Its id digests them and its `names`, so none is added twice."""
    digests, repeats, has_labels, fault = [], 0, False, None
    is_judge: dict[str, bool] = {}
    tools: set[str] = set()
    for trial in run.trials:
        if _is_ours_to_score(trial):
            scorers.prepare([trial.task], Path())
        digests.append(_digest(trial))
        repeats = max(repeats, trial.repeat)
        has_labels |= trial.label is not None
        if trial.trace.struck_call:
            fault = str(trial.trace.struck_call.strike)
        for score in trial.scores:
            is_judge[score.name] = is_judge.get(score.name) or score.name in trial.judges
        tools.update(call.name for call in trial.trace.tool_calls)
        tools.update(call.name for call in trial.task.expected_calls or ())
    entries: list[JsonObject] = [
        {"judge": {"name": name}} if judged else {name: {}} for name, judged in is_judge.items()
    ]
    run_id = id_of(jsontext.digest([run.agent, run.model, run.dataset, *digests, *names]))
    return _Summary(run_id, repeats, entries or scorers.as_json(), tools, has_labels, fault)


def _is_ours_to_score(trial: ImportedTrial) -> bool:
    """Tell whether to load its task's scorers, which may name a judge or a file that we lack."""
    return not trial.scores and trial.trace.stop_reason not in BREAKDOWNS


async def verdict_of(trial: ImportedTrial, scorers: Scorers | None, effects: JsonObject) -> Verdict:
    """Score a trial with the scorers that call no model. `evals score` runs the others."""
    ours = scorers.of(trial.task) if scorers and _is_ours_to_score(trial) else ()
    free = [scorer for scorer in ours if not scorer.models]
    return await assess(trial.task, trial.trace, free, Journal.unsaved(), effects, trial.scores)


def _add_run(
    db: Changes,
    imported: ImportedRun,
    summary: _Summary,
    verdicts: Sequence[Verdict],
    batch_id: str,
) -> bool:
    """Store a run and return True, or only its labels if it is there already."""
    if db.has_run(summary.run_id):
        if summary.has_labels:
            for trial in imported.trials:
                _store_label(db, summary.run_id, trial)
        return False
    agent = dict(imported.agent)
    if summary.fault:
        agent["fault"] = {"kind": summary.fault}
    run = Run(
        id=summary.run_id,
        batch_id=batch_id,
        name=imported.name or "import",
        model=imported.model,
        dataset=imported.dataset or "imported",
        started_at=now(),
        kind=RunKind.IMPORT,
        repeats=summary.repeats,
        agent=agent,
        scorers=summary.scorers,
    )
    db.add_run(run, ())
    positions = count()
    for trial, verdict in zip(imported.trials, verdicts, strict=True):
        if not db.has_task(run.id, trial.task.id):
            db.add_task(run.id, task_to_store(trial), next(positions))
        store_trial(db, run.id, trial, verdict)
    db.end_run(run.id, RunStatus.COMPLETE, now(), None)
    return True


def task_to_store(trial: ImportedTrial) -> Task:
    about = {key: value for key, value in trial.metadata.items() if value not in (None, "", [], {})}
    metadata = trial.task.metadata | ({IMPORTED: about} if about else {})
    return trial.task.model_copy(update={"metadata": metadata})


def store_trial(db: Changes, run_id: str, trial: ImportedTrial, verdict: Verdict) -> None:
    key = db.add_trial(run_id, trial.task.id, trial.repeat)
    db.add_events(key, 0, trial.trace.events)
    db.end_trial(key, trial.trace, verdict)
    _store_label(db, run_id, trial)


def _store_label(db: Changes, run_id: str, trial: ImportedTrial) -> None:
    if trial.label:
        merge_label(db, run_id, (trial.task.id, trial.repeat), trial.label)


def _digest(trial: ImportedTrial) -> str:
    """Digest all that is stored of a trial but its label, which a later import may bring."""
    trace = trial.trace
    content = {
        "task": task_to_store(trial).as_json(),
        "repeat": trial.repeat,
        "events": [event_entry(event) for event in trace.events],
        "frames": [call.frame.stored for call in trace.model_calls],
        "ending": [trace.stop_reason, trace.output, trace.error, trace.duration_ms],
        "state": [trace.state, trace.state_source],
        "scores": [asdict(score) for score in trial.scores],
        "judges": list(trial.judges),
    }
    return jsontext.digest(content)


def _files_by_run(read: Sequence[tuple[Path, ImportedRun]]) -> list[list[tuple[Path, ImportedRun]]]:
    groups: dict[object, list[tuple[Path, ImportedRun]]] = {}
    for position, (path, run) in enumerate(read):
        groups.setdefault(run.part_of or position, []).append((path, run))
    return list(groups.values())


def _joined(read: Sequence[tuple[Path, ImportedRun]], name: str | None) -> ImportedRun:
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


def _with_model(run: ImportedRun, model: str) -> ImportedRun:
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
