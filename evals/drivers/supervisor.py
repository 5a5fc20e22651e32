"""Watching over a user's own agent in one trial: its clock, its steps, and what ends it."""

import asyncio
import itertools
import time
from collections.abc import Coroutine
from typing import Any, TypeVar

from evals.core.events import AGENT, ModelCall
from evals.core.trace import StopReason, TrialEnded
from evals.drivers.failed_calls import FailedCalls
from evals.drivers.trial import LiveTrial
from evals.models import limits
from evals.traces.builder import TraceBuilder
from evals.util.user_calls import Stopwatch
from evals.util.waits import current_waits

Result = TypeVar("Result")

_POLL_SECONDS = 0.1
_GRACE_SECONDS = 2
"""For an agent to act on the gateway's error, once its trial has ended."""


class Supervisor:
    def __init__(self, trial: LiveTrial) -> None:
        self.trial = trial
        self.history = TraceBuilder(trial.journal.events, trial.agent.settings.tool_error_pattern)
        self.watch = Stopwatch()
        self.ended: TrialEnded | None = None
        """Once set, no further call is made, even for an agent that swallows the error."""
        self.failed_calls = FailedCalls()
        self.gave_up_on_retry = False
        """Whether the agent ended while we were retrying one of its calls."""
        self.call_times: list[float] = []
        """When each call through us began, in Unix seconds."""
        self._waits = current_waits.get()
        self._events_read = 0
        self._steps_with_reply: set[int] = set()
        self._steps_in_flight: set[int] = set()
        self._in_flight: set[asyncio.Task[Any]] = set()
        self._last_activity = time.monotonic()
        """When a call last began or ended."""
        self._since = (self.watch.seconds, trial.time_left)

    @property
    def step(self) -> int:
        """The last step that has a reply."""
        return max(self._steps_done(), default=0)

    def take_step(self, preferred: int | None = None) -> int:
        """Number a new call. Parallel calls each get a step, and a failed call's is used again."""
        taken = self._steps_done() | self._steps_in_flight
        step = preferred or 0
        if not step or step in taken:
            step = next(number for number in itertools.count(1) if number not in taken)
        if step > self.trial.max_steps:
            raise TrialEnded(StopReason.MAX_STEPS)
        self._steps_in_flight.add(step)
        self.call_times.append(time.time())
        return step

    def end_step(self, step: int) -> None:
        self._steps_in_flight.discard(step)

    async def track(self, work: Coroutine[Any, Any, Result]) -> Result:
        """Run one of the agent's calls. Its duration counts as the trial's time, but no wait."""
        if self.ended:
            work.close()
            raise self.ended
        self._charge_own_time()
        current_waits.set(self._waits)  # the gateway's handlers serve every trial
        task = asyncio.ensure_future(work)
        self._in_flight.add(task)
        self._last_activity = time.monotonic()
        try:
            return await task
        except TrialEnded as ending:
            self.ended = self.ended or ending
            raise
        finally:
            self._end_call(task)

    async def wait_for(self, work: Coroutine[Any, Any, Result]) -> Result:
        """Run a turn. At a limit or a failure, give it a moment and raise TrialEnded."""
        self._since = (self.watch.seconds, self.trial.time_left)
        running, grace = asyncio.ensure_future(work), _GRACE_SECONDS
        try:
            while not running.done() and not self.ended:
                await asyncio.wait([running], timeout=_POLL_SECONDS)
                self._charge_own_time()
                self._end_if_stuck()
                if self.trial.time_left <= 0 and not running.done() and not self.ended:
                    self.ended = TrialEnded(StopReason.TIMEOUT)
                    grace = 0
            await asyncio.wait([running], timeout=grace)
            running.cancel()
            await self._finish_calls()
        finally:
            for task in (running, *self._in_flight):
                task.cancel()
            await asyncio.gather(running, return_exceptions=True)
        if self.ended:
            raise self.ended
        return running.result()

    def _end_if_stuck(self) -> None:
        """End a trial whose calls never return, as its own clock stands still meanwhile."""
        limit = self.trial.agent.settings.timeout + limits.LONGEST_WAIT
        if self._in_flight and not self.ended and time.monotonic() - self._last_activity > limit:
            problem = f"None of the agent's calls has ended for {limit:g} s."
            self.ended = TrialEnded(StopReason.ERROR, problem)

    async def _finish_calls(self) -> None:
        """Wait for the calls that the agent has left behind, as they have been paid for."""
        settings, events = self.trial.agent.settings, self.trial.journal.events
        seen = len(events)
        limit = max(self.trial.time_left, 0) + settings.request_timeout
        try:
            async with asyncio.timeout(limit):
                while self._in_flight:
                    await asyncio.wait(self._in_flight)
        except TimeoutError:
            problem = f"A call was still under way {limit:.0f} s after the agent had ended."
            self.ended = self.ended or TrialEnded(StopReason.ERROR, problem)
        late = [event for event in events[seen:] if isinstance(event, ModelCall)]
        self.gave_up_on_retry = any(call.attempt > 1 for call in late)

    def _steps_done(self) -> set[int]:
        events = self.trial.journal.events
        for event in events[self._events_read :]:
            if isinstance(event, ModelCall) and event.message and event.purpose == AGENT:
                self._steps_with_reply.add(event.step)
        self._events_read = len(events)
        return self._steps_with_reply

    def _charge_own_time(self) -> None:
        """Charge the time that the agent has spent outside calls."""
        if not self._in_flight:
            self.trial.spend((self.watch.seconds - self._since[0]) * 1000)
            self._since = (self.watch.seconds, self.trial.time_left)

    def _end_call(self, task: asyncio.Task[Any]) -> None:
        """Refund what parallel calls were charged beyond the time that has passed."""
        began, time_left = self._since
        excess = (time_left - self.trial.time_left) - (self.watch.seconds - began)
        self.trial.spend(-max(excess, 0) * 1000)
        self._in_flight.discard(task)
        self._last_activity = time.monotonic()
        if not self._in_flight:
            self._since = (self.watch.seconds, self.trial.time_left)
