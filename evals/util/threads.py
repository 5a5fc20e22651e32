"""Running other people's code where it cannot block the event loop or the process's exit.

The standard executors have a fixed size and wait for their threads at exit, so one hung
function would stall other trials and then the command. These threads are daemons, and there
are as many as there are calls.
"""

import asyncio
import contextlib
import contextvars
import threading
from collections import deque
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from evals.util.interrupts import on_interrupt

Result = TypeVar("Result")


@dataclass(frozen=True, slots=True)
class CallOutcome:
    """A return value or an exception, kept as data: a raised SystemExit would end the loop."""

    value: Any = None
    error: BaseException | None = None


def start_in_thread(function: Callable[[], Any]) -> asyncio.Future[CallOutcome]:
    loop = asyncio.get_running_loop()
    if loop not in _dispatchers:
        _dispatchers[loop] = _Dispatcher()
    job = _Job(function, contextvars.copy_context(), loop.create_future(), _dispatchers[loop])
    job.dispatcher.send(job)
    return job.future


def any_busy() -> bool:
    """Whether an abandoned call is still going."""
    return sum(isinstance(thread, _Worker) for thread in threading.enumerate()) > len(_idle)


@dataclass(slots=True)
class _Job:
    function: Callable[[], Any]
    context: contextvars.Context
    future: asyncio.Future[CallOutcome]
    dispatcher: "_Dispatcher"


class _Dispatcher:
    """Carries one loop's jobs to the threads and back in batches, as each crossing is costly."""

    def __init__(self) -> None:
        self._going: list[_Job] = []
        self._returning: deque[tuple[_Job, CallOutcome]] = deque()
        self._is_called = False

    def send(self, job: _Job) -> None:
        if not self._going:
            job.future.get_loop().call_soon(self._hand_out)
        self._going.append(job)

    def send_back(self, job: _Job, outcome: CallOutcome) -> None:
        self._returning.append((job, outcome))
        if not self._is_called:
            self._is_called = True
            with contextlib.suppress(RuntimeError):  # the run is over and its loop closed
                job.future.get_loop().call_soon_threadsafe(self._settle)

    def _hand_out(self) -> None:
        jobs, self._going = self._going, []
        for job in jobs:
            try:
                _claim_worker()
            except RuntimeError as error:  # the system allows no further thread
                self.send_back(job, CallOutcome(error=error))
            else:
                _jobs.put(job)

    def _settle(self) -> None:
        self._is_called = False
        while self._returning:
            job, outcome = self._returning.popleft()
            if not job.future.done():
                job.future.set_result(outcome)


def _claim_worker() -> None:
    try:
        _idle.pop()
    except IndexError:
        _Worker(name="evals-worker", daemon=True).start()


class _Worker(threading.Thread):
    def run(self) -> None:
        while True:
            self._do(_jobs.get())

    def _do(self, job: _Job) -> None:
        try:
            outcome = CallOutcome(job.context.run(job.function))
        except BaseException as error:
            outcome = CallOutcome(error=error)
        _idle.append(None)
        job.dispatcher.send_back(job, outcome)


_jobs: SimpleQueue[_Job] = SimpleQueue()
_idle: deque[None] = deque()  # a token for each worker that no job has claimed
_dispatchers: WeakKeyDictionary[asyncio.AbstractEventLoop, _Dispatcher] = WeakKeyDictionary()


def wait_for(work: Coroutine[Any, Any, Result]) -> Result:
    """Block until the work is done. Ctrl-C cancels it, and lets it save what it has."""
    if not _inside_a_loop():
        return _run_until_interrupted(work)
    # A notebook's loop is busy with the cell that called us, so ours gets a thread.
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    loop = runner.get_loop()
    task = loop.create_task(work)

    def drive() -> Result:
        with runner:
            return loop.run_until_complete(task)

    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(drive).result()
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(task.cancel)
            raise


def _run_until_interrupted(work: Coroutine[Any, Any, Result]) -> Result:
    """Like `asyncio.run`, which cancels on Ctrl-C only under Python's own signal handler."""
    is_interrupted = False

    async def cancellable() -> Result:
        task: Any = asyncio.current_task()

        def cancel() -> None:
            nonlocal is_interrupted
            is_interrupted = True
            task.get_loop().call_soon_threadsafe(task.cancel)

        with on_interrupt(cancel):
            return await work

    try:
        result = asyncio.run(cancellable())
    except asyncio.CancelledError:
        if not is_interrupted:
            raise
    if is_interrupted:
        raise KeyboardInterrupt
    return result


def _inside_a_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
