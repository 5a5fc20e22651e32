"""The commands that run trials."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, overload

from evals.commands.keywords import command
from evals.commands.shared import check_outputs, load_plan, open_session, results_of
from evals.config.options import Execution, ForkOptions, RunOptions, Selection
from evals.config.plan import make_plan
from evals.engine.failed_tasks import plan_of_failures
from evals.engine.forking import load_forks, warn_of_other_past
from evals.engine.resuming import resume_runs
from evals.engine.scheduling import run_all
from evals.present.batch import plan_line
from evals.present.documents import plan_document
from evals.present.results import Results
from evals.util.files import PathLike
from evals.util.jsontext import JsonObject


@overload
def run(suite: PathLike | None = None, *, dry_run: Literal[True], **more: Any) -> JsonObject: ...
@overload
def run(
    suite: PathLike | None = None, *, dry_run: Literal[False] = ..., **more: Any
) -> Results: ...
@command("run")
def run(
    suite: PathLike | None = None,
    *,
    options: RunOptions,
    selection: Selection,
    execution: Execution,
) -> Results | JsonObject:
    """Run agents on datasets. A dry run returns the plan, and calls no model.

    A dataset is a path or a list of tasks. `scorers` are written as in a suite, or are functions
    of (task, trace). `settings` is `--set`.
    """
    selection = replace(selection, suite=suite)
    with open_session(execution) as session:
        if options.failed_in is None:
            plan = make_plan(selection, needs_whole=False)
        else:
            plan = plan_of_failures(session.reader, options.failed_in, selection)
        plan = replace(plan, specs=[replace(spec, race=options.race) for spec in plan.specs])
        loaded, warnings = load_plan(session, plan)
        if options.dry_run:
            reader = session.reader if session.db.exists() else None
            return plan_document(loaded, plan.suite.baseline_path, warnings, reader)
        check_outputs(options.junit)
        session.tell(plan_line([one.spec for one in loaded]))
        results = results_of(session, run_all(session, loaded))
    if options.junit:
        from evals.present.reports import write_junit_of_runs  # a plain run does without Jinja

        write_junit_of_runs(session.db, results.run_ids, Path(options.junit))
    return results


@command("resume")
def resume(*runs: str, selection: Selection, execution: Execution) -> Results:
    """Go on with unfinished trials, retry those in error, and ask again a judge that failed."""
    with open_session(execution) as session:
        return results_of(session, resume_runs(session, runs, selection))


@command("fork")
def fork(
    run: str, task: str, *, options: ForkOptions, selection: Selection, execution: Execution
) -> Results:
    """Keep a trial's steps before `step`, and go on with another model, prompt or setting."""
    with open_session(execution) as session:
        parent = session.reader.record(session.reader.find_run(run), task, options.repeat)
        run_ids = run_all(session, load_forks(session, parent, options.step, selection))
        for forked in session.reader.find_runs(run_ids):
            warn_of_other_past(session.reader, parent, forked, options.step)
        return results_of(session, run_ids)
