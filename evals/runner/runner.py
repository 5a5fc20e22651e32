"""Running trials concurrently, each through the loop and the scorers into the store."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from evals.core.errors import StoreError, describe
from evals.core.events import Event
from evals.core.results import Run, RunStatus, Status
from evals.core.task import Task
from evals.core.trace import StopReason
from evals.loading.plan import Plan, RunPlan
from evals.loop.journal import Journal
from evals.loop.live import LiveTrial
from evals.loop.loop import run_loop
from evals.runner.progress import Progress
from evals.runner.provenance import git_commit, new_id, now
from evals.scoring.verdict import assess
from evals.store.writer import Writer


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


class Runner:
    """The runs of one command. Use it through `open_runner`."""

    def __init__(self, writer: Writer, concurrency: int, progress: Progress) -> None:
        self.runs: list[ActiveRun] = []
        self.progress = progress
        self._writer = writer
        self._concurrency = concurrency
        self._batch_id = new_id()
        self._git_commit = git_commit()

    async def start(self, plan: RunPlan, repeats: int) -> ActiveRun:
        run = Run(
            id=new_id(),
            batch_id=self._batch_id,
            name=plan.name,
            model=plan.agent.model.name,
            dataset=plan.dataset.name,
            started_at=now(),
            repeats=repeats,
            git_commit=self._git_commit,
            agent=plan.agent.as_json(),
            scorers=[scorer.as_json() for scorer in plan.scorers],
        )
        self.runs.append(active := ActiveRun(run.id, plan))
        await self._writer.add_run(run, plan.dataset)
        return active

    async def execute(self, jobs: Iterable[Job]) -> None:
        """Workers draw from one iterator, so jobs are made no sooner than they are needed."""
        queue = iter(jobs)

        async def work() -> None:
            for job in queue:
                await self.attempt(job)

        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(self._concurrency):
                    workers.create_task(work())
        except ExceptionGroup as group:
            raise group.exceptions[0] from group.exceptions[0].__cause__

    async def attempt(self, job: Job) -> Status | None:
        """Run and score one trial. None if its run has stopped."""
        plan = job.run.plan
        if plan.agent.model.stopped:
            job.run.whole = False
            self.progress.planned -= 1
            return None
        key = await self._writer.add_trial(job.run.id, job.task.id, job.repeat)

        async def commit(position: int, events: tuple[Event, ...]) -> None:
            await self._writer.add_events(key, position, events)
            for event in events:
                self.progress.note(event)

        trial = LiveTrial(plan.agent, job.task, Journal(commit))
        try:
            trace = await run_loop(trial)
        except StoreError:
            raise
        except Exception as error:  # a fault of ours must not take the other trials with it
            trace = trial.end(StopReason.ERROR, error=f"Internal error: {describe(error)}")
        verdict = await assess(job.task, trace, plan.scorers, trial.journal)
        await self._writer.end_trial(key, trace, verdict)
        self.progress.statuses[verdict.status] += 1
        job.run.whole &= verdict.status is not Status.ERROR
        return verdict.status

    async def end(self, interrupted: bool) -> None:
        for run in self.runs:
            status = RunStatus.COMPLETE if run.whole else RunStatus.INCOMPLETE
            note = None if run.whole else run.plan.agent.model.stopped
            await self._writer.end_run(
                run.id, RunStatus.INTERRUPTED if interrupted else status, now(), note
            )


@contextlib.asynccontextmanager
async def open_runner(plan: Plan, db: Path, progress: Progress) -> AsyncIterator[Runner]:
    async with contextlib.AsyncExitStack() as stack:
        writer = Writer(db)
        stack.push_async_callback(writer.close)
        for model in plan.models:
            await model.open()
            stack.push_async_callback(model.close)
        progress.started = time.monotonic()
        runner = Runner(writer, plan.concurrency, progress)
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
        await runner.execute(_in_step(runs, plan.repeats))
    return [run.id for run in runs]


def _in_step(runs: Sequence[ActiveRun], repeats: int) -> Iterator[Job]:
    """Runs advance together, so they meet the same provider, and a cut-short batch still pairs."""
    for repeat in range(1, repeats + 1):
        for tasks in zip_longest(*(run.plan.dataset for run in runs)):
            yield from (
                Job(run, task, repeat) for run, task in zip(runs, tasks, strict=True) if task
            )
