"""Whether a failed request is worth sending again, and a provider worth going on with."""

from evals.core.events import Cause, ModelCall
from evals.models.failures import ModelError

# After this many requests in a row have used up their retries, the provider counts as down.
MOST_FAILURES_IN_A_ROW = 10
# While a provider answers other requests, an unlucky one gets this many times its retries.
PATIENCE_WHILE_ANSWERING = 3
RETRIES_FOR_A_WRONG_ADDRESS = 2


class Health:
    def __init__(self, retries: int) -> None:
        self.stopped: str | None = None
        """Set, to the reason, once no further request can succeed."""
        self._retries = retries
        self._answered_at: float | None = None
        self._failures_in_a_row = 0

    def answered(self, at: float) -> None:
        self._answered_at, self._failures_in_a_row = at, 0

    def failed(self, error: ModelError, call: ModelCall) -> float | None:
        """The seconds to wait before trying again, or None. `call` has the previous start."""
        if error.cause is Cause.FATAL:
            self.stopped = str(error)
        if self.stopped or not error.retryable:
            return None
        never_reached = error.cause is Cause.UNREACHABLE and self._answered_at is None
        retries = (
            min(self._retries, RETRIES_FOR_A_WRONG_ADDRESS) if never_reached else self._retries
        )
        if self._answered_at and call.started_at and self._answered_at > call.started_at:
            retries *= PATIENCE_WHILE_ANSWERING
        if call.attempt <= retries:
            return error.backoff(call.attempt)
        self._failures_in_a_row += 1
        if never_reached:
            self.stopped = f"The endpoint cannot be reached ({error})"
        elif self._failures_in_a_row >= MOST_FAILURES_IN_A_ROW:
            self.stopped = f"The provider keeps failing ({error})"
        return None
