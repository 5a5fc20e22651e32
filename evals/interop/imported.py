"""What an importer returns, and how it makes a trace from a list of chat messages."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from evals.core.events import Event, Finish, ModelCall, Said
from evals.core.messages import Message, ToolRequest
from evals.core.request import Frame, ToolSchema
from evals.core.results import Score
from evals.core.task import Task
from evals.core.trace import StopReason, Trace
from evals.review.labels import Label
from evals.traces.builder import tool_call
from evals.util.jsontext import JsonObject

UNKNOWN = "unknown"
NOT_RECORDED = "(not recorded)"


@dataclass(frozen=True, slots=True)
class ImportedTrial:
    task: Task
    repeat: int
    trace: Trace
    scores: Sequence[Score] = ()
    """The source's own. Where there are none, our scorers are applied."""
    judges: Sequence[str] = ()
    """The names of the scores that a judge gave."""
    label: Label | None = None
    metadata: JsonObject = field(default_factory=dict)
    """What the source says about the trace. It is stored in the task's, less what is empty."""


@dataclass(frozen=True, slots=True)
class ImportedRun:
    trials: Iterable[ImportedTrial]
    """An importer may make them as they are asked for, since its run is gone through once."""
    name: str | None = None
    model: str = UNKNOWN
    agent: JsonObject = field(default_factory=dict)
    dataset: str | None = None


def trace_of_messages(
    messages: Iterable[Message],
    model: str = UNKNOWN,
    stop_reason: StopReason = StopReason.ANSWERED,
    given: int = 0,
    tools: tuple[ToolSchema, ...] = (),
) -> Trace:
    """The first `given` messages were the input, whatever their roles."""
    events: list[Event] = []
    waiting: list[ToolRequest] = []
    frame, step, output = Frame(tools=tools), 0, None
    for position, message in enumerate(messages):
        if message.role == "assistant" and position >= given:
            step += 1
            events.append(
                ModelCall(step, model, frame, ((0, len(events)),), message, Finish.COMPLETE)
            )
            waiting, output = list(message.requests), message.content or output
        elif message.role == "tool" and waiting:
            # Ids get reused, so they are looked for within the step alone.
            request = next((r for r in waiting if r.id == message.call_id), waiting[0])
            waiting.remove(request)
            events.append(tool_call(step, request, message.content, images=message.images))
        else:
            events.append(Said(step, message))
    events += [tool_call(step, request, None) for request in waiting]
    return Trace(tuple(events), stop_reason, output)


def task_of(id: str, trace: Trace, expected: Any = None) -> Task:
    """A task for a trace that came without one: what the user said, turn by turn."""
    return task_from(id, [m.content for m in trace.messages if m.role == "user"], expected)


def task_from(id: str, turns: Iterable[str], expected: Any = None) -> Task:
    first, *later = [turn for turn in turns if turn.strip()] or [NOT_RECORDED]
    return Task(id=id, input=first, turns=later, expected=expected)


def numbered_repeats(trials: Iterable[ImportedTrial]) -> Iterator[ImportedTrial]:
    """Trials that share their task's id are its repeats."""
    repeats: Counter[str] = Counter()
    for trial in trials:
        repeats[trial.task.id] += 1
        yield replace(trial, repeat=repeats[trial.task.id])
