"""The session's side of a trial that runs in a worker: it answers the worker's requests."""

import asyncio
import contextlib
import uuid
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from evals.config.datasets.dataset import Dataset
from evals.config.spec import RunSpec
from evals.config.suite import placed
from evals.core.model_settings import ModelSettings
from evals.core.results import Status, Verdict
from evals.core.trace import BadSetup, StopReason, Trace, TrialEnded
from evals.drivers.journal import Journal
from evals.engine.runner import TrialJob, TrialResult
from evals.engine.worker import WorkerRequest
from evals.models.model import Model, ModelPool
from evals.util.errors import InputError
from evals.util.text import clip

MOST_LOSSES = 3
"""A trial that has lost this many workers is probably what kills them."""
LONGEST_SILENCE = 300
"""Seconds after which a worker that does not answer counts as lost."""


class WorkerLost(Exception):
    pass


class Remote(Protocol):
    async def call(self, method: str, *arguments: Any) -> Any:
        """Call a method of a Worker. Raises WorkerLost."""


class Relay:
    """Hands one run's trials to the least busy of its workers."""

    def __init__(
        self, key: str, spec: RunSpec, models: ModelPool, workers: Sequence[Remote]
    ) -> None:
        self._key, self._models = key, models
        self._spec = replace(spec, dataset=Dataset("", (), spec.dataset.folder))
        self._load = Counter(dict.fromkeys(workers, 0))

    async def run(
        self, job: TrialJob, journal: Journal, recover: Callable[[], Awaitable[str | None]]
    ) -> TrialResult:
        """Run a trial. If its worker is lost, another goes on from what has been committed.

        After a worker is lost, `recover` makes the journal ready for the next, or says why not.
        """
        journal.events += job.past
        for _ in range(MOST_LOSSES):
            worker = min(self._load, key=self._load.__getitem__)
            self._load[worker] += 1
            try:
                return await self._serve(worker, replace(job, past=journal.events[:]), journal)
            except WorkerLost as error:
                reason = f"The worker failed: {clip(str(error), 300)}"
            finally:
                self._load[worker] -= 1
            problem = await recover()
            if problem:
                reason = f"{reason}\n{problem}"
                break
        return Trace(tuple(journal.events), StopReason.ERROR, error=reason), Verdict(Status.ERROR)

    async def _serve(self, worker: Remote, job: TrialJob, journal: Journal) -> TrialResult:
        """Start a trial in a worker, and answer its requests until it ends."""
        id = uuid.uuid4().hex

        async def reply(number: int, request: WorkerRequest) -> None:
            answer = await self._answer(request, journal)
            with contextlib.suppress(WorkerLost):  # the wait for the next request finds that too
                await _call(worker, "answer", id, number, answer)

        await _call(worker, "begin", id, self._key, self._spec, job)
        lost = None
        try:
            async with asyncio.TaskGroup() as replies:
                try:
                    while (requests := await _call(worker, "next_requests", id)) is not None:
                        for number, request in requests:
                            replies.create_task(reply(number, request))
                except WorkerLost as error:
                    lost = error  # commits under way must still finish
        except ExceptionGroup as group:
            raise group.exceptions[0] from None
        if lost:
            raise lost
        result: TrialResult = await _call(worker, "result", id)
        return result

    async def _answer(self, asked: WorkerRequest, journal: Journal) -> Any:
        match asked:
            case "commit", events:
                return await journal.add(*events)
            case "rewrite", events:
                return await journal.rewrite(events)
            case "attempt", settings, request, blank, time_left:
                try:
                    model = model_in(self._spec.folder, settings, self._models)
                except InputError as error:  # the key for embeddings is read when they are needed
                    return BadSetup(f"The agent asked for embeddings, but {error}")
                reused = journal.reuse and journal.reuse(model, request, blank)
                if reused:
                    return reused, None
                try:
                    return await model.attempt(request, blank, time_left)
                except TrialEnded as ending:
                    return ending
            case "side_request", settings, maker, method, path, raw:
                model = model_in(self._spec.folder, settings, self._models)
                return await journal.access.side_request(model, maker, method, path, raw)


async def _call(worker: Remote, method: str, *arguments: Any) -> Any:
    try:
        async with asyncio.timeout(LONGEST_SILENCE):
            return await worker.call(method, *arguments)
    except TimeoutError:
        raise WorkerLost(f"it has not answered for {LONGEST_SILENCE} s") from None


def model_in(folder: Path, settings: ModelSettings, models: ModelPool) -> Model:
    """Get a model that a spec in this folder names."""
    return models.get(settings if folder == Path.cwd() else placed(settings, folder))
