"""All that the gateway needs to know of a wire format, and the server-sent events of all."""

import codecs
import copy
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from evals.core.messages import Message, ToolRequest
from evals.models.replies import Reply
from evals.models.transport import TOKEN_LIMIT_KEYS
from evals.traces.messages.parts import text_of
from evals.traces.tool_schemas import definitions_in, parameters_of, tools_added
from evals.util import jsontext
from evals.util.jsontext import JsonObject

BAD_SHAPE = (LookupError, TypeError, ValueError, AttributeError, RecursionError)
"""What a format's functions may raise for a document of the wrong shape."""

ItemsById = Mapping[str, list[Any]]
Translation = tuple[JsonObject, Callable[[JsonObject], JsonObject]]
"""A request as one for a chat completion, and the function that translates its reply back."""

API_VERSION = re.compile(r"/v1(?:beta|alpha)?$")
EVENT_ENDINGS = (b"\n\n", b"\n\r\n", b"\r\r")
_END_OF_EVENT = re.compile(b"|".join(EVENT_ENDINGS))


@dataclass(frozen=True)
class Maker:
    """The provider whose API a format is."""

    name: str
    """As in a model's name, before the slash."""
    url: str
    url_variables: tuple[str, ...]
    key_variables: tuple[str, ...]
    key_header: str = "authorization"
    api_root: Callable[[str], str] = lambda path: path
    """Turn the path of a user's `base_url` into the one that the format's paths follow."""


OPENAI = Maker(
    "openai",
    "https://api.openai.com/v1",
    url_variables=("OPENAI_API_BASE", "OPENAI_BASE_URL"),
    key_variables=("OPENAI_API_KEY",),
)


def with_params(body: JsonObject, params: JsonObject, limit_key: str = "max_tokens") -> JsonObject:
    """Set parameters, of which a null removes one. `max_tokens` takes the request's own name."""
    params = dict(params)
    if "max_tokens" in params:
        name = next((key for key in TOKEN_LIMIT_KEYS if body.get(key)), limit_key)
        params[name] = params.pop("max_tokens")
    removed = {key for key, value in params.items() if value is None}
    return {key: value for key, value in (body | params).items() if key not in removed}


@dataclass(frozen=True, kw_only=True)
class Wire:
    """A wire format. A function that edits a request returns the same object if nothing changes."""

    path: str
    """What follows the gateway's URL, as a regular expression."""
    maker: Maker
    read_history: Callable[[JsonObject], list[Message]]
    """Read a request's messages, the system prompt first."""
    with_system: Callable[[JsonObject, str, str], JsonObject]
    """Replace an old system prompt by a new one, if the request has it."""
    read_response: Callable[[JsonObject], Reply]
    is_last: Callable[[JsonObject], bool]
    """Tell whether a client takes this event of a stream for its end."""
    has_call: Callable[[JsonObject], bool]
    """Tell whether this event of a stream holds any part of a tool call."""
    finished_calls: Callable[[Sequence[JsonObject]], Sequence[ToolRequest]]
    """List the calls that these events hold in full, though their stream broke off."""
    results_in: Callable[[JsonObject], Iterator[tuple[Any, JsonObject]]]
    """List the objects of a request that hold a tool's result, each after the id of its call."""
    set_result: Callable[[JsonObject, str], None]
    """Replace the text in such an object, in place."""
    assemble: Callable[[Sequence[JsonObject]], JsonObject]
    """Join a stream's events into a response. Raises ValueError if it was cut off."""
    stream: Callable[[JsonObject, JsonObject], Iterator[bytes]]
    """Write a response as the stream that a request asked for."""
    lost_in_translation: Callable[[JsonObject, str], list[str]]
    """Name a request's tools and state that would not reach the model of this name."""

    read_path: Callable[[str], JsonObject] = lambda path: {}
    """Read the keys `model` and `stream`, for a format that has them in its path."""
    write_path: Callable[[JsonObject], tuple[str, JsonObject]] | None = None
    """Undo `read_path`: return the provider's path, and the body without those keys."""
    write_error: Callable[[int, str], bytes] | None = None
    """Write a status and a message into a stream, for a format that has its own way to."""
    poll_path: Callable[[JsonObject], str | None] = lambda document: None
    """Return where to ask again for a response that is not finished yet."""
    with_params: Callable[[JsonObject, JsonObject], JsonObject] = with_params
    with_prompt_cache: Callable[[JsonObject, bytes], JsonObject] = lambda body, data: body
    """Ask for caching. `data` is the body as it came."""
    with_usage: Callable[[JsonObject], JsonObject] = lambda body: body
    """Ask for token counts, for a format whose streams have them only on request."""
    referable_items: Callable[[JsonObject, JsonObject], ItemsById] | None = None
    """List what later requests may refer to by id, from a response and its request."""
    written_out: Callable[[JsonObject, ItemsById], JsonObject] = lambda body, known: body
    """Replace a request's references by those items."""
    as_chat: Callable[[JsonObject], Translation] | None = None
    """Translate for a model of another format. Without it, litellm must know this format."""

    def with_descriptions(self, body: JsonObject, descriptions: Mapping[str, str]) -> JsonObject:
        """Replace the descriptions that are given by `tool` or `tool.parameter`."""
        if tools_added(body):
            body = copy.deepcopy(body)
        else:
            body = {**body, "tools": copy.deepcopy(body["tools"])}
        for tool in definitions_in([*(body.get("tools") or ()), *tools_added(body)]):
            name = str(tool.get("name"))
            if name in descriptions:
                tool["description"] = descriptions[name]
            for parameter, schema in parameters_of(tool).get("properties", {}).items():
                if f"{name}.{parameter}" in descriptions:
                    schema["description"] = descriptions[f"{name}.{parameter}"]
        return body

    def with_results(self, body: JsonObject, texts: Mapping[int, str]) -> JsonObject:
        """Replace the text of tools' results, each given by its index in `read_history(body)`.

        A result that has no place for a text, such as a screenshot, stays as it is.
        """
        if not texts:
            return body
        body = copy.deepcopy(body)
        by_id: defaultdict[str, list[JsonObject]] = defaultdict(list)
        for call_id, result in self.results_in(body):
            by_id[str(call_id or "")].append(result)
        for index, message in enumerate(self.read_history(body)):
            if message.role == "tool" and by_id[message.call_id]:
                result = by_id[message.call_id].pop(0)
                if index in texts:
                    self.set_result(result, texts[index])
        return body


def with_text(content: Any, text: str, kind: str = "text") -> Any:
    """Replace the text of a content. Its other parts, such as images, stay."""
    if not isinstance(content, list):
        return text
    parts = [part for part in content if isinstance(part, dict) and "type" in part]
    new = {"type": kind}
    for part in parts:
        if "text" in part:
            new |= part  # it may be marked for caching
    return [{**new, "text": text}, *(part for part in parts if "text" not in part)]


def set_content(result: JsonObject, text: str) -> None:
    result["content"] = with_text(result.get("content"), text)


def replace_system(items: list[JsonObject], old: str, new: str) -> list[JsonObject]:
    replaced = []
    for item in items:
        if item.get("role") in ("system", "developer") and text_of(item.get("content")) == old:
            item = {**item, "content": new}
        replaced.append(item)
    return replaced


def take_events(buffer: bytearray, chunk: bytes) -> list[bytes]:
    """Return the events that a chunk completes, with their blank lines, and buffer the rest."""
    unsearched = max(len(buffer) - 2, 0)  # an ending may have begun there
    buffer += chunk
    ends = [0, *(match.end() for match in _END_OF_EVENT.finditer(buffer, unsearched))]
    events = [bytes(buffer[start:end]) for start, end in pairwise(ends)]
    del buffer[: ends[-1]]
    return events


def read_event(event: bytes) -> JsonObject:
    """Parse an event's data. A comment, or data that is no JSON object, gives an empty object."""
    lines = event.removeprefix(codecs.BOM_UTF8).splitlines()
    data = b"\n".join(line[5:] for line in lines if line.startswith(b"data:")).strip()
    if event.startswith(b"{"):  # Gemini writes an error into a stream as plain JSON
        data = event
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
