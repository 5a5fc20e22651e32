"""Scoring imported runs and storing them: all of them, or none."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from evals.core import jsontext
from evals.core.results import Run, RunKind, RunStatus, Verdict
from evals.interop.imported import ImportedRun, ImportedTrial
from evals.loop.journal import Journal
from evals.runner.provenance import id_of, new_id, now
from evals.scoring.registry import default_scorers
from evals.scoring.verdict import assess, verdict_from
from evals.store.changes import Changes
from evals.store.writer import Writer


@dataclass(frozen=True, slots=True)
class Stored:
    run_id: str
    is_new: bool


async def store_imports(imports: Sequence[ImportedRun], db: Path) -> list[Stored]:
    batch_id = new_id()
    verdicts = [[await _verdict(trial) for trial in run.trials] for run in imports]

    def add_all(changes: Changes) -> list[Stored]:
        return [_add(changes, *pair, batch_id) for pair in zip(imports, verdicts, strict=True)]

    async with Writer(db) as writer:
        return await writer.commit(add_all)


async def _verdict(trial: ImportedTrial) -> Verdict:
    if trial.scores:
        return verdict_from(trial.task, trial.trace, trial.scores)
    return await assess(trial.task, trial.trace, default_scorers(), Journal.unsaved())


def _add(db: Changes, imported: ImportedRun, verdicts: list[Verdict], batch_id: str) -> Stored:
    """The id comes from the content, so importing the same again adds nothing."""
    trials = imported.trials
    run_id = id_of(jsontext.digest([jsontext.digest(repr(trial)) for trial in trials]))
    if db.has_run(run_id):
        return Stored(run_id, is_new=False)
    given = dict.fromkeys(score.name for trial in trials for score in trial.scores)
    run = Run(
        id=run_id,
        batch_id=batch_id,
        name=imported.name or "import",
        model=imported.model,
        dataset="imported",
        started_at=now(),
        kind=RunKind.IMPORT,
        repeats=max(trial.repeat for trial in trials),
        status=RunStatus.COMPLETE,
        finished_at=now(),
        agent=imported.agent,
        scorers=[{name: {}} for name in given] or [s.as_json() for s in default_scorers()],
    )
    db.add_run(run, {trial.task.id: trial.task for trial in trials}.values())
    for trial, verdict in zip(trials, verdicts, strict=True):
        key = db.add_trial(run_id, trial.task.id, trial.repeat)
        db.add_events(key, 0, trial.trace.events)
        db.end_trial(key, trial.trace, verdict)
    return Stored(run_id, is_new=True)
