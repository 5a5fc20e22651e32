"""The `native` protocol: the API's own tool calls."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter

from evals.core.messages import Message, ToolRequest, is_pdf
from evals.core.request import Request, ToolSchema
from evals.util.jsontext import JsonObject

_NOT_IN_A_NAME = re.compile(r"[^a-zA-Z0-9_-]")


def instructions(tools: Sequence[ToolSchema]) -> str:
    return ""


def decode(reply: Message, tools: Sequence[ToolSchema]) -> Message:
    return reply


def encode(request: Request) -> JsonObject:
    frame = request.frame
    messages: list[JsonObject] = []
    for role, group in groupby(with_attachments(request.messages), key=attrgetter("role")):
        if role == "tool":
            messages += _results(list(group), frame.vision)
        else:
            messages += map(_message, group)
    body = {"messages": messages, **frame.params}
    if frame.tools:
        body["tools"] = [{"type": "function", "function": tool.as_json()} for tool in frame.tools]
    return body


def with_attachments(messages: Sequence[Message]) -> list[Message]:
    """Join each file to the message that follows it, as some models need the roles to alternate."""
    joined: list[Message] = []
    for message in messages:
        if joined and joined[-1].attachment:
            file = joined.pop()
            text = "\n\n".join(filter(None, [file.content, message.content]))
            message = replace(message, content=text, images=(*file.images, *message.images))
        joined.append(message)
    return joined


def _message(message: Message) -> JsonObject:
    encoded: JsonObject = {
        "role": message.role,
        "content": content(message.content, message.images),
        **message.extra,
    }
    if message.requests:
        encoded["content"] = encoded["content"] or None
        encoded["tool_calls"] = [_call(request) for request in message.requests]
    return encoded


def _call(request: ToolRequest) -> JsonObject:
    """Write a call with a valid name and arguments, as providers refuse a broken history."""
    function = {
        "name": _NOT_IN_A_NAME.sub("_", request.name)[:64] or "unnamed",
        "arguments": request.arguments_text,
    }
    return {"id": request.id, "type": "function", "function": function, **request.extra}


def _results(results: list[Message], vision: bool) -> list[JsonObject]:
    """Write tool results. Their images follow in a user message, as a tool's can hold none."""
    encoded: list[JsonObject] = [
        {"role": "tool", "tool_call_id": result.call_id, "content": result_text(result, vision)}
        for result in results
    ]
    images = [url for result in results for url in result.images] if vision else []
    if images:
        encoded.append({"role": "user", "content": content("Images from the tools:", images)})
    return encoded


def content(text: str, images: Sequence[str]) -> str | list[JsonObject]:
    if not images:
        return text
    parts: list[JsonObject] = [{"type": "text", "text": text}] if text else []
    return [*parts, *map(_part, images)]


def _part(url: str) -> JsonObject:
    if is_pdf(url):
        return {"type": "file", "file": {"filename": "attachment.pdf", "file_data": url}}
    return {"type": "image_url", "image_url": {"url": url}}


def result_text(result: Message, vision: bool) -> str:
    """Return a tool's result, with a note for each image that it returned."""
    if not result.images:
        return result.content
    note = "[image attached]" if vision else "[image not shown: this model takes no images]"
    return "\n".join(filter(None, [result.content, *[note] * len(result.images)]))
