"""The commands that list, compare and show stored runs."""

import webbrowser
from pathlib import Path

from evals.commands.keywords import command
from evals.commands.shared import open_reader
from evals.comparison.trend import trend_of
from evals.config.command_options import (
    CompareOptions,
    ReportOptions,
    RunsOptions,
    TrendOptions,
    ViewOptions,
)
from evals.config.options import Execution
from evals.present.results import Results, TrendResults
from evals.present.trend import write_trend
from evals.store.database import database_path


@command("load")
def load(*runs: str, execution: Execution) -> Results:
    """Open stored runs by id, prefix, name or `last`; with none given, the newest batch."""
    with open_reader(execution) as reader:
        return Results(reader.path, [run.id for run in reader.find_runs(runs)])


@command("compare")
def compare(*runs: str, options: CompareOptions, execution: Execution) -> Results:
    """Open stored runs, with their `ranking` and their `comparisons` with the first."""
    results = load(*runs, db=execution.db)
    results.margin = options.margin
    return results


@command("runs")
def runs(*, options: RunsOptions, execution: Execution) -> Results:
    """Open all stored runs, newest first."""
    db = database_path(execution.db)
    if not db.exists():
        return Results(db, [])
    with open_reader(execution) as reader:
        return Results(db, [run.id for run in reader.runs(options.limit)])


@command("report")
def report(*runs: str, options: ReportOptions, execution: Execution) -> Path:
    """Write a comparison of these runs, and return its path."""
    return compare(*runs, margin=options.margin, db=execution.db).report(options.output)


@command("trend")
def trend(name: str | None = None, *, options: TrendOptions, execution: Execution) -> TrendResults:
    """Give the pass rate and cost of the runs of one name. `output` is an HTML file of charts."""
    with open_reader(execution) as reader:
        found = trend_of(reader, name)
    if options.output:
        write_trend(found, Path(options.output))
    return TrendResults(found)


@command("view")
def view(*, options: ViewOptions, execution: Execution) -> None:
    """Serve the viewer on this machine, until it is interrupted."""
    from evals.present.viewer.server import serve_viewer  # the others do without a web server

    def announce(url: str) -> None:
        print(f"Serving {url} (Ctrl-C stops it)", flush=True)
        if options.otlp:
            print(f"Send traces to {url}/v1/traces", flush=True)
        if options.review:
            print(f"Label trials at {url}/review", flush=True)
        if options.open:
            webbrowser.open(f"{url}/review" if options.review else url)

    db = database_path(execution.db)
    serve_viewer(db, options.port, announce, otlp=options.otlp, review=options.review)
