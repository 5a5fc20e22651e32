from evals.cli.options import Concurrency, ExecutionOptions, RunOptions, RunsArgument, Sets
from evals.cli.output import Output


def resume(
    *,
    runs: RunsArgument = None,
    concurrency: Concurrency = None,
    setting: Sets = None,
    execution: ExecutionOptions,
    output: Output,
) -> int:
    """Go on with unfinished trials from their last step, and retry those that ended in errors."""
    from evals.api.resuming import resume as resume_runs
    from evals.cli.batch import interruptible, show_batch
    from evals.cli.output import tell

    selection = RunOptions(setting=setting, concurrency=concurrency).selection(None, execution)
    with interruptible(output):
        run_ids = resume_runs(output.database, runs or (), selection, tell)
    return show_batch(run_ids, output)
