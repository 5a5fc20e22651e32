"""One run of a suite, loaded for an audit. No model is opened, and no agent is started."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evals.auditing.stored_runs import seen_of_own_agent
from evals.config.spec import RunSpec
from evals.core.messages import Message
from evals.core.model_settings import NO_MODEL
from evals.core.request import ToolSchema
from evals.core.task import Task
from evals.drivers.agent import LoadedAgent, load_agent
from evals.drivers.registry import driver_of
from evals.models.model import ModelPool
from evals.scoring.registry import Scorers
from evals.store.reader import Reader


@dataclass(frozen=True)
class Subject:
    spec: RunSpec
    agent: LoadedAgent
    scorers: Scorers
    tools: Mapping[str, ToolSchema] | None
    """The agent's tools by name. None if they are not known."""
    opening: Sequence[Message]
    """The prompts and examples that its model gets, whatever the task."""
    note: str | None = None
    """Where the tools and prompts are from, if not from the agent's settings."""

    def tools_of(self, task: Task) -> Mapping[str, ToolSchema] | None:
        """Return the tools that are offered in a trial of this task, if they are known."""
        if task.tools is not None and not self.agent.is_users_own:
            return {schema.name: schema for schema in task.tool_schemas}
        if task.offered_tools is None or self.tools is None:
            return self.tools
        ours = {schema.name for schema in self.agent.toolbox.schemas}
        withheld = ours.difference(task.offered_tools)
        return {name: schema for name, schema in self.tools.items() if name not in withheld}


def load_subject(spec: RunSpec, reader: Reader | None) -> Subject:
    """Load a spec's tools and scorers. An own agent's tools and prompts come from stored runs."""
    models = ModelPool(offline=True)  # so that no key is needed
    scorers = Scorers(spec.scoring, models)
    scorers.prepare(spec.dataset, spec.dataset.folder)
    agent = load_agent(spec.agent, models, is_users_own=driver_of(spec.agent.data).is_users_own)
    tools = {schema.name: schema for schema in agent.toolbox.schemas}
    if agent.is_users_own:
        seen = seen_of_own_agent(reader, spec, agent.settings)
        opening = [*agent.opening, *seen.opening]
        return Subject(spec, agent, scorers, (seen.tools | tools) or None, opening, seen.note)
    if agent.model.name == NO_MODEL:
        note = "No agent was given, so the tasks were not checked against its tools and prompt."
        return Subject(spec, agent, scorers, None, (), note)
    return Subject(spec, agent, scorers, tools, agent.opening)
