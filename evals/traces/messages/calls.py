"""Reading a part or an item that asks for a tool: a function, or one that a provider built in."""

from collections.abc import Mapping
from typing import Any

from evals.core.chat_format import ARGUMENT_KEYS, provider_fields
from evals.core.messages import ToolRequest
from evals.traces.values import first_of, under

_ID_KEYS = (
    *("tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "call_id"),
    *("approval_request_id", "id"),
)
_NO_ARGUMENTS = {
    *_ID_KEYS,
    *("type", "name", "status", "agent", "caller", "created_by", "execution", "fingerprint"),
    *("container_id", "pending_safety_checks", "result", "results", "output", "outputs", "error"),
}


def call_id_of(data: Mapping[str, Any]) -> str:
    return str(first_of(data, *_ID_KEYS) or "")


def read_request(part: Mapping[str, Any]) -> ToolRequest:
    function = part.get("function")
    if isinstance(part.get("custom"), Mapping):
        part = {**part, **part["custom"], "type": "custom_tool_call"}
    if not isinstance(function, Mapping):
        function = under(part, "function") or part
    name, arguments = _name(function, part["type"]), _arguments(function, part["type"])
    return ToolRequest.read(call_id_of(part), name, arguments, provider_fields(part))


def _name(call: Mapping[str, Any], kind: str) -> str:
    """Return the tool's name. A built-in tool has none, and is named for its type."""
    name = first_of(call, "name", "toolName", "tool_name")
    if name:
        return str(name)
    built_in = first_of(call, "toolType", "tool_type")  # Gemini's
    if built_in:
        return str(built_in).lower()
    if kind == "executable_code":
        return "code_execution"
    if kind in ("tool_call", "tool-call", "tool_use", "function_call", "invalid_tool_call"):
        return ""
    return kind.removesuffix("_call")


def _arguments(call: Mapping[str, Any], kind: str) -> Any:
    """Return the arguments. Those of a built-in tool are an object, or the item's own fields."""
    if kind == "custom_tool_call":  # its input is free text
        return {"input": call.get("input")}
    given = first_of(call, *ARGUMENT_KEYS)
    if given is not None:
        return given
    if isinstance(call.get(kind), Mapping):  # the GenAI conventions' server_tool_call
        return {key: value for key, value in call[kind].items() if key != "type"}
    for key in ("action", "operation"):
        if isinstance(call.get(key), Mapping) and not call.get("actions"):
            return call[key]
    if first_of(call, "name", "toolName", "tool_name", "toolType", "tool_type") is not None:
        return None
    own = {key: value for key, value in call.items() if key not in _NO_ARGUMENTS}
    return {key: value for key, value in own.items() if value is not None} or None
