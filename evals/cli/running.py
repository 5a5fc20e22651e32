"""The commands that run and score trials. Each imports what it shows, to keep help quick."""

from typing import Annotated, Any

from typer import Argument

import evals
from evals.cli.arguments import RunArgument, RunsArgument, SuiteArgument, TaskArgument
from evals.cli.output import Output
from evals.util.text import tell


def run(out: Output, suite: SuiteArgument = None, **options: Any) -> int:
    """Run agents on datasets, and compare them."""
    from evals.present.batch import batch_screen, plan_screen

    with out.interruptible():
        results = evals.run(suite, **options)
    if options["dry_run"]:
        return out.show(plan_screen(results))
    return out.show(batch_screen(results, out.command))


def resume(out: Output, runs: RunsArgument = None, **options: Any) -> int:
    """Go on with unfinished trials from their last step, and retry errors and failed judges."""
    from evals.present.batch import batch_screen

    with out.interruptible():
        results = evals.resume(*runs or (), **options)
    return out.show(batch_screen(results, out.command))


def score(out: Output, run: RunArgument, **options: Any) -> int:
    """Score a run's stored traces again, with the suite's scorers. The agent is not run."""
    from evals.present.agreement import score_screen

    results = evals.score(run, **options)
    return out.show(score_screen(results.summaries, results.judges))


def fork(out: Output, run: RunArgument, task: TaskArgument, **options: Any) -> int:
    """Keep a trial's earlier steps, and go on with another model, prompt or tool description."""
    from evals.present.batch import fork_screen

    with out.interruptible():
        results = evals.fork(run, task, **options)
    return out.show(fork_screen(results, task, out.command))


def bisect(
    out: Output,
    run: RunArgument,
    task: Annotated[
        str | None, Argument(metavar="[TASK]", help="Default: every failed trial.")
    ] = None,
    **options: Any,
) -> int:
    """Find the step at which a failed trial went wrong, by forking it at one step after another."""
    from evals.present.bisection import TO_GO_ON, bisect_screen, plan_screen

    with out.interruptible(TO_GO_ON):
        results = evals.bisect(run, task, **options)
    if options["dry_run"]:
        return out.show(plan_screen(results))
    return out.show(bisect_screen(results, out.command))


def baseline(
    out: Output,
    runs: Annotated[
        list[str] | None, Argument(metavar="[RUN]...", help="Default: run the suite at 5 repeats.")
    ] = None,
    **options: Any,
) -> int:
    """Record per-task results in a small file, for the gate to compare with."""
    from evals.present.baseline import baseline_screen

    with out.interruptible():
        results = evals.baseline(*runs or (), **options)
    return out.show(baseline_screen(results))


def gate(out: Output, suite: SuiteArgument = None, **options: Any) -> int:
    """Fail if the score fell or a task broke since the baseline."""
    from evals.present.gate import TO_GO_ON, gate_screen
    from evals.present.results import GateResults

    def show(results: GateResults) -> None:
        out.show(gate_screen(results.outcome, out.command))

    with out.interruptible(TO_GO_ON):
        return evals.gate(suite, show=show, **options).exit_code


def chat(**options: Any) -> int:
    """Talk to an agent, watch its tool calls, and save the conversation as a task."""
    from evals.core.trace import BREAKDOWNS, StopReason

    trace = evals.chat(**options)
    if trace is None or trace.stop_reason is StopReason.ANSWERED:
        return 0
    tell(f"The conversation ended: {trace.stop_reason}. {trace.error or ''}")
    return evals.EvalsError.exit_code if trace.stop_reason in BREAKDOWNS else 0
