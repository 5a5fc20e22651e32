from typing import Annotated

from typer import Option

from evals.cli.options import Repeat, RunArgument, TaskArgument
from evals.cli.output import Output


def trace(
    *,
    run: RunArgument,
    task: TaskArgument,
    repeat: Repeat = None,
    full: Annotated[bool, Option("--full", help="Do not shorten long messages.")] = False,
    request: Annotated[
        int | None, Option(min=1, metavar="STEP", help="Print the request of this step, as JSON.")
    ] = None,
    output: Output,
) -> None:
    """Print a trial step by step."""
    from evals.api.results import record_of
    from evals.present.documents import request_document, trial_document
    from evals.present.terminal.trace import trace_view

    record = record_of(output.database, run, task, repeat)
    if request is None:
        output.show_view(lambda: trial_document(record), lambda: trace_view(record, full))
    else:
        output.print_json(request_document(record.trace, record.trace.call_at(request)))
