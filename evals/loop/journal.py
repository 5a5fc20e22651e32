"""A trial's events as they happen. Each is committed before the trial goes on."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterable
from typing import Self

from evals.core.events import AGENT, Event, ModelCall, Said, Span
from evals.core.messages import Message
from evals.core.request import Frame, Request
from evals.core.trace import messages_in
from evals.core.usage import Usage
from evals.models.failures import Cause, ModelError
from evals.models.model import Attempt, Model
from evals.models.replies import Reply

Commit = Callable[[int, tuple[Event, ...]], Awaitable[None]]
"""Stores events, given the position of the first, and returns once they are safe."""


class Journal:
    def __init__(self, commit: Commit, events: Iterable[Event] = ()) -> None:
        self.events = list(events)
        self._commit = commit

    @classmethod
    def unsaved(cls) -> Self:
        async def keep_nothing(position: int, events: tuple[Event, ...]) -> None:
            return

        return cls(keep_nothing)

    async def add(self, *events: Event) -> None:
        position = len(self.events)
        self.events += events
        await self._commit(position, events)

    async def say(self, step: int, messages: Iterable[Message], purpose: str = AGENT) -> Span:
        start = len(self.events)
        await self.add(*(Said(step, message, purpose) for message in messages))
        return start, len(self.events)

    async def ask(
        self,
        model: Model,
        frame: Frame,
        context: tuple[Span, ...],
        step: int,
        purpose: str = AGENT,
        time_left: float = math.inf,
    ) -> Attempt:
        """Call a model, with retries. Every attempt is recorded, and the last is returned."""
        request = Request(frame, messages_in(self.events, context))
        number = 0
        while not model.stopped:
            number += 1
            attempt = await model.attempt(request, number, time_left)
            reply = attempt.outcome if isinstance(attempt.outcome, Reply) else None
            await self.add(
                ModelCall(
                    step=step,
                    model=model.name,
                    frame=frame,
                    context=context,
                    message=reply.message if reply else None,
                    finish=reply.finish if reply else None,
                    usage=reply.usage if reply else Usage(),
                    cost_usd=attempt.cost_usd,
                    error=None if reply else str(attempt.outcome),
                    attempt=number,
                    started_at=attempt.started_at,
                    duration_ms=attempt.seconds * 1000,
                    purpose=purpose,
                )
            )
            if attempt.retry_in is None:
                return attempt
            await asyncio.sleep(attempt.retry_in)
        return Attempt(ModelError(Cause.FATAL, model.stopped), None, 0, 0, None)
