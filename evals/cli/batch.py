"""What the commands that run trials print before and after."""

import contextlib
import sys
from collections.abc import Iterator, Sequence

from evals.cli.output import Output, tell
from evals.core.results import RunSummary, Status
from evals.core.text import clip
from evals.loading.plan import Plan
from evals.present.documents import runs_document
from evals.present.terminal.parts import console_on, next_commands, paragraphs
from evals.present.terminal.runs import plan_line, results_view
from evals.store.reader import Reader

INCOMPLETE = 3


def warn(plan: Plan) -> None:
    for warning in plan.warnings:
        tell(f"warning: {warning}")


def announce(plan: Plan) -> None:
    warn(plan)
    console_on(sys.stderr).print(plan_line(plan), soft_wrap=True)


@contextlib.contextmanager
def interruptible(output: Output) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        tell(f"\nInterrupted. Every finished call is saved: see `{output.command('runs')}`.")
        raise


def show_batch(run_ids: Sequence[str], output: Output) -> int:
    """Print the results of runs that have just ended, and return the exit code."""
    with Reader(output.database) as reader:
        summaries = [reader.summary(run) for run in reader.find_runs(run_ids)]
        commands = [*_traces_to_see(summaries, reader, output), output.command("runs")]
        problems = problems_of(summaries, reader)
    if output.as_json or any(s.totals.steps or not s.run.note for s in summaries):
        output.show(
            lambda: runs_document(summaries),
            lambda: paragraphs(" ", results_view(summaries), next_commands(commands)),
        )
    for problem in problems:
        tell(f"error: {problem}")
    return 0 if all(summary.complete for summary in summaries) else INCOMPLETE


def problems_of(summaries: Sequence[RunSummary], reader: Reader) -> list[str]:
    """One line for each reason that runs are incomplete."""
    names: dict[str, list[str]] = {}
    for summary in summaries:
        if summary.run.note:
            names.setdefault(f"stopped. {summary.run.note}", []).append(summary.run.name)
        elif example := reader.example_trial(summary.run, Status.ERROR):
            problem = f"had errors, such as: {clip(example[1] or '', 300)}"
            names.setdefault(problem, []).append(summary.run.name)
    return [f"{', '.join(runs)} {problem}" for problem, runs in names.items()]


def _traces_to_see(
    summaries: Sequence[RunSummary], reader: Reader, output: Output
) -> Iterator[str]:
    for summary in summaries[:3]:
        for status in (Status.FAILED, Status.ERROR, Status.UNSCORED, Status.PASSED):
            if example := reader.example_trial(summary.run, status):
                yield output.command("trace", summary.run.id, example[0].task_id)
                break
