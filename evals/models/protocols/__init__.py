"""Tool protocols: how a conversation with tools is written for a model, and read back."""

from collections.abc import Sequence
from typing import Protocol

from evals.core.messages import Message
from evals.core.request import Request, ToolSchema
from evals.models.protocols import completion, native, text
from evals.util.jsontext import JsonObject


class ProtocolModule(Protocol):
    def instructions(self, tools: Sequence[ToolSchema]) -> str:
        """Return what to add to the system prompt."""

    def encode(self, request: Request) -> JsonObject:
        """Write the request's body."""

    def decode(self, reply: Message, tools: Sequence[ToolSchema]) -> Message:
        """Return the reply with the tool requests that it holds."""


PROTOCOLS: dict[str, ProtocolModule] = {"native": native, "text": text, "completion": completion}


def request_body(request: Request) -> JsonObject:
    return request.raw.body if request.raw else PROTOCOLS[request.frame.protocol].encode(request)
