"""Running other people's code where it cannot block the event loop or the process's exit.

The standard executors have a fixed size and wait for their threads at exit, so one hung
function would stall other trials and then the command. These threads are daemons, and there
are as many as there are calls.
"""

import asyncio
import contextlib
import contextvars
import inspect
import threading
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any


@dataclass(frozen=True, slots=True)
class Outcome:
    """A return value or an exception, kept as data: a raised SystemExit would end the loop."""

    value: Any = None
    error: BaseException | None = None


async def call_apart(function: Callable[[], Any]) -> Outcome:
    """Call a sync or async function off this event loop. Cancelling abandons a sync one."""
    if inspect.iscoroutinefunction(function):
        return await _guest_loop.run(function())
    outcome = await start_in_thread(function)
    if inspect.isawaitable(outcome.value):
        return await _guest_loop.run(outcome.value)
    return outcome


def start_in_thread(function: Callable[[], Any]) -> asyncio.Future[Outcome]:
    loop = asyncio.get_running_loop()
    future: asyncio.Future[Outcome] = loop.create_future()
    context = contextvars.copy_context()

    def settle(outcome: Outcome) -> None:
        if not future.done():
            future.set_result(outcome)

    def job(worker: _Worker) -> None:
        try:
            outcome = Outcome(context.run(function))
        except BaseException as error:
            outcome = Outcome(error=error)
        _idle.append(worker)
        with contextlib.suppress(RuntimeError):  # the run is over and its loop closed
            loop.call_soon_threadsafe(settle, outcome)

    try:
        worker = _idle.pop()
    except IndexError:
        worker = _Worker()
    worker.jobs.put(job)
    return future


def any_busy() -> bool:
    """Whether an abandoned call is still going."""
    return sum(isinstance(thread, _Worker) for thread in threading.enumerate()) > len(_idle)


class _Worker(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="evals-worker", daemon=True)
        self.jobs: SimpleQueue[Callable[[_Worker], None]] = SimpleQueue()
        self.start()

    def run(self) -> None:
        while True:
            self.jobs.get()(self)


class _GuestLoop:
    """One loop for all of users' coroutines, so that they can share clients and locks."""

    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._responsive = threading.Event()

    async def run(self, awaitable: Awaitable[Any]) -> Outcome:
        loop = await self._usable_loop()
        try:
            return await asyncio.wrap_future(
                asyncio.run_coroutine_threadsafe(_outcome_of(awaitable), loop)
            )
        except asyncio.CancelledError:
            self._responsive = threading.Event()
            loop.call_soon_threadsafe(self._responsive.set)
            raise

    async def _usable_loop(self) -> asyncio.AbstractEventLoop:
        """Replace a loop that has not stirred since a call was given up: that call blocks it."""
        if self._loop and not self._responsive.is_set():
            await asyncio.sleep(0.25)
        if not self._loop or not self._responsive.is_set():
            self._loop = asyncio.new_event_loop()
            self._responsive = threading.Event()
            self._responsive.set()
            threading.Thread(target=self._loop.run_forever, name="evals-guest", daemon=True).start()
        return self._loop


async def _outcome_of(awaitable: Awaitable[Any]) -> Outcome:
    try:
        return Outcome(await awaitable)
    except BaseException as error:
        return Outcome(error=error)


_idle: deque[_Worker] = deque()
_guest_loop = _GuestLoop()
