"""The one reader of the parts of a message's content, in any provider's or library's spelling.

Whatever is not known to be text, reasoning or a file is kept: as a call, a result or a gap.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from evals.core.messages import Message, ToolRequest
from evals.traces.messages import kinds
from evals.traces.messages.calls import call_id_of, read_request
from evals.traces.values import as_text, first_of
from evals.util.text import clip

_RESULT_KEYS = (
    *("response", "result", "output", "content"),
    *("results", "outputs", "tools", "server_tool_call_response"),
)
_HOLD_ONLY_PARTS = (
    *("tool_result", "mcp_tool_result"),
    *("function_call_output", "custom_tool_call_output"),
)
_FAILED = ("error", "failed", "OUTCOME_FAILED", "OUTCOME_DEADLINE_EXCEEDED")
_SHOWN_CHARACTERS = 300


@dataclass(slots=True)
class Content:
    """The parts of one message, sorted by kind."""

    texts: list[str] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    images: list[str] = field(default_factory=list)
    requests: list[ToolRequest] = field(default_factory=list)
    results: list[Message] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)

    def as_reply(self, separator: str = "\n") -> Message:
        thoughts = separator.join(self.thoughts)
        return Message(
            "assistant",
            separator.join(filter(None, self.texts)),
            requests=tuple(self.requests),
            extra={"reasoning_content": thoughts} if thoughts else {},
            results=tuple(self.results),
            gaps=tuple(self.gaps),
        )


def read_parts(parts: Iterable[Any], is_input: bool = False) -> Content:
    """Sort parts by kind. In a model's input, a file or an unknown part is the text `[type]`."""
    content = Content()
    for part in map(kinds.typed, parts):
        kind = str(part["type"])
        if kind in kinds.TEXTS:
            text = first_of(part, "text", "content", "refusal")
            if text is not None:
                content.texts.append(as_text(text))
        elif kind in kinds.THOUGHTS:
            _add_thought(content, part)
        elif kinds.is_result(kind):
            _add_result(content, part)
        elif kinds.is_call(kind):
            _add_call(content, part)
        elif kind == kinds.GAP:
            content.gaps.append(as_text(part.get("content")))
        elif kind not in kinds.MARKS:
            _add_other(content, part, is_input)
    return content


def text_of(content: Any) -> str:
    """Return the text of a message's content, which may be a list of parts."""
    if isinstance(content, list):
        return "\n".join(read_parts(content, is_input=True).texts)
    return as_text(content)


def read_result(part: Mapping[str, Any]) -> Message:
    """Read what a tool returned. The text of a failure starts with "Error: "."""
    result = first_of(part, *_RESULT_KEYS)
    has_failed = is_failure(part)
    images: list[str] = []
    match result:
        case {"type": "text" | "json" | "error-text" | "error-json" as kind, "value": value}:
            result, has_failed = value, kind.startswith("error")
        case {"type": str(kind)} if kind.endswith("_result_error"):
            has_failed = True
        case {"error": error} if error and part["type"] == "function_response":  # Gemini's way
            result, has_failed = error, True
        case {"type": "computer_screenshot"}:
            result, images = None, read_parts([result]).images
        case str(data) if part["type"] == "image_generation_call":
            format = part.get("output_format") or "png"
            result, images = None, [f"data:image/{format};base64,{data}"]
        case [*inner] if _are_result_parts(inner, part["type"]):
            content = read_parts(inner, is_input=True)
            result, images = "\n".join(content.texts), content.images
        case [*inner] if part["type"] == "web_search_tool_result":
            result = list(map(_without_encrypted, inner))
    text = as_text(result)
    if has_failed:
        text = as_failure(text or as_text(part.get("error") or part.get("reason")))
    return Message("tool", text, tuple(images), call_id=call_id_of(part))


def is_failure(result: Mapping[str, Any]) -> bool:
    """Tell whether a result is marked as a failure, under any of the usual keys."""
    if result.get("is_error") or result.get("isError") or result.get("error"):
        return True
    return first_of(result, "status", "outcome") in _FAILED or result.get("approve") is False


def as_failure(text: str) -> str:
    return text if text.startswith("Error:") else f"Error: {text}"


def _add_thought(content: Content, part: Mapping[str, Any]) -> None:
    texts = [part.get("summary"), first_of(part, "text", "content", "thinking", "reasoning")]
    thought = "\n".join(filter(None, map(text_of, texts)))
    if thought:
        content.thoughts.append(thought)


def _add_call(content: Content, part: Mapping[str, Any]) -> None:
    request = read_request(part)
    content.requests.append(request)
    if _holds_its_result(part):
        _add_result(content, {**part, "call_id": request.id})


def _holds_its_result(call: Mapping[str, Any]) -> bool:
    """Tell a call that the provider has run. It has no `call_id` by which a client would answer."""
    if call.get("call_id") or call["type"] in ("function_call", "tool_search_call"):
        return False
    if first_of(call, "result", "results", "output", "outputs", "error") is not None:
        return True
    return call["type"] not in kinds.CALLS and call.get("status") in ("completed", "failed")


def _add_result(content: Content, part: Mapping[str, Any]) -> None:
    if part.get("approve"):  # the call's own item follows
        return
    result = read_result(part)
    is_unnamed = part["type"] == "tool_search_output" and not part.get("call_id")
    if content.requests and (is_unnamed or not result.call_id):  # it follows its call
        last = content.requests.pop()
        id = last.id or f"{last.name}_{len(content.requests) + 1}"
        content.requests.append(replace(last, id=id))
        result = replace(result, call_id=id)
    content.results.append(result)


def _add_other(content: Content, part: Mapping[str, Any], is_input: bool) -> None:
    kind, url = str(part["type"]), _image_url(part)
    if isinstance(part.get("text"), str):
        content.texts.append(as_text(part["text"]))
    elif url:
        content.images.append(url)
    elif is_input:
        content.texts.append(_document_text(part) or f"[{kind}]")
    if kind not in kinds.MEDIA and not is_input:
        shown = clip(as_text(dict(part)), _SHOWN_CHARACTERS)
        content.gaps.append(f'A reply holds a part of the unknown type "{kind}": {shown}')


def _document_text(part: Mapping[str, Any]) -> str:
    match part:
        case {"type": "search_result", "source": source, "content": list(inner)}:
            return f"[{source}]\n{text_of(inner)}"
        case {"source": {"type": "text", "data": inner} | {"type": "content", "content": inner}}:
            return text_of(inner)
    return ""


def _image_url(part: Mapping[str, Any]) -> str | None:
    match part:
        case {"type": "image", "source": {"data": data, "media_type": media_type}}:
            return f"data:{media_type};base64,{data}"
        case {"image_url": {"url": str(url)} | str(url)}:
            return url
    return None


def _are_result_parts(items: list[Any], kind: str) -> bool:
    """Tell a list of parts from a list that the tool returned. Some formats allow only parts."""
    if kind in _HOLD_ONLY_PARTS and all(isinstance(one, dict) and "type" in one for one in items):
        return True
    return bool(items) and all(kinds.is_part(item) and "text" in item for item in items)


def _without_encrypted(hit: Any) -> Any:
    if not isinstance(hit, Mapping):
        return hit
    return {key: value for key, value in hit.items() if key != "encrypted_content"}
