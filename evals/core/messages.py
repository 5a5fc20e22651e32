"""A conversation, in a form that belongs to no provider and no tool protocol."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import Any, Literal, Self

from evals.util import jsontext
from evals.util.jsontext import JsonObject
from evals.util.reasoning import split_reasoning
from evals.util.text import encodable

Role = Literal["system", "user", "assistant", "tool"]

# Providers sign or encrypt these, and refuse a history in which they have changed.
PROVIDER_FIELDS = (
    "reasoning",
    "reasoning_content",
    "reasoning_details",
    "reasoning_items",
    "thinking_blocks",
    "provider_specific_fields",
    "extra_content",
)

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
}


@dataclass(frozen=True)
class ToolRequest:
    """A tool call as the model wrote it. If `problem` is set, `arguments` is empty."""

    id: str
    name: str
    arguments: JsonObject
    raw: str
    problem: str | None = None
    extra: JsonObject = field(default_factory=dict)

    @classmethod
    def read(cls, id: str, name: str, given: Any, extra: JsonObject | None = None) -> Self:
        """Accept whatever came as arguments; what is no JSON object becomes a problem."""
        raw = encodable(given) if isinstance(given, str) else _as_text(given)
        try:
            arguments, problem = _read_arguments(raw), None
        except ValueError as error:
            arguments, problem = {}, f"The arguments are not a valid JSON object: {error}."
        return cls(encodable(id), encodable(name), arguments, raw, problem, extra or {})

    @cached_property
    def arguments_text(self) -> str:
        """Valid JSON, whatever was written. Kept, since every later request holds it."""
        return jsontext.show(self.arguments)


@dataclass(frozen=True, slots=True)
class Message:
    role: Role
    content: str = ""
    images: tuple[str, ...] = ()
    """URLs, usually `data:` ones. An attachment's may be a PDF."""
    requests: tuple[ToolRequest, ...] = ()
    call_id: str = ""
    """On a tool's message, the request that it answers."""
    written: str = ""
    """Under a text protocol, the reply with its tags, as the model wrote it."""
    extra: JsonObject = field(default_factory=dict)
    document: JsonObject = field(default_factory=dict)
    """For a reply through the gateway, the provider's whole response, less the texts above."""
    commentary: int = 0
    """How many characters at the start the provider marks as remarks on the way to an answer."""
    attachment: str = ""
    """The name of the task's file that this message holds."""

    @property
    def answer(self) -> str:
        """The content, less the commentary and the reasoning that a model wrote into it."""
        if self.role != "assistant":
            return self.content
        return split_reasoning(self.content[self.commentary :])[0]

    def unsigned(self) -> Self:
        """Without Anthropic's thinking blocks, which are valid after the same history alone."""
        extra = _without_signed(self.extra)
        if isinstance(own := extra.get("provider_specific_fields"), dict):
            extra["provider_specific_fields"] = _without_signed(own)
        document = self.document
        if isinstance(blocks := document.get("content"), list):
            kept = [block for block in blocks if not str(block.get("type")).endswith("thinking")]
            document = {**document, "content": kept}
        return replace(self, extra=extra, document=document)

    @property
    def reasoning(self) -> str:
        return reasoning_in(self.extra)

    def as_json(self) -> JsonObject:
        """The stored form, without the fields that are empty."""
        data = _filled(self)
        if self.requests:
            data["requests"] = [_filled(request) for request in self.requests]
        return data

    @classmethod
    def from_json(cls, data: JsonObject) -> Self:
        blank = {"id": "", "name": "", "arguments": {}, "raw": ""}
        requests = tuple(ToolRequest(**blank | request) for request in data.get("requests", ()))
        return cls(**{**data, "images": tuple(data.get("images", ())), "requests": requests})


def reasoning_in(extra: JsonObject) -> str:
    text = extra.get("reasoning_content") or extra.get("reasoning")
    return text if isinstance(text, str) else ""


def is_pdf(url: str) -> bool:
    return url.startswith("data:application/pdf")


def _without_signed(fields: JsonObject) -> JsonObject:
    """OpenRouter has the blocks in `reasoning_details`."""
    return {
        key: value
        for key, value in fields.items()
        if key != "thinking_blocks"
        and not (key == "reasoning_details" and "anthropic" in str(value))
    }


def _filled(record: Message | ToolRequest) -> JsonObject:
    return {name: value for name in record.__match_args__ if (value := getattr(record, name))}


def read_chat_message(data: Any) -> Message:
    """Read a message in OpenAI's chat format. Raises ValueError for anything else."""
    if not isinstance(data, dict) or str(data.get("role")) not in _ROLES:
        raise ValueError('a message needs a "role": system, user, assistant or tool')
    calls = data.get("tool_calls") or []
    if not isinstance(calls, list):
        raise ValueError('"tool_calls" must be a list')
    content, images = _read_content(data.get("content"))
    return Message(
        role=_ROLES[data["role"]],
        content=encodable(content),
        images=images,
        requests=tuple(_read_request(call) for call in calls),
        call_id=str(data.get("tool_call_id") or ""),
        extra=_provider_fields(data),
    )


def read_written_chat(written: Iterable[Any], prefix: str) -> list[Message]:
    """People leave call ids out and providers need them, so results then go by their order."""
    messages: list[Message] = []
    waiting: list[str] = []
    number = count(1)
    for message in map(read_chat_message, written):
        if message.requests:
            requests = [
                replace(r, id=r.id or f"{prefix}{next(number):04}") for r in message.requests
            ]
            message, waiting = replace(message, requests=tuple(requests)), [r.id for r in requests]
        elif message.role == "tool" and waiting:
            message = replace(message, call_id=message.call_id or waiting[0])
            waiting = [id for id in waiting if id != message.call_id]
        messages.append(message)
    return messages


def _read_request(call: Any) -> ToolRequest:
    call = call if isinstance(call, dict) else {}
    function = call["function"] if isinstance(call.get("function"), dict) else call
    return ToolRequest.read(
        id=str(call.get("id") or ""),
        name=str(function.get("name") or ""),
        given=function.get("arguments"),
        extra=_provider_fields(call),
    )


def _read_content(content: Any) -> tuple[str, tuple[str, ...]]:
    if content is None or isinstance(content, str):
        return content or "", ()
    if not isinstance(content, list):
        return _as_text(content), ()
    texts, images = [], []
    for part in content:
        match part:
            case str(text) | {"text": str(text)}:
                texts.append(text)
            case {"image_url": {"url": str(url)} | str(url)}:
                images.append(url)
            case {"type": "thinking" | "redacted_thinking" | "reasoning"}:
                pass
            case _:
                raise ValueError('a part of "content" must hold "text" or "image_url"')
    return "\n".join(texts), tuple(images)


def _provider_fields(data: JsonObject) -> JsonObject:
    if data.keys().isdisjoint(PROVIDER_FIELDS):
        return {}
    plain: JsonObject = jsontext.plain({k: data[k] for k in PROVIDER_FIELDS if data.get(k)})
    return plain


def _read_arguments(raw: str) -> JsonObject:
    value = jsontext.parse(raw) if raw.strip() else None
    if isinstance(value, str):  # encoded twice
        value = jsontext.parse(value) if value.strip() else None
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise ValueError("got a list" if isinstance(value, list) else "got a single value")
    return value


def _as_text(value: Any) -> str:
    try:
        return "" if value is None else jsontext.show(value)
    except ValueError:
        return repr(value)
