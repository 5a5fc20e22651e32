"""Exact requests and responses, kept in a trace that holds each text once.

A request is a JSON Patch to an earlier one. In it, and in a response, a text that an event holds
anyway is a reference: the event's position, which of its texts, and which lines of that.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any, cast

from evals.core.events import Event, ModelCall
from evals.core.messages import Message
from evals.core.request import Frame, RawRequest, Request
from evals.core.trace import Trace
from evals.secrets import request_settings, request_without_secrets
from evals.util.jsondiff import patch_between, patched
from evals.util.jsontext import JsonObject

_MARK = "$evals"
_ECHOED = ("tools", "instructions")
"""The parts of its request that a response may repeat."""
_SHORTEST_REFERRED = 24
_MOST_REFERRED = 200
"""Of the texts in one response, as each costs a search of the whole reply."""


def with_document(reply: Message, document: JsonObject, body: JsonObject) -> Message:
    """Add the provider's response to its reply, less what the reply and the request hold."""
    echoed = [key for key in _ECHOED if document.get(key) and key in body]
    searches = count()

    def refer(text: str) -> JsonObject | str:
        return _reference({0: reply}, text) if next(searches) < _MOST_REFERRED else text

    return replace(reply, document=_with_references({**document, **dict.fromkeys(echoed)}, refer))


def document_of(reply: Message, body: JsonObject) -> JsonObject:
    """Restore the response that `with_document` stored."""
    document: JsonObject = _with_texts(reply.document, [reply])
    return document | {k: body[k] for k in _ECHOED if k in document and k in body}


def first_base(frame: Frame) -> JsonObject:
    """Return what a first request is a patch to: the tools, which all trials share."""
    return dict(frame.params)


def sent_json(
    body: JsonObject, base: JsonObject, position: int | None, near: Mapping[int, Message]
) -> JsonObject:
    """Write a body as a patch to `base`, the body at `position`, with references into `near`."""
    changes = patch_between(*_without_secrets(base, body))
    patch = _with_references(list(changes), partial(_reference, near))
    return {"base": position, "patch": patch}


def with_positions(sent: JsonObject, new: Mapping[int, int], old: Sequence[Event]) -> JsonObject:
    """Point a stored body to the `new` positions of events. Write out the texts of any others."""

    def moved(value: Any) -> Any:
        if isinstance(value, list):
            return [moved(item) for item in value]
        if not isinstance(value, dict):
            return value
        marked = value.get(_MARK, value)
        if isinstance(marked, dict):
            inner = {key: moved(item) for key, item in marked.items()}
            return {_MARK: inner} if _MARK in value else inner
        if marked[0] in new:
            return {_MARK: [new[marked[0]], *marked[1:]]}
        return _with_texts(value, [event.message for event in old])

    base = None if sent["base"] is None else new[sent["base"]]
    return {**sent, "base": base, "patch": moved(sent["patch"])}


def _without_secrets(base: JsonObject, body: JsonObject) -> tuple[JsonObject, JsonObject]:
    """Hide credentials as far as a patch could hold them: in no setting that stays the same."""
    old, new = request_settings(base), request_settings(body)
    if old == new:
        return base, body
    body = request_without_secrets(body)
    if old.items() <= new.items():
        return base | {key: body[key] for key in old}, body
    return request_without_secrets(base), body


def request_of(trace: Trace, call: ModelCall, repeat: int = 1) -> Request:
    """Rebuild a call's request, with its exact body if it came through the gateway."""
    request = replace(trace.request(call), repeat=repeat)
    if call.sent is None:
        return request
    patches, first = [], call
    while first.sent:
        patches.append(first.sent["patch"])
        if first.sent["base"] is None:
            break
        first = cast(ModelCall, trace.events[first.sent["base"]])
    body, messages = first_base(first.frame), [event.message for event in trace.events]
    for patch in reversed(patches):
        body = patched(body, _with_texts(patch, messages))
    return replace(request, raw=RawRequest(request_without_secrets(body)))


def _texts(message: Message) -> Iterator[str]:
    yield from (message.content, message.content.removeprefix("Error: "), message.reasoning)
    for url in message.images:
        yield from (url, url.partition(",")[2])
    for request in message.requests:
        yield request.raw
        yield from _strings(request.arguments.values())
    for result in message.results:
        yield from _texts(result)


def _strings(values: Iterable[Any]) -> Iterator[str]:
    for value in values:
        if isinstance(value, dict | list):
            yield from _strings(value.values() if isinstance(value, dict) else value)
        elif isinstance(value, str):
            yield value


def _with_references(value: Any, refer: Callable[[str], Any]) -> Any:
    if isinstance(value, list):
        return [_with_references(item, refer) for item in value]
    if isinstance(value, dict):
        folded = {key: _with_references(item, refer) for key, item in value.items()}
        return {_MARK: folded} if _MARK in value else folded
    return refer(value) if isinstance(value, str) and len(value) >= _SHORTEST_REFERRED else value


def _reference(messages: Mapping[int, Message], value: str) -> JsonObject | str:
    for position, message in messages.items():
        for index, text in enumerate(_texts(message)):
            if len(text) < len(value):
                continue
            at = f"\n{text}\n".find(f"\n{value}\n")
            if at >= 0:
                return {_MARK: [position, index, text.count("\n", 0, at), value.count("\n") + 1]}
    return value


def _with_texts(value: Any, messages: Sequence[Any]) -> Any:
    if isinstance(value, list):
        return [_with_texts(item, messages) for item in value]
    if not isinstance(value, dict):
        return value
    marked = value.get(_MARK, value)
    if isinstance(marked, list):
        position, index, first, lines = marked
        text = list(_texts(messages[position]))[index]
        return "\n".join(text.split("\n")[first : first + lines])
    return {key: _with_texts(item, messages) for key, item in marked.items()}
