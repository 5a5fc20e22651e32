"""The commands that delete runs."""

from evals.commands.keywords import command
from evals.commands.shared import open_reader
from evals.config.options import Execution, PruneOptions
from evals.present.results import Deletion
from evals.store.cleanup import delete_runs, plan_pruning
from evals.util.errors import InputError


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
