"""A draft -> an agent that can run."""

from collections.abc import Sequence
from pathlib import Path

from evals.core.agent import Agent, ModelSettings, ToolSource
from evals.core.errors import InputError, suggest
from evals.core.text import encodable
from evals.loading.drafts import Draft
from evals.loading.files import read_text
from evals.loading.origin import Origin
from evals.loading.python import load_function, load_module, split_reference
from evals.loop.runnable import RunnableAgent
from evals.models.model import Model
from evals.tools.function import FunctionTool, is_marked
from evals.tools.tool import Tool
from evals.tools.toolbox import Toolbox


class ModelPool:
    """Runs with the same model settings share one Model, with its connections and its health."""

    def __init__(self) -> None:
        self._models: dict[str, Model] = {}

    def get(self, settings: ModelSettings, origin: Origin) -> Model:
        key = settings.model_dump_json(include=set(ModelSettings.model_fields))
        if key not in self._models:
            with origin.at("api_key_env" if settings.api_key_env else "model").blamed():
                self._models[key] = Model(settings)
        return self._models[key]

    def all(self) -> list[Model]:
        return list(self._models.values())

    @property
    def stopped(self) -> str | None:
        return next((model.stopped for model in self.all() if model.stopped), None)


def load_agent(draft: Draft, models: ModelPool) -> RunnableAgent:
    tools: list[Tool] = []
    for index, source in enumerate(draft.origin.validate(Agent, draft.data).tools):
        with draft.origin.at("tools", index).blamed():
            tools += _load_tools(source)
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
    return RunnableAgent(settings, models.get(settings, origin), toolbox)


def _load_tools(source: ToolSource) -> list[Tool]:
    if callable(source):
        return [FunctionTool(source)]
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
