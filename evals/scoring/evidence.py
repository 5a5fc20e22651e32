"""What a judge is shown of a trial, and how that is cut to fit its context."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

from evals.core.events import AGENT, EMBEDDING, RETRIEVAL, Said
from evals.core.messages import Message
from evals.core.task import Task
from evals.core.trace import Trace
from evals.util import jsontext
from evals.util.jsontext import JsonObject

_SPEAKERS = {"user": "user", "assistant": "agent"}
_NEVER_CUT = ("reference_answer", "answer")
_SHORTEST_KEPT = 200


def trial_json(task: Task, trace: Trace) -> JsonObject:
    """Write all that a trial shows. Empty parts are left out, which keeps recordings valid."""
    calls = [
        {
            "step": call.step,
            "tool": call.name,
            "arguments": call.arguments,
            "result": call.message.content,
        }
        for call in trace.tool_calls
    ]
    said = [event for event in trace.events if isinstance(event, Said)]
    retrieved = [event.message.content for event in said if event.purpose == RETRIEVAL]
    record = {
        "input": task.asked,
        "attachments": [m.content or m.attachment for m in trace.messages if m.attachment],
        "reference_answer": task.expected,
        "retrieved": retrieved,
        "prompts": None if retrieved else _prompts_with_documents(task, trace),
        "tool_calls": calls,
        "conversation": list(_turns(trace)) if task.turns or task.user else None,
        "not_recorded": list(dict.fromkeys(trace.gaps)),
    }
    return {key: value for key, value in record.items() if value} | {"answer": trace.output}


def _prompts_with_documents(task: Task, trace: Trace) -> list[str]:
    """List what an agent that retrieves wrote to its model, as the documents may stand there."""
    retrieves = task.expected_context or any(e.purpose == EMBEDDING for e in trace.events)
    if not retrieves:
        return []
    own = {message.content for message in task.messages}
    said = [e.message for e in trace.events if isinstance(e, Said) and e.purpose == AGENT]
    return [m.content for m in said if m.content not in own and not m.attachment]


def _turns(trace: Trace) -> Iterator[JsonObject]:
    """Yield what was said after the input."""
    for event in trace.events:
        message = event.message if event.step and event.purpose == AGENT else None
        if message and message.answer and message.role in _SPEAKERS:
            yield {"step": event.step, _SPEAKERS[message.role]: message.answer}


def files_of(trace: Trace) -> list[Message]:
    """List the images and PDFs of the attachments and then of the tools, each with its name."""
    named = [(m.attachment, m.images) for m in trace.messages if m.attachment]
    named += [(f"the image from {c.name} at step {c.step}", c.images) for c in trace.tool_calls]
    return [Message("user", images=(url,), attachment=name) for name, urls in named for url in urls]


def cut_to(record: JsonObject, room: int) -> JsonObject:
    """Cut the middle out of the longest texts, until the record has about `room` characters."""

    def with_texts_of(length: int) -> JsonObject:
        return {k: v if k in _NEVER_CUT else _cut(v, length) for k, v in record.items()}

    def size(length: int) -> int:
        return len(jsontext.show(with_texts_of(length)))

    if len(jsontext.show(record)) <= room:
        return record
    lengths = range(_SHORTEST_KEPT, max(room, _SHORTEST_KEPT + 1), _SHORTEST_KEPT)
    fitting = bisect_right(lengths, room, key=size)
    return with_texts_of(lengths[max(fitting - 1, 0)])


def _cut(value: Any, length: int) -> Any:
    if isinstance(value, dict):
        return {key: _cut(item, length) for key, item in value.items()}
    if isinstance(value, list):
        return [_cut(item, length) for item in value]
    if not isinstance(value, str) or len(value) <= length:
        return value
    half = length // 2
    return f"{value[:half]}[… {len(value) - 2 * half:,} characters cut …]{value[-half:]}"
