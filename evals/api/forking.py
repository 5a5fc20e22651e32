"""Going on from the middle of a stored trial, with a changed agent."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from evals.analysis.gate.changes import Changes, changes_since
from evals.api.results import record_of
from evals.api.waiting import with_progress
from evals.core.dataset import Dataset
from evals.core.effects import guess_effect
from evals.core.errors import InputError
from evals.core.events import JUDGE, Event, ModelCall, ToolCall
from evals.core.outcomes import BaselineRun
from evals.core.results import RunKind, TrialRecord
from evals.loading.plan import Plan, RunPlan, build_agent
from evals.loading.recipe import Recipe, recorded
from evals.loading.scorers import Scorers
from evals.loading.selection import Selection
from evals.loading.variants import combinations
from evals.runner.progress import Progress
from evals.runner.runner import Job, open_runner


@dataclass(frozen=True)
class Fork:
    parent: TrialRecord
    step: int
    plan: Plan

    @property
    def changes(self) -> list[Changes]:
        """How each run's agent differs from the parent's, by flags or by edits to its files."""
        before = BaselineRun({}, self.parent.run.agent, self.parent.run.scorers)
        return [
            changes_since(before, r.agent.as_json(), r.scorers.as_json(), {})
            for r in self.plan.runs
        ]

    @property
    def unrestored(self) -> list[str]:
        """Earlier tools that may have acted outside the state, which alone is restored."""
        declared = self.parent.run.agent.get("tool_effects", {})
        calls = (
            call for call in self.parent.trace.tool_calls if call.step < self.step and call.ran
        )
        names = dict.fromkeys(call.name for call in calls if not call.state_change)
        return [name for name in names if declared.get(name, guess_effect(name)) != "read"]


def plan_fork(
    db: Path, run: str, task_id: str, repeat: int | None, step: int, selection: Selection
) -> Fork:
    parent = record_of(db, run, task_id, repeat)
    parent.trace.call_at(step)
    recipe = Recipe.of(parent.run)
    if "entry" in parent.run.agent:
        raise InputError(
            "an agent's own function cannot be entered halfway, so it cannot be forked."
        )
    recipe.enter()
    suite, models = recipe.load_suite(), selection.spending.model_pool()
    scorers = Scorers(suite, models)
    scorers.prepare(
        [parent.task],
        Path(recipe.dataset).parent if isinstance(recipe.dataset, str) else suite.folder,
    )
    runs = []
    for changes, labels in combinations(selection.axes(None)):
        groups = recipe.groups([*changes, *selection.last_changes])
        runs.append(
            RunPlan(
                name="/".join([parent.run.name, "fork", *labels]),
                agent=build_agent(recipe.agent, groups, suite, models),
                dataset=Dataset(parent.run.dataset, (parent.task,)),
                scorers=scorers,
                recipe=recipe.model_copy(update={"changes": [recorded(group) for group in groups]}),
            )
        )
    plan = Plan(runs, selection.repeats or 1, suite.settings.concurrency, models, suite)
    return Fork(parent, step, plan)


def run_fork(fork: Fork, db: Path) -> list[str]:
    return with_progress(partial(_run, fork, db))


async def _run(fork: Fork, db: Path, progress: Progress) -> list[str]:
    plan, trial = fork.plan, fork.parent.trial
    parent = {
        "run_id": trial.run_id,
        "task_id": trial.task_id,
        "repeat": trial.repeat,
        "step": fork.step,
    }
    progress.planned = plan.trials
    async with open_runner(plan, db, progress) as runner:
        runs = [await runner.start(run, plan.repeats, RunKind.FORK, parent) for run in plan.runs]
        jobs = (
            Job(run, fork.parent.task, repeat, list(_prefix(fork, run.plan)))
            for repeat in range(1, plan.repeats + 1)
            for run in runs
        )
        await runner.workshop.each(jobs, runner.attempt)
    return [run.id for run in runs]


def _prefix(fork: Fork, plan: RunPlan) -> Iterator[Event]:
    for event in fork.parent.trace.events:
        if event.step >= fork.step or event.purpose == JUDGE:
            return
        if isinstance(event, ToolCall):
            yield event
        elif isinstance(event, ModelCall) and (message := event.message):
            if event.model != plan.agent.model.name:  # one model's signed thoughts upset another
                requests = tuple(replace(request, extra={}) for request in message.requests)
                message = replace(message, extra={}, requests=requests)
            yield replace(event, message=message, attempt=1)
