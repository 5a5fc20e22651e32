"""What the wire formats have in common: blocks of content, tools, and server-sent events."""

import codecs
import copy
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

from evals.core.messages import Message, read_chat_message
from evals.core.request import ToolSchema
from evals.util import jsontext
from evals.util.jsontext import JsonObject

SYSTEM_ROLES = ("system", "developer")
EVENT_ENDINGS = (b"\n\n", b"\n\r\n", b"\r\r")
_END_OF_EVENT = re.compile(b"|".join(EVENT_ENDINGS))
_SCHEMA_KEYS = ("parameters", "input_schema")
BAD_SHAPE = (LookupError, TypeError, ValueError, AttributeError, RecursionError)


def read_blocks(data: JsonObject) -> Iterator[Message]:
    """A message of any format. Anthropic's blocks also hold tool calls and their results."""
    if not isinstance(data.get("content"), list):
        yield read_chat_message(data)
        return
    parts: list[Any] = []
    calls, extra = list(data.get("tool_calls") or ()), {}
    for block in data["content"]:
        match block:
            case {"type": str(kind)} if kind.endswith("tool_use"):
                calls.append({**block, "arguments": block.get("input")})
            case {"type": "tool_result"}:
                yield _result(block)
            case {"type": "thinking", "thinking": thought}:
                extra["reasoning_content"] = text_of(thought)
            case {"type": "image", "source": {"data": image, "media_type": kind}}:
                parts.append({"image_url": f"data:{kind};base64,{image}"})
            case str() | {"text": str()} | {"image_url": str() | {"url": str()}}:
                parts.append(block)
            case {"refusal": str(text)}:
                parts.append(text)
            case {"type": str(kind)} if data.get("role") != "assistant":
                parts.append(f"[{kind}]")
    if parts or calls or extra or data.get("role") != "user":
        yield read_chat_message({**data, **extra, "content": parts, "tool_calls": calls})


def text_of(content: Any) -> str:
    return next(read_blocks({"role": "system", "content": content})).content


def replace_system(items: list[Any], old: str, new: str) -> list[Any]:
    def is_it(item: JsonObject) -> bool:
        return item.get("role") in SYSTEM_ROLES and text_of(item.get("content")) == old

    return [{**item, "content": new} if is_it(item) else item for item in items]


def tool_schemas(body: JsonObject) -> tuple[ToolSchema, ...]:
    """A tool that the provider runs itself is named for its type."""
    tools = (tool[_inner(tool)] if _inner(tool) else tool for tool in body.get("tools") or ())
    return tuple(
        ToolSchema(
            str(tool.get("name") or tool.get("type")),
            str(tool.get("description") or ""),
            next((tool[key] for key in _SCHEMA_KEYS if tool.get(key)), {}),
        )
        for tool in tools
    )


def described(tool: JsonObject, descriptions: Mapping[str, str]) -> JsonObject:
    """With the descriptions that are given for it, by `tool` or `tool.parameter`."""
    if inner := _inner(tool):
        return {**tool, inner: described(tool[inner], descriptions)}
    tool = copy.deepcopy(tool)
    schema: JsonObject = next((tool[key] for key in _SCHEMA_KEYS if tool.get(key)), {})
    parameters = schema.get("properties", {})
    places = {f"{tool.get('name')}.{name}": part for name, part in parameters.items()}
    for target, place in {str(tool.get("name")): tool, **places}.items():
        if target in descriptions:
            place["description"] = descriptions[target]
    return tool


def take_events(buffer: bytearray, chunk: bytes) -> list[bytes]:
    """The events that a chunk completes, each with its blank line. The rest stays in `buffer`."""
    unsearched = max(len(buffer) - 2, 0)  # an ending may have begun there
    buffer += chunk
    ends = [0, *(match.end() for match in _END_OF_EVENT.finditer(buffer, unsearched))]
    events = [bytes(buffer[start:end]) for start, end in pairwise(ends)]
    del buffer[: ends[-1]]
    return events


def read_event(event: bytes) -> JsonObject:
    """Empty for a comment, or for data that is no JSON object."""
    lines = event.removeprefix(codecs.BOM_UTF8).splitlines()
    data = b"\n".join(line[5:] for line in lines if line.startswith(b"data:")).strip()
    if data == b"[DONE]":
        return {"type": "done"}
    try:
        value = jsontext.parse_unchanged(data)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def write_event(data: JsonObject) -> bytes:
    kind = data.get("type")
    name = f"event: {kind}\n" if isinstance(kind, str) and kind.isprintable() else ""
    return f"{name}data: {jsontext.compact(data)}\n\n".encode()


def _inner(tool: JsonObject) -> str | None:
    return next((key for key in ("function", "custom") if isinstance(tool.get(key), dict)), None)


def _result(block: JsonObject) -> Message:
    data = {"role": "tool", "tool_call_id": block.get("tool_use_id")}
    result = next(read_blocks({**data, "content": block.get("content") or ""}))
    is_marked = block.get("is_error") and not result.content.startswith("Error")
    return replace(result, content=f"Error: {result.content}") if is_marked else result
