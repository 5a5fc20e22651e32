"""The tools that a request offers, in any provider's or library's spelling."""

from collections.abc import Iterable, Mapping
from typing import Any

from evals.core.request import ToolSchema
from evals.traces.values import as_text, parsed
from evals.util.jsontext import JsonObject

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "arguments")


def read_tools(tools: Iterable[Any] | None) -> tuple[ToolSchema, ...]:
    """Read tools' definitions. A tool that the provider runs itself is named for its type."""
    schemas = []
    for tool in tools or ():
        definition = definition_of(tool)
        name = as_text(definition.get("name") or definition.get("type"))
        description = as_text(definition.get("description"))
        schemas.append(ToolSchema(name, description, parameters_of(definition)))
    return tuple(schemas)


def definition_of(tool: JsonObject) -> JsonObject:
    """Return the object that holds a tool's name, which Chat Completions wraps in another."""
    for key in ("function", "custom"):
        inner = tool.get(key)
        if isinstance(inner, dict):
            return inner
    return tool


def parameters_of(definition: Mapping[str, Any]) -> JsonObject:
    for key in _SCHEMA_KEYS:
        schema = parsed(definition.get(key))
        if schema and isinstance(schema, dict):
            return schema
    return {}
