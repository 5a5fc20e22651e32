from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evals.cli.output import Output, tell


def import_(
    *,
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="A run is made of each file.")],
    format: Annotated[str | None, Option(metavar="NAME", help="Default: detect it.")] = None,
    output: Output,
) -> None:
    """Turn other tools' traces into runs."""
    from evals.api.importing import import_traces
    from evals.cli.batch import show_batch

    stored = import_traces(paths, format, output.database)
    for path, one in zip(paths, stored, strict=True):
        if not one.is_new:
            tell(f"{path} was imported before, as {one.run_id}; nothing was added.")
    show_batch([one.run_id for one in stored], output, paired=False)
