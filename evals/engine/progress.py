"""How far a command has come. The runner counts; a display looks when it likes."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from evals.core.events import Event, ModelCall, Source
from evals.core.results import Status

_FEWEST_FOR_AN_ESTIMATE = 10


@dataclass
class Progress:
    planned: int = 0
    at_once: int = 1
    statuses: Counter[Status] = field(default_factory=Counter)
    cost_usd: float = 0.0
    tokens: int = 0
    unpriced: bool = False
    """Whether some reply's cost is missing from `cost_usd`."""
    failed_requests: int = 0
    last_failure: str = ""
    started: float | None = None
    """When the models were ready, on the monotonic clock."""
    watch: Callable[[Event], None] | None = None

    @property
    def done(self) -> int:
        return self.statuses.total()

    @property
    def seconds_left(self) -> float | None:
        """None at first, when the time so far went mostly into trials that are under way."""
        if self.started is None or self.done < max(2 * self.at_once, _FEWEST_FOR_AN_ESTIMATE):
            return None
        return (time.monotonic() - self.started) / self.done * (self.planned - self.done)

    def note(self, event: Event) -> None:
        if self.watch:
            self.watch(event)
        if not isinstance(event, ModelCall) or event.source is not Source.LIVE:
            return
        if event.error:
            self.failed_requests += 1
            self.last_failure = event.error
        else:
            self.cost_usd += event.cost_usd or 0
            self.tokens += (event.usage.input_tokens or 0) + (event.usage.output_tokens or 0)
            self.unpriced |= event.cost_usd is None
