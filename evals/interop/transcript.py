"""A trace that is built entry by entry, from a log that lists a conversation in order."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from evals.core.events import AGENT, Cause, Event, Finish, ModelCall, Said, ToolErrorKind, Usage
from evals.core.messages import Message, ToolRequest
from evals.core.request import Frame
from evals.core.results import Score
from evals.core.trace import StopReason, Trace
from evals.interop.imported import UNKNOWN, ImportedTrial, task_from
from evals.models.wire.parts import read_blocks
from evals.traces.builder import tool_call
from evals.util.jsontext import JsonObject

_UNFINISHED = Score(None, "the log ends before the agent's answer.", name="answered")


class Transcript:
    def __init__(self, frame: Frame | None = None) -> None:
        self.steps = 0
        self._frame = frame or Frame()
        self._events: list[Event] = []
        self._turns: list[str] = []
        self._waiting: list[tuple[int, ToolRequest]] = []
        self._context_start = 0
        self._last: ModelCall | None = None
        self._output: str | None = None

    def say(self, message: Message, is_turn: bool = True) -> None:
        """What a program puts in the user's mouth is no turn of the user's."""
        self._events.append(Said(self.steps, message))
        if is_turn and message.role == "user":
            self._turns.append(message.content)

    def reply(self, message: Message, model: str | None, usage: Usage, **details: Any) -> None:
        """`details` are other fields of the model call."""
        self.steps += 1
        self._last = self._call(self.steps, model, message=message, usage=usage, **details)
        self._waiting += [(self.steps, request) for request in message.requests]
        self._output = message.content or self._output

    def dispatch(self, message: Message) -> None:
        """Tool calls that the agent's program made without asking a model."""
        self.say(message)
        self._waiting += [(max(self.steps, 1), request) for request in message.requests]

    def aside(self, purpose: str, model: str | None, usage: Usage) -> None:
        """A model call that is no step, of which the log holds the tokens alone."""
        self._call(self.steps, model, message=Message("assistant"), usage=usage, purpose=purpose)

    def fail(self, error: str) -> None:
        self._last = self._call(
            self.steps + 1, None, error=error, cause=Cause.REJECTED, finish=None
        )

    def result(self, result: Message, failed: bool | None = None) -> None:
        """Where the log does not say whether the call `failed`, the result's text does."""
        asked = [one for one in self._waiting if one[1].id == result.call_id]
        if not asked:
            self.say(result)
            return
        step, request = newest = max(asked, key=lambda one: one[0])  # ids get reused
        self._waiting.remove(newest)
        call = tool_call(step, request, result.content, result.images)
        if failed and call.fault is None:
            call = replace(call, result=None, error=result.content, fault=ToolErrorKind.FAILED)
        elif failed is False and call.fault is ToolErrorKind.FAILED:
            call = replace(call, result=result.content, error=None, fault=None)
        self._events.append(call)

    def no_more_results(self) -> None:
        self._events += [tool_call(step, request, None) for step, request in self._waiting]
        self._waiting = []

    def compact(self) -> None:
        """Later requests hold nothing of what came before."""
        self.no_more_results()
        self._context_start = len(self._events)

    def trace(self, stop_reason: StopReason | None = StopReason.ANSWERED) -> Trace:
        self.no_more_results()
        if self._last and self._last.error:
            return Trace(tuple(self._events), StopReason.ERROR, error=self._last.error)
        return Trace(tuple(self._events), stop_reason, self._output)

    def trial(self, id: str, metadata: JsonObject, has_ended: bool | None = None) -> ImportedTrial:
        """Where the log does not say whether it `has_ended`, it has if its last reply answers."""
        if has_ended is None:
            reply = self._last and self._last.message
            has_ended = bool(reply and reply.content and not reply.requests)
        trace = self.trace(StopReason.ANSWERED if has_ended else None)
        scores = [] if trace.stop_reason else [_UNFINISHED]
        return ImportedTrial(task_from(id, self._turns), 1, trace, scores, metadata=metadata)

    def _call(self, step: int, model: str | None, **fields: Any) -> ModelCall:
        is_agents = fields.get("purpose", AGENT) == AGENT
        context = ((self._context_start, len(self._events)),) if is_agents else ()
        fields = {"finish": Finish.COMPLETE, **fields}
        call = ModelCall(step, model or UNKNOWN, self._frame, context, **fields)
        self._events.append(call)
        return call


def message_of(role: str, content: Any, call_id: Any = None) -> Message:
    """From text, or from parts of any provider's."""
    parts = [content] if isinstance(content, dict) and "text" in content else content
    data = {"role": role, "content": parts, "tool_call_id": call_id}
    return next(read_blocks(data), Message("user"))


def seconds_of(timestamp: Any) -> float | None:
    """Unix time. One with no zone is read as UTC, so that it is the same on every machine."""
    try:
        time = datetime.fromisoformat(timestamp)
    except (TypeError, ValueError):
        return None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
