"""A worker runs trials apart from the session: on Ray, or in a process in another folder.

It runs the driver, the tools and the scorers. It asks the session to commit events and to call
models, so there is still one writer, one budget and one place with keys.
"""

import asyncio
import itertools
from collections.abc import Sequence
from typing import Any, cast

from evals.config.options import Selection
from evals.config.plan import resolve_again
from evals.config.spec import RunSpec
from evals.config.variants import Change
from evals.core.events import Event, ModelCall
from evals.core.model_settings import ModelSettings
from evals.core.request import RawRequest, Request
from evals.core.trace import TrialEnded
from evals.drivers.journal import ANEW, Journal
from evals.engine.runner import SpecProfile, TrialJob, TrialResult, TrialRunner
from evals.models.access import ModelAccess, SideResponse
from evals.models.model import Attempt, Model, ModelPool

_HEARTBEAT_SECONDS = 10

WorkerRequest = tuple[Any, ...]
"""What a trial asks of the session: its name, such as "commit", and the arguments."""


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
        """Start a trial. Its spec comes with it, as this worker may be a restarted one."""
        link = _SessionLink()
        journal = Journal(link.commit, job.repeat, access=link)
        trial = asyncio.create_task(self._runner(key, spec).run(job, journal))
        trial.add_done_callback(lambda _: link.outbox.put_nowait(None))
        self._trials[id] = (link, trial)

    async def next_requests(self, id: str) -> list[tuple[int, WorkerRequest]] | None:
        """Wait a short while for a trial's next request. None once the trial has ended.

        Raises LookupError if this worker is a restarted one.
        """
        link, _ = self._trials[id]
        try:
            async with asyncio.timeout(_HEARTBEAT_SECONDS):
                request = await link.outbox.get()
        except TimeoutError:
            return []
        return None if request is None else [request]

    async def answer(self, id: str, number: int, value: Any) -> None:
        if id not in self._trials:
            return
        link, _ = self._trials[id]
        future = link.waiting.pop(number)
        if not future.done():
            future.set_result(value)

    async def result(self, id: str) -> TrialResult:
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


class _SessionLink(ModelAccess):
    """Carries one trial's requests to the session, and the answers back."""

    def __init__(self) -> None:
        self.outbox: asyncio.Queue[tuple[int, WorkerRequest] | None] = asyncio.Queue()
        self.waiting: dict[int, asyncio.Future[Any]] = {}
        self._numbers = itertools.count()

    async def commit(self, position: int, events: tuple[Event, ...]) -> None:
        await self._ask_session("rewrite" if position == ANEW else "commit", events)

    async def attempt(
        self, model: Model, request: Request, blank: ModelCall, time_left: float
    ) -> Attempt:
        answer = await self._ask_session("attempt", _settings_of(model), request, blank, time_left)
        return cast(Attempt, answer)

    async def side_request(
        self, model: Model, maker: str, method: str, path: str, raw: RawRequest
    ) -> SideResponse | None:
        request = (_settings_of(model), maker, method, path, raw)
        return cast(SideResponse | None, await self._ask_session("side_request", *request))

    async def _ask_session(self, *request: Any) -> Any:
        number = next(self._numbers)
        self.waiting[number] = asyncio.get_running_loop().create_future()
        self.outbox.put_nowait((number, request))
        answer = await self.waiting[number]
        if isinstance(answer, TrialEnded):
            raise answer
        return answer


def _settings_of(model: Model) -> ModelSettings:
    """Copy a model's settings, without the agent's other keys, which may hold functions."""
    return ModelSettings(**model.settings.model_dump(include=set(ModelSettings.model_fields)))
