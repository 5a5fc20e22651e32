"""Items of OpenAI's Responses, where one reply is several items. Codex logs them too."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from typing import Any

from evals.core.messages import Message, ToolRequest
from evals.traces.messages import kinds
from evals.traces.messages.chat import read_message
from evals.traces.messages.parts import read_parts
from evals.util.jsontext import JsonObject
from evals.util.text import clip

_USE_OF_TOOLS = re.compile(r"\btools\b")
_RESULTS_OF_THE_PROVIDER = ("program_output", "multi_agent_call_output", "clock_call_output")


def read_items(items: Iterable[JsonObject]) -> list[Message]:
    messages = []
    said_or_done = (item for item in items if item.get("type") not in kinds.MARKS)
    for is_reply, neighbours in groupby(said_or_done, key=is_of_a_reply):
        if is_reply:
            messages.append(read_reply_items(neighbours))
            continue
        for item in neighbours:
            if "role" in item:
                messages += read_message(item)
            else:
                messages += read_parts([item]).results
    return messages


def read_reply_items(items: Iterable[JsonObject]) -> Message:
    """Join the items that one model call wrote into one message."""
    parts: list[Any] = []
    commentary = 0
    for item in items:
        parts += parts_of_item(item)
        if item.get("phase") == "commentary":
            commentary = len(read_parts(parts).as_reply().content) + 1
    content = read_parts(parts)
    content.gaps += _calls_in_scripts(content.requests)
    return replace(content.as_reply(), commentary=commentary)


def parts_of_item(item: Mapping[str, Any]) -> list[Any]:
    """Return a message's parts. Any other item is a part itself."""
    if item.get("type") not in (None, "message"):
        return [item]
    content = item.get("content")
    return content if isinstance(content, list) else [content]


def is_of_a_reply(item: JsonObject) -> bool:
    """Tell whether the model or its provider wrote an item. One of an unknown type counts."""
    kind = item.get("type")
    if "role" in item:
        return bool(item["role"] == "assistant")
    if kinds.is_result(str(kind)):
        return kind in _RESULTS_OF_THE_PROVIDER or item.get("execution") == "server"
    return kind is not None and kind not in kinds.MARKS


def _calls_in_scripts(requests: Iterable[ToolRequest]) -> Iterator[str]:
    """Yield a gap for each script in which Codex calls its tools, as no item shows those calls."""
    for request in requests:
        script = request.arguments.get("input") if request.name == "exec" else None
        if isinstance(script, str) and _USE_OF_TOOLS.search(script):
            yield f"A script of exec calls other tools, which cannot be seen: {clip(script, 200)}"
