"""A trial's events grouped by step, as every view of a trace shows them."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evals.core.events import (
    AGENT,
    JUDGE,
    OUTSIDE_PURPOSES,
    PLANNER,
    Event,
    ModelCall,
    Said,
    ToolCall,
    ToolErrorKind,
)
from evals.core.messages import Message, ToolRequest
from evals.core.results import Finding, TrialRecord
from evals.util import jsontext
from evals.util.reasoning import split_reasoning


@dataclass(frozen=True, slots=True)
class Step:
    number: int
    """0 for the messages before the first model call."""
    events: list[Event]
    findings: list[Finding]
    caller: int | None = None
    """For a sub-agent's step, the step after which the sub-agent began."""

    @property
    def reply(self) -> ModelCall | None:
        calls = (e for e in self.events if isinstance(e, ModelCall))
        return next(
            (call for call in calls if call.finish and call.purpose in (AGENT, PLANNER)), None
        )

    @property
    def text(self) -> str:
        return self.reply.message.answer if self.reply and self.reply.message else ""

    @property
    def calls(self) -> list[ToolCall]:
        return [event for event in self.events if isinstance(event, ToolCall)]

    @property
    def unanswered(self) -> list[ToolRequest]:
        """The reply's requests that have no tool call yet."""
        requests = self.reply.message.requests if self.reply and self.reply.message else ()
        waiting = list(requests)
        for call in self.calls[: len(requests)]:
            waiting.remove(next((r for r in waiting if r.id == call.call_id), waiting[0]))
        return waiting

    @property
    def duration_ms(self) -> float | None:
        """Of the agent's model and tool calls. Time in which several ran counts once."""
        timed = [
            (event.started_at, event.duration_ms)
            for event in self.events
            if not isinstance(event, Said) and event.purpose not in OUTSIDE_PURPOSES
            if event.duration_ms is not None
        ]
        spent, reached = sum(length for start, length in timed if not start), 0.0
        for start, length in sorted((start * 1000, length) for start, length in timed if start):
            spent += max(length - max(reached - start, 0), 0)
            reached = max(reached, start + length)
        return spent if timed else None


def steps_of(record: TrialRecord) -> list[Step]:
    events = record.trace.events
    numbers = [event.step for event in events]
    callers: dict[int, int] = {}
    for position, caller in _sub_agents_replies(events):
        callers[events[position].step] = caller
        for earlier in _new_messages(events, position):
            numbers[earlier] = events[position].step
    last = max((event.step for event in events if event.purpose != JUDGE), default=0)
    grouped: dict[int, list[Event]] = defaultdict(list)
    for number, event in zip(numbers, events, strict=True):
        grouped[last if event.purpose == JUDGE else number].append(event)
    return [
        Step(n, grouped[n], [f for f in record.findings if f.step == n], callers.get(n))
        for n in sorted(grouped)
    ]


def _sub_agents_replies(events: Sequence[Event]) -> Iterator[tuple[int, int]]:
    """Their positions, each with its caller.

    A sub-agent's conversation begins while another is under way: that one waits for a tool's
    result, or goes on later. An agent that writes its prompt anew for each step has none.
    """
    conversations = _conversations(events)
    results = {e.step: position for position, e in enumerate(events) if isinstance(e, ToolCall)}

    def end(replies: list[int]) -> int:
        last = events[replies[-1]]
        asks = last.message and last.message.requests
        return results.get(last.step, len(events)) if asks else replies[-1]

    under_way: list[list[int]] = []
    for replies in conversations:
        under_way = [other for other in under_way if end(other) > replies[0]]
        if under_way:
            main = under_way[0]
            caller = events[main[bisect_left(main, replies[0]) - 1]].step
            yield from ((position, caller) for position in replies)
        under_way.append(replies)


def _conversations(events: Sequence[Event]) -> list[list[int]]:
    """The positions of the agent's replies. Each joins the last reply that its request held."""
    conversations: list[list[int]] = []
    positions: list[int] = []
    joined: list[list[int]] = []
    for position, call in enumerate(events):
        if not (isinstance(call, ModelCall) and call.purpose == AGENT and call.message):
            continue
        if not any(start < end for start, end in call.context):  # its request was not recorded
            continue
        latest = ((start, bisect_left(positions, end) - 1) for start, end in call.context)
        held = [index for start, index in latest if index >= 0 and positions[index] >= start]
        if not held:
            conversations.append([])
        joined.append(joined[max(held)] if held else conversations[-1])
        joined[-1].append(position)
        positions.append(position)
    return conversations


def _new_messages(events: Sequence[Event], position: int) -> Iterator[int]:
    """The positions of the messages that came with the request at this one."""
    call = events[position]
    spans = call.context if isinstance(call, ModelCall) else ()
    for earlier in reversed(range(position)):
        if not (isinstance(events[earlier], Said) and any(a <= earlier < b for a, b in spans)):
            return
        yield earlier


def asides_of(message: Message) -> Iterator[tuple[str, str]]:
    """What a reply holds besides its answer, each with its label."""
    written = split_reasoning(message.content[message.commentary :])[1]
    if thinking := "\n".join(dict.fromkeys(filter(None, [message.reasoning, written]))):
        yield "thinking", thinking
    if commentary := message.content[: message.commentary].strip():
        yield "commentary", commentary


def no_result(record: TrialRecord) -> str:
    """What to say of a call that has neither a result nor an error."""
    if record.task.tools is not None:
        return "Recorded, and not run."
    return "No result came back."


def call_text(call: ToolCall | ToolRequest) -> str:
    if isinstance(call, ToolCall) and call.fault is ToolErrorKind.MALFORMED_ARGUMENTS:
        return f"{call.name} {call.raw_arguments}".strip()
    if isinstance(call, ToolRequest) and call.problem:
        return f"{call.name} {call.raw}".strip()
    arguments = (f"{name}={jsontext.show(value)}" for name, value in call.arguments.items())
    return f"{call.name}({', '.join(arguments)})"
