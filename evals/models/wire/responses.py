"""OpenAI's Responses, where one reply is several items, and a request may refer to earlier ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import quote

from evals.core.events import Finish
from evals.core.messages import Message, ToolRequest
from evals.models.replies import Reply
from evals.models.wire.format import (
    OPENAI,
    ItemsById,
    Wire,
    replace_system,
    with_params,
    with_text,
    write_event,
)
from evals.traces.messages.calls import call_id_of
from evals.traces.messages.parts import text_of
from evals.traces.messages.responses import read_items, read_reply_items
from evals.traces.usage import RESPONSES, usage_in
from evals.traces.values import read_finish
from evals.util.jsontext import JsonObject

PATH = "responses"
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
_TRANSLATED_ITEMS = {
    *("message", "reasoning", "function_call", "function_call_output", "additional_tools"),
    *("custom_tool_call", "custom_tool_call_output", "tool_search_call", "tool_search_output"),
}


def items_of(body: JsonObject) -> list[Any]:
    given = body.get("input") or []
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def referable_items(document: JsonObject, body: JsonObject) -> ItemsById:
    """List each output item under its id, and the whole conversation under the response's."""
    output = document["output"]
    known = {str(item["id"]): [item] for item in output if item.get("id")}
    known[str(document.get("id"))] = [*items_of(body), *output]
    return known


def written_out(body: JsonObject, known: ItemsById) -> JsonObject:
    rest, items = dict(body), []
    previous = body.get("previous_response_id")
    if previous in known:
        items += known[rest.pop("previous_response_id")]
    for item in items_of(body):
        if item.get("type") == "item_reference":
            items += known.get(item["id"], [item])
        else:
            items.append(item)
    if not previous and items == items_of(body):
        return body
    return {**rest, "input": items}


def read_history(body: JsonObject) -> list[Message]:
    messages = read_items(items_of(body))
    if body.get("instructions"):
        messages.insert(0, Message("system", text_of(body["instructions"])))
    return messages


def with_system(body: JsonObject, old: str, new: str) -> JsonObject:
    if text_of(body.get("instructions")) == old:
        return {**body, "instructions": new}
    if isinstance(body.get("input"), list):
        return {**body, "input": replace_system(body["input"], old, new)}
    return body


def read_response(document: JsonObject) -> Reply:
    finish = read_finish((document.get("incomplete_details") or {}).get("reason"))
    for item in document["output"]:
        if any(part.get("type") == "refusal" for part in item.get("content") or ()):
            finish = Finish.REFUSAL
    usage = usage_in(document, RESPONSES)
    return Reply(read_reply_items(document["output"]), finish, usage)


def is_last(event: JsonObject) -> bool:
    return event.get("type") in (*_ENDINGS, "error")


def has_call(event: JsonObject) -> bool:
    """Take any item for a call that is not known to be text or reasoning."""
    if "_call" in str(event.get("type")):
        return True
    items = [event.get("item"), *((event.get("response") or {}).get("output") or ())]
    return any(item.get("type") not in ("message", "reasoning") for item in items if item)


def finished_calls(events: Sequence[JsonObject]) -> Sequence[ToolRequest]:
    return read_reply_items(_done_items(events)).requests


def poll_path(document: JsonObject) -> str | None:
    is_pending = document.get("status") in ("queued", "in_progress")
    return f"{PATH}/{quote(document['id'], safe='')}" if is_pending else None


def lost_in_translation(body: JsonObject, model: str) -> list[str]:
    """Functions and free-text tools are translated, and a history that is written out."""
    state = ("conversation", "previous_response_id", "prompt")
    lost = [f'"{key}"' for key in state if body.get(key)]
    for item in items_of(body):
        if (item.get("type") or "message") not in _TRANSLATED_ITEMS:
            lost.append(f'the item "{item["type"]}"')
    for offered in with_all_tools(body).get("tools") or ():
        for tool in offered.get("tools") or [offered]:  # those of a namespace
            is_translated = tool.get("type") in ("function", "custom", "namespace")
            is_own_search = (tool.get("type"), tool.get("execution")) == ("tool_search", "client")
            if not (is_translated or is_own_search):
                lost.append(f'the tool "{tool.get("type")}"')
    return lost


def with_all_tools(body: JsonObject) -> JsonObject:
    """Move the tools that items of the input offer to the others."""
    added = [item for item in items_of(body) if item.get("type") == "additional_tools"]
    if not added:
        return body
    tools = list(body.get("tools") or ())
    for item in added:
        tools += item["tools"]
    return {**body, "tools": tools, "input": [item for item in body["input"] if item not in added]}


def read_compaction(document: JsonObject) -> Reply:
    """Read no calls from a compacted history, as those that it keeps were made earlier."""
    usage = read_response({**document, "output": []}).usage
    return Reply(Message("assistant", "[The history was compacted.]"), Finish.COMPLETE, usage)


def results_in(body: JsonObject) -> Iterator[tuple[Any, JsonObject]]:
    for item in items_of(body):
        if str(item.get("type")).endswith("_call_output"):
            yield call_id_of(item), item


def set_result(item: JsonObject, text: str) -> None:
    if item["type"] == "shell_call_output":
        [last] = item["output"][-1:] or [{"outcome": {"type": "exit", "exit_code": 0}}]
        item["output"] = [{**last, "stdout": text, "stderr": ""}]
    elif item["type"] != "computer_call_output":
        item["output"] = with_text(item.get("output"), text, "input_text")


def assemble(events: Sequence[JsonObject]) -> JsonObject:
    last = next(filter(is_last, events), None)
    if last is None:
        raise ValueError("the stream was cut off")
    if last["type"] == "error":
        return {"error": last.get("error") or last, "output": []}
    return {**last["response"], "output": last["response"].get("output") or _done_items(events)}


def _done_items(events: Sequence[JsonObject]) -> list[JsonObject]:
    return [event["item"] for event in events if event.get("type") == "response.output_item.done"]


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
    set_result=set_result,
    assemble=assemble,
    stream=stream,
    lost_in_translation=lost_in_translation,
    poll_path=poll_path,
    with_params=partial(with_params, limit_key="max_output_tokens"),
    referable_items=referable_items,
    written_out=written_out,
)
COMPACTION = replace(
    WIRE,
    path=f"{PATH}/compact",
    read_response=read_compaction,
    lost_in_translation=lambda body, model: ["the compaction of a history"],
    with_params=lambda body, params: body,
    referable_items=None,
)
"""A request to shorten a history, which is a model call too, and takes no parameters."""
