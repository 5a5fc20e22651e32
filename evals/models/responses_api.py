"""Converting a chat request for OpenAI's Responses API, and its response back."""

from typing import Any

from evals.core.events import Finish
from evals.models.protocols.call_forms import CLOSE
from evals.models.replies import COMMENTARY, GAPS, for_our_loop
from evals.models.wire import responses
from evals.traces.charges import hosted_tools
from evals.util.errors import warn
from evals.util.jsontext import JsonObject

_USAGE_KEYS = {
    "input_tokens": "prompt_tokens",
    "output_tokens": "completion_tokens",
    "input_tokens_details": "prompt_tokens_details",
    "output_tokens_details": "completion_tokens_details",
}


def responses_request(chat: JsonObject) -> JsonObject:
    """Convert a chat request. Unknown parameters stay as they are, for the provider to judge."""
    body: JsonObject = {}
    for key, value in chat.items():
        if value is None:
            continue
        for name, converted in _converted(key, value).items():
            if isinstance(body.get(name), dict) and isinstance(converted, dict):
                converted = body[name] | converted
            body[name] = converted
    if body.get("store") is False:  # the next request could not refer to the reasoning by its id
        body.setdefault("include", ["reasoning.encrypted_content"])
    return body


def _converted(key: str, value: Any) -> JsonObject:
    match key:
        case "messages":
            return {"input": [item for message in value for item in _input_items(message)]}
        case "tools":
            return {"tools": [_tool(tool) for tool in value]}
        case "tool_choice":
            return {"tool_choice": _flattened(value)}
        case "max_tokens" | "max_completion_tokens":
            return {"max_output_tokens": value}
        case "reasoning_effort":
            return {"reasoning": value if isinstance(value, dict) else {"effort": value}}
        case "response_format":
            return {"text": {"format": _flattened(value)}}
        case "verbosity":
            return {"text": {"verbosity": value}}
        case "seed":
            warn('The Responses API has no "seed", so it is not sent. Remove it from params.')
            return {}
    # Responses always counts tokens and gives one reply. The text protocol cuts at CLOSE itself.
    if key == "stream_options" or (key, value) in (("n", 1), ("stop", [CLOSE])):
        return {}
    return {key: value}


def chat_completion(response: JsonObject) -> JsonObject:
    """Convert a response. Raises one of BAD_SHAPE if it is none."""
    completion = {key: response.get(key) for key in ("model", "service_tier", "error")}
    if response.get("usage"):
        usage = {_USAGE_KEYS.get(key, key): value for key, value in response["usage"].items()}
        fees = hosted_tools(usage, response)
        completion["usage"] = {**usage, "server_tool_use": fees} if fees else usage
    if response.get("error"):
        return completion
    reply = responses.read_response(response)
    if reply.message is None or response.get("status") in ("failed", "cancelled"):
        return {**completion, "error": f"The response has the status {response.get('status')}."}
    text, commentary = reply.message.content, reply.message.commentary
    message = {"role": "assistant", "content": text, **reply.message.extra}
    message |= _fields_to_send_back(response["output"], text, commentary)
    reason = "stop"
    requests, gaps = for_our_loop(reply.message)
    if requests:
        reason = "tool_calls"
        message["tool_calls"] = []
    for call in requests:
        function = {"name": call.name, "arguments": call.raw}
        message["tool_calls"].append({"id": call.id, "type": "function", "function": function})
    if reply.finish is Finish.REFUSAL:
        reason = "content_filter"
    elif reply.finish is Finish.LENGTH or response.get("status") == "incomplete":
        reason = "length"
    choice = {"index": 0, "message": message, "finish_reason": reason}
    if gaps:
        choice[GAPS] = gaps
    return {**completion, "choices": [{**choice, COMMENTARY: commentary}]}


def _fields_to_send_back(output: list[JsonObject], text: str, commentary: int) -> JsonObject:
    """Collect a reply's reasoning items and phase, under the names that litellm has for them."""
    reasoning = [item for item in output if item.get("type") == "reasoning"]
    phases = [item["phase"] for item in output if item.get("phase")]
    fields = {"phase": phases[-1]} if phases else {}
    if 0 < commentary < len(text):
        fields["commentary"] = text[:commentary]
    return {"reasoning_items": reasoning, "provider_specific_fields": fields}


def _input_items(message: JsonObject) -> list[JsonObject]:
    role, content = message["role"], message.get("content") or ""
    if role == "assistant":
        return _reply_items(message)
    if role == "tool":
        output = content if isinstance(content, str) else _input_parts(content)
        call_id = message["tool_call_id"]
        return [{"type": "function_call_output", "call_id": call_id, "output": output}]
    return [{"type": "message", "role": role, "content": _input_parts(content)}]


def _reply_items(message: JsonObject) -> list[JsonObject]:
    items = []
    for item in message.get("reasoning_items") or ():
        kept = {key: value for key, value in item.items() if value is not None and key != "status"}
        items.append({"summary": [], **kept})
    fields = message.get("provider_specific_fields") or {}
    text, commentary = message.get("content") or "", fields.get("commentary")
    if commentary and text.startswith(commentary):
        items.append(_assistant_message(commentary.removesuffix("\n"), "commentary"))
        text = text.removeprefix(commentary)
    calls = message.get("tool_calls") or ()
    if text or not calls:
        items.append(_assistant_message(text, fields.get("phase")))
    for call in calls:
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        items.append(
            {"type": "function_call", "call_id": call["id"], "name": name, "arguments": arguments}
        )
    return items


def _assistant_message(text: str, phase: str | None) -> JsonObject:
    content = [{"type": "output_text", "text": text}]
    item = {"type": "message", "role": "assistant", "content": content}
    return {**item, "phase": phase} if phase else item


def _input_parts(content: str | list[JsonObject]) -> list[JsonObject]:
    if isinstance(content, str):
        return [{"type": "input_text", "text": content}]
    return [_input_part(part) for part in content]


def _input_part(part: JsonObject) -> JsonObject:
    match part:
        case {"text": text}:
            return {"type": "input_text", "text": text}
        case {"image_url": {"url": url} as image}:
            return {"type": "input_image", "image_url": url, "detail": image.get("detail", "auto")}
        case {"file": dict(file)}:
            return {"type": "input_file", **file}
    return part


def _tool(tool: JsonObject) -> Any:
    if tool.get("type") == "function":
        return {"strict": None, **_flattened(tool)}
    return _flattened(tool)


def _flattened(value: Any) -> Any:
    """Turn Chat's `{type: T, T: {...}}` into Responses' `{type: T, ...}`."""
    if isinstance(value, dict) and isinstance(value.get(value.get("type")), dict):
        return {"type": value["type"], **value[value["type"]]}
    return value
