"""An agent with its model and tools made ready."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import PydanticUserError, TypeAdapter

from evals.config.agent import FUNCTION_KEYS, AgentConfig
from evals.config.code import files_matching
from evals.core.agent import Agent, SchemaSource, ToolSource
from evals.core.agent_sections import Fault, ToolEffect
from evals.core.chat_format import read_written_chat
from evals.core.messages import Message
from evals.core.model_settings import NO_MODEL, ModelSettings
from evals.core.prompt_rules import without_rule
from evals.core.request import Frame, ToolSchema
from evals.drivers.roles import LoadedRole
from evals.models.embeddings import embedding_settings
from evals.models.model import Model, ModelPool
from evals.tools.builtin import BUILTIN_TOOLS
from evals.tools.function import FunctionTool, is_marked
from evals.tools.tool import Tool
from evals.tools.toolbox import Toolbox
from evals.util.errors import InputError, suggest
from evals.util.jsontext import JsonObject
from evals.util.modules import load_function, load_module, split_reference
from evals.util.origin import Origin
from evals.util.text import clip


@dataclass(frozen=True)
class LoadedAgent:
    settings: Agent
    """With `prompt_file` already read into `prompt`."""
    model: Model
    toolbox: Toolbox
    user_model: Model
    is_users_own: bool = False
    """Whether it is an `entry`, a `command` or a `url`, and so has tools that we do not know."""
    environment: Callable[..., Any] | None = None
    output_schema: JsonObject | None = None
    roles: Sequence[LoadedRole] = ()
    models: ModelPool | None = None
    """Has the models for its embeddings. Without it, they go where its other requests do."""
    cut_rule: str | None = None
    """A rule that an audit takes out of every system prompt."""

    def embedding_model(self, maker: str) -> Model:
        """Get the model for embeddings in this maker's format. Raises InputError for its key."""
        if self.models is None:
            return self.model
        return self.models.get(embedding_settings(self.settings, maker))

    def without(self, rule: str | None) -> "LoadedAgent":
        """Return the agent with a rule taken out of its prompts."""
        if rule is None:
            return self
        prompt = without_rule(self.settings.prompt, rule).strip()
        return replace(
            self, settings=self.settings.model_copy(update={"prompt": prompt}), cut_rule=rule
        )

    def cuts_in(self, messages: Sequence[Message]) -> dict[str, str]:
        """Map each of a request's system prompts to itself without the rule that is taken out."""
        if self.cut_rule is None:
            return {}
        prompts = [message.content for message in messages if message.role == "system"]
        return {prompt: without_rule(prompt, self.cut_rule) for prompt in prompts}

    def role_of(self, messages: Sequence[Message]) -> LoadedRole:
        """Return the first role that a request matches, or else the agent's own settings."""
        return next((role for role in self.roles if role.is_in(messages)), self.no_role)

    @cached_property
    def no_role(self) -> LoadedRole:
        return LoadedRole(None, "", self.model, "", self.settings.tool_descriptions)

    @cached_property
    def frame(self) -> Frame:
        return self.frame_with(self.toolbox.schemas)

    def frame_with(self, tools: Sequence[ToolSchema]) -> Frame:
        return self.model.frame(tools, self.output_schema)

    def offering(self, names: Sequence[str] | None) -> "LoadedAgent":
        """Return the agent with only these of its tools. None stands for all of them."""
        if names is None:
            return self
        key = frozenset(names)
        if key not in self._narrowed:
            self._narrowed[key] = replace(self, toolbox=self.toolbox.only(key))
        return self._narrowed[key]

    @cached_property
    def _narrowed(self) -> dict[frozenset[str], "LoadedAgent"]:
        return {}

    @cached_property
    def opening(self) -> list[Message]:
        """The messages that come before every task."""
        prompt = [Message("system", self.settings.prompt)] if self.settings.prompt else []
        return prompt + read_written_chat(self.settings.examples, "shown")

    @cached_property
    def effects(self) -> dict[str, ToolEffect]:
        declared = {tool.schema.name: tool.effect for tool in self.toolbox.tools if tool.effect}
        return declared | self.settings.tool_effects

    @cached_property
    def description(self) -> JsonObject:
        return self.as_json({})

    def as_json(self, of_driver: JsonObject) -> JsonObject:
        """Describe all that shapes the agent's behaviour, without paths. Keys are not hidden."""
        left_out = {"tool_descriptions", "prompt_file", "mcp", "folder", "files", *FUNCTION_KEYS}
        left_out.add("embeddings")  # it only says where they are served, and -m may set it
        return {
            **self.settings.model_dump(exclude=left_out, exclude_none=True),
            "params": self.settings.request_params,
            "tool_effects": self.effects,
            **of_driver,
            **({"environment": self.environment.__name__} if self.environment else {}),
            **({"output_schema": self.output_schema} if self.output_schema else {}),
            "protocol": self.settings.tool_protocol,
            "tools": [schema.as_json() for schema in self.toolbox.schemas],
        }


def load_model(settings: ModelSettings, origin: Origin, models: ModelPool) -> Model:
    with origin.at("api_key_env" if settings.api_key_env else "model").blamed():
        return models.get(settings)


def load_agent(config: AgentConfig, models: ModelPool, *, is_users_own: bool) -> LoadedAgent:
    settings, origin = config.checked(), config.origin
    toolbox = _load_toolbox(settings, origin, is_users_own)
    user = model = load_model(settings, origin, models)
    if settings.max_trial_cost and model.name != NO_MODEL and not model.price():
        raise origin.at("max_trial_cost").error(
            f'{model.name} has no known price. Give it a "price".'
        )
    for index, pattern in enumerate(settings.files or ()):
        if not files_matching(pattern):
            raise origin.at("files", index).error(f"no file matches {pattern}.")
    if settings.user_model:
        user = load_model(settings.user_model, origin.at("user_model"), models)
    if settings.fault and not is_users_own:
        _check_fault(settings.fault, toolbox, origin.at("fault", "tools"))
    with origin.at("environment").blamed():
        environment = _load_environment(settings.environment, toolbox)
    with origin.at("output_schema").blamed():
        schema = _load_schema(settings.output_schema) if settings.output_schema else None
    roles = _load_roles(settings, origin, models)
    return LoadedAgent(
        settings, model, toolbox, user, is_users_own, environment, schema, roles, models
    )


def _check_fault(fault: Fault, toolbox: Toolbox, origin: Origin) -> None:
    names = [tool.schema.name for tool in toolbox.tools]
    for name in fault.tools or ():
        if name not in names:
            raise origin.error(f'there is no tool "{name}". {suggest(name, names)}')


def _load_roles(agent: Agent, origin: Origin, models: ModelPool) -> list[LoadedRole]:
    roles = []
    for name, role in (agent.roles or {}).items():
        model = load_model(role.model_within(agent), origin.at("roles", name), models)
        descriptions = agent.tool_descriptions | role.tool_descriptions
        roles.append(LoadedRole(name, role.match, model, role.prompt, descriptions))
    return roles


def _load_schema(source: SchemaSource) -> JsonObject:
    from evals.tools.json_schema import check_schema

    try:
        if isinstance(source, dict):
            check_schema(source)
            return source
        kind = load_function(source) if isinstance(source, str) else source
        if not isinstance(kind, type):
            raise InputError("it must name a pydantic model, a dataclass or a TypedDict.")
        return TypeAdapter[Any](kind).json_schema()
    except (ValueError, PydanticUserError) as error:
        raise InputError(f"it gives no JSON Schema: {clip(str(error), 300)}") from error


def _load_environment(source: ToolSource | None, toolbox: Toolbox) -> Callable[..., Any] | None:
    if source is None:
        for tool in toolbox.tools:
            if tool.needs_environment:
                name = tool.schema.name
                raise InputError(f'{name} takes an Environment, but there is no "environment".')
        return None
    function = source if callable(source) else load_function(source)
    is_generator = inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)
    if not is_generator or len(inspect.signature(function).parameters) > 1:
        raise InputError("the environment must take the task, and `yield` an evals.Environment.")
    return function


def _load_toolbox(settings: Agent, origin: Origin, is_users_own: bool) -> Toolbox:
    tools: list[Tool] = []
    for index, source in enumerate(settings.tools):
        with origin.at("tools", index).blamed():
            tools += _load_tools(source, settings)
    for index, server in enumerate(settings.mcp):
        from evals.tools.mcp_servers import Server  # the SDK is slow to import

        with origin.at("mcp", index).blamed():
            tools += Server(server).list_tools()
    names = [tool.schema.name for tool in tools]
    descriptions = {  # the rest are for the gateway
        target: text
        for target, text in settings.tool_descriptions.items()
        if target.partition(".")[0] in names or not is_users_own
    }
    with origin.at("tool_descriptions" if settings.tool_descriptions else "tools").blamed():
        toolbox = Toolbox(tools, descriptions, settings.max_tool_output)
    for name in settings.tool_effects:
        if name not in names and not is_users_own:
            problem = f'there is no tool "{name}". {suggest(name, names)}'
            raise origin.at("tool_effects", name).error(problem)
    return toolbox


def _load_tools(source: ToolSource, agent: Agent) -> list[Tool]:
    if callable(source):
        return [FunctionTool(source)]
    if ".py" not in source:
        if source not in BUILTIN_TOOLS:
            hint = suggest(source, [*BUILTIN_TOOLS, "file.py:function"])
            raise InputError(f'there is no built-in tool "{source}". {hint}')
        return [BUILTIN_TOOLS[source](agent)]
    path, name = split_reference(source)
    module = load_module(Path(path))
    if name is not None:
        functions = getattr(module, name, None)
        if not isinstance(functions, list | tuple):
            functions = [load_function(source)]
        if not all(map(callable, functions)):
            raise InputError(f"{source} must be a function, or a list of functions.")
        return [FunctionTool(function) for function in functions]
    # A tool that the file merely imports is not one that the agent's author listed.
    marked = dict.fromkeys(
        value
        for value in vars(module).values()
        if is_marked(value) and value.__module__ == module.__name__
    )
    if not marked:
        raise InputError(f"{path} has no @tool function. Mark some, or name one: {path}:function.")
    return [FunctionTool(function) for function in marked]
