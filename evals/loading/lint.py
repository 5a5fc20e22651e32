"""Set-ups that are valid but probably do not measure what their author meant."""

from collections.abc import Iterator, Sequence

from evals.core.errors import suggest
from evals.core.task import EXPECTATIONS, Dataset
from evals.loop.runnable import RunnableAgent
from evals.scoring.scorer import Scorer


def doubts(agent: RunnableAgent, dataset: Dataset, scorers: Sequence[Scorer]) -> Iterator[str]:
    checked = {key for scorer in scorers for key in scorer.reads}
    for key in EXPECTATIONS:
        if key not in checked and any(getattr(task, key) for task in dataset):
            yield (
                f'tasks in {dataset.name} have "{key}", which no scorer checks. '
                'Add "default" to the scorers.'
            )
    tools = [schema.name for schema in agent.toolbox.schemas]
    if tools and any(task.tools is not None for task in dataset):
        yield f"tasks in {dataset.name} bring their own tools, so the agent's are not offered."
    if agent.entry and any(task.turns or task.user for task in dataset):
        yield f'tasks in {dataset.name} have further turns, which an "entry" never gets.'
    named = {
        name: task.id
        for task in dataset
        if task.tools is None
        for name in [*task.forbidden_tools, *(call.name for call in task.expected_calls or ())]
    }
    for name, task_id in named.items():
        if name not in tools and not agent.entry:
            yield (
                f'task {task_id} names the tool "{name}", which {agent.settings.name} lacks. '
                + suggest(name, tools)
            )
