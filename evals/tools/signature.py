"""A tool's JSON Schema and validator, from its type hints and docstring."""

import inspect
import json
import typing
from collections.abc import Callable, Iterator
from functools import partial
from inspect import Parameter
from typing import Annotated, Any

import docstring_parser
from pydantic import BaseModel, ConfigDict, Field, create_model
from pydantic.json_schema import GenerateJsonSchema

from evals.tools.callables import docstrings, layers, unbound_signature
from evals.tools.hints import Hints
from evals.tools.tool import Environment, State
from evals.tools.typed_dicts import allow_typed_dicts
from evals.util.errors import InputError, describe
from evals.util.jsontext import JsonObject
from evals.util.text import clip

_LEFT_OUT: Any = object()
"""The default of an optional key of `**kwargs`, which the function then does not get."""


class Signature:
    def __init__(self, function: Callable[..., Any], name: str, *, as_it_is: bool) -> None:
        """`as_it_is` takes the callable's own word for its docstring and its parameters."""
        texts = [inspect.getdoc(function) or ""] if as_it_is else docstrings(function)
        parsed = [docstring_parser.parse(text) for text in texts]
        self.description = next((one.description for one in parsed if one.description), "").strip()
        self.state_parameter: str | None = None
        self.environment_parameter: str | None = None
        self._function = function
        self._names: dict[str, str] = {}
        try:
            signature = inspect.signature(function) if as_it_is else unbound_signature(function)
            self._by_position = [
                key for key, one in signature.parameters.items() if one.kind is one.POSITIONAL_ONLY
            ]
            self._model = self._make_model(name, signature)
            schema = self._model.model_json_schema(schema_generator=_WithoutTitles)
        except Exception as error:
            reason = error if isinstance(error, InputError) else clip(describe(error), 200)
            raise InputError(f'cannot make a schema for the tool "{name}": {reason}') from error
        self.parameters = _self_contained(schema)
        for documented in (parameter for one in parsed for parameter in one.params):
            if documented.description and documented.arg_name in self.parameters["properties"]:
                properties = self.parameters["properties"][documented.arg_name]
                properties.setdefault("description", documented.description)

    def validate(self, arguments: JsonObject) -> dict[str, Any]:
        """Python values for the function. Strict, or `true` would pass for the integer 1."""
        model = self._model.model_validate_json(json.dumps(arguments), strict=True)
        values = {name: getattr(model, field) for field, name in self._names.items()}
        return {name: value for name, value in values.items() if value is not _LEFT_OUT}

    def call_with(self, values: dict[str, Any]) -> Callable[[], Any]:
        named = {key: value for key, value in values.items() if key not in self._by_position}
        return partial(self._function, *(values[key] for key in self._by_position), **named)

    def _make_model(self, name: str, signature: inspect.Signature) -> type[BaseModel]:
        *_, code = layers(self._function)
        _check_kind(code, signature)
        hints = Hints(code)
        fields: dict[str, Any] = {}
        for key, hint, default in _parameters(signature, hints):
            if hint is State or (key == "state" and (typing.get_origin(hint) or hint) is dict):
                self.state_parameter = key
            elif hint is Environment:
                self.environment_parameter = key
            else:
                allow_typed_dicts(hint, hints)
                # Under an alias, a parameter may be called "json", "schema" or "_id".
                field = f"field_{len(fields)}"
                fields[field] = (Annotated[hint, Field(alias=key)], default)
                self._names[field] = key
        model = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
        hints.with_names(lambda: model.model_rebuild(_types_namespace=hints.names))
        return model


def _check_kind(code: Any, signature: inspect.Signature) -> None:
    if inspect.isasyncgenfunction(code):
        raise InputError("it yields its results. Return them, as a list or as text.")
    if next(iter(signature.parameters), "") == "self" and "." in code.__qualname__:
        raise InputError(f"it is a method of no object. Make one, and list object.{code.__name__}.")


def _parameters(signature: inspect.Signature, hints: Hints) -> Iterator[tuple[str, Any, Any]]:
    """The name, type and default of each. The return type is never needed, so never read."""
    for name, parameter in signature.parameters.items():
        written = parameter.annotation
        hint = Any if written is Parameter.empty else hints.resolve(written)
        if parameter.kind is Parameter.VAR_KEYWORD and _origin_name(hint) == "Unpack":
            yield from _keys_of(typing.get_args(hint)[0])
        elif parameter.kind in (Parameter.VAR_KEYWORD, Parameter.VAR_POSITIONAL):
            raise InputError(
                f'"{parameter}" does not tell the model what to pass. Name each parameter, or '
                "write **kwargs: Unpack[SomeTypedDict]. A decorator needs functools.wraps."
            )
        else:
            yield name, hint, ... if parameter.default is Parameter.empty else parameter.default


def _keys_of(typed_dict: Any) -> Iterator[tuple[str, Any, Any]]:
    for key, written in typed_dict.__annotations__.items():
        hint, marks = Hints(typed_dict).resolve(written), list[str]()
        while (mark := _origin_name(hint)) in ("Required", "NotRequired", "ReadOnly"):
            hint, marks = typing.get_args(hint)[0], [*marks, mark]
        # `__required_keys__` misses a mark that is written as text.
        is_required = "Required" in marks or (
            key in typed_dict.__required_keys__ and "NotRequired" not in marks
        )
        yield key, hint, ... if is_required else Field(default_factory=lambda: _LEFT_OUT)


def _origin_name(hint: Any) -> str:
    """By name, since `typing` and `typing_extensions` each have their own."""
    return getattr(typing.get_origin(hint), "_name", "")


class _WithoutTitles(GenerateJsonSchema):
    """Titles repeat the names, and every token of a schema is paid for on every step."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def sort(self, value: JsonObject, parent_key: str | None = None) -> JsonObject:
        return value


def _self_contained(schema: JsonObject) -> JsonObject:
    """Write out references, which several providers refuse. Recursive types must keep theirs."""
    definitions = schema.pop("$defs", {})
    recursive = False

    def expand(node: Any, inside: tuple[str, ...]) -> Any:
        nonlocal recursive
        if isinstance(node, list):
            return [expand(item, inside) for item in node]
        if not isinstance(node, dict):
            return node
        if isinstance(node.get("$ref"), str):
            name = node["$ref"].rpartition("/")[2]
            if name in inside:
                recursive = True
                return node
            merged = {**definitions[name], **node}
            return expand(
                {k: v for k, v in merged.items() if k not in ("$ref", "title")}, (*inside, name)
            )
        if "discriminator" in node and "oneOf" in node:  # its mapping points at the definitions
            node = {key: value for key, value in node.items() if key != "discriminator"}
        return {key: expand(value, inside) for key, value in node.items()}

    del schema["title"]
    expanded: JsonObject = {"type": "object", **expand(schema, ())}
    return {**expanded, "$defs": definitions} if recursive else expanded
