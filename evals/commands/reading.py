"""The commands that list and compare stored runs."""

from pathlib import Path

from evals.commands.keywords import command
from evals.commands.shared import open_reader
from evals.config.options import Execution, ReportOptions, RunsOptions
from evals.present.results import Results
from evals.store.database import database_path


@command("load")
def load(*runs: str, execution: Execution) -> Results:
    """Open stored runs by id, prefix, name or `last`; with none given, the newest batch."""
    with open_reader(execution) as reader:
        return Results(reader.path, [run.id for run in reader.find_runs(runs)])


@command("compare")
def compare(*runs: str, execution: Execution) -> Results:
    """Open stored runs, whose `comparisons` set each against the first."""
    return load(*runs, db=execution.db)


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
    return load(*runs, db=execution.db).report(options.output)
