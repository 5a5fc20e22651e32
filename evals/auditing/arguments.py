"""Whether a tool's schema would refuse every call that has the expected arguments."""

from typing import Any

from evals.core.matchers import is_matcher
from evals.core.request import ToolSchema
from evals.tools.arguments import convert, usage
from evals.tools.json_schema import check_arguments, declared_keys_only, violations
from evals.tools.tool import InvalidArguments
from evals.util.jsontext import JsonObject
from evals.util.shapes import Shape

# An expected call may leave out any argument, so these rules say nothing about it.
_NEED_THE_WHOLE_CALL = (
    *("required", "dependentRequired", "dependencies", "minProperties"),
    *("if", "then", "else", "not"),
)
_HOLD_DATA = ("const", "enum", "default", "examples")
_HOLD_NAMES = ("properties", "patternProperties", "$defs", "definitions")


def why_refused(expected: JsonObject, tool: ToolSchema) -> str | None:
    """Say why no call that has the expected arguments could fit the schema, if none could."""
    lenient = ToolSchema(tool.name, "", _for_part_of_a_call(tool.parameters))
    refusal = _check(_without_matchers(expected), lenient)
    if refusal:
        return refusal
    for name, value in expected.items():
        if not is_matcher(value) or "$ignore" in value:
            continue
        if violations({name: None}, declared_keys_only(tool.parameters)):
            return f'"{name}" is not a parameter.'
        options = value.get("$any_of", ())
        refusals = [_check(_without_matchers({name: option}), lenient) for option in options]
        if refusals and all(refusals):
            return refusals[0]
    return None


def _check(arguments: JsonObject, tool: ToolSchema) -> str | None:
    schema = tool.parameters
    # A default is matched by leaving the argument out, even where the schema would refuse it.
    given = Shape.of(schema).simplest(convert(arguments, schema, schema))
    try:
        check_arguments(given, tool)
    except InvalidArguments as error:
        return str(error).removesuffix(usage(tool)).strip()
    return None


def _without_matchers(expected: JsonObject) -> JsonObject:
    """Leave out each matcher, and each list that holds one."""
    plain = {}
    for key, value in expected.items():
        if isinstance(value, dict) and not is_matcher(value):
            plain[key] = _without_matchers(value)
        elif not _holds_matcher(value):
            plain[key] = value
    return plain


def _holds_matcher(value: Any) -> bool:
    if isinstance(value, dict):
        return is_matcher(value) or any(map(_holds_matcher, value.values()))
    return isinstance(value, list) and any(map(_holds_matcher, value))


def _for_part_of_a_call(schema: Any) -> Any:
    """Copy a schema without the rules that an argument could break by being left out."""
    if isinstance(schema, list):
        return [_for_part_of_a_call(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    copy = {}
    for keyword, inner in schema.items():
        if keyword in _HOLD_DATA:
            copy[keyword] = inner
        elif keyword in _HOLD_NAMES and isinstance(inner, dict):
            copy[keyword] = {name: _for_part_of_a_call(inner[name]) for name in inner}
        elif keyword == "oneOf":  # a part of a call may fit several branches
            copy["anyOf"] = _for_part_of_a_call(inner)
        elif keyword not in _NEED_THE_WHOLE_CALL:
            copy[keyword] = _for_part_of_a_call(inner)
    return copy
