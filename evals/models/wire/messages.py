"""Anthropic's Messages."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Sequence

from evals.core.events import Finish
from evals.core.messages import Message
from evals.models.replies import Reply, read_usage
from evals.models.wire.parts import read_blocks, text_of, write_event
from evals.util import jsontext
from evals.util.jsontext import JsonObject

PATH = "messages"
MAKER = "anthropic"
_FINISHES = {
    "max_tokens": Finish.LENGTH,
    "model_context_window_exceeded": Finish.LENGTH,
    "refusal": Finish.REFUSAL,
}
_STREAMED_TEXTS = ("text", "thinking", "signature")


def read_history(body: JsonObject) -> list[Message]:
    system = [{"role": "system", "content": body["system"]}] if body.get("system") else []
    return [message for item in [*system, *body["messages"]] for message in read_blocks(item)]


def with_system(body: JsonObject, old: str, new: str) -> JsonObject:
    return {**body, "system": new} if text_of(body.get("system")) == old else body


def read_response(document: JsonObject) -> Reply:
    [message] = read_blocks({"role": "assistant", "content": document["content"]})
    usage = document.get("usage") or {}
    read, written = (usage.get(f"cache_{way}_input_tokens") for way in ("read", "creation"))
    counts = {  # Anthropic counts the cache beside the input
        "prompt_tokens": (usage.get("input_tokens") or 0) + (read or 0) + (written or 0),
        "completion_tokens": usage.get("output_tokens"),
        "prompt_tokens_details": {"cached_tokens": read, "cache_write_tokens": written},
    }
    finish = _FINISHES.get(str(document.get("stop_reason")), Finish.COMPLETE)
    return Reply(message, finish, read_usage(counts))


def is_last(event: JsonObject) -> bool:
    return event.get("type") in ("message_stop", "error")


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
    return {**document, "content": [_block(parts[0], parts[1:]) for parts in blocks.values()]}


def stream(document: JsonObject, body: JsonObject) -> Iterator[bytes]:
    ending = {key: document.get(key) for key in ("stop_reason", "stop_sequence")}
    usage = document.get("usage") or {}
    opening = {**document, **dict.fromkeys(ending), "content": []}
    opening["usage"] = {**usage, "output_tokens": 0}  # some clients add the two counts up
    yield write_event({"type": "message_start", "message": opening})
    for index, block in enumerate(document["content"]):
        texts = {key: block[key] for key in _STREAMED_TEXTS if isinstance(block.get(key), str)}
        deltas = [{"type": f"{key}_delta", key: text} for key, text in texts.items()]
        empty = block | dict.fromkeys(texts, "")
        if (given := block.get("input")) is not None:
            written = given if isinstance(given, str) else jsontext.compact(given)
            deltas, empty["input"] = [{"type": "input_json_delta", "partial_json": written}], {}
        yield write_event({"type": "content_block_start", "index": index, "content_block": empty})
        for delta in deltas:
            yield write_event({"type": "content_block_delta", "index": index, "delta": delta})
        yield write_event({"type": "content_block_stop", "index": index})
    yield write_event({"type": "message_delta", "delta": ending, "usage": usage})
    yield write_event({"type": "message_stop"})


def _block(opening: JsonObject, deltas: Sequence[JsonObject]) -> JsonObject:
    texts: defaultdict[str, list[str]] = defaultdict(list)
    for delta in deltas:
        for key, text in delta.items():
            if key != "type" and isinstance(text, str):
                texts[key].append(text)
    block = opening | {key: (opening.get(key) or "") + "".join(texts[key]) for key in texts}
    if cited := [delta["citation"] for delta in deltas if "citation" in delta]:
        block["citations"] = [*(opening.get("citations") or ()), *cited]
    if written := block.pop("partial_json", ""):
        block["input"] = written
        with contextlib.suppress(ValueError):
            block["input"] = jsontext.parse(written)
    return block
