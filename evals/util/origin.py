"""Where a value came from, so that an error can name the file and the line."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from evals.util.errors import InputError
from evals.util.text import clip

Keys = tuple[str | int, ...]
Validated = TypeVar("Validated", bound=BaseModel)


@dataclass(frozen=True, slots=True)
class Origin:
    source: str
    """A file's path, or a flag."""
    lines: Mapping[Keys, int] = field(default_factory=dict)
    keys: Keys = ()
    overrides: Mapping[Keys, "Origin"] = field(default_factory=dict)
    """The origins of values that were set from somewhere else."""

    def at(self, *keys: str | int) -> Self:
        return replace(self, keys=(*self.keys, *keys))

    def overridden(self, keys: Keys, origin: "Origin") -> Self:
        return replace(self, overrides={**self.overrides, (*self.keys, *keys): origin})

    def __str__(self) -> str:
        prefixes = [self.keys[:length] for length in range(len(self.keys), -1, -1)]
        for keys in prefixes:
            if keys in self.overrides:
                return str(self.overrides[keys])
        line = next((self.lines[keys] for keys in prefixes if keys in self.lines), None)
        return f"{self.source}, line {line}" if line else self.source

    def error(self, problem: str) -> InputError:
        return InputError(f"{self}: {problem}")

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        """Put this place in front of any InputError."""
        try:
            yield
        except InputError as error:
            raise self.error(str(error)) from error

    def validate(self, model: type[Validated], data: Any) -> Validated:
        try:
            with self.blamed():
                return model.model_validate(data)
        except ValidationError as error:
            # A union reports once for each of its members; the first is enough.
            by_place = {_place(detail): detail for detail in reversed(error.errors())}
            problems = [self._problem(*item) for item in reversed(by_place.items())]
            raise InputError.gather(problems) from None

    def _problem(self, keys: Keys, detail: ErrorDetails) -> str:
        name = ".".join(str(key) for key in keys if isinstance(key, str))
        subject = f'"{name}"' if name else "this"
        message = detail["msg"].removeprefix("Value error, ")
        match detail["type"]:
            case "at_key":
                problem = message
            case "missing":
                problem = f"the key {subject} is missing."
            case "model_type" | "dict_type":
                problem = f"{subject} must be a mapping of keys to values."
            case "value_error" if message.startswith("a "):
                problem = f"{subject}: {message}."
            case "value_error":
                problem = f"{subject} {message}."
            case _:
                wanted = message.replace("Input should", "should").replace("a valid", "a")
                problem = f"{subject}: {wanted}, not {clip(repr(detail['input']), 40)}."
        return f"{self.at(*keys)}: {problem}"


def _place(detail: ErrorDetails) -> Keys:
    """Return an error's keys, without the names that pydantic gives to the members of a union."""
    keys = tuple(k for k in detail["loc"] if k not in ("str", "int", "bool") and "[" not in str(k))
    return (*keys, detail["ctx"]["key"]) if detail["type"] == "at_key" else keys
