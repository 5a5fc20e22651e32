"""What holds a request back or ends it: its time, a provider's rate limits, and the budget."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from evals.core.events import UNKNOWN_USAGE, Cause
from evals.core.trace import StopReason, TrialEnded
from evals.models.failures import ModelError

LONGEST_WAIT = 3600.0
"""Seconds that a stream may go on, or a queue stand still, where nothing else limits that."""

MINUTE = 60.0

_ROUNDING = 1e-12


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


@dataclass(slots=True)
class Ticket:
    at: float
    tokens: int


class Throttle:
    """Halves the requests in flight on a rate limit, and lets one more in after each good round."""

    def __init__(self, requests_per_minute: int | None, tokens_per_minute: int | None) -> None:
        self.counts_tokens = tokens_per_minute is not None
        self._requests = requests_per_minute or math.inf
        self._tokens = tokens_per_minute or math.inf
        self._has_limits = bool(requests_per_minute or tokens_per_minute)
        self._last_minute: deque[Ticket] = deque()
        self._allowed = math.inf
        self._in_flight = 0
        self._halved_at = 0.0
        self._queue = asyncio.Lock()
        self._left = asyncio.Event()

    async def enter(self, tokens: int) -> Ticket:
        async with self._queue:
            while self._in_flight + 1 > self._allowed:
                self._left.clear()
                await wait_for_turn(self._left.wait(), "a place under the rate limit")
            while self._has_limits and (wait := self._seconds_until_room(tokens)):
                await asyncio.sleep(min(wait, 0.25))  # replies may show that less was used
            self._in_flight += 1
            ticket = Ticket(time.monotonic(), tokens)
            if self._has_limits:
                self._last_minute.append(ticket)
            return ticket

    def leave(self, ticket: Ticket, tokens: int | None, limited: bool) -> None:
        if not limited:
            self._allowed += 1 / self._allowed
        elif ticket.at > self._halved_at:  # those already in flight at a halving say nothing new
            self._allowed = max(min(self._allowed, self._in_flight) / 2, 1)
            self._halved_at = time.monotonic()
        if tokens is not None:
            ticket.tokens = tokens
        self._in_flight -= 1
        self._left.set()

    def _seconds_until_room(self, tokens: int) -> float:
        recent, now = self._last_minute, time.monotonic()
        while recent and recent[0].at <= now - MINUTE:
            recent.popleft()
        used = sum(ticket.tokens for ticket in recent) if self.counts_tokens else 0
        is_full = len(recent) >= self._requests or used + tokens > self._tokens
        return recent[0].at + MINUTE - now if recent and is_full else 0


@dataclass(frozen=True, slots=True)
class Spend:
    usd: float = 0.0
    tokens: int = 0

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(self.usd + other.usd, self.tokens + other.tokens)

    def __sub__(self, other: "Spend") -> "Spend":
        return Spend(self.usd - other.usd, self.tokens - other.tokens)


class Budget:
    """One cap on a command's spend, over all of its models.

    A call starts when the most that it and those in flight could cost still fits. If not, it goes
    alone while anything is left. So the budget is used up, and overshot by one call at most.
    """

    def __init__(self, usd: float | None, tokens: int | None) -> None:
        self.usd, self.tokens = usd, tokens
        self.used_up: str | None = None
        self._spent = Spend()
        self._reserved = Spend()
        self._in_flight = 0
        self._queue = asyncio.Lock()
        self._settled = asyncio.Event()

    async def reserve(self, estimate: Callable[[], Spend | None]) -> Spend:
        """Wait for room. An estimate of None means that there is nothing to go by yet."""
        async with self._queue:
            while self._in_flight and not self._has_room_for(estimate()):
                self._settled.clear()
                await wait_for_turn(self._settled.wait(), "room in the budget")
            if not self._in_flight and not self._is_under(self._spent):
                limit = f"{self.tokens or 0:,} tokens"
                if self.usd and self._spent.usd >= self.usd - _ROUNDING:
                    limit = f"${self.usd:g}"
                self.used_up = f"The budget of {limit} is used up."
                raise TrialEnded(StopReason.BUDGET, self.used_up)
            held = estimate() or Spend(self.usd or 0, self.tokens or 0)
            self._in_flight += 1
            self._reserved += held
            return held

    def settle(self, held: Spend, actual: Spend) -> None:
        self._in_flight -= 1
        self._reserved -= held
        self._spent += actual
        self._settled.set()

    def _has_room_for(self, estimate: Spend | None) -> bool:
        return estimate is not None and self._is_under(self._spent + self._reserved + estimate)

    def _is_under(self, spend: Spend) -> bool:
        if self.usd is not None and spend.usd >= self.usd - _ROUNDING:
            return False
        return self.tokens is None or spend.tokens < self.tokens
