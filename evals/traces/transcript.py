"""Feeding the builder from a log that lists a conversation in order, each message once."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from evals.core.events import UNKNOWN_USAGE, Cause, Event, Finish, ModelCall, Said, Usage
from evals.core.messages import Message
from evals.core.request import Frame, ToolSchema
from evals.core.trace import StopReason, Trace
from evals.traces.builder import UNKNOWN_MODEL, TraceBuilder


class Transcript:
    def __init__(self, tools: tuple[ToolSchema, ...] = ()) -> None:
        self.events: list[Event] = []
        self.steps = 0
        self.turns: list[str] = []
        """What the user typed."""
        self.last_call: ModelCall | None = None
        self._builder = TraceBuilder(self.events)
        self._frame = Frame(tools=tools)
        self._context_start = 0
        self._output: str | None = None

    def say(self, message: Message, is_turn: bool = True) -> None:
        """Add a message that is no reply. One that a program wrote for the user is no turn."""
        self.events.append(Said(self.steps, message))
        if is_turn and message.role == "user":
            self.turns.append(message.content)

    def reply(
        self, message: Message, model: str | None, usage: Usage = UNKNOWN_USAGE, **fields: Any
    ) -> None:
        """Add a step. `fields` are other fields of its model call."""
        self.steps += 1
        fields.setdefault("finish", Finish.COMPLETE)
        self._add_call(self.steps, model, message=message, usage=usage, **fields)
        self.events += self._builder.hosted()
        self._output = message.content or self._output

    def fail(self, error: str) -> None:
        self._add_call(self.steps + 1, None, error=error, cause=Cause.REJECTED)

    def side_call(self, purpose: str, model: str | None, usage: Usage) -> None:
        """Add a model call that is no step, of which the log holds only the tokens."""
        call = ModelCall(self.steps, model or UNKNOWN_MODEL, self._frame, (), Message("assistant"))
        self.events.append(replace(call, finish=Finish.COMPLETE, usage=usage, purpose=purpose))

    def dispatch(self, message: Message) -> None:
        """Add tool calls that the agent's program made without asking a model."""
        self.say(message)
        self._builder.expect(max(self.steps, 1), message.requests)

    def result(self, result: Message, failed: bool | None = None, in_order: bool = False) -> None:
        call = self._builder.answered(result, failed, in_order)
        self.events.append(call or Said(self.steps, result))

    def no_more_results(self) -> None:
        self.events += self._builder.unanswered()

    def compact(self) -> None:
        """Note that later requests hold nothing of what came before."""
        self.no_more_results()
        self._context_start = len(self.events)

    def trace(self, stop_reason: StopReason | None = StopReason.ANSWERED) -> Trace:
        self.no_more_results()
        if self.last_call and self.last_call.error:
            return Trace(tuple(self.events), StopReason.ERROR, error=self.last_call.error)
        return Trace(tuple(self.events), stop_reason, self._output)

    def _add_call(self, step: int, model: str | None, **fields: Any) -> None:
        context = ((self._context_start, len(self.events)),)
        self.last_call = ModelCall(step, model or UNKNOWN_MODEL, self._frame, context, **fields)
        self.events.append(self.last_call)


def trace_of_messages(
    messages: Iterable[Message],
    model: str | None = None,
    stop_reason: StopReason = StopReason.ANSWERED,
    given: int = 0,
    tools: tuple[ToolSchema, ...] = (),
) -> Trace:
    """Build a chat's trace. Its first `given` messages were the input, whatever their roles."""
    transcript = Transcript(tools)
    for position, message in enumerate(messages):
        if message.role == "assistant" and position >= given:
            transcript.reply(message, model)
        elif message.role == "tool":
            transcript.result(message, in_order=True)
        else:
            transcript.say(message)
    return transcript.trace(stop_reason)
