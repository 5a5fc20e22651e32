"""Messages of OpenAI's Chat Completions and of Anthropic's Messages, which logs often mix."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from evals.core.chat_format import read_chat_message
from evals.core.messages import Message
from evals.traces.messages.parts import read_parts
from evals.util.jsontext import JsonObject


def read_messages(items: Iterable[JsonObject], system: Any = None) -> list[Message]:
    """Read a conversation. Anthropic has the `system` prompt beside it."""
    messages = read_message({"role": "system", "content": system}) if system else []
    for item in items:
        if item["role"] == "function":
            item = {**item, "role": "tool"}
        messages += read_message(with_tool_calls(item))
    return messages


def read_message(data: JsonObject) -> list[Message]:
    """Read one message, after a message for each tool result that its content holds."""
    if not isinstance(data.get("content"), list):
        return [read_chat_message(data)]
    content = read_parts(data["content"], name_unknown=data.get("role") != "assistant")
    has_more = content.texts or content.images or content.requests or content.thoughts
    if data.get("role") == "user" and not (has_more or data.get("tool_calls")):
        return content.results
    flat = {**data, "content": "\n".join(content.texts)}
    if content.thoughts:
        flat["reasoning_content"] = "\n".join(content.thoughts)
    message = read_chat_message(flat)
    if content.images or content.requests:
        requests = (*message.requests, *content.requests)
        message = replace(message, images=tuple(content.images), requests=requests)
    return [*content.results, message]


def message_of(role: str, content: Any, call_id: Any = None) -> Message:
    """Make a message of a text, of one part, or of a list of parts."""
    if isinstance(content, dict) and "text" in content:
        content = [content]
    messages = read_message({"role": role, "content": content, "tool_call_id": call_id})
    return messages[-1] if messages else Message("user")


def with_tool_calls(message: JsonObject) -> JsonObject:
    """Rewrite the older `function_call`, and the calls of custom tools, as usual `tool_calls`."""
    if not (message.get("tool_calls") or message.get("function_call")):
        return message
    calls = []
    for call in message.get("tool_calls") or [message["function_call"]]:
        if "custom" in call:
            custom = call["custom"]
            call = {**call, "name": custom["name"], "arguments": {"input": custom["input"]}}
        calls.append(call)
    return {**message, "tool_calls": calls}
