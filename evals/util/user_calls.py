"""Calling users' functions away from our own event loop, and timing each call.

A sync function gets a thread. Coroutines share a second event loop, so that they can share clients
and locks. One that blocks that loop holds up the rest, and their stopwatches leave that time out.
"""

import asyncio
import contextlib
import inspect
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextvars import Context, ContextVar
from typing import Any

from evals.util.threads import CallOutcome, start_in_thread

_POLL_SECONDS = 0.25
_MOST_BLOCKED_SECONDS = 10
"""How long calls that are under way wait for a loop that an abandoned call still blocks."""


class LoopBlocked(Exception):
    """Another call has stopped the shared loop for good, with this one half done."""


class Stopwatch:
    """Runs from when it is made, except while other calls hold the loop that this call is on."""

    def __init__(self) -> None:
        self.held_loop = 0.0
        """The seconds for which this call has held the shared loop."""
        self.abandoned_at: float | None = None
        self._start = time.perf_counter()
        self._loop: _SharedLoop | None = None

    @property
    def seconds(self) -> float:
        return self._now() - self._start

    def move_to(self, loop: "_SharedLoop | None") -> None:
        """Go on counting by this loop's clock, or with None by the ordinary one."""
        elapsed = self._now() - self._start
        self._loop = loop
        self._start = self._now() - elapsed

    def _now(self) -> float:
        return self._loop.clock_of(self) if self._loop else time.perf_counter()


_stopwatch: ContextVar[Stopwatch | None] = ContextVar("stopwatch", default=None)


@contextlib.asynccontextmanager
async def time_limit(seconds: float | None, watch: Stopwatch) -> AsyncIterator[None]:
    """Time the calls inside by this stopwatch, and raise TimeoutError once it shows `seconds`."""
    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle | None = None

    def check(limit: float) -> None:
        nonlocal timer
        left = limit - watch.seconds
        if left > 0:  # the stopwatch stood still for a while
            timer = loop.call_later(max(left, 0.01), check, limit)
        else:
            timeout.reschedule(loop.time())

    async with asyncio.timeout(None) as timeout:
        if seconds is not None:
            timer = loop.call_later(seconds, check, seconds)
        token = _stopwatch.set(watch)
        try:
            yield
        finally:
            _stopwatch.reset(token)
            if timer:
                timer.cancel()


async def call_user_code(function: Callable[[], Any]) -> CallOutcome:
    """Call a sync or async function. A sync one runs on unheard if this is cancelled."""
    if inspect.iscoroutinefunction(function):
        awaitable = function()
    else:
        outcome = await start_in_thread(function)
        if not inspect.isawaitable(outcome.value):
            return outcome
        awaitable = outcome.value
    watch = _stopwatch.get() or Stopwatch()
    while True:
        awaited = await _await_on(_SharedLoop.current(), awaitable, watch)
        if awaited is not None:
            return awaited


async def _await_on(
    loop: "_SharedLoop", awaitable: Awaitable[Any], watch: Stopwatch
) -> CallOutcome | None:
    """Await a call on this loop. Return None if the loop got stuck before the call began."""
    claim = threading.Lock()  # taken by the loop to begin the call, or by us to withdraw it

    async def run() -> CallOutcome | None:
        if not claim.acquire(blocking=False):
            return None
        try:
            return CallOutcome(await awaitable)
        except BaseException as error:
            return CallOutcome(error=error)

    watch.move_to(loop)
    future = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(run(), loop))
    try:
        while True:
            await asyncio.wait([future], timeout=_POLL_SECONDS)
            if future.done():
                return future.result()
            if loop.stuck_for > _POLL_SECONDS and claim.acquire(blocking=False):
                return None
            if loop.stuck_for > _MOST_BLOCKED_SECONDS:
                raise LoopBlocked("another call's async code blocks the event loop")
    except asyncio.CancelledError:
        watch.abandoned_at = time.perf_counter()
        raise
    finally:
        future.cancel()
        watch.move_to(None)


_PlatformLoop: Any = getattr(asyncio, "ProactorEventLoop", asyncio.SelectorEventLoop)


class _SharedLoop(_PlatformLoop):  # type: ignore[misc]
    """The loop of users' coroutines, which notes which call holds it and for how long."""

    _current: "_SharedLoop | None" = None

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._held = 0.0
        self._holder: Stopwatch | None = None
        self._held_since = 0.0
        threading.Thread(target=self.run_forever, name="evals-user-loop", daemon=True).start()

    @classmethod
    def current(cls) -> "_SharedLoop":
        """Return the loop for new calls, which is a new one if the last is stuck."""
        if cls._current is None or cls._current.stuck_for > _POLL_SECONDS:
            cls._current = cls()
        return cls._current

    @property
    def stuck_for(self) -> float:
        """The seconds for which a call that nobody waits for any more has held the loop."""
        with self._lock:
            if self._holder is None or self._holder.abandoned_at is None:
                return 0
            return time.perf_counter() - max(self._held_since, self._holder.abandoned_at)

    def clock_of(self, watch: Stopwatch) -> float:
        """Return the time by a clock that stands still while other calls hold the loop."""
        with self._lock:
            now = time.perf_counter() if self._holder in (None, watch) else self._held_since
            return now - (self._held - watch.held_loop)

    def call_soon(self, callback: Any, *args: Any, context: Context | None = None) -> Any:
        """Time each step of each task. A call's context also reaches the tasks that it starts."""
        watch = context.get(_stopwatch) if context else None
        if watch:
            return super().call_soon(self._run_timed, watch, callback, *args, context=context)
        return super().call_soon(callback, *args, context=context)

    def _run_timed(self, watch: Stopwatch, callback: Any, *args: Any) -> None:
        with self._lock:
            self._holder, self._held_since = watch, time.perf_counter()
        try:
            callback(*args)
        finally:
            with self._lock:
                took = time.perf_counter() - self._held_since
                self._held += took
                watch.held_loop += took
                self._holder = None
