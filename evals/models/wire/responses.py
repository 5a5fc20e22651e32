"""OpenAI's Responses, where one reply is several items, and a request may refer to earlier ones."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from evals.core.events import Finish
from evals.core.messages import Message, ToolRequest
from evals.models.replies import Reply, read_usage
from evals.models.wire.parts import read_blocks, replace_system, text_of, write_event
from evals.util.jsontext import JsonObject

PATH = "responses"
MAKER = "openai"
ECHOED = ("tools", "instructions")
"""A response repeats these parts of its request."""
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
_FINISHES = {"max_output_tokens": Finish.LENGTH, "content_filter": Finish.REFUSAL}


def items_of(body: JsonObject) -> list[Any]:
    given = body.get("input") or []
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def written_out(body: JsonObject, known: Mapping[str, list[Any]]) -> JsonObject:
    """`known` has the items that each id stands for: a response's id, for all up to its end."""
    rest, items = dict(body), []
    if (previous := body.get("previous_response_id")) in known:
        items += known[rest.pop("previous_response_id")]
    for item in items_of(body):
        is_reference = item.get("type") == "item_reference"
        items += known.get(item["id"], [item]) if is_reference else [item]
    return {**rest, "input": items} if previous or items != items_of(body) else body


def read_history(body: JsonObject) -> list[Message]:
    messages = (
        [Message("system", text_of(body["instructions"]))] if body.get("instructions") else []
    )
    for is_reply, items in groupby(items_of(body), key=_is_of_a_reply):
        if is_reply:
            messages.append(_reply(list(items)))
        else:
            messages += (message for item in items for message in _said(item))
    return messages


def with_system(body: JsonObject, old: str, new: str) -> JsonObject:
    if text_of(body.get("instructions")) == old:
        return {**body, "instructions": new}
    if isinstance(body.get("input"), list):
        return {**body, "input": replace_system(body["input"], old, new)}
    return body


def read_response(document: JsonObject) -> Reply:
    usage, output = document.get("usage") or {}, document["output"]
    counts = {
        "prompt_tokens": usage.get("input_tokens"),
        "completion_tokens": usage.get("output_tokens"),
        "prompt_tokens_details": usage.get("input_tokens_details"),
        "completion_tokens_details": usage.get("output_tokens_details"),
    }
    reason = (document.get("incomplete_details") or {}).get("reason")
    parts = (part for item in output for part in item.get("content") or ())
    refuses = any(part.get("type") == "refusal" for part in parts)
    finish = Finish.REFUSAL if refuses else _FINISHES.get(str(reason), Finish.COMPLETE)
    return Reply(_reply(output), finish, read_usage(counts))


def is_last(event: JsonObject) -> bool:
    return event.get("type") in (*_ENDINGS, "error")


def assemble(events: Sequence[JsonObject]) -> JsonObject:
    if (last := next(filter(is_last, events), None)) is None:
        raise ValueError("the stream was cut off")
    if last["type"] == "error":
        return {"error": last.get("error") or last, "output": []}
    done = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
    return {**last["response"], "output": last["response"].get("output") or done}


def stream(document: JsonObject, body: JsonObject) -> Iterator[bytes]:
    begun: JsonObject = {**document, "status": "in_progress", "output": [], "usage": None}
    events: list[JsonObject] = [{"type": "response.created", "response": begun}]
    for index, item in enumerate(document["output"]):
        events += ({"output_index": index, **event} for event in _item_events(item))
    ending = "incomplete" if document.get("status") == "incomplete" else "completed"
    events.append({"type": f"response.{ending}", "response": document})
    for number, event in enumerate(events):
        yield write_event({**event, "sequence_number": number})


def _item_events(item: JsonObject) -> Iterator[JsonObject]:
    def event(kind: str, **fields: Any) -> JsonObject:
        return {"type": f"response.{kind}", "item_id": item.get("id"), **fields}

    match item:
        case {"type": "function_call", "arguments": arguments, "name": name}:
            yield {"type": "response.output_item.added", "item": {**item, "arguments": ""}}
            yield event("function_call_arguments.delta", delta=arguments)
            yield event("function_call_arguments.done", arguments=arguments, name=name)
        case {"type": "message", "content": list(parts)}:
            yield {"type": "response.output_item.added", "item": {**item, "content": []}}
            for index, part in enumerate(parts):
                for kind, fields in _part_events(part):
                    yield event(kind, **fields, content_index=index)
        case _:
            yield {"type": "response.output_item.added", "item": item}
    yield {"type": "response.output_item.done", "item": item}


def _part_events(part: JsonObject) -> Iterator[tuple[str, JsonObject]]:
    match part:
        case {"type": "output_text", "text": text}:
            yield "content_part.added", {"part": {**part, "text": ""}}
            yield "output_text.delta", {"delta": text, "logprobs": []}
            yield "output_text.done", {"text": text, "logprobs": []}
        case _:
            yield "content_part.added", {"part": part}
    yield "content_part.done", {"part": part}


def _is_of_a_reply(item: JsonObject) -> bool:
    kind = str(item.get("type"))
    return item.get("role") == "assistant" or kind == "reasoning" or kind.endswith("_call")


def _said(item: JsonObject) -> Iterator[Message]:
    if str(item.get("type")).endswith("_call_output"):
        item = {"role": "tool", "tool_call_id": item.get("call_id"), "content": item.get("output")}
    return read_blocks(item) if "role" in item else iter(())


def _reply(items: Sequence[JsonObject]) -> Message:
    texts, thoughts, requests, commentary = [], [], [], 0
    for item in items:
        if (kind := str(item.get("type"))) == "reasoning":
            thoughts.append(text_of([*(item.get("summary") or ()), *(item.get("content") or ())]))
        elif kind.endswith("_call"):  # of a function, a custom tool, or one of the provider's
            given = {"input": item["input"]} if "input" in item else item.get("action")
            id, name = item.get("call_id") or item.get("id"), item.get("name") or kind[:-5]
            requests.append(ToolRequest.read(str(id or ""), name, item.get("arguments", given)))
        else:
            texts.append(text_of(item.get("content")))
            if item.get("phase") == "commentary":
                commentary = len("\n".join(filter(None, texts))) + 1
    text, thought = ("\n".join(filter(None, parts)) for parts in (texts, thoughts))
    extra = {"reasoning_content": thought} if thought else {}
    return Message("assistant", text, requests=tuple(requests), extra=extra, commentary=commentary)
