"""A trial's events as they happen. Each is committed before the trial goes on.

A journal can be given a past. The loop then runs from its start as always, and each call is
answered from the past until that is used up. So the loop needs no code for resuming or forking.
"""

import asyncio
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from typing import Self, TypeVar

from evals.core.events import (
    AGENT,
    EMBEDDING,
    Cause,
    Event,
    EventRange,
    ModelCall,
    Said,
    Source,
    ToolCall,
)
from evals.core.messages import Message
from evals.core.model_settings import NO_MODEL
from evals.core.request import Frame, RawRequest, Request
from evals.core.trace import messages_in
from evals.models.access import ModelAccess
from evals.models.model import Model
from evals.models.variables import (
    Swap,
    with_credentials_named,
    with_session_ids,
    with_used_variables,
)
from evals.util import jsontext
from evals.util.jsontext import JsonObject
from evals.util.text import clip
from evals.util.waits import waiting_for

Commit = Callable[[int, tuple[Event, ...]], Awaitable[None]]
"""Stores events, given the position of the first, and returns once they are safe."""
ANEW = -1
"""As a commit's position: these events take the place of all that the trial has."""

Reuser = Callable[[Model, Request, ModelCall], ModelCall | None]
Kind = TypeVar("Kind", bound=Event)


class Journal:
    def __init__(
        self,
        commit: Commit,
        repeat: int = 1,
        events: Iterable[Event] = (),
        access: ModelAccess | None = None,
    ) -> None:
        self.events = list(events)
        self.added_at: list[float] = []
        """When each event that went through `add` did so, in Unix seconds."""
        self.access = access or ModelAccess()
        self.reuse: Reuser | None = None
        """Answers a request from a recording or a cache, where it can."""
        self.variables: dict[str, str] = {}
        """The trial's own values, which replace those of the trial that a reply is taken from."""
        self.credentials: dict[str, str] = {}
        """Those of its values that are stored by name alone."""
        self._commit = commit
        self.repeat = repeat
        self._stored: deque[Event] = deque()
        self._inherited: list[Event] = []
        self._redone: Sequence[ModelCall] = ()
        self._unclaimed: list[int] = []

    @classmethod
    def unsaved(cls) -> Self:
        async def keep_nothing(position: int, events: tuple[Event, ...]) -> None:
            return

        return cls(keep_nothing)

    def resume(self, events: Iterable[Event]) -> None:
        """Go through this trial's own stored events again, without storing them twice."""
        self._stored.extend(events)

    def catch_up(self) -> None:
        """Take the stored events as read, without going through them."""
        self._unclaimed += range(len(self.events), len(self.events) + len(self._stored))
        self.events += self._stored
        self._stored.clear()

    def inherit(self, events: Iterable[Event], redone: Sequence[ModelCall] = ()) -> None:
        """Take replies and results from another trial, and store copies.

        `redone` are that trial's later calls, whose replies are not taken.
        """
        self._inherited += events
        self._redone = redone

    def step_in_parent(self, first: str, last: str) -> int | None:
        """Find the step of a fork's request, by the texts of its first and last message."""

        def has(call: ModelCall, place: str, text: str) -> bool:
            as_it_was = Swap(self.variables, call.variables).text(text)
            return (call.sent or {}).get(place) == jsontext.digest(as_it_was)

        waiting = [event for event in self._inherited if isinstance(event, ModelCall)]
        if not waiting:
            return None
        same_end = [call for call in waiting if has(call, "last", last)]
        for call in same_end:
            if has(call, "first", first):
                return call.step
        for call in self._redone:
            if has(call, "last", last) and has(call, "first", first):
                return call.step
        return same_end[0].step if same_end else None

    async def add(self, *events: Event) -> None:
        position = len(self.events)
        self.events += events
        self.added_at += [time.time()] * len(events)
        await self._commit(position, with_credentials_named(events, self.credentials))

    async def rewrite(self, events: Sequence[Event]) -> None:
        """Replace all events, as when an agent's spans have shown what came between them."""
        self.events[:] = events
        await self._commit(ANEW, with_credentials_named(tuple(events), self.credentials))

    async def say(self, step: int, messages: Sequence[Message], purpose: str = AGENT) -> EventRange:
        start = len(self.events)
        new = []
        for message in messages:
            if not self._recall(Said):
                new.append(Said(step, message, purpose))
        if new:
            await self.add(*new)
        return start, len(self.events)

    async def use(self, step: int, call: Callable[[], Awaitable[ToolCall]]) -> ToolCall:
        """Make a tool call, unless the past holds its result."""
        if recalled := self._recall(ToolCall):
            return recalled
        made = self._inherit(ToolCall, step, AGENT) or await call()
        await self.add(made)
        return made

    async def ask(
        self,
        model: Model,
        frame: Frame,
        context: tuple[EventRange, ...],
        step: int,
        purpose: str = AGENT,
        time_left: float = math.inf,
        raw: RawRequest | None = None,
        sent: JsonObject | None = None,
        role: str | None = None,
    ) -> ModelCall:
        """Call a model, with retries. Every attempt is recorded, and the last is returned."""
        while recalled := self._recall(ModelCall):
            if recalled.is_final:
                return recalled
        name = str(raw.body.get("model")) if raw and model.name == NO_MODEL else model.name
        request = Request(frame, messages_in(self.events, context), self.repeat, raw)
        variables = with_session_ids(self.variables | self.credentials, request)
        blank = ModelCall(
            step, name, frame, context, purpose=purpose, sent=sent, variables=variables, role=role
        )

        async def keep(call: ModelCall) -> ModelCall:
            call = with_used_variables(call, variables, request)
            await self.add(call)
            return call

        if purpose == EMBEDDING:
            old = self._inherit_embedding(step, sent or {})
        else:
            old = self._inherit(ModelCall, step, purpose)
        if old:
            copy = replace(old, context=context, source=Source.FORK, role=role)
            copy = replace(copy, cost_usd=0, original_cost_usd=old.full_cost_usd)
            if raw:
                copy = replace(copy, frame=frame, sent=sent)
            return await keep(Swap(old.variables, variables).model_call(copy))
        if self.reuse and (reused := self.reuse(model, request, blank)):
            return await keep(reused)
        while not model.stopped:
            call, retry_in = await self.access.attempt(model, request, blank, time_left)
            call = await keep(call)
            if retry_in is None:
                return call
            with waiting_for(f"a retry of {name} ({clip(call.error or '', 60)})"):
                await asyncio.sleep(retry_in)
            blank = replace(blank, attempt=blank.attempt + 1, started_at=call.started_at)
        return replace(blank, error=model.stopped, cause=Cause.FATAL)

    async def ask_aside(
        self,
        model: Model,
        messages: Sequence[Message],
        step: int,
        purpose: str,
        schema: JsonObject | None = None,
    ) -> ModelCall:
        """Make a request outside the conversation. A stored reply is found by its content."""
        said = [Said(step, message, purpose) for message in messages]
        start = next((p for p in self._unclaimed if self.events[p : p + len(said)] == said), None)
        if start is None:
            span = await self.say(step, messages, purpose)
        else:
            self._unclaimed.remove(start)
            span = (start, start + len(said))
            for call in self.events[start:]:
                if isinstance(call, ModelCall) and call.context == (span,) and call.is_final:
                    return call
        return await self.ask(model, model.frame(schema=schema), (span,), step, purpose)

    def _recall(self, kind: type[Kind]) -> Kind | None:
        if not self._stored:
            return None
        event = self._stored.popleft()
        if not isinstance(event, kind):
            raise RuntimeError("the stored trace does not fit this agent's loop")
        self._inherit(kind, event.step, event.purpose)  # a resumed fork has its copy already
        self.events.append(event)
        return event

    def _inherit_embedding(self, step: int, sent: JsonObject) -> ModelCall | None:
        """Find an embedding by its request, as a step may have many, in any order."""
        for index, event in enumerate(self._inherited):
            if isinstance(event, ModelCall) and (event.sent or {}).get("digest") == sent["digest"]:
                del self._inherited[index]
                return replace(event, step=step)
        return None

    def _inherit(self, kind: type[Kind], step: int, purpose: str) -> Kind | None:
        for index, event in enumerate(self._inherited):
            if isinstance(event, kind) and (event.step, event.purpose) == (step, purpose):
                del self._inherited[index]
                return event
        return None
