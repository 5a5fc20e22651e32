"""Finding a request's messages in a trace, for requests that our loop did not make.

Each request repeats the history. What the trace lacks becomes events, and a tool's result that
answers an earlier reply becomes that reply's tool call.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, takewhile

from evals.core.events import (
    AGENT,
    Event,
    EventRange,
    Finish,
    ModelCall,
    Said,
    ToolCall,
    ToolErrorKind,
)
from evals.core.messages import Message, ToolRequest
from evals.core.request import Frame
from evals.util import jsontext

_ERROR = re.compile(r"Error\b:?\s*")


@dataclass
class _Asked:
    """A tool request in a reply."""

    reply: ModelCall
    request: ToolRequest
    answered_at: int | None = None
    result: Message | None = None
    is_reported: bool = False
    """Whether its result was read from a later request, and the call itself was never seen."""


class TraceBuilder:
    """Follows a growing list of events. What a method returns must be appended to it at once."""

    def __init__(self, events: Sequence[Event]) -> None:
        self.events = events
        self._noted = 0
        self._places: dict[object, list[int]] = {}
        self._asked: dict[int, list[_Asked]] = {}

    def place(
        self, messages: Sequence[Message], step: int, purpose: str = AGENT, replies: bool = False
    ) -> tuple[list[Event], tuple[EventRange, ...]]:
        """The events that the trace lacks, and the spans of all the messages.

        With `replies`, a new message of the assistant is a model's reply, not part of the prompt.
        """
        self._catch_up()
        new: list[Event] = []
        spans: list[EventRange] = []
        seen: Counter[object] = Counter()
        last = max((i for i, m in enumerate(messages) if m.role == "assistant"), default=-1)
        echoed: list[tuple[str, _Asked]] = []
        for index, message in enumerate(messages):
            asked = self._answered_by(message, echoed) if message.role == "tool" else None
            key = (purpose, identity(message))
            results = _results_after(index, messages)
            position = (
                asked.answered_at if asked else self._position(key, seen, index == last, results)
            )
            if position is None:
                event: Event = _made(asked, message) if asked else Said(step, message, purpose)
                if replies and message.role == "assistant":
                    step += 1
                    event = ModelCall(
                        step, "unknown", Frame(), tuple(spans), message, Finish.COMPLETE
                    )
                position = self._note(event, asked)
                new.append(event)
            if message.role == "assistant":
                ids = (request.id for request in message.requests)
                echoed = list(zip(ids, self._asked.get(position, ()), strict=False))
            start = spans.pop()[0] if spans and spans[-1][1] == position else position
            spans.append((start, position + 1))
        return new, tuple(spans)

    def observed(self, call: ToolCall) -> list[Event]:
        """A call that was seen running, unless its result is in the trace already."""
        self._catch_up()
        if (asked := self._request_of(call, self._all(waiting=True))) is not None:
            return [replace(call, step=asked.reply.step)]
        heard = [one for one in self._all(waiting=False) if one.is_reported]
        if (asked := self._request_of(call, heard)) is None:
            return [call]
        asked.is_reported = False
        return []

    def unanswered(self) -> list[Event]:
        """The calls whose results never came back, with none."""
        self._catch_up()
        return [tool_call(one.reply.step, one.request, None) for one in self._all(waiting=True)]

    def _catch_up(self) -> None:
        for event in self.events[self._noted :]:
            waiting = self._all(waiting=True) if isinstance(event, ToolCall) else []
            if isinstance(event, ToolCall) and (asked := self._request_of(event, waiting)):
                asked.answered_at, asked.result = self._noted, event.message
            self._note(event, None)

    def _note(self, event: Event, asked: _Asked | None) -> int:
        position, self._noted = self._noted, self._noted + 1
        if asked:
            asked.answered_at, asked.result, asked.is_reported = position, event.message, True
        elif message := event.message:
            self._places.setdefault((event.purpose, identity(message)), []).append(position)
            if isinstance(event, ModelCall) and event.purpose == AGENT and message.requests:
                self._asked[position] = [_Asked(event, request) for request in message.requests]
        return position

    def _position(
        self, key: object, seen: Counter[object], is_last: bool, results: Iterable[Message]
    ) -> int | None:
        """Equal messages go by their order, but a history may have lost its beginning.

        So the last reply is one that still waits for a result, and any other is one that had
        the results which follow it here.
        """
        left = self._places.get(key, [])[seen[key] :]
        skipped = 0
        if len(left) > 1:
            texts = sorted(result.content for result in results)
            waiting = (n for n, at in enumerate(left) if is_last and self._is_waiting(at))
            fitting = (n for n, at in enumerate(left) if texts and self._results_of(at) == texts)
            skipped = next(chain(waiting, fitting), 0)
        seen[key] += skipped + 1
        return left[skipped] if left else None

    def _is_waiting(self, position: int) -> bool:
        return any(one.answered_at is None for one in self._asked.get(position, ()))

    def _results_of(self, position: int) -> list[str]:
        return sorted(one.result.content for one in self._asked.get(position, ()) if one.result)

    def _answered_by(self, result: Message, echoed: list[tuple[str, _Asked]]) -> _Asked | None:
        """By its place after its reply, since ids may be reused, or made up by the client."""
        for index, (id, _) in enumerate(echoed):
            if id == result.call_id or not result.call_id:
                return echoed.pop(index)[1]
        waiting = self._all(waiting=True)
        return next((one for one in waiting if one.request.id == result.call_id != ""), None)

    def _all(self, waiting: bool) -> list[_Asked]:
        everything = (one for asked in self._asked.values() for one in asked)
        return [one for one in everything if (one.answered_at is None) == waiting]

    @staticmethod
    def _request_of(call: ToolCall, among: Sequence[_Asked]) -> _Asked | None:
        def likeness(one: _Asked) -> tuple[bool, bool, int]:
            request = one.request
            return request.id == call.call_id, request.arguments == call.arguments, one.reply.step

        return max(
            (one for one in among if one.request.name == call.name), key=likeness, default=None
        )


def identity(message: Message) -> object:
    """Clients repeat a reply with other ids, less text or other spaces than it had."""
    if message.role == "tool":
        return message.call_id or (message.role, message.content)
    if message.requests:
        return tuple((r.name, jsontext.canonical(r.arguments)) for r in message.requests)
    return message.role, message.content.strip(), message.images


def _results_after(index: int, messages: Sequence[Message]) -> Iterator[Message]:
    later = (messages[at] for at in range(index + 1, len(messages)))
    yield from takewhile(lambda message: message.role == "tool", later)


def _made(asked: _Asked, result: Message) -> ToolCall:
    request = replace(asked.request, id=result.call_id or asked.request.id)
    call = tool_call(asked.reply.step, request, result.content, result.images)
    offered = [tool.name for tool in asked.reply.frame.tools]
    if offered and call.name not in offered and call.fault is not ToolErrorKind.MALFORMED_ARGUMENTS:
        return replace(
            call, result=None, error=call.error or call.result, fault=ToolErrorKind.UNKNOWN_TOOL
        )
    return call


def tool_call(
    step: int, request: ToolRequest, result: str | None, images: tuple[str, ...] = ()
) -> ToolCall:
    """A result that starts with "Error" is taken for one."""
    error, fault = None, None
    if request.problem:
        result, error, fault = None, result or request.problem, ToolErrorKind.MALFORMED_ARGUMENTS
    elif result and (match := _ERROR.match(result)):
        result, error, fault = None, match.string[match.end() :], ToolErrorKind.FAILED
    return ToolCall(
        step, request.id, request.name, request.arguments, request.raw, result, error, fault, images
    )
