"""The commands that bring runs into the database, take them out, and delete them."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from evals.commands.keywords import command
from evals.commands.shared import open_reader, open_session, results_of
from evals.config.command_options import CaptureOptions, ExportOptions, ImportOptions, PruneOptions
from evals.config.options import Execution, Selection
from evals.config.sources import chosen_datasets
from evals.config.suite import load_env
from evals.interop.capture import capture as run_behind_gateway
from evals.interop.exporting import exported, joined, send
from evals.interop.importing import import_files
from evals.present.results import CaptureResults, Deletion, Results
from evals.store.cleanup import delete_runs, plan_pruning
from evals.store.database import database_path
from evals.util.errors import InputError
from evals.util.files import PathLike, save
from evals.util.text import tell


@command("import")
def import_traces(
    *paths: PathLike | Iterable[PathLike],
    options: ImportOptions,
    selection: Selection,
    execution: Execution,
) -> Results:
    """Make a run of each file of other tools' traces, or one run of them all with this `name`."""
    files: list[Path] = []
    for given in paths:
        files += [Path(given)] if isinstance(given, str | os.PathLike) else map(Path, given)
    if not files:
        raise InputError("name a file to import.")
    with open_session(execution) as session:
        run_ids = import_files(session, files, chosen_datasets(selection), options)
        return results_of(session, run_ids)


@command("export")
def export(
    run: str = "last", *, options: ExportOptions, execution: Execution
) -> str | bytes | Path | int:
    """Return the content; with `output`, the file's path; with `endpoint`, the trials sent."""
    db = database_path(execution.db)
    if options.endpoint:
        return send(db, run, options, options.endpoint, tell)
    pieces = exported(db, run, options, tell)
    if options.output is None:
        return joined(pieces)
    save(Path(options.output), pieces)
    return Path(options.output)


@command("capture")
def capture(
    program: Sequence[str], *, options: CaptureOptions, execution: Execution
) -> CaptureResults:
    """Run a program, given as a list of words, and store each of its conversations as a trial."""
    load_env(Path())
    with open_session(replace(execution, progress=False)) as session:
        exit_code, run_id = run_behind_gateway(session, program, options.name, options.base_url)
    return CaptureResults(session.db, [run_id] if run_id else [], exit_code)


@command("delete")
def delete(*runs: str, execution: Execution) -> Deletion:
    """Delete runs, and give their space back. A name stands for its newest run."""
    if not runs:
        raise InputError("name a run to delete.")
    with open_reader(execution) as reader:
        by_id = {run.id: run for run in reader.find_runs(runs)}
    freed = delete_runs(reader.path, list(by_id), spare_labelled=False)
    return Deletion(list(by_id.values()), freed)


@command("prune")
def prune(*, options: PruneOptions, execution: Execution) -> Deletion:
    """Delete old runs. Labelled runs and the newest complete ones are spared."""
    with open_reader(execution) as reader:
        plan = plan_pruning(reader, options.keep, options.older_than)
    freed = 0
    if plan.to_delete and not options.dry_run:
        freed = delete_runs(reader.path, [run.id for run in plan.to_delete], spare_labelled=True)
    return Deletion(plan.to_delete, freed, options.dry_run, plan.spared)
