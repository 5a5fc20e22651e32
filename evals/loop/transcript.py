"""A conversation as plain text, for the stages that have a model read one."""

from collections.abc import Iterable

from evals.core.messages import Message
from evals.core.steps import call_text


def transcript(messages: Iterable[Message]) -> str:
    lines = []
    for message in messages:
        lines += [f"{message.role}: {message.content}"] if message.content else []
        lines += [f"assistant calls {call_text(request)}" for request in message.requests]
    return "\n".join(lines)
