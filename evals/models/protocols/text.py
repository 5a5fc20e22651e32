"""The `text` protocol, for models without tool calls: JSON between tags in the reply."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from evals.core.messages import Message
from evals.core.request import Request, ToolSchema
from evals.models.protocols.call_forms import CLOSE, FORM, OPEN
from evals.models.protocols.native import content, result_text, with_attachments
from evals.models.protocols.written_calls import find_calls
from evals.util import jsontext
from evals.util.jsontext import JsonObject

_INSTRUCTIONS = """\
You have access to the following tools:
<tools>{tools}</tools>

To call a tool, reply in exactly this form:
<tool_call>[{form}]</tool_call>
The result comes back in <tool_call_result> tags. Once you know enough, answer in plain text.\
"""

# Our tags, and the role markers of chat templates.
_MARKUP = re.compile(r"<(?=\s*+/?\s*+tool_call|\|\w+\|>)", re.I)


def instructions(tools: Sequence[ToolSchema]) -> str:
    listed = jsontext.show([tool.as_json() for tool in tools])
    return _INSTRUCTIONS.format(tools=listed, form=FORM) if tools else ""


def encode(request: Request) -> JsonObject:
    frame = request.frame
    messages: list[JsonObject] = []
    for role, group in groupby(_with_instructions(request), key=lambda message: message.role):
        if role == "tool":
            messages.append(_results(list(group), frame.vision))
        else:
            messages += map(_message, group)
    body = {"messages": messages, **frame.params}
    stop = body.pop("stop", [])
    if stop is None:  # `stop: null` is for models that refuse the parameter
        return body
    stops = [stop] if isinstance(stop, str) else list(stop)
    if frame.tools:
        stops.append(CLOSE)
    return {**body, "stop": stops} if stops else body


def decode(reply: Message, tools: Sequence[ToolSchema]) -> Message:
    """Read the calls. What follows them is dropped from the history: it is an invented result."""
    text = reply.content
    found = None if reply.requests else find_calls(text, tools)
    if found is None:
        return reply
    written = text[: found.end]
    if text.startswith(OPEN, found.start) and not written.endswith(CLOSE):
        written += CLOSE  # generation stopped before it
    before = text[: found.start].strip()
    return replace(reply, content=before, requests=found.requests, written=written)


def _with_instructions(request: Request) -> list[Message]:
    messages, added = with_attachments(request.messages), request.frame.instructions
    if not added:
        return messages
    if messages and messages[0].role == "system":
        return [replace(messages[0], content=f"{messages[0].content}\n\n{added}"), *messages[1:]]
    return [Message("system", added), *messages]


def _message(message: Message) -> JsonObject:
    text = message.written or message.content
    if message.requests and not message.written:
        calls = [{"name": call.name, "arguments": call.arguments} for call in message.requests]
        text = f"{text}\n{OPEN}{jsontext.show(calls)}{CLOSE}".lstrip()
    return {"role": message.role, "content": content(text, message.images), **message.extra}


def _results(results: list[Message], vision: bool) -> JsonObject:
    text = "\n".join(
        f"<tool_call_result>{_MARKUP.sub('&lt;', result_text(result, vision))}</tool_call_result>"
        for result in results
    )
    images = [url for result in results for url in result.images] if vision else []
    return {"role": "user", "content": content(text, images)}
