"""One cap on a command's spend, over all of its models."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from evals.core.trace import StopReason, TrialEnded
from evals.models.request_timer import wait_for_turn

_ROUNDING = 1e-12


@dataclass(frozen=True, slots=True)
class Spend:
    usd: float = 0.0
    tokens: int = 0

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(self.usd + other.usd, self.tokens + other.tokens)

    def __sub__(self, other: "Spend") -> "Spend":
        return Spend(self.usd - other.usd, self.tokens - other.tokens)


class Budget:
    """A call starts when the most that it and those in flight could cost still fits.

    If it does not fit but nothing is in flight and something is left, it goes alone. So the
    budget is used up, and overshot by one call at most.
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
