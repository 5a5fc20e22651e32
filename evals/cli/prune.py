from typing import Annotated

from typer import Option

from evals.cli.delete import remove
from evals.cli.output import Output


def prune(
    *,
    keep: Annotated[
        int | None, Option(min=0, metavar="N", help="Keep the newest N runs of each name.")
    ] = None,
    older_than: Annotated[
        float | None, Option(min=0, metavar="DAYS", help="Keep the runs that are younger.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List them; delete nothing.")] = False,
    output: Output,
) -> None:
    """Delete old runs, and give their space back."""
    from evals.api.cleaning import old_runs

    remove(old_runs(output.database, keep, older_than), output, dry_run)
