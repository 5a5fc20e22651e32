"""Letting tools use `typing.TypedDict` on Python 3.11, where pydantic refuses it.

Each such class gets pydantic's hook for custom types, which points at an equal class made with
`typing_extensions.TypedDict`. The hook also reaches one that is a field of a dataclass.
"""

import contextlib
import dataclasses
import sys
import types
import typing
from typing import Any

import typing_extensions

from evals.tools.hints import Hints
from evals.util.errors import InputError

_HOOK = "__get_pydantic_core_schema__"
_COPIED = ("__module__", "__qualname__", "__doc__", "__annotations__", "__pydantic_config__")


def allow_typed_dicts(hint: Any, hints: Hints) -> None:
    """Make pydantic accept each TypedDict in a hint, at any depth."""
    if sys.version_info >= (3, 12):
        return
    waiting, seen = [hint], set()
    while waiting:
        hint = waiting.pop()
        waiting += typing.get_args(hint)
        cls = typing.get_origin(hint) or hint
        if not isinstance(cls, type) or cls in seen:
            continue
        seen.add(cls)
        if typing.is_typeddict(cls) and not hasattr(cls, _HOOK):
            _add_hook(cls)
        for written in _field_hints(cls):
            with contextlib.suppress(InputError, TypeError):  # pydantic reports what it needs
                waiting.append(hints.resolve(written, owner=cls))


def _field_hints(cls: type) -> list[Any]:
    if dataclasses.is_dataclass(cls):
        return [field.type for field in dataclasses.fields(cls)]
    if issubclass(cls, dict | tuple):  # a TypedDict or a NamedTuple
        return list(getattr(cls, "__annotations__", {}).values())
    return []


def _add_hook(cls: Any) -> None:
    bases: Any = (typing_extensions.TypedDict,)
    if getattr(cls, "__parameters__", ()):
        generic: Any = typing.Generic
        bases += (generic[cls.__parameters__],)
    twin: Any = types.new_class(cls.__name__, bases)
    for name in (*_COPIED, "__required_keys__", "__optional_keys__"):
        if hasattr(cls, name):
            setattr(twin, name, getattr(cls, name))

    def schema(source: Any, handler: Any) -> Any:
        arguments = typing.get_args(source)
        return handler.generate_schema(twin[arguments] if arguments else twin)

    setattr(cls, _HOOK, staticmethod(schema))
