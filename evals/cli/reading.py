"""The commands that look at stored runs. Each imports what it shows, so that help comes quickly."""

from typing import Annotated, Any

from typer import Argument, Option

import evals
from evals.cli.arguments import RunArgument, RunsArgument, TaskArgument
from evals.cli.output import Output

_ROWS_IN_A_TABLE = 30


def runs(out: Output, **options: Any) -> int:
    """List runs, newest first."""
    from evals.present.runs import runs_screen

    if not out.as_json:
        options["limit"] = options["limit"] or _ROWS_IN_A_TABLE
    return out.show(runs_screen(evals.runs(**options).summaries, options["limit"], out.db))


def compare(out: Output, runs: RunsArgument = None, **options: Any) -> int:
    """Compare runs task by task. The first is the baseline."""
    from evals.present.comparison import comparison_screen

    return out.show(comparison_screen(evals.compare(*runs or (), **options).comparison, out.db))


def report(out: Output, runs: RunsArgument = None, **options: Any) -> int:
    """Write a comparison as one HTML file that works offline, or as Markdown, CSV or xlsx."""
    path = evals.report(*runs or (), **options)
    return out.show_line({"path": str(path)}, f"Wrote {path}")


def trend(
    out: Output,
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="The runs' name. Default: the newest run's.")
    ] = None,
    **options: Any,
) -> int:
    """Show pass rate and cost by commit."""
    from evals.present.trend import trend_screen

    return out.show(trend_screen(evals.trend(name, **options).trend, options["output"]))


def trace(
    out: Output,
    run: RunArgument,
    task: TaskArgument,
    full: Annotated[bool, Option("--full", help="Do not shorten long messages.")] = False,
    **options: Any,
) -> None:
    """Print a trial step by step."""
    from evals.present.documents import trial_document
    from evals.present.terminal.trace import trace_view

    found = evals.trace(run, task, **options)
    if isinstance(found, dict):
        out.print_json(found)
    elif out.as_json:
        out.print_json(trial_document(found))
    else:
        out.print(trace_view(found, full))


def diagnose(out: Output, run: RunArgument = "last", **options: Any) -> int:
    """Rank the causes of a run's failures, and show which tools were confused."""
    from evals.present.diagnosis import diagnosis_screen

    results = evals.diagnose(run, **options)
    return out.show(diagnosis_screen(results.diagnosis, results.db, out.command))


def diff(
    out: Output,
    first: Annotated[str, Argument(metavar="RUN")],
    second: Annotated[
        str, Argument(metavar="RUN", help="The same run twice sets a pass against a failure.")
    ],
    task: TaskArgument,
    **options: Any,
) -> int:
    """Align two trials of a task step by step, and show their first difference."""
    from evals.present.diff import diff_screen

    return out.show(diff_screen(evals.diff(first, second, task, **options).diff))


def view(**options: Any) -> None:
    """Browse runs and traces, on this machine alone."""
    evals.view(**options)
