"""OpenAI's Chat Completions, which most other providers speak too."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from evals.core.messages import Message, ToolRequest
from evals.models.replies import Reply, read_every_choice
from evals.models.wire.format import OPENAI, Wire, replace_system, set_content, write_event
from evals.traces.messages.chat import read_messages
from evals.util.jsontext import JsonObject

PATH = "chat/completions"
_WHOLE_IN_EACH_CHUNK = ("role", "id", "type", "name", "channel")


def read_history(body: JsonObject) -> list[Message]:
    return read_messages(body["messages"])


def with_system(body: JsonObject, old: str, new: str) -> JsonObject:
    return {**body, "messages": replace_system(body["messages"], old, new)}


def read_response(document: JsonObject) -> Reply:
    return read_every_choice(document)


def is_last(event: JsonObject) -> bool:
    return event.get("type") == "done" or bool(event.get("error"))


def has_call(event: JsonObject) -> bool:
    for choice in event.get("choices") or ():
        for part in (choice.get("delta"), choice.get("message")):
            if part and (part.get("tool_calls") or part.get("function_call")):
                return True
    return False


def finished_calls(events: Sequence[JsonObject]) -> list[ToolRequest]:
    message = read_response(assemble([*events, {"type": "done"}])).message
    calls = message.requests if message else ()
    return [call for call in calls if call.raw and not call.problem]


def lost_in_translation(body: JsonObject, model: str) -> list[str]:
    return [f'"{key}"' for key in ("functions", "web_search_options") if body.get(key) is not None]


def results_in(body: JsonObject) -> Iterator[tuple[Any, JsonObject]]:
    for message in body["messages"]:
        if message["role"] in ("tool", "function"):
            yield message.get("tool_call_id"), message


def assemble(events: Sequence[JsonObject]) -> JsonObject:
    document: JsonObject = {}
    chunks: defaultdict[int, list[JsonObject]] = defaultdict(list)
    for event in events:
        if event.get("type") == "done":
            continue
        document |= {key: value for key, value in event.items() if value is not None}
        for chunk in event.get("choices") or ():
            chunks[chunk.get("index", 0)].append(chunk)
    choices = [_choice(index, parts) for index, parts in chunks.items()]
    is_finished = choices and all(choice["finish_reason"] for choice in choices)
    if not (is_finished or any(map(is_last, events))):
        raise ValueError("the stream was cut off")
    if "usage" in document.get("x_groq", {}):
        document.setdefault("usage", document["x_groq"]["usage"])
    return {**document, "object": "chat.completion", "choices": choices}


def stream(document: JsonObject, body: JsonObject) -> Iterator[bytes]:
    head = {key: value for key, value in document.items() if key not in ("choices", "usage")}
    head["object"] = "chat.completion.chunk"
    for index, choice in enumerate(document["choices"]):
        delta = {key: value for key, value in choice["message"].items() if value is not None}
        calls = delta.get("tool_calls")
        if calls:
            delta["tool_calls"] = [{**call, "index": place} for place, call in enumerate(calls)]
        for part, reason in ((delta, None), ({}, choice.get("finish_reason"))):
            chunk = {"index": index, "delta": part, "finish_reason": reason}
            yield write_event({**head, "choices": [chunk]})
    if _wants_usage(body) and document.get("usage"):
        yield write_event({**head, "choices": [], "usage": document["usage"]})
    yield b"data: [DONE]\n\n"


def with_usage(body: JsonObject) -> JsonObject:
    if not body.get("stream") or _wants_usage(body):
        return body
    return {**body, "stream_options": {"include_usage": True}}


def _wants_usage(body: JsonObject) -> bool:
    return bool((body.get("stream_options") or {}).get("include_usage"))


def _choice(index: int, chunks: Sequence[JsonObject]) -> JsonObject:
    deltas, reason = [{"role": "assistant"}], None
    for chunk in chunks:
        deltas.append(chunk.get("delta") or {})
        reason = chunk.get("finish_reason") or reason
    message = _merged(deltas)
    calls = _grouped_by_call(message.pop("tool_calls", None) or ())
    if calls:
        message["tool_calls"] = [_merged(call) for call in calls]
    return {"index": index, "message": message, "finish_reason": reason}


def _merged(deltas: Iterable[JsonObject]) -> JsonObject:
    values: defaultdict[str, list[Any]] = defaultdict(list)
    for delta in deltas:
        for key, value in delta.items():
            if value is not None:
                values[key].append(value)
    return {key: _joined(key, parts) for key, parts in values.items()}


def _joined(key: str, parts: Sequence[Any]) -> Any:
    if key in _WHOLE_IN_EACH_CHUNK:
        return next(filter(None, parts), parts[0])
    last = next(filter(None, reversed(parts)), parts[-1])
    alike = [part for part in parts if type(part) is type(last)]
    match last:
        case str():
            return "".join(alike)
        case list():
            return list(chain.from_iterable(alike))
        case dict():
            return _merged(alike)
    return last


def _grouped_by_call(deltas: Iterable[JsonObject]) -> list[list[JsonObject]]:
    """Group deltas by index. Where every call has the index 0, or none, a new id starts a call."""
    calls: list[list[JsonObject]] = []
    known: dict[tuple[Any, Any], list[JsonObject]] = {}
    for delta in deltas:
        index, id = delta.get("index"), delta.get("id") or None
        if (index, id) not in known:
            calls.append([])
            known[index, id] = known[index, None] = calls[-1]
        known[index, id].append({**delta, "index": None})
    return calls


WIRE = Wire(
    path=PATH,
    maker=OPENAI,
    read_history=read_history,
    with_system=with_system,
    read_response=read_response,
    is_last=is_last,
    has_call=has_call,
    finished_calls=finished_calls,
    results_in=results_in,
    set_result=set_content,
    assemble=assemble,
    stream=stream,
    lost_in_translation=lost_in_translation,
    with_usage=with_usage,
)
