"""Running the harness's event loop from code that may already be inside one."""

import asyncio
import contextlib
import sys
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from evals.present.terminal.parts import console_on
from evals.present.terminal.progress import showing
from evals.runner.progress import Progress

Result = TypeVar("Result")
Work = Callable[[Progress], Coroutine[Any, Any, Result]]


class Interrupted(KeyboardInterrupt):
    def __init__(self, run_ids: list[str]) -> None:
        super().__init__()
        self.run_ids = run_ids


def with_progress(work: Work[Result], show: bool = True) -> Result:
    progress = Progress()
    with showing(progress, console_on(sys.stderr)) if show else contextlib.nullcontext():
        try:
            return wait_for(work(progress))
        except KeyboardInterrupt:
            raise Interrupted(progress.resumable) from None


def wait_for(work: Coroutine[Any, Any, Result]) -> Result:
    """Block until the work is done. Ctrl-C cancels it, and lets it save what it has."""
    if not _inside_a_loop():
        return asyncio.run(work)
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


def _inside_a_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
