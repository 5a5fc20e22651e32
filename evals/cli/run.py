from typing import Annotated

from typer import Option

from evals.cli.options import RunOptions, SuiteArgument
from evals.cli.output import Output


def run(
    *,
    suite: SuiteArgument = None,
    options: RunOptions,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check everything and show the plan; call no model.")
    ] = False,
    output: Output,
) -> int:
    """Run agents on datasets, and compare them."""
    from evals.api.running import execute
    from evals.cli.batch import announce, interruptible, show_batch, warn
    from evals.loading.plan import make_plan
    from evals.present.documents import plan_document
    from evals.present.terminal.runs import plan_view

    plan = make_plan(options.selection(suite))
    if dry_run:
        warn(plan)
        output.show(lambda: plan_document(plan), lambda: plan_view(plan))
        return 0
    announce(plan)
    with interruptible(output):
        run_ids = execute(plan, output.database)
    return show_batch(run_ids, output)
