"""Crossing between blocking code and asyncio, in both directions."""

import asyncio
import contextlib
import contextvars
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from evals.util.interrupts import on_interrupt

Result = TypeVar("Result")

_running: set[threading.Thread] = set()


@dataclass(frozen=True, slots=True)
class CallOutcome:
    """A return value or an exception, kept as data: a raised SystemExit would end the loop."""

    value: Any = None
    error: BaseException | None = None


def start_in_thread(function: Callable[[], Any]) -> asyncio.Future[CallOutcome]:
    """Call a function in a daemon thread of its own.

    Python waits at exit for the threads of `asyncio.to_thread` and of any other executor, so there
    one hung function would keep the program from ending.
    """
    loop = asyncio.get_running_loop()
    future: asyncio.Future[CallOutcome] = loop.create_future()

    def deliver(outcome: CallOutcome) -> None:
        if not future.cancelled():
            future.set_result(outcome)

    def run() -> None:
        try:
            outcome = CallOutcome(function())
        except BaseException as error:
            outcome = CallOutcome(error=error)
        _running.discard(threading.current_thread())
        with contextlib.suppress(RuntimeError):  # the loop has been closed meanwhile
            loop.call_soon_threadsafe(deliver, outcome)

    thread = threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True)
    _running.add(thread)
    try:
        thread.start()
    except RuntimeError as error:  # the system allows no further thread
        _running.discard(thread)
        deliver(CallOutcome(error=error))
    return future


def any_busy() -> bool:
    """Tell whether a function that `start_in_thread` called is still running."""
    return bool(_running)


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
    """Run as `asyncio.run` does, which would cancel only under Python's own signal handler."""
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
