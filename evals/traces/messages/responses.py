"""Items of OpenAI's Responses, where one reply is several items. Codex logs them too."""

from collections.abc import Iterable
from itertools import groupby

from evals.core.messages import Message, ToolRequest
from evals.traces.messages.chat import message_of, read_message
from evals.traces.messages.parts import text_of
from evals.util.jsontext import JsonObject


def read_items(items: Iterable[JsonObject]) -> list[Message]:
    messages = []
    for is_reply, neighbours in groupby(items, key=is_of_a_reply):
        if is_reply:
            messages.append(read_reply_items(neighbours))
            continue
        for item in neighbours:
            if str(item.get("type")).endswith("_call_output"):
                messages.append(read_result_item(item))
            elif "role" in item:
                messages += read_message(item)
    return messages


def read_reply_items(items: Iterable[JsonObject]) -> Message:
    """Join the items that one model call wrote into one message."""
    texts, thoughts, requests = [], [], []
    commentary = 0
    for item in items:
        if item.get("type") == "reasoning":
            thoughts.append(text_of([*(item.get("summary") or ()), *(item.get("content") or ())]))
        elif _is_call(item):
            requests.append(_read_call(item))
        else:
            texts.append(text_of(item.get("content")))
            if item.get("phase") == "commentary":
                commentary = len(_lines(texts)) + 1
    extra = {"reasoning_content": _lines(thoughts)} if any(thoughts) else {}
    return Message(
        "assistant", _lines(texts), requests=tuple(requests), extra=extra, commentary=commentary
    )


def read_result_item(item: JsonObject) -> Message:
    return message_of("tool", item.get("output", item.get("tools")), item.get("call_id"))


def is_of_a_reply(item: JsonObject) -> bool:
    return item.get("role") == "assistant" or item.get("type") == "reasoning" or _is_call(item)


def _is_call(item: JsonObject) -> bool:
    return str(item.get("type")).endswith("_call")


def _read_call(item: JsonObject) -> ToolRequest:
    """Read a call of a function, a custom tool (free text) or a built-in one (an action)."""
    if "arguments" in item:
        arguments = item["arguments"]
    elif "input" in item:
        arguments = {"input": item["input"]}
    else:
        arguments = item.get("action")
    id = item.get("call_id") or item.get("id") or ""
    name = item.get("name") or item["type"].removesuffix("_call")
    return ToolRequest.read(str(id), name, arguments)


def _lines(texts: list[str]) -> str:
    return "\n".join(filter(None, texts))
