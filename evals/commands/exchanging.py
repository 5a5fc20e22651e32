"""The commands that bring traces in and take them out."""

import os
from collections.abc import Iterable
from pathlib import Path

from evals.commands.keywords import command
from evals.commands.shared import open_session, results_of
from evals.config.options import Execution, ExportOptions, ImportOptions, Selection
from evals.config.sources import chosen_datasets
from evals.interop.exporting import exported, joined, send
from evals.interop.importing import import_files
from evals.present.results import Results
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
        return results_of(
            session, import_files(session, files, chosen_datasets(selection), options)
        )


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
