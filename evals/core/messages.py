"""A conversation, in a form that belongs to no provider and no tool protocol."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

from evals.util import jsontext
from evals.util.jsontext import JsonObject
from evals.util.reasoning import split_reasoning
from evals.util.text import encodable

Role = Literal["system", "user", "assistant", "tool"]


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
        """Read a call from whatever came as arguments. Anything but an object sets `problem`."""
        raw = as_written(given)
        try:
            arguments, problem = _read_arguments(raw), None
        except ValueError as error:
            arguments, problem = {}, f"The arguments are not a valid JSON object: {error}."
        return cls(encodable(id), encodable(name), arguments, raw, problem, extra or {})

    @cached_property
    def arguments_text(self) -> str:
        """The arguments as valid JSON. Cached, since every later request holds them."""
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
    results: tuple["Message", ...] = ()
    """In a reply, the results of the tools that the provider ran itself."""
    gaps: tuple[str, ...] = ()
    """What a reply held that could not be read. It makes the trace partial."""

    @property
    def answer(self) -> str:
        """The content, less the commentary and the reasoning that a model wrote into it."""
        if self.role != "assistant":
            return self.content
        return split_reasoning(self.content[self.commentary :])[0]

    def unsigned(self) -> Self:
        """Remove Anthropic's thinking blocks, which are valid only after the same history."""
        extra = _without_signed(self.extra)
        if isinstance(extra.get("provider_specific_fields"), dict):
            extra["provider_specific_fields"] = _without_signed(extra["provider_specific_fields"])
        document = self.document
        blocks = document.get("content")
        if isinstance(blocks, list):
            kept = [block for block in blocks if not str(block.get("type")).endswith("thinking")]
            document = {**document, "content": kept}
        return replace(self, extra=extra, document=document)

    @property
    def reasoning(self) -> str:
        return reasoning_in(self.extra)

    def as_json(self) -> JsonObject:
        """Return the stored form, without the fields that are empty."""
        data = _filled(self)
        if self.requests:
            data["requests"] = [_filled(request) for request in self.requests]
        if self.results:
            data["results"] = [result.as_json() for result in self.results]
        return data

    @classmethod
    def from_json(cls, data: JsonObject) -> Self:
        blank = {"id": "", "name": "", "arguments": {}, "raw": ""}
        requests = tuple(ToolRequest(**blank | request) for request in data.get("requests", ()))
        results = tuple(map(cls.from_json, data.get("results", ())))
        texts = {name: tuple(data.get(name, ())) for name in ("images", "gaps")}
        return cls(**{**data, **texts, "requests": requests, "results": results})


def reasoning_in(extra: JsonObject) -> str:
    text = extra.get("reasoning_content") or extra.get("reasoning")
    return text if isinstance(text, str) else ""


def is_pdf(url: str) -> bool:
    return url.startswith("data:application/pdf")


def _without_signed(fields: JsonObject) -> JsonObject:
    kept = dict(fields)
    kept.pop("thinking_blocks", None)
    if "anthropic" in str(kept.get("reasoning_details")):  # where OpenRouter has the blocks
        del kept["reasoning_details"]
    return kept


def _filled(record: Message | ToolRequest) -> JsonObject:
    return {name: value for name in record.__match_args__ if (value := getattr(record, name))}


def _read_arguments(raw: str) -> JsonObject:
    value = jsontext.parse(raw) if raw.strip() else None
    if isinstance(value, str):  # encoded twice
        value = jsontext.parse(value) if value.strip() else None
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise ValueError("got a list" if isinstance(value, list) else "got a single value")
    return value


def as_written(value: Any) -> str:
    """Return a text as it is, and any other value as JSON if it can be."""
    if isinstance(value, str):
        return encodable(value)
    try:
        return "" if value is None else jsontext.show(value)
    except ValueError:
        return repr(value)
