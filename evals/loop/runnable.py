"""An agent with its model and tools made ready."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from evals.core.agent import Agent
from evals.core.effects import Effect
from evals.core.jsontext import JsonObject
from evals.core.messages import Message, read_written_chat
from evals.core.request import Frame
from evals.core.secrets import public_settings
from evals.models.model import Model
from evals.tools.toolbox import Toolbox


@dataclass(frozen=True)
class RunnableAgent:
    settings: Agent
    """With `prompt_file` already read into `prompt`."""
    model: Model
    toolbox: Toolbox
    user_model: Model
    entry: Callable[..., Any] | None = None

    @cached_property
    def frame(self) -> Frame:
        return self.model.frame(self.toolbox.schemas)

    @cached_property
    def opening(self) -> list[Message]:
        """The messages that come before every task."""
        prompt = [Message("system", self.settings.prompt)] if self.settings.prompt else []
        return prompt + read_written_chat(self.settings.examples, "shown")

    @cached_property
    def effects(self) -> dict[str, Effect]:
        declared = {tool.schema.name: tool.effect for tool in self.toolbox.tools if tool.effect}
        return declared | self.settings.tool_effects

    def as_json(self) -> JsonObject:
        """All that shapes the agent's behaviour, with no key and no path of this machine."""
        left_out = {"tools", "tool_descriptions", "prompt_file", "entry", "mcp"}
        return {
            **public_settings(self.settings.model_dump(exclude=left_out, exclude_none=True)),
            "params": public_settings(self.settings.request_params),
            "tool_effects": self.effects,
            **({"entry": getattr(self.entry, "__name__", "entry")} if self.entry else {}),
            "protocol": self.settings.tool_protocol,
            "tools": [schema.as_json() for schema in self.toolbox.schemas],
        }
