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
from evals.tools.callables import inner_name, layers, own_name
from evals.tools.signature import Signature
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

_SIGNATURES = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif"}


@dataclass(frozen=True, slots=True)
class _Options:
    name: str | None = None
    description: str | None = None
    read_only: bool | None = None


@overload
def tool(function: Function, /) -> Function: ...
@overload
def tool(
    *, name: str | None = None, description: str | None = None, read_only: bool | None = None
) -> Callable[[Function], Function]: ...
def tool(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    read_only: bool | None = None,
) -> Any:
    """Mark a function as a tool, so that listing its file lists it. It stays callable as it was.

    The name and description default to the function's name and docstring. `read_only` tells
    diagnosis whether a needless call is harmless.
    """
    module = sys._getframe(1).f_globals.get("__name__")

    def mark(function: Any) -> Any:
        if inspect.ismethod(function):  # it takes no attributes
            function = update_wrapper(partial(function), function)
        if isinstance(function, partial):  # listing a file lists the tools that it makes
            function.__module__ = module or function.__module__
        put = setattr if inspect.isclass(function) else object.__setattr__  # it may be frozen
        put(function, _MARK, _Options(name, description, read_only))
        return function

    return mark if function is None else mark(function)


def is_marked(value: object) -> bool:
    return callable(value) and isinstance(getattr(value, _MARK, None), _Options)


class FunctionTool(Tool):
    def __init__(self, function: Callable[..., Any], *, ours: bool = False) -> None:
        """A coroutine of `ours` never blocks, so it runs on the harness's own loop."""
        self._call = _call_here if ours else call_user_code
        marks = (getattr(layer, _MARK) for layer in layers(function) if is_marked(layer))
        options = next(marks, _Options())
        declared = (options.name if is_marked(function) else None) or own_name(function)
        name = declared or variable_holding(function) or options.name or inner_name(function)
        if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name):
            raise InputError(
                f'providers refuse the tool name "{name}". Give it one of up to 64 letters, '
                'digits, "_" and "-", with @tool(name=...).'
            )
        if options.read_only is not None:
            self.effect = "read" if options.read_only else "write"
        self._signature = _signature_of(function, name, is_named=bool(declared))
        self.needs_environment = bool(self._signature.environment_parameter)
        description = options.description or self._signature.description
        self.schema = ToolSchema(name, description, self._signature.parameters)

    async def run(self, arguments: JsonObject, state: JsonObject) -> ToolOutput:
        try:
            values = self._signature.validate(arguments)
        except ValidationError as error:
            raise InvalidArguments(explain(error, self.schema)) from None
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
            return ToolOutput(
                error=f"The tool left something in the state that is not JSON: {error}."
            )
        if outcome.error is not None:
            return ToolOutput(error=_error_text(outcome.error), state=after)
        try:
            text, images = render(outcome.value)
        except Exception as error:
            return ToolOutput(error=f"The tool's result is not JSON: {error}.", state=after)
        return ToolOutput(text, images, state=after)


def _signature_of(function: Callable[..., Any], name: str, is_named: bool) -> Signature:
    """A callable that has a name is read as it is where that works: baselines hold that schema."""
    hides_bound = isinstance(function, partial) and function.args and own_name(function)
    if is_named and not hides_bound:
        with contextlib.suppress(InputError):
            return Signature(function, name, as_it_is=True)
    return Signature(function, name, as_it_is=False)


async def _call_here(function: Callable[[], Any]) -> CallOutcome:
    try:
        return CallOutcome(await function())
    except ToolError as error:
        return CallOutcome(error=error)


def _error_text(error: BaseException) -> str:
    return str(error) if isinstance(error, ToolError) else describe(error)


def render(value: Any) -> tuple[str, tuple[str, ...]]:
    """Raises for a value that is neither text, an image nor JSON."""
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
        kinds = (kind for start, kind in _SIGNATURES.items() if value.startswith(start))
        return next((Image(value, kind) for kind in kinds), None)
    if hasattr(value, "_repr_png_") and isinstance(data := value._repr_png_(), bytes):  # Pillow
        return Image(data)
    return None
