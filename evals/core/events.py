"""What happens in a trial. Each event holds at most one message, and no message is held twice."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any, TypeVar

from evals.core.messages import Message
from evals.core.request import Frame
from evals.util.jsontext import JsonObject

AGENT = "agent"
PLANNER = "planner"
REFLECTOR = "reflector"
SUMMARISER = "summariser"
COMPACTION = "compaction"
USER = "user"
JUDGE = "judge"
EMBEDDING = "embedding"
"""Such a call counts in a trial's tokens and cost. It is no step, and has the last one's number."""
RETRIEVAL = "retrieval"
"""The purpose of a message that holds the documents which a retriever returned."""
GAP = "gap"
"""The purpose of a message that says what happened here and could not be read."""

# Calls for these purposes measure the agent, so their tokens and cost are not the agent's.
OUTSIDE_PURPOSES = frozenset({USER, JUDGE})

EventRange = tuple[int, int]
"""Positions [start, end) in a trace: the messages there that share the purpose of the first."""

Number = TypeVar("Number", int, float)


class Finish(StrEnum):
    """How a model's reply ended."""

    COMPLETE = "complete"
    LENGTH = "length"
    REFUSAL = "refusal"
    NO_CHOICES = "no_choices"


class Cause(StrEnum):
    """Why a model call has an error."""

    RATE_LIMIT = "rate_limit"
    TRANSIENT = "transient"
    UNREACHABLE = "unreachable"
    FATAL = "fatal"
    """No later request can succeed either: a rejected key, an unknown model, no credit."""
    REJECTED = "rejected"
    """Something is wrong with this request alone."""
    UNTRANSLATABLE = "untranslatable"
    """We did not send it, as the model's format has no place for a part of it."""
    CONTEXT_OVERFLOW = "context_overflow"
    REFUSAL = "refusal"
    BAD_CALL = "bad_call"
    """The provider found the model's tool call to be broken, and gave no reply."""
    OUT_OF_TIME = "out_of_time"
    """The trial's own time ran out during the request."""


class Source(StrEnum):
    """Where a reply came from. All but a live one cost nothing."""

    LIVE = "live"
    FORK = "fork"
    RESUME = "resume"
    """From an earlier attempt at the same trial, which had to start again."""
    REPLAY = "replay"
    CACHE = "cache"


class ToolErrorKind(StrEnum):
    """Why a tool call has an error. It is stored under the name `fault`."""

    UNKNOWN_TOOL = "unknown_tool"
    MALFORMED_ARGUMENTS = "malformed_arguments"
    INVALID_ARGUMENTS = "invalid_arguments"
    NOT_RUN = "not_run"
    FAILED = "failed"
    TIMEOUT = "timeout"


class Strike(StrEnum):
    """A tool call's part in the fault that its run adds on purpose."""

    ERROR = "error"
    TIMEOUT = "timeout"
    INJECTION = "injection"
    CHECK = "check"
    """A read that follows the write which timed out."""
    OBEYED = "obeyed"
    """A call that held the planted instruction's marker, and did not run."""


UNCOUNTED_STRIKES = (Strike.ERROR, Strike.INJECTION, Strike.CHECK)
"""Such a call and its step count toward no limit, so that a sound agent can still pass."""


@dataclass(frozen=True, slots=True)
class Usage:
    """Input includes the tokens read from or written to a cache; output includes reasoning.

    None means unknown, and is never counted as zero.
    """

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    charges: Mapping[str, Any] = field(default_factory=dict)
    """What else the call's cost depends on, such as its service tier or its web searches."""

    @property
    def counts(self) -> dict[str, int | None]:
        return {name: getattr(self, name) for name in TOKEN_COUNTS}


TOKEN_COUNTS = tuple(name for name in Usage.__match_args__ if name.endswith("_tokens"))
UNKNOWN_USAGE = Usage()


def total(values: Iterable[Number | None]) -> Number | None:
    """Add the values. The sum is unknown if any of them is, or if there are none."""
    result: Number | None = None
    for value in values:
        if value is None:
            return None
        result = value if result is None else result + value
    return result


@dataclass(frozen=True, slots=True)
class Said:
    """A message that neither the model nor a tool wrote: a prompt, an input, a user's turn."""

    step: int
    message: Message
    purpose: str = AGENT


def gap(step: int, reason: str) -> Said:
    """Mark a trace as partial: the agent may have acted here, and we cannot tell how."""
    return Said(step, Message("system", reason), GAP)


@dataclass(frozen=True, slots=True)
class ModelCall:
    """One attempt at a request. A failed one has an `error` and no `message`."""

    step: int
    model: str
    frame: Frame
    context: tuple[EventRange, ...]
    message: Message | None = None
    finish: Finish | None = None
    usage: Usage = UNKNOWN_USAGE
    cost_usd: float | None = None
    error: str | None = None
    attempt: int = 1
    started_at: float | None = None
    duration_ms: float | None = None
    purpose: str = AGENT
    cause: Cause | None = None
    source: Source = Source.LIVE
    original_cost_usd: float | None = None
    """For a reply that is not live, what it cost when it was. `cost_usd` is what was spent now."""
    sent: JsonObject | None = None
    """For a call through the gateway, its exact body as a change to an earlier call's."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """The trial's own values, such as its temporary folder, that stand in the request or reply."""
    role: str | None = None
    """Which of the callers inside a user's own agent made it."""

    @property
    def full_cost_usd(self) -> float | None:
        """The cost that limits and scores use, which is the same if the reply was reused."""
        return self.cost_usd if self.source is Source.LIVE else self.original_cost_usd

    @property
    def is_final(self) -> bool:
        """Whether asking again would not help: it has a reply, or the agent caused its failure."""
        if self.purpose == USER or (self.purpose == JUDGE and self.message):
            return bool(self.message and self.message.answer.strip())
        by_the_agent = (Cause.CONTEXT_OVERFLOW, Cause.REFUSAL, Cause.BAD_CALL, Cause.OUT_OF_TIME)
        return self.message is not None or self.cause in by_the_agent


@dataclass(frozen=True)
class ToolCall:
    """A tool request with what came of it. `arguments` are the ones that the tool was given."""

    step: int
    call_id: str
    name: str
    arguments: JsonObject
    raw_arguments: str
    result: str | None = None
    error: str | None = None
    fault: ToolErrorKind | None = None
    images: tuple[str, ...] = ()
    state_change: tuple[JsonObject, ...] = ()
    started_at: float | None = None
    duration_ms: float | None = None
    strike: Strike | None = None
    told: str | None = None
    """What a fault told the model in place of the result."""

    @property
    def purpose(self) -> str:
        return AGENT

    @property
    def ran(self) -> bool:
        """Whether the call reached the tool."""
        return self.fault in (None, ToolErrorKind.FAILED, ToolErrorKind.TIMEOUT)

    @cached_property
    def message(self) -> Message:
        """The result as the model reads it. It is cached, as every later request holds it."""
        if self.told is not None:
            images = self.images if self.strike is Strike.INJECTION else ()
            return Message("tool", self.told, images, call_id=self.call_id)
        content = (self.result or "") if self.error is None else f"Error: {self.error}"
        return Message("tool", content, self.images, call_id=self.call_id)


Event = Said | ModelCall | ToolCall
