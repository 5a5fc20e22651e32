"""Calling users' functions, and timing each call apart from the others.

Their coroutines share one event loop, so that they can share clients and locks. One that blocks
that loop holds up the rest, so the loop counts whose time it was, and nobody else is charged.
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
    """Another call has stopped the loop for good, with this one half done."""


class Stopwatch:
    """Counts from its making, but not while other calls block the loop that this one is on."""

    def __init__(self) -> None:
        self.busy = 0.0
        self.abandoned = False
        self._start = time.perf_counter()
        self._loop: _GuestLoop | None = None
        self._others_before = 0.0

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._start - self._waited

    def move_to(self, loop: "_GuestLoop | None") -> None:
        self._start += self._waited
        self._loop, self._others_before = loop, loop.busy_without(self) if loop else 0

    @property
    def _waited(self) -> float:
        return self._loop.busy_without(self) - self._others_before if self._loop else 0


_stopwatch: ContextVar[Stopwatch | None] = ContextVar("stopwatch", default=None)


@contextlib.asynccontextmanager
async def time_limit(seconds: float | None, watch: Stopwatch) -> AsyncIterator[None]:
    """Like `asyncio.timeout`, by this stopwatch."""
    async with asyncio.timeout(None) as timeout:
        alarm = None if seconds is None else _Alarm(seconds, watch, timeout)
        token = _stopwatch.set(watch)
        try:
            yield
        finally:
            _stopwatch.reset(token)
            if alarm:
                alarm.timer.cancel()


class _Alarm:
    """Ends the timeout once the stopwatch, which may stand still, shows these seconds."""

    def __init__(self, seconds: float, watch: Stopwatch, timeout: asyncio.Timeout) -> None:
        self._seconds, self._watch, self._timeout = seconds, watch, timeout
        self.timer = asyncio.get_running_loop().call_later(seconds, self._check)

    def _check(self) -> None:
        loop = asyncio.get_running_loop()
        if (left := self._seconds - self._watch.seconds) > 0:
            self.timer = loop.call_later(max(left, 0.01), self._check)
        else:
            self._timeout.reschedule(loop.time())


async def call_user_code(function: Callable[[], Any]) -> CallOutcome:
    """Call a sync or async function off this event loop. Cancelling abandons a sync one."""
    if inspect.iscoroutinefunction(function):
        return await _await_apart(function())
    outcome = await start_in_thread(function)
    return await _await_apart(outcome.value) if inspect.isawaitable(outcome.value) else outcome


async def _await_apart(awaitable: Awaitable[Any]) -> CallOutcome:
    watch, unstarted = _stopwatch.get() or Stopwatch(), [awaitable]
    while True:
        watch.move_to(loop := _GuestLoop.current())
        done = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(_begin(unstarted), loop))
        try:
            while not (await asyncio.wait([done], timeout=_POLL_SECONDS))[0]:
                if loop.blocked_for > _POLL_SECONDS and _take(unstarted):
                    break
                if loop.blocked_for > _MOST_BLOCKED_SECONDS:
                    raise LoopBlocked("another call's async code blocks the event loop")
            else:
                return done.result()
        except asyncio.CancelledError:
            watch.abandoned = True
            raise
        finally:
            done.cancel()
            watch.move_to(None)
        unstarted = [awaitable]


async def _begin(unstarted: list[Awaitable[Any]]) -> CallOutcome:
    try:
        return CallOutcome(await unstarted.pop())
    except BaseException as error:
        return CallOutcome(error=error)


def _take(unstarted: list[Awaitable[Any]]) -> bool:
    """Whichever thread pops the call runs it."""
    with contextlib.suppress(IndexError):
        return bool(unstarted.pop())
    return False


_PlatformLoop: Any = getattr(asyncio, "ProactorEventLoop", asyncio.SelectorEventLoop)


class _GuestLoop(_PlatformLoop):  # type: ignore[misc]
    _current: "_GuestLoop | None" = None

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._busy = 0.0
        self._step: tuple[Stopwatch, float] | None = None
        self._given_up_at: float | None = None
        threading.Thread(target=self.run_forever, name="evals-guest", daemon=True).start()

    @classmethod
    def current(cls) -> "_GuestLoop":
        if cls._current is None or cls._current.blocked_for > _POLL_SECONDS:
            cls._current = cls()
        return cls._current

    @property
    def blocked_for(self) -> float:
        """Seconds since a call that nobody waits for any more was found to hold the loop."""
        with self._lock:
            if not (self._step and self._step[0].abandoned):
                return 0
            self._given_up_at = self._given_up_at or time.perf_counter()
            return time.perf_counter() - self._given_up_at

    def busy_without(self, watch: Stopwatch) -> float:
        with self._lock:
            step = self._step
            going = time.perf_counter() - step[1] if step and step[0] is not watch else 0
            return self._busy - watch.busy + going

    def call_soon(self, callback: Any, *args: Any, context: Context | None = None) -> Any:
        """Every step of every task comes through here, with the context of its call."""
        if context and (watch := context.get(_stopwatch)):
            callback, args = self._timed, (watch, callback, *args)
        return super().call_soon(callback, *args, context=context)

    def _timed(self, watch: Stopwatch, callback: Any, *args: Any) -> None:
        self._step = (watch, start := time.perf_counter())
        try:
            callback(*args)
        finally:
            with self._lock:
                took = time.perf_counter() - start
                self._busy, watch.busy = self._busy + took, watch.busy + took
                self._step = self._given_up_at = None
