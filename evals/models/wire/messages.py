"""Anthropic's Messages."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from evals.core.messages import Message, ToolRequest
from evals.models.replies import Reply
from evals.models.wire.format import Maker, Wire, set_content, write_event
from evals.traces.messages.chat import message_of, read_messages
from evals.traces.messages.parts import text_of
from evals.traces.usage import ANTHROPIC, usage_in
from evals.traces.values import parsed, read_finish
from evals.util import jsontext
from evals.util.jsontext import JsonObject

_MAKER = Maker(
    "anthropic",
    "https://api.anthropic.com/v1",
    url_variables=("ANTHROPIC_API_URL", "ANTHROPIC_BASE_URL"),
    key_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    key_header="x-api-key",
    api_root=lambda path: path.removesuffix("/v1/messages").removesuffix("/v1") + "/v1",
)
_BILLING_LABEL = "x-anthropic-billing-header:"
_STREAMED_TEXTS = ("text", "thinking", "signature")


def read_history(body: JsonObject) -> list[Message]:
    return read_messages(body["messages"], _split_system(body)[1])


def with_system(body: JsonObject, old: str, new: str) -> JsonObject:
    labels, prompt = _split_system(body)
    if text_of(prompt) != old:
        return body
    return {**body, "system": [*labels, {"type": "text", "text": new}] if labels else new}


def _split_system(body: JsonObject) -> tuple[list[JsonObject], Any]:
    """Return the label that Claude Code puts first, which differs by task, and the prompt."""
    match body.get("system"):
        case [{"text": str(text)} as label, *prompt] if text.startswith(_BILLING_LABEL):
            return [label], prompt
    return [], body.get("system")


def with_prompt_cache(body: JsonObject, data: bytes) -> JsonObject:
    """Ask for caching, unless the agent has placed its own marks."""
    if b"cache_control" in data:
        return body
    return {**body, "cache_control": {"type": "ephemeral"}}


def read_response(document: JsonObject) -> Reply:
    return Reply(
        message_of("assistant", document["content"]),
        read_finish(document.get("stop_reason")),
        usage_in(document, ANTHROPIC),
    )


def is_last(event: JsonObject) -> bool:
    return event.get("type") in ("message_stop", "error")


def has_call(event: JsonObject) -> bool:
    blocks = [event.get("content_block"), *((event.get("message") or {}).get("content") or ())]
    return any(str(block.get("type")).endswith("tool_use") for block in blocks if block)


def finished_calls(events: Sequence[JsonObject]) -> Sequence[ToolRequest]:
    stopped = [event["index"] for event in events if event.get("type") == "content_block_stop"]
    whole = [event for event in events if event.get("index") in stopped]
    document = assemble([*whole, {"type": "message_stop"}])
    return message_of("assistant", document["content"]).requests


def lost_in_translation(body: JsonObject, model: str) -> list[str]:
    """Anthropic's own tools have no schema. litellm keeps them for Claude, but for the search."""
    lost = [f'"{key}"' for key in ("mcp_servers", "container") if body.get(key)]
    for tool in body.get("tools") or ():
        kind = tool.get("type") or "custom"
        if kind != "custom" and ("claude" not in model or kind.startswith("web_search")):
            lost.append(f'the tool "{tool.get("name") or kind}"')
    return lost


def results_in(body: JsonObject) -> Iterator[tuple[Any, JsonObject]]:
    for message in body["messages"]:
        if isinstance(message.get("content"), list):
            for block in message["content"]:
                if isinstance(block, dict) and block.get("type") == "tool_result":
                    yield block.get("tool_use_id"), block


def assemble(events: Sequence[JsonObject]) -> JsonObject:
    document: JsonObject = {}
    blocks: dict[int, list[JsonObject]] = {}
    for event in events:
        match event:
            case {"type": "message_start", "message": message}:
                document = dict(message)
            case {"type": "content_block_start", "index": index, "content_block": block}:
                blocks[index] = [block]
            case {"type": "content_block_delta", "index": index, "delta": delta}:
                blocks[index].append(delta)
            case {"type": "message_delta", "delta": delta}:
                counts = {k: v for k, v in (event.get("usage") or {}).items() if v is not None}
                document |= {**delta, "usage": (document.get("usage") or {}) | counts}
            case {"type": "error", "error": error}:
                document["error"] = error
    if not any(map(is_last, events)):
        raise ValueError("the stream was cut off")
    content = [_joined_block(opening, deltas) for opening, *deltas in blocks.values()]
    return {**document, "content": content}


def stream(document: JsonObject, body: JsonObject) -> Iterator[bytes]:
    ending = {key: document.get(key) for key in ("stop_reason", "stop_sequence")}
    usage = document.get("usage") or {}
    opening = {**document, **dict.fromkeys(ending), "content": []}
    opening["usage"] = {**usage, "output_tokens": 0}  # some clients add the two counts up
    yield write_event({"type": "message_start", "message": opening})
    for index, block in enumerate(document["content"]):
        empty, deltas = _split_block(block)
        yield write_event({"type": "content_block_start", "index": index, "content_block": empty})
        for delta in deltas:
            yield write_event({"type": "content_block_delta", "index": index, "delta": delta})
        yield write_event({"type": "content_block_stop", "index": index})
    yield write_event({"type": "message_delta", "delta": ending, "usage": usage})
    yield write_event({"type": "message_stop"})


def _split_block(block: JsonObject) -> tuple[JsonObject, list[JsonObject]]:
    """Return a block as it opens in a stream, and the deltas that fill it."""
    empty, deltas = dict(block), []
    for key in _STREAMED_TEXTS:
        if isinstance(block.get(key), str):
            empty[key] = ""
            deltas.append({"type": f"{key}_delta", key: block[key]})
    arguments = block.get("input")
    if arguments is not None:
        written = arguments if isinstance(arguments, str) else jsontext.compact(arguments)
        empty["input"] = {}
        deltas = [{"type": "input_json_delta", "partial_json": written}]
    return empty, deltas


def _joined_block(opening: JsonObject, deltas: Sequence[JsonObject]) -> JsonObject:
    texts: defaultdict[str, list[str]] = defaultdict(list)
    for delta in deltas:
        for key, text in delta.items():
            if key != "type" and isinstance(text, str):
                texts[key].append(text)
    block = dict(opening)
    for key, pieces in texts.items():
        block[key] = (opening.get(key) or "") + "".join(pieces)
    citations = [delta["citation"] for delta in deltas if "citation" in delta]
    if citations:
        block["citations"] = [*(opening.get("citations") or ()), *citations]
    arguments = block.pop("partial_json", "")
    if arguments:
        block["input"] = parsed(arguments)
    return block


WIRE = Wire(
    path="messages",
    maker=_MAKER,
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
    with_prompt_cache=with_prompt_cache,
)
