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
from evals.traces.roles import is_handoff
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
    role: str | None = None
    """Who took the step, if the trial has several roles."""

    @property
    def reply(self) -> ModelCall | None:
        for event in self.events:
            if isinstance(event, ModelCall) and event.finish and event.purpose in (AGENT, PLANNER):
                return event
        return None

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
        """Time in the agent's model and tool calls. Time in which several ran counts once."""
        without_start, periods = [], []
        for event in self.events:
            if isinstance(event, Said) or event.purpose in OUTSIDE_PURPOSES:
                continue
            if event.duration_ms is not None and event.started_at:
                periods.append((event.started_at * 1000, event.duration_ms))
            elif event.duration_ms is not None:
                without_start.append(event.duration_ms)
        if not (periods or without_start):
            return None
        spent, counted_until = sum(without_start), 0.0
        for start, length in sorted(periods):
            overlap = max(counted_until - start, 0)
            spent += max(length - overlap, 0)
            counted_until = max(counted_until, start + length)
        return spent


def steps_of(record: TrialRecord) -> list[Step]:
    """Group a trial's events by step. A judge's calls join the last step."""
    events = record.trace.events
    numbers = [event.step for event in events]
    callers: dict[int, int] = {}
    for position, caller in _replies_of_sub_agents(events):
        callers[events[position].step] = caller
        for earlier in _new_messages(events, position):
            numbers[earlier] = events[position].step
    roles = {call.step: call.role for call in record.trace.model_calls if call.role}
    if len(set(roles.values())) < 2:
        roles = {}
    else:
        for position, step in _first_uses_of_prompts(events).items():
            numbers[position] = step
    last = max((event.step for event in events if event.purpose != JUDGE), default=0)
    grouped: dict[int, list[Event]] = defaultdict(list)
    for number, event in zip(numbers, events, strict=True):
        grouped[last if event.purpose == JUDGE else number].append(event)
    steps = []
    for number in sorted(grouped):
        findings = [finding for finding in record.findings if finding.step == number]
        steps.append(
            Step(number, grouped[number], findings, callers.get(number), roles.get(number))
        )
    return steps


def _first_uses_of_prompts(events: Sequence[Event]) -> dict[int, int]:
    """Map the position of each role's system prompt to the first step that sent it."""
    steps: dict[int, int] = {}
    for call in events:
        if not (isinstance(call, ModelCall) and call.purpose == AGENT and call.context):
            continue
        start, end = call.context[0]
        for position in range(start, end):
            message = events[position].message
            if not (message and message.role == "system"):
                break
            steps.setdefault(position, call.step)
    return steps


def _replies_of_sub_agents(events: Sequence[Event]) -> Iterator[tuple[int, int]]:
    """Yield the position of each reply of a sub-agent, with the step that called the sub-agent.

    A sub-agent's conversation begins while a tool call of another runs. So a chain's later stage
    is none, and nor is a guardrail that began beside the first call.
    """
    results = {}
    for position, event in enumerate(events):
        if not isinstance(event, ToolCall) or is_handoff(event.name, event.arguments):
            continue
        if event.result is not None or event.error:
            results[event.step] = position

    def end(replies: list[int]) -> int:
        return results.get(events[replies[-1]].step, replies[-1])

    under_way: list[list[int]] = []
    for replies in _conversations(events):
        first = replies[0]
        under_way = [other for other in under_way if end(other) > first]
        for other in under_way:
            calling = events[other[bisect_left(other, first) - 1]]
            if results.get(calling.step, -1) > first and not _overlap(calling, events[first]):
                yield from ((position, calling.step) for position in replies)
                break
        under_way.append(replies)


def _overlap(earlier: Event, later: Event) -> bool:
    """Return whether a model call is known to have begun before another had its reply."""
    match earlier, later:
        case ModelCall(started_at=float(start), duration_ms=float(ms)), ModelCall(
            started_at=float(then)
        ):
            return then < start + ms / 1000
    return False


def _conversations(events: Sequence[Event]) -> list[list[int]]:
    """Group the positions of the agent's replies. Each joins the last one that its request held."""
    conversations: list[list[int]] = []
    replies: list[int] = []
    conversation_of: dict[int, list[int]] = {}
    for position, call in enumerate(events):
        if not (isinstance(call, ModelCall) and call.purpose == AGENT and call.message):
            continue
        if not any(start < end for start, end in call.context):  # its request was not recorded
            continue
        held = []
        for start, end in call.context:
            last = bisect_left(replies, end) - 1
            if last >= 0 and replies[last] >= start:
                held.append(replies[last])
        if held:
            conversation = conversation_of[max(held)]
        else:
            conversation = []
            conversations.append(conversation)
        conversation.append(position)
        conversation_of[position] = conversation
        replies.append(position)
    return conversations


def _new_messages(events: Sequence[Event], position: int) -> Iterator[int]:
    """Yield the positions of the messages that came with the request at this one."""
    call = events[position]
    ranges = call.context if isinstance(call, ModelCall) else ()
    for earlier in reversed(range(position)):
        is_in_request = any(start <= earlier < end for start, end in ranges)
        if not (isinstance(events[earlier], Said) and is_in_request):
            return
        yield earlier


def asides_of(message: Message) -> Iterator[tuple[str, str]]:
    """Yield what a reply holds besides its answer, each part with its label."""
    _, written = split_reasoning(message.content[message.commentary :])
    thoughts = dict.fromkeys(filter(None, [message.reasoning, written]))
    if thoughts:
        yield "thinking", "\n".join(thoughts)
    commentary = message.content[: message.commentary].strip()
    if commentary:
        yield "commentary", commentary
    for reason in message.gaps:
        yield "not read", reason


def no_result(record: TrialRecord) -> str:
    """Return the words for a call that has neither a result nor an error."""
    if record.task.tools is not None:
        return "Recorded, and not run."
    return "No result came back."


def told_text(call: ToolCall) -> str:
    """Return what a fault told the model, without repeating a result that it only added to."""
    told = call.told or ""
    if call.result and told.startswith(call.result):
        return f"The result, and then: {told.removeprefix(call.result).strip()}"
    return told


def call_label(call: ToolCall | ToolRequest) -> str:
    return "handoff" if is_handoff(call.name, call.arguments) else "call"


def call_text(call: ToolCall | ToolRequest) -> str:
    if isinstance(call, ToolCall) and call.fault is ToolErrorKind.MALFORMED_ARGUMENTS:
        return f"{call.name} {call.raw_arguments}".strip()
    if isinstance(call, ToolRequest) and call.problem:
        return f"{call.name} {call.raw}".strip()
    arguments = (f"{name}={jsontext.show(value)}" for name, value in call.arguments.items())
    return f"{call.name}({', '.join(arguments)})"
