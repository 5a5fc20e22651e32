from typing import Annotated

from typer import Option

from evals.cli.output import Output, tell

_ROWS_IN_A_TABLE = 30


def runs(
    *,
    limit: Annotated[
        int | None, Option(min=1, metavar="N", help="How many. Default: 30; with --json, all.")
    ] = None,
    output: Output,
) -> None:
    """List runs, newest first."""
    from evals.api.results import newest_summaries
    from evals.present.documents import runs_document
    from evals.present.runs import runs_section

    limit = limit or (None if output.as_json else _ROWS_IN_A_TABLE)
    summaries = newest_summaries(output.database, limit)
    output.show(lambda: runs_document(summaries), [runs_section(summaries)])
    if len(summaries) == limit:
        tell(f"These are the newest {limit}; --limit shows more.")
