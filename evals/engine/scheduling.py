"""Which trials of a batch are run, and in what order."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from evals.core.task import Task
from evals.engine.racing import run_races
from evals.engine.runs import ActiveRun
from evals.engine.session import LoadedSpec, Session, for_each


def run_all(session: Session, loaded: Sequence[LoadedSpec]) -> list[str]:
    """Run these specs as one batch, and return the runs' ids."""

    async def work() -> list[str]:
        runs = [await ActiveRun.start(session, one) for one in loaded]
        await run_trials(session, runs)
        return [active.run.id for active in runs]

    session.progress.planned += sum(len(one.spec.dataset) * one.spec.repeats for one in loaded)
    return session.execute(work)


async def run_trials(session: Session, runs: Sequence[ActiveRun]) -> None:
    """Race the runs that were started to race, and run every open trial of the others."""
    to_finish = [run for run in runs if not run.spec.race]
    to_finish += await run_races(session, [run for run in runs if run.spec.race])

    async def attempt(trial: tuple[ActiveRun, Task, int]) -> None:
        run, task, repeat = trial
        await run.attempt(task, repeat)

    if to_finish:
        await for_each(_open_trials(to_finish), attempt, to_finish[0].spec.concurrency)


def _open_trials(runs: Sequence[ActiveRun]) -> Iterator[tuple[ActiveRun, Task, int]]:
    """Yield the runs' trials in turns, so that a batch that is cut short can still be compared."""
    for repeat in range(1, max(run.spec.repeats for run in runs) + 1):
        for tasks in zip_longest(*(run.spec.dataset for run in runs)):
            for run, task in zip(runs, tasks, strict=True):
                if task and repeat <= run.spec.repeats and not run.finished(task.id, repeat):
                    yield run, task, repeat
