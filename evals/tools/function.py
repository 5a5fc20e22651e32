"""A plain Python function as a tool."""

import contextlib
import inspect
import json
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, update_wrapper
from typing import Any, TypeVar, overload

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from evals.core.request import ToolSchema
from evals.core.trace import Shortage
from evals.tools.arguments import explain
from evals.tools.given_schema import GivenSchema
from evals.tools.signature import Signature, inner_name, layers, own_name
from evals.tools.tool import (
    Image,
    InvalidArguments,
    State,
    Tool,
    ToolError,
    ToolOutput,
    current_environment,
)
from evals.util import jsontext
from evals.util.errors import InputError, describe
from evals.util.jsontext import JsonObject
from evals.util.modules import variable_holding
from evals.util.resources import is_shortage
from evals.util.threads import CallOutcome
from evals.util.user_calls import call_user_code

Function = TypeVar("Function", bound=Callable[..., Any])

_MARK = "__evals_tool__"

MAX_IMAGE_BYTES = 20 * 2**20

_IMAGE_STARTS = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif"}


@dataclass(frozen=True, slots=True)
class _Options:
    name: str | None = None
    description: str | None = None
    read_only: bool | None = None
    parameters: JsonObject | None = None


@overload
def tool(function: Function, /) -> Function: ...
@overload
def tool(
    *,
    name: str | None = None,
    description: str | None = None,
    read_only: bool | None = None,
    parameters: JsonObject | None = None,
) -> Callable[[Function], Function]: ...
def tool(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    read_only: bool | None = None,
    parameters: JsonObject | None = None,
) -> Any:
    """Mark a function as a tool, so that listing its file lists it. It stays callable as it was.

    The name and description default to the function's name and docstring. `read_only` tells
    diagnosis whether a needless call is harmless. `parameters` is a JSON Schema to use in place of
    the type hints.
    """
    module = sys._getframe(1).f_globals.get("__name__")

    def mark(function: Any) -> Any:
        if inspect.ismethod(function):  # it takes no attributes
            function = update_wrapper(partial(function), function)
        if isinstance(function, partial):  # listing a file lists the tools that it makes
            function.__module__ = module or function.__module__
        options = _Options(name, description, read_only, parameters)
        if inspect.isclass(function):
            setattr(function, _MARK, options)
        else:
            object.__setattr__(function, _MARK, options)  # it may be a frozen dataclass
        return function

    return mark if function is None else mark(function)


def is_marked(value: object) -> bool:
    return callable(value) and isinstance(getattr(value, _MARK, None), _Options)


class FunctionTool(Tool):
    def __init__(self, function: Callable[..., Any], *, never_blocks: bool = False) -> None:
        """A coroutine that `never_blocks`, as our own do, runs on the harness's loop."""
        self._call = _call_here if never_blocks else call_user_code
        marks = (getattr(layer, _MARK) for layer in layers(function) if is_marked(layer))
        options = next(marks, _Options())
        declared = own_name(function)
        if is_marked(function) and options.name:
            declared = options.name
        name = declared or variable_holding(function) or options.name or inner_name(function)
        if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name):
            raise InputError(
                f'providers refuse the tool name "{name}". Give it one of up to 64 letters, '
                'digits, "_" and "-", with @tool(name=...).'
            )
        if options.read_only is not None:
            self.effect = "read" if options.read_only else "write"
        self._signature: Signature | GivenSchema
        if options.parameters is None:
            self._signature = _signature_of(function, name, is_named=bool(declared))
        else:
            self._signature = GivenSchema(function, name, options.parameters)
        self.needs_environment = bool(self._signature.environment_parameter)
        description = options.description or self._signature.description
        self.schema = ToolSchema(name, description, self._signature.parameters)

    async def run(self, arguments: JsonObject, state: JsonObject) -> ToolOutput:
        try:
            values = self._signature.validate(arguments)
        except ValidationError as error:
            raise InvalidArguments(explain(error, self.schema)) from None
        except InvalidArguments:
            raise
        except Exception as error:  # from a validator of the user's
            raise InvalidArguments([describe(error)]) from None
        # The tool works on a copy, so one that times out cannot change the trial later.
        own_state = None
        if self._signature.state_parameter:
            own_state = State(json.loads(json.dumps(state)))
            values[self._signature.state_parameter] = own_state
        if self._signature.environment_parameter:
            values[self._signature.environment_parameter] = current_environment.get()
        outcome = await self._call(self._signature.call_with(values))
        if outcome.error and is_shortage(outcome.error):
            raise Shortage(describe(outcome.error))
        try:
            after = None if own_state is None else jsontext.parse(json.dumps(own_state))
        except (TypeError, ValueError, RecursionError) as error:
            problem = f"The tool left something in the state that is not JSON: {error}."
            return ToolOutput(error=problem)
        if isinstance(outcome.error, ToolError):
            return ToolOutput(error=str(outcome.error), state=after)
        if outcome.error is not None:
            return ToolOutput(error=describe(outcome.error), state=after)
        try:
            text, images = render(outcome.value)
        except Exception as error:
            return ToolOutput(error=f"The tool's result is not JSON: {error}.", state=after)
        return ToolOutput(text, images, state=after)


def _signature_of(function: Callable[..., Any], name: str, is_named: bool) -> Signature:
    """Read a named callable as it presents itself, if that works: baselines hold that schema."""
    hides_bound = isinstance(function, partial) and function.args and own_name(function)
    if is_named and not hides_bound:
        with contextlib.suppress(InputError):
            return Signature(function, name, look_inside=False)
    return Signature(function, name, look_inside=True)


async def _call_here(function: Callable[[], Any]) -> CallOutcome:
    try:
        return CallOutcome(await function())
    except ToolError as error:
        return CallOutcome(error=error)


def render(value: Any) -> tuple[str, tuple[str, ...]]:
    """Return a result's text and images. Raise if it is neither text, an image nor JSON."""
    parts = value if isinstance(value, list | tuple) else [value]
    found = [_as_image(part) for part in parts]
    if not any(found):
        return _as_text(value), ()
    texts, images = [], []
    for part, image in zip(parts, found, strict=True):
        if image is None:
            texts.append(_as_text(part))
        elif len(image.data) > MAX_IMAGE_BYTES:
            texts.append(f"[image left out: over {MAX_IMAGE_BYTES >> 20} MB]")
        else:
            images.append(image.url)
    return "\n".join(texts), tuple(images)


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    try:
        return jsontext.show(value)
    except TypeError:  # dates, sets, dataclasses, pydantic models
        return jsontext.show(to_jsonable_python(value))


def _as_image(value: Any) -> Image | None:
    if isinstance(value, Image):
        return value
    if isinstance(value, bytes):
        for start, media_type in _IMAGE_STARTS.items():
            if value.startswith(start):
                return Image(value, media_type)
    if hasattr(value, "_repr_png_"):  # Pillow
        data = value._repr_png_()
        if isinstance(data, bytes):
            return Image(data)
    return None
