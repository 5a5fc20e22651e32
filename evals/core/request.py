"""What is asked of a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from evals.core.messages import Message
from evals.secrets import without_secrets
from evals.util import jsontext
from evals.util.jsontext import JsonObject


@dataclass(frozen=True, slots=True)
class ToolSchema:
    """A tool as the model sees it."""

    name: str
    description: str
    parameters: JsonObject

    @property
    def properties(self) -> JsonObject:
        """The schema of each argument, by name."""
        properties = self.parameters.get("properties")
        return properties if isinstance(properties, dict) else {}

    def as_json(self) -> JsonObject:
        return {"name": self.name, "description": self.description, "parameters": self.parameters}


@dataclass(frozen=True)
class Frame:
    """All of a request but its messages. It seldom changes, so it is stored once."""

    protocol: str = "native"
    tools: tuple[ToolSchema, ...] = ()
    params: JsonObject = field(default_factory=dict)
    vision: bool = False
    instructions: str = ""
    """What the protocol adds to the system prompt."""

    @cached_property
    def stored(self) -> str:
        own = {name: getattr(self, name) for name in self.__match_args__}
        tools = [tool.as_json() for tool in self.tools]
        return jsontext.compact(own | {"tools": tools, "params": without_secrets(self.params)})

    @classmethod
    def from_json(cls, data: JsonObject) -> Self:
        tools = tuple(ToolSchema(**tool) for tool in data["tools"])
        params = without_secrets(data.get("params", {}))  # earlier releases hid less
        return cls(**{**data, "tools": tools, "params": params})


@dataclass(frozen=True, slots=True)
class RawRequest:
    """A request of a user's own agent, in the wire format that its frame's `protocol` names."""

    body: JsonObject
    whole: JsonObject | None = None
    """The body with the earlier replies written out, where it refers to them by id."""
    data: bytes | None = None
    """The body as it came, unless it was changed."""
    query: str = ""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    api_version: str = ""
    """The version that the client's URL names, such as Gemini's `v1beta`."""
    holds_calls: bool = False
    """Whether the reply's tool calls are kept from the client until the trial has accepted them."""


@dataclass(frozen=True, slots=True)
class Request:
    frame: Frame
    messages: Sequence[Message]
    repeat: int = 1
    """Not sent, but two repeats of a request must not share a recorded reply."""
    raw: RawRequest | None = None
