"""Scoring stored traces again, without running the agent."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from evals.config.datasets.dataset import Dataset
from evals.config.options import Selection
from evals.config.sources import chosen_datasets
from evals.config.spec import RunSpec
from evals.config.suite import load_suite
from evals.core.results import Run, Score, Status, Trial, TrialRecord, Verdict
from evals.core.task import Task
from evals.core.trace import TrialEnded
from evals.engine.session import Session, for_each
from evals.scoring.registry import Scorers
from evals.scoring.verdict import assess
from evals.store.changes import Changes, now
from evals.util.errors import EvalsError, InputError
from evals.util.text import listed

_FOUND_BY_A_COMMAND = ("bisected", "judge_opinion")


def rescore(session: Session, run: Run, selection: Selection) -> None:
    """Score a run whose lock the caller holds. Given tasks replace those of the same id.

    A judge that cannot work changes nothing.
    """
    reader, models, progress = session.reader, session.models, session.progress
    suite = load_suite(Path(selection.suite) if selection.suite else None)
    spec = RunSpec.from_run(run, reader.tasks(run))
    scorers = Scorers(suite.scoring(selection.scorers), models)
    scorers.prepare(spec.dataset, suite.folder)
    tasks: dict[str, Task] = {}
    for dataset in chosen_datasets(selection):
        found = _replacements(dataset, spec.dataset)
        tasks |= found
        scorers.prepare(found.values(), dataset.folder)
    trials = [t for t in reader.trials(run) if t.status not in (Status.ERROR, Status.RUNNING)]
    effects = spec.fingerprint.agent.get("tool_effects", {})
    progress.planned = len(trials)

    async def again(trial: Trial) -> None:
        if models.halted:
            return
        record = reader.record(run, trial.task_id, trial.repeat)
        journal = session.journal(record.key, trial.repeat, record.trace.events)
        task = tasks.get(trial.task_id, record.task)
        try:
            verdict = await assess(task, record.trace, scorers.of(task), journal, effects)
        except TrialEnded:  # by the budget
            return
        verdict = _with_found_cause(verdict, record, task)
        if not models.stopped:
            await session.writer.commit(
                lambda db: db.replace_verdict(record.key, record.trace, verdict, now())
            )
            progress.statuses[verdict.status] += 1

    def finish(db: Changes) -> None:
        used = scorers.as_json()
        if progress.done < len(trials):  # so that no comparison takes them for one set
            used = [*run.scorers, {"partly_rescored": used}]
        if progress.done:
            db.replace_scoring(run.id, used, tasks.values())
        db.keep_reductions(run.id)

    async def work() -> None:
        await session.writer.commit(lambda db: db.drop_reductions(run.id))
        try:
            await for_each(trials, again, suite.settings.concurrency)
        finally:
            await session.writer.commit(finish)

    session.execute(work)
    if models.halted:
        raise EvalsError(f"scoring stopped. {models.halted}")


def _with_found_cause(verdict: Verdict, record: TrialRecord, task: Task) -> Verdict:
    """Keep a cause that bisect or a judge found, while the same task fails the same checks."""

    def failed(scores: Iterable[Score]) -> set[str]:
        return {score.name for score in scores if score.passed is False}

    found = [finding for finding in record.findings if finding.kind in _FOUND_BY_A_COMMAND]
    is_same = task.digest == record.task.digest and failed(verdict.scores) == failed(record.scores)
    if not (found and is_same and verdict.status is Status.FAILED):
        return verdict
    by_rules = (replace(finding, primary=False) for finding in verdict.findings)
    return replace(verdict, findings=(*by_rules, *found))


def _replacements(given: Dataset, stored: Dataset) -> Mapping[str, Task]:
    ids = {task.id for task in stored}
    tasks = {task.id: task for task in given if task.id in ids}
    if not tasks:
        some = listed(sorted(ids), 3)
        raise InputError(
            f"the dataset {given.name} has none of the run's task ids, such as {some}."
        )
    return tasks
