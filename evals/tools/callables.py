"""Looking through partials, decorators and callable objects to the code that a user wrote."""

import inspect
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any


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


def docstrings(function: Callable[..., Any]) -> list[str]:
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


def unbound_signature(function: Callable[..., Any]) -> inspect.Signature:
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
