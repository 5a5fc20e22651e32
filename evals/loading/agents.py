"""A draft -> an agent that can run."""

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from evals.core.agent import Agent, ModelSettings, ToolSource
from evals.core.errors import InputError, suggest
from evals.core.files import read_text
from evals.core.text import encodable
from evals.loading.drafts import Draft
from evals.loading.origin import Origin
from evals.loading.python import load_function, load_module, split_reference
from evals.loop.runnable import RunnableAgent
from evals.models.model import Model
from evals.models.pool import ModelPool
from evals.tools.builtin import BUILTIN_TOOLS
from evals.tools.function import FunctionTool, is_marked
from evals.tools.tool import Tool
from evals.tools.toolbox import Toolbox


def load_model(settings: ModelSettings, origin: Origin, models: ModelPool) -> Model:
    with origin.at("api_key_env" if settings.api_key_env else "model").blamed():
        return models.get(settings)


def load_agent(draft: Draft, models: ModelPool) -> RunnableAgent:
    settings = draft.origin.validate(Agent, draft.data)
    tools: list[Tool] = []
    for index, source in enumerate(settings.tools):
        with draft.origin.at("tools", index).blamed():
            tools += _load_tools(source, settings)
    for index, server in enumerate(settings.mcp):
        from evals.tools.mcp_servers import Server  # the SDK is slow to import

        with draft.origin.at("mcp", index).blamed():
            tools += Server(server).list_tools()
    return assemble(draft, tools, models)


def assemble(draft: Draft, tools: Sequence[Tool], models: ModelPool) -> RunnableAgent:
    origin = draft.origin
    settings = origin.validate(Agent, draft.data)
    prompt = settings.prompt
    if settings.prompt_file:
        with origin.at("prompt_file").blamed():
            prompt = read_text(Path(settings.prompt_file))
    settings = settings.model_copy(
        update={"prompt": encodable(prompt.strip()), "prompt_file": None}
    )
    with origin.at("tool_descriptions" if settings.tool_descriptions else "tools").blamed():
        toolbox = Toolbox(tools, settings.tool_descriptions, settings.max_tool_output)
    names = [schema.name for schema in toolbox.schemas]
    for name in settings.tool_effects.keys() - names:
        raise origin.at("tool_effects", name).error(
            f'there is no tool "{name}". {suggest(name, names)}'
        )
    with origin.at("entry").blamed():
        entry = _load_entry(settings.entry) if settings.entry else None
    model = load_model(settings, origin, models)
    if settings.max_trial_cost and not model.price():
        raise origin.at("max_trial_cost").error(
            f'{model.name} has no known price. Give it a "price".'
        )
    user = (
        load_model(settings.user_model, origin.at("user_model"), models)
        if settings.user_model
        else model
    )
    return RunnableAgent(settings, model, toolbox, user, entry)


def _load_entry(source: ToolSource) -> Callable[..., Any]:
    function = source if callable(source) else load_function(source)
    if len(inspect.signature(function).parameters) not in (1, 2):
        raise InputError("the entry must take (input) or (input, context).")
    return function


def _load_tools(source: ToolSource, agent: Agent) -> list[Tool]:
    if callable(source):
        return [FunctionTool(source)]
    if ".py" not in source:
        if source not in BUILTIN_TOOLS:
            hint = suggest(source, [*BUILTIN_TOOLS, "file.py:function"])
            raise InputError(f'there is no built-in tool "{source}". {hint}')
        return [BUILTIN_TOOLS[source](agent)]
    path, name = split_reference(source)
    if name is not None:
        return [FunctionTool(load_function(source))]
    module = load_module(Path(path))
    # A tool that the file merely imports is not one that the agent's author listed.
    marked = dict.fromkeys(
        value
        for value in vars(module).values()
        if is_marked(value) and value.__module__ == module.__name__
    )
    if not marked:
        raise InputError(f"{path} has no @tool function. Mark some, or name one: {path}:function.")
    return [FunctionTool(function) for function in marked]
