"""Translating a request of Gemini's format into a chat request, and the completion back.

litellm's adapter gives all calls of a tool one id, and keeps one part of a system prompt.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic.alias_generators import to_camel

from evals.core.events import Finish
from evals.core.messages import Message
from evals.core.request import Frame, Request
from evals.models.protocols import native
from evals.models.replies import read_reply
from evals.models.wire.format import Translation
from evals.traces.messages.gemini import contents_of, media_url, parts_of, value_of
from evals.traces.messages.kinds import typed
from evals.traces.tool_schemas import definitions_in, read_tools
from evals.util.jsontext import JsonObject

_CHAT_NAMES = {
    "temperature": "temperature",
    "topP": "top_p",
    "maxOutputTokens": "max_tokens",
    "stopSequences": "stop",
}
_TRANSLATED_PARTS = ("text", "reasoning", "function_call", "function_response")
_TOOL_CHOICES = {"ANY": "required", "NONE": "none"}
_FINISH_REASONS = {Finish.LENGTH: "MAX_TOKENS", Finish.REFUSAL: "SAFETY"}


def losses(body: JsonObject, model: str) -> list[str]:
    """Name what a chat request has no place for."""
    tools = definitions_in(body.get("tools") or ())
    lost = [f'the tool "{tool["type"]}"' for tool in tools if "name" not in tool]
    if value_of(body, "cachedContent"):
        lost.append('"cachedContent"')
    for part in parts_of(contents_of(body["contents"])):
        kind = typed(part)["type"]
        if kind not in _TRANSLATED_PARTS and not media_url(part):
            lost.append(f'the part "{kind}"')
    return lost


def translate(body: JsonObject, history: Sequence[Message]) -> Translation:
    config = value_of(body, "generationConfig") or {}
    params = {ours: value_of(config, theirs) for theirs, ours in _CHAT_NAMES.items()}
    params["response_format"] = _response_format(config)
    calling = value_of(value_of(body, "toolConfig") or {}, "functionCallingConfig") or {}
    allowed = value_of(calling, "allowedFunctionNames")
    schemas = []
    for tool in read_tools(body.get("tools")):
        if not allowed or tool.name in allowed:
            parameters = {"type": "object", "properties": {}, **_json_schema(tool.parameters)}
            schemas.append(replace(tool, parameters=parameters))
    if schemas:
        params["tool_choice"] = _TOOL_CHOICES.get(str(calling.get("mode")).upper())
    frame = Frame(tools=tuple(schemas), params=params, vision=True)
    without_thoughts = [replace(message, extra={}) for message in history]
    return native.encode(Request(frame, without_thoughts)), _as_response


def _response_format(config: JsonObject) -> JsonObject | None:
    schema = value_of(config, "responseJsonSchema") or value_of(config, "responseSchema")
    if schema:
        named = {"name": "answer", "schema": _json_schema(schema)}
        return {"type": "json_schema", "json_schema": named}
    if value_of(config, "responseMimeType") == "application/json":
        return {"type": "json_object"}
    return None


def _json_schema(schema: Any) -> Any:
    """Rewrite Gemini's own kind of schema, with types in capitals. JSON Schema stays as it is."""
    if isinstance(schema, list):
        return [_json_schema(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    plain = {}
    for key, value in schema.items():
        key = to_camel(key) if "_" in key else key
        if key == "type" and isinstance(value, str):
            value = value.lower()
        elif key == "properties":
            value = {name: _json_schema(inner) for name, inner in value.items()}
        elif key in ("items", "anyOf"):
            value = _json_schema(value)
        elif key.startswith(("min", "max")) and isinstance(value, str) and value.isdecimal():
            value = int(value)
        plain[key] = value
    plain.pop("propertyOrdering", None)
    if plain.pop("nullable", False) and isinstance(plain.get("type"), str):
        plain["type"] = [plain["type"], "null"]
    return plain


def _as_response(completion: JsonObject) -> JsonObject:
    reply = read_reply(completion, Frame())
    message, usage = reply.message or Message("assistant"), reply.usage
    parts: list[JsonObject] = []
    if message.reasoning:
        parts.append({"text": message.reasoning, "thought": True})
    if message.content:
        parts.append({"text": message.content})
    reason = _FINISH_REASONS.get(reply.finish, "STOP")
    for call in message.requests:
        if not call.problem:
            parts.append(
                {"functionCall": {"id": call.id, "name": call.name, "args": call.arguments}}
            )
        elif reason == "STOP":
            reason = "MALFORMED_FUNCTION_CALL"
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": reason, "index": 0}
    document = {"candidates": [candidate], "responseId": completion["id"]}
    document["modelVersion"] = completion["model"]
    if usage.input_tokens is not None and usage.output_tokens is not None:
        counts = {
            "promptTokenCount": usage.input_tokens,
            "cachedContentTokenCount": usage.cached_tokens,
            "candidatesTokenCount": usage.output_tokens - (usage.reasoning_tokens or 0),
            "thoughtsTokenCount": usage.reasoning_tokens,
            "totalTokenCount": usage.input_tokens + usage.output_tokens,
        }
        document["usageMetadata"] = {k: v for k, v in counts.items() if v is not None}
    return document
