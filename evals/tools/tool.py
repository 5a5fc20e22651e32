"""What the loop needs of any tool."""

import base64
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from evals.core.agent_sections import ToolEffect
from evals.core.request import ToolSchema
from evals.util.jsontext import JsonObject
from evals.util.user_calls import Stopwatch

if TYPE_CHECKING:
    from evals.tools.mcp_servers import Server


class State(dict[str, Any]):
    """Annotate a tool's parameter with this to get the trial's own copy of the task's state.

    The model sees neither the parameter nor the state. What the tool leaves in it must be JSON.
    """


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
class ToolOutput:
    """A tool's result or error. `state` is None if the tool left it alone."""

    text: str = ""
    images: tuple[str, ...] = ()
    error: str | None = None
    state: JsonObject | None = None


@dataclass(frozen=True, slots=True)
class Environment:
    """A trial's own world, which the agent's `environment` yields.

    A tool gets it through a parameter of this type, which the model does not see.
    """

    variables: Mapping[str, Any] = field(default_factory=dict)
    snapshot: Callable[[], Any] | None = None
    """Returns the final state, which `expected_state` checks."""


current_environment: ContextVar[Environment] = ContextVar("environment")


class CallClock(Stopwatch):
    """The time of a tool call. A wait for a busy server is not the agent's, and is left out."""

    _left_out = 0.0

    @property
    def seconds(self) -> float:
        return max(super().seconds - self._left_out, 0)

    def leave_out(self, seconds: float) -> None:
        self._left_out += seconds


current_clock: ContextVar[CallClock | None] = ContextVar("clock", default=None)


class Tool(ABC):
    schema: ToolSchema
    effect: ToolEffect | None = None
    service: "Server | None" = None
    """The MCP server that it depends on."""
    needs_environment = False

    @abstractmethod
    async def run(self, arguments: JsonObject, state: JsonObject) -> ToolOutput:
        """Check the arguments, raising InvalidArguments, then run. `state` is not mutated."""
