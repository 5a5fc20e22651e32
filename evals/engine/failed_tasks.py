"""Planning runs on the tasks that failed in an earlier one."""

from dataclasses import replace

from evals.config.options import Selection
from evals.config.plan import Plan, make_plan
from evals.store.reader import Reader
from evals.store.results import run_results
from evals.util.errors import InputError
from evals.util.text import count, listed


def plan_of_failures(reader: Reader, reference: str, selection: Selection) -> Plan:
    """Plan runs on the tasks that had a failed trial, as they are today. Errors do not count."""
    run = reader.find_run(reference)
    results = run_results(reader, run)
    failed = [id for id, task in results.tasks.items() if task.passed < task.scored]
    if not failed:
        totals = results.summary.totals
        hint = f" `evals resume {run.id}` retries its errors." if totals.errors else ""
        raise InputError(f"no task failed in {run.name} ({run.id}), so there is none to run.{hint}")
    plan = make_plan(replace(selection, limit=None))
    # Ids such as row numbers recur in datasets that have nothing to do with each other.
    same = [spec for spec in plan.specs if spec.dataset.name == run.dataset]
    specs = []
    for spec in same or plan.specs:
        tasks = spec.dataset.narrowed(set(failed), limit=selection.limit)
        if tasks:
            specs.append(replace(spec.on_tasks(tasks), failed_in=run.id))
    if not specs:
        raise InputError(
            f"none of the tasks that failed in {run.name} is among those chosen: {listed(failed)}. "
            f'That run had the dataset "{run.dataset}".'
        )
    warnings = list(plan.warnings)
    if specs[0].dataset.name != run.dataset:
        warnings.append(
            f'{run.name} had another dataset, "{run.dataset}", so tasks are matched by id alone.'
        )
    if run.fault and not any(spec.agent.data.get("fault") for spec in specs):
        kind = run.fault["kind"]
        warnings.append(f"{run.name} had a fault, which these runs lack. Add --faults {kind}.")
    known = {task.id for spec in specs for task in plan.whole[spec.name]}
    gone = [id for id in failed if id not in known]
    if gone:
        tasks_gone = count(len(gone), "task")
        warnings.append(f"the dataset no longer has {tasks_gone} that failed: {listed(gone)}.")
    return replace(plan, specs=specs, warnings=warnings)
