"""The commands that write a baseline, and hold new runs against it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from evals.commands.keywords import command
from evals.commands.shared import check_outputs, load_plan, open_session, results_of
from evals.config.command_options import BaselineOptions, GateOptions
from evals.config.options import Execution, Selection
from evals.config.plan import make_plan
from evals.config.suite import load_suite
from evals.engine.resuming import verdict_mark
from evals.engine.scheduling import run_all
from evals.engine.session import LoadedSpec, Session
from evals.gating.baseline import write_baseline
from evals.gating.evidence import FULL_REPEATS
from evals.gating.gate import run_gate
from evals.gating.updating import update_baseline
from evals.present import figures
from evals.present.batch import plan_line
from evals.present.reports import write_gate_files
from evals.present.results import BaselineResults, GateResults, UpdateResults
from evals.util.errors import InputError
from evals.util.files import PathLike


@command("baseline")
def baseline(
    *runs: str, options: BaselineOptions, selection: Selection, execution: Execution
) -> BaselineResults:
    """Write the file that the gate compares with, from stored runs or else from new ones.

    An `update` runs only the tasks that are new, edited or in `tasks`, and keeps the rest.
    """
    if runs and selection != Selection(suite=selection.suite):
        raise InputError("give runs that exist, or options for a new one, not both.")
    if runs and options.update:
        raise InputError("--update runs what the baseline lacks, so it takes no RUN.")
    if execution.reuses_replies:
        raise InputError("reused replies are no fresh evidence, so a baseline takes none.")
    suite = load_suite(Path(selection.suite) if selection.suite else None)
    path = Path(options.output or suite.baseline_path)
    selection = replace(selection, repeats=selection.repeats or FULL_REPEATS)
    with open_session(execution) as session:
        run_fresh = partial(_run_for_baseline, session, path)
        if options.update:
            plan = make_plan(replace(selection, tasks=()))
            loaded, _ = load_plan(session, plan)
            updates = update_baseline(session, plan, loaded, selection.tasks, path, run_fresh)
            return UpdateResults(session.db, path, updates)
        if not runs:
            loaded, _ = load_plan(session, make_plan(selection))
            runs = tuple(run_fresh(loaded))
        write_baseline(session.reader, runs, path, suite.settings.gate)
        return BaselineResults(session.db, runs, path)


def _run_for_baseline(session: Session, path: Path, loaded: Sequence[LoadedSpec]) -> list[str]:
    check_outputs(path)
    session.tell(plan_line([one.spec for one in loaded]))
    return results_of(session, run_all(session, loaded)).run_ids


@command("gate")
def gate(
    suite: PathLike | None = None,
    *,
    options: GateOptions,
    selection: Selection,
    execution: Execution,
) -> GateResults:
    """Find whether the score fell or a task broke since the baseline."""
    if execution.reuses_replies:
        raise InputError(
            "reused replies are no fresh evidence, so the gate takes none. Use `evals run`."
        )
    with open_session(execution) as session:
        plan = make_plan(replace(selection, suite=suite))
        loaded, _ = load_plan(session, plan)
        check_outputs(options.junit, options.markdown)
        outcome = run_gate(session, plan, loaded, options, selection.repeats or FULL_REPEATS)
        suggest_command = partial(figures.command, db=execution.db)
        write_gate_files(session.reader, outcome, suggest_command, options.junit, options.markdown)
    results = GateResults(outcome)
    if options.show:
        options.show(results)
    verdict_mark(session.db, session.batch_id).unlink(missing_ok=True)
    return results
