"""The commands that run trials."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal, Unpack, overload

from evals.commands.shared import check_outputs, load_plan, results_of
from evals.comparison.racing import race_all
from evals.config.plan import make_plan
from evals.engine.forking import load_forks, warn_of_other_past
from evals.engine.resuming import resume_runs
from evals.engine.retrying import plan_of_failures
from evals.engine.runs import run_all
from evals.options import (
    BatchKeywords,
    ForkKeywords,
    ResumeKeywords,
    selection_of,
    session_of,
)
from evals.present.documents import plan_document
from evals.present.frames import (
    Results,
)
from evals.present.runs import plan_line
from evals.util.files import PathLike
from evals.util.jsontext import JsonObject


@overload
def run(
    suite: PathLike | None = None,
    *,
    dry_run: Literal[False] = False,
    junit: PathLike | None = None,
    **options: Unpack[BatchKeywords],
) -> Results: ...
@overload
def run(
    suite: PathLike | None = None, *, dry_run: Literal[True], **options: Unpack[BatchKeywords]
) -> JsonObject: ...
def run(
    suite: PathLike | None = None,
    *,
    dry_run: bool = False,
    junit: PathLike | None = None,
    **options: Unpack[BatchKeywords],
) -> Results | JsonObject:
    """Run agents on datasets. A dry run returns the plan, and calls no model.

    A dataset is a path or a list of tasks. `scorers` are written as in a suite, or are functions
    of (task, trace). `settings` is `--set`. A `race` stops buying trials for runs that are clearly
    behind, and `failed_in` is a run whose failed tasks alone are taken.
    """
    with session_of(options, BatchKeywords) as session:
        selection, race = selection_of(options, suite), options.get("race", False)
        if (failed_in := options.get("failed_in")) is None:
            plan = make_plan(selection, needs_whole=False)
        else:
            plan = plan_of_failures(session.reader, failed_in, selection)
        plan = replace(plan, specs=[replace(spec, race=race) for spec in plan.specs])
        loaded, warnings = load_plan(session, plan)
        if dry_run:
            reader = session.reader if session.db.exists() else None
            return plan_document(loaded, plan.suite.baseline_path, warnings, reader)
        check_outputs(junit)
        session.tell(plan_line([one.spec for one in loaded]))
        run_ids = run_all(session, loaded, partial(race_all, session))
        results = results_of(session, run_ids)
    if junit:
        from evals.present.reports import write_junit_of_runs

        write_junit_of_runs(session.db, run_ids, Path(junit))
    return results


def resume(*runs: str, **options: Unpack[ResumeKeywords]) -> Results:
    """Go on with unfinished trials, retry those in error, and ask again a judge that failed."""
    with session_of(options, ResumeKeywords) as session:
        run_ids = resume_runs(session, runs, selection_of(options), partial(race_all, session))
        return results_of(session, run_ids)


def fork(
    run: str, task: str, *, step: int, repeat: int | None = None, **options: Unpack[ForkKeywords]
) -> Results:
    """Keep a trial's steps before `step`, and go on with another model, prompt or setting."""
    with session_of(options, ForkKeywords) as session:
        parent = session.reader.record(session.reader.find_run(run), task, repeat)
        loaded = load_forks(session, parent, step, selection_of(options))
        run_ids = run_all(session, loaded)
        for forked in session.reader.find_runs(run_ids):
            warn_of_other_past(session.reader, parent, forked, step)
        return results_of(session, run_ids)
