"""What the loop needs of any tool."""

import base64
from abc import ABC, abstractmethod
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

from evals.core.effects import Effect
from evals.core.jsontext import JsonObject
from evals.core.request import ToolSchema


class ToolError(Exception):
    """Raise this in a tool to give the model an error in exactly these words."""


class InvalidArguments(Exception):
    """The arguments do not fit the schema, so the tool did not run."""

    def __init__(self, problems: list[str]) -> None:
        super().__init__(" ".join(problems))


@dataclass(frozen=True, slots=True)
class Image:
    """An image for a tool to return, alone or in a list with text."""

    data: bytes
    media_type: str = "image/png"

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self.data).decode()}"


@dataclass(frozen=True, slots=True)
class Output:
    """What came of running a tool. `state` is None if the tool left it alone."""

    text: str = ""
    images: tuple[str, ...] = ()
    error: str | None = None
    state: JsonObject | None = None


class Service(ABC):
    """Something outside this process that tools depend on."""

    @abstractmethod
    def for_trial(self) -> AbstractAsyncContextManager[None]: ...

    @abstractmethod
    async def close(self) -> None: ...


class Tool(ABC):
    schema: ToolSchema
    effect: Effect | None = None
    service: Service | None = None

    @abstractmethod
    async def run(self, arguments: JsonObject, state: JsonObject) -> Output:
        """Check the arguments, raising InvalidArguments, then run. `state` is not mutated."""
