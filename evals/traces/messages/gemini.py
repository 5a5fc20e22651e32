"""Contents of Gemini's own format. It takes each key in camelCase and in snake_case."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, groupby
from typing import Any

from evals.core.messages import Message, Role, ToolRequest
from evals.traces.messages.parts import read_parts, read_result, text_of
from evals.traces.values import as_list, as_text, snake_case
from evals.util.jsontext import JsonObject

RESULT_KEYS = ("output", "result", "return_value", "content")
"""Where clients put a tool's result, which must be sent as an object."""


def key_in(data: Mapping[str, Any], name: str) -> str:
    """Return a camelCase key in the spelling that the data has."""
    if name not in data and snake_case(name) in data:
        return snake_case(name)
    return name


def value_of(data: Mapping[str, Any], name: str) -> Any:
    return data.get(key_in(data, name))


def contents_of(given: Any) -> list[JsonObject]:
    """Return a list of contents, of which one may stand alone, or as a mere text."""
    if isinstance(given, str):
        return [{"parts": [{"text": given}]}]
    return [given] if isinstance(given, dict) else given


def parts_of(contents: Iterable[JsonObject]) -> list[JsonObject]:
    parts: list[JsonObject] = []
    for content in contents:
        parts += as_list(content.get("parts"))
    return parts


def read_contents(contents: Any, system: Any = None) -> list[Message]:
    """Read a conversation. Calls without an id are numbered, and answered by their tools' names."""
    messages = []
    if system:
        messages.append(read_said("system", contents_of(system)))
    numbers = count(1)
    waiting: list[ToolRequest] = []
    # A client may keep each chunk of a streamed reply as a content of its own.
    for is_reply, group in groupby(contents_of(contents), lambda one: one.get("role") == "model"):
        if is_reply:
            reply = read_reply_contents(group)
            waiting = [replace(one, id=one.id or f"call_{next(numbers)}") for one in reply.requests]
            messages.append(replace(reply, requests=tuple(waiting)))
            continue
        for content in group:
            messages += [_read_result(result, waiting) for result in results_of([content])]
            said = read_said("user", [content])
            if said.content or said.images:
                messages.append(said)
    return messages


def results_of(contents: Iterable[JsonObject]) -> list[JsonObject]:
    """List the results that a client sends."""
    parts = parts_of(content for content in contents if content.get("role") != "model")
    return list(filter(None, (value_of(part, "functionResponse") for part in parts)))


def read_said(role: Role, contents: Iterable[JsonObject]) -> Message:
    """Read a prompt or a user's turn. A part that is no text, image or PDF is named."""
    images, others = [], []
    for part in parts_of(contents):
        url = media_url(part)
        if url:
            images.append(url)
        else:
            others.append(part)
    return Message(role, text_of(others), tuple(images))


def read_reply_contents(contents: Iterable[JsonObject]) -> Message:
    """Read what one model call wrote. Its texts may be the pieces of a stream."""
    return read_parts(parts_of(contents)).as_reply(separator="")


def read_candidates(candidates: Sequence[JsonObject]) -> Message:
    """Read the first candidate's text, and the calls of all, as a client may run any."""
    contents = [candidate.get("content") or {} for candidate in candidates]
    first, every = read_reply_contents(contents[:1]), read_reply_contents(contents)
    if not every.results:
        lookups = read_parts(_lookups_in(candidates))
        requests = (*every.requests, *lookups.requests)
        every = replace(every, requests=requests, results=tuple(lookups.results))
    return replace(every, content=first.content, extra=first.extra)


def media_url(part: JsonObject) -> str | None:
    """Write an image or a PDF that a part holds as a URL."""
    media = value_of(part, "inlineData") or {}
    media_type = str(value_of(media, "mimeType"))
    if not media_type.startswith(("image/", "application/pdf")):
        return None
    data = media["data"].replace("-", "+").replace("_", "/")  # Google's SDK writes URL-safe base64
    return f"data:{media_type};base64,{data}"


def _lookups_in(candidates: Iterable[JsonObject]) -> Iterator[JsonObject]:
    """Write as parts the provider's searches and fetches, of which only metadata tells."""
    for candidate in candidates:
        grounding = candidate.get("groundingMetadata") or {}
        for query in grounding.get("webSearchQueries") or ():
            yield {"functionCall": {"name": "google_search", "args": {"query": query}}}
            yield {"functionResponse": {"response": grounding.get("groundingChunks")}}
        for page in (candidate.get("urlContextMetadata") or {}).get("urlMetadata") or ():
            yield {
                "functionCall": {"name": "url_context", "args": {"url": page.get("retrievedUrl")}}
            }
            yield {"functionResponse": {"response": page.get("urlRetrievalStatus")}}


def _read_result(result: JsonObject, waiting: list[ToolRequest]) -> Message:
    """Read a result, and take the call that it answers out of `waiting`."""
    call_id = str(result.get("id") or "")
    with_id = [call for call in waiting if call.id == call_id]
    with_name = [call for call in waiting if call.name == result.get("name")]
    candidates = with_id or with_name
    if candidates:
        waiting.remove(candidates[0])
        call_id = candidates[0].id
    response = result.get("response")
    for key in RESULT_KEYS:
        if isinstance(response, dict) and response.keys() == {key}:
            response = as_text(response[key])
    message = read_result({"type": "function_response", "response": response})
    return replace(message, images=read_said("user", [result]).images, call_id=call_id)
