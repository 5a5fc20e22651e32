"""Trials that run in a worker: on Ray, or in a process with another working directory.

The driver, the tools and the scorers run there. Commits and model calls are needs that the
session fetches and meets, so there is still one writer, one budget and one place with keys.
"""

import asyncio
import contextlib
import itertools
import uuid
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from evals.config.datasets.dataset import Dataset
from evals.config.options import Selection
from evals.config.plan import resolve_again
from evals.config.spec import RunSpec
from evals.config.suite import placed
from evals.config.variants import Change
from evals.core.agent import ModelSettings
from evals.core.events import Event, ModelCall
from evals.core.request import RawRequest, Request
from evals.core.results import Status, Verdict
from evals.core.trace import StopReason, Trace, TrialEnded
from evals.drivers.journal import Journal
from evals.engine.runner import SpecProfile, TrialJob, TrialResult, TrialRunner
from evals.models.access import ModelAccess, SideResponse
from evals.models.model import Attempt, Model, ModelPool
from evals.util.text import clip

MOST_LOSSES = 3
"""A trial that has lost this many workers is probably what kills them."""
LONGEST_SILENCE = 300
"""Seconds after which a worker that does not answer counts as lost."""
_HEARTBEAT_SECONDS = 10


@dataclass(frozen=True, slots=True)
class CommitRequest:
    events: tuple[Event, ...]


@dataclass(frozen=True, slots=True)
class ModelRequest:
    model: ModelSettings
    request: Request
    blank: ModelCall
    time_left: float


@dataclass(frozen=True, slots=True)
class SideRequest:
    model: ModelSettings
    maker: str
    method: str
    path: str
    raw: RawRequest


WorkerRequest = CommitRequest | ModelRequest | SideRequest


class WorkerLost(Exception):
    pass


class Remote(Protocol):
    async def call(self, method: str, *arguments: Any) -> Any:
        """Call a method of a Worker. Raises WorkerLost."""


class Worker:
    def __init__(self) -> None:
        self._runners: dict[str, TrialRunner] = {}
        self._trials: dict[str, tuple[_SessionLink, asyncio.Task[TrialResult]]] = {}

    async def resolve(
        self, stored: RunSpec, selection: Selection, changes: Sequence[Change]
    ) -> RunSpec:
        return resolve_again(stored, selection, changes)

    async def load(self, key: str, spec: RunSpec) -> SpecProfile:
        return self._runner(key, spec).profile()

    async def begin(self, id: str, key: str, spec: RunSpec, job: TrialJob) -> None:
        """The spec comes with every trial, as this worker may be a restarted one."""
        link = _SessionLink()
        journal = Journal(link.commit, job.repeat, access=link)
        trial = asyncio.create_task(self._runner(key, spec).run(job, journal))
        trial.add_done_callback(lambda _: link.outbox.put_nowait(None))
        self._trials[id] = (link, trial)

    async def next_requests(self, id: str) -> list[tuple[int, WorkerRequest]] | None:
        """Wait a short while for a trial's next need. None once the trial has ended.

        Raises LookupError if this worker is a restarted one.
        """
        link, _ = self._trials[id]
        try:
            async with asyncio.timeout(_HEARTBEAT_SECONDS):
                need = await link.outbox.get()
        except TimeoutError:
            return []
        return None if need is None else [need]

    async def answer(self, id: str, number: int, value: Any) -> None:
        if id in self._trials and not (future := self._trials[id][0].waiting.pop(number)).done():
            future.set_result(value)

    async def ending(self, id: str) -> TrialResult:
        return await self._trials.pop(id)[1]

    async def close(self) -> None:
        """Stop the trials that are under way, which tears their environments down."""
        trials = [trial for _, trial in self._trials.values()]
        for trial in trials:
            trial.cancel()
        await asyncio.gather(*trials, return_exceptions=True)
        for runner in self._runners.values():
            await runner.close()

    def _runner(self, key: str, spec: RunSpec) -> TrialRunner:
        if key not in self._runners:
            self._runners[key] = TrialRunner(spec, ModelPool(offline=True))
        return self._runners[key]


class Relay:
    """The session's side, for one run."""

    def __init__(
        self,
        key: str,
        spec: RunSpec,
        models: ModelPool,
        workers: Sequence[Remote],
    ) -> None:
        self._key, self._models = key, models
        self._spec = replace(spec, dataset=Dataset("", (), spec.dataset.folder))
        self._load = Counter(dict.fromkeys(workers, 0))

    async def run(
        self, job: TrialJob, journal: Journal, recover: Callable[[], Awaitable[str | None]]
    ) -> TrialResult:
        """The journal holds what has been committed, from which another worker can go on.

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
            why_incomplete = await recover()
            if why_incomplete:
                reason = f"{reason}\n{why_incomplete}"
                break
        return Trace(tuple(journal.events), StopReason.ERROR, error=reason), Verdict(Status.ERROR)

    async def _serve(self, worker: Remote, job: TrialJob, journal: Journal) -> TrialResult:
        async def meet(number: int, need: WorkerRequest) -> None:
            answer = await self._answer(need, journal)
            with contextlib.suppress(WorkerLost):  # the wait for the next need finds that too
                await _call(worker, "answer", id, number, answer)

        id, lost = uuid.uuid4().hex, None
        await _call(worker, "begin", id, self._key, self._spec, job)
        try:
            async with asyncio.TaskGroup() as meeting:
                try:
                    while (needs := await _call(worker, "next_requests", id)) is not None:
                        for number, need in needs:
                            meeting.create_task(meet(number, need))
                except WorkerLost as error:
                    lost = error  # commits under way must still finish
        except ExceptionGroup as group:
            raise group.exceptions[0] from None
        if lost:
            raise lost
        ending: TrialResult = await _call(worker, "ending", id)
        return ending

    async def _answer(self, need: WorkerRequest, journal: Journal) -> Any:
        match need:
            case CommitRequest(events):
                return await journal.add(*events)
            case ModelRequest(settings, request, blank, time_left):
                model = model_in(self._spec.folder, settings, self._models)
                if journal.reuse and (reused := journal.reuse(model, request, blank)):
                    return reused, None
                try:
                    return await model.attempt(request, blank, time_left)
                except TrialEnded as ending:
                    return ending
            case SideRequest(settings, maker, method, path, raw):
                model = model_in(self._spec.folder, settings, self._models)
                return await journal.access.side_request(model, maker, method, path, raw)


async def _call(worker: Remote, method: str, *arguments: Any) -> Any:
    try:
        async with asyncio.timeout(LONGEST_SILENCE):
            return await worker.call(method, *arguments)
    except TimeoutError:
        raise WorkerLost(f"it has not answered for {LONGEST_SILENCE} s") from None


def model_in(folder: Path, settings: ModelSettings, models: ModelPool) -> Model:
    """A model that a spec in this folder names."""
    return models.get(settings if folder == Path.cwd() else placed(settings, folder))


class _SessionLink(ModelAccess):
    """One trial's needs on their way out, and the answers on their way in."""

    def __init__(self) -> None:
        self.outbox: asyncio.Queue[tuple[int, WorkerRequest] | None] = asyncio.Queue()
        self.waiting: dict[int, asyncio.Future[Any]] = {}
        self._numbers = itertools.count()

    async def commit(self, position: int, events: tuple[Event, ...]) -> None:
        await self._ask_session(CommitRequest(events))

    async def attempt(
        self, model: Model, request: Request, blank: ModelCall, time_left: float
    ) -> Attempt:
        attempt: Attempt = await self._ask_session(
            ModelRequest(_settings_of(model), request, blank, time_left)
        )
        return attempt

    async def side_request(
        self, model: Model, maker: str, method: str, path: str, raw: RawRequest
    ) -> SideResponse | None:
        need = SideRequest(_settings_of(model), maker, method, path, raw)
        response: SideResponse | None = await self._ask_session(need)
        return response

    async def _ask_session(self, need: WorkerRequest) -> Any:
        number = next(self._numbers)
        self.waiting[number] = asyncio.get_running_loop().create_future()
        self.outbox.put_nowait((number, need))
        if isinstance(answer := await self.waiting[number], TrialEnded):
            raise answer
        return answer


def _settings_of(model: Model) -> ModelSettings:
    """Copy a model's settings, without the agent's other keys, which may hold functions."""
    return ModelSettings(**model.settings.model_dump(include=set(ModelSettings.model_fields)))
