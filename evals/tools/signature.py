"""A tool's JSON Schema and validator, from the hints and docstring of the code a user wrote."""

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

from evals.tools.hints import Hints, allow_typed_dicts
from evals.tools.tool import Environment, State
from evals.util.errors import InputError, describe
from evals.util.jsontext import JsonObject
from evals.util.text import clip

_LEFT_OUT: Any = object()
"""The default of an optional key of `**kwargs`, which the function then does not get."""


class Signature:
    def __init__(self, function: Callable[..., Any], name: str, *, look_inside: bool) -> None:
        """With `look_inside`, a partial or an object is read through to the function it calls."""
        texts = _docstrings(function) if look_inside else [inspect.getdoc(function) or ""]
        docs = [docstring_parser.parse(text) for text in texts]
        self.description = next((doc.description for doc in docs if doc.description), "").strip()
        self.state_parameter: str | None = None
        self.environment_parameter: str | None = None
        self._function = function
        self._names: dict[str, str] = {}
        try:
            signature = _unbound_signature(function) if look_inside else inspect.signature(function)
            self._by_position = [
                key for key, one in signature.parameters.items() if one.kind is one.POSITIONAL_ONLY
            ]
            self._model = self._make_model(name, signature)
            schema = self._model.model_json_schema(schema_generator=_WithoutTitles)
        except Exception as error:
            reason = error if isinstance(error, InputError) else clip(describe(error), 200)
            raise InputError(f'cannot make a schema for the tool "{name}": {reason}') from error
        self.parameters = _self_contained(schema)
        properties = self.parameters["properties"]
        for doc in docs:
            for parameter in doc.params:
                if parameter.description and parameter.arg_name in properties:
                    properties[parameter.arg_name].setdefault("description", parameter.description)

    def validate(self, arguments: JsonObject) -> dict[str, Any]:
        """Return the arguments as Python values. It is strict, or `true` would pass for 1."""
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
    """Yield each parameter's name, type and default."""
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
        elif parameter.default is Parameter.empty:
            yield name, hint, ...
        else:
            yield name, hint, parameter.default


def _keys_of(typed_dict: Any) -> Iterator[tuple[str, Any, Any]]:
    for key, written in typed_dict.__annotations__.items():
        hint = Hints(typed_dict).resolve(written)
        is_required = key in typed_dict.__required_keys__  # wrong for a hint written as text
        while _origin_name(hint) in ("Required", "NotRequired", "ReadOnly"):
            if _origin_name(hint) != "ReadOnly":
                is_required = _origin_name(hint) == "Required"
            hint = typing.get_args(hint)[0]
        yield key, hint, ... if is_required else Field(default_factory=lambda: _LEFT_OUT)


def _origin_name(hint: Any) -> str:
    """Name a hint's form, such as "Unpack": `typing` and `typing_extensions` each have one."""
    return getattr(typing.get_origin(hint), "_name", "")


class _WithoutTitles(GenerateJsonSchema):
    """Leaves out titles, which repeat the names and cost tokens, and keeps the keys' order."""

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
            del merged["$ref"]
            merged.pop("title", None)
            return expand(merged, (*inside, name))
        if "discriminator" in node and "oneOf" in node:  # its mapping points at the definitions
            node = {key: value for key, value in node.items() if key != "discriminator"}
        return {key: expand(value, inside) for key, value in node.items()}

    del schema["title"]
    expanded: JsonObject = {"type": "object", **expand(schema, ())}
    return {**expanded, "$defs": definitions} if recursive else expanded


def layers(function: Callable[..., Any]) -> Iterator[Any]:
    """Yield the callable, then what it calls, down to a plain function or a class."""
    yield function
    if isinstance(function, partial):
        yield from layers(function.func)
    elif hasattr(function, "__wrapped__"):
        yield from layers(function.__wrapped__)
    elif not (inspect.isroutine(function) or inspect.isclass(function)):
        yield from layers(function.__call__)  # type: ignore[operator]


def own_name(function: Any) -> str | None:
    name = getattr(function, "__name__", None)
    return None if name == "<lambda>" else name


def inner_name(function: Callable[..., Any]) -> str:
    """Return the name of a partial's function, or of a callable object's class."""
    inner = next(layer for layer in layers(function) if not isinstance(layer, partial))
    return getattr(inner, "__name__", type(inner).__name__)


def _docstrings(function: Callable[..., Any]) -> list[str]:
    """List the docstrings, most specific first, without those that Python itself supplies."""
    own, of_classes = [], []
    for layer in layers(function):
        text = inspect.getdoc(layer) or ""
        if layer.__doc__ != type(layer).__doc__:
            own.append(text)
        elif not isinstance(layer, partial) and not inspect.isroutine(layer):
            is_generated = text.startswith(f"{type(layer).__name__}(")  # as for a dataclass
            if not is_generated:
                of_classes.append(text)
    inherited = inspect.getdoc(type.__call__)
    return [text for text in [*own, *of_classes] if text and text != inherited]


def _unbound_signature(function: Callable[..., Any]) -> inspect.Signature:
    """Return the signature without what a partial has bound, which may be keys or connections."""
    if isinstance(function, partial):  # `update_wrapper` would hide what it binds
        function = partial(function.func, *function.args, **function.keywords)
    bound: set[str] = set()
    for layer in layers(function):
        if isinstance(layer, partial):
            bound.update(layer.keywords)
    signature = inspect.signature(function)
    unbound = [parameter for name, parameter in signature.parameters.items() if name not in bound]
    return signature.replace(parameters=unbound)
