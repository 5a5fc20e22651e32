"""How an option is declared, as a dataclass field that the command line and the API both read."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, ClassVar

from evals.util.errors import InputError


@dataclass(frozen=True)
class Option:
    help: str
    metavar: str | None = None
    kind: Any = str
    """The type of one value on the command line."""
    flags: Sequence[str] = ()
    """Default: the field's name, which is singular there if the flag can be repeated."""
    minimum: int | None = None
    commands: Sequence[str] = ()
    """Default: all that its class names."""
    is_python_only: bool = False


def option(default: Any, help: str, metavar: str | None = None, **more: Any) -> Any:
    """Declare a field. The default False makes a switch, and () a flag that can be repeated."""
    metadata = {"option": Option(help, metavar, **more)}
    if default == {}:
        return field(default_factory=dict, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class Options:
    """A group of options, which a command's function takes as one parameter."""

    COMMANDS: ClassVar[Sequence[str]] = ()

    def __post_init__(self) -> None:
        for each in fields(self):
            value, declared = getattr(self, each.name), each.metadata.get("option")
            if each.default == ():
                object.__setattr__(self, each.name, _several(value))
            if declared is None or declared.minimum is None:
                continue
            if any(number < declared.minimum for number in _several(value)):
                raise InputError(f"{each.name} must be at least {declared.minimum}, not {value}.")

    @classmethod
    def taken_by(cls, command: str) -> Iterator[tuple[str, Any, Option]]:
        """Yield the name, default and declaration of each of its options that a command has."""
        for each in fields(cls):
            declared = each.metadata.get("option")
            if declared and command in (declared.commands or cls.COMMANDS):
                default = each.default if each.default_factory is MISSING else {}
                yield each.name, default, declared


def _several(value: Any) -> list[Any]:
    """List the values of a repeatable option, which in Python takes one value or a list."""
    is_list = isinstance(value, Iterable) and not isinstance(value, str | os.PathLike | Mapping)
    if is_list and not hasattr(value, "model_dump"):  # an Agent or a Task is one value
        return list(value)
    return [] if value is None or value is False else [value]
