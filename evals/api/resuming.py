"""Going on with runs that were cut short."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from evals.analysis.gate.changes import changes_since
from evals.api.waiting import with_progress
from evals.core.errors import InputError
from evals.core.outcomes import BaselineRun
from evals.core.results import Run, RunKind, RunStatus
from evals.core.text import listed
from evals.loading.plan import Plan, RunPlan, build_agent, code_digests
from evals.loading.recipe import Recipe
from evals.loading.scorers import Scorers
from evals.loading.selection import Selection
from evals.loading.sources import dataset_from
from evals.models.pool import ModelPool
from evals.runner.resuming import resume_plan
from evals.store.reader import Reader
from evals.store.results import run_results

# These change how requests are sent, and not what the agent does.
_MAY_CHANGE = (
    "retries",
    "request_timeout",
    "requests_per_minute",
    "tokens_per_minute",
    "api_key_env",
)


def resume(
    db: Path, references: Sequence[str], selection: Selection, tell: Callable[[str], None]
) -> list[str]:
    db, models = db.absolute(), selection.spending.model_pool()
    with Reader(db) as reader:
        named = list({run.id: run for run in reader.find_runs(references)}.values())
        runs = [run for run in named if run.status is not RunStatus.COMPLETE]
        plans = [_plan_again(reader, run, selection, models) for run in runs]
    if not runs:
        tell("Nothing to resume: every trial has its verdict.")
        return [run.id for run in named]
    suite = Recipe.of(runs[0]).load_suite()
    concurrency = selection.concurrency or Recipe.of(runs[0]).concurrency
    plan = Plan(
        plans,
        max(run.repeats for run in runs),
        concurrency,
        models,
        suite,
        spending=selection.spending,
        ray=selection.ray,
    )
    with_progress(partial(resume_plan, plan, runs, tell, db))
    return [run.id for run in named]


def _plan_again(reader: Reader, run: Run, selection: Selection, models: ModelPool) -> RunPlan:
    if run.status is RunStatus.RUNNING:
        raise InputError(f"another process is still working on {run.name} ({run.id}).")
    if run.kind is not RunKind.RUN:
        raise InputError(f"{run.name} is a {run.kind}'s run. Give that command again.")
    recipe = Recipe.of(run)
    recipe.enter()
    suite = recipe.load_suite()
    dataset = dataset_from(recipe.dataset, suite).narrowed(
        set(recipe.tasks), recipe.tags, recipe.limit
    )
    scorers = Scorers(suite, models)
    scorers.prepare(dataset, dataset.folder)
    agent = build_agent(recipe.agent, recipe.groups(selection.last_changes), suite, models)
    plan = RunPlan(run.name, agent, dataset, scorers, recipe)
    before = BaselineRun(run_results(reader, run).tasks, run.agent, run.scorers)
    if changed := list(_changes(before, plan, recipe)):
        lines = "".join(f"\n  {line}" for line in changed[:20])
        raise InputError(
            f"{run.name} cannot go on, as these changed:{lines}\nUndo that, or start a new run."
        )
    return plan


def _changes(before: BaselineRun, plan: RunPlan, recipe: Recipe) -> Iterator[str]:
    digests = {task.id: task.digest for task in plan.dataset}
    changes = changes_since(before, plan.agent.as_json(), plan.scorers.as_json(), digests)
    yield from (line for line in changes.settings if not line.startswith(_MAY_CHANGE))
    yield from ["the prompt"] if changes.prompt_diff else []
    yield from (f"scorer {line}" for line in changes.scorers)
    for verb in ("added", "removed", "edited"):
        if ids := getattr(changes, verb):
            yield f"tasks {verb}: {listed(ids)}"
    code = code_digests(plan.agent)
    yield from (f"the code in {path}" for path in code if code[path] != recipe.code.get(path))
