"""How far a command has come. The engine counts, and a display reads the counts."""

import contextlib
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from evals.core.events import Event, ModelCall, Source
from evals.core.results import Status
from evals.util.waits import OUTSIDE_TRIALS, Waits, current_waits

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
    moved_at: float = field(default_factory=time.monotonic)
    """When a trial last got further, on the monotonic clock. A failed request gets none further."""
    _under_way: dict[object, tuple[str, Waits]] = field(default_factory=dict)

    @property
    def done(self) -> int:
        return self.statuses.total()

    @property
    def seconds_left(self) -> float | None:
        """An estimate. None at first, when most time has gone into unfinished trials."""
        if self.started is None or self.done < max(2 * self.at_once, _FEWEST_FOR_AN_ESTIMATE):
            return None
        return (time.monotonic() - self.started) / self.done * (self.planned - self.done)

    @contextlib.contextmanager
    def trial(self, name: str, otherwise: str) -> Iterator[None]:
        """Keep a trial's waits while it runs. It waits for `otherwise` when it notes no other."""
        key, waits = object(), [otherwise]
        self._under_way[key] = (name, waits)
        self.moved_at = time.monotonic()
        token = current_waits.set(waits)
        try:
            yield
        finally:
            current_waits.reset(token)
            del self._under_way[key]
            self.moved_at = time.monotonic()

    def waits(self) -> dict[str, list[str]]:
        """List what is waited for, each with the trials that do. Any thread may call this."""
        found: dict[str, list[str]] = {what: [] for what in OUTSIDE_TRIALS[-1:]}
        for name, waits in self._under_way.copy().values():
            found.setdefault(waits[-1], []).append(name)
        return found

    def note(self, event: Event) -> None:
        if not (isinstance(event, ModelCall) and event.error):
            self.moved_at = time.monotonic()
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
