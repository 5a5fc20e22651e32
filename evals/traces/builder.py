"""The one builder of traces that our loop did not make: the gateway's, spans' and logs'.

It finds the messages that a request repeats among the events so far, and pairs each tool's
result with the call that it answers.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from evals.core.events import (
    AGENT,
    Event,
    EventRange,
    Finish,
    ModelCall,
    Said,
    ToolCall,
    ToolErrorKind,
    gap,
)
from evals.core.messages import Message, ToolRequest
from evals.core.request import Frame, ToolSchema
from evals.traces.tool_errors import as_error, reads_as_failure
from evals.traces.tool_schemas import is_offered
from evals.util import jsontext

UNKNOWN_MODEL = "unknown"


@dataclass(eq=False)
class _Requested:
    """A tool call that a reply asked for, and its result once that is in the trace."""

    step: int
    request: ToolRequest
    offered: Sequence[ToolSchema] = ()
    asked_at: int = -1
    answered_at: int | None = None
    result: Message | None = None
    is_from_request: bool = False
    """Whether the result was read from a later request, and no span has shown the call."""


class TraceBuilder:
    """Follows a growing list of events. What a method returns must be appended to it at once."""

    def __init__(self, events: Sequence[Event], error_pattern: str | None = None) -> None:
        self.events = events
        self.error_pattern = error_pattern
        self._indexed = 0
        self._positions: dict[object, list[int]] = {}
        self._requested: dict[int, list[_Requested]] = {}  # by the position of their reply
        self._by_call_id: dict[str, list[int]] = {}  # the replies, by their first call
        self._waiting: list[_Requested] = []
        self._hosted: list[tuple[_Requested, Message]] = []
        self._gaps: list[Event] = []

    def place(
        self, messages: Sequence[Message], step: int, purpose: str = AGENT, replies: bool = False
    ) -> tuple[list[Event], tuple[EventRange, ...]]:
        """Find a request's messages. Return the events that the trace lacks, and where all are.

        With `replies`, a new message of the assistant is a model's reply, not part of the prompt.
        """
        new = self.hosted()
        ranges: list[EventRange] = []
        used: Counter[object] = Counter()
        last_calls: list[tuple[str, _Requested]] = []
        for index, message in enumerate(messages):
            call = self._call_answered_by(message, last_calls) if message.role == "tool" else None
            position = call.answered_at if call else self._find(messages, index, purpose, used)
            if position is None:
                position = self._indexed
                if call:
                    new.append(self._close_from_request(call, message))
                elif replies and message.role == "assistant":
                    step += 1
                    reply = ModelCall(step, UNKNOWN_MODEL, Frame(), tuple(ranges), message)
                    new.append(self._index(replace(reply, finish=Finish.COMPLETE)))
                else:
                    new.append(self._index(Said(step, message, purpose)))
            if message.role == "assistant":
                ids = [request.id for request in message.requests]
                last_calls = list(zip(ids, self._requested.get(position, ()), strict=False))
            if ranges and ranges[-1][1] == position:
                ranges[-1] = (ranges[-1][0], position + 1)
            else:
                ranges.append((position, position + 1))
        return new, tuple(ranges)

    def hosted(self) -> list[Event]:
        """Add the calls that the provider ran itself, whose results came inside its replies."""
        self._catch_up()
        new: list[Event] = []
        for call, result in self._hosted:
            if call in self._waiting:  # a stored trace has it already
                new.append(self._close(call, self._tool_call(call, result)))
        new += map(self._index, self._gaps)
        self._hosted, self._gaps = [], []
        return new

    def observed(self, call: ToolCall) -> list[Event]:
        """Add a call that was seen running, unless its result is in the trace already."""
        self._catch_up()
        waiting = _best_match(call, self._waiting)
        if waiting:
            return [replace(call, step=waiting.step)]
        everything = (one for calls in self._requested.values() for one in calls)
        known = _best_match(call, (one for one in everything if one.is_from_request))
        if known is None:
            return [call]
        known.is_from_request = False
        return []

    def answered(self, result: Message, failed: bool | None, in_order: bool) -> ToolCall | None:
        """Add a result that a log lists. Return None if no call waits for it.

        With `in_order`, one whose id is unknown answers the first waiting call of the last step.
        """
        self._catch_up()
        candidates = [one for one in self._waiting if one.request.id == result.call_id]
        if in_order and not candidates:
            candidates = self._waiting
        if not candidates:
            return None
        call = max(candidates, key=lambda one: one.step)  # ids get reused
        return self._close(call, self._tool_call(call, result, failed))

    def expect(self, step: int, requests: Iterable[ToolRequest]) -> None:
        """Wait for the results of calls that no model asked for."""
        self._catch_up()
        self._waiting += [_Requested(step, request) for request in requests]

    def unanswered(self) -> list[Event]:
        """Add the calls whose results never came back, with no result."""
        new = self.hosted()
        for one in list(self._waiting):
            new.append(self._close(one, self._tool_call(one, None)))
        return new

    def _catch_up(self) -> None:
        for event in self.events[self._indexed :]:
            if isinstance(event, ToolCall) and (call := _best_match(event, self._waiting)):
                self._close(call, event)
            else:
                self._index(event)

    def _index(self, event: Event) -> Event:
        position, message = self._indexed, event.message
        self._indexed += 1
        if message:
            self._positions.setdefault((event.purpose, identity(message)), []).append(position)
        if isinstance(event, ModelCall) and event.purpose == AGENT and message:
            self._note_calls(event, message, position)
        return event

    def _note_calls(self, event: ModelCall, reply: Message, position: int) -> None:
        tools = event.frame.tools
        calls = [_Requested(event.step, one, tools, position) for one in reply.requests]
        if calls:
            self._requested[position] = calls
            self._by_call_id.setdefault(reply.requests[0].id, []).append(position)
            self._waiting += calls
        for result in reply.results:
            self._note_hosted(event.step, result)
        hosted = {result.call_id for result in reply.results}
        own = tuple(one for one in reply.requests if one.id not in hosted)
        if own != reply.requests and own == reply.requests[: len(own)]:
            # A client may repeat the reply without the calls that the provider ran.
            key = (AGENT, identity(replace(reply, requests=own)))
            self._positions.setdefault(key, []).append(position)

    def _note_hosted(self, step: int, result: Message) -> None:
        """Find a hosted result's call. One that needed approval was also in an earlier reply."""
        taken = [call for call, _ in self._hosted]
        calls = [c for c in self._waiting if c.request.id == result.call_id and c not in taken]
        if not calls:
            reason = f"A reply holds the result of a call that was not seen ({result.call_id})."
            self._gaps.append(gap(step, reason))
            return
        call = max(calls, key=lambda one: one.step)
        for earlier in calls:
            if earlier.step < call.step and earlier.request.name == call.request.name:
                self._waiting.remove(earlier)
        self._hosted.append((call, result))

    def _tool_call(
        self, call: _Requested, result: Message | None, failed: bool | None = None
    ) -> ToolCall:
        """Make a call's event. Unless `failed` says how it went, its result's wording does."""
        if failed is None and result:
            failed = reads_as_failure(result.content, self.error_pattern)
        step, request = call.step, call.request
        text, images = (result.content, result.images) if result else (None, ())
        error, kind = None, None
        if request.problem:
            text, error, kind = None, text or request.problem, ToolErrorKind.MALFORMED_ARGUMENTS
        elif failed:
            text, error, kind = None, as_error(text or ""), ToolErrorKind.FAILED
        asked = (request.id, request.name, request.arguments, request.raw)
        return ToolCall(step, *asked, text, error, kind, images)

    def _close(self, call: _Requested, event: ToolCall) -> ToolCall:
        call.answered_at, call.result = self._indexed, event.message
        self._waiting.remove(call)
        self._index(event)
        return event

    def _close_from_request(self, call: _Requested, result: Message) -> ToolCall:
        event = self._tool_call(call, result)
        if result.call_id and result.call_id != event.call_id:  # a client may make its own
            event = replace(event, call_id=result.call_id)
        if not is_offered(event.name, call.offered) and not call.request.problem:
            error = event.error or event.result
            event = replace(event, result=None, error=error, fault=ToolErrorKind.UNKNOWN_TOOL)
        call.answered_at, call.result, call.is_from_request = self._indexed, result, True
        self._waiting.remove(call)
        self._indexed += 1  # later requests find it through its call, not by its id
        return event

    def _call_answered_by(
        self, result: Message, last_calls: list[tuple[str, _Requested]]
    ) -> _Requested | None:
        """Look among the last reply's calls first, as a client may reuse ids or make its own."""
        for index, (id, _) in enumerate(last_calls):
            if id == result.call_id or not result.call_id:
                return last_calls.pop(index)[1]
        if not result.call_id:
            return None
        return next((one for one in self._waiting if one.request.id == result.call_id), None)

    def _find(
        self, messages: Sequence[Message], index: int, purpose: str, used: Counter[object]
    ) -> int | None:
        """Find a message's position. `used` counts the equal ones that the request has passed."""
        key = (purpose, identity(messages[index]))
        equal, first = self._positions.get(key, []), used[key]
        if first >= len(equal):
            used[key] += 1
            return None
        chosen = first if first == len(equal) - 1 else self._choose(equal, first, messages, index)
        used[key] = chosen + 1
        return equal[chosen]

    def _choose(self, equal: list[int], first: int, messages: Sequence[Message], index: int) -> int:
        """Choose among equal replies: the `first`, unless the history has lost its beginning.

        A call's id tells, unless it was reused. Else a request's last reply is one that still
        waits for a result, and any other is one that had the results which follow it.
        """
        requests = messages[index].requests
        if not requests:
            return first
        later = range(index + 1, len(messages))
        likely = self._by_call_id.get(requests[0].id, [])
        if len(likely) != 1:
            is_last = not any(messages[at].role == "assistant" for at in later)
            likely = [call.asked_at for call in self._waiting] if is_last else []
        for position in likely:
            number = bisect_left(equal, position, first)
            if equal[number : number + 1] == [position]:
                return number
        results = []
        for at in later:
            if messages[at].role != "tool":
                break
            results.append(messages[at].content)
        recent = range(max(first + 1, len(equal) - len(messages)), len(equal))
        for number in chain([first], recent) if results else ():
            calls = self._requested.get(equal[number], ())
            if sorted(one.result.content for one in calls if one.result) == sorted(results):
                return number
        return first


def identity(message: Message) -> object:
    """Return what stays equal when a client repeats a message with other ids, text or spaces."""
    if message.role == "tool":
        return message.call_id or (message.role, message.content)
    if message.requests:
        return tuple((r.name, jsontext.canonical(r.arguments)) for r in message.requests)
    return message.role, message.content.strip(), message.images


def _best_match(call: ToolCall, among: Iterable[_Requested]) -> _Requested | None:
    def likeness(one: _Requested) -> tuple[bool, bool, int]:
        return one.request.id == call.call_id, one.request.arguments == call.arguments, one.step

    return max((one for one in among if one.request.name == call.name), key=likeness, default=None)
