"""Running trials, each through the loop and the scorers into the store."""

import contextlib
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from evals.core.errors import StoreError, TrialEnded, describe
from evals.core.events import Event
from evals.core.jsontext import JsonObject
from evals.core.results import Run, RunKind, RunStatus, Status
from evals.core.task import Task
from evals.core.trace import StopReason, Trace
from evals.loading.plan import Plan, RunPlan
from evals.loop.live import LiveTrial
from evals.loop.loop import run_loop
from evals.loop.users import User
from evals.runner.progress import Progress
from evals.runner.provenance import git_commit, new_id, now
from evals.runner.workshop import Workshop, open_workshop
from evals.scoring.verdict import assess
from evals.store.changes import Changes


@dataclass
class ActiveRun:
    id: str
    plan: RunPlan
    whole: bool = True
    """False once a trial has ended in an error or was left out."""


@dataclass(frozen=True, slots=True)
class Job:
    run: ActiveRun
    task: Task
    repeat: int
    inherited: Sequence[Event] = ()
    user: User | None = None


class Runner:
    """The batch of one command. Use it through `open_runner`."""

    def __init__(self, workshop: Workshop) -> None:
        self.workshop = workshop
        self._runs: list[ActiveRun] = []
        self._batch_id = new_id()
        self._git_commit = git_commit()

    async def start(
        self,
        plan: RunPlan,
        repeats: int,
        kind: RunKind = RunKind.RUN,
        parent: JsonObject | None = None,
    ) -> ActiveRun:
        run = Run(
            id=new_id(),
            batch_id=self._batch_id,
            name=plan.name,
            model=plan.agent.model.name,
            dataset=plan.dataset.name,
            started_at=now(),
            kind=kind,
            repeats=repeats,
            git_commit=self._git_commit,
            agent=plan.agent.as_json(),
            scorers=plan.scorers.as_json(),
            parent=parent,
            recipe=plan.recipe.model_dump(mode="json") if plan.recipe else None,
        )
        self._runs.append(active := ActiveRun(run.id, plan))
        await self.workshop.writer.commit(lambda db: db.add_run(run, plan.dataset))
        return active

    async def attempt(self, job: Job) -> tuple[Status, Trace] | None:
        """Run and score one trial. None if its run has stopped."""
        plan, writer, progress = job.run.plan, self.workshop.writer, self.workshop.progress
        if plan.stopped:
            job.run.whole = False
            progress.planned -= 1
            return None
        key = await writer.commit(lambda db: db.add_trial(job.run.id, job.task.id, job.repeat))
        trial = LiveTrial(plan.agent, job.task, self.workshop.journal(key, job.repeat))
        trial.journal.inherit(job.inherited)
        trace = await _conduct(trial, job.user)
        verdict = await assess(
            job.task, trace, plan.scorers.of(job.task), trial.journal, plan.agent.effects
        )
        await writer.commit(lambda db: db.end_trial(key, trace, verdict))
        progress.statuses[verdict.status] += 1
        job.run.whole &= verdict.status is not Status.ERROR and not plan.stopped
        return verdict.status, trace

    async def end(self, interrupted: bool) -> None:
        def end_all(db: Changes) -> None:
            for run in self._runs:
                status = RunStatus.COMPLETE if run.whole else RunStatus.INCOMPLETE
                note = None if run.whole else run.plan.stopped
                db.end_run(run.id, RunStatus.INTERRUPTED if interrupted else status, now(), note)

        try:
            await self.workshop.writer.commit(end_all)
        finally:
            for run in self._runs:
                for service in run.plan.agent.toolbox.services:
                    await service.close()


async def _conduct(trial: LiveTrial, user: User | None) -> Trace:
    try:
        async with contextlib.AsyncExitStack() as stack:
            for service in trial.agent.toolbox.services:
                await stack.enter_async_context(service.for_trial())
            if trial.agent.entry is None:
                return await run_loop(trial, user)
            from evals.runner.entry import run_entry  # brings OpenTelemetry with it

            return await run_entry(trial, trial.agent.entry)
    except TrialEnded as ending:
        return trial.end(StopReason(ending.stop_reason), error=ending.error)
    except StoreError:
        raise
    except Exception as error:  # a fault of ours must not take the other trials with it
        return trial.end(StopReason.ERROR, error=f"Internal error: {describe(error)}")


@contextlib.asynccontextmanager
async def open_runner(plan: Plan, db: Path, progress: Progress) -> AsyncIterator[Runner]:
    async with open_workshop(db, plan.models.all(), plan.concurrency, progress) as workshop:
        runner = Runner(workshop)
        try:
            yield runner
        except BaseException:
            with contextlib.suppress(StoreError):
                await runner.end(interrupted=True)
            raise
        await runner.end(interrupted=False)


async def run_plan(plan: Plan, db: Path, progress: Progress) -> list[str]:
    """Run every trial of the plan, and return the runs' ids."""
    progress.planned = plan.trials
    async with open_runner(plan, db, progress) as runner:
        runs = [await runner.start(run, plan.repeats) for run in plan.runs]
        await runner.workshop.each(_in_step(runs, plan.repeats), runner.attempt)
    return [run.id for run in runs]


def _in_step(runs: Sequence[ActiveRun], repeats: int) -> Iterator[Job]:
    """Runs advance together, so they meet the same provider, and a cut-short batch still pairs."""
    for repeat in range(1, repeats + 1):
        for tasks in zip_longest(*(run.plan.dataset for run in runs)):
            yield from (
                Job(run, task, repeat) for run, task in zip(runs, tasks, strict=True) if task
            )
