"""Which trials of a batch are run, and in what order: all of them, or those that a race needs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product, zip_longest

from evals.comparison.race import Passed, Race, TrialId, shuffled
from evals.core.results import Run, RunStatus, Status
from evals.core.task import Task
from evals.engine.first_trials import try_faults
from evals.engine.runs import ActiveRun
from evals.engine.session import LoadedSpec, Session, for_each
from evals.store.results import run_results
from evals.util.errors import warn
from evals.util.text import count

_OUTCOMES = {Status.PASSED: True, Status.FAILED: False}


def run_all(session: Session, loaded: Sequence[LoadedSpec]) -> list[str]:
    """Run these specs as one batch, and return the runs' ids."""

    async def work() -> list[str]:
        runs = [await ActiveRun.start(session, one) for one in loaded]
        await try_faults(runs)
        await run_trials(session, runs)
        return [active.run.id for active in runs]

    session.progress.planned += sum(len(one.spec.dataset) * one.spec.repeats for one in loaded)
    return session.execute(work)


async def run_trials(session: Session, runs: Sequence[ActiveRun]) -> None:
    """Race the runs that were started to race, and run every open trial of the others."""
    to_finish = [run for run in runs if not run.spec.race]
    to_finish += await _run_races(session, [run for run in runs if run.spec.race])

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


async def _run_races(session: Session, runs: Sequence[ActiveRun]) -> list[ActiveRun]:
    """Race these runs, and return those whose remaining trials are still to be run.

    A resumed race starts from its first round again, on stored trials until they run out.
    """
    racing = {one.run.id: one for one in runs}
    to_finish = []
    for rivals in _races(session, [one.run for one in runs]):
        active = {run.id: racing[run.id] for run in rivals if run.id in racing}
        if not active:
            continue
        if len(rivals) == 1:
            warn(f"{rivals[0].name} has no rival on its dataset, so all its trials are run.")
        to_finish += await _Racing(session, rivals, active).run()
    return to_finish


def _races(session: Session, runs: Sequence[Run]) -> list[list[Run]]:
    """Group the runs of these runs' batches by the tasks and the fault that they were given."""
    races = defaultdict(list)
    for one in {run.batch_id: run for run in runs}.values():
        for run in session.reader.batch(one):
            tasks = run_results(session.reader, run).tasks
            digests = frozenset((id, task.digest) for id, task in tasks.items())
            races[run.batch_id, run.dataset, digests, str(run.fault)].append(run)
    return list(races.values())


class _Racing:
    def __init__(
        self, session: Session, rivals: Sequence[Run], active: dict[str, ActiveRun]
    ) -> None:
        """Set a race up. Rivals that are not `active` take part while their stored trials last."""
        self._session, self._active = session, active
        self._runs = {run.id: run for run in rivals}
        self._spec = next(iter(active.values())).spec
        self._tasks = {task.id: task for task in self._spec.dataset}
        self._race = Race(self._runs, shuffled(self._tasks), self._spec.repeats)
        self._unvisited = {
            run.id: {(t.task_id, t.repeat): t.status for t in session.reader.trials(run)}
            for run in rivals
        }
        """The stored trials that no round has come to yet."""

    async def run(self) -> list[ActiveRun]:
        """Run the race. Returns the runs that a resume had begun to finish beyond it."""
        race, to_finish = self._race, []
        while places := self._next_round():
            for id in race.add(await self._outcomes(places)):
                if id in self._active and _OUTCOMES.keys() & self._unvisited[id].values():
                    to_finish.append(self._active[id])
                elif id in self._active:
                    self._drop(self._active[id])
        for id in self._active.keys() & race.racing:
            if self._unvisited[id]:
                to_finish.append(self._active[id])
            elif saved := self._cancel_the_rest():
                self._session.tell(
                    f"{self._runs[id].name} won the race, and has tried every task. "
                    f"It skips its other {count(saved, 'trial')}."
                )
        return to_finish

    def _next_round(self) -> list[TrialId]:
        """Take out the runs that cannot go on, and list the next round's trials."""
        places = self._race.next_round()
        for id in list(self._race.racing) if places else ():
            if id not in self._active and places[0] not in self._unvisited[id]:
                self._race.leave(id, dropped=self._runs[id].status is RunStatus.DROPPED)
            elif id in self._active and self._active[id].stopped:
                self._active[id].is_complete = False
                self._race.leave(id, dropped=False)
                self._cancel_the_rest()
        return self._race.next_round()

    async def _outcomes(self, places: Sequence[TrialId]) -> dict[str, list[Passed]]:
        """Run a round. Its outcomes keep the order asked for, as failures often end sooner."""
        statuses: dict[tuple[TrialId, str], Status | None] = {}

        async def take(job: tuple[TrialId, str]) -> None:
            (task_id, repeat), id = job
            statuses[job] = self._unvisited[id].pop((task_id, repeat), None)
            if (active := self._active.get(id)) and not active.finished(task_id, repeat):
                ending = await active.attempt(self._tasks[task_id], repeat)
                statuses[job] = ending[1].status if ending else None

        await for_each(product(places, self._race.racing), take, self._spec.concurrency)
        return {
            id: [_OUTCOMES.get(statuses[place, id] or Status.ERROR) for place in places]
            for id in self._race.racing
        }

    def _drop(self, active: ActiveRun) -> None:
        active.drop()
        self._cancel_the_rest()
        self._session.tell(
            f"{active.run.name} is clearly behind, and was dropped after "
            f"{count(self._race.done, 'trial')}."
        )

    def _cancel_the_rest(self) -> int:
        """Take one run's remaining trials off the progress display, and return their number."""
        left = len(self._tasks) * self._spec.repeats - self._race.done
        self._session.progress.planned -= left
        return left
