"""Finding where each trial of a run had got to, and going on from there."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from evals.core.results import Run, Status
from evals.core.text import count
from evals.loading.plan import Plan
from evals.runner.conduct import can_be_restored
from evals.runner.progress import Progress
from evals.runner.runner import ActiveRun, Job, Stored, in_step, open_runner
from evals.store.reader import Reader

_UNFINISHED = (Status.RUNNING, Status.ERROR)


async def resume_plan(
    plan: Plan, runs: Sequence[Run], tell: Callable[[str], None], db: Path, progress: Progress
) -> None:
    restarted = 0

    def jobs(reader: Reader, active: list[ActiveRun]) -> Iterator[Job]:
        nonlocal restarted
        by_id = {run.id: run for run in runs}
        for job in in_step(active, plan.repeats):
            run = by_id[job.run.id]
            status = next(
                (t.status for t in reader.trials(run, job.task.id) if t.repeat == job.repeat), None
            )
            if status is None and job.repeat <= run.repeats:
                yield job
            elif status in _UNFINISHED:
                record = reader.record(run, job.task.id, job.repeat)
                restart = not can_be_restored(record.trace, job.run.plan.agent)
                restarted += restart
                stored = Stored(record.key, () if restart else record.trace.events, restart)
                yield Job(job.run, job.task, job.repeat, stored=stored)

    async with open_runner(plan, db, progress) as runner:
        active = [await runner.take_up(*pair) for pair in zip(runs, plan.runs, strict=True)]
        with Reader(db) as reader:
            totals = (reader.summary(run).totals for run in runs)
            progress.planned = sum(t.errors + t.unfinished for t in totals)
            await runner.workshop.each(jobs(reader, active), runner.attempt)
    if restarted:
        tell(
            f"{count(restarted, 'trial')} started again, since the state of an MCP server or of "
            "your own agent cannot be restored. What they had spent stays in the totals."
        )
