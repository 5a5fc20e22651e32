"""How long one request is waited for."""

import asyncio

from evals.core.events import UNKNOWN_USAGE, Cause
from evals.models.failures import ModelError


class Patience:
    """Its `limit` expires after so many seconds of silence, or when the trial's time runs out."""

    def __init__(self, seconds: float, time_left: float) -> None:
        self._clock, self._seconds = asyncio.get_running_loop().time, seconds
        now = self._clock()
        self._end = now + time_left
        self.limit = asyncio.timeout_at(min(now + seconds, self._end))

    def heard(self) -> None:
        if not self.limit.expired():
            self.limit.reschedule(min(self._clock() + self._seconds, self._end))

    def failure(self) -> ModelError:
        if self.limit.when() == self._end:
            error = ModelError(Cause.OUT_OF_TIME, "The trial's time ran out.")
        else:
            error = ModelError(Cause.TRANSIENT, f"No reply within {self._seconds:g} s.")
        error.usage = UNKNOWN_USAGE  # the provider may have gone on, and billed it
        return error
