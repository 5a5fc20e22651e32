"""Checking values against a JSON Schema."""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError, validators
from referencing import Registry
from referencing.exceptions import Unresolvable

from evals.core.request import ToolSchema
from evals.tools.arguments import usage
from evals.tools.tool import InvalidArguments
from evals.util import patterns
from evals.util.jsontext import JsonObject
from evals.util.shapes import referenced
from evals.util.text import clip

_HOLD_DATA = ("const", "enum", "default", "examples")
_HOLD_NAMES = ("properties", "$defs", "definitions", "dependentSchemas", "dependencies")

_FORMATS = FormatChecker(())
_FORMATS.checks("regex")(lambda value: not isinstance(value, str) or patterns.is_valid(value))


def check_schema(schema: JsonObject) -> None:
    validator: Any = validators.validator_for(schema, Draft202012Validator)
    try:
        validator.check_schema(schema, format_checker=_FORMATS)
    except SchemaError as error:
        raise ValueError(f"is not a valid JSON Schema: {error.message}") from None


def violations(value: Any, schema: JsonObject) -> list[str]:
    """List how a value breaks a schema. Raise TimeoutError if a pattern runs past its limit."""
    validator = _with_timed_patterns(validators.validator_for(schema, Draft202012Validator))
    key_patterns = _KeyPatterns(value)
    problems = []
    # With an empty registry, a $ref to a URL is an error and not a download.
    for error in validator(key_patterns.settled(schema), registry=Registry()).iter_errors(value):
        message = clip(key_patterns.restored(error.message), 300)
        path = ".".join(map(str, error.absolute_path))
        problems.append(f'"{path}": {message}.' if error.absolute_path else f"{message}.")
    return problems


def check_arguments(arguments: JsonObject, tool: ToolSchema) -> None:
    """Raise InvalidArguments with up to ten faults, among them keys that the schema never names.

    Nothing is checked against a schema that we cannot read.
    """
    if not _is_schema(json.dumps(tool.parameters)):
        return
    try:
        problems = violations(arguments, tool.parameters)
        problems += violations(arguments, declared_keys_only(tool.parameters))
    except Unresolvable:
        return
    except TimeoutError as error:
        problems = [f"They could not be checked: {error}."]
    if problems:
        distinct = list(dict.fromkeys(problems))
        raise InvalidArguments([*distinct[:10], usage(tool)])


@cache
def _is_schema(text: str) -> bool:
    try:
        check_schema(json.loads(text))
    except ValueError:
        return False
    return True


@cache
def _with_timed_patterns(validator: Any) -> Any:
    """Extend a validator to use `patterns`, since `re` has no time limit and no Unicode classes."""

    def check(_: Any, pattern: str, value: Any, schema: JsonObject) -> Iterator[ValidationError]:
        if isinstance(value, str) and not patterns.search(pattern, value):
            yield ValidationError(f"{value!r} does not match {pattern!r}")

    return validators.extend(validator, {"pattern": check})  # type: ignore[no-untyped-call]


class _KeyPatterns:
    """Matches `patternProperties` in advance, as jsonschema always gives those to `re`."""

    def __init__(self, value: Any) -> None:
        self._value = value
        self._literals: dict[str, str] = {}

    def settled(self, schema: Any) -> Any:
        """Copy a schema, with each key pattern replaced by a list of the keys that it matches."""
        if isinstance(schema, list):
            return [self.settled(item) for item in schema]
        if not isinstance(schema, dict):
            return schema
        copy = {}
        for keyword, inner in schema.items():
            if keyword == "$schema":  # a $ref to it would bring back the plain validator
                continue
            if keyword in _HOLD_DATA:
                copy[keyword] = inner
            elif keyword == "patternProperties" and isinstance(inner, dict):
                copy[keyword] = {self._literal(key): self.settled(inner[key]) for key in inner}
            elif keyword in _HOLD_NAMES and isinstance(inner, dict):
                copy[keyword] = {name: self.settled(inner[name]) for name in inner}
            else:
                copy[keyword] = self.settled(inner)
        return copy

    def restored(self, message: str) -> str:
        """Put the schema's own patterns back into an error message."""
        for pattern, literal in self._literals.items():
            message = message.replace(repr(literal), repr(pattern))
        return message

    def _literal(self, pattern: str) -> str:
        if pattern not in self._literals:
            keys = [key for key in set(_all_keys(self._value)) if patterns.search(pattern, key)]
            choices = "|".join(map(re.escape, keys)) if keys else "(?!)"
            # The numbered comment keeps apart two patterns that match the same keys.
            self._literals[pattern] = rf"(?#{len(self._literals)})^(?:{choices})\Z"
        return self._literals[pattern]


def _all_keys(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _all_keys(item)


def declared_keys_only(schema: JsonObject) -> JsonObject:
    """Return a second schema, which refuses the keys that no part of this one names.

    It refuses nothing if this one lists no properties, or has its own rule for further keys.
    """
    if "properties" not in schema:
        return {}
    names, key_patterns = [], []
    for part in _parts(schema, schema, set()):
        for rule in ("additionalProperties", "unevaluatedProperties"):
            if part.get(rule, False) is not False:
                return {}
        names += [*part.get("properties", ()), *part.get("required", ())]
        key_patterns += part.get("patternProperties", ())
    return {
        "properties": dict.fromkeys(names, True),
        "patternProperties": dict.fromkeys(key_patterns, True),
        "additionalProperties": False,
    }


def _parts(schema: Any, root: JsonObject, seen: set[int]) -> Iterator[JsonObject]:
    """Yield the schema, and all those that may apply to the same value."""
    if not isinstance(schema, dict) or id(schema) in seen:
        return
    seen.add(id(schema))
    yield schema
    inner = [referenced(schema, root), schema.get("if"), schema.get("then"), schema.get("else")]
    for keyword in ("allOf", "anyOf", "oneOf"):
        inner += schema.get(keyword, ())
    for keyword in ("dependentSchemas", "dependencies"):
        inner += schema.get(keyword, {}).values()
    for part in inner:
        yield from _parts(part, root, seen)
