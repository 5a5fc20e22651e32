"""The commands for CI."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import evals
from evals.cli.batch import interruptible
from evals.cli.options import ExecutionOptions, Junit, RunOptions, SuiteArgument, SuiteOption
from evals.cli.output import Output, tell

_TO_GO_ON = "To go on, give the same command with --resume."


def baseline(
    *,
    runs: Annotated[
        list[str] | None, Argument(metavar="[RUN]...", help="Default: run the suite at 5 repeats.")
    ] = None,
    file: Annotated[
        Path | None,
        Option("-o", "--output", metavar="FILE", help="Default: reports/baseline.json."),
    ] = None,
    update: Annotated[
        bool,
        Option("--update", help="Run only new, edited and --task tasks, and keep the rest."),
    ] = False,
    suite: SuiteOption = None,
    options: RunOptions,
    execution: ExecutionOptions,
    output: Output,
) -> None:
    """Record per-task results in a small file, for the gate to compare with."""
    from evals.present.blocks import Line
    from evals.present.documents import runs_document
    from evals.present.runs import results_section
    from evals.present.updates import UpdateResults, update_sections

    keywords = options.keywords() | execution.keywords()
    with interruptible(output):
        results = evals.baseline(
            *runs or (), output=file, suite=suite, update=update, db=output.db, **keywords
        )
    wrote = Line(f"Wrote {results.path}. Commit it, and run `evals gate` in CI.")
    output.show(
        lambda: {**runs_document(results._summaries), "path": str(results.path)},
        update_sections(results)
        if isinstance(results, UpdateResults)
        else [results_section(results._summaries), [wrote]],
    )


def trend(
    *,
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="The runs' name. Default: the newest run's.")
    ] = None,
    file: Annotated[
        Path | None,
        Option("-o", "--output", metavar="FILE", help="Also write the charts, as one HTML file."),
    ] = None,
    output: Output,
) -> None:
    """Show pass rate and cost by commit."""
    from evals.present.blocks import Line
    from evals.present.trend import trend_document, trend_sections

    found = evals.trend(name, output=file, db=output.db)._trend
    wrote = [Line(f"Wrote {file}")] if file else []
    output.show(lambda: trend_document(found), [*trend_sections(found), wrote])


def gate(
    *,
    suite: SuiteArgument = None,
    baseline: Annotated[
        Path | None, Option(metavar="FILE", help="Default: reports/baseline.json.")
    ] = None,
    thorough: Annotated[bool, Option("--thorough", help="Never stop early.")] = False,
    strict: Annotated[bool, Option("--strict", help="Exit 1 when inconclusive.")] = False,
    confirm: Annotated[
        bool, Option("--confirm", help="Rerun the baseline's own agent before failing.")
    ] = False,
    resume: Annotated[
        bool, Option("--resume", help="Go on with the last gate, which was cut short.")
    ] = False,
    junit: Junit = None,
    markdown: Annotated[Path | None, Option(metavar="FILE", help="Also write Markdown.")] = None,
    options: RunOptions,
    execution: ExecutionOptions,
    output: Output,
) -> int:
    """Fail if the score fell or a task broke since the baseline."""
    from evals.commands.gating import giving_verdict
    from evals.gating.gate import GateOptions
    from evals.present.documents import gate_document
    from evals.present.gate import gate_sections

    keywords = {**options.keywords(), **execution.keywords(), "db": output.db}
    wishes = GateOptions(baseline, options.repeats, thorough, strict, confirm, resume)
    with (
        interruptible(output, _TO_GO_ON),
        giving_verdict(suite, wishes, junit, markdown, keywords) as results,
    ):
        outcome = results._outcome
        output.show(lambda: gate_document(outcome), gate_sections(outcome, output.command))
    if outcome.resumable and results.verdict == "incomplete":
        tell(_TO_GO_ON)
    return results.exit_code
