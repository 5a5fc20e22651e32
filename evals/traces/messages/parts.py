"""The one reader of the parts of a message's content, in any provider's or library's spelling."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from evals.core.chat_format import provider_fields
from evals.core.messages import Message, ToolRequest
from evals.traces.values import as_text, first_of, under

_TEXTS = ("text", "input_text", "output_text", "refusal")
_THOUGHTS = ("reasoning", "thinking")
_MEDIA = ("image", "image_url", "input_image", "document", "redacted_thinking")
CALLS = ("tool_call", "tool-call", "tool_use", "function_call")
RESULTS = ("tool_call_response", "tool-result", "tool_result", "function_call_output")

# Bedrock and Gemini give a part no type, and put it under one of these keys.
_TYPES_BY_KEY = {
    "toolUse": "tool_call",
    "function_call": "tool_call",
    "toolResult": "tool_call_response",
    "function_response": "tool_call_response",
    "reasoningContent": "reasoning",
}
_ID_KEYS = ("tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "call_id", "id")


@dataclass(slots=True)
class Content:
    """The parts of one message, sorted by kind."""

    texts: list[str] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    images: list[str] = field(default_factory=list)
    requests: list[ToolRequest] = field(default_factory=list)
    results: list[Message] = field(default_factory=list)


def read_parts(parts: Iterable[Any], name_unknown: bool = False) -> Content:
    """Sort parts by kind. With `name_unknown`, a part of any other type is the text `[type]`."""
    content = Content()
    for part in map(_typed, parts):
        kind = str(part["type"])
        if not _add_known(content, part, kind) and name_unknown:
            content.texts.append(f"[{kind}]")
    return content


def text_of(content: Any) -> str:
    """Return the text of a message's content, which may be a list of parts."""
    if isinstance(content, list):
        return "\n".join(read_parts(content, name_unknown=True).texts)
    return as_text(content)


def is_part(value: Any) -> bool:
    """Tell a part of a message from other JSON, such as an answer."""
    match value:
        case {"type": kind} if kind in _TEXTS:
            return not value.keys().isdisjoint(("text", "content", "refusal"))
        case {"type": kind}:
            return kind in (*_THOUGHTS, *CALLS, *RESULTS, *_MEDIA)
        case {**keys} if len(keys) == 1:
            return keys.keys() <= {"text", *_TYPES_BY_KEY}
    return False


def call_id_of(data: Mapping[str, Any]) -> str:
    return str(first_of(data, *_ID_KEYS) or "")


def _add_known(content: Content, part: Mapping[str, Any], kind: str) -> bool:
    """Add a part to the content, and return whether it is of a kind that we know."""
    text = first_of(part, "text", "content", "thinking", "refusal")
    if kind in _TEXTS and text is not None:
        content.texts.append(as_text(text))
    elif kind in RESULTS:
        content.results.append(_read_result(part))
    elif kind in CALLS or kind.endswith("tool_use"):
        content.requests.append(_read_request(part))
    elif kind in _THOUGHTS:
        if text:
            content.thoughts.append(text_of(text))
    elif isinstance(part.get("text"), str):
        content.texts.append(as_text(text))
    elif url := _image_url(part):
        content.images.append(url)
    elif kind not in _TEXTS:
        return False
    return True


def _typed(part: Any) -> Mapping[str, Any]:
    """Give a part a `type` if it has none."""
    if not isinstance(part, Mapping):
        return {"type": "text", "text": part}
    if "type" in part:
        return part
    for key, kind in _TYPES_BY_KEY.items():
        inner = part.get(key)
        if isinstance(inner, Mapping):
            thought = inner.get("reasoningText")
            return {**(thought if isinstance(thought, Mapping) else inner), "type": kind}
    if "image_url" in part:
        return {**part, "type": "image_url"}
    return {**part, "type": "reasoning" if part.get("thought") else "text"}


def _image_url(part: Mapping[str, Any]) -> str | None:
    match part:
        case {"type": "image", "source": {"data": data, "media_type": media_type}}:
            return f"data:{media_type};base64,{data}"
        case {"image_url": {"url": str(url)} | str(url)}:
            return url
    return None


def _read_request(part: Mapping[str, Any]) -> ToolRequest:
    function = part.get("function")
    if not isinstance(function, Mapping):
        function = under(part, "function") or part
    name = first_of(function, "name", "toolName")
    arguments = first_of(function, "arguments", "input", "args")
    return ToolRequest.read(call_id_of(part), str(name or ""), arguments, provider_fields(part))


def _read_result(part: Mapping[str, Any]) -> Message:
    result = first_of(part, "response", "result", "output", "content")
    has_failed = part.get("is_error") or part.get("isError") or part.get("status") == "error"
    images: list[str] = []
    match result:
        case {"type": "text" | "json" | "error-text" | "error-json" as kind, "value": value}:
            result, has_failed = value, kind.startswith("error")
        case [*inner] if _are_result_parts(inner, part["type"]):
            content = read_parts(inner, name_unknown=True)
            result, images = "\n".join(content.texts), content.images
    text = as_text(result)
    if has_failed and not text.startswith("Error:"):
        text = f"Error: {text}"
    return Message("tool", text, tuple(images), call_id=call_id_of(part))


def _are_result_parts(items: list[Any], kind: str) -> bool:
    """Tell a list of parts from a list that the tool returned. Anthropic allows only parts."""
    if kind == "tool_result" and all(isinstance(one, dict) and "type" in one for one in items):
        return True
    return bool(items) and all(is_part(item) and "text" in item for item in items)
