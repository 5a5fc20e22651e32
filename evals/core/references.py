"""Turning a request's messages into spans of a trace, for requests that our loop did not make."""

from collections.abc import Sequence

from evals.core.events import AGENT, Event, Said, Span
from evals.core.messages import Message


def refer(
    events: Sequence[Event], messages: Sequence[Message], step: int, purpose: str = AGENT
) -> tuple[list[Said], tuple[Span, ...]]:
    """The messages that the trace lacks, and the spans of them all once those are appended."""
    known: dict[object, list[int]] = {}
    for position, event in enumerate(events):
        if event.purpose == purpose and (held := event.message):
            known.setdefault(_identity(held), []).append(position)
    new: list[Said] = []
    spans: list[Span] = []
    for message in messages:
        if places := known.get(_identity(message)):
            position = places.pop(0)
        else:
            position = len(events) + len(new)
            new.append(Said(step, message, purpose))
        start = spans.pop()[0] if spans and spans[-1][1] == position else position
        spans.append((start, position + 1))
    return new, tuple(spans)


def _identity(message: Message) -> object:
    """Frameworks write a tool's result one way in its span and another in the next request."""
    if message.role == "tool" and message.call_id:
        return message.call_id
    return (
        message.role,
        message.content,
        message.images,
        tuple((r.id, r.name) for r in message.requests),
    )
