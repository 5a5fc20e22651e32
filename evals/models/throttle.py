"""Keeping within a provider's rate limits."""

import asyncio
import math
import time
from collections import deque
from dataclasses import dataclass

from evals.models.request_timer import wait_for_turn

MINUTE = 60.0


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
