"""A fresh world for each trial, from the generator that the agent's `environment` names."""

import asyncio
import inspect
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue
from typing import Any

from pydantic_core import to_jsonable_python

from evals.core.task import Task
from evals.core.trace import BadSetup, StopReason, TrialEnded
from evals.models.variables import credentials_from
from evals.secrets import hide_in_error
from evals.tools.tool import Environment
from evals.util import jsontext
from evals.util.errors import describe
from evals.util.jsontext import JsonObject
from evals.util.text import clip
from evals.util.threads import CallOutcome
from evals.util.user_calls import Stopwatch, call_user_code, time_limit
from evals.util.waits import waiting_for

_SNAPSHOT, _TEAR_DOWN = "snapshot", "tear-down"


class TrialEnvironment:
    """One trial's environment. All its calls share a thread, as a SQLite connection needs."""

    def __init__(self, fixture: Callable[..., Any], task: Task, seconds: float) -> None:
        self._fixture, self._task, self._seconds = fixture, task, seconds
        takes_task = bool(inspect.signature(fixture).parameters)
        self._generator = fixture(task.model_copy(deep=True)) if takes_task else fixture()
        self._advance: Any = anext if inspect.isasyncgen(self._generator) else next
        self._environment = Environment()
        self.failures: dict[str, str] = {}
        """Why the snapshot or the tear-down failed, by which it was."""
        self._jobs = SimpleQueue[tuple[Callable[[], Any], Future[CallOutcome]] | None]()
        threading.Thread(target=self._work, name="evals-environment", daemon=True).start()

    async def set_up(self) -> Environment:
        """Run the generator up to its `yield`. Raises TrialEnded where the user's code fails."""
        yielded = await self._call("set-up", partial(self._advance, self._generator, None))
        if not isinstance(yielded, Environment):
            raise BadSetup(
                f"The environment must yield an evals.Environment, not {clip(repr(yielded))}."
            )
        self._environment = yielded
        return yielded

    async def credentials(self) -> dict[str, str]:
        """Name the credentials among the variables.

        An object may be the world itself. What its snapshot shows is then data, like the task.
        """
        variables, task = self._environment.variables, self._task.as_json()
        texts = {name: one for name, one in variables.items() if isinstance(one, str)}
        objects = {name: one for name, one in variables.items() if name not in texts}
        in_objects = credentials_from(objects, [task])
        if in_objects:
            state = await self.snapshot()
            self.failures.clear()  # it is the snapshot at the trial's end that counts
            in_objects = credentials_from(objects, [task, state])
        return credentials_from(texts, [task]) | in_objects

    async def snapshot(self) -> JsonObject | None:
        """Read the state. Returns None if there is no snapshot, or it is among the `failures`."""
        if self._environment.snapshot is None:
            return None
        try:
            state = await self._call(_SNAPSHOT, self._environment.snapshot)
            plain: JsonObject = jsontext.parse(jsontext.compact(to_jsonable_python({**state})))
            return plain
        except TrialEnded as ending:
            self.failures[_SNAPSHOT] = str(ending)
        except (TypeError, ValueError) as error:
            problem = f"The environment's snapshot must be a mapping that is JSON: {error}."
            self.failures[_SNAPSHOT] = problem
        return None

    async def tear_down(self) -> None:
        """Run the rest of the generator. An interruption waits for that, and is then raised."""
        is_interrupted = isinstance(sys.exception(), asyncio.CancelledError)
        ending = asyncio.create_task(self._tear_down())
        while not ending.done():
            try:
                await asyncio.wait([ending])
            except asyncio.CancelledError:
                is_interrupted = True
        if is_interrupted:
            raise asyncio.CancelledError from ending.exception()
        ending.result()

    async def _tear_down(self) -> None:
        try:
            await self._call(_TEAR_DOWN, partial(self._advance, self._generator, None))
        except TrialEnded as ending:
            self.failures[_TEAR_DOWN] = str(ending)
        finally:
            self._jobs.put(None)

    async def works_untouched(self) -> bool:
        """Whether something that failed here works in a new world, in which no agent acts."""
        control = TrialEnvironment(self._fixture, self._task, self._seconds)
        try:
            await control.set_up()
            await control.snapshot()
        except TrialEnded:
            return False
        finally:
            await control.tear_down()
        return bool(self.failures.keys() - control.failures.keys())

    async def _call(self, part: str, function: Callable[[], Any]) -> Any:
        done = Future[CallOutcome]()
        self._jobs.put((function, done))
        try:
            with waiting_for(f"the environment's {part}"):
                async with time_limit(self._seconds, Stopwatch()):
                    outcome = await asyncio.shield(asyncio.wrap_future(done))
                    returned = outcome.value
                    if inspect.isawaitable(returned):
                        outcome = await call_user_code(lambda: returned)
        except TimeoutError:
            outcome = CallOutcome(error=TimeoutError(f"no end after {self._seconds:g} s"))
        if outcome.error is not None:
            reason = hide_in_error(describe(outcome.error), ())
            raise TrialEnded(StopReason.ERROR, f"The environment's {part} failed: {reason}")
        return outcome.value

    def _work(self) -> None:
        while job := self._jobs.get():
            try:
                job[1].set_result(CallOutcome(job[0]()))
            except BaseException as error:
                job[1].set_result(CallOutcome(error=error))
