"""Why a run's trials failed, and where two trials part."""

from functools import partial
from pathlib import Path

from evals.analysis.diff import TraceDiff, choose_repeats, diff
from evals.api.waiting import with_progress
from evals.core.diagnosis import Diagnosis, Located
from evals.core.errors import EvalsError
from evals.core.results import Run
from evals.loading.agents import load_model
from evals.loading.origin import Origin
from evals.loading.suite import load_suite
from evals.models.pool import ModelPool
from evals.runner.explaining import explain
from evals.store.diagnosis import diagnosis_of, findings_of
from evals.store.reader import Reader


def diagnose(db: Path, reference: str, judge: str | None) -> Diagnosis:
    with Reader(db) as reader:
        run = reader.find_run(reference)
        diagnosis = diagnosis_of(reader, run)
        if judge is None:
            return diagnosis
        suite, origin = load_suite(None), Origin("--judge")
        model = load_model(suite.model(judge, origin), origin, ModelPool())
        work = partial(explain, run, diagnosis.unexplained, model, suite.settings.concurrency, db)
        with_progress(work, True)
        if model.stopped:
            raise EvalsError(f"the judge stopped. {model.stopped}")
        return diagnosis_of(reader, run)


def all_findings(db: Path, run: Run) -> list[Located]:
    with Reader(db) as reader:
        return list(findings_of(reader, run))


def diff_of(db: Path, first: str, second: str, task_id: str, repeats: list[int]) -> TraceDiff:
    with Reader(db) as reader:
        a, b = reader.find_run(first), reader.find_run(second)
        reader.task(a, task_id)
        repeat_a, repeat_b = choose_repeats(a, b, list(reader.trials(a, task_id)), repeats)
        return diff(reader.record(a, task_id, repeat_a), reader.record(b, task_id, repeat_b))
