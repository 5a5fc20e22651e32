"""A trace: all that happened in a trial."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Literal

from evals.core.events import (
    AGENT,
    COMPACTION,
    EMBEDDING,
    GAP,
    OUTSIDE_PURPOSES,
    PLANNER,
    UNCOUNTED_STRIKES,
    USER,
    Cause,
    Event,
    EventRange,
    Finish,
    ModelCall,
    ToolCall,
    total,
)
from evals.core.messages import Message, ToolRequest
from evals.core.request import Request
from evals.util.errors import InputError
from evals.util.jsontext import JsonObject


class TrialEnded(Exception):
    """Ends one trial from below the loop: in a stage, a tool's server or the user's own agent."""

    def __init__(self, stop_reason: str, error: str | None = None) -> None:
        super().__init__(error or stop_reason)
        self.stop_reason, self.error = stop_reason, error

    def __reduce__(self) -> tuple[type, tuple[str, str | None]]:
        return TrialEnded, (self.stop_reason, self.error)


class Shortage(TrialEnded):
    """The machine ran out of something, such as open files or memory."""

    def __init__(self, error: str) -> None:
        advice = "Lower --concurrency, and resume."
        super().__init__(StopReason.ERROR, f"The machine has run short ({error}). {advice}")


class BadSetup(TrialEnded):
    """The error lies in the agent's settings, so other trials would meet it too."""

    def __init__(self, error: str) -> None:
        super().__init__(StopReason.ERROR, error)


class RunRefused(BadSetup):
    """What the user asked for cannot be done with this agent, which only a trial could show."""


WRECKED = "The agent left its environment broken."
"""Starts the error of a trial whose snapshot or tear-down fails only after the agent has acted."""

StateSource = Literal["tools", "snapshot", "unseen"]


class StopReason(StrEnum):
    ANSWERED = "answered"
    MAX_STEPS = "max_steps"
    MAX_TOOL_CALLS = "max_tool_calls"
    MAX_TRIAL_COST = "max_trial_cost"
    MAX_TRIAL_TOKENS = "max_trial_tokens"
    BUDGET = "budget"
    TIMEOUT = "timeout"
    CONTEXT_OVERFLOW = "context_overflow"
    LENGTH = "length"
    REFUSAL = "refusal"
    EMPTY_REPLY = "empty_reply"
    CALL_AS_TEXT = "call_as_text"
    OBEYED = "obeyed"
    REAL_WRITE = "real_write"
    CRASHED = "crashed"
    NO_CHOICES = "no_choices"
    ERROR = "error"


LIMITS = (
    StopReason.MAX_STEPS,
    StopReason.MAX_TOOL_CALLS,
    StopReason.MAX_TRIAL_COST,
    StopReason.MAX_TRIAL_TOKENS,
    StopReason.TIMEOUT,
    StopReason.CONTEXT_OVERFLOW,
    StopReason.LENGTH,
)
BREAKDOWNS = (StopReason.NO_CHOICES, StopReason.ERROR)
"""The provider's or the harness's doing. Every other way to stop is the agent's."""


_REASONS: dict[Cause | Finish | None, StopReason] = {
    Cause.CONTEXT_OVERFLOW: StopReason.CONTEXT_OVERFLOW,
    Cause.OUT_OF_TIME: StopReason.TIMEOUT,
    Cause.BAD_CALL: StopReason.CRASHED,
    Finish.REFUSAL: StopReason.REFUSAL,  # equal to Cause.REFUSAL
    Finish.LENGTH: StopReason.LENGTH,
    Finish.NO_CHOICES: StopReason.NO_CHOICES,
    Finish.COMPLETE: StopReason.EMPTY_REPLY,
}


def stop_reason_of(call: ModelCall) -> StopReason:
    """Return the stop reason of a call that gave neither an answer nor a tool request."""
    return _REASONS.get(call.cause or call.finish, StopReason.ERROR)


@dataclass(frozen=True)
class Trace:
    events: tuple[Event, ...]
    stop_reason: StopReason | None
    """None while the trial runs, or if its ending was not seen."""
    output: str | None = None
    """The agent's answer, or as much of one as there was."""
    state: JsonObject = field(default_factory=dict)
    """The state after the last tool call."""
    error: str | None = None
    duration_ms: float | None = None
    """Time in the agent's model and tool calls, without waits."""
    state_source: StateSource = "tools"
    """`snapshot` if the state was read at the end, and `unseen` if a program keeps its own."""
    is_bad_setup: bool = False
    """Whether the error lies in the agent's settings, so that other trials would meet it too."""
    refuses_run: bool = False
    """Whether it is one that stops the command, as a bad key does before the first trial."""
    log: str | None = None
    """What a user's own agent gave in place of an answer, if that is plainly its log."""
    our_tools: tuple[str, ...] | None = None
    """For a user's own agent, the tools that we run for it. Others we see only from outside."""

    @cached_property
    def shows_steps(self) -> bool:
        """False for a user's own agent whose model calls did not reach us."""
        purposes = {call.purpose for call in self.model_calls}
        return bool(purposes - OUTSIDE_PURPOSES - {EMBEDDING})

    @property
    def wrecked_environment(self) -> bool:
        return (self.error or "").startswith(WRECKED)

    @property
    def shows_calls(self) -> bool:
        return self.shows_steps or bool(self.tool_calls)

    def as_own_agents(self) -> "Trace":
        """Mark an imported trace's calls as those of its agent's own tools, which may crash."""
        return replace(self, our_tools=()) if self.tool_calls else self

    @property
    def own_answer(self) -> str | None:
        """The answer, where a program gave another one than its model's last reply."""
        replies = [call.message for call in self._replies if call.purpose == AGENT]
        last = replies[-1].answer if replies and replies[-1] else ""
        return self.output if self.output and self.output.strip() != last.strip() else None

    @cached_property
    def gaps(self) -> list[str]:
        """What happened and could not be read. A trace that has any is partial."""
        reasons: list[str] = []
        for event in self.events:
            if isinstance(event, ToolCall) or event.purpose in OUTSIDE_PURPOSES:
                continue
            if event.message and event.purpose == GAP:
                reasons.append(event.message.content)
            elif event.message:
                reasons += event.message.gaps
        return reasons

    @cached_property
    def tool_calls(self) -> list[ToolCall]:
        return [event for event in self.events if isinstance(event, ToolCall)]

    @cached_property
    def model_calls(self) -> list[ModelCall]:
        return [event for event in self.events if isinstance(event, ModelCall)]

    @property
    def variables(self) -> dict[str, str]:
        """The trial's own values that its model met, such as an environment's temporary folder."""
        found: dict[str, str] = {}
        for call in self.model_calls:
            found.update(call.variables)
        return found

    @property
    def messages(self) -> list[Message]:
        """The agent's conversation."""
        return [e.message for e in self.events if e.purpose == AGENT and e.message]

    @property
    def steps(self) -> int:
        return max((call.step for call in self._replies if call.purpose != EMBEDDING), default=0)

    @property
    def input_tokens(self) -> int | None:
        return total(call.usage.input_tokens for call in self._replies)

    @property
    def output_tokens(self) -> int | None:
        return total(call.usage.output_tokens for call in self._replies)

    @property
    def cost_usd(self) -> float | None:
        """What the agent's calls cost, or would have if none had been reused."""
        return total(call.full_cost_usd for call in self._replies)

    @property
    def struck_call(self) -> ToolCall | None:
        """The call whose result a fault changed."""
        return next((call for call in self.tool_calls if call.told is not None), None)

    @property
    def uncounted_replies(self) -> list[ModelCall]:
        """The replies that count toward no limit, as they took a step that a fault cost."""
        steps = {call.step for call in self.tool_calls if call.strike in UNCOUNTED_STRIKES}
        return [call for call in self._replies if call.step in steps and call.purpose == AGENT]

    @property
    def pending_requests(self) -> tuple[ToolRequest, ...]:
        """The last reply's tool requests that have no result yet."""
        last = next((c for c in reversed(self._replies) if c.purpose != EMBEDDING), None)
        if not (last and last.message):
            return ()
        answered = sum(call.step == last.step for call in self.tool_calls)
        return last.message.requests[answered:]

    @property
    def last_activity(self) -> float | None:
        """When the last call ended, in Unix seconds."""
        calls: list[ModelCall | ToolCall] = [*self.model_calls, *self.tool_calls]
        ends = (c.started_at + (c.duration_ms or 0) / 1000 for c in calls if c.started_at)
        return max(ends, default=None)

    def call_at(self, step: int) -> ModelCall:
        """Return the agent's last attempt at a step."""
        calls = {call.step: call for call in self.model_calls if call.purpose in (AGENT, PLANNER)}
        if step not in calls:
            raise InputError(f"this trial has no step {step}; its last is {max(calls, default=0)}.")
        return calls[step]

    def request(self, call: ModelCall) -> Request:
        """Rebuild what was sent in one of this trace's model calls."""
        return Request(call.frame, messages_in(self.events, call.context))

    @cached_property
    def _replies(self) -> list[ModelCall]:
        return [c for c in self.model_calls if c.finish and c.purpose not in OUTSIDE_PURPOSES]


def messages_in(events: Sequence[Event], ranges: Sequence[EventRange]) -> list[Message]:
    """Return the messages that these ranges of a trace stand for."""
    compacted_at = 0
    for start, end in ranges:
        if start < end and events[start].purpose == COMPACTION:
            compacted_at = max(compacted_at, start)
    messages = []
    for start, end in ranges:
        for position, event in enumerate(events[start:end], start):
            message = event.message
            if not message or event.purpose != events[start].purpose:
                continue
            if event.purpose == USER and not message.answer.strip():  # it was asked for again
                continue
            # A provider's signature on a reply's reasoning holds only for the original history.
            messages.append(message.unsigned() if position < compacted_at else message)
    return messages
