"""Gemini's generateContent, which has the model's name and whether to stream in its path."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any
from urllib.parse import quote

from pydantic.alias_generators import to_camel

from evals.core.events import Finish
from evals.core.messages import Message, ToolRequest
from evals.models.replies import Reply
from evals.models.wire import gemini_as_chat
from evals.models.wire.format import API_VERSION, Maker, Wire, write_event
from evals.traces.messages.gemini import (
    RESULT_KEYS,
    contents_of,
    key_in,
    parts_of,
    read_candidates,
    read_contents,
    read_reply_contents,
    read_said,
    results_of,
    value_of,
)
from evals.traces.usage import GEMINI, usage_in
from evals.traces.values import as_list
from evals.util import jsontext
from evals.util.jsontext import JsonObject

MAKER = Maker(
    "gemini",
    "https://generativelanguage.googleapis.com/v1beta",
    url_variables=("GOOGLE_GEMINI_BASE_URL", "GEMINI_API_BASE"),
    key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    key_header="x-goog-api-key",
    api_root=lambda path: path if API_VERSION.search(path) else f"{path}/v1beta",
)
_PATH = r"models/([\w.@-]+):(generateContent|streamGenerateContent)"

_REFUSALS = {
    *("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "ESCALATION"),
    *("IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION", "MODEL_ARMOR"),
}
_PARAM_NAMES = {
    "max_tokens": "maxOutputTokens",
    "max_completion_tokens": "maxOutputTokens",
    "stop": "stopSequences",
    "n": "candidateCount",
    "reasoning_effort": "thinkingConfig",
}
_OUTSIDE_CONFIG = ("safetySettings", "toolConfig", "cachedContent", "serviceTier", "labels")


def read_path(path: str) -> JsonObject:
    model, _, method = path.removeprefix("models/").partition(":")
    return {"model": model, "stream": method == "streamGenerateContent"}


def write_path(body: JsonObject) -> tuple[str, JsonObject]:
    rest = dict(body)
    method = "streamGenerateContent" if rest.pop("stream", False) else "generateContent"
    model = quote(rest.pop("model").removeprefix("models/"), safe="@")
    return f"models/{model}:{method}", rest


def read_history(body: JsonObject) -> list[Message]:
    return read_contents(body["contents"], value_of(body, "systemInstruction"))


def with_system(body: JsonObject, old: str, new: str) -> JsonObject:
    key = key_in(body, "systemInstruction")
    if not body.get(key) or read_said("system", contents_of(body[key])).content != old:
        return body
    return {**body, key: {"parts": [{"text": new}]}}


def with_params(body: JsonObject, params: JsonObject) -> JsonObject:
    """Set parameters, by the usual names or Gemini's own. Most belong in `generationConfig`."""
    body = dict(body)
    config_key = key_in(body, "generationConfig")
    config = body[config_key] = dict(body.get(config_key) or {})
    params = dict(params)
    params |= params.pop(key_in(params, "generationConfig"), None) or {}
    for name, value in params.items():
        own_name = _PARAM_NAMES.get(name) or to_camel(name)
        place = body if own_name in _OUTSIDE_CONFIG else config
        place.pop(key_in(place, own_name), None)
        if name == "stop" and isinstance(value, str):
            value = [value]
        if name == "reasoning_effort" and value:
            value = {"thinkingLevel": value}
        if value is not None:
            place[own_name] = value
    return body


def results_in(body: JsonObject) -> Iterator[tuple[Any, JsonObject]]:
    ids = [message.call_id for message in read_history(body) if message.role == "tool"]
    return zip(ids, results_of(contents_of(body["contents"])), strict=True)


def set_result(result: JsonObject, text: str) -> None:
    old = result.get("response") or {}
    key = next((key for key in RESULT_KEYS if key in old), "output")
    result["response"] = {key: text}


def read_response(document: JsonObject) -> Reply:
    usage = usage_in(document, GEMINI)
    if _is_blocked(document):
        return Reply(Message("assistant"), Finish.REFUSAL, usage)
    if not document.get("candidates"):
        return Reply(None, Finish.NO_CHOICES, usage)
    finish, reason = Finish.COMPLETE, document["candidates"][0].get("finishReason")
    if reason in _REFUSALS:
        finish = Finish.REFUSAL
    elif reason in ("MAX_TOKENS", "CONTINUATION"):
        finish = Finish.LENGTH
    return Reply(read_candidates(document["candidates"]), finish, usage)


def is_last(event: JsonObject) -> bool:
    for candidate in as_list(event.get("candidates")):
        if isinstance(candidate, dict) and candidate.get("finishReason"):
            return True
    return _is_blocked(event) or bool(event.get("error"))


def finished_calls(events: Sequence[JsonObject]) -> list[ToolRequest]:
    """List the calls. Each comes whole, in one event."""
    contents = []
    for event in events:
        contents += [one.get("content") or {} for one in event.get("candidates") or ()]
    return list(read_reply_contents(contents).requests)


def assemble(events: Sequence[JsonObject]) -> JsonObject:
    if not any(map(is_last, events)):
        raise ValueError("the stream was cut off")
    document: JsonObject = {}
    candidates: defaultdict[int, JsonObject] = defaultdict(dict)
    parts: defaultdict[int, list[JsonObject]] = defaultdict(list)
    for event in events:
        document |= event
        for chunk in event.get("candidates") or ():
            index = chunk.get("index", 0)
            candidates[index] |= chunk
            parts[index] += (chunk.get("content") or {}).get("parts") or ()
    if not (all(one.get("finishReason") for one in candidates.values()) or document.get("error")):
        raise ValueError("the stream was cut off")
    for index, candidate in candidates.items():
        candidate["content"] = {"role": "model", "parts": _joined_texts(parts[index])}
    if candidates:
        document["candidates"] = [candidates[index] for index in sorted(candidates)]
    return document


def write_error(status: int, message: str) -> bytes:
    """Write an error as Gemini does inside a stream: as plain JSON, and no event."""
    return jsontext.compact({"error": {"code": status, "message": message}}).encode() + b"\n"


def comparable_contents(
    contents: Sequence[JsonObject], plain_result: Callable[[Any], Any]
) -> list[JsonObject]:
    """Remove what differs between two runs: a stream's chunks, and the ids that clients make up."""
    plain = []
    for role, group in groupby(contents, key=lambda content: content.get("role")):
        parts = [_comparable_part(part, plain_result) for part in parts_of(group)]
        plain.append({"role": role, "parts": _joined_texts(parts) if role == "model" else parts})
    return plain


def _comparable_part(part: JsonObject, plain_result: Callable[[Any], Any]) -> JsonObject:
    plain = dict(part)
    for key, value in part.items():
        if key.startswith("function") and isinstance(value, dict):
            plain[key] = {name: inner for name, inner in value.items() if name != "id"}
            if "response" in value:
                plain[key]["response"] = plain_result(value["response"])
    return plain


def _is_blocked(document: JsonObject) -> bool:
    feedback = document.get("promptFeedback")
    return isinstance(feedback, dict) and bool(feedback.get("blockReason"))


def _joined_texts(parts: Sequence[JsonObject]) -> list[JsonObject]:
    """Join the pieces of each text. A part with a signature stays as it came."""
    joined: list[JsonObject] = []
    for kind, run in groupby(parts, key=_kind_of_text):
        if kind is None:
            joined += run
            continue
        pieces = list(run)
        text = "".join(piece["text"] for piece in pieces)
        if text:
            joined.append({**pieces[0], "text": text})
    return joined


def _kind_of_text(part: JsonObject) -> str | None:
    if part.keys() - {"thought"} != {"text"}:
        return None
    return "thought" if part.get("thought") else "text"


WIRE = Wire(
    path=_PATH,
    maker=MAKER,
    read_history=read_history,
    with_system=with_system,
    read_response=read_response,
    is_last=is_last,
    has_call=lambda event: bool(finished_calls([event])),
    finished_calls=finished_calls,
    results_in=results_in,
    set_result=set_result,
    assemble=assemble,
    stream=lambda document, body: iter([write_event(document)]),
    lost_in_translation=gemini_as_chat.losses,
    read_path=read_path,
    write_path=write_path,
    write_error=write_error,
    with_params=with_params,
    as_chat=lambda body: gemini_as_chat.translate(body, read_history(body)),
)
