"""How long a request is waited for, and how long it waits for its turn."""

import asyncio
from collections.abc import Awaitable

from evals.core.events import UNKNOWN_USAGE, Cause
from evals.core.trace import StopReason, TrialEnded
from evals.models.failures import ModelError

LONGEST_WAIT = 3600.0
"""Seconds that a stream may go on, or a queue stand still, where nothing else limits that."""


async def wait_for_turn(turn: Awaitable[object], what: str) -> None:
    """Wait at the head of a queue. Raises TrialEnded if `what` never comes."""
    try:
        async with asyncio.timeout(LONGEST_WAIT):
            await turn
    except TimeoutError:
        problem = f"The trial waited {LONGEST_WAIT:g} s for {what}."
        raise TrialEnded(StopReason.ERROR, problem) from None


class RequestTimer:
    """Times one request. `limit` expires after `seconds` of silence, or with the trial's time."""

    def __init__(self, seconds: float, time_left: float) -> None:
        self._clock = asyncio.get_running_loop().time
        self._seconds = seconds
        now = self._clock()
        self._trial_end = now + time_left
        self._longest = max(seconds, LONGEST_WAIT)
        self._cutoff = now + self._longest
        self.limit = asyncio.timeout_at(min(now + seconds, self._trial_end))

    def on_progress(self) -> None:
        if not self.limit.expired():
            self.limit.reschedule(min(self._clock() + self._seconds, self._trial_end, self._cutoff))

    def failure(self) -> ModelError:
        if self.limit.when() == self._trial_end:
            error = ModelError(Cause.OUT_OF_TIME, "The trial's time ran out.")
        elif self.limit.when() == self._cutoff:
            error = ModelError(Cause.TRANSIENT, f"No whole reply within {self._longest:g} s.")
        else:
            error = ModelError(Cause.TRANSIENT, f"No reply within {self._seconds:g} s.")
        error.usage = UNKNOWN_USAGE  # the provider may have gone on, and billed it
        return error
