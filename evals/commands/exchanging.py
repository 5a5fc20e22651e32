"""The commands that bring traces in and take them out."""

import sys
from pathlib import Path

from evals.commands.shared import results_of
from evals.config.sources import chosen_datasets
from evals.core.options import Effect
from evals.options import (
    BudgetKeywords,
    Several,
    Tasks,
    selection_of,
    session_of,
    several,
)
from evals.present.frames import (
    Results,
)
from evals.store.database import database_path
from evals.util.errors import InputError
from evals.util.files import PathLike, save
from evals.util.text import visible


def import_traces(
    *paths: Several[PathLike],
    format: str | None = None,
    name: str | None = None,
    model: str | None = None,
    datasets: Several[PathLike | Tasks] = (),
    read_only: Several[str] = (),
    writes: Several[str] = (),
    db: PathLike | None = None,
    progress: bool = True,
) -> Results:
    """Make a run of each file of other tools' traces, or one run of them all with this `name`."""
    from evals.interop.importing import import_files

    if not (files := [Path(path) for given in paths for path in several(given)]):
        raise InputError("name a file to import.")
    effects: dict[str, Effect] = dict.fromkeys(several(read_only), "read")
    effects.update(dict.fromkeys(several(writes), "write"))
    with session_of({"db": db, "progress": progress}, BudgetKeywords) as session:
        tasks = chosen_datasets(selection_of({"datasets": datasets}))
        run_ids = import_files(session, files, format, tasks, effects, name, model)
        return results_of(session, run_ids)


def export(
    run: str = "last",
    *,
    format: str = "jsonl",
    output: PathLike | None = None,
    endpoint: str | None = None,
    tasks: Several[str] = (),
    statuses: Several[str] = (),
    labels: Several[str] = (),
    redact: Several[str] | bool = (),
    whole_histories: bool = False,
    no_mocks: bool = False,
    db: PathLike | None = None,
) -> str | bytes | Path | int:
    """The content; with `output`, the file's path; with `endpoint`, the number of trials sent."""
    from evals.interop.exporting import TrialChoice, exported, format_for, joined, send

    def tell(note: str) -> None:
        print(visible(note), file=sys.stderr)

    patterns = ["all"] * redact if isinstance(redact, bool) else several(redact)
    choice = TrialChoice(
        run, several(tasks), several(statuses), several(labels), patterns, whole_histories, no_mocks
    )
    if endpoint:
        return send(database_path(db), choice, endpoint, tell)
    format = format_for(Path(output), format) if output else format
    pieces = exported(database_path(db), choice, format, tell)
    if output is None:
        return joined(pieces)
    save(Path(output), pieces)
    return Path(output)
