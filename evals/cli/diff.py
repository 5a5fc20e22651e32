from typing import Annotated

from typer import Argument, Option

from evals.cli.options import TaskArgument
from evals.cli.output import Output


def diff(
    *,
    first: Annotated[str, Argument(metavar="RUN")],
    second: Annotated[
        str, Argument(metavar="RUN", help="The same run twice sets a pass against a failure.")
    ],
    task: TaskArgument,
    repeat: Annotated[
        list[int] | None,
        Option(min=1, metavar="K", help="Which trial; twice for one on each side."),
    ] = None,
    output: Output,
) -> None:
    """Align two trials of a task step by step, and show where they part."""
    from evals.api.diagnosing import diff_of
    from evals.present.diagnosis import diff_sections
    from evals.present.documents import diff_document

    found = diff_of(output.database, first, second, task, repeat or [])
    output.show(lambda: diff_document(found), diff_sections(found))
