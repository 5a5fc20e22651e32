"""The tools that a request offers, in any provider's or library's spelling."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from evals.core.request import ToolSchema
from evals.traces.values import as_list, as_text, first_of, parsed, snake_case
from evals.util.jsontext import JsonObject

_SCHEMA_KEYS = (
    *("parameters", "input_schema", "inputSchema", "arguments"),
    *("parametersJsonSchema", "parameters_json_schema"),
)
_VERSION = re.compile(r"(_use)?(_preview)?(_\d{4}_?\d\d_?\d\d)?$")
_OPEN_ENDED = ("tool_search", "mcp", "programmatic_tool_calling")


def read_tools(tools: Iterable[Any] | None) -> tuple[ToolSchema, ...]:
    """Read tools' definitions. A tool that the provider built in is named for its type."""
    schemas = []
    for definition in definitions_in(tools or ()):
        name = as_text(definition.get("name")) or _VERSION.sub("", as_text(definition.get("type")))
        description = as_text(definition.get("description"))
        schemas.append(ToolSchema(name, description, parameters_of(definition)))
    return tuple(schemas)


def definitions_in(tools: Iterable[Any]) -> Iterator[JsonObject]:
    """List the objects that hold a tool's name, which formats wrap and group in many ways."""
    for tool in tools:
        match tool:
            case {"type": "namespace", "tools": list(inner)}:
                yield from definitions_in(inner)
            case {"function": dict(one)} | {"custom": dict(one)} | {"toolSpec": dict(one)}:
                yield one
            case {"name": _} | {"type": _}:
                yield tool
            case dict():
                yield from _geminis_definitions(tool)


def tools_added(body: JsonObject) -> list[Any]:
    """List the tools that a request offers outside its `tools`: most of them in its history."""
    added = list(body.get("functions") or ())
    history = body.get("input") or body.get("messages")
    for item in history if isinstance(history, list) else ():
        added += item.get("tools") or ()
        if item.get("role") == "system" and isinstance(item.get("content"), list):
            for block in item["content"]:
                match block:
                    case {"type": "tool_addition", "tool": {"definition": definition}}:
                        added.append(definition)
    return added


def is_offered(name: str, tools: Sequence[ToolSchema]) -> bool:
    """Tell whether a tool may have been offered. A search or a toolset brings tools of any name."""
    for tool in tools:
        if tool.name == name or tool.name in _OPEN_ENDED or tool.name.endswith("_toolset"):
            return True
    return not tools


def parameters_of(definition: Mapping[str, Any]) -> JsonObject:
    for key in _SCHEMA_KEYS:
        schema = parsed(definition.get(key))
        if schema and isinstance(schema, dict):
            wrapped = schema.get("json") if key == "inputSchema" else None  # by Bedrock
            return wrapped if isinstance(wrapped, dict) else schema
    return {}


def _geminis_definitions(group: JsonObject) -> Iterator[JsonObject]:
    """List a group's functions, and by its key each tool that the provider runs."""
    functions = first_of(group, "functionDeclarations", "function_declarations")
    yield from (one for one in as_list(functions) if isinstance(one, dict))
    for key, settings in group.items():
        if isinstance(settings, dict) and settings is not functions:
            yield {"type": snake_case(key)}
