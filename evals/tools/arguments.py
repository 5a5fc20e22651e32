"""Converting a model's arguments where the schema asks for it, and explaining bad ones."""

from typing import Any

from pydantic import ValidationError

from evals.core.request import ToolSchema
from evals.util import jsontext
from evals.util.jsontext import JsonObject
from evals.util.shapes import referenced
from evals.util.text import clip

_JSON_TYPES: dict[type, str] = {
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
    type(None): "null",
}
_NUMBERS = {"integer", "number"}
_MOST_PROBLEMS = 10


def convert(value: Any, schema: Any, root: JsonObject) -> Any:
    """Read a string as JSON where the schema takes no string but does take what it spells."""
    if value is None or isinstance(value, int):
        return value
    options = _alternatives(schema, root)
    types: set[str] = set()
    for option in options:
        if not _types(option):  # it takes anything
            return value
        types.update(_types(option))
    if isinstance(value, str) and "string" not in types:
        value = _parsed_as(value, types)
    if isinstance(value, float) and value.is_integer() and types & _NUMBERS == {"integer"}:
        return int(value)
    if isinstance(value, dict):
        return {
            key: convert(item, _member_schema(options, key), root) for key, item in value.items()
        }
    if isinstance(value, list):
        return [
            convert(item, _item_schema(options, index), root) for index, item in enumerate(value)
        ]
    return value


def explain(error: ValidationError, tool: ToolSchema) -> list[str]:
    """Return a sentence for each problem, and then the tool's usage."""
    problems = []
    for detail in error.errors(include_url=False)[:_MOST_PROBLEMS]:
        path = clip(".".join(str(part) for part in detail["loc"]))
        if detail["type"] == "missing":
            problems.append(f'"{path}" is missing.')
        elif detail["type"] == "extra_forbidden":
            problems.append(f'"{path}" is not a parameter.')
        else:
            problems.append(f'"{path}": {detail["msg"]}, got {clip(repr(detail["input"]))}.')
    return [*problems, usage(tool)]


def usage(tool: ToolSchema) -> str:
    """Describe a tool's parameters in one sentence."""
    required = tool.parameters.get("required", ())
    parameters = []
    for name, schema in tool.parameters.get("properties", {}).items():
        choices, types = [], []
        for option in _alternatives(schema, tool.parameters):
            choices += [jsontext.show(value) for value in option.get("enum", ())]
            types += _types(option)
        accepted = " or ".join(choices or types or ["any"])
        if name not in required:
            accepted += ", optional"
        parameters.append(f"{name} ({accepted})")
    return f"{tool.name} takes {', '.join(parameters) or 'no arguments'}."


def _parsed_as(text: str, types: set[str]) -> Any:
    try:
        value = jsontext.parse(text)
    except ValueError:
        return text
    kind = _JSON_TYPES[type(value)]
    is_number = kind in _NUMBERS and bool(types & _NUMBERS)
    return value if kind in types or is_number else text


def _alternatives(schema: Any, root: JsonObject, depth: int = 0) -> list[JsonObject]:
    if not isinstance(schema, dict) or depth > 8:
        return [{}]
    if "$ref" in schema:
        return _alternatives(referenced(schema, root), root, depth + 1)
    options = []
    for branch in schema.get("anyOf") or schema.get("oneOf") or ():
        options += _alternatives(branch, root, depth + 1)
    return options or [schema]


def _types(schema: JsonObject) -> list[str]:
    kind = schema.get("type") or [_JSON_TYPES[type(value)] for value in schema.get("enum", ())]
    return [kind] if isinstance(kind, str) else kind


def _member_schema(options: list[JsonObject], key: str) -> JsonObject:
    schemas = []
    for option in options:
        schema = option.get("properties", {}).get(key, option.get("additionalProperties"))
        if schema:
            schemas.append(schema)
    return {"anyOf": schemas}


def _item_schema(options: list[JsonObject], index: int) -> JsonObject:
    schemas = []
    for option in options:
        if index < len(option.get("prefixItems", ())):
            schemas.append(option["prefixItems"][index])
        elif option.get("items") is not None:
            schemas.append(option["items"])
    return {"anyOf": schemas}
