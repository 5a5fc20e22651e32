"""The commands that write a baseline, and hold new runs against it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from evals.commands.shared import check_outputs, load_plan, results_of
from evals.config.plan import make_plan
from evals.config.suite import load_suite
from evals.engine.runs import run_all
from evals.engine.session import LoadedSpec
from evals.options import (
    RunKeywords,
    selection_of,
    session_of,
)
from evals.present import figures
from evals.present.frames import (
    BaselineResults,
    GateResults,
)
from evals.present.runs import plan_line
from evals.util.errors import InputError
from evals.util.files import PathLike

if TYPE_CHECKING:
    from evals.gating.gate import GateOptions


def baseline(
    *runs: str,
    output: PathLike | None = None,
    suite: PathLike | None = None,
    update: bool = False,
    **options: Unpack[RunKeywords],
) -> BaselineResults:
    """Write the file that the gate compares with, from stored runs or else from new ones.

    An `update` runs only the tasks that are new, edited or in `tasks`, and keeps the rest.
    """
    from evals.gating.baseline import write_baseline
    from evals.gating.evidence import FULL_REPEATS
    from evals.gating.updating import update_baseline
    from evals.present.updates import UpdateResults

    with session_of(options, RunKeywords) as session:
        selection, found = selection_of(options, suite), load_suite(Path(suite) if suite else None)
        path, run_ids = Path(output or found.baseline_path), list(runs)
        if runs and selection != selection_of({}, suite):
            raise InputError("give runs that exist, or options for a new one, not both.")
        if session.spending.reuses:
            raise InputError("reused replies are no fresh evidence, so a baseline takes none.")
        if runs and update:
            raise InputError("--update runs what the baseline lacks, so it takes no RUN.")
        selection = replace(selection, repeats=selection.repeats or FULL_REPEATS)

        def run_fresh(loaded: Sequence[LoadedSpec]) -> list[str]:
            check_outputs(path)
            session.tell(plan_line([one.spec for one in loaded]))
            return results_of(session, run_all(session, loaded))._ids

        if update:
            plan = make_plan(replace(selection, tasks=()))
            loaded, _ = load_plan(session, plan)
            done = update_baseline(session, plan, loaded, selection.tasks, path, run_fresh)
            return UpdateResults(session.db, path, done)
        run_ids = run_ids or run_fresh(load_plan(session, make_plan(selection))[0])
        write_baseline(session.reader, run_ids, path, found.settings.gate)
        return BaselineResults(session.db, run_ids, path)


def gate(
    suite: PathLike | None = None,
    *,
    baseline: PathLike | None = None,
    thorough: bool = False,
    strict: bool = False,
    confirm: bool = False,
    resume: bool = False,
    junit: PathLike | None = None,
    markdown: PathLike | None = None,
    **options: Unpack[RunKeywords],
) -> GateResults:
    """Find whether the score fell or a task broke since the baseline."""
    from evals.gating.gate import GateOptions

    wishes = GateOptions(baseline, options.get("repeats"), thorough, strict, confirm, resume)
    with giving_verdict(suite, wishes, junit, markdown, options) as results:
        return results


@contextmanager
def giving_verdict(
    suite: PathLike | None,
    wishes: "GateOptions",
    junit: PathLike | None,
    markdown: PathLike | None,
    options: Mapping[str, Any],
) -> Iterator[GateResults]:
    """Until the block has ended, the gate counts as cut short, and can be resumed."""
    from evals.gating.gate import run_gate
    from evals.gating.resuming import verdict_mark
    from evals.present.reports import write_gate_files

    with session_of(options, RunKeywords) as session:
        if session.spending.reuses:
            raise InputError(
                "reused replies are no fresh evidence, so the gate takes none. Use `evals run`."
            )
        plan = make_plan(selection_of(options, suite))
        loaded, _ = load_plan(session, plan)
        check_outputs(junit, markdown)
        outcome = run_gate(session, plan, loaded, wishes)
        command = partial(figures.command, db=options.get("db"))
        write_gate_files(session.reader, outcome, command, junit, markdown)
    yield GateResults(outcome)
    verdict_mark(session.db, session.batch_id).unlink(missing_ok=True)
